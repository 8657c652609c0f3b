"""Part of an image on its way through a cascade, with every plane and score kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evo.cascade import Cascade
from evo.kernels.backend import Backend, open_backend
from evo.planes import Planes
from evo.source import Image, Labels
from evo.trees import Scores, Stage, Wanted, mirror
from glasstree.images.resampling import Shape

Positions = NDArray[np.intp]


class Area(NamedTuple):
    """A rectangle in an image."""

    top: int
    left: int
    rows: int
    columns: int

    def round(self, row: int, column: int, side: int) -> "Area":
        """The part of this one, at most `side` square, whose middle is nearest to a pixel."""
        rows, columns = min(side, self.rows), min(side, self.columns)
        top = min(max(row - rows // 2, self.top), self.top + self.rows - rows)
        left = min(max(column - columns // 2, self.left), self.left + self.columns - columns)
        return Area(top, left, rows, columns)

    def grown(self, margin: int, limit: "Area") -> "Area":
        top, left = max(limit.top, self.top - margin), max(limit.left, self.left - margin)
        bottom = min(limit.top + limit.rows, self.top + self.rows + margin)
        right = min(limit.left + limit.columns, self.left + self.columns + margin)
        return Area(top, left, bottom - top, right - left)

    def slices(self, within: "Area | None" = None) -> tuple[slice, slice]:
        """Its place in the image, or in an array that covers another area."""
        top, left = np.subtract(self[:2], within[:2] if within else 0).tolist()
        return slice(top, top + self.rows), slice(left, left + self.columns)

    @property
    def middle(self) -> tuple[int, int]:
        return self.top + self.rows // 2, self.left + self.columns // 2


@dataclass(frozen=True)
class Scene:
    """Rows and columns are always the whole image's. Everything is exact inside `area`."""

    cascade: Cascade
    backend: Backend
    shape: Shape
    area: Area
    tile: Area
    """The area with its halo. The arrays below cover it."""
    image: Image
    planes: list[list[NDArray[np.int8]]]
    """For each stage."""
    scores: list[Scores]

    @classmethod
    def of(
        cls,
        cascade: Cascade,
        read: Callable[[slice, slice], Image],
        shape: Shape,
        area: Area,
        threads: int = 1,
    ) -> Self:
        tile = area.grown(cascade.reach, Area(0, 0, *shape))
        image, backend = read(*tile.slices()), open_backend("cpu", threads)
        flow = list(cascade.flow(Planes(image, tile[:2], shape, threads), backend))
        planes, scores = [each for each, _ in flow], [each for _, each in flow]
        return cls(cascade, backend, shape, area, tile, image, planes, scores)

    def cut(self, array: NDArray[Any], area: Area | None = None) -> NDArray[Any]:
        """Part of an array that covers the tile: by default the scene's area."""
        return array[(..., *(area or self.area).slices(self.tile))]

    @cached_property
    def labels(self) -> Labels:
        return Cascade.labels(self.cut(self.scores[-1]))

    @cached_property
    def doubt(self) -> NDArray[np.float32]:
        return doubt_of(self.cut(self.scores[-1]))

    @cached_property
    def scored(self) -> list[Wanted]:
        """For each stage, the pixels that it scores. An earlier one was sure of the others."""
        later = map(self.cascade.wanted, self.scores[:-1])
        every = np.ones(self.tile[2:], bool)
        return [every, *(every if wanted is None else wanted for wanted in later)]

    def tap(self, stage: int, tap: int, rows: Positions, columns: Positions) -> NDArray[np.int8]:
        """What a tap reads at these pixels. The rows and columns broadcast together."""
        plane, down, across = self.cascade.stages[stage].taps[tap]
        rows, columns = mirror(rows + down, self.shape[0]), mirror(columns + across, self.shape[1])
        return self.planes[stage][int(plane)][rows - self.tile.top, columns - self.tile.left]

    def sums(self, stage: int, node: int, rows: Positions, columns: Positions) -> NDArray[np.int32]:
        trees = self.cascade.stages[stage]
        total = np.full(np.broadcast(rows, columns).shape, trees.biases[node], np.int32)
        for tap, weight in zip(trees.inputs[node], trees.weights[node], strict=True):
            if weight:
                total += self.tap(stage, tap, rows, columns) * np.int32(weight)
        return total

    def leaves(self, stage: int, area: Area) -> NDArray[np.int32]:
        """(trees, rows, columns): the leaf that each pixel of an area reaches."""
        finder = self._leaf_finders[stage]
        wide = area.grown(int(np.abs(finder.taps[:, 1:]).max(initial=0)), self.tile)
        planes = [self.cut(plane, wide) for plane in self.planes[stage]]
        return self.backend.scores(planes, finder)[(..., *area.slices(wide))]

    @cached_property
    def _leaf_finders(self) -> list[Stage]:
        return [stage.leaf_finder() for stage in self.cascade.stages]


def doubt_of(scores: Scores) -> NDArray[np.float32]:
    """The probability that is left for the classes that were not chosen."""
    doubt: NDArray[np.float32] = 1 - Cascade.probabilities(scores).max(0)
    return doubt


def densest(weights: NDArray[Any], side: int) -> tuple[int, int]:
    """The middle of the square, of at most this side, that holds the most weight."""
    sides = [min(side, size) for size in weights.shape]
    for length in sides:
        running = np.pad(weights.cumsum(0, dtype=float), ((1, 0), (0, 0)))
        weights = (running[length:] - running[:-length]).T
    best = np.flatnonzero(weights >= weights.max() * (1 - 1e-6))
    top, left = divmod(int(best[len(best) // 2]), weights.shape[1])
    return top + sides[0] // 2, left + sides[1] // 2
