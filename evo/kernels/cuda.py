"""The CUDA back end: the kernels in `cuda.cu`, run by CuPy."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from evo.kernels.backend import Counter, Pixels
from evo.kernels.cuda_card import Card, CupyCard, Tuning
from evo.kernels.cuda_count import CudaCounter
from evo.kernels.cuda_scores import CudaScorer
from evo.trees import Scores, Stage, Taps, Wanted


@cache
def _first_card() -> Card:
    return CupyCard(Tuning())


def why_unusable() -> str | None:
    """Say what keeps this process from running the kernels on a GPU, if anything does."""
    if find_spec("cupy") is None:
        return "CuPy is not installed. Install the gpu extra, or run: pip install cupy-cuda13x"
    try:
        _first_card()
    except Exception as error:  # The driver, the loader and the compiler each have their own kind.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return f"CuPy cannot use the GPU ({cause}). docs/gpus.md lists what it needs."
    return None


class CudaBackend:
    def __init__(self, card: Card | None = None) -> None:
        self.card = card or _first_card()
        self._scorer = CudaScorer(self.card)

    @property
    def name(self) -> str:
        return f"cuda ({self.card.name})"

    def counter(self, pixels: Pixels, taps: Taps, classes: int) -> Counter:
        return CudaCounter(self.card, pixels, taps, classes)

    def scores(
        self,
        planes: Sequence[NDArray[np.int8]],
        stage: Stage,
        exact: bool = True,
        wanted: Wanted | None = None,
    ) -> Scores:
        return self._scorer(planes, stage)
