"""The folders inside a data set, and the names that mark its training and test parts."""

from pathlib import Path

from glasstree.errors import InputError
from glasstree.images.listing import HIDDEN, natural_order

TRAIN, TEST = ("train", "training"), ("test", "testing", "val", "valid", "validation")


def folders_in(folder: Path) -> list[Path]:
    try:
        inside = [path for path in folder.iterdir() if path.is_dir()]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from error
    wanted = [path for path in inside if not path.name.startswith(HIDDEN)]
    return sorted(wanted, key=lambda path: natural_order(path.name))
