"""A segmentation data set: checked and understood, but not loaded."""

import hashlib
import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glasstree.errors import InputError
from glasstree.images.listing import ChannelFiles, absolute, files_of, group_channels, path_of
from glasstree.images.reading import is_path
from glasstree.images.stack import Axes, describe_channels, guess_axes
from glasstree.images.window import Window
from glasstree.segment import meaning, textures
from glasstree.segment.account import account
from glasstree.segment.brightness import Brightness
from glasstree.segment.classes import Classes, Legend
from glasstree.segment.data_settings import DataSettings
from glasstree.segment.examples import Examples, Pair
from glasstree.segment.intake import Intake, conform, describe_depth
from glasstree.segment.pairing import Grouping, pair_files, split_parts
from glasstree.segment.survey import Seen, judge, survey


@dataclass(frozen=True)
class Dataset:
    train: Examples
    test: Examples | None
    classes: Classes
    intake: Intake
    description: str
    fingerprint: str
    files: Sequence[Path]


def open_dataset(
    *paths: str | Path, settings: DataSettings | None = None, seed: int = 0
) -> Dataset:
    """Survey IMAGES and MASKS, one folder that holds both, or the built-in `textures`."""
    settings = settings or DataSettings()
    if textures.is_named(paths):
        names = settings.class_names or textures.NAMES
        settings = replace(settings, labels="classes", class_names=names)
    pattern = settings.channel_pattern
    group: Grouping = partial(group_channels, pattern=pattern) if pattern else list
    train, test = (find_pairs(paths, group, settings.axes, test=part) for part in (False, True))
    return from_pairs(train, test, settings, seed)


def find_pairs(paths: Sequence[str | Path], group: Grouping, axes: Axes, test: bool) -> list[Pair]:
    """The pairs of the training part, or of the test part. There may be no test part."""
    if textures.is_named(paths):
        return array_pairs(*textures.mosaics(test), axes=None)
    folders = split_parts([Path(path) for path in paths])[test]
    found = pair_files(folders, group) if folders else []
    return [
        Pair(absolute(image), absolute(mask), str(path_of(image)), str(mask), axes)
        for image, mask in found
    ]


def array_pairs(images: Any, masks: Any, axes: Axes) -> list[Pair]:
    """Pair two lists of arrays or paths by position. One array is an image, or a stack."""
    if isinstance(images, np.ndarray) and isinstance(masks, np.ndarray) and masks.ndim > 1:
        named = isinstance(axes, str) and len(axes) == images.ndim
        if named or "Q" not in guess_axes(masks.shape):
            images, masks = [images], [masks]
    if not all(isinstance(side, Sized) and not is_path(side) for side in (images, masks)):
        raise InputError("give images and masks both as folders, or both as lists.")
    if len(images) != len(masks) or not len(images):
        raise InputError(f"there are {len(images)} images and {len(masks)} masks. Give one each.")
    return [
        Pair(image, mask, _called(image, f"images[{at}]"), _called(mask, f"masks[{at}]"), axes)
        for at, (image, mask) in enumerate(zip(images, masks, strict=True))
    ]


def as_paths(images: Any, masks: Any) -> list[str | Path]:
    """The arguments of `fit` as one or two paths. Lists and arrays give none."""
    sides = [images] if masks is None else [images, masks]
    return sides if all(map(is_path, sides)) else []


def from_pairs(
    train_pairs: Sequence[Pair], test_pairs: Sequence[Pair], settings: DataSettings, seed: int
) -> Dataset:
    """All that is learnt here, such as the window, is learnt from the training part alone."""
    resized = settings.resize is not None
    if settings.train_fraction:
        labelled = survey([*train_pairs, *test_pairs], resized)
        train, test = _draw(labelled, settings.train_fraction, seed)
    else:
        labelled = train = survey(train_pairs, resized)
        test = survey(test_pairs, resized) if test_pairs else []
    channels, colour = _channels(labelled, test)
    samples = [conform(seen.sample, channels) for seen in train]
    subjects = [conform(seen.subject, channels) for seen in train]
    window = Window.fit(np.hstack(samples), colour, np.hstack(subjects))
    classes, legend = meaning.interpret(
        [seen.tally for seen in labelled],
        settings.labels,
        settings.background,
        partial(judge, labelled, window),
    )
    classes = meaning.named(classes, settings.class_names)
    intake = _intake(train, legend, window, colour, settings)
    tested = None
    if test and settings.train_fraction:
        tested = Examples([seen.example for seen in test], intake, legend, len(classes))
    elif test:
        tested = for_scoring(test, intake, classes, instances=False)
    trained = Examples([seen.example for seen in train], intake, legend, len(classes))
    digest = hashlib.sha256(b"".join(seen.digest for seen in train + test) + b"%d" % len(test))
    sides = [side for pair in (*train_pairs, *test_pairs) for side in (pair.image, pair.mask)]
    files = [file for s in sides if isinstance(s, Path | ChannelFiles) for file in files_of(s)]
    description = account(train, test, classes, legend, intake)
    return Dataset(trained, tested, classes, intake, description, digest.hexdigest()[:16], files)


