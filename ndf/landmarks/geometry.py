"""Frames that follow a shape, and the patches that are cut in them.

A shape is (landmarks, dimensions): x and y in pixels whose centres are whole numbers, then perhaps
a depth in the same unit. A frame is a 2×2 matrix that multiplies row vectors from the right.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

PATCH = 16
"""The side of a patch, in its own pixels."""
_MOST_ZOOM = 4.0


def centred(shapes: Tensor) -> Tensor:
    return shapes - shapes.mean(-2, keepdim=True)


def radius(shape: Tensor) -> Tensor:
    """The root of the points' mean squared distance from their centre, in the image's plane."""
    return centred(shape[..., :2]).square().sum(-1).mean(-1).sqrt()


def rotation(cos: Tensor, sin: Tensor) -> Tensor:
    return torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2)


def similarity(reference: Tensor, shapes: Tensor) -> Tensor:
    """Return the rotation and scale (N, 2, 2) that best carry a reference onto each shape.

    The scale is bounded, so that a shape that has collapsed or burst still has a frame.
    """
    x, y = centred(reference[:, :2]).unbind(1)
    spread = (x * x + y * y).sum() + 1e-3
    cos = ((shapes[..., 0] * x + shapes[..., 1] * y).sum(1) + 1e-3) / spread
    sin = (shapes[..., 1] * x - shapes[..., 0] * y).sum(1) / spread
    scale = (cos * cos + sin * sin + 1e-30).sqrt()
    bound = scale.clamp(1 / _MOST_ZOOM, _MOST_ZOOM) / scale
    return rotation(cos * bound, sin * bound)


def _determinant(frames: Tensor) -> Tensor:
    return frames[:, :1, :1] * frames[:, 1:, 1:] - frames[:, :1, 1:] * frames[:, 1:, :1]


def inverse(frames: Tensor) -> Tensor:
    entries = [frames[:, 1, 1], -frames[:, 0, 1], -frames[:, 1, 0], frames[:, 0, 0]]
    return torch.stack(entries, 1).view(-1, 2, 2) / _determinant(frames)


def carry(vectors: Tensor, frames: Tensor) -> Tensor:
    """Multiply (N, landmarks, dimensions) by each one's frame. A depth takes its mean scale."""
    flat = vectors[..., :2] @ frames
    if vectors.shape[2] == 2:
        return flat
    return torch.cat([flat, vectors[..., 2:] * _determinant(frames).abs().sqrt()], 2)


def shrink(images: Tensor, factor: int) -> Tensor:
    """Return the means of square blocks as floats. factor: a power of two.

    On a CPU these sums of slices take a fraction of `avg_pool2d`'s time.
    """
    for _ in range(factor.bit_length() - 1):
        if images.dtype == torch.uint8:
            # Two neighbours are read as one word, since strided reads are not vectorised.
            pairs = images.contiguous().view(torch.int16)
            columns = (pairs >> 8).bitwise_and_(255).add_(pairs & 255)
            images = (columns[:, :, 0::2] + columns[:, :, 1::2]).float().div_(4)
        else:
            rows = images[:, :, 0::2] + images[:, :, 1::2]
            images = (rows[..., 0::2] + rows[..., 1::2]) / 4
    return images.float()


def cut(images: Tensor, size: int, centres: Tensor, frames: Tensor) -> Tensor:
    """Return (N, patches, channels, PATCH, PATCH). Beyond its border an image repeats its edge.

    images: floats (N, channels, side, side), perhaps shrunk from the `size` that the rest is in.
    centres: (N, patches, 2). frames: (N, patches or 1, 2, 2), from a patch's pixels to the image's.
    """
    steps = torch.arange(PATCH, device=images.device, dtype=images.dtype) - (PATCH - 1) / 2
    offsets = torch.stack([steps.repeat(PATCH), steps[:, None].repeat(1, PATCH).flatten()], 1)
    grid = ((2 * centres + 1) / size - 1)[:, :, None] + offsets @ (frames * (2 / size))
    patches = grid_sample(images, grid, padding_mode="border", align_corners=False)
    return torch.unflatten(patches.transpose(1, 2), 3, (PATCH, PATCH))
