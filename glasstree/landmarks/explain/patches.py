"""A stage's patches beside a node's saliency (Li and Cheng 2019, Figure 6), and its two sides."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasstree.landmarks.explain.shapes import Case, Panel, as_rgb, labelled
from glasstree.landmarks.points import Points
from glasstree.report import charts, colours
from glasstree.report.charts import percent
from glasstree.report.colours import INK, MUTED, YELLOW, Rgb
from glasstree.report.diagram import SIDES
from glasstree.report.drawing import Drawing, column, picture, row, shape, text
from glasstree.report.page import WIDTH
from ndf.landmarks.decisions import StageDecision

_GAP = 8
_ARROW = 0.09
"""The longest line that stands for a landmark's move, as a share of the view."""
_OUTLINED = 4
"""So many of the most salient patches are outlined."""


def sides(decision: StageDecision, level: int) -> Points:
    """(2, landmarks, dimensions): the tree's update if the path's node went left, or right."""
    depth, node = len(decision.left), int(decision.nodes[level])
    span = 2 ** (depth - level)
    below = slice(node * span - 2**depth, (node + 1) * span - 2**depth)
    shares = decision.shares[below].astype(float).reshape(2, -1, 1, 1)
    leaves = decision.leaves[below].reshape(2, -1, *decision.leaves.shape[1:])
    updates: Points = (shares * leaves).sum(1) / shares.sum(1)
    return updates


def nodes_drawing(case: Case, nodes: Sequence[tuple[int, StageDecision, int]]) -> Drawing:
    """nodes: a stage's number, its decision, and a level of its path."""
    cells = 4 + (case.shapes.shape[2] == 3)
    panel = Panel(min(280, WIDTH // cells - _GAP), case.view.shape[1])
    keys = [
        charts.ramp(colours.glowing, 0, "saliency: none", "most"),
        charts.key(zip(SIDES, ("if the node goes left", "if it goes right"), strict=True), 400),
    ]
    return column([*(_row(case, panel, *node) for node in nodes), row(keys, 30)], 14)


def _row(case: Case, panel: Panel, stage: int, decision: StageDecision, level: int) -> Drawing:
    left = float(decision.left[level])
    title = (
        f"Stage {stage}, tree {decision.tree + 1}, node {decision.nodes[level]}: reached with "
        f"{percent(float(decision.reach[level]))}, goes left with {percent(left)}"
    )
    saliency = np.abs(decision.saliency[level]).max(1)
    maps = colours.salient(saliency)
    weights = saliency.sum((1, 2))
    most = np.argsort(-weights, kind="stable")[: min(_OUTLINED, len(weights) // 2)]
    where = panel.lines(decision.corners[most][:, [0, 1, 2, 3, 0]], YELLOW, 1.4)
    strengths = colours.glowing(weights / (weights.max() or 1))
    where += panel.dots(decision.before[decision.anchors], [*map(colours.to_hex, strengths)])
    names = [str(landmark + 1) for landmark in decision.anchors]
    patches = np.array([as_rgb(patch) for patch in decision.patches])
    cells = [
        labelled("Where it looks", "", panel.photo(case.view, where)),
        labelled("Patches", "", _sheet(patches, names, most, panel.side)),
        labelled("Saliency", "", _sheet(maps, names, most, panel.side)),
        *_moves(decision.before, sides(decision, level), panel),
    ]
    return column([text(title, 12, MUTED, room=WIDTH), row(cells, _GAP)], 3)


def _sheet(tiles: Rgb, names: Sequence[str], marked: NDArray[Any], side: float) -> Drawing:
    """tiles: (patches, rows, columns, 3), laid out in a square with a white pixel between them."""
    across, pitch = math.ceil(len(tiles) ** 0.5), tiles.shape[1] + 1
    padding = (0, -len(tiles) % across), (0, 1), (0, 1), (0, 0)
    padded = np.pad(tiles, padding, constant_values=255).reshape(-1, across, pitch, pitch, 3)
    whole = padded.swapaxes(1, 2).reshape(-1, across * pitch, 3)[:-1, :-1]
    sheet, unit = picture(np.ascontiguousarray(whole), side), side / whole.shape[1]
    for at, name in enumerate(names):
        size, line = (pitch - 1) * unit, YELLOW if at in marked else "none"
        frame = shape("rect", width=size, height=size, fill_opacity=0, stroke=line, stroke_width=2)
        place = at % across * pitch * unit, at // across * pitch * unit
        sheet = sheet.add(Drawing(0, 0, frame).hint(f"Landmark {name}"), *place)
    return sheet


def _moves(before: Points, updates: Points, panel: Panel) -> list[Drawing]:
    """Each side's update as a line from each landmark, scaled to be seen."""
    gain = float(f"{_ARROW * panel.size / (np.linalg.norm(updates, axis=2).max() or 1):.1g}")
    views = [("Its two sides", [0, 1], before)]
    if before.shape[1] == 3:
        shifted = before + np.array([0, 0, panel.size / 2 - before[:, 2].mean()])
        views.append(("The same from the side", [2, 1], shifted))
    cells = []
    for title, axes, start in views:
        marks = "".join(
            panel.lines(np.stack([start, start + gain * update], 1)[..., axes], colour, 1.3)
            for update, colour in zip(updates, SIDES, strict=True)
        )
        marks += panel.dots(start[:, axes], [INK] * len(start), 0.6)
        cells.append(labelled(title, f"× {gain:g}", panel.blank(marks)))
    return cells
