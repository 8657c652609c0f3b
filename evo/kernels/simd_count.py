"""The vector steps of `cpu_count`."""

from collections.abc import Iterable
from functools import reduce

from llvmlite import ir
from numba import types
from numba.core import cgutils

from evo.kernels.simd import I8, I16, I32, I64, LANES, Value, Vectors, inline

TOP = 4
"""The levels that `route_top` takes."""
PAIRED = 8
"""The fewest pixels that `pair_up` takes."""
CHUNK = 16
"""The taps that `step_down` loads at once."""


@inline(types.void)
def pair_up(
    vec: Vectors, planes: Value, one: Value, other: Value, length: Value, tile: Value, at: Value
) -> None:
    """Interleave `length` int8 taps from two places into the int16 tile."""
    build = vec.builder
    last = build.sub(length, I64(PAIRED))
    with cgutils.for_range_slice(build, I64(0), length, I64(PAIRED)) as (start, _):
        start = build.select(build.icmp_signed("<", start, last), start, last)
        both = (vec.load(planes, build.add(source, start), I8, PAIRED) for source in (one, other))
        taps = vec.shuffle((lane // 2 + lane % 2 * PAIRED for lane in range(2 * PAIRED)), *both)
        vec.store(build.sext(taps, ir.VectorType(I16, 2 * PAIRED)), vec.at(tile, start, 2), at)


@inline(types.void)
def route_top(
    vec: Vectors,
    tile: Value,
    first: Value,
    tables: Value,
    start: Value,
    pairs: Value,
    levels: Value,
    nodes: Value,
) -> None:
    """Route LANES pixels from `first` through up to TOP levels, with one product a level.

    tile: int32 (pixels / LANES, pairs, LANES), each word a pair of 16-bit taps.
    tables: from `start`, int32 (tables, 1 + pairs, 4): the biases of four nodes, then their pairs
    of weights. Each level has a table, and the fourth two.
    nodes: int32, takes each pixel's place in the level below.
    """
    build, width = vec.builder, vec.width
    block = build.gep(tile, [build.mul(first, pairs)])
    rows = build.add(pairs, I64(1))

    def level(lane: int, depth: int, places: list[Value]) -> None:
        table = vec.at(build.gep(tables, [start]), rows, 4 * depth)

        def word(row: Value, place: Value) -> Value:
            if depth < 3:
                return vec.pick(row, place) if depth else vec.repeat(row, 1, width)
            late = build.icmp_signed(">", place, place.type(3))
            return build.select(late, vec.pick(vec.at(row, rows, 4), place), vec.pick(row, place))

        def words(row: Value) -> list[Value]:
            return [word(row, place) for place in places]

        def terms(pair: Value) -> Iterable[Value]:
            taps = vec.at(block, pair, LANES, lane)
            for part, weights in enumerate(words(vec.at(table, pair, 4, 4))):
                yield vec.pair_products(vec.load(taps, part * width, I32, width), weights)

        sums = vec.accumulate(words(table), pairs, terms)
        places = [vec.descend(*both) for both in zip(places, sums, strict=True)]
        for part, place in enumerate(places):
            vec.store(place, vec.at(nodes, first, 1, lane), part * width)

    # Level by level, so that one group of lanes has work while the other waits for its sums.
    for depth in range(TOP):
        with build.if_then(build.icmp_signed(">", levels, I64(depth)), likely=True):
            for lane in range(0, LANES, 4 * width):
                own = vec.at(nodes, first, 1, lane)
                places = [vec.load(own, part * width, I32, width) for part in range(4)]
                level(lane, depth, places if depth else [places[0].type(0)] * 4)


@inline(types.void)
def step_down(
    vec: Vectors,
    patches: Value,
    first: Value,
    weights: Value,
    biases: Value,
    start: Value,
    taps: Value,
    nodes: Value,
    offsets: Value,
) -> None:
    """Move eight pixels from `first` down one level, each by its own node's weights.

    patches: int16 (pixels / 8, chunks, 8, CHUNK), two chunks at least. So that no load leaves a
    node's weights, the last chunk holds the last CHUNK taps, with zeros for those that the one
    before has too. start: the level's first row in `weights` and `biases`.
    nodes: places in the level. offsets: the same times `taps`.
    """
    build = vec.builder
    last = build.sdiv(build.sub(taps, I64(1)), I64(CHUNK))
    block = vec.at(patches, build.mul(first, build.add(last, I64(1))), CHUNK)
    level = build.gep(weights, [build.mul(start, taps)])

    def eight(array: Value) -> list[Value]:
        # Atomic, so that LLVM reloads them in the loop instead of spilling eight pointers.
        loads = (
            build.load_atomic(vec.at(array, first, 1, lane), "monotonic", 4) for lane in range(8)
        )
        return [build.zext(load, I64) for load in loads]

    def terms(chunk: Value, tap: Value, rows: list[Value]) -> list[Value]:
        inputs, own = vec.at(block, chunk, 8 * CHUNK), build.gep(level, [tap])
        return [
            vec.pair_products(
                vec.load(inputs, lane * CHUNK, I16, CHUNK), vec.load(own, row, I16, CHUNK)
            )
            for lane, row in enumerate(rows)
        ]

    def middle(step: Value) -> list[Value]:
        chunk = build.add(step, I64(1))
        return terms(chunk, build.mul(chunk, I64(CHUNK)), eight(offsets))

    def merge(low: list[int], high: list[int], parts: list[Value]) -> list[Value]:
        return [
            build.add(vec.shuffle(low, *parts[i : i + 2]), vec.shuffle(high, *parts[i : i + 2]))
            for i in range(0, len(parts), 2)
        ]

    rows = eight(offsets)
    ends = terms(I64(0), I64(0), rows), terms(last, build.sub(taps, I64(CHUNK)), rows)
    sums = vec.accumulate(list(map(build.add, *ends)), build.sub(last, I64(1)), middle)
    sums = merge([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15], sums)
    sums = merge([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15], sums)
    (total,) = merge([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15], sums)
    own = build.gep(biases, [start])
    total = build.add(total, vec.join([vec.load(own, place, I32, 1) for place in eight(nodes)]))
    vec.store(vec.descend(vec.load(nodes, first, I32, 8), total), nodes, first)


@inline(types.uint32)
def tally_few(vec: Vectors, nodes: Value, length: Value, labels: Value) -> Value:
    """Count the first `length` of 2 × LANES pixels by class, in a byte for each of four classes.

    nodes: int32, each pixel's leaf, of eight at most. labels: each leaf's class, in four bits.
    """
    build, width = vec.builder, vec.width
    kind = ir.VectorType(I32, width)

    def everywhere(value: Value) -> Value:
        single = build.bitcast(build.trunc(value, I32), ir.VectorType(I32, 1))
        return vec.shuffle([0] * width, single)

    total, labels, length = kind(0), everywhere(labels), everywhere(length)
    for start in range(0, 2 * LANES, width):
        leaves = vec.load(nodes, start, I32, width)
        label = build.and_(build.lshr(labels, build.shl(leaves, kind(2))), kind(3))
        live = build.icmp_signed("<", kind(list(range(start, start + width))), length)
        total = build.add(total, build.shl(build.zext(live, kind), build.shl(label, kind(3))))
    return reduce(build.add, (build.extract_element(total, I32(lane)) for lane in range(width)))
