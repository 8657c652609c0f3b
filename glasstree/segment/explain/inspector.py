"""What the page needs to redo the arithmetic of any pixel in a crop."""

import base64
import json
import zlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from evo.signals import SIGNALS
from evo.trees import NAT
from glasstree.report import colours
from glasstree.report.drawing import data_uri
from glasstree.report.page import Widget
from glasstree.segment.explain import maps
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.outline import Outline
from glasstree.segment.explain.scene import Area, Scene
from glasstree.segment.explain.subjects import Subject

_LEAST_SIDE = 16
_CONTEXT = 96
"""The image is shown so far round the crop, for the taps that lie outside it."""


def inspector(
    subject: Subject, outlines: Sequence[Outline], crop: Area, start: tuple[int, int], room: int
) -> tuple[Widget, Area]:
    """Return the widget and its crop, which shrinks towards `start` to fit so many bytes."""
    while True:
        data = _arithmetic(subject.scene, outlines, crop) | _looks(subject, outlines[0].names, crop)
        size, side = len(json.dumps(data, separators=(",", ":"))), max(crop[2:])
        if size <= room or side <= _LEAST_SIDE:
            return Widget("inspector", data | {"start": start}), crop
        crop = crop.round(*start, max(_LEAST_SIDE, int(0.95 * side * (room / size) ** 0.7)))


def _looks(subject: Subject, names: Names, crop: Area) -> dict[str, Any]:
    scene, context = subject.scene, crop.grown(_CONTEXT, subject.scene.tile)
    grey = colours.as_rgb(scene.cut(scene.image, context), False)[..., 0]
    views = maps.layers(scene, crop, subject.truth, names)
    return {
        "shape": scene.shape,
        "native": subject.view.native,
        "crop": crop,
        "classes": list(zip(names.classes, names.fills, strict=True)),
        "layers": [[title, data_uri(Image.fromarray(view))] for title, view in views.items()],
        "context": {"area": context, "picture": data_uri(Image.fromarray(grey))},
    }


def _arithmetic(scene: Scene, outlines: Sequence[Outline], crop: Area) -> dict[str, Any]:
    """The nodes that the crop's pixels reach, and as much of each plane as they read."""
    stages = []
    keys: dict[Hashable, int] = {}
    planes: list[dict[str, Any]] = []
    pixels, margins = [], []
    for number, outline in enumerate(outlines):
        stage = outline.stage
        counts = np.bincount(scene.leaves(number, crop).ravel(), minlength=len(stage.values))
        nodes = np.flatnonzero(outline.gather(counts)[: len(stage.biases)])
        taps = {}
        for tap in np.unique(stage.inputs[nodes][stage.weights[nodes] != 0]).tolist():
            index, down, across = stage.taps[tap].tolist()
            plane = stage.planes[index]
            staged = SIGNALS[plane.signal].staged
            at = keys.setdefault((plane, number * staged), len(keys))
            if at == len(planes):
                name = outline.names.signal(plane, number)
                planes.append({"name": name, "scale": plane.scale, "staged": staged})
                pixels.append(scene.planes[number][index])
                margins.append(0)
            margins[at] = max(margins[at], abs(down), abs(across))
            taps[tap] = at, down, across
        rows = zip(
            *(
                each[nodes].tolist()
                for each in (stage.children, stage.biases, stage.inputs, stage.weights)
            ),
            strict=True,
        )
        leaves = np.flatnonzero(counts)
        stages.append(
            {
                "roots": stage.roots.tolist(),
                "offsets": stage.offsets.tolist(),
                "taps": taps,
                "nodes": dict(zip(nodes.tolist(), rows, strict=True)),
                "leaves": dict(zip(leaves.tolist(), stage.values[leaves].tolist(), strict=True)),
            }
        )
    # Not as pictures: browsers that guard against fingerprinting add noise to what a canvas reads.
    packer, packed = zlib.compressobj(strategy=zlib.Z_RLE), []
    for facts, values, margin in zip(planes, pixels, margins, strict=True):
        facts["area"] = crop.grown(margin, scene.tile)
        steps = np.diff(scene.cut(values, facts["area"]).ravel(), prepend=np.int8(0))
        packed.append(packer.compress(steps.tobytes()))
    encoded = base64.b64encode(b"".join([*packed, packer.flush()])).decode()
    return {
        "stages": stages,
        "planes": planes,
        "steps": encoded,
        "nat": NAT,
        "sure": scene.cascade.sure,
    }
