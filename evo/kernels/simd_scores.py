"""The vector steps of `cpu_scores`. Masks and sums keep a tile's pixels column by column."""

from collections.abc import Iterable

import numpy as np
from llvmlite import ir
from numba import types

from evo.kernels.packing import SIDE
from evo.kernels.simd import I8, I16, I32, I64, LANES, Value, Vectors, inline

WEFT = 32
"""The columns that `weave_many` takes."""


def _unpacked(count: int, size: int, half: int) -> list[int]:
    """Order two vectors of `count` bytes as an unpack instruction does, in pieces of `size`."""
    return [
        side * count + block + 8 * half + piece + byte
        for block in range(0, count, 16)
        for piece in range(0, 8, size)
        for side in (0, 1)
        for byte in range(size)
    ]


def _rows(vec: Vectors, lines: Value, column: Value, count: int) -> list[Value]:
    build = vec.builder
    starts = (build.load(build.gep(lines, [I64(row)])) for row in range(SIDE))
    rows = [vec.load(build.inttoptr(at, I8.as_pointer()), column, I8, count) for at in starts]
    return [build.xor(row, row.type(-128)) for row in rows]


@inline(types.void)
def weave_one(vec: Vectors, lines: Value, column: Value, strips: Value, at: Value) -> None:
    """Put a column of the SIDE int8 rows at the addresses `lines`, plus 128, in strips[at]."""
    vec.store(vec.join(_rows(vec, lines, column, 1)), strips, at)


@inline(types.void)
def weave_many(vec: Vectors, lines: Value, column: Value, strips: Value, at: Value) -> None:
    """`weave_one` for WEFT columns."""
    groups = [[row] for row in _rows(vec, lines, column, WEFT)]
    for size in (1, 2, 4):
        groups = [
            [
                vec.shuffle(_unpacked(WEFT, size, half), *both)
                for both in zip(upper, lower, strict=True)
                for half in (0, 1)
            ]
            for upper, lower in zip(groups[::2], groups[1::2], strict=True)
        ]
    (parts,), target = groups, vec.at(strips, at)
    for block in (0, 16):
        order = [side + block + byte for side in (0, WEFT) for byte in range(16)]
        for part in range(0, SIDE, 2):
            vec.store(vec.shuffle(order, *parts[part : part + 2]), target, block + 2 * part)


