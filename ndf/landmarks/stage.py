"""One stage: patches round the current shape, a small network, and a forest of shape updates."""

import math

import torch
from torch import Tensor, nn

from ndf.forest import Forest
from ndf.landmarks.geometry import PATCH
from ndf.landmarks.settings import MAX_POOLING
from ndf.leaves import RegressionLeaves

_CONVOLUTIONS = (16, 4, 2), (32, 3, 2), (96, 3, 1)
"""Width, kernel and stride. They bring a patch to one pixel."""
_READINGS = 8
"""The numbers that each patch gives the forest."""
_FLAT = 8.0
"""The contrast, in grey levels, below which a patch is not amplified."""
_GAIN = 0.3
_RIDGE = 3e-3
_INITIAL = 0.1


def distance(misses: Tensor) -> Tensor:
    """The mean length of vectors (..., dimensions) of about unit size, rounded off at zero."""
    return (misses.square().sum(-1) + 0.01).sqrt().mean()


class ShapeLeaves(RegressionLeaves):
    """A shape update per leaf. The routing learns from the mean point error, as it is scored."""

    def __init__(self, trees: int, depth: int, landmarks: int, dimensions: int) -> None:
        super().__init__(trees, depth, landmarks * dimensions, _RIDGE)
        self.dimensions = dimensions

    def loss(self, reach: Tensor, targets: Tensor) -> Tensor:
        return distance((self(reach).mean(1) - targets).unflatten(1, (-1, self.dimensions)))


class Stage(nn.Module):
    """It works in the frame of the current shape, so rotation and scale do not concern it."""

    unit: Tensor
    """The pixels, at the mean shape's size, that an update of 1 stands for."""

    def __init__(
        self, channels: int, patches: int, leaves: RegressionLeaves, spacing: float
    ) -> None:
        """spacing: the view's pixels per pixel of a patch, at the mean shape's size."""
        super().__init__()
        self.spacing = spacing
        self.pooling = min(MAX_POOLING, 2 ** max(0, round(math.log2(spacing) - 0.25)))
        """By how much the view is shrunk before patches are cut, so that they do not alias."""
        layers: list[nn.Module] = []
        for width, kernel, stride in _CONVOLUTIONS:
            convolution = nn.Conv2d(channels, width, kernel, stride, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels = width
        self.shared = nn.Sequential(*layers, nn.Flatten())
        self.shared.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A matrix for each patch, stacked in two dimensions so that Adam trains it and not Muon.
        self.own = nn.Parameter(torch.normal(0, _INITIAL, (patches * channels, _READINGS)))
        self.own_bias = nn.Parameter(torch.zeros(patches, _READINGS))
        self.norm = nn.BatchNorm1d(patches * _READINGS, affine=False)
        self.dropout = nn.Dropout1d(0.1)
        self.forest = Forest(patches * _READINGS + leaves.values.shape[2], leaves)
        self.register_buffer("unit", torch.ones(()))

    def read(self, patches: Tensor) -> Tensor:
        """Return (N, patches, readings). patches: (N, patches, channels, PATCH, PATCH).

        Training asks of a patch's first two readings that they point to its own landmark.
        """
        count = patches.shape[1]
        patches = patches - patches.mean((3, 4), keepdim=True)
        patches = patches * (patches.square().mean((2, 3, 4), keepdim=True) + _FLAT**2).rsqrt()
        images = patches.reshape(-1, patches.shape[2], PATCH, PATCH)
        found = self.shared(images.contiguous(memory_format=torch.channels_last))
        width = found.shape[1]
        own = self.own.view(count, width, _READINGS) / (_INITIAL * width**0.5)
        readings: Tensor = (found.view(-1, count, width).transpose(0, 1) @ own).transpose(0, 1)
        return readings + self.own_bias

    def features(self, readings: Tensor, form: Tensor) -> Tensor:
        """What the forest sees. form: (N, outputs), how the shape differs from the mean."""
        readings = self.dropout(self.norm(readings.flatten(1)).view(readings.shape))
        return _GAIN * torch.cat([readings.flatten(1), form], 1)
