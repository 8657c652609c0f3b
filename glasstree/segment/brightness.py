"""Images that are much darker or brighter than any in training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evo.source import VOID, Labels
from glasstree.images.stack import Pixels

_SLACK = 1.25
"""How far beyond the training images' range an image may lie and count as one of them."""
_MOST_GAIN = 4.5
_POINTS = 2048

Change = tuple[float, float]
"""A gain and an offset."""
SAME = (1.0, 0.0)


class Exposure(NamedTuple):
    """Measures of one channel, or of a colour image as a whole."""

    dark: float
    middle: float
    bright: float
    contrast: float
    grain: float
    """The usual difference between nearby pixels, in the image's darker half."""
    burnt: float
    """The share of pixels at the highest value."""

    def undo(self, change: Change) -> "Exposure":
        gain, offset = change
        dark, middle, bright = ((level - offset) / gain for level in self[:3])
        return Exposure(dark, middle, bright, self.contrast / gain, self.grain / gain, self.burnt)


def points(rows: int, columns: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Places that cover an image evenly and follow no grid in it: a Fibonacci lattice."""
    steps = np.arange(_POINTS) + 0.5
    down, across = steps * rows / _POINTS, steps * 0.618034 % 1 * columns
    return down.astype(np.intp), across.astype(np.intp)


@lru_cache(16)
def _triples(height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, columns = points(height, width)
    rows, columns = rows + np.array([[0], [-2], [1]]), columns + np.array([[0], [1], [-2]])
    return rows.clip(0, height - 1), columns.clip(0, width - 1)


def probe(pixels: Pixels) -> Pixels:
    """(3, channels, points): three pixels round each point, sorted. No hot pixel is a median."""
    one, two, three = pixels[:, *_triples(*pixels.shape[1:])].swapaxes(0, 1)
    low, high = np.fmin(one, two), np.fmax(one, two)
    return np.stack([np.fmin(low, three), np.fmax(low, np.fmin(high, three)), np.fmax(high, three)])


def measure(probed: Pixels, colour: bool) -> list[Exposure]:
    """One exposure for a colour image, else one for each channel."""
    values = (probed.max(axis=1, keepdims=True) if colour else probed).astype(np.float64)
    exposures = []
    for low, median, high in values.transpose(1, 0, 2):
        finite = np.isfinite(low) & np.isfinite(high)
        if not finite.any():
            low = median = high = np.zeros(_POINTS)
            finite = ~finite
        levels = np.sort(median[finite])
        count = len(levels)
        ground = finite & (median <= levels[count // 2])
        grains = np.sort(high[ground] - low[ground])
        dark, bright = levels[count // 50], levels[-1 - count // 200]
        middle = levels[count * 2 // 5 : count * 3 // 5 + 1].mean()
        grain, burnt = grains[: len(grains) * 3 // 4 + 1].mean(), (levels == levels[-1]).mean()
        exposures.append(Exposure(*map(float, (dark, middle, bright, bright - dark, grain, burnt))))
    return exposures


@dataclass(frozen=True)
class Brightness:
    """The exposures of the training images, in one channel or in colour."""

    least: Exposure
    usual: Exposure
    most: Exposure
    meaningful: bool
    """Whether evening out the training images' brightness would blur their classes."""

    def __post_init__(self) -> None:
        if not np.isfinite([self.least, self.usual, self.most]).all():
            raise ValueError("an exposure is not a number")

    @classmethod
    def fit(
        cls, exposures: Sequence[Exposure], samples: Sequence[Pixels], labels: Sequence[Labels]
    ) -> Self:
        """For each slice its exposure, and some of its pixels with their labels."""
        least, usual, most = (
            Exposure(*row) for row in np.quantile(exposures, [0, 0.5, 1], 0).tolist()
        )
        level = "middle" if _sparse(usual) else "bright"
        evened = [
            sample * _ratio(getattr(usual, level), getattr(exposure, level))
            for sample, exposure in zip(samples, exposures, strict=True)
        ]
        raw, even = (
            _information(np.concatenate(s), np.concatenate(labels)) for s in (samples, evened)
        )
        spread = _ratio(getattr(most, level), getattr(least, level))
        return cls(least, usual, most, meaningful=spread > _SLACK and even < 0.8 * raw - 0.01)

    def compare(self, exposure: Exposure) -> Change | None:
        """The change that took a usual image to this one, or None if it is like training's.

        SAME says that it differs, but in a way that its contents might explain as well.
        """
        changes = [change for change in self._changes(exposure) if self._credible(exposure, change)]
        best = min([SAME, *changes], key=lambda change: self._misfit(exposure.undo(change)))
        empty = _sparse(self.usual) and exposure.contrast < 4 * exposure.grain
        signs = ["grain" if self._raised else "middle", *([] if empty else ["contrast"])]
        odd = any(self._beyond(exposure, name) for name in signs)
        return best if best != SAME or odd else None

    @property
    def _raised(self) -> bool:
        """Whether a camera's offset dwarfs the signal, so that levels are not proportional."""
        return self.usual.dark > 2 * self.usual.contrast

    @property
    def _leeway(self) -> float:
        """How far a level may drift unnoticed, however high it lies."""
        return 0.1 * self.usual.contrast

    def _changes(self, exposure: Exposure) -> Iterator[Change]:
        """Another exposure, another offset, or both, as far as there are signs of them."""
        usual, sparse = self.usual, _sparse(self.usual)
        level = "middle" if sparse or exposure.burnt > self.most.burnt + 0.02 else "bright"
        if self._beyond(exposure, level):
            yield _ratio(getattr(exposure, level), getattr(usual, level)), 0.0
        if sparse or self._raised:
            ground = "middle" if sparse else "dark"
            here, there = getattr(exposure, ground), getattr(usual, ground)
            if self._beyond(exposure, ground, self._leeway):
                yield 1.0, here - there
            if self._beyond(exposure, "contrast") == self._beyond(exposure, "grain") != 0:
                gain = _ratio(exposure.grain, usual.grain)
                yield gain, here - gain * there

    def _credible(self, exposure: Exposure, change: Change) -> bool:
        """Contents mimic a change when objects fill the image, or when the brightest are absent."""
        undone = exposure.undo(change)
        before, after = (self._beyond(e, "dark", self._leeway) for e in (exposure, undone))
        return (
            1 / _MOST_GAIN < change[0] < _MOST_GAIN
            and undone.contrast > self.least.contrast / 2.5
            and after in (0, before)
        )

    def _misfit(self, exposure: Exposure) -> float:
        """How many measures are unlike training's. What depends on the objects counts for less."""
        levels = sum(abs(self._beyond(exposure, name, self._leeway)) for name in ("dark", "middle"))
        objects = any(self._beyond(exposure, name) for name in ("bright", "contrast"))
        return levels + abs(self._beyond(exposure, "grain")) + objects / 2

    def _beyond(self, exposure: Exposure, name: str, leeway: float = math.inf) -> int:
        """-1 below the training images' range, 1 above it, else 0."""
        value, least, most = (getattr(each, name) for each in (exposure, self.least, self.most))
        noise = self.usual.grain / 2 if name in ("dark", "middle") else 0
        above = value > most + min(leeway, max(noise, abs(most) * (_SLACK - 1)))
        below = value < least - min(leeway, max(noise, abs(least) * (1 - 1 / _SLACK)))
        return int(above) - int(below)


def _sparse(exposure: Exposure) -> bool:
    """Bright objects on a dark ground, of which only the ground is sure to be in every image."""
    return exposure.middle - exposure.dark < 0.25 * exposure.contrast


def _ratio(value: float, other: float) -> float:
    return value / other if value > 0 and other > 0 else 1.0


def _information(values: NDArray[Any], labels: Labels) -> float:
    """The mutual information, in nats, between a pixel's intensity and its label."""
    known = (labels != VOID) & np.isfinite(values)
    if not known.any():
        return 0.0
    values, labels = values[known], labels[known]
    low, high = np.quantile(values, [0.001, 0.999])
    bins = np.searchsorted(np.linspace(low, high, 33)[1:-1], values)
    joint = np.bincount(bins * 256 + labels, minlength=32 * 256).reshape(32, 256) / len(values)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return float((joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])).sum())
