"""`glasstree predict` for an aligner: a `.pts` file for each image."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glasstree import atomic
from glasstree.contracts import Batch
from glasstree.forests.batch import predicted
from glasstree.forests.images import Separate, Step
from glasstree.images.naming import mirrored, result_stems
from glasstree.landmarks.boxes import WHOLE, BoxFile
from glasstree.landmarks.points import PTS, Points, write_pts
from glasstree.landmarks.views import Crops

if TYPE_CHECKING:
    from glasstree.landmarks.aligner import Aligner


@dataclass(frozen=True)
class PredictOptions:
    """The options of `glasstree predict` for an aligner."""

    boxes: str | None = None
    """A CSV file with a box round each image's object, or `whole` if each image is its box."""


def predict_batch(model: Aligner, batch: Batch, options: PredictOptions) -> list[str]:
    model.check_boxes(options.boxes)
    places = mirrored(batch.inputs)
    stems = result_stems(list(places), [place.folder for place in places.values()])
    outputs = {file: batch.out / f"{stem}{PTS}" for file, stem in zip(places, stems, strict=True)}
    files, failures, boxes = list(outputs), [], None
    if options.boxes is not None and options.boxes != WHOLE:
        table = BoxFile.read(Path(options.boxes))
        found = table.match(files)
        failures = [table.lacks(file) for file in files if file not in found]
        files, boxes = list(found), {file.absolute(): box for file, box in found.items()}
    inputs = [*outputs, Path(options.boxes or WHOLE)]
    atomic.check_outputs([outputs[file] for file in files], inputs, batch.overwrite)
    predict = partial(_predict, model, boxes, Path.cwd())
    origin = hashlib.sha256(f"{model.digest()} {boxes}".encode()).hexdigest()[:16]
    with predicted(predict, model.intake_, origin, files, batch) as outcome:
        for file, points in outcome.results.items():
            write_pts(outputs[file], points)
    return failures + outcome.failures


def _predict(
    model: Aligner,
    boxes: Mapping[Path, Sequence[float]] | None,
    folder: Path,
    files: Sequence[Path],
    notice: Step[None],
) -> Points:
    found = None if boxes is None else np.array([boxes[folder / file] for file in files])
    points: Points = model.follow(Crops(Separate(files, model.axes_), found), notice)[0][-1]
    return points
