"""One pixel's way through every tree, as JSON and as text. All numbering starts from 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from evo.cascade import Cascade
from evo.signals import SIGNALS
from evo.trees import NAT
from glasstree.report.charts import percent
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.scene import Scene

Facts = dict[str, Any]


def trace(scene: Scene, names: Names, row: int, column: int) -> list[Facts]:
    """Redo the arithmetic of each stage for one pixel, tap by tap, until one is sure."""
    stages = []
    for number, stage in enumerate(scene.cascade.stages):
        if not scene.scored[number][row - scene.tile.top, column - scene.tile.left]:
            break
        trees = []
        for tree, link in enumerate(stage.roots.tolist()):
            path = []
            while link >= 0:
                path.append(_step(scene, names, number, link, row, column))
                link = int(stage.children[link, int(path[-1]["goes"] == "right")])
            values = stage.values[~link].tolist()
            trees.append({"tree": tree + 1, "path": path, "leaf": ~link + 1, "values": values})
        scores = stage.offsets + np.sum([tree["values"] for tree in trees], 0, np.int32)
        stages.append(
            {
                "stage": number + 1,
                "label": names.classes[int(scores.argmax())],
                "probabilities": Cascade.probabilities(scores).tolist(),
                "scores": scores.tolist(),
                "offsets": stage.offsets.tolist(),
                "trees": trees,
            }
        )
    return stages


def _step(scene: Scene, names: Names, number: int, node: int, row: int, column: int) -> Facts:
    stage, taps = scene.cascade.stages[number], []
    for tap, weight in zip(stage.inputs[node].tolist(), stage.weights[node].tolist(), strict=True):
        if weight:
            index, *offset = stage.taps[tap].tolist()
            plane = stage.planes[index]
            value = int(scene.tap(number, tap, np.asarray(row), np.asarray(column)))
            taps.append(
                {
                    "plane": names.signal(plane, number),
                    "scale": plane.scale,
                    "offset": offset,
                    "value": value,
                    "weight": weight,
                    "contribution": value * weight,
                    "from_stage": number if SIGNALS[plane.signal].staged else None,
                }
            )
    taps.sort(key=lambda tap: -abs(tap["contribution"]))
    bias = int(stage.biases[node])
    total = bias + sum(tap["contribution"] for tap in taps)
    goes = "right" if total > 0 else "left"
    return {"node": node + 1, "taps": taps, "bias": bias, "sum": total, "goes": goes}


def in_words(facts: Facts) -> str:
    """Every tree's path, and the taps along the path that counts most in each stage."""
    where = f"Row {facts['row']}, column {facts['column']} of {facts['image']}"
    lines = [f"{where}: {facts['label']} ({percent(max(facts['probabilities']))})", *facts["notes"]]
    for stage in facts["stages"]:
        lines += _stage_lines(stage, facts["classes"])
    lines += ["", f"A sum above 0 goes right. A lead of {NAT} in the scores is odds of e to 1."]
    if any(len(stage["trees"]) > 1 for stage in facts["stages"]):
        lines.append("Add --json for the taps of every tree.")
    return "\n".join(lines)


def _stage_lines(stage: Facts, classes: list[str]) -> Iterator[str]:
    def by_class(values: list[int]) -> str:
        return ", ".join(f"{name} {value:+,}" for name, value in zip(classes, values, strict=True))

    yield f"\nStage {stage['stage']}: {stage['label']} ({percent(max(stage['probabilities']))})"
    yield f"  scores: {by_class(stage['scores'])}"
    yield f"  offsets: {by_class(stage['offsets'])}"
    for tree in stage["trees"]:
        steps = "".join(f"node {step['node']} > " for step in tree["path"])
        yield f"  tree {tree['tree']}: {steps}leaf {tree['leaf']}: {by_class(tree['values'])}"
    first, second = np.argsort(np.negative(stage["scores"]), kind="stable")[:2]
    tree = max(stage["trees"], key=lambda tree: tree["values"][first] - tree["values"][second])
    for step in tree["path"]:
        width = max((len(tap["plane"]) for tap in step["taps"]), default=5)
        line = f"    {{:<{width}}} {{:>6}} {{:>10}} {{:>6}} {{:>7}} {{:>13}}".format
        yield f"\n  Tree {tree['tree']}, node {step['node']} goes {step['goes']}"
        yield line("plane", "scale", "offset", "value", "weight", "contribution")
        for tap in step["taps"]:
            numbers = (f"{tap[key]:+,}" for key in ("value", "weight", "contribution"))
            yield line(tap["plane"], tap["scale"], "{},{}".format(*tap["offset"]), *numbers)
        for key in ("bias", "sum"):
            yield line(key, "", "", "", "", f"{step[key]:+,}")
