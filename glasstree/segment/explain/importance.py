"""Which planes matter, by permutation importance (Breiman 2001) on a sample of pixels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evo.cascade import Cascade
from evo.sample import listed_taps
from evo.signals import SIGNALS
from evo.trees import Plane
from glasstree.report import charts
from glasstree.report.drawing import Drawing, column, flow
from glasstree.report.page import WIDTH
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.scene import Positions, Scene

_SAMPLE = 1024
_AT_ONCE = 32
_MOST_ROWS = 24
_ZOOM = 1.2


def importance(scene: Scene) -> dict[Plane, float]:
    """Each image plane's share. What a stage owes to the one before goes to that one's planes."""
    random = np.random.default_rng(0)
    present = np.flatnonzero(np.bincount(scene.labels.ravel()))
    each = -(-_SAMPLE // len(present))
    picks = [random.choice(np.flatnonzero(scene.labels == label), each) for label in present]
    rows, columns = np.divmod(random.permutation(np.concatenate(picks)), scene.area.columns)
    shares: dict[Plane, float] = {}
    for number, stage in enumerate(scene.cascade.stages):
        scored = scene.cut(scene.scored[number])[rows, columns]
        if not scored.any():
            break
        places = rows[scored] + scene.area.top, columns[scored] + scene.area.left
        effects = _effects(scene, number, *places)
        effects *= scored.mean() / (effects.sum() or 1)
        own = dict(zip(stage.planes, effects.tolist(), strict=True))
        owed = 1 - float(scored.mean())
        owed += sum(own.pop(plane) for plane in stage.planes if SIGNALS[plane.signal].staged)
        shares = {plane: own.get(plane, 0) + owed * shares.get(plane, 0) for plane in own | shares}
    return {plane: share for plane, share in shares.items() if share}


def _effects(scene: Scene, number: int, rows: Positions, columns: Positions) -> NDArray[np.float64]:
    """How far a stage's probabilities move when one plane's taps read another pixel's values.

    Each tap becomes a plane of its own, with a column for each pixel and a row for each trial.
    """
    stage = scene.cascade.stages[number]
    used, inputs = np.unique(stage.inputs, return_inverse=True)
    effects = np.zeros(len(stage.planes))
    if not stage.weights.any():
        return effects
    live = np.isin(used, stage.inputs[stage.weights != 0])
    values = np.zeros((len(used), len(rows)), np.int8)
    values[live] = [scene.tap(number, tap, rows, columns) for tap in used[live]]
    flat = replace(stage, taps=listed_taps(len(used)), inputs=inputs.astype(np.int16))
    owners = stage.taps[used, 0]
    planes = np.unique(owners[live])
    for batch in np.array_split(planes, -(-len(planes) // _AT_ONCE)):
        trials = values[:, None].repeat(len(batch) + 1, 1)
        for trial, plane in enumerate(batch):
            trials[owners == plane, trial] = np.roll(values[owners == plane], 1, 1)
        chances = Cascade.probabilities(scene.backend.scores(list(trials), flat))
        effects[batch] = np.abs(chances[:, :-1] - chances[:, -1:]).sum(0).mean(1)
    return effects


def importance_drawing(shares: Mapping[Plane, float], names: Names) -> Drawing:
    def totals(name: Callable[[Plane], str]) -> dict[str, float]:
        sums: Counter[str] = Counter()
        for plane, share in shares.items():
            sums.update({name(plane): share})
        return dict(sums.most_common(_MOST_ROWS))

    signals = totals(lambda plane: names.signal(plane, 0))
    scales = sorted({plane.scale for plane in shares})
    order = list(signals)
    table = np.zeros((len(order), len(scales)))
    for plane, share in shares.items():
        if (name := names.signal(plane, 0)) in signals:
            table[order.index(name), scales.index(plane.scale)] += share
    cells = [[charts.percent(share) if share else "" for share in line] for line in table]
    header = [f"{scale} px" for scale in scales]
    by_scale = totals(lambda plane: f"{plane.scale} px")
    bars = {"Scales": {name: by_scale[name] for name in header}}
    if len(sources := totals(names.source)) > 1:
        bars = {"Channels": sources} | bars
    parts = [
        charts.titled(
            "Planes, scale by scale", charts.shaded(order, header, table / table.max(), cells), 200
        ),
        column([charts.titled(title, charts.bars(each)) for title, each in bars.items()], 18),
    ]
    return flow(parts, WIDTH / _ZOOM, 50, 20).scaled(_ZOOM)
