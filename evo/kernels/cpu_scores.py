"""Run a stage over whole planes on the CPU.

A node takes a square tile of pixels at once, and is skipped if none of them reaches it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from evo.kernels.filters import fold
from evo.kernels.packing import GROUP, RUN, SIDE, Packed, pack
from evo.kernels.simd import LANES
from evo.kernels.simd_scores import (
    BITS,
    WEFT,
    add_where,
    split_heavy,
    split_light,
    weave_many,
    weave_one,
    write_tile,
)
from evo.kernels.threads import compiled, spread
from evo.trees import Scores, Stage, Wanted

PIXELS_PER_JOB = 4096


def stage_scores(
    planes: Sequence[NDArray[np.int8]],
    stage: Stage,
    exact: bool,
    wanted: Wanted | None,
    threads: int,
) -> Scores:
    packed, used = pack(stage, exact)
    rows, columns = planes[0].shape
    scores = np.empty((len(stage.offsets), rows, columns), np.int32)
    if not scores.size:
        return scores
    kept = [planes[i] if planes[i].strides[1] == 1 else planes[i].copy() for i in used]
    sources = np.array([(plane.ctypes.data, plane.strides[0]) for plane in kept], np.int64)
    sources, pitch = sources.reshape(-1, 2), columns
    if rows == 1 and not packed.strips[:, 1:3].any():
        # A sample's pixels have no neighbours, so its one row is cut into rows that fill tiles.
        sources[:, 1] = pitch = columns // SIDE
        rows, columns = SIDE, columns - (SIDE - 1) * pitch
    total = -(-rows // SIDE) * -(-columns // RUN)
    jobs = max(1, min(total, 8 * threads, rows * columns // PIXELS_PER_JOB)) if threads > 1 else 1
    spans = [(total * job // jobs, total * (job + 1) // jobs) for job in range(jobs)]
    flat = scores.reshape(len(scores), -1)
    marks = np.empty(0, np.bool_) if wanted is None else wanted.ravel()
    score = partial(_score, sources, rows, columns, packed, marks, flat, pitch)
    spread(lambda span: score(*span), spans, threads)
    return scores


@compiled
def _weave(
    sources: NDArray[np.int64],
    rows: int,
    columns: int,
    layout: NDArray[np.int64],
    top: int,
    left: int,
    right: int,
    strips: NDArray[np.uint64],
    lines: NDArray[np.int64],
) -> None:
    """Make the strips for the SIDE rows from `top`, and the columns from `left` up to `right`."""
    for strip in range(len(layout)):
        plane, down = layout[strip, 0], layout[strip, 1]
        pad, zero = layout[strip, 2], layout[strip, 3] - left
        for line in range(SIDE):
            lines[line] = sources[plane, 0] + fold(top + down + line, rows) * sources[plane, 1]
        first, stop = max(left - pad, 0), min(right + pad, columns)
        if stop - first >= WEFT:
            for column in range(first, stop - WEFT, WEFT):
                weave_many((lines, column, strips, zero + column))
            weave_many((lines, stop - WEFT, strips, zero + stop - WEFT))
        else:
            for column in range(first, stop):
                weave_one((lines, column, strips, zero + column))
        for column in range(left - pad, 0):
            strips[np.uint64(zero + column)] = strips[np.uint64(zero + fold(column, columns))]
        for column in range(columns, right + pad):
            strips[np.uint64(zero + column)] = strips[np.uint64(zero + fold(column, columns))]


@compiled
def _wanted_lanes(
    wanted: Wanted, corner: int, rows: int, columns: int, pitch: int, spared: NDArray[np.int32]
) -> np.uint64:
    """Return the mask of a tile's wanted pixels, and give the others a lead in `spared`."""
    mask, spared[:] = np.uint64(0), 2**30
    for line in range(rows):
        for column in range(columns):
            if wanted[np.uint64(corner + line * pitch + column)]:
                mask |= BITS[column * SIDE + line]
                spared[column * SIDE + line] = 0
    return mask


