"""A share of the training pixels, and the questions that it answers. Every answer adds up."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from evo.cascade import Cascade, reach
from evo.kernels.backend import Backend, Device, index_pixels, open_backend
from evo.kernels.threads import spread
from evo.metrics import confusion
from evo.planes import Planes
from evo.sample import Odds, Offer, Sample, draw, ease, join
from evo.shards import Piece
from evo.source import VOID, Image, Labels, Source
from evo.split import Crop, Part, Split
from evo.trees import Counts, Plane, Population, Stage, Taps
from evo.views import View, Viewing
from evo.window import Context, Focus, Scorer

Result = TypeVar("Result")

BAND_PIXELS = 2_000_000
"""A larger image is worked through in bands of rows, which bounds the memory for its planes."""
THREAD_PIXELS = 64**2
"""On smaller images, threads lose more in passing the interpreter's lock than they gain."""
GPU_PIXELS = 2**17
"""A smaller band is scored on the CPU: a GPU takes an upload and a wait for each band and stage."""


class Band(NamedTuple):
    """Rows of a view, with a halo in which the labels are void."""

    planes: Planes
    labels: Labels
    key: int


class Shard:
    def __init__(
        self, source: Source, pieces: Sequence[Piece], device: Device = "cpu", threads: int = 1
    ) -> None:
        self.source, self.pieces, self.threads = source, pieces, threads
        self.backend = open_backend(device, threads)
        self._on_gpu = device == "cuda"
        self._shapes = source.shapes
        usual = np.mean([np.prod(self._shapes[piece.image]) for piece in pieces])
        self._bands_at_once = threads if usual >= THREAD_PIXELS else 1
        self._images: dict[int, tuple[Image, Labels]] = {}

    def describe(self) -> str:
        return self.backend.name

    def census(self, split: Split, part: Part) -> Counts:
        """Count the pixels of each class."""
        classes = self.source.classes

        def count(piece: Piece) -> Counts:
            _, labels = self._read(piece.image, split, part, np.s_[piece.top : piece.bottom, :])
            return np.bincount(labels.ravel(), minlength=VOID + 1)[:classes]

        pieces = [piece for piece in self.pieces if split.has(piece.image, part)]
        return sum(spread(count, pieces, self._bands_at_once), np.zeros(classes, np.int64))

    def confusion(self, cascade: Cascade, viewing: Viewing) -> Counts:
        classes = self.source.classes

        def count(band: Band) -> Counts:
            return confusion(band.labels, cascade.labels(self._run(cascade, band)), classes)

        counts = self._over_bands(count, viewing, cascade.reach)
        return sum(counts, np.zeros((classes, classes), np.int64))

    def leaf_counts(self, stage: Stage, viewing: Viewing) -> Counts:
        """Count pixels by leaf and class, for a first stage of one tree."""
        cascade, classes = Cascade(self.source.channels, (stage.leaf_finder(),)), len(stage.offsets)
        counts = np.zeros(stage.values.size, np.int64)

        def cells(band: Band) -> tuple[NDArray[np.int32], Counts]:
            pairs = self._run(cascade, band)[0] * classes + band.labels
            return np.unique(pairs[band.labels != VOID], return_counts=True)

        for found, sizes in self._over_bands(cells, viewing, cascade.reach):
            counts[found] += sizes
        return counts.reshape(-1, classes)

    def hold(self, planes: tuple[Plane, ...], taps: Taps, viewing: Viewing) -> None:
        """Make `score` count every pixel, for trees whose leaves name classes."""
        classes = self.source.classes
        bands = self._over_bands(
            lambda band: (np.stack(band.planes.draw(planes)), band.labels),
            viewing,
            reach(planes, taps, 0),
        )
        self._images.clear()
        counter = self.backend.counter(index_pixels(bands, classes), taps, classes)
        self._scorer = Scorer.by_class(counter, classes)

    def score(self, population: Population) -> tuple[Counts, int, float]:
        """Return each member's confusion, and the kernel's pixel-trees and seconds."""
        start = time.perf_counter()
        counts = self._scorer.counter(population)
        seconds = time.perf_counter() - start
        return self._scorer.confusions(counts), int(counts.sum()), seconds

    def draw(
        self, cascade: Cascade, offer: Offer, viewing: Viewing, odds: Odds, judge: Stage | None
    ) -> None:
        """Keep a sample for the stage that follows the cascade.

        judge: a stage on the offer's planes that tells the easy pixels, in place of the last.
        """
        planes, taps = offer

        def sample(band: Band) -> Sample:
            band.planes.draw_unstaged(planes + cascade.planes)
            scores = self._run(cascade, band)
            drawn, top = band.planes.draw(planes), band.planes.origin[0]
            if judge:
                scores = self._backend_for(band).scores(drawn, judge)
            eases = ease(scores, band.labels) if scores.size else np.zeros_like(band.labels)
            return draw(drawn, taps, band.labels, eases, odds, band.key, top)

        self._sample = Sample.empty(len(taps))
        halo = max(cascade.reach, reach(planes, taps, cascade.reach))
        self._sample = join([self._sample, *self._over_bands(sample, viewing, halo)])

    def sample(self) -> Sample:
        return self._sample

    def single_out(self, stage: Stage, tree: int) -> None:
        """Make ready to `focus` on parts of one tree of the sample's stage."""
        self._context = Context(self._sample, stage, tree, self.backend)

    def measure(self, tree: Stage) -> Counts:
        """Return the sample's confusion, with this in place of the tree singled out."""
        return self._context.confusion(tree)

    def survey(self, focus: Focus, worth: Counts) -> Counts:
        return self._context.survey(focus, worth)

    def focus(self, focus: Focus) -> None:
        """Make `score` count the sample's pixels that depend on a part of that tree."""
        self._scorer = self._context.scorer(focus)

    def _backend_for(self, band: Band) -> Backend:
        if self._on_gpu and band.labels.size >= GPU_PIXELS:
            return self.backend
        return open_backend("cpu", band.planes.threads)

    def _run(self, cascade: Cascade, band: Band) -> NDArray[np.int32]:
        return cascade.run(band.planes, self._backend_for(band))

    def _read(self, index: int, split: Split, part: Part, crop: Crop) -> tuple[Image, Labels]:
        if index not in self._images:
            self._images[index] = self.source.read(index)
        image, labels = self._images[index]
        return image[:, *crop], split.keep(index, labels, part, crop)

    def _over_bands(
        self, work: Callable[[Band], Result], viewing: Viewing, halo: int
    ) -> list[Result]:
        """Bands lie on a grid of each view, so that which are skipped is not the shards' doing."""
        bands = []
        for image, top, bottom in self.pieces:
            shape = self._shapes[image]
            if shape[0] * shape[1] <= BAND_PIXELS and viewing.skips(image):
                continue
            for view in viewing.views(image, self.source.channels, shape):
                first, last = (edge * view.shape[0] // shape[0] for edge in (top, bottom))
                height = max(BAND_PIXELS // view.shape[1], 2 * halo, 1)
                bands += [
                    (image, view, max(first, band * height), min(last, (band + 1) * height))
                    for band in range(first // height, -(-last // height))
                    if first < last and not viewing.skips(image + band)
                ]
        threads = self._bands_at_once if len(bands) == 1 else 1

        def run(band: tuple[int, View, int, int]) -> list[Result]:
            image, view, top, bottom = band
            above = max(0, top - halo)
            crop = view.crop(above, bottom + halo)
            shown, labels = view.show(*self._read(image, viewing.split, viewing.part, crop))
            if viewing.blind:
                labels[:] = 0
            labels[: top - above] = labels[bottom - above :] = VOID
            if labels.min() == VOID:
                return []
            return [work(Band(Planes(shown, (above, 0), view.shape, threads), labels, view.key))]

        return [result for results in spread(run, bands, self._bands_at_once) for result in results]
