"""Grow a cascade: add stages while validation gains, then evolve and repeat the last."""

import json
import logging
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from evo.cascade import Cascade
from evo.fit_stage import StageFitter
from evo.kernels.backend import Device
from evo.leaves import Fitted
from evo.metrics import f1
from evo.priors import correct_priors
from evo.probe import choose_recipe
from evo.prune import average, trim
from evo.recipe import Recipe, draw_sample, tap_noise
from evo.refine import Refiner
from evo.sample import EASES, Offer, Sample
from evo.search import Search
from evo.sparse import Reals, measure
from evo.subtree import scout
from evo.trees import NAT, Stage
from ndf.progress import Progress, State

log = logging.getLogger(__name__)

USUAL_SECONDS = 150
"""Under a smaller budget, samples and stages shrink."""
VIEW_PIXELS = 8e6
"""The area of the copies of the training images that a stage's sample is drawn from."""
LEAST_GAIN = 2e-4
"""The validation F1 that a stage must add, and that leaving out sure pixels may cost."""
SURE_NATS = (4, 5, 6, 8)
"""The leads that may be taken for sure. At the least of them a belief's plane is saturated."""
PATIENCE = 2
"""So many stages, or rounds of DE, without a gain end their phase."""


@dataclass
class Record:
    """All that a training has found so far."""

    recipe: Recipe
    cascade: Cascade
    censuses: list[Reals]
    """The share of each class and ease, at the start and after each stage."""
    scores: list[float] = field(default_factory=list)
    """The validation F1 after each stage."""
    rounds: list[bool] = field(default_factory=list)
    """For each round of DE, whether it was kept."""
    grown: bool = False

    def state(self) -> State:
        header, arrays = self.cascade.to_state()
        notes = json.dumps([self.recipe, header, self.scores, self.rounds, self.grown]).encode()
        return arrays | {
            "notes": np.frombuffer(notes, np.uint8),
            "censuses": np.array(self.censuses),
        }

    @classmethod
    def restore(cls, state: State) -> "Record":
        recipe, header, *rest = json.loads(state["notes"].tobytes())
        cascade = Cascade.from_state(header, state)
        return cls(Recipe(*recipe), cascade, list(state["censuses"]), *rest)

    @property
    def before(self) -> Cascade:
        """The cascade without its last stage."""
        return Cascade(self.cascade.channels, self.cascade.stages[:-1])

    def offer(self, cascade: Cascade, score: float) -> bool:
        """Take a cascade with another last stage, unless it validates worse."""
        if taken := score >= self.scores[-1]:
            self.cascade, self.scores[-1] = cascade, score
        return taken


