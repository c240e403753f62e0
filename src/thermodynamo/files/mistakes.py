"""Errors about a user's file, in the words that all the readers share."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from thermodynamo.errors import ThermodynamoError

_LISTED = 16
_QUOTED_CHARACTERS = 100


def mistake(path: Path, line: int, cause: str) -> ThermodynamoError:
    return ThermodynamoError(" ".join(f"{path}:{line}: {cause}".splitlines()))


def unreadable(path: Path | str, error: OSError) -> ThermodynamoError:
    return ThermodynamoError(f"{path}: Cannot read it: {error.strerror or error}.")


def read_at_most(path: Path, size_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size_bytes)
    except OSError as error:
        raise unreadable(path, error) from None


def quoted(text: str) -> str:
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")


def unknown(noun: str, name: str, names: Collection[str]) -> str:
    """A sentence saying that there is no such name, with the nearest one or else the choices."""
    by_folded = {each.casefold(): each for each in names}
    cutoff = 0.6 if len(names) <= _LISTED else 0
    nearest = get_close_matches(name.casefold()[:600], by_folded, n=1, cutoff=cutoff)
    if nearest:
        hint = f"Did you mean {by_folded[nearest[0]]}?"
    else:
        hint = f"Choose from {', '.join(names)}." if names else "There are none."
    return f"There is no {noun} {quoted(name)}. {hint}"
