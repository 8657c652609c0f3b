"""The pixels of which a stage is sure, and which later stages leave as they are."""

import numpy as np

from evo.kernels.threads import compiled
from evo.trees import Scores, Wanted


def unsure(scores: Scores, lead: int) -> Wanted:
    """Return where the best class is less than `lead` ahead of the next."""
    return _unsure(_flat(scores), lead).reshape(scores.shape[1:])


def merged(scores: Scores, before: Scores, wanted: Wanted) -> Scores:
    """Return `scores`, which may be overwritten, with those from before where none were wanted."""
    _restore(flat := _flat(scores), _flat(before), wanted.ravel())
    return flat.reshape(scores.shape)


def _flat(scores: Scores) -> Scores:
    return np.ascontiguousarray(scores).reshape(len(scores), -1)


@compiled
def _unsure(scores: Scores, lead: int) -> Wanted:
    classes, pixels = scores.shape
    best, rivals = scores[0].copy(), np.zeros(pixels, np.uint8)
    for label in range(1, classes):
        for pixel in range(pixels):
            best[pixel] = max(best[pixel], scores[label, pixel])
    for label in range(classes):
        for pixel in range(pixels):
            rivals[pixel] += np.int32(best[pixel] - scores[label, pixel]) < np.int32(lead)
    return rivals > 1


@compiled
def _restore(scores: Scores, before: Scores, wanted: Wanted) -> None:
    for label in range(len(scores)):
        for pixel in range(len(wanted)):
            new, old = scores[label, pixel], before[label, pixel]
            scores[label, pixel] = new if wanted[pixel] else old
