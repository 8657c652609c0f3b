"""Images, as files and arrays one by one or as one block of equal arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from cluster import allocation
from glasstree.errors import InputError
from glasstree.images.listing import list_images
from glasstree.images.reading import ImageLike, is_path, read_image
from glasstree.parallel import mapped

Result = TypeVar("Result")
Indices = NDArray[np.int64]
Step = Callable[[str, NDArray[Any]], Result]
"""Takes a name for messages and images (N, channels, rows, columns) in their own number type."""

_BLOCK_VALUES = 2**22
_THREADS, _AHEAD, _QUICK = 8, 128, 0.0008


class Images(Protocol):
    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def item(self, index: int) -> ImageLike:
        """The path or the array, as a user would give it."""

    def map(self, step: Step[Result], indices: Indices) -> Iterator[Result]:
        """Apply `step` to those images in order, one or more at a time."""


@dataclass(frozen=True)
class Separate:
    """Files and arrays of any sizes."""

    items: Sequence[ImageLike]
    axes: str | None = None

    def __len__(self) -> int:
        return len(self.items)

    def name(self, index: int) -> str:
        item = self.items[index]
        return str(item) if is_path(item) else f"image {index}"

    def item(self, index: int) -> ImageLike:
        return self.items[index]

    def map(self, step: Step[Result], indices: Indices) -> Iterator[Result]:
        return self.each(lambda index, pixels: step(self.name(index), pixels), indices)

    def each(
        self, step: Callable[[int, NDArray[Any]], Result], indices: Indices
    ) -> Iterator[Result]:
        """As `map`, but `step` gets one image at a time, with its index."""

        def one(index: int) -> Result:
            return step(index, read_image(self.items[index], self.axes)[None])

        return mapped(one, indices.tolist(), min(_THREADS, allocation.cores()), _AHEAD, _QUICK)


@dataclass(frozen=True)
class Block:
    """Grey or colour images of one size."""

    pixels: NDArray[Any]
    """(images, 1 or 3, rows, columns)"""
    origin: str = "image"

    def __len__(self) -> int:
        return len(self.pixels)

    def name(self, index: int) -> str:
        return f"{self.origin} {index}"

    def item(self, index: int) -> ImageLike:
        return np.moveaxis(np.asarray(self.pixels[index]), 0, -1)

    def map(self, step: Step[Result], indices: Indices) -> Iterator[Result]:
        count = max(1, _BLOCK_VALUES // self.pixels[0].size)
        for start in range(0, len(indices), count):
            chosen = indices[start : start + count]
            yield step(self.name(chosen[0]), self.pixels[chosen])


def short_name(name: str) -> str:
    """With its folder, which is often its class or part, but not where the data lie."""
    return "/".join(Path(name).parts[-2:])


def expanded(inputs: Any) -> Any:
    """A list of paths with each folder replaced by its images. Anything else stays as it is."""
    paths = isinstance(inputs, list | tuple) and inputs and all(map(is_path, inputs))
    return list_images(inputs) if paths else inputs


def is_single(images: Any, axes: str | None, channels: int, columns: int) -> bool:
    """Whether this is one image, for a model that sees so many channels and columns."""
    if is_path(images):
        return not Path(images).is_dir()
    if isinstance(images, Image):
        return True
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if axes:
        return len(shape) == len(axes)
    if len(shape) != 3:
        return len(shape) == 2
    return bool(shape[2] == channels > 1 or (shape[2] <= 4 and shape[2] != columns))


def several(images: Any, axes: str | None) -> Images:
    """A folder, a list of paths or arrays, or an array with the images along its first axis."""
    if is_path(images):
        return Separate(list_images([images]), axes)
    if not hasattr(images, "__len__") or not len(images):
        raise InputError("there are no images. Give a folder, or a list of paths or arrays.")
    if hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind in "buif":
        if array.ndim < 3:
            raise InputError(
                f"an array of the shape {array.shape} is not a set of images. "
                "Reshape it to (images, rows, columns) or (images, rows, columns, channels)."
            )
        if array.ndim == 3 and array.size and array.dtype != bool and not axes:
            return Block(array[:, None])
        return Separate(list(array), axes)
    return Separate(list(images), axes)


def separate(images: Any, axes: str | None) -> Separate:
    """As `several`, but never as a block."""
    found = several(images, axes)
    return Separate([found.item(at) for at in range(len(found))], axes)
