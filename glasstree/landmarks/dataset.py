"""A data set of landmarks: found, checked, and ready to be read by workers."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasstree.errors import InputError, listed
from glasstree.forests.images import Indices, Separate
from glasstree.forests.intake import digest, look_over
from glasstree.landmarks import folders, generated
from glasstree.landmarks.boxes import boxes_for
from glasstree.landmarks.labelled import Labelled, mostly_outside
from glasstree.landmarks.settings import Settings
from glasstree.landmarks.views import MARGIN, Crops, Frame, Viewer
from ndf.landmarks.errors import normaliser

log = logging.getLogger(__name__)

FEWEST = 2
_SMALL = 0.2
"""The share of a view's side below which an object is too small in it."""


@dataclass(frozen=True)
class TrainingSource:
    """The training part as `ndf` reads it."""

    crops: Crops
    viewer: Viewer
    points: NDArray[np.float32]
    """In the views' pixels."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.viewer.intake.channels, self.viewer.size, self.viewer.size

    def read(self, indices: Indices) -> Iterator[NDArray[np.uint8]]:
        return (view[None] for view, _ in self.viewer.views(self.crops, indices))


@dataclass(frozen=True)
class Dataset:
    train: Labelled
    test: Labelled | None
    source: TrainingSource
    description: str
    fingerprint: str
    files: Sequence[Path]


def for_training(paths: Sequence[str | Path], settings: Settings, boxes: Any) -> Dataset:
    folder = _one(paths)
    if not folder.is_dir():
        train, test = _boxed([_generate(folder, test) for test in (False, True)], boxes)
        return check(train, test, settings.size)
    first, second, unused = folders.split(folder)
    if not first:
        raise InputError(f"{folder} has only a test part. Add its training part.")
    parts = [Labelled.read(part, settings.axes) for part in (first, second) if part]
    train, *tests = _boxed(parts, boxes)
    note = f"Not used: {listed(unused)}." if unused else ""
    return check(train, tests[0] if tests else None, settings.size, note)


def for_scoring(paths: Sequence[str | Path], axes: str | None) -> Labelled:
    """The test part if there is one, else all."""
    folder = _one(paths)
    if not folder.is_dir():
        return _generate(folder, test=True)
    train, test, _ = folders.split(folder)
    return Labelled.read(test or train, axes)


def _boxed(parts: Sequence[Labelled], boxes: Any) -> list[Labelled]:
    """A row that fits an image of each part is noticed only if they are matched together."""
    boxes_for(Separate([image for part in parts for image in part.crops.images.items]), boxes)
    return [part.boxed(boxes) for part in parts]


def _one(paths: Sequence[str | Path]) -> Path:
    if len(paths) != 1:
        raise InputError(f"a set of landmarks is one folder, but {len(paths)} paths were given.")
    if not Path(paths[0]).is_dir() and str(paths[0]) not in generated.SETS:
        raise InputError(
            f"{paths[0]} is not a folder. Give one that holds images with their .pts files, or "
            f"one of the names {', '.join(generated.SETS)}."
        )
    return Path(paths[0])


def _generate(name: Path, test: bool) -> Labelled:
    images, points = generated.part(str(name), test)
    return Labelled.of(Separate(images), points)


def check(train: Labelled, test: Labelled | None, size: int, note: str = "") -> Dataset:
    """Decode every image, settle the intensity window, and check the points against the images."""
    count, landmarks, dimensions = train.points.shape
    if count < FEWEST:
        raise InputError(f"training needs at least {FEWEST} images, but has {count}. Add more.")
    look, boxed = look_over(train.crops.images), train.crops.boxes is not None
    viewer = Viewer(look.intake, size, MARGIN if boxed else 0)
    frames = [viewer.frame(train.crops, at, *shape) for at, shape in enumerate(look.sizes.tolist())]
    train.check_places(frames)
    points = np.array([frame.to_view(p) for frame, p in zip(frames, train.points, strict=True)])
    _check_framing(train, (points[..., :2] + 0.5) / size)
    contents = hashlib.sha256(look.digest + train.points.tobytes() + points.tobytes())
    if test:
        test.check_form((landmarks, dimensions), train.names[0])
        seen: list[Frame] = []
        for view, frame in viewer.views(test.crops, np.arange(len(test.crops))):
            contents.update(digest(view))
            seen.append(frame)
        test.check_places(seen)
        contents.update(test.points.tobytes())
    lines = [
        look.describe(count, len(test.crops) if test else 0),
        f"Points:  {landmarks} in {dimensions}-D, with errors in % of {normaliser(landmarks)}",
        f"Views:   {size}×{size}, of "
        + ("each box with a margin" if boxed else "each whole image"),
        look.describe_window(),
        note,
    ]
    source = TrainingSource(train.crops, viewer, points.astype(np.float32))
    files = [*train.files, *(test.files if test else ())]
    return Dataset(train, test, source, "\n".join(filter(None, lines)), contents.hexdigest(), files)


def _check_framing(train: Labelled, shares: NDArray[np.float64]) -> None:
    """shares: the points' x and y, from 0 to 1 across each view."""
    if train.crops.boxes is not None and (astray := mostly_outside(shares)).any():
        names = listed([*compress(train.names, astray)])
        if astray.mean() > 0.5:
            raise InputError(
                f"most points lie far from their image's box in {names}. "
                "Check the order of the boxes' columns, and that they are in these images' pixels."
            )
        log.warning("Most points lie far from the image's box; check it: %s", names)
    if shares.max() < 0.5:
        log.warning(
            "All points lie in the top left quarter. Were the images enlarged without them?"
        )
    elif (span := np.median(np.ptp(shares, 1).max(1))) < _SMALL:
        log.warning(
            "The shapes span only %.0f%% of their views. Crop the images, or give tight boxes=.",
            100 * span,
        )
