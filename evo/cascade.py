"""A trained segmentation model: stages, each of which sees the image and the stage before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo.kernels.backend import Backend, open_backend
from evo.kernels.sureness import merged, unsure
from evo.planes import Planes
from evo.signals import LUMA, SIGNALS
from evo.source import VOID, Image, Labels
from evo.trees import BIAS_LIMIT, NAT, TAP_LIMIT, WEIGHT_LIMIT, Plane, Scores, Stage, Taps, Wanted
from ndf.progress import Refusal, State

ARRAYS = [field.name for field in fields(Stage) if field.name != "planes"]
LARGEST_SCALE = 1024

Window = tuple[slice, slice]
"""Rows and columns."""


def reach(planes: tuple[Plane, ...], taps: Taps, before: int) -> int:
    """Return how far away a pixel can affect these taps, if the stage before reaches `before`."""
    own = [
        SIGNALS[signal].reach + scale - 1 + before * SIGNALS[signal].staged
        for signal, _, scale in planes
    ]
    return max((own[plane] + max(abs(dy), abs(dx)) for plane, dy, dx in taps.tolist()), default=0)


@dataclass(frozen=True, eq=False)
class Cascade:
    channels: int
    stages: tuple[Stage, ...] = ()
    sure: int = 0
    """Once a class leads by so much at a pixel, later stages leave its scores be. 0 is never."""

    @property
    def classes(self) -> int:
        return len(self.stages[-1].offsets)

    @property
    def planes(self) -> tuple[Plane, ...]:
        return tuple(plane for stage in self.stages for plane in stage.planes)

    @cached_property
    def reach(self) -> int:
        """A tile with a halo this wide gets the same scores as the whole image, in every stage."""
        total = 0
        for stage in self.stages:
            total = max(total, reach(stage.planes, stage.taps, total))
        return total

    def then(self, stage: Stage) -> "Cascade":
        return Cascade(self.channels, (*self.stages, stage))

    def flow(
        self, planes: Planes, backend: Backend
    ) -> Iterator[tuple[list[NDArray[np.int8]], Scores]]:
        """Yield each stage's planes, as its taps number them, and its scores."""
        planes.draw_unstaged(self.planes)
        for stage in self.stages:
            drawn = planes.draw(stage.planes)
            self._advance(planes, backend, stage, exact=True)
            yield drawn, planes.scores

    def wanted(self, before: Scores) -> Wanted | None:
        """Return the pixels that a stage scores after these scores, or None for all."""
        return unsure(before, self.sure) if self.sure and before.size else None

    def _advance(self, planes: Planes, backend: Backend, stage: Stage, exact: bool) -> None:
        wanted = self.wanted(planes.scores)
        scores = backend.scores(planes.draw(stage.planes), stage, exact, wanted)
        planes.advance(scores if wanted is None else merged(scores, planes.scores, wanted))

    def run(
        self, planes: Planes, backend: Backend, window: Window | None = None, exact: bool = True
    ) -> Scores:
        """Take the planes through every stage, and return the last one's scores.

        window: the only part of the whole image that is wanted. The planes shrink towards it.
        exact: if not, the scores are good for `labels` and nothing else.
        """
        planes.draw_unstaged(self.planes)
        for number, (stage, halo) in enumerate(zip(self.stages, self._halos, strict=True), 1):
            if window:
                planes.draw(stage.planes)
                planes.crop(*window, halo)
            self._advance(planes, backend, stage, exact or number < len(self.stages))
        if window:
            planes.crop(*window, 0)
        return planes.scores

    @cached_property
    def _halos(self) -> list[int]:
        """How far round a window each stage's planes matter, to it and to the later stages."""
        halos, wanted = [], 0
        for stage in reversed(self.stages):
            staged = np.array([SIGNALS[plane.signal].staged for plane in stage.planes])
            offset = int(abs(stage.taps[:, 1:]).max(initial=0))
            halos.append(wanted + offset)
            wanted += max(offset, reach(stage.planes, stage.taps[staged[stage.taps[:, 0]]], 0))
        return halos[::-1]

    def scores(
        self,
        image: Image,
        origin: tuple[int, int] = (0, 0),
        shape: tuple[int, int] | None = None,
        threads: int = 1,
        window: Window | None = None,
        exact: bool = True,
    ) -> Scores:
        """Score an image, or a tile at `origin` in an image of `shape`, on the CPU. See `run`."""
        planes = Planes(image, origin, shape, threads)
        return self.run(planes, open_backend("cpu", threads), window, exact)

    @staticmethod
    def labels(scores: Scores) -> Labels:
        """Return the class with the best score; of equals, the first."""
        labels, best = np.zeros(scores.shape[1:], np.uint8), scores[0]
        for label in range(1, len(scores)):
            labels = np.maximum(labels, (scores[label] > best) * np.uint8(label))
            best = np.maximum(best, scores[label])
        return labels

    @staticmethod
    def probabilities(scores: Scores) -> NDArray[np.float32]:
        odds = np.exp((scores - scores.max(0)).astype(np.float32) / NAT)
        shares: NDArray[np.float32] = odds / odds.sum(0)
        return shares

    def to_state(self) -> tuple[dict[str, Any], State]:
        """Return a header for JSON, and arrays."""
        planes = [[list(plane) for plane in stage.planes] for stage in self.stages]
        arrays = {
            f"stage{number}.{name}": np.ascontiguousarray(getattr(stage, name))
            for number, stage in enumerate(self.stages)
            for name in ARRAYS
        }
        header = {"channels": self.channels, "planes": planes}
        return header | ({"sure": self.sure} if self.sure else {}), arrays

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> "Cascade":
        """Undo `to_state`. The kernels check no index, so every one is checked here."""
        try:
            stages = tuple(
                Stage(
                    tuple(Plane(*plane) for plane in planes),
                    *(arrays[f"stage{number}.{name}"] for name in ARRAYS),
                )
                for number, planes in enumerate(header["planes"])
            )
            cascade = cls(header["channels"], stages, header.get("sure", 0))
            sound = type(cascade.sure) is int and 0 <= cascade.sure < 2**20
            sound &= bool(stages) and all(
                _sound_planes(stage.planes, cascade, first=stage is stages[0])
                and _sound_arrays(stage, cascade.classes)
                for stage in stages
            )
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise Refusal("its trees are damaged")
        return cascade


