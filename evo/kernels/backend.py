"""What a back end does, and the layout of the pixels that it is given."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evo.trees import Counts, Population, Scores, Stage, Taps, Wanted

Device = Literal["cpu", "cuda"]
Counter = Callable[[Population], Counts]
"""Counts pixels by the class of the leaf that they reach: (members, groups, classes)."""


class Pixels(NamedTuple):
    """Planes, and an index of the pixels to score. Each pixel is in a group, such as its class."""

    planes: NDArray[np.int8]
    """Each image's (planes, rows, columns) array, flattened, end to end."""
    images: NDArray[np.int64]
    """(images, 3): where the image starts in `planes`, its rows, its columns."""
    index: NDArray[np.uint32]  # type: ignore[assignment]
    """For each pixel, row × columns + column. It rises within a run."""
    runs: NDArray[np.int64]
    """(runs, 4): image, group, start and stop of a stretch of `index`."""
    groups: int

    def tiles(self, size: int) -> NDArray[np.int64]:
        """Cut the runs into runs of at most `size` pixels."""
        parts = -(-(self.runs[:, 3] - self.runs[:, 2]) // size)
        tiles = np.repeat(self.runs, parts, axis=0)
        tiles[:, 2] += size * (np.arange(len(tiles)) - np.repeat(parts.cumsum() - parts, parts))
        tiles[:, 3] = np.minimum(tiles[:, 3], tiles[:, 2] + size)
        return tiles


def index_pixels(
    images: Iterable[tuple[NDArray[np.int8], NDArray[np.integer]]], groups: int
) -> Pixels:
    """Lay out images, each as (planes, rows, columns) with a map of its pixels' groups.

    A pixel whose group is `groups` or more is left out.
    """
    flat, index = [np.empty(0, np.int8)], [np.empty(0, np.uint32)]
    table, runs = [], []
    stored = listed = 0
    for image, (planes, grouped) in enumerate(images):
        flat.append(planes.ravel())
        table.append((stored, *grouped.shape))
        stored += planes.size
        sizes = np.bincount(grouped.ravel(), minlength=groups)[:groups]
        index.append(grouped.ravel().argsort(kind="stable")[: sizes.sum()].astype(np.uint32))
        for group in sizes.nonzero()[0]:
            runs.append((image, group, listed, listed + sizes[group]))
            listed += sizes[group]
    return Pixels(
        np.concatenate(flat),
        np.array(table, np.int64).reshape(-1, 3),
        np.concatenate(index),
        np.array(runs, np.int64).reshape(-1, 4),
        groups,
    )


class Backend(Protocol):
    """Arrays go in and come out as NumPy's, with any strides."""

    @property
    def name(self) -> str:
        """The hardware, in a few words."""

    def counter(self, pixels: Pixels, taps: Taps, classes: int) -> Counter:
        """Take in pixels once, for many populations whose leaves name `classes` classes."""

    def scores(
        self,
        planes: Sequence[NDArray[np.int8]],
        stage: Stage,
        exact: bool = True,
        wanted: Wanted | None = None,
    ) -> Scores:
        """Run a stage over planes of (rows, columns). Those that no tap names are not read.

        exact: if not, any scores will do that put the same class first.
        wanted: the only pixels whose scores matter.
        """


def open_backend(device: Device, threads: int) -> Backend:
    if device == "cuda":
        from evo.kernels.cuda import CudaBackend

        return CudaBackend()
    from evo.kernels.cpu import CpuBackend

    return CpuBackend(threads)
