"""The results that a batch has found so far, from which a stopped one goes on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasstree import lines

Results = dict[Path, NDArray[Any]]


class Journal:
    def __init__(self, folder: Path, model: str, files: Sequence[Path]) -> None:
        """A result is used again only for the same model, and a file of the same size and time."""
        self.path = folder / f".glasstree-{model}.jsonl"
        self._keys = {}
        for file in files:
            with suppress(OSError):
                state = file.stat()
                self._keys[file] = f"{state.st_size} {state.st_mtime_ns} {file.absolute()}"

    def read(self) -> Results:
        known: dict[str, NDArray[Any]] = {}
        for _, record in lines.read(self.path):
            with suppress(ValueError, TypeError):
                key, row = record
                known[key] = np.array(row)
        return {file: known[key] for file, key in self._keys.items() if key in known}

    def add(self, results: Mapping[Path, NDArray[Any]]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lines.append(self.path, *([self._keys.get(f), row.tolist()] for f, row in results.items()))
