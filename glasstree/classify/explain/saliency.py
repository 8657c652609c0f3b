"""Decision saliency maps along each image's path (Li and Cheng 2019, Figures 2 and 3)."""

from collections.abc import Sequence

from glasstree.classify.explain.tree import Looks
from glasstree.report import charts, colours
from glasstree.report.charts import percent
from glasstree.report.colours import MUTED
from glasstree.report.diagram import SIDES
from glasstree.report.drawing import Drawing, column, flow, picture, row, text, widen
from glasstree.report.page import WIDTH
from ndf.classify.outline import Node
from ndf.classify.verdicts import Decisions

_LEAST_SIDE, _MOST_SIDE = 84, 128
_GAP, _GUTTER = 6, 30


def saliency_drawing(cases: Sequence[tuple[str, Decisions]], root: Node, looks: Looks) -> Drawing:
    """cases: a note on each image, such as its name, and its decisions."""
    nodes = {node.number: node for node in root.walk()}
    cells = max(len(decisions.nodes) for _, decisions in cases)
    halved, whole = ((room - _GAP) // cells - _GAP for room in ((WIDTH - _GUTTER) // 2, WIDTH))
    side = halved if len(cases) > 1 and halved >= _LEAST_SIDE else whole
    side = min(max(side, _LEAST_SIDE), _MOST_SIDE)
    rows = [_row(note, decisions, nodes, looks, side) for note, decisions in cases]
    width = max(each.width for each in rows)
    key = charts.ramp(colours.glowing, 0, "saliency: none", "most")
    return column([flow([widen(each, width) for each in rows], WIDTH, _GUTTER, 16), key], 12)


def _row(
    note: str, decisions: Decisions, nodes: dict[int, Node], looks: Looks, side: int
) -> Drawing:
    label = int(decisions.probabilities.argmax())
    sure = text(f"({percent(float(decisions.probabilities[label]))})", 11, MUTED)
    name = text(looks.classes[label], 11, bold=True, room=side - sure.width)
    first = column([row([name, sure], 4), looks.picture(decisions.image, side)], 2)
    cells = []
    for step, saliency in enumerate(decisions.maps):
        number, onward = decisions.nodes[step : step + 2].tolist()
        reach = text(f"{decisions.reach[step]:.2f}", 11, MUTED)
        title = row([text(f"Node {number}", 11, room=side - reach.width), reach], 3)
        taken = looks.listed(nodes[onward], side, SIDES[not decisions.left[step]])
        shown = picture(colours.salient(saliency), side, photo=True)
        cells.append(widen(column([title, shown, widen(taken, side, 0.5)], 2), side))
    body = row([widen(first, side), flow(cells, WIDTH - side - 2 * _GAP, _GAP, _GAP)], 2 * _GAP)
    return column([text(note, 10, MUTED, room=max(body.width, 300)), body], 2)