def for_scoring(
    slices: Sequence[Seen], intake: Intake, classes: Classes, instances: bool
) -> Examples:
    """Examples whose masks are read in the terms of a trained model's classes."""
    tallies = [seen.tally for seen in slices]
    legend = meaning.match(tallies, classes, instances, partial(judge, slices, intake.window))
    return Examples([seen.example for seen in slices], intake, legend, len(classes))


def _draw(slices: list[Seen], fraction: float, seed: int) -> tuple[list[Seen], list[Seen]]:
    groups = sorted({seen.example.group for seen in slices})
    if len(groups) < 2:
        raise InputError("train_fraction needs two images at least. Remove the setting.")
    count = min(max(1, round(fraction * len(groups))), len(groups) - 1)
    chosen = set(np.random.default_rng(seed).permutation(groups)[:count].tolist())
    return (
        [seen for seen in slices if seen.example.group in chosen],
        [seen for seen in slices if seen.example.group not in chosen],
    )


def _channels(train: list[Seen], test: list[Seen]) -> tuple[int, bool]:
    """The number of channels, and whether they are colours. Only grey and colour may mix."""
    model = next((seen for seen in train if not seen.grey), train[0])
    channels = len(model.sample)
    colour = any(seen.form.colour and not seen.grey for seen in train)
    for seen in train + test:
        if len(seen.sample) != channels and not (colour and seen.grey):
            ours, theirs = (
                describe_channels(len(s.sample), s.form.colour) + f", read as {s.form.axes}"
                for s in (seen, model)
            )
            raise InputError(
                f"{seen.form.name} has {ours}, but {model.form.name} has {theirs}. "
                "All images need the same channels."
            )
        types = {seen.form.dtype, model.form.dtype}
        if len(types) > 1 and any(dtype.kind != "f" for dtype in types):
            raise InputError(
                f"{seen.form.name} is {describe_depth(seen.form.dtype)} but {model.form.name} is "
                f"{describe_depth(model.form.dtype)}, so their values cannot be compared. "
                "Export all images in the same way."
            )
        names, known = seen.form.channel_names, model.form.channel_names
        if names != known and sorted(names) == sorted(known):
            raise InputError(
                f"{seen.form.name} has the channels {', '.join(names)}, but {model.form.name} has "
                f"{', '.join(known)}. Save them in one order."
            )
    return channels, colour


def _intake(
    train: list[Seen], legend: Legend, window: Window, colour: bool, settings: DataSettings
) -> Intake:
    channels, first = len(window.low), train[0]
    names = settings.channel_names or first.form.channel_names
    if settings.channel_names and len(names) != channels:
        raise InputError(f"channel_names has {len(names)} names for {channels} channel(s).")
    if len(names) != channels:
        usual = ("red", "green", "blue") if colour else ("grey",) if channels == 1 else ()
        names = usual or tuple(f"channel {at + 1}" for at in range(channels))
    labels = [legend.classify(seen.sample_codes, seen.tally.lossy) for seen in train]
    brightness = tuple(
        Brightness.fit(
            [seen.exposures[min(at, len(seen.exposures) - 1)] for seen in train],
            [seen.sample.max(axis=0) if colour else seen.sample[at] for seen in train],
            labels,
        )
        for at in range(1 if colour else channels)
    )
    forms = [seen.form for seen in train]
    sizes = [math.sqrt(math.prod(form.pixel_size)) for form in forms if form.pixel_size]
    image = first.example.pair.image
    return Intake(
        channel_names=names,
        colour=colour,
        saw_grey=any(seen.grey for seen in train),
        dtype=first.form.dtype.name,
        window=window,
        brightness=brightness,
        pixel_sizes=tuple(np.quantile(sizes, [0, 0.5, 1]).tolist()) if sizes else (),
        resize=settings.resize,
        axes={form.declared: form.axes for form in forms if form.declared != form.axes},
        channel_pattern=settings.channel_pattern,
        channel_files=image.channels if isinstance(image, ChannelFiles) else (),
    )


def _called(image: object, otherwise: str) -> str:
    return str(image) if is_path(image) else otherwise
