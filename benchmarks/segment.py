"""Segmentation beside its peers. Each SET is a folder with train/ and test/, images/ and masks/.

    python -m benchmarks.segment TABLE SET... [--seeds 0 1 2] [--shrink NAME=2.5] [--keep DIR]

default    the default preset, the forest and the U-Net: F1, time, speed and size
race       the time to the forest's F1, against the forest's training time
scribbles  budget=10 and the forest, on scribbles over 1% of three images
readable   one small tree, and DE's share of it against gradient seeds given equal time
ablation   the default with one part left out at a time, in short runs
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.peers import Forest, UNet
from benchmarks.tables import head, row
from evo.metrics import confusion, f1
from evo.source import VOID, Image, Labels
from evo.trees import NAT
from glasstree import Segmenter
from glasstree.segment.dataset import open_dataset


class Trial(NamedTuple):
    model: Any
    f1: float
    seconds: float
    speed: float
    """Megapixels a second, over the test images as arrays: the best of a second's runs."""


def arrays(images: Sequence[Image]) -> list[np.ndarray]:
    return [np.moveaxis(image, 0, -1).squeeze() for image in images]


class DataSet:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.name, self.options = folder, folder.name, options
        data = open_dataset(folder)
        self.classes = data.train.classes
        self.train, self.test = (
            tuple(zip(*map(part.read, range(len(part.shapes))), strict=True))
            for part in (data.train, data.test)
        )

    def trial(self, fit: Callable[[], Any], predict: Callable[[Any], Sequence[Labels]]) -> Trial:
        start = time.perf_counter()
        model, fitted, times = fit(), time.perf_counter(), []
        while sum(times) < 1:
            began = time.perf_counter()
            predicted, masks = predict(model), self.test[1]
            times.append(time.perf_counter() - began)
        speed = sum(mask.size for mask in masks) / 1e6 / min(times)
        counts = sum(confusion(*pair, self.classes) for pair in zip(masks, predicted, strict=True))
        return Trial(model, float(f1(counts)), fitted - start, speed)

    def peer(self, fit: Callable[[], Any]) -> Trial:
        return self.trial(fit, lambda model: [model.predict(image) for image in self.test[0]])

    @cached_property
    def forest(self) -> Trial:
        return self.peer(lambda: Forest().fit(*self.train, seed=0))

    def predict(self, model: Segmenter) -> list[Labels]:
        index = np.zeros(256, np.uint8)
        index[list(model.classes_.values)] = range(self.classes)
        return [index[mask] for mask in model.predict(arrays(self.test[0]))]

    def ours(self, train: Any = None, **settings: Any) -> Trial:
        """Fit through the public estimator, on the arrays that the peers get."""
        images, masks = train or self.train
        model = Segmenter(**{"device": self.options.device, "labels": "classes", **settings})
        return self.trial(lambda: model.fit(arrays(images), list(masks)), self.predict)

    def seeds(self, **settings: Any) -> list[Trial]:
        return [self.ours(seed=seed, **settings) for seed in self.options.seeds]


def mean(trials: Sequence[Trial], field: str = "f1") -> float:
    return float(np.mean([getattr(trial, field) for trial in trials]))


