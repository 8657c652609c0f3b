"""Which mask belongs to which image. Names decide it, never their order."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from glasstree.errors import InputError, listed
from glasstree.images.listing import ImageFile, check_format, list_images, path_of, stem_of

log = logging.getLogger(__name__)

Name = tuple[str, ...]
"""The words and numbers of a path below its folder."""
Grouping = Callable[[Sequence[Path]], Sequence[ImageFile]]
Folders = tuple[Path, Path]
"""Where the images are, and where the masks are."""

_MASK_WORD = re.compile(
    r"\w*masks?|labels?|lbl|seg|segmentations?|segmented|gt|groundtruth|truth|manual|annotations?"
    r"|scribbles?"
)


def split_parts(paths: Sequence[Path]) -> tuple[Folders, Folders | None]:
    """The training part and the test part, if any, of IMAGES and MASKS or of one folder."""
    if not 1 <= len(paths) <= 2:
        raise InputError("segmentation needs IMAGES and MASKS, or one folder that holds both.")
    if not all((path / "train").is_dir() for path in paths):
        return _folders(paths), None
    tests = [path / "test" for path in paths]
    train = _folders([path / "train" for path in paths])
    return train, _folders(tests) if all(path.is_dir() for path in tests) else None


def _folders(paths: Sequence[Path]) -> Folders:
    images, masks = paths[0], paths[-1]
    if images == masks and (images / "images").is_dir() and (masks / "masks").is_dir():
        return images / "images", masks / "masks"
    return images, masks


def pair_files(folders: Folders, group: Grouping) -> list[tuple[ImageFile, Path]]:
    """Each image with its mask, or a message that lists the files at fault."""
    image_files, masks = (list_images([folder]) for folder in folders)
    for file in (*image_files, *masks):
        check_format(file)
    inner, outer = (folder.resolve() for folder in folders)
    if inner == outer:
        image_files, masks = _separate(image_files, folders[0])
    elif inner.is_relative_to(outer):
        masks = _outside(masks, folders[0], folders[1])
    elif outer.is_relative_to(inner):
        image_files = _outside(image_files, folders[1], folders[0])
    images = group(image_files)
    if len(images) == len(masks) == 1 and all(folder.is_file() for folder in folders):
        return [(images[0], masks[0])]
    readings = list(
        _readings([_name(i, folders[0]) for i in images], [_name(m, folders[1]) for m in masks])
    )
    image_keys, mask_keys = max(readings, key=lambda keys: _matches(*keys))
    for files, keys, what in ((images, image_keys, "mask"), (masks, mask_keys, "image")):
        key, count = Counter(keys).most_common(1)[0]
        if count > 1:
            rivals = [file for file, its in zip(files, keys, strict=True) if its == key]
            raise InputError(
                f"{listed(rivals)} would all pair with the same {what}. Rename or remove files "
                "until each image has one mask. If they are channels of one image, set "
                "channel_pattern=."
            )
    mask_of = dict(zip(mask_keys, masks, strict=True))
    bare = [image for image, key in zip(images, image_keys, strict=True) if key not in mask_of]
    spare = [mask_of[key] for key in sorted(set(mask_keys) - set(image_keys))]
    if bare:
        left = f" No image matches {listed(spare)}." if spare else ""
        raise InputError(
            f"no mask in {folders[1]} matches {listed(bare)}.{left} Name each mask after its "
            f"image, as in {folders[1] / stem_of(bare[0])}_mask.png, or remove images that have "
            "none. If several files are channels of one image, set channel_pattern=."
        )
    if spare:
        log.warning("No image matches %s, so training and scores leave that out.", listed(spare))
    return [(image, mask_of[key]) for image, key in zip(images, image_keys, strict=True)]


def _outside(files: list[Path], inner: Path, outer: Path) -> list[Path]:
    skipped = outer / inner.resolve().relative_to(outer.resolve())
    if not (kept := [file for file in files if not file.is_relative_to(skipped)]):
        raise InputError(f"{outer} holds no images but those in {inner}.")
    return kept


def _name(file: ImageFile, folder: Path) -> Name:
    below = path_of(file).parent.relative_to(folder).parts if folder.is_dir() else ()
    text = unicodedata.normalize("NFC", "/".join((*below, stem_of(file))))
    return tuple(re.findall(r"[^\W\d_]+|\d+|.", text))


def _words(name: Name) -> Name:
    """Without separators, capitals or leading zeros."""
    kept = (part for part in name if part not in "_-./ ")
    return tuple(str(int(part)) if part.isdecimal() else part.casefold() for part in kept)


def _readings(images: list[Name], masks: list[Name]) -> Iterator[tuple[list[Name], list[Name]]]:
    """Keys under which images and masks might meet, the strictest first."""
    yield images, masks
    yield images, _contained(images, masks)
    images, masks = [*map(_words, images)], [*map(_words, masks)]
    yield images, masks
    yield images, _contained(images, masks)
    (images, image_rest), (masks, mask_rest) = _trimmed(images), _trimmed(masks)
    ours, theirs = ({part for part in rest if part.isdecimal()} for rest in (image_rest, mask_rest))
    # Shared parts such as plate1 and plate2 tell of different things, unlike training and manual1.
    alike = len(images) == 1 or _letters(image_rest) == _letters(mask_rest)
    if alike and not (ours <= theirs or theirs <= ours):
        return
    yield images, masks
    if not any(map(_letters, images)) or not any(map(_letters, masks)):
        yield [*map(_numbers, images)], [*map(_numbers, masks)]


def _letters(name: Name) -> Name:
    return tuple(part for part in name if not part.isdecimal())


def _numbers(name: Name) -> Name:
    return tuple(part for part in name if part.isdecimal()) or name


def _contained(images: list[Name], masks: list[Name]) -> list[Name]:
    """For each mask, the image's name that is left without words for "mask" round it."""
    known = set(images)

    def key(mask: Name) -> Name:
        found = {
            mask[start:stop]
            for start in range(len(mask))
            for stop in range(start + 1, len(mask) + 1)
            if mask[start:stop] in known
            and all(map(_MASK_WORD.fullmatch, _words(mask[:start] + mask[stop:])))
        }
        return found.pop() if len(found) == 1 else mask

    return [mask if mask in known else key(mask) for mask in masks]