class Grower:
    def __init__(self, search: Search, device: Device) -> None:
        self.search, self.settings = search, search.settings
        budget = search.run.budget or np.inf
        self.effort = min(1, budget / USUAL_SECONDS)
        self.fitter = StageFitter(
            search, device if torch.cuda.is_available() else "cpu", self.effort
        )
        self.stages = int(np.clip(np.rint(np.sqrt(budget / 2)), 1, self.settings.stages))
        lone = self.settings.trees == 1
        self.growing = 0.3 if lone and self.settings.rounds else 1 - 0.3 * self.effort
        """The share of the time that goes to adding stages."""
        self.overhead = 0.0
        """The seconds that the last stage took apart from its gradient steps."""

    def grow(self) -> Cascade:
        search, checkpoints = self.search, self.search.run.checkpoints
        state = checkpoints.load()
        record = self.record = Record.restore(state) if state else self._begin()
        scale, flips, position = record.recipe
        log.info("Planes:  up to %d px%s; flips: %s", scale, ", and position" * position, flips)
        while not record.grown:
            self._add_stage()
            checkpoints.save(record.state)
        while (
            len(record.rounds) < self.settings.rounds
            and record.rounds[-PATIENCE:] != [False] * PATIENCE
            and search.seconds_left > 3 * self.overhead
        ):
            self._evolve()
            checkpoints.save(record.state)
        self._repeat()
        return correct_priors(search, record.cascade) if search.scribbled else self._hasten()

    def _begin(self) -> Record:
        search = self.search
        census = np.zeros((search.source.classes, EASES))
        census[:, 0] = search.census / search.census.sum()
        self._report("choosing planes and flips", 0)
        recipe = choose_recipe(search, census, self.effort, self.fitter.device)
        return Record(recipe, Cascade(search.source.channels), [census])

    def _report(self, phase: str, done: float, step: int = 0, **metrics: float) -> None:
        done = min(1, max(done, self.search.time_spent))
        self.search.run.report(Progress(phase, step, done, metrics))

    def _draw(self, before: Cascade, offer: Offer, key: int, judge: Stage | None = None) -> Sample:
        viewing = self.record.recipe.viewing(self.search, VIEW_PIXELS * self.effort**0.6, (5, key))
        census = self.record.censuses[len(before.stages) + (judge is not None)]
        pixels = self.settings.pixels * self.effort**0.5
        return draw_sample(self.search, before, offer, viewing, census, pixels, judge)

    def _fit(
        self, before: Cascade, key: int, seconds: float, phase: str, done: tuple[float, float]
    ) -> tuple[Fitted, Sample]:
        """Fit a stage after `before`, in about `seconds` at most, on a fresh sample."""
        began = self.search.seconds
        offer = self.record.recipe.offer(self.search, staged=bool(before.stages))
        sample = self._draw(before, offer, key)
        seconds -= 2 * (self.search.seconds - began)

        def tell(share: float) -> None:
            self._report(phase, float(np.interp(share, (0, 1), done)))

        return self.fitter.fit(sample, offer, key, seconds, tell), sample

    def _score(self, cascade: Cascade) -> float:
        """Return the F1 on the held-out pixels or, if none could be, on the training pixels."""
        return float(f1(self.search.confusion(cascade)))

    def _add_stage(self) -> None:
        search, record = self.search, self.record
        number, began = len(record.scores), search.seconds
        spare = (1 - self.growing) * (search.run.budget or 0)
        seconds = (search.seconds_left - spare) / (self.stages - number)
        phase = f"stage {number + 1}"
        done = self.growing * number / self.stages, self.growing * (number + 1) / self.stages
        fitted, sample = self._fit(record.cascade, number, seconds, phase, done)
        record.cascade = record.cascade.then(trim(fitted.stage))
        record.censuses.append(sample.census(fitted.scores))
        record.scores.append(self._score(record.cascade))
        self.overhead = search.seconds - began - self.fitter.seeding
        self._report(phase, done[1], number, validation_f1=record.scores[-1])

        best = int(np.argmax(np.subtract(record.scores, LEAST_GAIN * np.arange(number + 1))))
        hurried = search.seconds_left < 1.5 * self.overhead
        if number + 1 >= self.stages or number - best >= PATIENCE or hurried:
            record.cascade = Cascade(search.source.channels, record.cascade.stages[: best + 1])
            record.scores, record.censuses = record.scores[: best + 1], record.censuses[: best + 2]
            record.grown = True

    def _finishing(self, part: float) -> float:
        """Return the share done after so many rounds of DE and repeats."""
        parts = self.settings.rounds + self.settings.repeats - 1
        return self.growing + (1 - self.growing) * part / parts

    def _evolve(self) -> None:
        """Run a round of DE on a fresh sample, with new taps to try."""
        search, settings, record = self.search, self.settings, self.record
        number, before = len(record.rounds), record.before
        rng, phase = np.random.default_rng([search.run.seed, 6, number]), f"DE, round {number + 1}"
        menu = record.recipe.offer(search, staged=bool(before.stages))
        stage = scout(record.cascade.stages[-1], menu, settings.taps, rng)
        offer = Offer(stage.planes, stage.taps)
        sample = self._draw(before, offer, 100 + number, stage)
        refiner = Refiner(
            search, stage, measure(sample.patches), tap_noise(search, offer), self.overhead
        )
        searches = settings.trees * 2**settings.depth
        for index, metrics in enumerate(refiner.sweep(number)):
            done = self._finishing(number + index / searches)
            self._report(phase, done, number * searches + index, **metrics)
        cascade = before.then(trim(self.fitter.settle(refiner.stage, sample).stage))
        record.rounds.append(record.offer(cascade, score := self._score(cascade)))
        self._report(phase, self._finishing(number + 1), self.stages + number, validation_f1=score)

    def _repeat(self) -> None:
        """Average the last stage with more fits of it, which differ by chance alone."""
        search, settings, record = self.search, self.settings, self.record
        fits, phase = [record.cascade.stages[-1]], "repeating the last stage"
        while len(fits) < settings.repeats and search.seconds_left > 4 * self.overhead:
            part = settings.rounds + len(fits)
            done = self._finishing(part - 1), self._finishing(part)
            seconds = search.seconds_left / (settings.repeats - len(fits))
            fitted, _ = self._fit(record.before, 200 + len(fits), seconds, phase, done)
            fits.append(trim(fitted.stage))
        if len(fits) > 1:
            cascade = record.before.then(average(fits))
            record.offer(cascade, score := self._score(cascade))
            self._report(phase, 1, self.stages + settings.rounds, validation_f1=score)

    def _hasten(self) -> Cascade:
        """Let later stages leave out the pixels that are sure, as far as validation allows."""
        cascade, search = self.record.cascade, self.search
        if self.settings.prune and search.validates and len(cascade.stages) > 1:
            for nats in SURE_NATS:
                if search.seconds_left < self.overhead / 2:
                    break
                hasty = replace(cascade, sure=nats * NAT)
                if self._score(hasty) >= self.record.scores[-1] - LEAST_GAIN:
                    return hasty
        return cascade
