"""What nodes may see, and how training images are varied."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evo.cascade import Cascade
from evo.sample import Offer, Sample, plan_odds, shuffled
from evo.search import Search
from evo.settings import Flips
from evo.shard import Shard
from evo.signals import SIGNALS, menu
from evo.sparse import Reals
from evo.trees import Stage, square_taps
from evo.views import ORIENTATIONS, Viewing

MOST_TAPS = 900
"""With many channels or classes, grids shrink to their centres to stay near this."""
NOISE = 0.16
"""A tap's noise at scale 1, in a training set of five million pixels."""
SPARSEST = 30
"""A scribbled pixel tells as much about wide views as this many pixels of a full mask."""
LEAST_AREA = 2000
"""However small an image is, a look at it takes about as long as so many pixels."""
FEWEST_OF_A_CLASS = 50_000
"""Images are skipped only while every class keeps this many pixels."""


class Recipe(NamedTuple):
    scale: int
    flips: Flips
    position: bool

    def offer(self, search: Search, staged: bool) -> Offer:
        source = search.source
        labels = list(range(source.classes == 2, source.classes)) if staged else []
        offered = list(menu(source.channels, source.colour, labels, self.scale, self.position))
        planes, sides = zip(*offered, strict=True)
        sizes = np.array(sides)
        # Shapes give way before levels and beliefs, and among those the large scales first.
        ranks = [(plane.signal in ("level", "belief"), -plane.scale) for plane in planes]
        for plane in sorted(range(len(planes)), key=ranks.__getitem__):
            if (sizes**2).sum() > MOST_TAPS:
                sizes[plane] = 1
        grids = [square_taps(i, sizes[i], plane.scale) for i, plane in enumerate(planes)]
        return Offer(planes, np.vstack(grids))

    def viewing(self, search: Search, area: float, seed: Sequence[int]) -> Viewing:
        """Look at copies of the training images with about `area` pixels in all."""
        jitter = search.settings.jitter * (4 if search.scribbled else 1)
        orientations = ORIENTATIONS[self.flips]
        copies = min(area / np.prod(search.source.shapes, 1).clip(LEAST_AREA).sum(), 16)
        seed = (search.run.seed, *seed)
        return Viewing(search.split, "training", copies, orientations, jitter, seed)


def tap_noise(search: Search, offer: Offer) -> Reals:
    """Return how little to trust each tap, as a share of its spread.

    The images hold few independent examples of a plane at a large scale, so a node that leans
    on one learns those images by heart.
    """
    scales = np.array([plane.scale for plane in offer.planes])
    staged = np.array([SIGNALS[plane.signal].staged for plane in offer.planes])
    area = min(search.area, SPARSEST * search.census.sum())
    noises = NOISE * np.where(staged, 0.5, 1) * np.sqrt(scales) * (area / 5e6) ** -0.2
    noise: Reals = noises[offer.taps[:, 0]]
    return noise


def draw_sample(
    search: Search,
    cascade: Cascade,
    offer: Offer,
    viewing: Viewing,
    census: Reals,
    pixels: float,
    judge: Stage | None = None,
) -> Sample:
    """Have the shards draw and keep about so many pixels, and return them in random order.

    census: the share of each class and ease, as `judge` or else the cascade's last stage sees it.
    """
    counts = search.census if viewing.part == "training" else search.held_census
    least = min(1, max(FEWEST_OF_A_CLASS / counts[counts > 0].min(), pixels / counts.sum()))
    for copies in (max(viewing.copies, least), max(viewing.copies, 1)):
        odds = plan_odds(census * counts.sum() * copies, pixels)
        seen = viewing._replace(copies=copies)
        search.prepare("sample", Shard.draw, cascade, offer, seen, odds, judge)
        sample = shuffled(search.shards.each(Shard.sample))
        if len(np.unique(sample.labels)) == np.count_nonzero(counts):
            break
    return sample
