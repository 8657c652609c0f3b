"""Colours that stay apart for colour-blind readers."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import ArrayLike, NDArray

Rgb = NDArray[np.uint8]
"""(..., 3)."""

INK, MUTED, RULE, WASH, PAPER = "#1c2430", "#5b6675", "#d3d9e0", "#f3f5f7", "#ffffff"
BLUE, RED, YELLOW = "#2166ac", "#b2182b", "#f0e442"
"""Blue and red are the two ends of `diverging`."""

_DISTINCT = (
    *("#e69f00", "#009e73", "#56b4e9", "#cc79a7", YELLOW, "#0072b2", "#d55e00"),  # Okabe and Ito
    *("#332288", "#999933", "#882255", "#44aa99", "#aa4499"),  # Tol
)


def distinct(count: int) -> list[str]:
    """A colour for each of so many things. They repeat after twelve."""
    return [_DISTINCT[index % len(_DISTINCT)] for index in range(count)]


def diverging(values: ArrayLike) -> Rgb:
    """Blue at −1, through white, to red at 1."""
    return _look_up("RdBu_r", 0.5 + 0.43 * np.clip(values, -1, 1))


def glowing(values: ArrayLike) -> Rgb:
    """Black at 0 to pale yellow at 1, for pictures."""
    return _look_up("magma", values)


def salient(saliency: NDArray[Any]) -> Rgb:
    """A map on its own scale, which a few extreme pixels do not set."""
    return glowing(saliency / (np.quantile(saliency, 0.995) or saliency.max() or 1))


def shading(values: ArrayLike) -> Rgb:
    """White at 0 to dark blue at 1, for the cells of a table."""
    return _look_up("Blues", values)


def to_rgb(colours: list[str]) -> Rgb:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


def to_hex(colour: Rgb) -> str:
    return "#" + colour.tobytes().hex()


def as_rgb(image: NDArray[Any], colour: bool) -> Rgb:
    """Show (channels, rows, columns) from 0 to 255. Channels that are no colours are averaged."""
    shown = image if colour else image.mean(0, np.float32)[None].repeat(3, 0)
    return np.ascontiguousarray(shown.transpose(1, 2, 0), np.uint8)


def greyed(image: Rgb) -> Rgb:
    return as_rgb(image.transpose(2, 0, 1), False)


def blend(under: Rgb, over: ArrayLike, opacity: ArrayLike) -> Rgb:
    """opacity: one number, or (rows, columns)."""
    share = np.asarray(opacity, np.float32)[..., None]
    return (under * (1 - share) + np.asarray(over, np.float32) * share + 0.5).astype(np.uint8)


def _look_up(name: str, values: ArrayLike) -> Rgb:
    colours: Rgb = _table(name).take(np.rint(255 * np.clip(values, 0, 1)).astype(np.uint8), 0)
    return colours


@cache
def _table(name: str) -> Rgb:
    return np.ascontiguousarray(colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3])
