"""How any number type reaches 8 bits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glasstree.images.stack import Pixels

_TAIL = 0.001
_SUBJECT_TAIL = 0.02
_MARGIN = 0.03
_DARK = 0.15
"""An image whose median lies this low in its window is mostly dark background."""


@dataclass(frozen=True)
class Window:
    """For each channel, the values that become 0 and 255."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    root: tuple[bool, ...]
    """Whether a square root follows, which leaves more levels for faint objects."""

    def __post_init__(self) -> None:
        spans = np.subtract(self.high, self.low)
        if len(spans) != len(self.root) or not (np.isfinite(spans) & (spans > 0)).all():
            raise ValueError("the intensity window is empty")

    @classmethod
    def fit(cls, samples: Pixels, colour: bool, subject: Pixels | None = None) -> Self:
        """Fit to sampled pixels, (channels, count). Ordinary 8-bit images stay as they are.

        subject: samples of what is to be found, which fit in the window however rare they are.
        Red, green and blue share one window, so that hues are kept.
        """
        channels = len(samples)
        subject = samples if subject is None or not subject.size else subject
        if colour:
            fits = [_fit(samples, subject, keep=samples.dtype == np.uint8)] * channels
        else:
            fits = [_fit(*pair, keep=False) for pair in zip(samples, subject, strict=True)]
        return cls(*zip(*fits, strict=True))

    @classmethod
    def from_header(cls, header: Mapping[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        low, high = (tuple(map(float, header[end])) for end in ("low", "high"))
        return cls(low, high, tuple(map(bool, header["root"])))

    def apply(self, pixels: Pixels) -> NDArray[np.uint8]:
        """pixels: (channels, ...). NaN becomes 0."""
        result = np.empty(pixels.shape, np.uint8)
        for at, bounds in enumerate(zip(self.low, self.high, self.root, strict=True)):
            if pixels.dtype == np.uint8 and bounds == (0, 255, False):
                result[at] = pixels[at]
            elif pixels.dtype in (np.uint8, np.uint16):
                result[at] = _table(*bounds).take(pixels[at])
            else:
                result[at] = _stretch(pixels[at], *bounds)
        return result


def _fit(samples: Pixels, subject: Pixels, keep: bool) -> tuple[float, float, bool]:
    low, middle, high = _quantiles(samples, [_TAIL, 0.5, 1 - _TAIL])
    least, most = _quantiles(subject, [_SUBJECT_TAIL, 1 - _SUBJECT_TAIL])
    low, high = min(low, least), max(high, most)
    if keep or (samples.dtype == np.uint8 and not 0 < high - low < 64):
        return 0.0, 255.0, False
    margin = _MARGIN * (high - low) or max(1.0, abs(high) / 2)
    root = middle - low < _DARK * (high - low)
    # Under a square root, room for brighter objects costs few levels.
    if root:
        return low - (middle - low) / 2, high + 10 * margin, True
    return low - margin, high + margin, False


def _quantiles(samples: Pixels, shares: list[float]) -> list[float]:
    finite = samples[np.isfinite(samples)].astype(np.float64)
    values: list[float] = np.quantile(finite if finite.size else [0.0], shares).tolist()
    return values


@lru_cache(64)
def _table(low: float, high: float, root: bool) -> NDArray[np.uint8]:
    return _stretch(np.arange(2**16), low, high, root)


def _stretch(values: Pixels, low: float, high: float, root: bool) -> NDArray[np.uint8]:
    with np.errstate(over="ignore"):
        share = (values.astype(np.float32) - np.float32(low)) * np.float32(1 / (high - low))
    share = np.minimum(np.fmax(share, 0), 1)
    levels = (np.sqrt(share) if root else share) * np.float32(255) + np.float32(0.5)
    return np.asarray(levels, np.uint8)
