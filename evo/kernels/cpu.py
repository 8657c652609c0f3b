"""The SIMD back end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evo.kernels.backend import Counter, Pixels
from evo.kernels.cpu_count import CpuCounter
from evo.kernels.cpu_scores import stage_scores
from evo.trees import Scores, Stage, Taps, Wanted


@dataclass(frozen=True)
class CpuBackend:
    threads: int = 1

    @property
    def name(self) -> str:
        return f"cpu ({self.threads} thread{'s' * (self.threads > 1)})"

    def counter(self, pixels: Pixels, taps: Taps, classes: int) -> Counter:
        return CpuCounter(pixels, taps, classes, self.threads)

    def scores(
        self,
        planes: Sequence[NDArray[np.int8]],
        stage: Stage,
        exact: bool = True,
        wanted: Wanted | None = None,
    ) -> Scores:
        return stage_scores(planes, stage, exact, wanted, self.threads)
