"""Which copies of the training images to look at: flipped, turned and recoloured."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo.source import Image, Labels
from evo.split import Crop, Part, Split

ORIENTATIONS = {"none": (0,), "mirror": (0, 1), "all": (0, 5, 3, 6, 1, 4, 2, 7)}
"""Bit 0 mirrors left and right, bit 1 top and bottom, and bit 2 then swaps rows with columns."""


class View(NamedTuple):
    """One copy of one image."""

    shape: tuple[int, int]
    orientation: int
    tones: NDArray[np.uint8] | None
    """(channels, 256): each level's new level."""
    key: int
    """32 random bits."""

    def crop(self, top: int, bottom: int) -> Crop:
        """Return the part of the image that these rows of the view show."""
        bottom, swapped = min(bottom, self.shape[0]), self.orientation & 4
        if self.orientation & (1 if swapped else 2):
            top, bottom = self.shape[0] - bottom, self.shape[0] - top
        return (slice(None), slice(top, bottom)) if swapped else (slice(top, bottom), slice(None))

    def show(self, image: Image, labels: Labels) -> tuple[Image, Labels]:
        """Turn and recolour a crop."""

        def turn(plane: NDArray[np.uint8]) -> NDArray[np.uint8]:
            plane = plane[
                :: -1 if self.orientation & 2 else 1, :: -1 if self.orientation & 1 else 1
            ]
            return plane.T if self.orientation & 4 else plane

        channels = [turn(channel) for channel in image]
        if self.tones is not None:
            channels = [tones.take(own) for tones, own in zip(self.tones, channels, strict=True)]
        return np.ascontiguousarray(channels), turn(labels).copy()


class Viewing(NamedTuple):
    """The default is each image of the part once, as it is."""

    split: Split
    part: Part
    copies: float = 1
    """How many of each image, on average."""
    orientations: Sequence[int] = (0,)
    jitter: float = 0
    seed: Sequence[int] = ()
    blind: bool = False
    """Whether every pixel, labelled or not, counts as background."""

    def views(self, image: int, channels: int, shape: tuple[int, int]) -> list[View]:
        """Return at least one view, if the image has pixels of the part."""
        if not self.split.has(image, self.part):
            return []
        rng, views = np.random.default_rng([*self.seed, image]), []
        first = int(rng.integers(8))
        for copy in range(first, first + max(1, int(self.copies + rng.random()))):
            orientation = self.orientations[copy % len(self.orientations)]
            tones = _tones(rng, channels, self.jitter) if self.jitter else None
            turned = shape[::-1] if orientation & 4 else shape
            views.append(View(turned, orientation, tones, int(rng.integers(2**32))))
        return views

    def skips(self, place: int) -> bool:
        """With less than one copy, keep an even spread of places: the golden ratio's."""
        return self.copies < 1 and (_phase(*self.seed) + place * 0.6180339887) % 1 >= self.copies


@lru_cache(1)
def _phase(*seed: int) -> float:
    return np.random.default_rng([*seed, 0]).random()


def _tones(rng: np.random.Generator, channels: int, jitter: float) -> NDArray[np.uint8]:
    """Draw a gain and a gamma that the channels nearly share."""
    shared, own = rng.uniform(-0.3, 0.3, (2, 1, 1)), rng.uniform(-0.06, 0.06, (2, channels, 1))
    gain, gamma = np.exp(jitter * (shared + own))
    shares = np.minimum(gain * np.linspace(0, 1, 256) ** gamma, 1)
    return np.array(np.rint(255 * shares), np.uint8)
