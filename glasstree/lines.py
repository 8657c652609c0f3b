"""Files of JSON lines that are only appended to, so that a crash can tear none but the last."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


def append(path: Path, *records: object) -> int:
    """Return where the first record starts."""
    with path.open("ab") as file:
        offset = file.tell() + 1
        # The line break comes first, and so ends a line that a crash tore.
        file.writelines(b"\n" + json.dumps(record).encode() for record in records)
    return offset


def read(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each whole record, after where it starts. A missing file has none."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        while line := file.readline():
            with suppress(ValueError):
                yield file.tell() - len(line), json.loads(line)
