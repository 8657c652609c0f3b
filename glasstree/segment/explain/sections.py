"""The sections about a segmenter's trees, and about one image in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from glasstree.report.charts import counted, percent
from glasstree.report.drawing import Drawing, column
from glasstree.report.options import index_of
from glasstree.report.page import Block, Figure, Fold, Section, Text
from glasstree.segment.explain import flow, trees
from glasstree.segment.explain.importance import importance, importance_drawing
from glasstree.segment.explain.kernels import kernel_table
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.options import Options
from glasstree.segment.explain.outline import Outline
from glasstree.segment.explain.scene import Area, Scene
from glasstree.segment.segmenter import Segmenter

_HOW_TO_READ = (
    "A node multiplies the pixels round the one in question (its taps) by the weights in its heat "
    "maps, and adds a bias. A sum above zero goes right. There is one heat map for each plane, "
    "with the pixel at its middle and cells as far apart as the plane's scale. Percentages, bars "
    "and the widths of lines are of the training pixels. A leaf's purity is the share of its "
    "pixels that are of its class."
)


@dataclass(frozen=True)
class Portrait:
    """A model, with the one tree or branch that is drawn in full."""

    outlines: Sequence[Outline]
    outline: Outline
    root: int

    @classmethod
    def of(cls, model: Segmenter, options: Options | None = None) -> Self:
        options, names = options or Options(), Names.of(model)
        outlines = [Outline(stage, at, names) for at, stage in enumerate(model.cascade_.stages)]
        outline = outlines[index_of("stage", options.stage, len(outlines))]
        if options.node is not None:
            return cls(outlines, outline, index_of("node", options.node, len(outline.stage.biases)))
        number = outline.strongest + 1 if options.tree is None else options.tree
        roots = outline.stage.roots
        return cls(outlines, outline, int(roots[index_of("tree", number, len(roots))]))

    def judged_by(self, scene: Scene) -> Self:
        """Name, in each node, the planes that matter most in this scene."""
        outlines = [replace(outline, scene=scene) for outline in self.outlines]
        return replace(self, outlines=outlines, outline=outlines[self.outline.number])

    @property
    def names(self) -> Names:
        return self.outline.names

    @property
    def lone(self) -> bool:
        return sum(len(outline.stage.roots) for outline in self.outlines) == 1

    @property
    def planes(self) -> int:
        return len({plane for outline in self.outlines for plane in outline.stage.planes})

    @property
    def title(self) -> str:
        """Of the tree that is drawn."""
        tree = f"Tree {self.outline.tree_of(self.root) + 1} of stage {self.outline.number + 1}"
        start = "" if self.root in self.outline.stage.roots else f", from node {self.root + 1} down"
        return ("The tree" if self.lone else tree) + start

    @property
    def summary(self) -> str:
        stages = [outline.stage for outline in self.outlines]
        nodes = counted(sum(len(stage.biases) for stage in stages), "node")
        planes = counted(self.planes, "plane")
        if self.lone:
            return f"The model is one tree of {nodes}, on {planes} made from the image."
        count = counted(sum(len(stage.roots) for stage in stages), "tree")
        return f"The model is {count} in {counted(len(stages), 'stage')}: {nodes} on {planes}."

    def drawing(self) -> Drawing:
        tree = trees.tree_drawing(self.outline, self.root)
        return tree if self.lone else column([trees.cascade_drawing(self.outlines), tree], 30, 0.5)

    def model_section(self, *, every_stage: bool) -> Section:
        blocks = self._tree("", _HOW_TO_READ)
        if self.lone:
            return Section("The tree", blocks)
        caption = (
            "Every tree of the model. In a stage, each tree leads a pixel to one leaf, and those "
            "leaves' votes add up. The next stage sees the result beside the image. Leaves have "
            "the colour of the class that they favour, and a line's width is its share of pixels."
        )
        blocks.insert(0, Figure("cascade", trees.cascade_drawing(self.outlines), caption))
        for other in self.outlines if every_stage else ():
            if other is not self.outline:
                one = Portrait(self.outlines, other, int(other.stage.roots[other.strongest]))
                drawn = one._tree(f"stage-{other.number + 1}-", "")
                blocks.append(Fold(f"The strongest tree of stage {other.number + 1}", drawn))
        hint = (
            "To draw any other tree, give its numbers to glasstree explain, as in stage=1 tree=2."
        )
        return Section("The trees", [*blocks, Text(hint)])

    def flow_section(self, scene: Scene, area: Area) -> Section:
        about = (
            f"{self.title}, at work. Each node shows its sum at the pixels that reach it: blue "
            "ones go left and red ones right, and the deeper the colour, the clearer the decision. "
            "Below it is the plane that sways it most. Percentages are of the pixels shown."
        )
        if self.outline.number and scene.cascade.sure:
            about += " Those of which an earlier stage is sure do not enter the tree."
        leaves = "The leaf that each pixel reaches. A leaf has a shade of its class's colour."
        figures = [
            Figure("flow", flow.flow_drawing(scene, area, self.outline, self.root), about),
            Figure("leaves", flow.leaf_map(scene, area, self.outline, self.root), leaves),
        ]
        return Section("The image in the tree", figures)

    def importance_section(self, scene: Scene) -> Section:
        shares = importance(scene) if self.planes > 1 else {}
        if len(shares) < 2:
            return Section("What matters", [])
        best = max(shares, key=shares.__getitem__)
        caption = (
            f"On this image the model leans most on {self.names.plane(best, 0)} "
            f"({percent(shares[best])}). Each figure is a share of how far the probabilities move "
            "when one plane is shuffled among about 1,000 pixels, drawn equally from the classes."
        )
        if len(self.outlines) > 1:
            caption += " What a stage owes to the one before is credited to that one's planes."
        figure = Figure("importance", importance_drawing(shares, self.names), caption)
        return Section("What matters", [figure])

    def _tree(self, prefix: str, how: str) -> list[Block]:
        nodes = trees.drawn_nodes(self.outline, self.root)
        several = any(len(self.outline.kernels(node)) > 1 for node in nodes)
        caption = f"{self.title}. {how}"
        if several:
            caption += " Each node names the planes that sway it most in the first image above."
        if folded := int(self.outline.sizes[self.root]) - len(nodes):
            caption += (
                f" Dashed boxes fold {counted(folded, 'more node')}: node=N draws from node N."
            )
        blocks: list[Block] = [
            Figure(f"{prefix}tree", trees.tree_drawing(self.outline, self.root), caption)
        ]
        if several and not prefix:
            about = "The weights of those nodes. Each column is scaled to its largest weight."
            table = Figure("kernels", kernel_table(self.outline, nodes), about)
            blocks.append(Fold("Every kernel of this tree, plane by plane", [table]))
        return blocks
