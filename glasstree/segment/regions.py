"""Telling classes, instance ids and scribbles apart by the regions that they mark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from glasstree.errors import InputError, listed
from glasstree.images.stack import Pixels
from glasstree.segment.classes import Meaning
from glasstree.segment.codes import Mask, resolve, spell

Floats = NDArray[np.float64]

_FEW = 8
"""So many ids in an image, each in one piece and all alike, are instances."""
_MANY = 64
"""So many are instances whatever they look like."""
_ONE_EACH = "mark one object each: they may be classes or instance ids"


@dataclass(frozen=True)
class Regions:
    """One slice's regions: first the unpainted part, then each painted value that it has."""

    file: str
    values: list[int]
    pixels: Floats
    split: NDArray[np.bool_]
    """Whether the region has a second piece of some size."""
    moments: Floats
    """(regions, 2, channels): the sums of the image and of its square."""
    centres: Floats
    """(regions, 2): row and column, as shares of the image's height and width."""
    outline: int
    """Neighbouring pairs of a painted and an unpainted pixel."""
    contacts: int
    """Neighbouring pairs of differently painted pixels."""

    @classmethod
    def of(cls, image: Pixels, mask: Mask, painted: list[int], by_index: bool) -> Self:
        from skimage.measure import label

        codes = resolve(mask.codes, by_index)
        values, places = np.unique([0, *codes * np.isin(codes, painted)], return_inverse=True)
        regions = mask.paint(places[1:].astype(np.int32))
        flat, count = regions.ravel(), len(values)
        pixels = np.bincount(flat, minlength=count).astype(np.float64)
        pieces = label(regions, connectivity=2).ravel()
        sizes = np.bincount(pieces)
        owners = np.zeros(len(sizes), np.intp)
        owners[pieces] = flat
        largest = np.zeros(count)
        np.maximum.at(largest, owners, sizes)
        planes = image.reshape(len(image), -1).astype(np.float64)
        moments = [[np.bincount(flat, plane**n, count) for plane in planes] for n in (1, 2)]
        outline = contacts = 0
        for one, other in ((regions[1:], regions[:-1]), (regions[:, 1:], regions[:, :-1])):
            outline += int(((one == 0) != (other == 0)).sum())
            contacts += int(((one != other) & (one > 0) & (other > 0)).sum())
        axes = np.indices(mask.shape, np.float32).reshape(2, -1)
        totals = np.array([np.bincount(flat, axis, count) for axis in axes], np.float64)
        centres = (totals / np.maximum(pixels, 1)).T / mask.shape
        split = largest < 0.9 * pixels
        sums = np.transpose(moments, (2, 0, 1))
        return cls(mask.name, values.tolist(), pixels, split, sums, centres, outline, contacts)


def crowded(slices: Sequence[Regions]) -> bool:
    """Whether there are too many values, each in one piece, for anything but instance ids."""
    return max(len(regions.values) for regions in slices) > _MANY and _split_share(slices) <= 0.2


def _split_share(slices: Sequence[Regions]) -> float:
    return float(np.concatenate([regions.split[1:] for regions in slices]).mean())


def judge(slices: Sequence[Regions], painted: list[int]) -> Meaning:
    """What several painted values mean. Where that can be doubted, the user is asked."""
    files: dict[str, set[int]] = {}
    for regions in slices:
        files.setdefault(regions.file, set()).update(regions.values[1:])
    counts = [len(values) for values in files.values() if values]
    most = max(len(regions.values) - 1 for regions in slices)
    whole, distinct = _split_share(slices) <= 0.2, _distinct(slices)
    files_per_value = sum(counts) / len(set().union(*files.values()))
    unshared = len(counts) > 1 and sum(counts) > _FEW and files_per_value < 1.2
    numerous = most >= _FEW and (not distinct or 1 < files_per_value < 2)
    if whole and (numerous or (unshared and not distinct) or len(painted) > 254):
        return "instances"
    # A tracked cell keeps its id and its looks from frame to frame, but so does an organ.
    if whole and len(painted) > _FEW and (files_per_value < 2 or _stay_put(slices)):
        raise _question(slices, painted, _ONE_EACH)
    share = 1 - sum(r.pixels[0] for r in slices) / sum(r.pixels.sum() for r in slices)
    if _scribbled(slices, share):
        raise _question(
            slices,
            painted,
            f"cover {share:.1%} of the pixels: they may be scribbles or rare classes",
        )
    numbered = painted[-1] <= 2 * len(painted)
    from_one = all(max(values, default=0) == len(values) for values in files.values())
    several = _split_share(slices) > (0.2 if len(painted) <= _FEW else 0.5)
    if several or distinct or (len(painted) <= _FEW and not (numbered and from_one)):
        return "classes"
    if whole and from_one and len(set(counts)) > 2:
        return "instances"
    raise _question(slices, painted, _ONE_EACH)


