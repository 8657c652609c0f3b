"""An image on its way through one tree."""

import numpy as np
from numpy.typing import NDArray

from glasstree.report import charts, colours
from glasstree.report.charts import percent
from glasstree.report.colours import MUTED, PAPER, Rgb
from glasstree.report.diagram import SIDES, Branch, card, diagram, heading
from glasstree.report.drawing import Drawing, column, picture, row, text
from glasstree.segment.explain import trees
from glasstree.segment.explain.kernels import heat_maps
from glasstree.segment.explain.outline import Outline
from glasstree.segment.explain.scene import Area, Scene

_MOST_SAMPLES = 260
"""Along a side. Of a larger area, every second or third pixel is shown."""
_NAMED_LEAVES = 16


def flow_drawing(scene: Scene, area: Area, outline: Outline, root: int) -> Drawing:
    """Each node's sum at the pixels that reach it, and the pixels of each leaf."""
    step = -(-max(area.rows, area.columns) // _MOST_SAMPLES)
    rows, columns = np.mgrid[area.slices()][:, ::step, ::step]
    shown = colours.as_rgb(scene.cut(scene.image, area)[:, ::step, ::step], False)
    faint = colours.blend(shown, 248, 0.86)
    nodes, fills = trees.drawn_nodes(outline, root), colours.to_rgb(outline.names.fills)

    def branch(link: int, here: NDArray[np.bool_]) -> Branch:
        pixels, share = faint.copy(), float(here.mean())
        if link not in nodes:
            pixels[:] = 255
            pixels[here] = 60 if link >= 0 else fills[outline.votes[~link]]
            amount = text(percent(share), 9.5, MUTED, align=0.5)
            parts = [trees.tip_name(outline, link, trees.LEAF), picture(pixels, trees.LEAF), amount]
            return Branch(trees.tip_card(outline, link, column(parts, 2, 0.5)), share)
        sums = scene.sums(outline.number, link, rows[here], columns[here])
        pixels[here] = _response(sums)
        right = here.copy()
        right[here] = sums > 0
        parts = [heading(link + 1, share, trees.NODE), picture(pixels, trees.NODE, photo=True)]
        maps = heat_maps(outline, link, trees.TILE)
        parts += [
            trees.named_map(outline, first, maps[first]) for first in outline.ranked(link)[:1]
        ]
        inside = column(parts, 4, 0.5)
        sides = map(branch, outline.children(link), (here & ~right, right))
        return Branch(card(inside, trees.NODE), share, list(sides))

    start = scene.cut(scene.scored[outline.number], area)[::step, ::step].copy()
    for node, side in outline.ancestors(root):
        start &= (scene.sums(outline.number, node, rows, columns) > 0) == side
    tree = diagram(branch(root, start), SIDES, gap=6)
    sums = charts.ramp(colours.diverging, -1, "sum: negative", "positive")
    return trees.with_key(tree, outline, sums)


def leaf_map(scene: Scene, area: Area, outline: Outline, root: int) -> Drawing:
    """Each leaf is a shade of its class's colour."""
    leaves = scene.leaves(outline.number, area)[outline.tree_of(root)]
    scored = scene.cut(scene.scored[outline.number], area)
    counts = np.bincount(leaves[scored], minlength=len(outline.votes))
    reached = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    palette = colours.to_rgb(outline.names.fills)[outline.votes]
    for label in np.unique(outline.votes[reached]):
        alike = reached[outline.votes[reached] == label]
        # Steps of the golden ratio keep the largest leaves the furthest apart.
        lightness = (0.5 + 0.618 * np.arange(len(alike))) % 1 - 0.5
        towards = 255 * (lightness[:, None] > 0)
        palette[alike] = colours.blend(palette[alike], towards, 1.5 * np.abs(lightness))
    entries = [
        (
            colours.to_hex(palette[leaf]),
            f"{percent(counts[leaf] / leaves.size)} in leaf {leaf + 1}: "
            + outline.names.classes[outline.votes[leaf]],
        )
        for leaf in sorted(reached[:_NAMED_LEAVES], key=lambda leaf: outline.votes[leaf])
    ]
    lines = [charts.key([entry], 300) for entry in entries]
    if len(reached) > _NAMED_LEAVES:
        lines.append(text(f"and {len(reached) - _NAMED_LEAVES:,} smaller ones", 11, MUTED))
    if not scored.all():
        lines.append(charts.key([(PAPER, f"{percent(1 - scored.mean())} were sure already")], 300))
    shades = np.where(scored[..., None], palette[leaves], np.uint8(255))
    image = picture(
        colours.as_rgb(scene.cut(scene.image, area), outline.names.colour), 380, photo=True
    )
    return row([image, picture(shades, 380), column(lines, 3)], 14)


def _response(sums: NDArray[np.int32]) -> Rgb:
    """Even the faintest sum has a clear hue, so that it shows which way its pixel goes."""
    usual = np.quantile(np.abs(sums), 0.9) if len(sums) else 0
    strength = 0.22 + 0.78 * np.abs(sums) / max(usual, 1)
    return colours.diverging(np.where(sums > 0, strength, -strength))
