"""How a model takes images in. Training, prediction, scores and explanations all come here."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from evo.source import Image
from glasstree.errors import InputError
from glasstree.images.listing import ImageFile, group_channels
from glasstree.images.reading import is_grey
from glasstree.images.resampling import Shape, resample
from glasstree.images.stack import ALL, WHOLE_PIXELS, Pixels, Stack, describe_channels
from glasstree.images.window import Window
from glasstree.segment.brightness import SAME, Brightness, Exposure, measure, probe
from glasstree.segment.data_settings import DataSettings

_PATCH = 256
_TELLING = 24
"""A slice with a shorter side shows too little to tell how bright it is."""
_SIZE_SLACK = 1.15
_MOST_RESCALING = 4.5


@dataclass(frozen=True)
class View:
    """One slice as the cascade sees it."""

    shape: Shape
    native: Shape
    """The slice's size in its file."""
    raw: Callable[[slice, slice], Pixels]
    """Reads a window in the file's own values and size, with the model's channels."""
    window: Window
    notes: tuple[str, ...] = ()
    """How the slice differs from the training images."""

    def read(self, rows: slice = ALL, columns: slice = ALL) -> Image:
        def windowed(rows: slice, columns: slice) -> Image:
            return self.window.apply(self.raw(rows, columns))

        return resample(windowed, self.native, self.shape, rows, columns)


