"""The record in an output folder of which model made which result from which input."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glasstree import atomic, lines
from glasstree.errors import InputError
from glasstree.images.listing import files_of, natural_order
from glasstree.segment.results import Outcome, Task

NAME = ".glasstree-batch.jsonl"


@dataclass(frozen=True)
class Entry:
    """The latest line about one input."""

    model: str
    origin: Any
    """The input's size and time, and the options."""
    outputs: list[Path]
    done: bool
    offset: int


class Journal:
    """An input gets one line before its work starts and one after.

    So a result that a crash left without its second line is still known to be ours, and is made
    again without --overwrite.
    """

    def __init__(self, folder: Path, model: str, options: Any) -> None:
        self.folder, self.model, self.options = folder, model, options
        self.path = folder / NAME
        self.entries: dict[str, Entry] = {}
        for offset, record in lines.read(self.path):
            self._take(record, offset)

    def _take(self, record: Any, offset: int) -> None:
        with suppress(ValueError, KeyError, TypeError):
            outputs = [self.folder / name for name in record["outputs"]]
            entry = Entry(record["model"], record["origin"], outputs, "areas" in record, offset)
            if all(".." not in path.relative_to(self.folder).parts for path in outputs):
                self.entries[record["input"]] = entry

    @property
    def results(self) -> set[Path]:
        return {path for entry in self.entries.values() for path in entry.outputs}

    def plan(self, tasks: Sequence[Task], tables: Sequence[Path], overwrite: bool) -> list[Task]:
        """Refuse to lose or mix results; else clear the way, and return what is left to do."""
        self._check_models({task.key for task in tasks}, overwrite)
        pending = [task for task in tasks if overwrite or not self._is_done(task)]
        ours = {path for task in pending for path in self._unfinished(task)}
        wanted = [path for task in pending for path in task.outputs]
        foreign = [path for path in wanted if path not in ours]
        inputs = [file for task in tasks for file in files_of(task.image)]
        atomic.check_outputs(foreign + ([] if self.entries else [*tables]), inputs, overwrite)
        atomic.check_outputs([*ours, self.path], inputs, overwrite=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        replaced, again = set(wanted), {task.key for task in pending}
        for key, entry in list(self.entries.items()):
            if entry.outputs and (key in again or replaced.intersection(entry.outputs)):
                self.forget(key, entry.outputs if overwrite else [])
        torn = [part for folder in {p.parent for p in ours} for part in folder.glob(".partial-*")]
        for path in (*tables, *torn):
            path.unlink(missing_ok=True)
        return pending

    def _check_models(self, keys: set[str], overwrite: bool) -> None:
        for key, entry in self.entries.items():
            left = [path for path in entry.outputs if entry.model != self.model and path.exists()]
            if left and not (overwrite and key in keys):
                way_out = ", or add --overwrite to replace them" if key in keys else ""
                raise InputError(
                    f"{self.folder} holds results of another model, such as {left[0].name}. "
                    f"Choose another output folder{way_out}."
                )

    def _is_done(self, task: Task) -> bool:
        entry = self._same(task)
        return bool(entry and entry.done) and all(path.exists() for path in task.outputs)

    def _unfinished(self, task: Task) -> list[Path]:
        entry = self.entries.get(task.key)
        return entry.outputs if entry and not entry.done else []

    def _same(self, task: Task) -> Entry | None:
        entry = self.entries.get(task.key)
        same = entry and (entry.model, entry.origin) == (self.model, self._origin(task))
        return entry if same else None

    def _origin(self, task: Task) -> Any:
        states = [file.stat() for file in files_of(task.image) if file.exists()]
        return [[[state.st_size, state.st_mtime_ns] for state in states], self.options]

    def start(self, task: Task) -> Task:
        self._append(task.key, self._origin(task), task.outputs)
        return task

    def finish(self, outcome: Outcome) -> None:
        task = outcome.task
        if outcome.failure:
            self.forget(task.key, task.outputs)
        else:
            origin = self.entries[task.key].origin
            self._append(
                task.key, origin, task.outputs, areas=outcome.areas, objects=outcome.objects
            )

    def forget(self, key: str, results: Sequence[Path]) -> None:
        for path in results:
            path.unlink(missing_ok=True)
        self._append(key, None, [])

    def _append(self, key: str, origin: Any, outputs: Sequence[Path], **rows: Any) -> None:
        names = [path.relative_to(self.folder).as_posix() for path in outputs]
        record = {"input": key, "model": self.model, "origin": origin, "outputs": names, **rows}
        offset = lines.append(self.path, record)
        self.entries[key] = Entry(self.model, origin, [*outputs], bool(rows), offset)

    def rows(self, table: str) -> Iterator[list[Any]]:
        """The rows of this model's finished results, of earlier batches too, in name order."""
        with self.path.open("rb") as file:
            for key in sorted(self.entries, key=natural_order):
                entry = self.entries[key]
                if entry.done and entry.model == self.model:
                    file.seek(entry.offset)
                    yield from json.loads(file.readline())[table]