def default(sets: Sequence[DataSet]) -> None:
    head("Set", "Forest", "U-Net", "Ours", "By seed", "Training, s", "Our KB", "Forest's MB")
    speeds = []
    for data in sets:
        options, trials = data.options, data.seeds()
        with tempfile.TemporaryDirectory() as scratch:
            paths = [
                Path(options.keep or scratch, f"{data.name}{s}.glasstree") for s in options.seeds
            ]
            for trial, path in zip(trials, paths, strict=True):
                trial.model.save(path)
            size = max(path.stat().st_size for path in paths)
        torch.manual_seed(0)
        shrink = float(dict(pair.split("=") for pair in options.shrink).get(data.name, 1))
        net, forest = UNet(len(data.train[0][0]), data.classes, shrink), data.forest
        unet = data.peer(partial(net.fit, *data.train, options.unet_seconds))
        scores = (f"{score:.3f}" for score in (forest.f1, unet.f1))
        each = ", ".join(f"{trial.f1:.3f}" for trial in trials)
        sizes = f"{size / 1e3:.0f}", f"{forest.model.size() / 1e6:.0f}"
        seconds = f"{mean(trials, 'seconds'):.0f}"
        row(data.name, *scores, f"{mean(trials):.4f}", each, seconds, *sizes)
        ours = mean(trials, "speed")
        ratios = [(f"{peer.speed:.2f}", f"{ours / peer.speed:.1f}×") for peer in (forest, unet)]
        sure = ", ".join(str(trial.model.cascade_.sure // NAT or "none") for trial in trials)
        speeds.append([data.name, f"{ours:.2f}", *ratios[0], *ratios[1], sure])
    head("Set", "Ours, Mpx/s", "Forest", "Ratio", "U-Net", "Ratio", "Sure from, nats")
    for cells in speeds:
        row(*cells)


def race(sets: Sequence[DataSet]) -> None:
    head("Set", "Forest F1", "Forest, s", "Our F1", "Ours, s", "Share of its time")
    for data in sets:
        forest = data.forest
        for share in (0.2, 0.48, 0.8, 1.6):
            ours = data.ours(budget=share * forest.seconds)
            if ours.f1 >= forest.f1:
                break
        ratio = f"{ours.seconds / forest.seconds:.2f}" if ours.f1 >= forest.f1 else "not reached"
        figures = (
            f"{forest.f1:.3f}",
            f"{forest.seconds:.1f}",
            f"{ours.f1:.3f}",
            f"{ours.seconds:.1f}",
        )
        row(data.name, *figures, ratio)


def scribble(mask: Labels, rng: np.random.Generator) -> Labels:
    """Keep 1% of a mask, in thin strokes that the classes share equally. The rest is void."""
    kept, labels = np.full_like(mask, VOID), np.unique(mask[mask != VOID])
    steps = np.arange(max(5, min(mask.shape) // 12))[:, None]
    for label in labels:
        places = np.argwhere(mask == label)
        while np.count_nonzero(kept == label) < min(len(places), mask.size / 100 / len(labels)):
            angle = rng.uniform(0, 2 * np.pi)
            line = np.rint(rng.choice(places) + steps * [np.sin(angle), np.cos(angle)]).astype(int)
            rows, columns = line.clip(0, np.subtract(mask.shape, 1)).T
            inside = np.logical_and.accumulate(mask[rows, columns] == label)
            kept[rows[inside], columns[inside]] = label
    return kept


def scribbles(sets: Sequence[DataSet]) -> None:
    head("Set", "Forest F1", "Our F1", "Ours, s")
    for data in sets:
        forests, ours = [], []
        for seed in data.options.seeds:
            rng = np.random.default_rng(seed)
            chosen = rng.choice(len(data.train[0]), 3, replace=False)
            images = [data.train[0][index] for index in chosen]
            masks = [scribble(data.train[1][index], rng) for index in chosen]
            forests.append(data.peer(lambda: Forest().fit(images, masks, 0)))  # noqa: B023
            painted = [mask + np.uint8(1) for mask in masks]
            ours.append(data.ours((images, painted), labels="scribbles", budget=10, seed=seed))
        row(data.name, f"{mean(forests):.3f}", f"{mean(ours):.3f}", f"{mean(ours, 'seconds'):.1f}")


def readable(sets: Sequence[DataSet]) -> None:
    """A control is pruned, refitted and has its threshold fitted, like any stage."""
    titles = "Seed", "Longer seed", "Best of restarts", "With DE", "DE's share"
    head("Set", *titles, "Nodes", "Taps", "Seconds: DE, longer, restarts")
    for data in sets:
        evolved, short = data.seeds(preset="readable"), data.seeds(preset="readable", rounds=0)
        longer, restarted, spent = [], [], []
        for seed, tree, first in zip(data.options.seeds, evolved, short, strict=True):
            alone = {"preset": "readable", "rounds": 0, "seed": seed}
            fixed = data.ours(**alone, steps=10).seconds
            steps = round(
                first.model.settings.steps * (tree.seconds - fixed) / (first.seconds - fixed)
            )
            longer.append(data.ours(**alone, steps=steps, pixels=max(400_000, 20 * steps)))
            tries = [first]
            while sum(trial.seconds for trial in tries) < tree.seconds:
                tries.append(data.ours(**alone | {"seed": seed + 100 * len(tries)}))
            restarted.append(max(tries, key=lambda trial: trial.model.validation_["f1"]))
            spent.append([tree.seconds, longer[-1].seconds, sum(trial.seconds for trial in tries)])
        *controls, ours = map(mean, (short, longer, restarted, evolved))
        stages = [trial.model.cascade_.stages[0] for trial in evolved]
        nodes = max(len(stage.biases) for stage in stages)
        taps = max(np.count_nonzero(stage.weights, axis=1).max() for stage in stages)
        figures = (*(f"{score:.3f}" for score in (*controls, ours)), f"{ours - max(controls):+.3f}")
        row(data.name, *figures, nodes, taps, ", ".join(f"{s:.0f}" for s in np.mean(spent, 0)))


def ablation(sets: Sequence[DataSet]) -> None:
    short = {"stages": 3, "trees": 4, "steps": 400, "pixels": 150_000, "repeats": 1}
    changes: dict[str, dict[str, Any]] = {
        "Nothing left out": {},
        "Planes: scale 1 alone, no position": {"scale": 1, "position": False},
        "Seed: 10 steps": {"steps": 10},
        "DE": {"rounds": 0},
        "Windowing": {"window": False},
        "Cascade: one stage": {"stages": 1},
        "Pruning": {"prune": False},
    }
    head("Left out", *(f"{data.name}: F1, s, taps" for data in sets))
    for name, change in changes.items():
        cells = []
        for data in sets:
            trials = data.seeds(**short | change)
            taps = sum(np.count_nonzero(stage.weights) for stage in trials[0].model.cascade_.stages)
            cells.append(f"{mean(trials):.3f}, {mean(trials, 'seconds'):.0f}, {taps:,}")
        row(name, *cells)


def main() -> None:
    tables = {table.__name__: table for table in (default, race, scribbles, readable, ablation)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", help="one or more, with commas between")
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--shrink", nargs="*", default=[], help="for the U-Net, by set")
    parser.add_argument("--unet-seconds", type=float, default=120)
    parser.add_argument("--keep", type=Path, help="a folder for the default models")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    sets = [DataSet(folder, options) for folder in options.sets]
    warming = [part[:1] for part in sets[0].train]
    sets[0].ours(warming, stages=2, trees=2, steps=10, pixels=2000, generations=1, repeats=1)
    for name in options.tables.split(","):
        tables[name](sets)


if __name__ == "__main__":
    main()
