"""What a set of masks means: two classes or many, instance ids, soft edges, void, scribbles."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evo.source import VOID
from glasstree.errors import InputError, listed
from glasstree.segment.classes import Classes, Legend, Meaning
from glasstree.segment.codes import (
    COLOUR,
    PALETTE,
    Codes,
    Tally,
    from_rgb,
    indices_count,
    pool,
    resolve,
    spell,
    to_rgb,
)

log = logging.getLogger(__name__)

Judge = Callable[[list[int], bool], Meaning]
"""Decides from the images what several painted codes mean, given whether indices count."""

_TWO = ("background", "foreground"), (0, 255)
_FULL = (1, 255, 65535)
"""The ways to write "yes" in a binary mask."""


def interpret(
    tallies: Sequence[Tally],
    labels: Meaning | Literal["auto"],
    background: int | None,
    judge: Judge,
) -> tuple[Classes, Legend]:
    """Find the classes of a training set."""
    by_index = indices_count(tallies)
    codes, pixels = pool(tallies, by_index)
    levels = _soft_levels(tallies, codes, pixels)
    values, void = (levels, []) if levels else _hard_values(tallies, codes, by_index, labels)
    painted = [value for value in values if value]
    if labels == "auto":
        doubtful = len(painted) > 1 and 0 in values and not levels
        labels = judge(painted, by_index) if doubtful else "classes"
    if labels == "instances" and len(values) > 1 and not levels:
        legend = Legend((0, *void), (0, *[VOID] * len(void)), 1, by_index)
        return Classes(labels, *_TWO), legend
    if labels == "scribbles":
        values, void = painted, [0, *void]
    _check_count(tallies, values, labels)
    if background is None and values[-1] >= COLOUR and values[0]:
        background = max(values, key=lambda value: int(pixels[0, codes == value].sum()))
    if background is not None:
        if background not in values:
            raise InputError(f"background={background} is not among {_listed(values)}.")
        values = [background, *(value for value in values if value != background)]
    legend = Legend(
        (*values, *void),
        (*range(len(values)), *[VOID] * len(void)),
        None if levels else 1,
        by_index,
    )
    if len(values) == 2 and values[0] == 0:
        return Classes(labels, *_TWO), legend
    names = tuple(map(spell, values))
    if max(values) >= COLOUR:
        colours = tuple(map(tuple, to_rgb(np.array(values)).tolist()))
        return Classes(labels, names, tuple(range(len(values))), colours, rgb=True), legend
    return Classes(labels, names, tuple(values), _palette(tallies, values, by_index)), legend


def match(tallies: Sequence[Tally], classes: Classes, instances: bool, judge: Judge) -> Legend:
    """Read masks for scoring in the terms of a model's classes. They may lack some."""
    by_index = indices_count(tallies)
    shown = from_rgb(np.array(classes.colours)).tolist() if classes.colours else []
    if by_index and set(pool(tallies, False)[0].tolist()) <= set(shown):
        by_index = False
    codes, pixels = pool(tallies, by_index)
    levels = _soft_levels(tallies, codes, pixels)
    own = "scribbles" if classes.meaning == "scribbles" and 255 in classes.values else "auto"
    values, void = (levels, []) if levels else _hard_values(tallies, codes, by_index, own)
    painted = [value for value in values if value]
    indices = range(len(classes))
    if classes.values == _TWO[1] and (0 in values or len(values) == 1):
        if levels and len(painted) < 2:
            return Legend((0, *(painted or [255])), (0, 1), None, by_index)
        instances |= classes.meaning == "instances"
        if len(painted) < 2 or instances or judge(painted, by_index) == "instances":
            return Legend((0, *void), (0, *[VOID] * len(void)), 1, by_index)
    unlabelled = [0] if classes.meaning == "scribbles" else []
    for known in filter(None, [shown, list(classes.values)]):
        ignored = [code for code in (*unlabelled, 255, 65535) if code not in known]
        if levels and _gaps(levels, known + unlabelled).max() <= max(to_rgb(codes).max() / 8, 1):
            labels = (*indices, *[VOID] * len(unlabelled))
            return Legend((*known, *unlabelled), labels, None, by_index)
        present = set(codes[codes >= 0].tolist())
        whole = len(values) == len(classes) and set(values) != set(known) and bool(unlabelled)
        if present <= {*known, *(ignored if void else unlabelled)} and not whole:
            return Legend(tuple(known), tuple(indices), VOID, by_index)
    if len(values) == len(classes) and max(values) < COLOUR and not classes.rgb:
        order = tuple(np.argsort(classes.values).tolist())
        pairs = (
            f"{value} as {classes.values[at]}" for value, at in zip(values, order, strict=True)
        )
        log.warning("The masks have other values than the model. Read: %s.", ", ".join(pairs))
        return Legend(
            (*values, *void), (*order, *[VOID] * len(void)), None if levels else order[1], by_index
        )
    odd = next((v for v in values if v not in (*classes.values, *shown)), values[0])
    where = next(t.name for t in tallies if odd in resolve(t.codes, by_index) or t is tallies[-1])
    raise InputError(
        f"{where} holds {spell(odd)}, which is none of the training masks' classes "
        f"({_listed(shown if classes.rgb else classes.values)}). Use the same values in all masks, "
        "or set labels=instances if each object has its own."
    )


