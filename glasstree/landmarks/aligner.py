"""The estimator that locates landmarks."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from cluster import allocation
from cluster.local import local_share
from cluster.train import forest_demand, train_on
from glasstree.contracts import Batch, Scores
from glasstree.errors import InputError
from glasstree.estimator import Estimator
from glasstree.forests.images import Indices, Separate, Step, is_single, separate
from glasstree.forests.intake import Intake
from glasstree.images.reading import is_path
from glasstree.landmarks import dataset
from glasstree.landmarks.batch import PredictOptions, predict_batch
from glasstree.landmarks.boxes import WHOLE, boxes_for
from glasstree.landmarks.dataset import Dataset
from glasstree.landmarks.labelled import Labelled
from glasstree.landmarks.points import Points
from glasstree.landmarks.scores import summarise
from glasstree.landmarks.settings import PRESETS, Settings
from glasstree.landmarks.views import Crops, Frame, Viewer
from glasstree.modelfile import Header
from ndf.progress import Run, State

if TYPE_CHECKING:
    from torch import Tensor

    from cluster.plan import Demand, Share
    from ndf.landmarks.model import Cascade

log = logging.getLogger(__name__)

_ROUTED, _BINS = 128, 20
"""So many training images are counted in the histograms of routing, in so many bins."""


class Aligner(Estimator[Settings, Dataset]):
    """A cascade of neural decision forests that locates the landmarks of one object in an image.

    Images are given as to a `Classifier`. Points are (landmarks, 2 or 3) for each: x and y, from 0
    at the centre of the first pixel, and perhaps a depth in pixels. An image is a crop round its
    object, unless `boxes` has left, top, right and bottom for each, or names a CSV file of them.
    """

    kind = "landmarks"
    metric = "nme"
    lower_is_better = True
    presets = PRESETS
    predict_options = PredictOptions()

    intake_: Intake
    axes_: str | None
    margin_: float
    """Above zero if it was trained with boxes."""
    cascade_: Cascade
    routing_: NDArray[np.int64]
    """(stages, bins): a histogram of the nodes' probabilities of going left, on training images."""

    def fit(self, images: Any, points: Any = None, boxes: Any = None) -> Self:
        """Learn from images and their points, or from the path or name of a data set."""
        settings = self.settings
        boxes = settings.boxes if boxes is None else boxes
        if points is None and is_path(images):
            data = dataset.for_training([Path(images)], settings, boxes)
        else:
            labelled = Labelled.of(separate(images, settings.axes), points).boxed(boxes)
            data = dataset.check(labelled, None, settings.size)
        log.info("%s", data.description)
        return self._fit(data)

    def predict(self, images: Any, boxes: Any = None) -> Points:
        """(images, landmarks, dimensions), or (landmarks, dimensions) for one image."""
        points: Points = self.trace(images, boxes)[-1]
        return points

    def trace(self, images: Any, boxes: Any = None) -> Points:
        """As `predict`, along a new first axis: the first shape, then the one after each stage."""
        shapes, _ = self.follow(self.open(images, boxes))
        return shapes[:, 0] if self._is_single(images) else shapes

    def score(self, images: Any, points: Any = None, boxes: Any = None) -> float:
        """Minus the NME, so that higher is better. Of a data set, its test part is scored."""
        self._check_fitted()
        if points is None and is_path(images):
            return -float(self.evaluate(Path(images), boxes=boxes)["nme"])
        labelled = Labelled.of(separate(images, self.axes_), points)
        return -float(self._score(self._boxed(labelled, boxes))["nme"])

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.intake_, self.cascade_.layout.size, self.margin_)

    def open(self, images: Any, boxes: Any = None) -> Crops:
        """One image or several, with their names and boxes."""
        self.check_boxes(boxes)
        single = self._is_single(images)
        found = Separate([images], self.axes_) if single else separate(images, self.axes_)
        return Crops(found, boxes_for(found, boxes))

    def check_boxes(self, boxes: Any) -> None:
        """A model finds objects only where they lie in its views as they did in training."""
        self._check_fitted()
        if self.margin_ and boxes is None:
            raise InputError(
                "this model was trained with boxes, so it needs one for each image. Give "
                f"boxes=FILE.csv, or boxes={WHOLE} if the images are cropped to such boxes."
            )
        if not self.margin_ and boxes is not None and not (is_path(boxes) and boxes == WHOLE):
            span = np.ptp(self.cascade_.first[:, :2].numpy(force=True), 0).max() / self.viewer.size
            log.warning(
                "This model was trained on whole images, so each box is taken for such an image. "
                "The landmarks should span about %.0f%% of its longer side.",
                100 * span,
            )

    def follow(self, crops: Crops, notice: Step[None] | None = None) -> tuple[Points, list[Frame]]:
        """Return the shapes (stages + 1, images, landmarks, dimensions), and the views' frames."""
        traces, frames = [], list[Frame]()
        for views, places in self.batches(crops, np.arange(len(crops)), notice):
            shapes = self.cascade_.trace(views).numpy(force=True)
            traces += [frame.to_image(shapes[:, at]) for at, frame in enumerate(places)]
            frames += places
        return np.stack(traces, 1), frames

    def batches(
        self, crops: Crops, indices: Indices, notice: Step[None] | None = None
    ) -> Iterator[tuple[Tensor, Sequence[Frame]]]:
        """Views, on the device that this moves the cascade to."""
        import torch

        from ndf.team import choose_device

        device = choose_device(self.device)
        count = self.cascade_.to(device).images_at_once
        # Once it has freed so large a block, glibc keeps a batch's memory for the next.
        np.empty(32_000_000, np.uint8)
        waiting = self.viewer.views(crops, indices, notice)
        while chunk := list(islice(waiting, count)):
            views, frames = zip(*chunk, strict=True)
            yield torch.from_numpy(np.stack(views)).to(device), frames

    def survey(self, *paths: str | Path) -> Dataset:
        return dataset.for_training(paths, self.settings, self.settings.boxes)

    def survey_key(self) -> Hashable:
        return self.settings.axes, self.settings.boxes, self.settings.size

    def demand(self, data: Dataset) -> Demand:
        images, landmarks, dimensions = data.train.points.shape
        channels = data.source.shape[0]
        self.settings.check(channels, landmarks, dimensions, images, allocation.memory())
        return forest_demand(self.basics.device)

    def train(self, data: Dataset, run: Run, share: Share | None = None) -> None:
        from ndf.landmarks.train import train

        source, settings = data.source, self.settings
        work = partial(train, source, settings)
        trained = train_on(share or local_share(self.demand(data)), work, run)
        self.cascade_, self.axes_ = trained.layout.rebuild(trained.weights), settings.axes
        self.intake_, self.margin_ = source.viewer.intake, source.viewer.margin
        self.routing_, self.validation_ = self._count_routing(source.crops), None
        if len(held_out := trained.held_out):
            true = source.points[held_out]
            self.validation_ = summarise(trained.shapes, true, source.crops.images, held_out)

    def test(self, data: Dataset) -> Scores | None:
        return self._score(data.test) if data.test else None

    def evaluate(self, *paths: str | Path, boxes: Any = None) -> Scores:
        self._check_fitted()
        return self._score(self._boxed(dataset.for_scoring(paths, self.axes_), boxes))

    def predict_files(self, batch: Batch, options: PredictOptions) -> list[str]:
        return predict_batch(self, batch, options)

    def save(self, path: str | Path) -> None:
        """Write the model file, without the path of the training images' boxes."""
        bare = copy(self)
        bare._changes = {key: value for key, value in self._changes.items() if key != "boxes"}
        Estimator.save(bare, path)

    def _boxed(self, labelled: Labelled, boxes: Any) -> Labelled:
        boxes = self._changes.get("boxes") if boxes is None else boxes
        self.check_boxes(boxes)
        return labelled.boxed(boxes)

    def _score(self, labelled: Labelled) -> Scores:
        labelled.check_form(tuple(self.cascade_.first.shape), "the model")
        shapes, frames = self.follow(labelled.crops)
        labelled.check_places(frames)
        return summarise(shapes, labelled.points, labelled.crops.images, np.arange(len(frames)))

    def _is_single(self, images: Any) -> bool:
        return is_single(images, self.axes_, self.intake_.channels, self.viewer.size)

    def _count_routing(self, crops: Crops) -> NDArray[np.int64]:
        from ndf.landmarks.decisions import routing

        sample = np.arange(0, len(crops), -(-len(crops) // _ROUTED))
        counts = [
            [np.histogram(s, _BINS, (0, 1))[0] for s in routing(self.cascade_, views)]
            for views, _ in self.batches(crops, sample)
        ]
        return np.asarray(np.sum(counts, 0), np.int64)

    def _state(self) -> tuple[Header, State]:
        from ndf.weights import to_arrays

        header = {
            "intake": asdict(self.intake_),
            "axes": self.axes_,
            "margin": self.margin_,
            "layout": asdict(self.cascade_.layout),
        }
        return header, to_arrays(self.cascade_.state_dict(), "cascade/") | {
            "routing": self.routing_
        }

    def _restore(self, header: Header, arrays: State) -> None:
        from ndf.landmarks.model import Layout
        from ndf.weights import below

        layout = Layout(**header["layout"])
        self.cascade_, self.routing_ = layout.rebuild(below(arrays, "cascade/")), arrays["routing"]
        self.intake_, self.margin_ = Intake.from_header(header["intake"]), float(header["margin"])
        self.axes_ = header["axes"] and str(header["axes"])
        if self.intake_.channels != layout.channels or not 0 <= self.margin_ <= 1:
            raise ValueError("its channels or its margin do not fit its layers")
        if self.routing_.shape != (len(self.cascade_.stages), _BINS):
            raise ValueError("its histograms do not fit its stages")
