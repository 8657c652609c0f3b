"""What a node can see. To add a plane, add a signal here and offer it in `SHAPES` or `menu`.

A signal is a map of 16-bit integers within ±8191, in which ONE is a step of the 8-bit plane
that it becomes: (signal + ONE / 2) >> SHIFT, clipped. Signals are written with `+`, `-`, `abs`,
`*` and `>>` by a constant, and the methods of a `Canvas`, so that the kernels and an exported graph
compute the same integers. Stored models name their signals, so a signal never changes.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from evo.trees import NAT, Plane

SHIFT = 5
ONE = 1 << SHIFT
TOP = 127 * ONE

_SIZES = 4 * np.arange(2048)
COMPRESSED = ((_SIZES - 12 * ONE) * TOP // (_SIZES + 12 * ONE)).astype(np.int16)

Map = Any
"""A canvas's own kind of (rows, columns) array."""


class Canvas(Protocol):
    """One image, and the arithmetic on it. Borders are mirrored as for taps.

    What is asked for twice is computed once.
    """

    def channel(self, index: int) -> Map:
        """Return (pixel − 128) × ONE."""

    def position(self, axis: int) -> Map:
        """Return (2i + 1) × 128 // n − 128, times ONE, at row or column i of the image's n."""

    def margin(self, index: int) -> Map:
        """Return the last stage's score of a class less the best other score, within ±4 NAT."""

    def pair(self, values: Map, rows: int, columns: int, sign: int) -> Map:
        """Return values[i + rows, j + columns] + sign × values[i − rows, j − columns] at (i, j)."""

    def smooth(self, values: Map, step: int) -> Map:
        """Return (v[−step] + 2 v[0] + v[step] + 2) >> 2, down the rows and then along them."""

    def maximum(self, left: Map, right: Map) -> Map: ...

    def compress(self, values: Map) -> Map:
        """Return COMPRESSED[values >> 2], with the index clipped to the table.

        It spreads sizes from 0 up over a plane's range, and gives the small ones most of it.
        """


class Signal(NamedTuple):
    draw: Callable[[Canvas, int], Map]
    words: str
    """For readers. `{channel}` and `{label}` stand for a channel's and a class's name."""
    reach: int = 0
    """How many pixels away a change in the image, or in the stage before, still shows."""
    source: Literal["channel", "colour", "position", "stage"] = "channel"
    """What it is made from. `colour` needs red, green and blue."""

    @property
    def staged(self) -> bool:
        return self.source == "stage"


def blur(canvas: Canvas, values: Map, scale: int) -> Map:
    """Smooth to a scale: a bell of σ ≈ 0.4 × scale that reaches scale − 1."""
    for power in range(scale.bit_length() - 1):
        values = canvas.smooth(values, 1 << power)
    return values


LUMA = -1
"""In place of a channel: the brightness of a colour image."""


def level(canvas: Canvas, channel: int) -> Map:
    if channel != LUMA:
        return canvas.channel(channel)
    red, green, blue = (canvas.channel(index) >> SHIFT for index in range(3))
    return red * 10 + green * 18 + blue * 4


def redness(canvas: Canvas, channel: int) -> Map:
    return canvas.channel(0) - canvas.channel(1)


def blueness(canvas: Canvas, channel: int) -> Map:
    return canvas.channel(2) - ((canvas.channel(0) + canvas.channel(1)) >> 1)


def edge(rows: int, columns: int, scale: int, canvas: Canvas, channel: int) -> Map:
    values = blur(canvas, level(canvas, channel), scale)
    return canvas.compress(abs(canvas.pair(values, rows * scale, columns * scale, -1)))


def line(sign: int, scale: int, canvas: Canvas, channel: int) -> Map:
    """How much darker (sign 1) or brighter (−1) than both sides, in the best of four directions."""
    values = blur(canvas, level(canvas, channel), scale) * sign
    straight = 3 * scale // 2
    sides = (0, straight), (straight, 0), (scale, scale), (scale, -scale)
    best = reduce(canvas.maximum, (canvas.pair(values, *side, 1) for side in sides))
    return canvas.compress(best - values * 2)


def offset(axis: int, canvas: Canvas, channel: int) -> Map:
    return canvas.position(axis)


def belief(canvas: Canvas, label: int) -> Map:
    return canvas.margin(label) * (128 * ONE // (4 * NAT))


def _edges(name: str, rows: int, columns: int, scale: int) -> tuple[str, Signal]:
    text = f"{name} edges ({scale} px) in {{channel}}"
    return f"{name}_{scale}", Signal(partial(edge, rows, columns, scale), text, 2 * scale - 1)


def _lines(name: str, sign: int, scale: int) -> tuple[str, Signal]:
    text = f"{name} lines ({scale} px) in {{channel}}"
    return f"{name}_{scale}", Signal(partial(line, sign, scale), text, scale - 1 + 3 * scale // 2)


SIGNALS = {
    "level": Signal(level, "{channel}"),
    "redness": Signal(redness, "red against green", source="colour"),
    "blueness": Signal(blueness, "blue against yellow", source="colour"),
    "row": Signal(partial(offset, 0), "position from top to bottom", source="position"),
    "column": Signal(partial(offset, 1), "position from left to right", source="position"),
    "belief": Signal(belief, "the last stage's belief in {label}", source="stage"),
    **dict(_edges("vertical", 0, 1, scale) for scale in (1, 4, 16)),
    **dict(_edges("horizontal", 1, 0, scale) for scale in (1, 4, 16)),
    **dict([_edges("rising", 1, 1, 2), _edges("falling", 1, -1, 2)]),
    **dict(_lines("dark", 1, scale) for scale in (1, 2, 4, 8)),
    **dict(_lines("bright", -1, scale) for scale in (1, 2, 4, 8)),
}

SHAPES = {
    ("vertical_1", "horizontal_1"): (2, 8, 32),
    ("rising_2", "falling_2"): (4, 16),
    ("vertical_4", "horizontal_4"): (4, 16, 64),
    ("vertical_16", "horizontal_16"): (16,),
    ("dark_1", "bright_1"): (2,),
    ("dark_2", "bright_2"): (1, 4),
    ("dark_4", "bright_4"): (2, 8),
    ("dark_8", "bright_8"): (4, 16),
}
"""The signals that each grey channel offers besides its level, and their scales."""


def greys(channels: int, colour: bool) -> list[int]:
    """List the channels that carry shapes."""
    return [LUMA] if colour else list(range(channels))


def menu(
    channels: int, colour: bool, labels: list[int], largest: int, position: bool
) -> Iterator[tuple[Plane, int]]:
    """Offer planes, each with the side of its grid of taps, which are a scale apart.

    labels: the classes of the stage before that may be seen. largest: the largest scale.
    """
    for scale in (1 << power for power in range(largest.bit_length())):
        # Once a stage has beliefs for context, a wide view of the image only tells images apart.
        grid = 1 if labels and scale > 8 else 3
        for grey in greys(channels, colour):
            yield Plane("level", grey, scale), 5 if scale <= 2 else grid
            for names, scales in SHAPES.items():
                if scale in scales:
                    yield from ((Plane(name, grey, scale), grid) for name in names)
        if colour and scale in (1, 4, 16, 64):
            yield Plane("redness", 0, scale), grid
            yield Plane("blueness", 0, scale), grid
        for label in labels:
            yield Plane("belief", label, scale), 3
    if position:
        yield Plane("row"), 1
        yield Plane("column"), 1
