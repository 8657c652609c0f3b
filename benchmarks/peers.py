"""The two peers for segmentation: ilastik's kind of random forest, and a small U-Net."""

import pickle
import time
from collections.abc import Sequence

import numpy as np
import torch
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from torch import nn
from torch.nn import functional

from cluster.allocation import cores
from evo.source import VOID, Image, Labels


class Forest:
    """scikit-image's features at σ 1 to 16; 50 trees of depth 16 on 200,000 pixels."""

    def features(self, image: Image) -> np.ndarray:
        planes = multiscale_basic_features(
            image, sigma_min=1, sigma_max=16, channel_axis=0, workers=cores()
        )
        return planes.reshape(-1, planes.shape[-1])

    def fit(self, images: Sequence[Image], masks: Sequence[Labels], seed: int) -> "Forest":
        rng, rows, labels = np.random.default_rng(seed), [], []
        share = 200_000 / sum(np.count_nonzero(mask != VOID) for mask in masks)
        for image, mask in zip(images, masks, strict=True):
            drawn = (mask.ravel() != VOID) & (rng.random(mask.size) < share)
            rows.append(self.features(image)[drawn])
            labels.append(mask.ravel()[drawn])
        self.trees = RandomForestClassifier(50, max_depth=16, n_jobs=cores(), random_state=seed)
        self.trees.fit(np.concatenate(rows), np.concatenate(labels))
        return self

    def predict(self, image: Image) -> Labels:
        return self.trees.predict(self.features(image)).reshape(image.shape[1:])

    def size(self) -> int:
        return len(pickle.dumps(self.trees))


class UNet(nn.Module):
    """Widths 12 to 96 with batch norm, trained for a fixed time on batches of eight 96² crops."""

    def __init__(self, channels: int, classes: int, shrink: float) -> None:
        """shrink: the images are made this many times smaller, so that it sees large objects."""
        super().__init__()

        def block(inputs: int, width: int) -> nn.Module:
            layers: list[nn.Module] = []
            for before in (inputs, width):
                layers += [nn.Conv2d(before, width, 3, padding=1, bias=False)]
                layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(map(block, (channels, 12, 24, 48), (12, 24, 48, 96)))
        self.up = nn.ModuleList(block(3 * width, width) for width in (48, 24, 12))
        self.head, self.shrink = nn.Conv2d(12, classes, 1), shrink
        self.to(memory_format=torch.channels_last)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        skips, maps = [], maps.contiguous(memory_format=torch.channels_last)
        for level, block in enumerate(self.down):
            skips.append(maps := block(functional.max_pool2d(maps, 2) if level else maps))
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            maps = block(torch.cat([skip, functional.interpolate(maps, skip.shape[2:])], 1))
        return self.head(maps)

    def prepare(self, image: Image) -> torch.Tensor:
        maps = torch.tensor(image[None]).float() / 64 - 2
        size = [round(side / self.shrink) for side in image.shape[1:]]
        return functional.interpolate(maps, size, mode="area") if self.shrink != 1 else maps

    def fit(self, images: Sequence[Image], masks: Sequence[Labels], seconds: float) -> "UNet":
        pairs, rng = [], np.random.default_rng(0)
        for image, mask in zip(images, masks, strict=True):
            maps = self.prepare(image)
            marks = functional.interpolate(
                torch.tensor(mask[None, None]), maps.shape[2:], mode="nearest-exact"
            )
            room = 0, max(0, 96 - maps.shape[3]), 0, max(0, 96 - maps.shape[2])
            pairs.append(
                (functional.pad(maps[0], room), functional.pad(marks[0], room, value=VOID))
            )

        def crop() -> list[torch.Tensor]:
            pair, mirrored = pairs[rng.integers(len(pairs))], rng.random() < 0.5
            top, left = (rng.integers(side - 95) for side in pair[0].shape[1:])
            crops = [part[:, top : top + 96, left : left + 96] for part in pair]
            return [part.flip(2) for part in crops] if mirrored else crops

        optimizer, start = torch.optim.AdamW(self.parameters()), time.perf_counter()
        while (share := (time.perf_counter() - start) / seconds) < 1:
            maps, marks = map(torch.stack, zip(*(crop() for _ in range(8)), strict=True))
            optimizer.param_groups[0]["lr"] = 5e-3 * (1 - share)
            optimizer.zero_grad()
            functional.cross_entropy(self(maps), marks[:, 0].long(), ignore_index=VOID).backward()
            optimizer.step()
        return self.eval()

    @torch.inference_mode()
    def predict(self, image: Image) -> Labels:
        scores = self(self.prepare(image))
        if self.shrink != 1:
            scores = functional.interpolate(scores, image.shape[1:], mode="bilinear")
        return scores[0].numpy().argmax(0)
