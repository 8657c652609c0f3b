"""The naive twin of the fast back ends: one patch per pixel, and 64-bit sums."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evo.kernels.backend import Counter, Pixels
from evo.trees import Counts, Population, Scores, Stage, Taps, Wanted


def patches(planes: Sequence[NDArray[np.int8]], taps: Taps) -> NDArray[np.int64]:
    """Return (pixels, taps)."""
    rows, columns = planes[0].shape
    pad = int(np.abs(taps[:, 1:]).max(initial=0))
    padded = [np.pad(plane, pad, mode="symmetric") for plane in planes]
    shifted = [padded[p][pad + dy :, pad + dx :][:rows, :columns] for p, dy, dx in taps]
    return np.array(shifted, np.int64).reshape(len(taps), rows * columns).T


class ReferenceBackend:
    name = "NumPy reference"

    def counter(self, pixels: Pixels, taps: Taps, classes: int) -> Counter:
        runs = []
        for image, group, start, stop in pixels.runs:
            first, rows, columns = pixels.images[image]
            planes = pixels.planes[first:][: (taps[:, 0].max() + 1) * rows * columns]
            every = patches(list(planes.reshape(-1, rows, columns)), taps)
            runs.append((group, every[pixels.index[start:stop]]))

        def count(population: Population) -> Counts:
            counts = np.zeros((len(population.biases), pixels.groups, classes), np.int64)
            for member, (weights, biases, leaves) in enumerate(zip(*population, strict=True)):
                for group, inputs in runs:
                    node = np.zeros(len(inputs), np.int64)
                    for _ in range(population.depth):
                        node = 2 * node + 1 + ((inputs * weights[node]).sum(1) + biases[node] > 0)
                    named = leaves[node - len(biases)]
                    counts[member, group] += np.bincount(named, minlength=classes)
            return counts

        return count

    def scores(
        self,
        planes: Sequence[NDArray[np.int8]],
        stage: Stage,
        exact: bool = True,
        wanted: Wanted | None = None,
    ) -> Scores:
        every = patches(planes, stage.taps)
        scores = np.tile(stage.offsets, (len(every), 1))
        for root in stage.roots:
            link = np.full(len(every), root)
            while (inside := np.flatnonzero(link >= 0)).size:
                node = link[inside]
                inputs = every[inside[:, None], stage.inputs[node]]
                right = (inputs * stage.weights[node]).sum(1) + stage.biases[node] > 0
                link[inside] = stage.children[node, right.astype(int)]
            scores += stage.values[~link]
        return scores.T.reshape(-1, *planes[0].shape)
