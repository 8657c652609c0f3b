"""The estimator that gives each image a class."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from cluster import allocation
from cluster.local import local_share
from cluster.train import forest_demand, train_on
from glasstree.classify import dataset
from glasstree.classify.batch import PredictOptions, predict_batch
from glasstree.classify.dataset import Dataset, Part
from glasstree.classify.labelled import Found
from glasstree.classify.scores import summarise
from glasstree.classify.settings import PRESETS, Settings
from glasstree.contracts import Batch, Scores
from glasstree.errors import InputError
from glasstree.estimator import Estimator
from glasstree.forests.images import Images, Separate, Step, is_single, several
from glasstree.forests.intake import Intake
from glasstree.images.reading import is_path
from glasstree.modelfile import Header
from ndf.progress import Run, State

if TYPE_CHECKING:
    from torch import Tensor, nn

    from cluster.plan import Demand, Share
    from ndf.classify.model import ImageForest
    from ndf.classify.outline import Census, Node
    from ndf.classify.verdicts import Decisions, Verdicts

log = logging.getLogger(__name__)


class Classifier(Estimator[Settings, Dataset]):
    """A neural decision forest that gives each image a class.

    An image is a path, or an array of (rows, columns) or (rows, columns, channels). Several are a
    list, a folder, or an array with the images along its first axis.
    """

    kind = "classify"
    metric = "accuracy"
    presets = PRESETS
    predict_options = PredictOptions()

    classes_: NDArray[Any]
    intake_: Intake
    axes_: str | None
    network_: ImageForest
    census_: Census

    def fit(self, images: Any, labels: Any = None) -> Self:
        """Learn from images and their labels, or from the path or name of a data set."""
        if labels is None and is_path(images):
            data = self.survey(Path(images))
        else:
            data = dataset.check(
                Found(dataset.from_arrays(images, labels, self.settings.axes), None)
            )
        log.info("%s", data.description)
        return self._fit(data)

    def predict(self, images: Any) -> Any:
        """An array of labels, or one label for one image."""
        probabilities = self.predict_proba(images)
        return self.classes_[probabilities.argmax(-1)]

    def predict_proba(self, images: Any) -> NDArray[np.float32]:
        """(images, classes) in the order of `classes_`, or one such row for one image."""
        probabilities = self.verdicts(self.open(images)).probabilities
        return probabilities[0] if self._is_single(images) else probabilities

    def score(self, images: Any, labels: Any = None) -> float:
        """The accuracy, on data given as to `fit`: on its test part, if it has one."""
        if labels is None and is_path(images):
            return float(self.evaluate(Path(images))["accuracy"])
        self._check_fitted()
        part = dataset.index(dataset.from_arrays(images, labels, self.axes_), self.classes_)
        return float(self._score(part)["accuracy"])

    def decisions(self, images: Any, tree: int = 0) -> list[Decisions]:
        """Each image's most probable path through a tree, with a saliency map for each node."""
        from ndf.classify.verdicts import decide

        found = self.open(images)
        self._check_tree(tree)
        network = self._placed()
        count = max(1, network.images_at_once // network.layout.depth // 2)
        return [
            one for batch in self._batches(found, count) for one in decide(network, batch, tree)
        ]

    def tree(self, index: int = 0) -> Node:
        """The root of a pruned tree."""
        from ndf.classify.outline import outline

        self._check_tree(index)
        return outline(self.network_, self.census_, index)

    def module(self) -> nn.Module:
        """The model for PyTorch: float32 (N, C, H, W) in the files' units to probabilities."""
        from glasstree.classify.module import Pipeline

        self._check_fitted()
        return Pipeline(self.intake_.window, self.network_.cpu()).eval()

    def open(self, images: Any) -> Images:
        """One image or several, with their names."""
        self._check_fitted()
        single = self._is_single(images)
        return Separate([images], self.axes_) if single else several(images, self.axes_)

    def verdicts(self, images: Images, notice: Step[None] | None = None) -> Verdicts:
        """Classify opened images. `notice` is shown each one as it was read."""
        from ndf.classify.verdicts import Verdicts

        network = self._placed()
        batches = self._batches(images, network.images_at_once, notice)
        return Verdicts.join(Verdicts.of(network.forest, network.features(b)) for b in batches)

    def survey(self, *paths: str | Path) -> Dataset:
        return dataset.check(dataset.find(paths, self.settings.axes))

    def survey_key(self) -> Hashable:
        return self.settings.axes

    def demand(self, data: Dataset) -> Demand:
        settings = self.settings
        settings.check(data.intake.channels, len(data.classes), allocation.memory())
        return forest_demand(self.basics.device)

    def train(self, data: Dataset, run: Run, share: Share | None = None) -> None:
        from ndf.classify.train import train

        settings = self.settings
        work = partial(train, data.source(settings.longest_side), settings)
        trained = train_on(share or local_share(self.demand(data)), work, run)
        self.network_, self.census_ = trained.layout.rebuild(trained.weights), trained.census
        self.classes_, self.intake_, self.axes_ = data.classes, data.intake, settings.axes
        named = {label for tree in range(settings.trees) for label in self.tree(tree).classes}
        if lost := [str(name) for at, name in enumerate(data.classes) if at not in named]:
            log.warning("No leaf stands for %s. Add images or epochs.", ", ".join(lost))
        self.validation_ = None
        if len(trained.held_out):
            self.validation_ = summarise(
                trained.verdicts, data.train, trained.held_out, data.classes
            )

    def test(self, data: Dataset) -> Scores | None:
        return self._score(data.test) if data.test else None

    def evaluate(self, *paths: str | Path) -> Scores:
        self._check_fitted()
        found = dataset.find(paths, self.axes_)
        labelled = found.test or found.train
        assert labelled
        return self._score(dataset.index(labelled, self.classes_))

    def predict_files(self, batch: Batch, options: PredictOptions) -> list[str]:
        return predict_batch(self, batch, options)

    def _score(self, part: Part) -> Scores:
        everything = np.arange(len(part.labels))
        return summarise(self.verdicts(part.images), part, everything, self.classes_)

    def _is_single(self, images: Any) -> bool:
        channels, _, columns = self.network_.layout.shape
        return is_single(images, self.axes_, channels, columns)

    def _check_tree(self, tree: int) -> None:
        self._check_fitted()
        if tree not in range(trees := self.network_.layout.trees):
            raise InputError(f"there is no tree {tree}. Choose from 0 to {trees - 1}.")

    def _placed(self) -> ImageForest:
        from ndf.team import choose_device

        return self.network_.to(choose_device(self.device))

    def _batches(
        self, images: Images, count: int, notice: Step[None] | None = None
    ) -> Iterator[Tensor]:
        """The images as the network takes them, `count` at a time."""
        import torch

        def prepare(name: str, pixels: NDArray[Any]) -> Tensor:
            if notice:
                notice(name, pixels)
            ready = self.intake_.prepare(self.network_.layout.shape[1:], name, pixels)
            return torch.tensor(ready, dtype=torch.float32)

        waiting: list[Tensor] = []
        left = len(images)
        for chunk in images.map(prepare, np.arange(len(images))):
            waiting.extend(chunk)
            left -= len(chunk)
            while len(waiting) >= count or (waiting and not left):
                yield torch.stack(waiting[:count]).to(self.network_.colours.device)
                del waiting[:count]

    def _state(self) -> tuple[Header, State]:
        from ndf.weights import to_arrays

        header = {
            "classes": self.classes_.tolist(),
            "intake": asdict(self.intake_),
            "axes": self.axes_,
            "layout": asdict(self.network_.layout),
        }
        census = {f"census/{name}": array for name, array in vars(self.census_).items()}
        return header, to_arrays(self.network_.state_dict(), "network/") | census

    def _restore(self, header: Header, arrays: State) -> None:
        from ndf.classify.model import Layout
        from ndf.classify.outline import Census
        from ndf.weights import below

        layout = Layout(**header["layout"] | {"shape": tuple(header["layout"]["shape"])})
        self.network_ = layout.rebuild(below(arrays, "network/"))
        self.census_ = Census(**below(arrays, "census/"))
        self.classes_, self.intake_ = (
            np.array(header["classes"]),
            Intake.from_header(header["intake"]),
        )
        self.axes_ = header["axes"] and str(header["axes"])
        if self.classes_.shape != (layout.classes,) or self.intake_.channels != layout.shape[0]:
            raise ValueError("its classes or channels do not fit its layers")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
