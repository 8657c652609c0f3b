"""One pass over images and masks, which keeps a little of each."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cluster.allocation import cores
from evo.split import ENOUGH_GROUPS
from glasstree.images.reading import is_grey
from glasstree.images.resampling import nearest
from glasstree.images.stack import Pixels, Stack
from glasstree.images.window import Window
from glasstree.parallel import mapped
from glasstree.segment import regions
from glasstree.segment.brightness import Exposure, measure, points, probe
from glasstree.segment.classes import Meaning
from glasstree.segment.codes import Codes, Mask, Tally, resolve
from glasstree.segment.examples import Example, Pair, check_sizes
from glasstree.segment.intake import conform

log = logging.getLogger(__name__)

_SAMPLES = 500_000
"""Pixels kept of a whole data set."""
_GROUPS = 8
"""Stacks that are too few to hold one out are cut into about so many blocks of slices."""
_JUDGED = 48
_THREADS, _QUICK = 8, 0.002


@dataclass(frozen=True)
class Seen:
    """What is remembered of one slice."""

    example: Example
    form: Stack
    """The image's description. It can no longer be read."""
    grey: bool
    exposures: list[Exposure]
    sample: Pixels
    """(channels, points), free of hot pixels."""
    sample_codes: Codes
    subject: Pixels
    """(channels, points) from where the mask has other than its most common value."""
    tally: Tally
    digest: bytes


def survey(pairs: Sequence[Pair], resized: bool) -> list[Seen]:
    """Read every slice once, so that whatever is wrong with a file shows now."""
    see, threads = partial(_see_pair, resized=resized, files=len(pairs)), min(cores(), _THREADS)
    files = list(mapped(see, pairs, threads, 8 * threads, _QUICK))
    if turned := [seen.form.name for seen, *_ in files if seen.form.orientation != 1]:
        log.warning(
            "TIFF orientation tags, as in %s, are not applied. Masks must fit the stored pixels, "
            "not the turned picture that a photo editor shows.",
            turned[0],
        )
    blocks = -(-_GROUPS // len(pairs)) if len(pairs) < ENOUGH_GROUPS else 1
    return [
        replace(seen, example=seen.example._replace(group=file * blocks + at * blocks // len(all_)))
        for file, all_ in enumerate(files)
        for at, seen in enumerate(all_)
    ]


def _see_pair(pair: Pair, resized: bool, files: int) -> list[Seen]:
    with pair.open() as (image, mask):
        check_sizes(image, mask, resized)
        kept = max(16, _SAMPLES // files // len(image))
        return [_see(pair, image, mask, index, kept) for index in range(len(image))]


def _see(pair: Pair, image: Stack, masks: Stack, index: int, kept: int) -> Seen:
    pixels, mask = image.read(index), Mask.read(masks, index)
    shape = (image.rows, image.columns)
    grey = image.channels == 1 or (image.colour and is_grey(pixels))
    pixels = pixels[:1] if grey else pixels
    tally, probed = Tally.of(mask), probe(pixels)
    places = nearest(mask.paint(np.arange(len(mask.codes), dtype=np.int32)), shape)
    rare = np.flatnonzero(places != np.bincount(mask.runs, mask.lengths).argmax())
    rows, columns = np.divmod(rare[:: 1 + len(rare) // min(kept, 1024)], image.columns)
    step = 1 + probed.shape[-1] // (kept + 1)
    digest = hashlib.sha256(repr((pixels.shape, pixels.dtype, mask.shape)).encode())
    for array in (pixels, mask.codes[mask.runs], mask.lengths):
        digest.update(np.ascontiguousarray(array).data)
    name = f"{pair.name}, slice {index + 1}" if len(image) > 1 else pair.name
    return Seen(
        Example(pair, index, name, shape, group=0),
        replace(image, fetch=_closed),
        grey,
        measure(probed, image.colour),
        probed[1, :, ::step].copy(),
        mask.codes[places[points(*shape)][::step]],
        pixels[:, rows, columns],
        tally,
        digest.digest(),
    )


def _closed(index: int, rows: slice, columns: slice) -> Pixels:
    raise ValueError("the file is closed")


def judge(slices: Sequence[Seen], window: Window, painted: list[int], by_index: bool) -> Meaning:
    """Look again at some slices, to tell what their painted values mean."""
    marked = [s.example for s in slices if np.isin(resolve(s.tally.codes, by_index), painted).any()]
    found = []
    for example in marked[:: -(-len(marked) // _JUDGED)]:
        with example.pair.open() as (image, masks):
            mask = Mask.read(masks, example.slice)
            planes = window.apply(conform(image.read(example.slice), len(window.low)))
            planes = np.array([nearest(plane, mask.shape) for plane in planes])
            found.append(regions.Regions.of(planes, mask, painted, by_index))
        if regions.crowded(found):
            return "instances"
    return regions.judge(found, painted)
