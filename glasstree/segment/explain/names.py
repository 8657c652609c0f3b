"""What a reader calls a model's classes and planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from evo.signals import LUMA, SIGNALS
from evo.trees import Plane
from glasstree.report.colours import distinct

if TYPE_CHECKING:
    from glasstree.segment.segmenter import Segmenter

_BACKGROUND = "#9aa5b1"


@dataclass(frozen=True)
class Names:
    classes: Sequence[str]
    channels: Sequence[str]
    colour: bool

    @classmethod
    def of(cls, model: "Segmenter") -> Self:
        return cls(model.classes_.names, model.intake_.channel_names, model.intake_.colour)

    @cached_property
    def fills(self) -> list[str]:
        """Each class's colour."""
        return [_BACKGROUND, *distinct(len(self.classes) - 1)]

    def signal(self, plane: Plane, stage: int) -> str:
        """A plane's name without its scale. stage: the one that reads it, counted from 0."""
        signal = SIGNALS[plane.signal]
        if signal.staged:
            words = signal.words.replace("the last stage", f"stage {stage}")
            return words.format(label=self.classes[plane.channel])
        only = plane.channel == LUMA or len(self.channels) == 1
        words = signal.words.replace(" in {channel}", "") if only else signal.words
        return words.format(channel=self.source(plane))

    def plane(self, plane: Plane, stage: int) -> str:
        scale = f", scale\N{NO-BREAK SPACE}{plane.scale}" * (plane.scale > 1)
        return self.signal(plane, stage) + scale

    def source(self, plane: Plane) -> str:
        """The channel, or whatever else a plane of the image is made from."""
        if (source := SIGNALS[plane.signal].source) != "channel":
            return source
        return "brightness" if plane.channel == LUMA else self.channels[plane.channel]
