"""The model file: safetensors, with a versioned JSON header (docs/model-format.md)."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from glasstree import __version__, atomic
from glasstree.errors import InputError
from ndf.progress import State

Header = dict[str, Any]

FORMAT = 2
_KEY = "glasstree"


def write(path: Path, header: Mapping[str, Any], arrays: State) -> None:
    plain = json.loads(json.dumps(header, default=_plain))
    whole = {"format": FORMAT, "version": __version__} | plain
    whole["checksum"] = _checksum(whole, arrays)
    atomic.write(path, pack(arrays, {_KEY: json.dumps(whole)}))


def pack(arrays: State, metadata: dict[str, str] | None = None) -> bytes:
    # safetensors copies an array's memory and ignores its strides.
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(dense, metadata)


def read(path: Path) -> tuple[Header, State]:
    if not path.is_file():
        raise InputError(f"there is no model file {path}. Give the file that training wrote.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            newer = header["format"] > FORMAT
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.offset_keys()}
    except Exception as error:
        raise InputError(
            f"{path} is not a glasstree model, or is cut short. "
            "Give the .glasstree file that training wrote, or copy it again."
        ) from error
    if newer:
        raise InputError(
            f"{path} has format {header['format']}, and glasstree {__version__} reads formats "
            f"up to {FORMAT}. Upgrade glasstree to open it."
        )
    if header.pop("checksum", None) != _checksum(header, arrays):
        raise damaged(path, "its checksum differs")
    return header, arrays


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Copy it again, or train again.")


def _checksum(header: Header, arrays: State) -> int:
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)]
    checksum = zlib.crc32(json.dumps([header, layout]).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum


def _plain(value: object) -> object:
    """What JSON holds for a NumPy value or a path among the user's settings."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
