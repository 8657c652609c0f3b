"""Score a population on the CPU, at one product per pixel and level of a tree.

A tile of pixels is gathered once for the whole population. In the top four levels a vector
holds several pixels, and each lane picks its own node's weights. Below them a vector holds
one pixel's taps. No branch depends on the weights.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo.kernels.backend import Pixels
from evo.kernels.filters import fold
from evo.kernels.simd import LANES
from evo.kernels.simd_count import CHUNK, PAIRED, TOP, pair_up, route_top, step_down, tally_few
from evo.kernels.threads import compiled, spread
from evo.trees import Counts, Population, Taps

TILE = 2 * LANES
BYTES = 256 ** np.arange(8, dtype=np.uint64)
WORK_PER_THREAD = 2_000_000
"""Fewer pixel-levels than this do not pay for waking a thread."""


class CpuCounter:
    def __init__(self, pixels: Pixels, taps: Taps, classes: int, threads: int) -> None:
        self.pixels, self.classes, self.threads = pixels, classes, threads
        self.taps = np.ascontiguousarray(taps, np.int32)
        self.tiles = pixels.tiles(TILE)

    def __call__(self, population: Population) -> Counts:
        weights, biases, leaves = (np.ascontiguousarray(part) for part in population)
        tables = _top_tables(population.weights, population.biases, min(TOP, population.depth))
        if population.depth > TOP and len(self.taps) <= CHUNK:
            weights = np.pad(weights, ((0, 0), (0, 0), (0, CHUNK + 1 - len(self.taps))))
        # Ray hands over read-only arrays, which Numba would compile a second kernel for.
        trees = [part.view() for part in (weights, biases, leaves)]
        for part in trees:
            part.flags.writeable = False
        planes, images, index, _, groups = self.pixels

        def count(tiles: NDArray[np.int64]) -> Counts:
            counts = np.zeros((len(biases), groups, self.classes), np.int64)
            _count(planes, images, index, tiles, self.taps, tables, *trees, counts)  # type: ignore[call-arg,arg-type]
            return counts

        jobs = len(index) * len(biases) * population.depth // WORK_PER_THREAD
        parts = np.array_split(self.tiles, max(1, min(jobs, 8 * self.threads - 7)))
        total: Counts = np.sum(spread(count, parts, self.threads), axis=0)
        return total


def _top_tables(
    weights: NDArray[np.int16], biases: NDArray[np.int32], levels: int
) -> NDArray[np.int32]:
    """Lay out the top levels as `route_top` reads them."""
    members, _, taps = weights.shape
    nodes = np.array([[0, 0, 0, 0], [1, 2, 1, 2], [3, 4, 5, 6], [7, 8, 9, 10], [11, 12, 13, 14]])
    nodes = nodes[: levels + (levels == TOP)]
    rows = np.zeros((members, len(nodes), 4, 1 + (taps + 1) // 2), np.int32)
    rows[..., 0] = biases[:, nodes]
    rows.view(np.int16)[..., 2 : 2 + taps] = weights[:, nodes]
    return np.ascontiguousarray(rows.transpose(0, 1, 3, 2))


@compiled
def _aligned(size: int) -> NDArray[np.int16]:
    spare = np.zeros(size + 32, np.int16)
    return spare[(64 - spare.ctypes.data % 64) % 64 // 2 :][:size]


@compiled
def _gather(
    planes: NDArray[np.int8],
    rows: int,
    columns: int,
    index: NDArray[np.uint32],
    taps: Taps,
    offsets: NDArray[np.int64],
    reach: int,
    tile: NDArray[np.int16],
) -> None:
    """Fill a tile of (pixels / LANES, pairs, LANES, 2), one stretch of a row at a time."""
    pairs = (len(taps) + 1) // 2
    pixel = 0
    while pixel < len(index):
        first: Any = np.int64(index[pixel])
        row, column = divmod(first, columns)
        # A stretch lies wholly within `reach` of the left side, of the right, or of neither.
        end = reach if column < reach else columns - reach * (column < columns - reach)
        room = min(len(index) - pixel, LANES - pixel % LANES, min(end, columns) - column)
        length = 1
        while length < room and index[pixel + length] == first + length:
            length += 1
        place = 2 * (pixel // LANES * pairs * LANES + pixel % LANES)
        inside = reach <= row < rows - reach
        if inside and reach <= column < columns - reach and length >= PAIRED:
            for tap in range(0, len(taps), 2):
                one, other = first + offsets[tap], first + offsets[min(tap + 1, len(taps) - 1)]
                pair_up((planes, one, other, length, tile, place + tap * LANES))
            pixel += length
            continue
        for tap in range(len(taps)):
            target = np.uint64(place + tap // 2 * 2 * LANES + tap % 2)
            source = first + offsets[tap]
            if not inside:
                source += (fold(row + taps[tap, 1], rows) - row - taps[tap, 1]) * columns
            left = column + taps[tap, 2]
            if left >= 0 and left + length <= columns:
                for lane in range(length):
                    tile[target + np.uint64(2 * lane)] = planes[np.uint64(source + lane)]
            else:
                for lane in range(length):
                    mirrored = source - left + fold(left + lane, columns)
                    tile[target + np.uint64(2 * lane)] = planes[np.uint64(mirrored)]
        pixel += length


@compiled
def _transpose(tile: NDArray[np.int16], taps: int, width: int, patches: NDArray[np.int16]) -> None:
    """Lay a tile out as `step_down` reads it, for rows of `width` weights."""
    pairs, chunks = (taps + 1) // 2, -(-width // CHUNK)
    for tap in range(taps):
        chunk = tap // CHUNK
        slot = tap - min(chunk * CHUNK, width - CHUNK)
        for pixel in range(TILE):
            source = 2 * ((pixel // LANES * pairs + tap // 2) * LANES + pixel % LANES) + tap % 2
            target = ((pixel // 8 * chunks + chunk) * 8 + pixel % 8) * CHUNK + slot
            patches[np.uint64(target)] = tile[np.uint64(source)]


@compiled
def _count(
    planes: NDArray[np.int8],
    images: NDArray[np.int64],
    index: NDArray[np.uint32],
    tiles: NDArray[np.int64],
    taps: Taps,
    tables: NDArray[np.int32],
    weights: NDArray[np.int16],
    biases: NDArray[np.int32],
    leaves: NDArray[np.uint8],
    counts: Counts,
) -> None:
    members, size, width = weights.shape
    levels, pairs = min(TOP, tables.shape[1]), tables.shape[2] - 1
    deep = size >= 2**TOP
    tile = _aligned(2 * pairs * TILE)
    words = tile.view(np.int32)
    patches = _aligned(-(-width // CHUNK) * CHUNK * TILE)
    nodes = _aligned(2 * TILE).view(np.int32)
    starts = _aligned(2 * TILE).view(np.int32)
    offsets, classes = np.empty(len(taps), np.int64), counts.shape[2]
    few, packed = size < 8 and classes <= 4, np.zeros(members, np.int64)
    for member in range(members * few):
        for leaf in range(size + 1):
            packed[member] |= np.int64(leaves[member, leaf]) << 4 * leaf
    for image, group, start, stop in tiles:
        begin, rows, columns = images[image]
        reach = 0
        for tap in range(len(taps)):
            offsets[tap] = begin + (taps[tap, 0] * rows + taps[tap, 1]) * columns + taps[tap, 2]
            reach = max(reach, abs(taps[tap, 1]), abs(taps[tap, 2]))
        _gather(planes, rows, columns, index[start:stop], taps, offsets, reach, tile)
        if deep:
            _transpose(tile, len(taps), width, patches)
        length = stop - start
        for member in range(members):
            table = member * tables.shape[1] * (pairs + 1) * 4
            for first in range(0, length, LANES):
                route_top((words, first, tables, table, pairs, levels, nodes))
            level = 2**TOP - 1
            while level < size:
                row = member * size + level
                for pixel in range(TILE):
                    starts[pixel] = nodes[pixel] * np.int32(width)
                for first in range(0, length, 8):
                    step_down((patches, first, weights, biases, row, width, nodes, starts))
                level = 2 * level + 1
            # A byte for each class keeps the tally in a register.
            tally = np.uint64(0)
            if few:
                tally = np.uint64(tally_few((nodes, length, packed[member])))
            elif classes <= 8:
                for pixel in range(length):
                    tally += BYTES[leaves[member, np.uint32(nodes[pixel])]]
            else:
                for pixel in range(length):
                    counts[member, group, leaves[member, np.uint32(nodes[pixel])]] += 1
            for label in range(min(classes, 8)):
                counts[member, group, label] += np.uint8(tally >> np.uint64(8 * label))