def _digit_sums(
    vec: Vectors, tile: Value, pairs: Value, first: Value, stop: Value, start: list[Value]
) -> Iterable[tuple[Value, Value]]:
    """Add up the taps times their weights' high digits, and times their low ones, in 16 bits.

    The vectors hold the pixels as unpack instructions leave them.
    """
    build, count = vec.builder, 4 * vec.width

    def terms(step: Value) -> Iterable[Value]:
        pair = vec.at(pairs, build.add(first, step), 4)
        places = (build.zext(build.load(build.gep(pair, [I64(tap)])), I64) for tap in (0, 1))
        rows = [build.gep(build.bitcast(tile, I8.as_pointer()), [place]) for place in places]
        digits = [vec.repeat(build.gep(pair, [I64(word)]), 1, vec.width) for word in (2, 3)]
        for lane in range(0, LANES, count):
            both = [vec.load(row, lane, I8, count) for row in rows]
            for half in (0, 1):
                taps = vec.shuffle(_unpacked(count, 1, half), *both)
                yield from (vec.byte_products(taps, digit) for digit in digits)

    sums = vec.accumulate(start * (2 * LANES // count), build.sub(stop, first), terms)
    return zip(sums[::2], sums[1::2], strict=True)


def _bit(pixel: int) -> int:
    """Return a pixel's place in a mask. In their own order they would take more shuffles."""
    return pixel // 16 * 16 + pixel % 8 * 2 + pixel // 8 % 2


BITS = np.array([1 << _bit(pixel) for pixel in range(LANES)], np.uint64)


def _mask(vec: Vectors, sums: list[Value], bar: Value) -> Value:
    """Return a bit for each pixel: whether its sum is above the bar."""
    build, count, mask = vec.builder, 4 * vec.width, I64(0)
    words, narrow = ir.VectorType(I16, count // 2), ir.VectorType(I8, count)
    flags = [build.bitcast(build.sext(build.icmp_signed(">", s, bar), words), narrow) for s in sums]
    for part in range(LANES // count):
        both = vec.shuffle(
            (b + b % 2 * count for b in range(count)), *flags[2 * part : 2 * part + 2]
        )
        above = build.icmp_signed("<", both, narrow(0))
        bits = build.zext(build.bitcast(above, ir.IntType(count)), I64)
        mask = build.or_(mask, build.shl(bits, I64(part * count)))
    return mask


@inline(types.uint64)
def split_light(
    vec: Vectors, strips: Value, column: Value, pairs: Value, first: Value, stop: Value
) -> Value:
    """Return which pixels of the tile at `column` a light node sends right. See `Packed`."""
    build, kind = vec.builder, ir.VectorType(I16, 2 * vec.width)
    head = (vec.repeat(vec.at(pairs, first, 4, word), 1, vec.width) for word in (1, 2, 3))
    bar, *start = (build.bitcast(words, kind) for words in head)
    digits = _digit_sums(vec, vec.at(strips, column), pairs, build.add(first, I64(1)), stop, start)
    return _mask(vec, [build.add(high, build.ashr(low, kind(4))) for high, low in digits], bar)


@inline(types.uint64)
def split_heavy(
    vec: Vectors, strips: Value, column: Value, pairs: Value, first: Value, stop: Value
) -> Value:
    """`split_light` for any node. It widens the sums after every four pairs."""
    build, count = vec.builder, 2 * vec.width
    zero, wide = ir.VectorType(I16, count)(0), ir.VectorType(I32, count)

    def terms(step: Value) -> Iterable[Value]:
        begin = build.add(first, build.add(build.mul(step, I64(4)), I64(1)))
        end = build.add(begin, I64(4))
        end = build.select(build.icmp_signed("<", end, stop), end, stop)
        for high, low in _digit_sums(vec, vec.at(strips, column), pairs, begin, end, [zero, zero]):
            yield build.add(build.shl(build.sext(high, wide), wide(4)), build.sext(low, wide))

    steps = build.lshr(build.add(build.sub(stop, first), I64(2)), I64(2))
    bias = vec.repeat(vec.at(pairs, first, 4), 1, count)
    return _mask(vec, vec.accumulate([bias] * (LANES // count), steps, terms), wide(0))


@inline(types.void)
def add_where(vec: Vectors, sums: Value, row: Value, mask: Value, values: Value, at: Value) -> None:
    """Add values[at] to the lanes of int32 sums[row, :LANES] that the mask names."""
    build, width = vec.builder, vec.width
    value, place = vec.repeat(build.gep(values, [at]), 1, width), vec.at(sums, row, LANES)
    halves = build.bitcast(mask, ir.VectorType(I32, 2))
    for start in range(0, LANES, width):
        own = value.type([1 << _bit(start + lane) % 32 for lane in range(width)])
        half = vec.shuffle([start // 32] * width, halves)
        chosen = build.icmp_signed("==", build.and_(half, own), own)
        added = build.select(chosen, value, value.type(0))
        vec.store(build.add(vec.load(place, start, I32, width), added), place, start)


@inline(types.void)
def write_tile(
    vec: Vectors, sums: Value, row: Value, scores: Value, at: Value, pitch: Value
) -> None:
    """Write int32 sums[row, :LANES] to `scores` from `at`, as SIDE rows that lie `pitch` apart."""
    tile = vec.load(vec.at(sums, row, LANES), 0, I32, LANES)
    for line in range(SIDE):
        order = range(line, LANES, SIDE)
        vec.store(vec.shuffle(order, tile), vec.at(vec.at(scores, at), pitch, line), 0)
