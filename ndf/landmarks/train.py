"""Training a cascade from start to finish, as each worker does it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from ndf import team
from ndf.landmarks import first
from ndf.landmarks.checkpoints import StageCheckpoints
from ndf.landmarks.errors import errors
from ndf.landmarks.geometry import PATCH, carry, centred, inverse, radius
from ndf.landmarks.model import Cascade, Layout
from ndf.landmarks.settings import MAX_STAGES, LandmarkSettings
from ndf.landmarks.starts import Starts
from ndf.landmarks.task import Held, Updates, shaking
from ndf.loop import fit
from ndf.progress import Progress, Refusal, Report, Run, State
from ndf.randomness import seeded
from ndf.storage import Images, Indices, hold
from ndf.weights import to_arrays, to_tensors

_MOST_HELD_OUT, _FEWEST_TO_JUDGE = 500, 5


class Source(Images, Protocol):
    @property
    def points(self) -> NDArray[np.float32]:
        """(images, landmarks, dimensions), in the views' pixels."""


@dataclass(frozen=True)
class Trained:
    """A finished cascade, as plain values that can pass between processes."""

    layout: Layout
    weights: State
    held_out: Indices
    """The validation images."""
    shapes: NDArray[np.float32]
    """Their first shapes and those after each stage: (stages + 1, images, ...)."""


def train(source: Source, settings: LandmarkSettings, run: Run, device: torch.device) -> Trained:
    """Train the stages in turn, each from the weights of the one before.

    Every worker returns the same model.
    """
    whole = _split(len(source.points), settings.validation)
    if (images := len(whole[0])) < team.size():
        raise Refusal(
            f"{images} training images are too few for {team.size()} workers. "
            "Lower cluster.workers."
        )
    cascade, mirror = _stageless(source, whole[0], settings)
    cascade.to(device)
    parts = [part[team.rank() :: team.size()] for part in whole]
    own, held_out = (
        Held(hold(source, part, device, run.report), torch.tensor(source.points[part]).to(device))
        for part in parts
    )
    with seeded(run.seed, team.rank()):
        each = settings.starts_for(images)
        starts = Starts.draw(cascade, own.points, each, settings.rotate, mirror)
    place = StageCheckpoints(run.checkpoints, cascade)
    shapes = [cascade.first.expand(len(held_out.points), -1, -1)]
    for index in range(settings.stages):
        with seeded(run.seed, index):
            _add_stage(cascade, starts, place.spacings[index:])
        task = Updates(cascade, own.views, starts, held_out, shapes[-1], settings, images)
        if finished := place.finished(index):
            task.model.load_state_dict(to_tensors(finished))
            task.model.eval()
        else:
            report = partial(_report, run.report, index, task)
            spent = place.begin_stage()
            budget = run.budget and max(1e-9, run.budget - spent) / (settings.stages - index)
            fit(task, settings, Run(run.seed * MAX_STAGES + index, budget, report, place))
        shapes.append(task.after())
        if not finished and (validation := task.judge(shapes[-1])):
            done, metrics = (index + 1) / settings.stages, {"stage_nme": -validation.score}
            run.report(Progress(f"stage {index + 1}", index + 1, done, metrics))
        if index + 1 < settings.stages:
            starts = task.moved_starts()
    indices = team.gather(torch.tensor(parts[1], device=device)).cpu().numpy()
    trace = _gathered(shapes)
    if (worthy := _worthy(errors(trace, source.points[indices]))) < settings.stages:
        cascade.cut_back(worthy)
        with torch.no_grad():
            batches = held_out.views.split(cascade.images_at_once)
            trace = _gathered(torch.cat([cascade.trace(batch.to(device)) for batch in batches], 1))
    return Trained(cascade.layout, to_arrays(cascade.state_dict()), indices, trace)


def _gathered(shapes: Iterable[torch.Tensor]) -> NDArray[np.float32]:
    return np.stack([team.gather(shape).cpu().numpy() for shape in shapes])


def _worthy(percents: NDArray[np.float64]) -> int:
    """The most stages that leave the held-out images no worse than the best do, but for chance.

    percents: (stages + 1, images). A stage that a budget has starved can do harm.
    """
    stages, images = len(percents) - 1, percents.shape[1]
    if images < _FEWEST_TO_JUDGE:
        return stages
    excess = percents[1:] - percents[1 + percents[1:].mean(1).argmin()]
    return int(np.flatnonzero(excess.mean(1) <= 2 * excess.std(1) / images**0.5)[-1]) + 1


def _split(images: int, share: float) -> tuple[Indices, Indices]:
    """The images to train on and to hold out. No seed moves it, so that runs can be compared."""
    order = np.random.default_rng(0).permutation(images)
    held_out = min(math.ceil(share * images), images // 2 if images > 4 else 0, _MOST_HELD_OUT)
    return order[held_out:], order[:held_out]


def _stageless(source: Source, rows: Indices, settings: LandmarkSettings) -> tuple[Cascade, bool]:
    """Return a cascade that knows the mean shape, and whether mirror images are of use."""
    points = torch.tensor(source.points[rows])
    mean = first.mean_shape(points)
    twins = first.twins(mean, points) if settings.mirror and settings.rotate <= 45 else None
    anchors = first.anchors(mean, min(len(mean), settings.patches))
    mirror = twins is not None
    forest = settings.trees, settings.depth, mirror and settings.mirror_average
    (channels, size, _), (landmarks, dimensions) = source.shape, mean.shape
    cascade = Cascade(Layout(channels, size, landmarks, dimensions, len(anchors), *forest))
    cascade.first, cascade.anchors = mean, anchors
    cascade.twins = torch.arange(len(mean)) if twins is None else twins
    variety = (first.aligned(mean, points) - centred(mean)).square().mean().sqrt()
    cascade.variety = variety.maximum(0.05 * radius(mean))
    return cascade, mirror


def _add_stage(cascade: Cascade, starts: Starts, saved: list[float]) -> None:
    """Suit a new stage's patches and unit to the misses that are left, or to a checkpoint."""
    misses = carry(starts.true - starts.shapes, inverse(cascade.pose(starts.shapes).frames))
    total, count = team.total(
        torch.stack([misses.norm(dim=2).mean(1).sum(), misses.new_tensor(len(misses))])
    ).tolist()
    miss = max(total / count, 0.05)
    # A patch must hold the miss, and enough of the object to tell where it is.
    span = max(5 * miss, 3.5 * miss**0.6 * float(radius(cascade.first)) ** 0.4)
    stage = cascade.grow(saved[0] if saved else max(0.75, span / PATCH))
    if index := len(cascade.stages) - 1:
        stage.load_state_dict(cascade.stages[-2].state_dict())
    stage.unit.fill_(miss * math.hypot(1, shaking(index)))


def _report(report: Report, index: int, task: Updates, progress: Progress) -> None:
    done = (index + progress.done) / task.settings.stages
    report(
        Progress(f"stage {index + 1}", index * task.epochs + progress.step, done, progress.metrics)
    )
