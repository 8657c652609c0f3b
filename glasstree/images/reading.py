"""Open a file, a group of channel files or an array as a stack."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from glasstree.errors import InputError
from glasstree.images.listing import ChannelFiles, check_format
from glasstree.images.picture import open_picture
from glasstree.images.stack import Axes, Pixels, Stack, arrange, guess_axes

ImageLike = str | os.PathLike[str] | ChannelFiles | NDArray[Any]
"""An array is (rows, columns) or (rows, columns, channels), perhaps behind axes of slices."""

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@contextmanager
def open_image(
    image: ImageLike, axes: Axes = None, *, stored: bool = False, name: str = "the image"
) -> Iterator[Stack]:
    """Open an image or a stack. Whatever is wrong with it is an InputError that names it.

    stored: give a mask's own values, without its palette or inverting look-up table.
    name: what messages call an array.
    """
    with ExitStack() as closing:
        if isinstance(image, ChannelFiles):
            parts = [closing.enter_context(open_image(file, axes)) for file in image.files]
            yield _joined(image, parts)
        elif isinstance(image, str | os.PathLike):
            with _decoding(image):
                stack = _open_file(Path(image), axes, stored, closing)

            def fetch(index: int, rows: slice, columns: slice) -> Pixels:
                with _decoding(image):
                    return stack.fetch(index, rows, columns)

            yield replace(stack, fetch=fetch)
        else:
            array = np.asarray(image)
            yield arrange(name, array, guess_axes(array.shape), axes, rgb=True)


def read_image(image: ImageLike, axes: Axes = None) -> Pixels:
    """A single image, whole. Grey that was saved as RGB has one channel."""
    with open_image(image, axes) as stack:
        if len(stack) > 1:
            raise InputError(
                f"{stack.name} is a stack of {len(stack)} slices, where one image is needed. "
                "Save each slice in a file of its own."
            )
        pixels = stack.read()
        return pixels[:1] if stack.colour and is_grey(pixels) else pixels


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def is_grey(rgb: Pixels) -> bool:
    """Whether red, green and blue are equal everywhere. A few rows settle it for most images."""
    return all(
        np.array_equal(rgb[0, ::step], rgb[other, ::step], equal_nan=rgb.dtype.kind == "f")
        for step in (32, 1)
        for other in (1, 2)
    )


def _open_file(path: Path, axes: Axes, stored: bool, closing: ExitStack) -> Stack:
    check_format(path)
    with path.open("rb") as file:
        head = file.read(64)
        if not head:
            raise InputError(f"{path} is empty. Copy it again, or remove it.")
        if not head.startswith(_TIFF_STARTS):
            return open_picture(path, file, head, stored)
    from glasstree.images.tiff import open_tiff

    return open_tiff(path, axes, stored, closing)


@contextmanager
def _decoding(path: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path} is damaged, or is not a PNG, JPEG, TIFF, BMP, GIF or WebP image. "
            "Export it again, or remove it."
        ) from error
    except Exception as error:  # Decoders raise errors of every type on damaged files.
        raise InputError(
            f"{path} is truncated or damaged ({error or type(error).__name__}). "
            "Copy or export it again, or remove it."
        ) from error


def _joined(image: ChannelFiles, parts: list[Stack]) -> Stack:
    first = parts[0]
    forms = [(*part.slice_shape, part.rows, part.columns, part.dtype.name) for part in parts]
    for part, form in zip(parts, forms, strict=True):
        if form != forms[0]:
            raise InputError(
                f"{first.name} is {forms[0]} but {part.name} is {form}. "
                "The channels of one image need one size and type."
            )
        if part.channels > 1 and not part.colour:
            raise InputError(f"{part.name} has {part.channels} channels, where one is needed.")

    def fetch(index: int, rows: slice, columns: slice) -> Pixels:
        # A channel that was exported in its display colour is the brightest of the three.
        return np.stack([part.fetch(index, rows, columns).max(axis=0) for part in parts])

    return replace(
        first,
        name=str(image),
        channels=len(parts),
        colour=False,
        channel_names=image.channels,
        fetch=fetch,
    )
