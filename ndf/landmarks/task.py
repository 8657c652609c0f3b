"""One stage as the training loop sees it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ndf import team
from ndf.landmarks.errors import errors
from ndf.landmarks.geometry import carry, inverse, shrink
from ndf.landmarks.model import Cascade
from ndf.landmarks.settings import LandmarkSettings
from ndf.landmarks.stage import Stage, distance
from ndf.landmarks.starts import Starts
from ndf.loop import Validation
from ndf.storage import room

_LOCAL = 3.0
"""The weight of the patches' own loss. It gives the shared layers a lesson per patch."""


@dataclass(frozen=True)
class Held:
    """One worker's images with their true shapes."""

    views: Tensor
    points: Tensor


def _shrunk(cascade: Cascade, views: Tensor, pooling: int) -> Iterator[Tensor]:
    for batch in views.split(cascade.images_at_once):
        yield shrink(batch.to(cascade.first.device), pooling)


class Updates:
    """Trains a cascade's last stage on what the stages before it have left to do."""

    def __init__(
        self,
        cascade: Cascade,
        views: Tensor,
        starts: Starts,
        held_out: Held,
        before: Tensor,
        settings: LandmarkSettings,
        images: int,
    ) -> None:
        """before: the held-out images' shapes so far. images: how many all workers train on."""
        self.cascade, self.starts, self.settings = cascade, starts, settings
        self.held_out, self.before = held_out, before
        self.model: Stage = cascade.stages[-1]
        self.epochs = settings.epochs_for(images)
        # Batch norm needs two shapes from each worker.
        shapes = images * settings.starts_for(images)
        self.steps = max(1, shapes // max(settings.batch, 2 * team.size() + 1))
        self.images = views
        if (pooling := self.model.pooling) > 1:
            side = views.shape[2] // pooling
            self.images = room((*views.shape[:2], side, side), cascade.first.device)
            parts = self.images.split(cascade.images_at_once)
            for part, batch in zip(parts, _shrunk(cascade, views, pooling), strict=True):
                part.copy_(batch.round_())

    def losses(self, epoch: int) -> Iterator[Tensor]:
        cascade, stage, device = self.cascade, self.model, self.cascade.first.device
        strength = shaking(len(cascade.stages) - 1)
        order, others = (torch.randperm(len(self.starts), device=device) for _ in range(2))
        batches = zip(order.tensor_split(self.steps), others.tensor_split(self.steps), strict=True)
        for step, (rows, other) in enumerate(batches, epoch * self.steps):
            batch = self.starts[rows].shaken(self.starts[other], strength)
            pose = cascade.pose(batch.shapes)
            targets = carry(batch.true - batch.shapes, inverse(pose.frames)) / stage.unit
            readings = stage.read(batch.patches(cascade, stage, self.images, pose))
            features = stage.features(readings, pose.form)
            # The leaves remember the last tenth of the steps: the routing slows as it settles.
            keep = 1 - 1 / (10 + step / 10)
            local = distance(readings[..., :2] - targets[:, cascade.anchors, :2])
            yield stage.forest.learn(features, targets.flatten(1), keep=keep) + _LOCAL * local

    @torch.no_grad()
    def after(self) -> Tensor:
        """The held-out images' shapes after this stage, as prediction would find them."""
        cascade, stage = self.cascade, self.model
        if not len(self.before):
            return self.before
        images = _shrunk(cascade, self.held_out.views, stage.pooling)
        batches = zip(images, self.before.split(cascade.images_at_once), strict=True)
        last = len(cascade.stages) == self.settings.stages
        return torch.cat([cascade.step(stage, *batch, last) for batch in batches])

    def validate(self) -> Validation | None:
        return self.judge(self.after())

    def judge(self, after: Tensor) -> Validation | None:
        shapes, true = (team.gather(x).cpu().numpy() for x in (after, self.held_out.points))
        if not len(true):
            return None
        percent = errors(shapes, true)
        nme = float(percent.mean())
        return Validation(-nme, 2 * nme / len(true) ** 0.5, {"validation_nme": nme})

    @torch.no_grad()
    def moved_starts(self) -> Starts:
        cascade, stage, moved = self.cascade, self.model, []
        everything = torch.arange(len(self.starts), device=cascade.first.device)
        for rows in everything.split(2 * cascade.images_at_once):
            batch = self.starts[rows]
            pose = cascade.pose(batch.shapes)
            patches = batch.patches(cascade, stage, self.images, pose)
            moved.append(batch.shapes + cascade.update(stage, patches, pose))
        return replace(self.starts, shapes=torch.cat(moved))


def shaking(index: int) -> float:
    """The strength of `Starts.shaken` in a stage. It grows as the cascade learns its images."""
    return min(2.0, 0.3 + 0.5 * index)
