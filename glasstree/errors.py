"""Mistakes that the user can put right."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from ndf.progress import Refusal


class InputError(ValueError):
    """Bad input. The message names the file or the key, the cause and the way out."""


USER_ERRORS = (InputError, Refusal, OSError)
"""What ends a command with a message and status 2. Anything else is a bug, and has a traceback."""


def message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(known)
    nearest = get_close_matches(str(name), names, n=1)
    way_out = f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"there is no {what} called {name}. {way_out if names else ''}".strip())


def listed(names: Sequence[object], most: int = 10) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
