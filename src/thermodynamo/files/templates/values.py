"""The values that every format is parsed into: scalars, lists, Blocks and Unknowns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import mistake, quoted


class FileLine(NamedTuple):
    """Where a value stands in a template, for errors and notes."""

    path: Path
    line: int

    def mistake(self, cause: str) -> ThermodynamoError:
        return mistake(self.path, self.line, cause)


@dataclass(frozen=True)
class Unknown:
    """Stands in for a value that can't be resolved. That matters only if a table needs it."""

    cause: str
    variable: str | None = None  # The --var that would settle it.
    failed: bool = False  # The template's own tool would find no value either.
    direct: bool = False  # `variable` stands for this value itself, not for something it needs.

    def __str__(self) -> str:
        name = self.variable or ""
        if not name or "=" in name or not name.isprintable():
            return self.cause
        for_shell = name.replace("'", "'\\''")
        return f"{self.cause} (give --var '{for_shell}=VALUE')"


class UnresolvedError(ThermodynamoError):
    """Raised when a table needs a value that is an Unknown."""

    def __init__(self, place: FileLine, name: str, unknown: Unknown) -> None:
        self.cause = f"{name} can't be resolved: {unknown}."
        super().__init__(str(place.mistake(self.cause)))


class Block(dict[str, Any]):
    """A mapping that knows its keys' lines. Its typed getters raise for an Unknown."""

    def __init__(self, place: FileLine, entries: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(entries)
        self.place = place
        self.places: dict[str, FileLine] = {}
        self.spellings: dict[str, str] = {}  # The file's own word for a member that we renamed.

    def at(self, key: str) -> FileLine:
        return self.places.get(key, self.place)

    def like(self, entries: Iterable[tuple[str, Any]]) -> "Block":
        """A Block of other entries, with this one's lines and spellings."""
        block = Block(self.place, entries)
        block.places, block.spellings = dict(self.places), dict(self.spellings)
        return block

    def take(self, source: "Block", /, **keys: str) -> "Block":
        """Copies entries from `source` with their lines, renamed as `new_key="source_key"`."""
        for ours, theirs in keys.items():
            self[ours], self.places[ours] = source.get(theirs), source.at(theirs)
            self.spellings[ours] = source.spelled(theirs)
        return self

    def spelled(self, key: str) -> str:
        return self.spellings.get(key, key)

    def must_be(self, key: str, expected: str) -> ThermodynamoError:
        value = self.get(key)
        if value is None:
            return self.at(key).mistake(f"{self.spelled(key)} is missing; it must be {expected}.")
        shape = "a list" if isinstance(value, list) else "a mapping"
        found = quoted(as_text(value)) if is_scalar(value) else shape
        return self.at(key).mistake(f"{self.spelled(key)} must be {expected}, not {found}.")

    def known(self, key: str) -> Any:
        value = self.get(key)
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, Unknown):
                raise UnresolvedError(self.at(key), self.spelled(key), each)
        return value

    def block(self, key: str) -> "Block":
        """The mapping under a key, or an empty one if the key is missing."""
        value = self.known(key)
        if value is not None and not isinstance(value, Block):
            raise self.must_be(key, "a mapping")
        return value or Block(self.at(key))

    def blocks(self, key: str) -> list["Block"]:
        values = self.known(key) or []
        if not isinstance(values, list) or not all(isinstance(each, Block) for each in values):
            raise self.must_be(key, "a list of mappings")
        return values

    def texts(self, key: str) -> list[str]:
        values = self.known(key) or []
        if not isinstance(values, list) or not all(map(is_scalar, values)):
            raise self.must_be(key, "a list of names")
        return [as_text(each) for each in values]

    def text(self, key: str) -> str | None:
        value = self.known(key)
        if value is not None and not is_scalar(value):
            raise self.must_be(key, "a single value")
        return None if value is None else as_text(value)

    def required(self, key: str) -> str:
        if text := self.text(key):
            return text
        raise self.must_be(key, "a name")

    def choice(self, key: str, *choices: str, default: str | None = None) -> str:
        text = self.text(key) or default
        if text is None or text not in choices:
            raise self.must_be(key, f"{', '.join(choices[:-1])} or {choices[-1]}")
        return text

    def number(self, key: str, digits: int = 12) -> float | None:
        text = self.text(key)
        try:
            value = None if text is None else float(text)
        except ValueError:
            raise self.must_be(key, "a number") from None
        if value is not None and not abs(value) <= 10**digits:
            raise self.must_be(key, f"a number of at most {digits} digits")
        return value

    def whole(self, key: str, digits: int = 12) -> int | None:
        value = self.number(key, digits)
        if value is not None and not value.is_integer():
            raise self.must_be(key, "a whole number")
        return None if value is None else int(value)

    def switch(self, key: str, default: bool = False) -> bool:
        text = (self.text(key) or str(default)).lower()
        if text not in ("true", "yes", "on", "false", "no", "off"):
            raise self.must_be(key, "true or false")
        return text in ("true", "yes", "on")


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def first_unknown(value: Any) -> Unknown | None:
    """The first Unknown in a value, at any depth, or None."""
    if isinstance(value, dict | list):
        children = value.values() if isinstance(value, dict) else value
        return next(filter(None, map(first_unknown, children)), None)
    return value if isinstance(value, Unknown) else None


def joined(parts: list[Any], separator: str = "") -> str | Unknown:
    if unknown := first_unknown(parts):
        return unknown
    if not all(map(is_scalar, parts)):
        return Unknown("something that is not text is used as text", failed=True)
    texts = [as_text(part) for part in parts]
    if sum(map(len, texts)) + len(separator) * len(texts) > TEXT_CHARACTERS:
        return TOO_LONG
    return separator.join(texts)


TEXT_CHARACTERS = 4096
TOO_LONG = Unknown(f"it is built from text of over {TEXT_CHARACTERS:,} characters")
