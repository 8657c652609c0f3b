"""Names for results, so that no two images share one."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from glasstree.images.listing import absolute, by_real_path, stem_of


class Place(NamedTuple):
    real: Path
    """The image, from any folder."""
    folder: Path
    """Where its results go, below the output folder."""


def mirrored(inputs: Sequence[Path]) -> dict[Path, Place]:
    """Each image once. Results mirror the folders below each input."""
    places: dict[Path, tuple[Path, Path]] = {}
    below = cache(Path.relative_to)
    for given in inputs:
        for real, file in by_real_path([given]).items():
            folder = Path() if file == given else below(file.parent, given)
            places.setdefault(real, (file, folder))
    return {file: Place(real, folder) for real, (file, folder) in places.items()}


def result_stems(
    paths: Sequence[Path], folders: Sequence[Path], endings: Sequence[str] = ()
) -> list[str]:
    """Tell equal stems apart by the inputs' folders or suffixes, or else by a number.

    folders: where each result goes. endings: what follows the stem in an image's other results.
    """
    names = [str(folder / stem_of(path)) for folder, path in zip(folders, paths, strict=True)]
    marks: list[Callable[[Path], str]] = [
        lambda path: absolute(path).parent.name,
        lambda path: path.suffix[1:],
    ]
    for mark in marks:
        uses = Counter(name.casefold() for name in names)
        shared = [
            (n.casefold(), p) for n, p in zip(names, paths, strict=True) if uses[n.casefold()] > 1
        ]
        kinds = Counter(name for name, _ in {(name, mark(path)) for name, path in shared})
        names = [
            f"{name}_{mark(path)}" if kinds[name.casefold()] > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
    taken: set[str] = set()
    for at, name in enumerate(names):
        number = 1
        while taken & (own := {names[at].casefold() + end for end in ("", *endings)}):
            number += 1
            names[at] = f"{name}_{number}"
        taken |= own
    return names
