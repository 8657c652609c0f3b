"""Predicting many files: on all cores or on a cluster, continuing where an earlier run stopped."""

import logging
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from glasstree import tables
from glasstree.contracts import Batch
from glasstree.images.listing import TIFF_SUFFIXES, absolute, files_of, natural_order, path_of
from glasstree.images.naming import mirrored, result_stems
from glasstree.parallel import mapped
from glasstree.segment.journal import Journal
from glasstree.segment.results import AREA_COLUMNS, OBJECT_COLUMNS, Outcome, Predictor, Task
from glasstree.segment.tiles import QUICK
from ndf.progress import Progress

log = logging.getLogger(__name__)

_NAMED = 20
"""So many files that differ from the training images are named here; areas.csv names them all."""


def predict_batch(predictor: Predictor, model: str, batch: Batch) -> list[str]:
    """Write all results and the tables. `model` identifies the model. Returns the failures."""
    out = batch.out.resolve()
    journal = Journal(out, model, asdict(predictor.options))
    tasks = _tasks(predictor, batch.inputs, out, journal.results)
    areas, objects = out / "areas.csv", out / "objects.csv"
    measured = predictor.options.objects or (bool(journal.entries) and objects.exists())
    pending = journal.plan(tasks, [areas, objects] if measured else [areas], batch.overwrite)
    if len(pending) < len(tasks):
        log.info("%d of %d results are there already.", len(tasks) - len(pending), len(tasks))
    failures, unlike, finished = list[str](), 0, 0

    def report(files: float) -> None:
        batch.report(Progress("predicting", finished, min(1, files / len(pending))))

    started = map(journal.start, pending)
    if batch.on_cluster:
        outcomes = _on_cluster(predictor, started, report)
    else:
        alone = len(pending) < predictor.tiler.cores
        predictor = replace(predictor, tiler=replace(predictor.tiler, alone=alone))
        outcomes = _on_threads(predictor, started, report)
    with closing(outcomes):
        for outcome in outcomes:
            journal.finish(outcome)
            finished += 1
            failures += [outcome.failure] if outcome.failure else []
            unlike += bool(outcome.notes)
            for note in outcome.notes if unlike <= _NAMED else ():
                log.warning("%s %s.", outcome.task.name, note)
    if unlike > _NAMED:
        log.warning("%d more differ from the training images: see %s.", unlike - _NAMED, areas)
    tables.stream(areas, AREA_COLUMNS, journal.rows("areas"))
    if measured:
        means = [f"mean_{name}" for name in predictor.intake.channel_names]
        tables.stream(objects, [*OBJECT_COLUMNS, *means], journal.rows("objects"))
    return sorted(failures, key=natural_order)


def _tasks(predictor: Predictor, inputs: Sequence[Path], out: Path, ours: set[Path]) -> list[Task]:
    """The results of earlier batches, `ours`, are no inputs unless they are named."""
    options, ours = predictor.options, ours - {absolute(path) for path in inputs}
    places = {file: place for file, place in mirrored(inputs).items() if place.real not in ours}
    images = predictor.intake.group(list(places), options.channel_pattern)
    paths = [path_of(image) for image in images]
    folders = [places[files_of(image)[0]].folder for image in images]
    stems = result_stems(paths, folders, ("_objects", "_probabilities"))
    tasks = []
    for image, path, stem in zip(images, paths, stems, strict=True):
        suffix = ".tif" if path.suffix.lower() in TIFF_SUFFIXES else ".png"
        probabilities = out / f"{stem}_probabilities.tif" if options.probabilities else None
        objects = out / f"{stem}_objects.tif" if options.objects else None
        real = places[image].real if isinstance(image, Path) else absolute(image)
        tasks.append(Task(real, str(path), out / f"{stem}{suffix}", probabilities, objects))
    return tasks


def _on_threads(
    predictor: Predictor, tasks: Iterable[Task], report: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    """One file more than there are cores is in hand, so that waiting for a disk idles none."""
    width, stopped, counting = predictor.tiler.cores + 1, threading.Event(), threading.Lock()
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        if stopped.is_set():
            raise CancelledError
        with counting:
            done += share
            report(done)

    return mapped(partial(predictor, advance=advance), tasks, width, 4 * width, QUICK, stopped)


def _on_cluster(
    predictor: Predictor, tasks: Iterable[Task], report: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    from cluster.spread import spread

    work = replace(predictor, tiler=replace(predictor.tiler, cores=1))
    with closing(spread(work, tasks)) as outcomes:
        for finished, outcome in enumerate(outcomes, 1):
            yield outcome
            report(finished)
