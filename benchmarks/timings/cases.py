"""The jobs that are timed. Each kind trains for a fixed, small number of steps."""

from dataclasses import dataclass, field, replace
from typing import Any

EVERYWHERE = ("cli", "python", "ray")
EXPORTED = ("usual", "kernel11")
"""An export reads no image, so few cases time it."""


@dataclass(frozen=True)
class Inputs:
    kind: str
    count: int
    shape: tuple[int, int]
    channels: int
    classes: int
    """For landmarks, the number of points."""


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Inputs
    settings: dict[str, Any] = field(default_factory=dict)
    interfaces: tuple[str, ...] = ("python",)


def sizes(usual: Inputs, work: dict[str, Any]) -> list[Case]:
    counts = {"tenth": usual.count // 10, "usual": usual.count, "tenfold": usual.count * 10}
    return [
        Case(name, replace(usual, count=count), work, EVERYWHERE) for name, count in counts.items()
    ]


def odd(usual: Inputs, work: dict[str, Any], **changes: dict[str, Any]) -> list[Case]:
    return [Case(name, replace(usual, **change), work) for name, change in changes.items()]


SEGMENT = Inputs("segment", 20, (384, 384), 1, 2)
CASCADE = {"stages": 2, "trees": 4, "steps": 60, "pixels": 100_000, "generations": 3, "repeats": 1}
CLASSIFY = Inputs("classify", 500, (64, 64), 3, 4)
LANDMARKS = Inputs("landmarks", 100, (256, 256), 3, 68)
EPOCH = {"epochs": 1}
STAGE = {"stages": 1, "epochs": 1, "starts": 1}
PAPER = {"preset": "paper", "generations": 9}

CASES = [
    *sizes(SEGMENT, CASCADE),
    *odd(
        SEGMENT,
        CASCADE,
        one={"count": 1},
        large={"count": 1, "shape": (4096, 4096)},
        classes={"classes": 12},
        channels={"channels": 5},
        odd={"shape": (379, 389)},
    ),
    Case("tiny", replace(SEGMENT, count=10_000, shape=(16, 16)), CASCADE, EVERYWHERE),
    *(Case(f"kernel{k}", SEGMENT, PAPER | {"kernel": k}) for k in (5, 7, 11)),
    *(Case(f"population{n}", SEGMENT, PAPER | {"population": n}) for n in (10, 1000)),
    *sizes(CLASSIFY, EPOCH),
    *odd(
        CLASSIFY,
        EPOCH,
        classes={"classes": 12},
        channels={"channels": 5},
        odd={"shape": (61, 67)},
    ),
    Case("tiny", replace(CLASSIFY, count=10_000, shape=(8, 8)), EPOCH, EVERYWHERE),
    *sizes(LANDMARKS, STAGE),
    *odd(LANDMARKS, STAGE, channels={"channels": 5}, odd={"shape": (251, 263)}),
]
