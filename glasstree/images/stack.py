"""An opened image or stack of images, whatever its format."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from glasstree.errors import InputError

Pixels = NDArray[Any]
"""(channels, rows, columns) in the file's own number type."""

MAX_PIXELS = 150_000_000
"""The most pixels that are decoded at once."""
WHOLE_PIXELS = 2**24
"""A slice of up to so many pixels is decoded once and kept; a larger one is read by window."""
MAX_CHANNELS = 64
ALL = slice(None)

Axes = str | Mapping[str, str] | None
"""The axes to read a file with, or a table from the axes it has to those to read it with."""


class Sliceable(Protocol):
    """An array, or a file that decodes only the part that is asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: tuple[slice, ...], /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Stack:
    """One or more slices of one size, each an image with the same channels."""

    name: str
    rows: int
    columns: int
    channels: int
    dtype: np.dtype[Any]
    colour: bool
    """Whether the channels are red, green and blue."""
    shape: tuple[int, ...]
    """The whole array's, in the file's own order."""
    declared: str
    """The axes by the file's own account. Q and I stand for axes that it does not name."""
    axes: str
    """The axes as they are read."""
    slice_axes: str
    """The axes along which the slices lie: "TZ" for a hyperstack, "" for a single image."""
    slice_shape: tuple[int, ...]
    fetch: Callable[[int, slice, slice], Pixels]
    pixel_size: tuple[float, float] | None = None
    """A pixel's height and width in µm."""
    calibration: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of `tifffile.imwrite` that state sizes in the way this file does."""
    channel_names: tuple[str, ...] = ()
    palette: NDArray[np.uint8] | None = None
    """(entries, 3), where stored values were asked for and they index a palette."""
    orientation: int = 1
    """A TIFF's tag. It is not applied, as in tifffile, but results carry it too."""
    lossy: bool = False

    def __len__(self) -> int:
        return math.prod(self.slice_shape)

    def read(self, index: int = 0, rows: slice = ALL, columns: slice = ALL) -> Pixels:
        """One slice, or a window of it. A TIFF decodes no more than that."""
        check_size(self.name, len(range(self.rows)[rows]), len(range(self.columns)[columns]))
        return self.fetch(index, rows, columns)


def describe_channels(count: int, colour: bool) -> str:
    return "1 channel (grey)" if count == 1 else f"{count} channels{' (colour)' * colour}"


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"{name} is {columns}×{rows} pixels, and the limit is {MAX_PIXELS // 10**6} million "
            "at once. Train on crops of it; `glasstree predict` takes larger images as tiled TIFF."
        )


def guess_axes(shape: tuple[int, ...]) -> str:
    """Axes for an array that names none: a short last axis holds the channels."""
    if len(shape) > 2 and (shape[-1] <= 4 or shape[-1] < min(16, *shape[-3:-1])):
        return "Q" * (len(shape) - 3) + ("YXS" if shape[-1] <= 4 else "YXC")
    return "Q" * (len(shape) - 2) + "YX"


def arrange(name: str, array: Sliceable, declared: str, wanted: Axes, rgb: bool) -> Stack:
    """See an array as slices of channels. `rgb`: its samples (axis S) may be RGB or RGBA."""
    shape = array.shape
    if array.dtype.kind not in "buif" or len(shape) < 2 or 0 in shape:
        raise InputError(
            f"{name} is not an image: it has the shape {shape} and the type {array.dtype}."
        )
    axes = _choose_axes(name, shape, declared, wanted)
    y, x = axes.index("Y"), axes.index("X")
    across = [at for at, axis in enumerate(axes) if axis in "CS"]
    along = [at for at, axis in enumerate(axes) if axis not in "CSYX"]
    slice_shape = tuple(shape[at] for at in along)
    channels = math.prod(shape[at] for at in across)
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{name} has {channels} channels when read as {axes}, and the limit is "
            f"{MAX_CHANNELS}. If some of them are slices, say so with axes=."
        )
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")

    def fetch(index: int, rows: slice, columns: slice) -> Pixels:
        key = [ALL] * len(shape)
        key[y], key[x] = rows, columns
        for at, position in zip(along, np.unravel_index(index, slice_shape or 1), strict=False):
            key[at] = slice(position, position + 1)
        block = array[tuple(key)].transpose(*along, *across, y, x)
        pixels = block.reshape(-1, *block.shape[-2:])[:channels]
        return pixels * np.uint8(255) if pixels.dtype == bool else pixels.astype(dtype, copy=False)

    samples = "S" in axes and shape[axes.index("S")] == channels
    if rgb and samples and channels in (2, 4):
        middle = slice(max(0, shape[y] // 2 - 128), shape[y] // 2 + 128)
        opaque = np.iinfo(dtype).max if dtype.kind in "ui" else 1
        if (fetch(0, middle, slice(4096))[-1] == opaque).all():
            channels -= 1
    return Stack(
        name=name,
        rows=shape[y],
        columns=shape[x],
        channels=channels,
        dtype=dtype,
        colour=rgb and samples and channels == 3,
        shape=shape,
        declared=declared,
        axes=axes,
        slice_axes="".join(axes[at] for at in along),
        slice_shape=slice_shape,
        fetch=fetch,
    )


def _choose_axes(name: str, shape: tuple[int, ...], declared: str, wanted: Axes) -> str:
    axes = wanted.upper() if isinstance(wanted, str) else (wanted or {}).get(declared, declared)
    if len(axes) != len(shape) and declared in ("YX", "YXS"):
        return declared
    if len(axes) != len(shape) or axes.count("Y") != 1 or axes.count("X") != 1:
        raise InputError(
            f"{name} has the shape {shape}, which the axes {axes} do not fit. Set axes= to one "
            "letter for each: Y and X, C for channels, Z or T for slices."
        )
    return axes
