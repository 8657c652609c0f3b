"""A cascade as a graph whose sums are exact."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add

import numpy as np

from evo.cascade import Cascade
from evo.trees import Stage
from glasstree.export.canvas import COLUMNS, ROWS, GraphCanvas
from glasstree.export.graph import END, Value, stack

Summer = Callable[[Value], Callable[[Value], Value]]
"""Given a row's places, and then nodes of (columns, trees), it returns those nodes' sums."""

GATHER_COST = 80
"""A matrix product makes about so many multiplications in the time of fetching one tap."""


def cascade_scores(cascade: Cascade, levels: list[Value]) -> list[Value]:
    """Return each class's scores, from each channel's 8-bit levels."""
    canvas = GraphCanvas(levels)
    for stage in cascade.stages:
        scores = _stage_scores(stage, canvas)
        if cascade.sure and (before := canvas.scores):
            best = before[0].op("Max", *before[1:])
            rivals = reduce(add, ((own > best - cascade.sure).cast(np.int32) for own in before))
            scores = [(rivals > 1).where(*both) for both in zip(scores, before, strict=True)]
        canvas.scores = scores
    return canvas.scores


def _stage_scores(stage: Stage, canvas: GraphCanvas) -> list[Value]:
    like, graph = canvas.levels[0], canvas.levels[0].graph
    pad = int(abs(stage.taps[:, 1:]).max(initial=0))
    drawn = map(canvas.draw, stage.planes)
    planes = [canvas.pad(canvas.pad(plane, ROWS, pad), COLUMNS, pad) for plane in drawn]
    flat = stack(planes, 0).indexed("Reshape", [-1])

    # A pixel has a place in the first padded plane, and each tap lies a fixed distance from it.
    shape, area = (planes[0].op(kind, dtype=np.int64) for kind in ("Shape", "Size"))
    places = area.range().op("Reshape", shape)
    places = places.part(ROWS, pad, -pad or END).part(COLUMNS, pad, -pad or END)
    plane, down, right = (graph.value(column, np.int64) for column in stage.taps.T)
    distances = plane * area + down * shape.take(COLUMNS) + right
    summer = _all_nodes if _suits_a_matrix(stage) else _nodes_reached
    sums_of_row = summer(stage, flat, distances)

    def score_row(row: Value) -> Value:
        """Links are (columns, trees)."""
        links, sums_of = row.expand(1) * 0 + stage.roots, sums_of_row(row)
        for _ in range(_depth(stage)):
            nodes = links.op("Max", 0)
            sides = (sums_of(nodes) + graph.value(stage.biases).take(nodes) > 0).cast(np.int64)
            children = graph.value(stage.children.ravel(), np.int64).take(nodes * 2 + sides)
            links = (links > -1).where(children, links)
        # A leaf's link is negative, and so counts from the end.
        values = graph.value(stage.values[::-1]).take(links)
        return values.indexed("ReduceSum", [1], keepdims=0) + stage.offsets

    scores = graph.each(places.op("Flatten", axis=COLUMNS), score_row)
    size = like.op("Shape", dtype=np.int64)
    return [scores.take(label, 2).op("Reshape", size) for label in range(len(stage.offsets))]


def _fetch(flat: Value, places: Value) -> Value:
    taps = flat.op("GatherElements", places.indexed("Reshape", [-1]))
    return taps.op("Reshape", places.op("Shape"))


def _nodes_reached(stage: Stage, flat: Value, distances: Value) -> Summer:
    """Fetch the taps of each pixel's own nodes."""
    distances = distances.take(flat.graph.value(stage.inputs).cast(np.int64))
    weights = flat.graph.value(stage.weights).cast(np.int32)

    def sums(row: Value, nodes: Value) -> Value:
        taps = _fetch(flat, distances.take(nodes) + row.expand(1, 2)).cast(np.int32)
        return (taps * weights.take(nodes)).indexed("ReduceSum", [2], keepdims=0)

    return lambda row: partial(sums, row)


def _all_nodes(stage: Stage, flat: Value, distances: Value) -> Summer:
    """Fetch each tap once, and make every node's sum by a matrix product."""
    graph, nodes = flat.graph, len(stage.biases)
    # The graph spreads the weights out, since a matrix of mostly zeros would make the file large.
    zeros = graph.value(0, np.float32).indexed("Expand", [nodes, len(stage.taps)])
    inputs = graph.value(stage.inputs).cast(np.int64)
    weights = graph.value(stage.weights).cast(np.float32)
    matrix = zeros.op("ScatterElements", inputs, weights, axis=1, reduction="add").op("Transpose")

    def sums_of_row(row: Value) -> Callable[[Value], Value]:
        sums = _fetch(flat, row.expand(1) + distances).cast(np.float32).op("MatMul", matrix)
        return lambda nodes: sums.op("GatherElements", nodes, axis=1).cast(np.int32)

    return sums_of_row


def _suits_a_matrix(stage: Stage) -> bool:
    """Whether `_all_nodes` is the quicker, and exact in single precision."""
    fetched = len(stage.roots) * _depth(stage) * stage.weights.shape[1]
    quicker = len(stage.taps) * (1 + len(stage.biases) / GATHER_COST) < fetched
    return bool(quicker and 128 * abs(stage.weights).sum(1).max() < 2**24)


def _depth(stage: Stage) -> int:
    links, depth = stage.roots, 0
    while (links := stage.children[links[links >= 0]].ravel()).size:
        depth += 1
    return depth