def _hard_values(
    tallies: Sequence[Tally], codes: Codes, by_index: bool, labels: str
) -> tuple[list[int], list[int]]:
    """The codes that stand for something, and those that mean void."""
    values = [code for code in codes.tolist() if code >= 0]
    single = all((resolve(tally.codes, by_index) > 0).sum() < 2 for tally in tallies)
    if single and labels != "scribbles" and len(values) > 2 and set(values) <= {0, *_FULL}:
        return [0, values[-1]], []
    rest = values[:-1]
    enough = len(rest) - (labels == "scribbles" and 0 in rest) >= 2
    if enough and values[-1] in _FULL[1:] and rest[-1] <= min(max(31, 2 * len(rest)), 250):
        return rest, values[-1:]
    return values, []


def _soft_levels(tallies: Sequence[Tally], codes: Codes, pixels: NDArray[np.int64]) -> list[int]:
    """The few true values of masks with soft edges or JPEG noise. Crisp masks give none."""
    total, flat, sloping = pixels
    top = int(to_rgb(codes).max())
    thin = flat < 0.2 * total
    blended = top >= 64 and thin.sum() >= 3 and sloping[thin].sum() > 0.4 * total[thin].sum()
    if not blended and not any(tally.lossy for tally in tallies):
        return []
    if any(tally.lossy for tally in tallies):
        top = max(top, 255)
    solid = (flat >= 0.5 * total) & (flat >= min(16, flat.max())) & (codes >= 0)
    levels: list[int] = []
    for code in codes[solid][np.argsort(-flat[solid], kind="stable")].tolist():
        if not levels or _gaps([code], levels)[0] > top / 10:
            levels.append(code)
    gaps = _gaps(codes, levels or [0])
    if total[gaps <= top / 32].sum() < 0.5 * total.sum():
        raise InputError(
            f"{max(tallies, key=lambda tally: len(tally.codes)).name} looks like a photograph, not "
            "a mask: its values vary smoothly. Give the images first and the masks second."
        )
    # Lines that are thinner than the blur reach their true value at best in a few pixels.
    if len(levels) == 1 and gaps.max() > top / 3:
        levels.append(int(codes[gaps.argmax()]))
    # Noise moves black and white only inwards.
    ends = [0, 255] if top <= 255 else [0]
    return sorted(next((e for e in ends if _gaps([v], [e])[0] <= top / 12), v) for v in levels)


def _gaps(codes: Sequence[int] | Codes, levels: Sequence[int]) -> NDArray[np.int64]:
    """How far each code is from the nearest level, in its most different component."""
    rgb = to_rgb(np.asarray(codes))
    gaps = [abs(rgb - level).max(axis=1) for level in to_rgb(np.asarray(levels))]
    return np.asarray(np.min(gaps, axis=0))


def _check_count(tallies: Sequence[Tally], values: list[int], labels: Meaning) -> None:
    where = tallies[0].name + (" and the other masks" if len(tallies) > 1 else "")
    if len(values) < 2:
        found = f"only one class ({spell(values[0])})" if values else "no labelled pixel"
        way_out = "Mark the objects in at least one mask."
        if labels == "scribbles":
            way_out = "0 means unlabelled, so paint the background too, with a value of its own."
        elif any(tally.lossy for tally in tallies):
            way_out += " JPEG blurs values that lie close together: save masks as PNG."
        raise InputError(f"there is {found} in {where}, and training needs two. {way_out}")
    if len(values) > VOID or any(65535 < value < COLOUR for value in values):
        raise InputError(
            f"there are {len(values)} values in {where}, up to {spell(values[-1])}. The limit is "
            f"{VOID} classes, numbered up to 65535. Set labels=instances if they are object ids."
        )


def _palette(
    tallies: Sequence[Tally], values: list[int], by_index: bool
) -> tuple[tuple[int, ...], ...] | None:
    every = np.concatenate([tally.codes for tally in tallies])
    entries = every[every >= PALETTE]
    if not by_index or max(values) > 255:
        return None
    colours = dict(zip(resolve(entries, True).tolist(), to_rgb(entries).tolist(), strict=True))
    found = tuple(tuple(colours.get(value, [value] * 3)) for value in values)
    return found if len(set(found)) == len(found) else None


def _listed(values: Sequence[int]) -> str:
    return listed([*map(spell, values)])


def named(classes: Classes, names: Sequence[str]) -> Classes:
    """The classes under the user's names, in the order that the run prints them."""
    if not names:
        return classes
    if len(set(names)) != len(classes) or len(names) != len(classes):
        raise InputError(
            f"class_names needs {len(classes)} different names, for {', '.join(classes.names)}, "
            f"but has {', '.join(names)}."
        )
    return replace(classes, names=tuple(names))
