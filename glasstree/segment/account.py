"""What was understood of a data set, in a few lines for the user to check."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evo.source import VOID
from glasstree.images.stack import describe_channels
from glasstree.segment.classes import Classes, Legend
from glasstree.segment.codes import spell
from glasstree.segment.intake import Intake, describe_depth
from glasstree.segment.survey import Seen

_LISTED = 12


def account(
    train: Sequence[Seen], test: Sequence[Seen], classes: Classes, legend: Legend, intake: Intake
) -> str:
    lines = {
        "Pairs": _pairs(train, test),
        "Images": _images(train, intake),
        "Masks": _masks(classes, legend),
        "Classes": _shares(train, classes, legend),
        "Window": _window(intake),
    }
    return "\n".join(f"{title + ':':9}{line}" for title, line in lines.items())


def _pairs(train: Sequence[Seen], test: Sequence[Seen]) -> str:
    def count(slices: Sequence[Seen]) -> str:
        pairs = len({id(seen.example.pair) for seen in slices})
        return f"{pairs}" + f" ({len(slices)} slices)" * (len(slices) > pairs)

    first = train[0].example.pair
    tested = f" and {count(test)} for testing" if test else ""
    names = f"{Path(first.name).name} with {Path(first.mask_name).name}"
    return f"{count(train)} for training{tested}, such as {names}"


def _images(train: Sequence[Seen], intake: Intake) -> str:
    shapes = sorted({seen.example.shape for seen in train}, key=lambda s: (s[0] * s[1], s))
    sizes = " to ".join(dict.fromkeys(f"{w}×{h}" for h, w in (shapes[0], shapes[-1])))
    channels = describe_channels(intake.channels, intake.colour)
    if intake.channels > 1 and not intake.colour:
        channels += f" ({', '.join(intake.channel_names)})"
    axes = dict.fromkeys(
        form.axes + f" (the file says {form.declared})" * (form.axes != form.declared)
        for form in (seen.form for seen in train)
    )
    parts = [sizes, describe_depth(np.dtype(intake.dtype)), channels, f"axes {' or '.join(axes)}"]
    if intake.pixel_sizes:
        parts.append(f"{intake.pixel_sizes[1]:.3g} µm a pixel")
    if intake.resize:
        parts.append(f"resized to {intake.resize} on the longer side")
    return ", ".join(parts)


def _masks(classes: Classes, legend: Legend) -> str:
    codes = [code for code, label in zip(legend.codes, legend.labels, strict=True) if label != VOID]
    values = ", ".join(map(spell, codes[:_LISTED])) + ", ..." * (len(codes) > _LISTED)
    text = {
        "classes": f"{len(classes)} classes, with the values {values}",
        "instances": "instance ids, read as foreground and background",
        "scribbles": f"scribbles with the values {values}; 0 is unlabelled",
    }[classes.meaning]
    void = [code for code in legend.codes if code and code not in codes]
    text += "".join(f"; {code} is void and left out" for code in void)
    return text + "; soft edges and JPEG noise take the nearest" * (legend.others is None)


def _shares(train: Sequence[Seen], classes: Classes, legend: Legend) -> str:
    pixels = np.zeros(VOID + 1)
    for tally in (seen.tally for seen in train):
        pixels += np.bincount(legend.classify(tally.codes, tally.lossy), tally.pixels[0], VOID + 1)
    shares = 100 * pixels / pixels.sum()
    parts = [f"{name} {shares[at]:.3g}%" for at, name in enumerate(classes.names[:_LISTED])]
    if classes.names[0] != "background":
        parts[0] += " (the background)"
    parts += ["..."] * (len(classes) > _LISTED)
    parts += [f"left out {shares[VOID]:.3g}%"] * bool(pixels[VOID])
    return ", ".join(parts)


def _window(intake: Intake) -> str:
    window = intake.window
    spans = [
        f"{low:.5g} to {high:.5g}" + ", square root" * root
        for low, high, root in zip(window.low, window.high, window.root, strict=True)
    ]
    text = spans[0] if len(set(spans)) == 1 else "; ".join(spans)
    return text + "; brightness carries meaning" * any(b.meaningful for b in intake.brightness)
