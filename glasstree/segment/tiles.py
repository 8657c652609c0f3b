"""Scoring a slice of any size in bounded memory, with the same result as all at once."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from glasstree.images.resampling import resample
from glasstree.images.stack import Stack
from glasstree.images.writing import TILE
from glasstree.parallel import mapped
from glasstree.segment.intake import Intake, View

if TYPE_CHECKING:
    from evo.cascade import Cascade
    from evo.trees import Scores

log = logging.getLogger(__name__)

Convert = Callable[["Scores"], NDArray[Any]]
"""Turns scores into an array that starts with rows and columns."""
Item = TypeVar("Item")
Result = TypeVar("Result")

TILE_BYTES = 1_300_000_000
QUICK = 0.003
"""The seconds of work on a slice below which threads do not pay."""
_SMALL = 2**20
"""A tile of so few pixels cannot keep many cores busy, so it never waits its turn."""
_NAMED = 5
_turn = threading.Lock()


@dataclass(frozen=True)
class Tiler:
    cascade: "Cascade"
    cores: int
    alone: bool = True
    """Whether no other slice is scored meanwhile, so that even a small one takes all cores."""

    def map(self, work: Callable[[Item, Self], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Work on several slices at a time, in order. `work` is given the tiler to use."""
        tiler = replace(self, alone=len(items) < self.cores)
        return mapped(lambda item: work(item, tiler), items, self.cores, 8 * self.cores, QUICK)

    def tiles(self, view: View, exact: bool) -> Iterator[tuple[slice, slice, "Scores"]]:
        """Windows of the slice at its size in the file, row by row, with their scores.

        exact: if not, the scores are good for labels and nothing else.
        """
        side, exact = self._side, exact or view.shape != view.native
        heights, widths = (_cuts(*axis, side) for axis in zip(view.native, view.shape, strict=True))
        windows = list(product(heights, widths))
        area = math.prod(min(size, side + 2 * self.cascade.reach) for size in view.shape)
        # A core to each tile is quickest. Tiles too large for that take turns, with all cores.
        large = area > max(_SMALL, TILE_BYTES // self._pixel_bytes // (self.cores + 1))
        apart = not large and len(windows) >= 2 * self.cores
        threads = self.cores if large or (self.alone and not apart) else 1

        def scores(rows: slice, columns: slice) -> "Scores":
            reach = self.cascade.reach
            top, left = max(0, rows.start - reach), max(0, columns.start - reach)
            image = view.read(slice(top, rows.stop + reach), slice(left, columns.stop + reach))
            window = (rows, columns) if len(windows) > 1 else None
            with _turn if large else nullcontext():
                return self.cascade.scores(image, (top, left), view.shape, threads, window, exact)

        def tile(window: tuple[slice, slice]) -> tuple[slice, slice, "Scores"]:
            return *window, resample(scores, view.shape, view.native, *window)

        if self.alone and len(windows) > 1:
            width = self.cores if apart else 1
            return mapped(tile, windows, width, ahead=width)
        return map(tile, windows)

    @property
    def _pixel_bytes(self) -> int:
        cascade = self.cascade
        # Beside planes and scores: the image, and each drawing thread's 16-bit maps.
        scratch = 4 * cascade.channels + 14 * min(self.cores, 8)
        return len(set(cascade.planes)) + 12 * cascade.classes + scratch

    @property
    def _side(self) -> int:
        """A tile's side without its halo: large beside the halo, as far as memory allows."""
        reach = self.cascade.reach
        return min(max(1024, 12 * reach), math.isqrt(TILE_BYTES // self._pixel_bytes) - 2 * reach)


def assemble(
    stack: Stack, intake: Intake, tiler: Tiler, convert: Convert, exact: bool
) -> tuple[NDArray[Any], list[str]]:
    """A whole stack's converted scores in memory, behind the axes of its slices, and its notes."""
    notes: list[str] = []
    result: NDArray[Any] | None = None
    for index in range(len(stack)):
        view = intake.view(stack, index)
        notes += [f"{stack.name} {note}" for note in view.notes]
        for rows, columns, scores in tiler.tiles(view, exact):
            tile = convert(scores)
            if result is None:
                result = np.empty((len(stack), *view.native, *tile.shape[2:]), tile.dtype)
            result[index, rows, columns] = tile
    assert result is not None
    return result.reshape(*stack.slice_shape, *result.shape[1:]), notes


def warn(notes: Sequence[str]) -> None:
    """Say how images differ from the training images, in a few lines however many they are."""
    for note in notes[:_NAMED]:
        log.warning("%s.", note)
    if len(notes) > _NAMED:
        log.warning("%d more like these. `glasstree predict` lists them all.", len(notes) - _NAMED)


def _cuts(size: int, seen: int, side: int) -> list[slice]:
    """Cut an axis of `size` pixels, which the cascade sees as `seen`, at multiples of TILE."""
    step = max(1, side * min(size, seen) // seen // TILE) * TILE
    return [slice(start, min(size, start + step)) for start in range(0, size, step)]
