"""Images with their true points, and the checks that those can be right."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasstree.errors import InputError, listed
from glasstree.forests.images import Separate
from glasstree.images.reading import is_path
from glasstree.landmarks import folders
from glasstree.landmarks.boxes import boxes_for
from glasstree.landmarks.points import Points, read_points
from glasstree.landmarks.text import FARTHEST
from glasstree.landmarks.views import Crops, Frame
from ndf.landmarks.errors import errors, normaliser

log = logging.getLogger(__name__)

_MARKS = (0, -1, -2)
"""x and y of a missing point, which tools write as 0 or −1 in files that count from 0 or 1."""


@dataclass(frozen=True)
class Labelled:
    crops: Crops
    points: Points
    """(images, landmarks, dimensions)"""
    names: Sequence[str]
    """What messages call each image's points."""
    files: Sequence[Path] = ()

    @classmethod
    def read(cls, part: folders.Folders, axes: str | None) -> "Labelled":
        images, files = folders.pair(part)
        names = [str(file) for file in files]
        points = _stacked([read_points(file) for file in files], names)
        crops = Crops(Separate([image.absolute() for image in images], axes))
        return cls(crops, points, names, [*images, *files])

    @classmethod
    def of(cls, images: Separate, points: Any) -> "Labelled":
        try:
            shapes = [read_points(Path(p)) if is_path(p) else np.asarray(p, float) for p in points]
        except InputError:
            raise
        except (TypeError, ValueError):
            shapes = []
        if len(shapes) != len(images) or any(s.shape[1:] not in ((2,), (3,)) for s in shapes):
            raise InputError(
                f"the points are not an array of the shape ({len(images)}, landmarks, 2 or 3). "
                "Give x and y, and perhaps z, for each landmark of each image."
            )
        names = [f"the shape of {images.name(at)}" for at in range(len(images))]
        return cls(Crops(images), _stacked(shapes, names), names)

    def boxed(self, boxes: Any) -> "Labelled":
        found = boxes_for(self.crops.images, boxes)
        table = [Path(boxes)] if found is not None and is_path(boxes) else []
        crops = Crops(self.crops.images, found)
        return Labelled(crops, self.points, self.names, [*self.files, *table])

    def check_form(self, form: tuple[int, ...], other: str) -> None:
        """form: the landmarks and dimensions that `other` has."""
        if self.points.shape[1:] != form:
            raise _unlike(self.names[0], self.points.shape[1:], other, form)

    def check_places(self, frames: Sequence[Frame]) -> None:
        """Refuse points that stand for missing ones, or that belong to images of another size."""
        sizes = np.array([(frame.columns, frame.rows) for frame in frames])
        flat = self.points[..., :2]
        shares = (flat + 0.5) / sizes[:, None]
        strange = np.abs(shares - np.median(shares, 0)).max(2) > 0.1
        for at, point in np.argwhere(
            strange & np.isin(flat[..., 0], _MARKS) & (np.ptp(flat, 2) == 0)
        ):
            raise InputError(
                f"{self.names[at]} has point {point + 1} in the image's corner, where tools put "
                "a missing one. Place it, or remove that image. If it is right, move it by 0.01."
            )
        tiny = (np.ptp(flat, 1).max(1) <= 1) & (sizes.max(1) > 8)
        astray = mostly_outside(shares)
        for at in np.flatnonzero(tiny | (astray & (astray.mean() > 0.5))).tolist():
            (left, top), (right, bottom) = flat[at].min(0), flat[at].max(0)
            raise InputError(
                f"{self.names[at]} spans x {left:.4g} to {right:.4g} and y {top:.4g} to "
                f"{bottom:.4g}, but {self.crops.images.name(at)} is {sizes[at, 0]}×{sizes[at, 1]}. "
                "Give points in the pixels of these images, with x first."
            )
        if astray.any():
            odd = listed([*compress(self.names, astray)])
            log.warning("Most points lie outside the image; check their scale: %s", odd)


def mostly_outside(shares: Points) -> NDArray[np.bool_]:
    """For each shape, whether over half its points have a coordinate beyond 0 or 1."""
    outside: NDArray[np.bool_] = ((shares < 0) | (shares > 1)).any(2).mean(1) > 0.5
    return outside


def _stacked(shapes: Sequence[Points], names: Sequence[str]) -> Points:
    forms = [shape.shape for shape in shapes]
    ((usual, _),) = Counter(forms).most_common(1)
    for name, form in zip(names, forms, strict=True):
        if form != usual:
            raise _unlike(name, form, names[forms.index(usual)], usual)
    if usual[0] < 2:
        raise InputError(f"{names[0]} has fewer than 2 points, which make no shape. Add some.")
    points = np.stack(shapes)
    for at, point, _ in np.argwhere(~(np.abs(points) <= FARTHEST)):
        raise InputError(f"{names[at]} lacks point {point + 1}. Place it, or remove that image.")
    with np.errstate(divide="ignore", over="ignore"):
        collapsed = ~np.isfinite(errors(points + 1, points))
    for at in np.flatnonzero(collapsed).tolist():
        raise InputError(
            f"in {names[at]}, {normaliser(usual[0])} is zero, so no error can be measured by it. "
            "Correct the points, or remove that image."
        )
    return points


def _unlike(name: str, form: Sequence[int], other: str, usual: Sequence[int]) -> InputError:
    return InputError(
        f"{name} has {form[0]} points in {form[1]}-D, but {other} has {usual[0]} in {usual[1]}-D. "
        "Give every image the same landmarks."
    )
