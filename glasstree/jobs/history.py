"""A training's progress records, kept on disk so that they outlast a crash."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from glasstree import lines
from ndf.progress import Progress


@dataclass(frozen=True)
class Entry:
    progress: Progress
    time: float
    """Seconds since 1970."""
    elapsed: float
    """Seconds of training so far, earlier attempts included."""


class History:
    """A resumed training repeats its steps since the last checkpoint. Each is kept once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        rows = (row for _, row in lines.read(path))
        self.entries = [Entry(**row | {"progress": Progress(**row["progress"])}) for row in rows]
        self._seen = {
            (name, entry.progress.step) for entry in self.entries for name in entry.progress.metrics
        }
        self._start = time.monotonic() - (self.entries[-1].elapsed if self.entries else 0)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def add(self, progress: Progress) -> Entry | None:
        """Store what is new in `progress`, if anything."""
        step = int(progress.step)
        new = {
            name: float(value)
            for name, value in progress.metrics.items()
            if (name, step) not in self._seen
        }
        if not new:
            return None
        self._seen |= {(name, step) for name in new}
        plain = replace(progress, step=step, done=float(progress.done), metrics=new)
        entry = Entry(plain, time.time(), self.elapsed)
        self.entries.append(entry)
        lines.append(self._path, asdict(entry))
        return entry
