"""A classification data set: found, checked, and ready to be read by workers."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasstree.classify import cifar, folders, idx, named
from glasstree.classify.labelled import Found, Labelled
from glasstree.errors import InputError, listed
from glasstree.forests.images import Images, Indices, several
from glasstree.forests.intake import Intake, digest, look_over
from glasstree.images.reading import ImageLike

MAX_CLASSES = 4096
_CLASSES_LISTED = 20


@dataclass(frozen=True)
class Part:
    """Images with their labels as indices into a list of classes."""

    images: Images
    labels: Indices

    def name(self, index: int) -> str:
        return self.images.name(index)

    def item(self, index: int) -> ImageLike:
        return self.images.item(index)


@dataclass(frozen=True)
class TrainingSource:
    """The training part as `ndf` reads it."""

    images: Images
    labels: Indices
    intake: Intake
    shape: tuple[int, int, int]

    def read(self, indices: Indices) -> Iterator[NDArray[np.uint8]]:
        for batch in self.images.map(partial(self.intake.prepare, self.shape[1:]), indices):
            yield batch if batch.dtype == np.uint8 else np.rint(batch).astype(np.uint8)


@dataclass(frozen=True)
class Dataset:
    train: Part
    test: Part | None
    classes: NDArray[Any]
    intake: Intake
    shape: tuple[int, int]
    """The training images' median size."""
    description: str
    fingerprint: str
    files: Sequence[Path]

    def source(self, longest_side: int) -> TrainingSource:
        scale = min(1, longest_side / max(self.shape))
        rows, columns = (max(1, round(side * scale)) for side in self.shape)
        shape = (self.intake.channels, rows, columns)
        return TrainingSource(self.train.images, self.train.labels, self.intake, shape)


def find(paths: Sequence[str | Path], axes: str | None) -> Found:
    """Recognise the data set in one folder, or fetch the one of that name."""
    if len(paths) != 1:
        raise InputError(f"a classifier's data is one folder, but {len(paths)} paths were given.")
    folder = Path(paths[0])
    if folder.is_dir():
        return idx.find(folder) or cifar.find(folder) or folders.find(folder, axes)
    if str(folder) in named.SETS and (found := named.SETS[str(folder)]()):
        return found
    raise InputError(
        f"{folder} is not a folder. Give one that holds a folder per class, IDX files or "
        f"CIFAR-10's batches, or one of the names {', '.join(named.SETS)}."
    )


def from_arrays(images: Any, labels: Any, axes: str | None) -> Labelled:
    found, labels = several(images, axes), np.asarray(labels)
    if labels.shape != (len(found),):
        raise InputError(
            f"there are {len(found)} images, but the labels have the shape {labels.shape}. "
            "Give one label for each image."
        )
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biufU" or (labels != labels).any():
        raise InputError("some labels are missing, or are neither numbers nor text. Remove them.")
    return Labelled(found, labels)


def index(labelled: Labelled, classes: NDArray[Any]) -> Part:
    """Match labels by their text, so that a folder `7` meets the class 7."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    places |= {str(name): place for name, place in places.items()}
    names, inverse = np.unique(labelled.labels, return_inverse=True)
    found = np.array([places.get(name, places.get(str(name), -1)) for name in names.tolist()])
    if (unknown := np.flatnonzero(found[inverse] < 0)).size:
        raise InputError(
            f"{labelled.images.name(unknown[0])} has the class {labelled.labels[unknown[0]]}, "
            "which is not among the training classes: "
            f"{listed(classes.tolist(), _CLASSES_LISTED)}. Rename it, or remove its images."
        )
    return Part(labelled.images, found[inverse])


def check(found: Found) -> Dataset:
    """Decode every image, and settle the classes and the intensity window on the training part."""
    if not found.train:
        raise InputError("the data has only a test part. Add its training part.")
    classes, counts = np.unique(found.train.labels, return_counts=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"training needs 2 to {MAX_CLASSES} classes, but the data has {len(classes)}: "
            f"{listed(classes.tolist(), _CLASSES_LISTED)}. "
            "Give the folder that holds one folder per class."
        )
    train, look = index(found.train, classes), look_over(found.train.images)
    test = index(found.test, classes) if found.test else None
    contents = hashlib.sha256(look.digest + train.labels.tobytes() + str(classes.tolist()).encode())
    if test:
        everything = np.arange(len(test.labels))
        digests = test.images.map(lambda *image: digest(look.intake.levels(*image)), everything)
        contents.update(b"".join(digests) + test.labels.tobytes())
    sizes = [f"{name} ({count:,})" for name, count in zip(classes.tolist(), counts, strict=True)]
    lines = [
        look.describe(len(train.labels), len(test.labels) if test else 0),
        f"Classes: {listed(sizes, _CLASSES_LISTED)}",
        look.describe_window(),
        found.note,
    ]
    files = [*found.train.files, *(found.test.files if found.test else ())]
    description, fingerprint = "\n".join(filter(None, lines)), contents.hexdigest()
    return Dataset(train, test, classes, look.intake, look.shape, description, fingerprint, files)