def _sound_planes(planes: tuple[Plane, ...], cascade: Cascade, first: bool) -> bool:
    for signal, channel, scale in planes:
        staged = SIGNALS[signal].staged
        coloured = channel == LUMA or SIGNALS[signal].source == "colour"
        allowed = range(cascade.classes) if staged else range(LUMA, cascade.channels)
        if (
            not (type(channel) is type(scale) is int and channel in allowed)
            or not (0 < scale <= LARGEST_SCALE and scale.bit_count() == 1)
            or (staged and first)
            or (coloured and cascade.channels != 3)
        ):
            return False
    return bool(planes)


def _sound_arrays(stage: Stage, classes: int) -> bool:
    (nodes, width), leaves, trees = stage.inputs.shape, len(stage.values), len(stage.roots)
    expected = {
        "taps": (np.int32, (len(stage.taps), 3), -LARGEST_SCALE, LARGEST_SCALE),
        "inputs": (np.int16, (nodes, width), 0, len(stage.taps) - 1),
        "weights": (np.int16, (nodes, width), -WEIGHT_LIMIT, WEIGHT_LIMIT),
        "biases": (np.int32, (nodes,), -BIAS_LIMIT, BIAS_LIMIT),
        "children": (np.int32, (nodes, 2), -leaves, nodes - 1),
        "roots": (np.int32, (trees,), -leaves, nodes - 1),
        "values": (np.int32, (leaves, classes), -(2**15), 2**15),
        "offsets": (np.int32, (classes,), -(2**20), 2**20),
        "shares": (np.float32, (leaves, classes), 0, 1),
    }
    for name, (dtype, shape, low, high) in expected.items():
        array = getattr(stage, name)
        if (array.dtype, array.shape) != (dtype, shape) or not np.all(
            (low <= array) & (array <= high)
        ):
            return False
    links = np.sort(np.concatenate([stage.roots, stage.children.ravel()]))
    return bool(
        2 <= classes <= VOID
        and 0 < trees <= 2**10
        and width <= TAP_LIMIT
        and np.array_equal(links, np.arange(-leaves, nodes))
        and np.all((stage.children < 0) | (stage.children > np.arange(nodes)[:, None]))
        and np.isin(stage.taps[:, 0], range(len(stage.planes))).all()
    )
