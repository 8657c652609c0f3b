"""Trees as flat integer arrays: a population in training, and a finished stage.

A node sums weight × tap over its taps, and adds its bias. A sum above zero goes right.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WEIGHT_LIMIT = 255
BIAS_LIMIT = 2**30
TAP_LIMIT = 2**15 - 1
"""With these three limits and 8-bit planes, a node's sum fits 32 bits."""

NAT = 64
"""A class's score rises by this much when its odds rise by the factor e."""

Taps = NDArray[np.int32]
"""(taps, 3): plane, row offset, column offset. Beyond a border the plane is mirrored."""
Scores = NDArray[np.int32]
"""(classes, rows, columns)."""
Wanted = NDArray[np.bool_]
"""(rows, columns): the pixels that a stage is to score."""
Counts = NDArray[np.int64]


class Plane(NamedTuple):
    """One of the signals in `evo.signals`, smoothed to a scale."""

    signal: str
    channel: int = 0
    """The image's channel or, for a signal made from the stage before, the class."""
    scale: int = 1
    """A power of two, in pixels. 1 is not smoothed."""


class Population(NamedTuple):
    """Full trees of one depth on one list of taps. Node i has children 2i + 1 and 2i + 2."""

    weights: NDArray[np.int16]
    """(members, nodes, taps)."""
    biases: NDArray[np.int32]
    """(members, nodes)."""
    leaves: NDArray[np.uint8]
    """(members, nodes + 1): the class that each leaf names, from left to right."""

    @property
    def depth(self) -> int:
        return int(self.biases.shape[1]).bit_length()


@dataclass(frozen=True, eq=False)
class Stage:
    """Trees of any shape whose leaves' values add up to a score for each class.

    A link, in `roots` or `children`, is a node's index, or `~leaf` (negative) for a leaf.
    A child's index is above its parent's.
    """

    planes: tuple[Plane, ...]
    taps: Taps
    inputs: NDArray[np.int16]
    """(nodes, width): the taps that each node reads."""
    weights: NDArray[np.int16]
    """(nodes, width). A node with fewer taps than `width` has zeros."""
    biases: NDArray[np.int32]
    """(nodes,)."""
    children: NDArray[np.int32]
    """(nodes, 2): the left link and the right."""
    roots: NDArray[np.int32]
    """(trees,)."""
    values: NDArray[np.int32]
    """(leaves, classes), in units of 1/NAT."""
    offsets: NDArray[np.int32]
    """(classes,): added to every pixel's scores. This is the decision threshold."""
    shares: NDArray[np.float32]
    """(leaves, classes): the share of all training pixels that are in this leaf and class."""

    def below(self, link: int) -> list[int]:
        """List `link` and every link under it, level by level."""
        links = [int(link)]
        for parent in links:
            if parent >= 0:
                links.extend(self.children[parent].tolist())
        return links

    def leaf_finder(self, roots: Sequence[int] | None = None) -> "Stage":
        """Return a stage whose i-th "score" is the leaf reached from the i-th root.

        The roots are the trees' own by default. No root may lie under another.
        """
        starts = self.roots if roots is None else np.array(roots, np.int32)
        values = np.zeros((len(self.values), len(starts)), np.int32)
        for column, root in enumerate(starts):
            leaves = [~link for link in self.below(root) if link < 0]
            values[leaves, column] = leaves
        return replace(self, roots=starts, values=values, offsets=np.zeros_like(starts))


def full_trees(count: int, depth: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return `roots` and `children` for full trees that lie end to end, each in heap order."""
    nodes = 2**depth - 1
    tree = np.arange(count, dtype=np.int32)[:, None]
    heap = np.arange(1, 2 * nodes + 1, dtype=np.int32)
    links = np.where(heap < nodes, tree * nodes + heap, ~(tree * (nodes + 1) + heap - nodes))
    return tree[:, 0] * nodes, links.reshape(-1, 2)


def square_taps(plane: int, size: int, spacing: int = 1) -> Taps:
    """Return a size × size grid of taps round the pixel, row by row."""
    offsets = spacing * (np.arange(size) - size // 2)
    return np.array([(plane, row, column) for row in offsets for column in offsets], np.int32)


def mirror(index: NDArray[np.integer], size: int) -> NDArray[np.intp]:
    """Fold positions into range(size) as `np.pad(mode="symmetric")` does: −1 becomes 0."""
    folded = np.asarray(index, np.intp) % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)
