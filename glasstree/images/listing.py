"""Which files are images, and which of them are channels of one image."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import overload

from glasstree.errors import InputError

TIFF_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".svs", ".lsm", ".stk", ".qptiff"}
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".jp2"}
PICTURE_SUFFIXES |= {".pgm", ".ppm", ".pbm", ".pnm"}
_SUFFIXES = TIFF_SUFFIXES | PICTURE_SUFFIXES
HIDDEN = (".", "__MACOSX", "@eaDir")
"""How the names of the folders start that systems leave among a user's own."""

_WAYS_OUT = {
    "Convert it to OME-TIFF with Bio-Formats' bfconvert, or open it in Fiji and save it as TIFF.": (
        ".czi .nd2 .lif .lof .oib .oif .oir .vsi .ims .zvi .dv .mrxs .ndpi .scn .dm3 .dm4 .mrc "
        ".dcm .nii .nii.gz .nrrd .mha .mhd .fits"
    ),
    "Load the array in Python (h5py, zarr, NumPy) and save it with tifffile.imwrite.": (
        ".h5 .hdf5 .hdf .he5 .zarr .n5 .npy .npz .mat"
    ),
    "If it holds ImageJ ROIs, open it over its image in Fiji, choose Edit > Selection > Create "
    "Mask and save that as TIFF. If it is an archive, unpack it.": ".roi .zip",
    "Export it as PNG or TIFF.": ".heic .heif .avif .jxl .psd .xcf .exr .dng .cr2 .nef .avi .mp4",
}


@dataclass(frozen=True)
class ChannelFiles:
    """One image that is stored as one file per channel."""

    path: Path
    """The name that the files share. No such file exists."""
    files: tuple[Path, ...]
    channels: tuple[str, ...]

    def __str__(self) -> str:
        return " + ".join([str(self.files[0]), *(file.name for file in self.files[1:])])


ImageFile = Path | ChannelFiles


def path_of(image: ImageFile) -> Path:
    return image.path if isinstance(image, ChannelFiles) else image


def files_of(image: ImageFile) -> tuple[Path, ...]:
    return image.files if isinstance(image, ChannelFiles) else (image,)


@overload
def absolute(image: Path) -> Path: ...
@overload
def absolute(image: ImageFile) -> ImageFile: ...
def absolute(image: ImageFile) -> ImageFile:
    """The same image from any folder. A link keeps its own name."""
    if isinstance(image, Path):
        return image.parent.resolve() / image.name
    return ChannelFiles(absolute(image.path), tuple(map(absolute, image.files)), image.channels)


def stem_of(image: ImageFile) -> str:
    """The file's name without `.tif`, `.ome.tif` or the like."""
    return re.sub(r"(?i)(?<=.)\.ome$", "", path_of(image).stem)


def natural_order(name: object) -> tuple[list[str | int], str]:
    """A sort key that puts `2.png` before `10.png`."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], str(name)


def conversion(path: Path) -> str | None:
    """How to convert an image format that we do not read, or None for any other file."""
    for way_out, suffixes in _WAYS_OUT.items():
        if path.name.lower().endswith(tuple(suffixes.split())):
            return way_out
    return None


def check_format(path: Path) -> None:
    if way_out := conversion(path):
        raise InputError(f"{path} is in a format that glasstree does not read. {way_out}")


def is_image(path: Path) -> bool:
    """Whether a folder's entry is meant as an image, be it in a format that we cannot read."""
    if path.name.startswith("."):
        return False
    return path.suffix.lower() in _SUFFIXES or bool(conversion(path))


def list_images(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The named files, and the images in and below the named folders, each once.

    Formats that need converting are listed too, so that opening them says so.
    """
    return list(by_real_path(inputs).values())


def by_real_path(inputs: Iterable[str | os.PathLike[str]]) -> dict[Path, Path]:
    """The images of `list_images`, each under its `absolute` path."""
    found: dict[Path, Path] = {}
    resolve = cache(Path.resolve)
    for path in map(Path, inputs):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        files = _below(path, set()) if path.is_dir() and not conversion(path) else [path]
        if not files:
            raise InputError(f"{path} holds no images (PNG, JPEG, TIFF, BMP, GIF or WebP).")
        for file in files:
            found.setdefault(resolve(file.parent) / file.name, file)
    return found


def _below(folder: Path, above: set[Path]) -> list[Path]:
    if (real := folder.resolve()) in above:
        return []
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from error
    files = []
    for entry in entries:
        path = folder / entry.name
        if is_image(path):
            files.append(path)
        elif entry.is_dir() and not entry.name.startswith(HIDDEN):
            files += _below(path, above | {real})
    return files


def group_channels(
    files: Sequence[Path], pattern: str, channels: Sequence[str] = ()
) -> list[ChannelFiles]:
    """Group files by a pattern for their stems, such as `{image}_w{channel}`; `*` is any text.

    `channels` fixes which channels each image must have, and their order.
    """
    if pattern.count("{image}") != 1 or pattern.count("{channel}") != 1:
        raise InputError(
            f"channel_pattern={pattern} must hold {{image}} and {{channel}} once each, "
            "as in {image}_ch{channel}."
        )
    fields = {"{image}": "(?P<image>.+)", "{channel}": "(?P<channel>.+?)", "*": ".*"}
    parts = re.split(r"(\{image\}|\{channel\}|\*)", pattern)
    expression = re.compile("".join(fields.get(part, re.escape(part)) for part in parts))
    groups: dict[Path, dict[str, Path]] = {}
    for file in files:
        match = expression.fullmatch(stem_of(file)) or expression.fullmatch(file.name)
        if not match:
            raise InputError(f"{file} does not match channel_pattern={pattern}.")
        group = groups.setdefault(file.parent / f"{match['image']}{file.suffix}", {})
        if (other := group.setdefault(match["channel"], file)) != file:
            raise InputError(f"{other} and {file} are both channel {match['channel']} of an image.")
    names = channels or sorted({c for group in groups.values() for c in group}, key=natural_order)
    for path, group in groups.items():
        if set(group) != set(names):
            raise InputError(
                f"{path.with_suffix('')} has the channel files {', '.join(group)}, but "
                f"{', '.join(names)} are needed. Add or remove files, or change channel_pattern."
            )
    return [
        ChannelFiles(path, tuple(group[name] for name in names), tuple(names))
        for path, group in groups.items()
    ]