def _trimmed(names: list[Name]) -> tuple[list[Name], Name]:
    """The names without the start and end that all share, and what was cut."""
    start = _shared(names)
    end = _shared([name[start:][::-1] for name in names])
    shared = names[0][:start] + names[0][len(names[0]) - end :]
    return [name[start : len(name) - end] for name in names], shared


def _shared(names: list[Name]) -> int:
    return len([*takewhile(lambda parts: len(set(parts)) == 1, zip(*names, strict=False))])


def _matches(images: list[Name], masks: list[Name]) -> tuple[int, int]:
    """The images that have a mask; then the masks that have an image, which shows up rivals."""
    known = set(images)
    return len(known & set(masks)), sum(mask in known for mask in masks)


def _separate(files: list[Path], folder: Path) -> tuple[list[Path], list[Path]]:
    """Tell masks from images in one folder."""
    names = [_words(_name(file, folder)) for file in files]
    known = set(names)
    marks = [sum(bool(_MASK_WORD.fullmatch(word)) for word in name) for name in names]
    fewest = min(marks)
    for is_mask in (
        [count > fewest for count in marks],
        [name[:-1] in known and not name[-1].isdecimal() for name in names if name],
        [file.suffix.lower() not in (".jpg", ".jpeg") for file in files],
    ):
        if len(is_mask) == len(files) and 0 < sum(is_mask) < len(files):
            return (
                [file for file, mask in zip(files, is_mask, strict=True) if not mask],
                [file for file, mask in zip(files, is_mask, strict=True) if mask],
            )
    raise InputError(
        f"the names in {folder} do not tell masks from images: {listed(files)}. "
        "Put them in two folders, images and masks, or name the masks like a_mask.png."
    )
