"""CSV files in which a spreadsheet finds no formula."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from glasstree import atomic


def text(cell: object) -> object:
    """Put the quote that spreadsheets take for "this is text" before a name such as `=1+1`."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell


def write(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """The columns are the rows' keys, in order of first use."""
    rows = list(rows)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    stream(path, columns, ([row.get(column) for column in columns] for row in rows))


def stream(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Row by row: a large batch has millions of objects."""
    with (
        atomic.replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(map(text, row) for row in chain([columns], rows))
