"""What the two methods share: the data, the clock, and one DE search on the shards."""

import time
from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from evo.cascade import Cascade
from evo.de.operators import Fitness, Genomes, mean_point_distance
from evo.de.optimizer import Optimizer, Problem
from evo.de.variants import find
from evo.kernels.threads import working_clock
from evo.metrics import f1
from evo.settings import SegmentSettings
from evo.shard import Shard
from evo.shards import Shards
from evo.source import Source
from evo.split import Split, candidates
from evo.trees import Counts, Population
from evo.views import Viewing
from ndf.progress import Refusal, Run

SCRIBBLED = 0.2
"""Masks that label less than this share of the pixels are scribbles."""


class Generation(NamedTuple):
    pixel_trees: int
    seconds: float
    kernel_seconds: float

    def metrics(self, optimizer: Optimizer) -> dict[str, float]:
        return {
            "best_f1": float(optimizer.fitness.max()),
            "mean_f1": float(optimizer.fitness.mean()),
            "diversity": mean_point_distance(optimizer.genomes),
            "pixel_trees_per_second": self.pixel_trees / self.seconds,
        }


class Search:
    def __init__(self, source: Source, shards: Shards, settings: SegmentSettings, run: Run) -> None:
        self.source, self.shards, self.settings, self.run = source, shards, settings, run
        self._started = working_clock()
        self.area = int(np.prod(source.shapes, axis=1).sum())
        everything = self.total(Shard.census, Split(), "training")
        self.scribbled = everything.sum() < SCRIBBLED * self.area
        self.split, self.held_census = self._split(everything)
        self.census: Counts = everything - self.held_census
        """The training part's pixels by class."""
        self._confusions: dict[object, Counts] = {}

    def total(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Put a question, a method of `Shard`, to every shard and add the answers."""
        return sum(self.shards.each(methodcaller(question.__name__, *arguments)))

    def prepare(self, keep: str, change: Callable[..., None], *arguments: Any) -> None:
        self.shards.each(methodcaller(change.__name__, *arguments), keep)

    def _split(self, everything: Counts) -> tuple[Split, Counts]:
        if np.count_nonzero(everything) < 2:
            raise Refusal("The training masks hold only one class. Label at least two.")
        present = everything > 0
        for split in candidates(self.source, self.settings.validation):
            held = self.total(Shard.census, split, "validation")
            if np.all((held > 0) & (2 * held <= everything), where=present):
                return split, held
        return Split(), 0 * everything

    @property
    def validates(self) -> bool:
        return self.split != Split()

    def confusion(self, cascade: Cascade) -> Counts:
        """Return the confusion on every held-out pixel or, without any, on the training pixels."""
        if (key := (cascade.stages, cascade.sure)) not in self._confusions:
            viewing = Viewing(self.split, "validation" if self.validates else "training")
            self._confusions[key] = self.total(Shard.confusion, cascade, viewing)
        return self._confusions[key]

    @property
    def seconds(self) -> float:
        return working_clock() - self._started

    @property
    def seconds_left(self) -> float:
        return (self.run.budget or np.inf) - self.seconds

    @property
    def time_spent(self) -> float:
        """The share of the budget that has gone; 0 without one."""
        return self.seconds / (self.run.budget or np.inf)

    def optimizer(self, genomes: Genomes, limit: float, seed: Sequence[int]) -> Optimizer:
        given = self.settings
        problem = Problem(
            limit, given.allowance, (self.run.seed, *seed), given.mutation, given.crossover
        )
        return find(given.optimizer)(genomes, problem)

    def score(self, population: Population) -> tuple[Fitness, int, float]:
        """Return each member's F1, the pixel-trees scored, and the slowest kernel's seconds."""
        answers = self.shards.each(methodcaller("score", population))
        counts, pixel_trees, seconds = zip(*answers, strict=True)
        return f1(np.sum(counts, 0)), sum(pixel_trees), max(seconds)

    def evolve(
        self, optimizer: Optimizer, decode: Callable[[Genomes], Population], spare: float = 0
    ) -> Iterator[Generation]:
        """Run generations on the pixels that the shards hold, until the work or time is spent."""
        while not optimizer.finished and (self.seconds_left > spare or not optimizer.generation):
            start = time.perf_counter()
            fitness, pixel_trees, seconds = self.score(decode(optimizer.ask()))
            optimizer.tell(fitness)
            yield Generation(pixel_trees, time.perf_counter() - start, seconds)