@compiled
def _settled(
    sums: NDArray[np.int32], spared: NDArray[np.int32], leads: NDArray[np.int64], group: int
) -> bool:
    """Whether one class has the lead that it needs, at every wanted pixel of a tile."""
    best = first = 0
    while spared[first]:
        first += 1
    for label in range(len(sums)):
        best = label if sums[label, first] > sums[best, first] else best
    least = np.int32(2**31 - 1)
    for label in range(len(sums)):
        for lane in range(LANES if label != best else 0):
            least = min(least, np.int32(sums[best, lane] - sums[label, lane] + spared[lane]))
    return bool(least >= leads[group, best])


@compiled
def _score(
    sources: NDArray[np.int64],
    rows: int,
    columns: int,
    stage: Packed,
    wanted: Wanted,
    scores: Scores,
    pitch: int,
    first: int,
    stop: int,
) -> None:
    """Fill the runs of tiles from `first` up to `stop`, counted down the image and then across.

    sources: (planes, 2), each one's address and the bytes between its rows.
    wanted: (pixels,), or empty for all. scores: (classes, pixels). Rows lie `pitch` apart.
    """
    layout, room, pairs, starts, light, children, values, offsets, roots, leads = stage
    classes, bands = len(scores), -(-rows // SIDE)
    tiles, runs = -(-columns // SIDE), -(-columns // RUN)
    spare = np.empty(room + SIDE, np.uint64)
    strips, lines = spare[(64 - spare.ctypes.data % 64) % 64 // 8 :], np.empty(SIDE, np.int64)
    size = len(children) + len(values) + 1
    links, masks = np.empty(size, np.int64), np.empty(size, np.uint64)
    sums, edge = np.empty((classes, LANES), np.int32), np.empty((SIDE, SIDE), np.int32)
    every, spared = ~np.uint64(0), np.zeros(LANES, np.int32)
    for job in range(first, stop):
        run, top, woven = job // bands, job % bands * SIDE, False
        left, right = tiles * run // runs * SIDE, min(tiles * (run + 1) // runs * SIDE, columns)
        for column in range(left, right, SIDE):
            corner = top * pitch + column
            height, width = min(SIDE, rows - top), min(SIDE, columns - column)
            if len(wanted):
                every = _wanted_lanes(wanted, corner, height, width, pitch, spared)
            if not every:
                continue
            if not woven:
                left, woven = column, True
                _weave(sources, rows, columns, layout, top, left, right, strips, lines)
            for label in range(classes):
                for lane in range(LANES):
                    sums[label, lane] = offsets[label]
            for group in range(len(leads) + 1):
                # The trees share a queue, so that a node seldom waits for the one before.
                done, queued = 0, GROUP if group < len(leads) else len(roots) - group * GROUP
                for tree in range(queued):
                    links[tree], masks[tree] = roots[group * GROUP + tree], every
                while done < queued:
                    link, mask = links[np.uint64(done)], masks[np.uint64(done)]
                    done += 1
                    if link < 0:
                        for label in range(classes):
                            if values[np.uint64(~link), label]:
                                add_where((sums, label, mask, values, ~link * classes + label))
                        continue
                    node = strips, column - left, pairs, starts[link], starts[link + 1]
                    above = split_light(node) if light[link] else split_heavy(node)
                    for side in range(2):
                        own, end = mask & (above if side else ~above), np.uint64(queued)
                        links[end], masks[end] = children[link, side], own
                        queued += own != 0
                if group < len(leads) and _settled(sums, spared, leads, group):
                    break
            for label in range(classes):
                if height == width == SIDE:
                    write_tile((sums, label, scores, label * scores.shape[1] + corner, pitch))
                    continue
                write_tile((sums, label, edge, 0, SIDE))
                for line in range(height):
                    for lane in range(width):
                        scores[label, corner + line * pitch + lane] = edge[line, lane]