def _question(slices: Sequence[Regions], painted: list[int], doubt: str) -> InputError:
    example = max(slices, key=lambda regions: len(regions.values)).file
    values = listed([*map(spell, painted)], 6)
    return InputError(
        f"the values {values} in masks such as {example} {doubt}.\n"
        "Set labels=classes if each value is a kind of thing and 0 is the background, "
        "labels=instances if each object has its own value, or labels=scribbles if 0 means "
        "unlabelled."
    )


def _stay_put(slices: Sequence[Regions]) -> bool:
    """Whether a value's region usually lies where it lay in the slice before."""
    last: dict[int, Floats] = {}
    moves = []
    for regions in slices:
        for value, centre in zip(regions.values[1:], regions.centres[1:], strict=True):
            if value in last:
                moves.append(np.hypot(*(centre - last[value])))
            last[value] = centre
    return bool(np.median(moves) < 0.15)


def _looks(slices: Sequence[Regions]) -> dict[int, Floats]:
    """Each value's (2, channels) mean and deviation in the image."""
    sums: dict[int, Floats] = {}
    pixels: dict[int, float] = {}
    for regions in slices:
        for value, count, moments in zip(
            regions.values, regions.pixels, regions.moments, strict=True
        ):
            if count:
                sums[value] = sums.get(value, 0) + moments
                pixels[value] = pixels.get(value, 0) + count
    means = {value: sums[value] / pixels[value] for value in sums}
    return {v: np.array([m, np.sqrt(np.maximum(s - m**2, 0))]) for v, (m, s) in means.items()}


def _scribbled(slices: Sequence[Regions], share: float) -> bool:
    """Strokes leave most pixels out, and one of them marks what the rest looks like."""
    together = np.mean([len(regions.values) > 2 for regions in slices])
    outline = max(1, sum(regions.outline for regions in slices))
    width = 2 * sum(regions.pixels[1:].sum() for regions in slices) / outline
    if share > 0.3 or (share > 0.1 and (together < 1 / 3 or width > 16)):
        return False
    looks = _looks(slices)
    mean, deviation = looks.pop(0)
    gap = min((abs(look[0] - mean) / (deviation + 1)).max() for look in looks.values())
    if sum(regions.contacts for regions in slices) > 0.05 * outline:
        return bool(gap < 0.5)
    return bool(gap < (1.5 if share < 0.1 else 0.75) or (share < 0.05 and width < 2))


def _distinct(slices: Sequence[Regions]) -> bool:
    """Whether a region's value tells how it looks, as a class does and an object's id does not."""
    from scipy.special import fdtrc

    looks = _looks(slices)
    contrast = max(np.ptp([look[0] for look in looks.values()], axis=0).max(), 8)
    seen: dict[int, list[Floats]] = {}
    for file in dict.fromkeys(regions.file for regions in slices):
        for value, look in _looks([regions for regions in slices if regions.file == file]).items():
            if value:
                seen.setdefault(value, []).append(look.ravel())
    groups = [np.array(group) for group in seen.values()]
    if len(groups) < 2:
        return False
    centres = np.array([group.mean(axis=0) for group in groups])
    freedom = sum(map(len, groups)) - len(groups)
    if freedom < 3:
        gaps = abs(centres[:, None] - centres).max(axis=2)[np.triu_indices(len(centres), 1)]
        return bool(gaps.min() > 0.25 * contrast)
    # One-way analysis of variance, on each channel's mean and deviation.
    within = sum(group.var(axis=0) * len(group) for group in groups)
    between = np.concatenate(groups).var(axis=0) * sum(map(len, groups)) - within
    chance = fdtrc(
        len(groups) - 1, freedom, between / (len(groups) - 1) / (within / freedom + 1e-9)
    )
    large = np.ptp(centres, axis=0) > 0.15 * contrast
    return bool(((chance < 1e-3) & (between > within) & large).any())
