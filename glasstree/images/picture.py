"""PNG, JPEG and the other formats that Pillow decodes whole."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from glasstree.errors import InputError
from glasstree.images.stack import MAX_PIXELS, Stack, arrange, check_size

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
_PNG_BIT_DEPTH = 24

# MAX_PIXELS is the limit; Pillow would warn about images that are well inside it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_picture(path: Path, file: BinaryIO, head: bytes, stored: bool) -> Stack:
    """Decode a file that starts with `head`, turned as its EXIF orientation says."""
    try:
        picture = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} claims more than the limit of {MAX_PIXELS // 10**6} million pixels. "
            "`glasstree predict` takes larger images as tiled TIFF."
        ) from error
    with picture:
        check_size(str(path), picture.height, picture.width)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):
            raise InputError(f"{path} is an animation. Save its frames as a TIFF stack.")
        lossy = picture.format in ("JPEG", "MPO", "JPEG2000", "WEBP") and b"VP8L" not in head
        palette = None
        if picture.format == "PNG" and head[_PNG_BIT_DEPTH] == 16 and picture.mode != "I;16":
            pixels = _deep_colour(path)
        else:
            ImageOps.exif_transpose(picture, in_place=True)
            if stored and picture.mode == "P":
                palette = np.array(picture.getpalette("RGB"), np.uint8).reshape(-1, 3)
            pixels = np.asarray(picture) if palette is not None else _shown(picture, stored)
    stack = arrange(str(path), pixels, "YXS"[: pixels.ndim], None, rgb=True)
    return replace(stack, palette=palette, lossy=lossy)


def _deep_colour(path: Path) -> NDArray[Any]:
    """Pillow would keep only the upper 8 bits of a 16-bit colour PNG."""
    import imagecodecs

    pixels: NDArray[Any] = imagecodecs.png_decode(path.read_bytes())
    return pixels[..., : 3 if pixels.shape[-1] > 2 else 1]


def _shown(picture: Image.Image, stored: bool) -> NDArray[Any]:
    if picture.mode in ("1", "L", "RGB", "F") or picture.mode.startswith("I"):
        pixels = np.asarray(picture)
        return pixels.astype(np.uint16) if picture.mode == "I" else pixels
    if picture.mode not in ("RGBA", "LA"):
        return np.asarray(picture.convert("RGBA"))[..., :3]
    pixels = np.asarray(picture.convert("RGBA"))
    return pixels if stored else pixels[..., :3]
