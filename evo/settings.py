"""The settings of a search for convolutional trees, and the three recipes."""

from dataclasses import dataclass
from typing import Literal

from evo.de.variants import names
from ndf.progress import Refusal

Flips = Literal["none", "mirror", "all"]

RANGES = {
    "depth": (1, 20),
    "validation": (0, 0.5),
    "population": (4, 100_000),
    "generations": (0, 10**9),
    "evaluations": (4, 10**12),
    "mutation": (0, 1),
    "crossover": (0, 1),
    "kernel": (1, 63),
    "stages": (1, 20),
    "trees": (1, 256),
    "repeats": (1, 4),
    "taps": (1, 256),
    "steps": (10, 10**7),
    "pixels": (100, 10**8),
    "rounds": (0, 100),
    "scale": (1, 256),
    "jitter": (0, 2),
}


@dataclass(frozen=True)
class SegmentSettings:
    start: Literal["gradient", "random"] = "gradient"
    """Where DE starts. `gradient`: from soft trees on planes of several scales. `random`: from
    uniform weights, as one tree on a grey kernel, which is the published method."""
    depth: int = 3
    """The levels of nodes in a tree, before pruning."""
    validation: float = 0.12
    """The share of the training data that is held out to make choices and to score the result."""

    optimizer: str = "shade"
    """The DE variant: `rand`, `best`, `shade`, `lshade`, or your own as `module:Class`."""
    population: int = 32
    """The members of a population."""
    generations: int = 30
    """The generations after the first; with `start=gradient`, for each node."""
    evaluations: int | None = None
    """A number of genomes to score, in place of `generations`."""
    mutation: float = 0.9
    """F, for `rand` and `best`."""
    crossover: float = 0.9
    """CR, for `rand` and `best`."""
    kernel: int = 5
    """With `start=random`: the side of the square of pixels that a node sees. It is odd."""

    stages: int = 6
    """The most stages in the cascade. It ends sooner if validation stalls."""
    trees: int = 20
    """The trees in a stage."""
    repeats: int = 3
    """The last stage is the mean of this many fits, each of `trees` trees on its own sample."""
    taps: int = 24
    """The most taps in a node."""
    steps: int = 1500
    """The gradient steps that seed a stage."""
    pixels: int = 400_000
    """About how many training pixels are drawn for a stage."""
    rounds: int = 1
    """The most rounds of DE over the last stage. It ends sooner if validation stalls."""
    window: bool = True
    """Score DE's trials on the pixels that are misclassified or near a node's boundary, and on
    a sample of the others, instead of on all."""
    prune: bool = True
    """Remove the branches and taps that bring next to nothing, and let stages leave out the
    pixels of which an earlier one is sure."""
    scale: int | None = None
    """The largest scale of the planes, a power of two in pixels. Unset, validation chooses."""
    flips: Flips | None = None
    """Train on images `mirror`ed left to right, on `all` eight flips and quarter turns, or on
    `none`. Unset, validation chooses."""
    position: bool | None = None
    """Whether nodes see where in the image a pixel is. Unset, validation chooses."""
    jitter: float = 0.15
    """How far the gain and gamma of training images vary. 0 is not at all, and 1 is ±30%.
    Scribbles, which show little of the images' variety, get four times this."""

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise Refusal(f"{name}={value} is out of range. Give {low:,} to {high:,}.")
        if self.kernel % 2 == 0:
            raise Refusal(f"kernel={self.kernel} has no centre. Give an odd size.")
        if self.scale and self.scale.bit_count() != 1:
            raise Refusal(f"scale={self.scale} is not a power of two, such as 16 or 64.")
        if self.evaluations and self.evaluations < self.population:
            raise Refusal(f"evaluations={self.evaluations} is less than one population.")
        if ":" not in self.optimizer and self.optimizer not in names():
            raise Refusal(
                f"optimizer={self.optimizer} is unknown. "
                f"Give one of {', '.join(names())}, or module:Class."
            )

    @property
    def allowance(self) -> int:
        """The genomes that one search may score."""
        return self.evaluations or self.population * (self.generations + 1)


PRESETS = {
    "accurate": SegmentSettings(),
    "readable": SegmentSettings(
        stages=1, trees=1, repeats=1, depth=4, taps=16, steps=2000, rounds=4, generations=40
    ),
    "paper": SegmentSettings(
        start="random", depth=3, optimizer="best", population=80, generations=200
    ),
}