@dataclass(frozen=True)
class Intake:
    """What the training images were like, and how they became 8-bit."""

    channel_names: tuple[str, ...]
    colour: bool
    saw_grey: bool
    dtype: str
    window: Window
    brightness: tuple[Brightness, ...]
    pixel_sizes: tuple[float, ...]
    """The least, usual and greatest side of a pixel in µm, where the files stated it."""
    resize: int | None
    axes: Mapping[str, str]
    """For the axes that training files declared, those that they were read with instead."""
    channel_pattern: str | None
    channel_files: tuple[str, ...]

    def __post_init__(self) -> None:
        np.dtype(self.dtype)
        exposures = 1 if self.colour else self.channels
        if len(self.window.low) != self.channels or len(self.brightness) != exposures:
            raise ValueError("the channel lists differ in length")
        if self.colour and self.channels != 3:
            raise ValueError("colour needs three channels")
        if len(self.pixel_sizes) not in (0, 3) or not all(0 < s < 1e9 for s in self.pixel_sizes):
            raise ValueError("the pixel sizes are not positive")
        DataSettings(resize=self.resize)

    @classmethod
    def from_header(cls, header: Mapping[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        resize, pattern = header["resize"], header["channel_pattern"]
        return cls(
            channel_names=tuple(map(str, header["channel_names"])),
            colour=bool(header["colour"]),
            saw_grey=bool(header["saw_grey"]),
            dtype=str(header["dtype"]),
            window=Window.from_header(header["window"]),
            brightness=tuple(
                Brightness(
                    Exposure(*map(float, each["least"])),
                    Exposure(*map(float, each["usual"])),
                    Exposure(*map(float, each["most"])),
                    meaningful=bool(each["meaningful"]),
                )
                for each in header["brightness"]
            ),
            pixel_sizes=tuple(map(float, header["pixel_sizes"])),
            resize=None if resize is None else int(resize),
            axes={str(key): str(value) for key, value in header["axes"].items()},
            channel_pattern=None if pattern is None else str(pattern),
            channel_files=tuple(map(str, header["channel_files"])),
        )

    @property
    def channels(self) -> int:
        return len(self.channel_names)

    def group(self, files: Sequence[Path], pattern: str | None = None) -> Sequence[ImageFile]:
        """Join files that are channels of one image, as in training."""
        if pattern is None:
            pattern = self.channel_pattern
            return group_channels(files, pattern, self.channel_files) if pattern else files
        return group_channels(files, pattern) if pattern else files

    def shape(self, rows: int, columns: int) -> Shape:
        """The size at which the cascade sees such an image."""
        return _scaled(rows, columns, self.resize / max(rows, columns) if self.resize else 1)

    def training_view(self, stack: Stack, index: int) -> View:
        """A slice of the training set, which is by definition like the training set."""
        native = (stack.rows, stack.columns)
        return View(self.shape(*native), native, self._reader(stack, index), self.window)

    def view(self, stack: Stack, index: int = 0) -> View:
        """Any slice: checked, and brought to the training images' brightness and pixel size."""
        native = (stack.rows, stack.columns)
        whole = stack.read(index) if math.prod(native) <= WHOLE_PIXELS else None
        sample = _patches(stack, index) if whole is None else whole
        notes = self._check_channels(stack, sample)
        window, telling = self.window, min(native) >= _TELLING
        if telling or stack.dtype != self.dtype:
            exposures = measure(probe(sample[: self.channels]), self.colour)
            self._check_depth(stack, exposures)
            window = self._adapt_window(exposures, notes) if telling else window
        shape = self._adapt_shape(stack, notes)
        if whole is None:
            return View(shape, native, self._reader(stack, index), window, tuple(notes))
        kept = conform(whole, self.channels)
        return View(shape, native, lambda rows, cols: kept[:, rows, cols], window, tuple(notes))

    def _reader(self, stack: Stack, index: int) -> Callable[[slice, slice], Pixels]:
        return lambda rows, columns: conform(stack.read(index, rows, columns), self.channels)

    def _check_channels(self, stack: Stack, sample: Pixels) -> list[str]:
        grey = stack.channels == 1 or (stack.colour and is_grey(sample))
        trained = f"the model was trained on {describe_channels(self.channels, self.colour)}"
        if grey and self.colour:
            return [] if self.saw_grey else [f"has 1 channel (grey), but {trained}"]
        if stack.channels != self.channels and not (grey and self.channels == 1):
            raise InputError(
                f"{stack.name} has {describe_channels(stack.channels, stack.colour)}, but "
                f"{trained}. Give images like the training images, or set axes= or "
                f"channel_pattern= if the channels are there (the file was read as {stack.axes})."
            )
        names = stack.channel_names
        if names != self.channel_names and sorted(names) == sorted(self.channel_names):
            raise InputError(
                f"{stack.name} has the channels {', '.join(names)}, but the model was trained on "
                f"{', '.join(self.channel_names)}. Save them in that order."
            )
        return []

    def _check_depth(self, stack: Stack, exposures: list[Exposure]) -> None:
        """Another number type passes only if it holds the same values, as a cast leaves them."""
        trained = np.dtype(self.dtype)
        if stack.dtype == trained or stack.dtype.kind == trained.kind == "f":
            return
        same = all(
            known.least.contrast / 2 <= its.contrast <= known.most.contrast * 2
            and abs(its.middle - known.usual.middle) <= known.most.contrast
            for its, known in zip(exposures, self.brightness, strict=True)
        )
        if not same or (stack.dtype == np.uint8 and trained.itemsize == 2):
            raise InputError(
                f"{stack.name} is {describe_depth(stack.dtype)}, with values round "
                f"{exposures[0].middle:.4g}, but the model was trained on "
                f"{describe_depth(trained)} images, round {self.brightness[0].usual.middle:.5g}. "
                "Give the original files, or train on files of this kind."
            )

    def _adapt_window(self, exposures: list[Exposure], notes: list[str]) -> Window:
        changes = []
        for name, its, known in zip(self.channel_names, exposures, self.brightness, strict=False):
            change = known.compare(its)
            evened = change if change and not known.meaningful else SAME
            if change:
                where = f" in {name}" if len(exposures) > 1 else ""
                how = f"is {change[0]:.2g} times as bright as"
                how = "differs in brightness from" if change[0] == 1 else how
                outcome = "check its result" if evened == SAME else "that was evened out"
                notes.append(f"{how} the training images{where}; {outcome}")
            changes.append(evened)
        gains, offsets = np.transpose(changes)
        low, high = (
            tuple((np.array(ends) * gains + offsets).tolist())
            for ends in (self.window.low, self.window.high)
        )
        return Window(low, high, self.window.root)

    def _adapt_shape(self, stack: Stack, notes: list[str]) -> Shape:
        if self.pixel_sizes and stack.pixel_size and not self.resize:
            least, usual, most = self.pixel_sizes
            size = math.sqrt(math.prod(stack.pixel_size))
            if not least / _SIZE_SLACK <= size <= most * _SIZE_SLACK:
                near = 1 / _MOST_RESCALING < size / usual < _MOST_RESCALING
                outcome = "it was rescaled to match" if near else "check its result"
                notes.append(
                    f"has a pixel size of {size:.3g} µm, training {usual:.3g} µm; {outcome}"
                )
                if near:
                    return _scaled(stack.rows, stack.columns, size / usual)
        return self.shape(stack.rows, stack.columns)


def conform(pixels: Pixels, channels: int) -> Pixels:
    """Grey as three channels for a colour model, or as one for a grey model."""
    return np.broadcast_to(pixels[:channels], (channels, *pixels.shape[1:]))


def describe_depth(dtype: np.dtype[Any]) -> str:
    kind = {"f": " float", "i": " signed"}.get(dtype.kind, "")
    return f"{dtype.itemsize * 8}-bit{kind}"


def _scaled(rows: int, columns: int, factor: float) -> Shape:
    return max(1, round(rows * factor)), max(1, round(columns * factor))


def _patches(stack: Stack, index: int) -> Pixels:
    """Patches from all over a large slice, one below the other."""
    tops, lefts = (
        np.linspace(0, max(0, size - _PATCH), 6).astype(int) for size in (stack.rows, stack.columns)
    )
    windows = [(slice(t, t + _PATCH), slice(s, s + _PATCH)) for t in tops for s in lefts]
    return np.concatenate([stack.read(index, *window) for window in windows], axis=1)
