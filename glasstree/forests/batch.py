"""Predicting files in chunks, here or on a cluster, past those that cannot be read."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from glasstree.contracts import Batch
from glasstree.errors import InputError, listed
from glasstree.forests.images import Step
from glasstree.forests.intake import Intake
from glasstree.forests.journal import Journal
from ndf.progress import Progress

log = logging.getLogger(__name__)

Predict = Callable[[Sequence[Path], Step[None]], NDArray[Any]]
"""Gives a row for each file, and shows the step each image as it was read. It is picklable."""

_CHUNK = 256


@dataclass(frozen=True)
class Outcome:
    results: dict[Path, NDArray[Any]]
    failures: list[str]
    unfamiliar: list[str]

    def extend(self, other: "Outcome") -> None:
        self.results.update(other.results)
        self.failures.extend(other.failures)
        self.unfamiliar.extend(other.unfamiliar)


@contextmanager
def predicted(
    predict: Predict, intake: Intake, model: str, files: Sequence[Path], batch: Batch
) -> Iterator[Outcome]:
    """Yield the outcome of all files, to be written. Until it is, a stopped batch can go on.

    model: identifies all that decides a result, the file aside.
    """
    journal = Journal(batch.out, model, files)
    whole = Outcome(journal.read(), [], [])
    if whole.results:
        log.info("%d of %d results are there already.", len(whole.results), len(files))
    pending = [file for file in files if file not in whole.results]
    chunks = [pending[start : start + _CHUNK] for start in range(0, len(pending), _CHUNK)]
    spread: Any = map
    if batch.on_cluster:
        from cluster.spread import spread
    work = partial(_halving, predict, intake, Path.cwd() if batch.on_cluster else Path())
    for count, outcome in enumerate(spread(work, chunks), 1):
        whole.extend(outcome)
        # Unfamiliar images are named at the end, so a batch that goes on must see them again.
        odd = {Path(name).absolute() for name in outcome.unfamiliar}
        journal.add({f: row for f, row in outcome.results.items() if f.absolute() not in odd})
        batch.report(Progress("predicting", count, count / len(chunks)))
    if whole.unfamiliar:
        log.warning(
            "These are much darker or brighter than every training image; check their results: %s",
            listed(sorted(whole.unfamiliar)),
        )
    yield whole
    journal.path.unlink(missing_ok=True)


def _halving(predict: Predict, intake: Intake, folder: Path, files: Sequence[Path]) -> Outcome:
    """Halve a chunk that holds a bad file, until that file stands alone."""
    unfamiliar = []

    def notice(name: str, pixels: NDArray[Any]) -> None:
        if not intake.is_familiar(pixels):
            unfamiliar.append(name)

    try:
        rows = predict([folder / file for file in files], notice)
    except InputError as error:
        if len(files) == 1:
            return Outcome({}, [str(error)], [])
        one, other = (_halving(predict, intake, folder, files[at::2]) for at in (0, 1))
        one.extend(other)
        return one
    return Outcome(dict(zip(files, rows, strict=True)), [], unfamiliar)
