"""How any image becomes what a forest sees, in training and prediction alike."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glasstree.errors import InputError
from glasstree.forests.images import Images
from glasstree.images.stack import describe_channels
from glasstree.images.window import Window

_WINDOW_SAMPLE = 1_000_000
_BRIGHTNESS_SLACK = 1.4


@dataclass(frozen=True)
class Intake:
    """What the training images were like."""

    channels: int
    dtype: str
    window: Window
    brightness: tuple[float, float]
    """The least and the greatest mean of an image, in the files' own units."""

    def levels(self, name: str, pixels: NDArray[Any]) -> NDArray[np.uint8]:
        """Check images (N, channels, rows, columns), and bring them to 8 bits."""
        if pixels.shape[1] != self.channels and (pixels.shape[1], self.channels) != (1, 3):
            raise InputError(
                f"{name} has {_channels(pixels.shape[1])}, but the model was trained on "
                f"{_channels(self.channels)}. Give images like the training images."
            )
        if not _same_type(pixels.dtype, np.dtype(self.dtype)) and not self._is_cast(pixels):
            raise InputError(
                f"{name} is {pixels.dtype} with values round {_means(pixels).mean():.4g}, but the "
                f"model was trained on {self.dtype} images, round {np.mean(self.brightness):.5g}. "
                "Give the original files, or train on files of this kind."
            )
        planes = np.broadcast_to(pixels.swapaxes(0, 1), (self.channels, *pixels[:, 0].shape))
        return self.window.apply(planes).swapaxes(0, 1)

    def prepare(self, shape: tuple[int, int], name: str, pixels: NDArray[Any]) -> NDArray[Any]:
        """Return images from 0 to 255 at the size `shape`: as float32 if they were resized."""
        levels = self.levels(name, pixels)
        if levels.shape[2:] == shape:
            return levels
        import torch

        from glasstree.forests.module import resize

        return resize(torch.from_numpy(levels).float(), shape).numpy()

    def is_familiar(self, pixels: NDArray[Any]) -> bool:
        """Whether the images are about as bright as some training image."""
        black = min(float(np.mean(self.window.low)), self.brightness[0])
        least, most = np.subtract(self.brightness, black)
        means = _means(pixels) - black
        slack = _BRIGHTNESS_SLACK
        return bool(((least / slack <= means) & (means <= most * slack)).all())

    def _is_cast(self, pixels: NDArray[Any]) -> bool:
        """Whether images of another number type hold the values that training saw."""
        trained = np.dtype(self.dtype)
        if trained.kind == "f":
            return self.is_familiar(pixels)
        if pixels.dtype == np.uint8:
            return self.window.high[0] <= 2 * 255 and trained.itemsize != 2
        limits = np.iinfo(trained)
        whole = np.array_equal(pixels, np.round(pixels))
        return whole and limits.min <= pixels.min() and pixels.max() <= limits.max

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Self:
        window = Window.from_header(header["window"])
        least, most = map(float, header["brightness"])
        if header["channels"] != len(window.root) or np.dtype(header["dtype"]).kind not in "uif":
            raise ValueError("its intensity window does not fit its images")
        return cls(len(window.root), header["dtype"], window, (least, most))


@dataclass(frozen=True)
class Look:
    """What one pass over some images shows."""

    intake: Intake
    sizes: NDArray[np.int64]
    """Rows and columns, of each image or block of images."""
    digest: bytes

    @property
    def shape(self) -> tuple[int, int]:
        """The median numbers of rows and columns."""
        rows, columns = np.median(self.sizes, 0).round()
        return int(rows), int(columns)

    def describe(self, training: int, testing: int) -> str:
        (rows, columns), intake = self.shape, self.intake
        return (
            f"Images:  {training:,} for training"
            + (f" and {testing:,} for testing" if testing else "")
            + f", typically {columns}×{rows}×{intake.channels} {intake.dtype}"
        )

    def describe_window(self) -> str:
        return f"Window:  {min(self.intake.window.low):.5g} to {max(self.intake.window.high):.5g}"


@dataclass(frozen=True)
class _Glance:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    means: NDArray[np.float64]
    sample: NDArray[Any]
    digest: bytes


def look_over(images: Images) -> Look:
    """Decode every image, so that a broken or odd one stops training before it starts."""
    per_image = max(8, _WINDOW_SAMPLE // len(images))

    def glance(name: str, pixels: NDArray[Any]) -> _Glance:
        flat = pixels.reshape(*pixels.shape[:2], -1)
        # An odd step does not keep to a few columns of the usual, even widths.
        sample = flat[..., :: flat.shape[2] // per_image | 1].swapaxes(0, 1)
        sample = sample.reshape(len(sample), -1).copy()
        return _Glance(name, pixels.shape, pixels.dtype, _means(pixels), sample, digest(pixels))

    glances = list(images.map(glance, np.arange(len(images))))
    first = max(glances, key=lambda glance: glance.shape[1])
    channels = first.shape[1]
    for other in glances:
        fits = other.shape[1] == channels or (other.shape[1], channels) == (1, 3)
        if not (fits and _same_type(other.dtype, first.dtype)):
            raise InputError(
                f"{first.name} is {first.dtype} with {_channels(channels)}, but {other.name} is "
                f"{other.dtype} with {_channels(other.shape[1])}. Save all images in one form"
                f"{', without transparency' if channels in (2, 4) else ''}."
            )
    samples = [np.broadcast_to(g.sample, (channels, g.sample.shape[1])) for g in glances]
    window = Window.fit(np.concatenate(samples, 1), colour=channels == 3)
    means = np.concatenate([glance.means for glance in glances])
    intake = Intake(channels, first.dtype.name, window, (float(means.min()), float(means.max())))
    sizes = np.array([glance.shape[2:] for glance in glances])
    return Look(intake, sizes, b"".join(glance.digest for glance in glances))


def digest(pixels: NDArray[Any]) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()


def _means(pixels: NDArray[Any]) -> NDArray[np.float64]:
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    means: NDArray[np.float64] = pixels.mean((1, 2, 3), dtype=np.float64)
    return means


def _same_type(one: np.dtype[Any], other: np.dtype[Any]) -> bool:
    return one == other or one.kind == other.kind == "f"


def _channels(count: int) -> str:
    return describe_channels(count, colour=count == 3)
