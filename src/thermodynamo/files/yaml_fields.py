"""A scenario's YAML values, read as the type that is expected, with errors that name the line.

YAML 1.1 would make `off` false, `10:00` 600 and `010` eight. So nothing is constructed: whoever
knows what a value is for reads its text.
"""

import json
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import mistake, quoted, read_at_most, unknown
from thermodynamo.files.yaml_nodes import MERGE, NULL, compose
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import (
    date_us,
    exact_duration,
    parse_duration_us,
)
from thermodynamo.quantities.sizes import format_size, parse_size_bytes

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

_JSON_SCALAR = re.compile(r"true|false|(0|[1-9][0-9]{0,17})(\.[0-9]{1,9})?")
_NUMBER = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


def parse_number(text: str) -> Decimal | None:
    return Decimal(text.replace("_", "")) if _NUMBER.fullmatch(text) else None


class Origin:
    """The scenario file that a value came from."""

    def __init__(self, path: Path, on_input: Callable[[Path], None], data: bytes = b"") -> None:
        self.path = path
        self.data = data
        self.on_input = on_input  # Is told of each file that the scenario leads to.
        self._read: dict[Hashable, Any] = {}

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        """Calls `read` only the first time, so that a file named many times is parsed once."""
        if key not in self._read:
            self._read[key] = read()
        return cast(T, self._read[key])


class YamlNode:
    """One YAML value, with its key's name and line. Its methods read it as a given type."""

    def __init__(self, origin: Origin, raw: yaml.Node, name: str, line: int) -> None:
        self.origin = origin
        self.path = origin.path
        self.name = name
        self.line = line
        self._raw = raw

    def mistake(self, cause: str) -> ThermodynamoError:
        return mistake(self.path, self.line, cause)

    def must_be(self, expected: str) -> ThermodynamoError:
        if isinstance(self._raw, yaml.ScalarNode):
            found = quoted(self._raw.value) if self._raw.value else "empty"
        else:
            found = "a mapping" if self.is_mapping else "a list"
        return self.mistake(f"{self.name} must be {expected}, not {found}.")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Adds this value's file and line to any error that the block raises."""
        try:
            yield
        except ThermodynamoError as error:
            raise self.mistake(str(error)) from None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._raw, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self._raw, yaml.SequenceNode)

    @property
    def is_blank(self) -> bool:
        return self._raw.tag == NULL

    @property
    def key(self) -> "YamlNode":
        """This value's key, as a value that can itself be read as a number or a duration."""
        return YamlNode(self.origin, yaml.ScalarNode("", self.name), "A key here", self.line)

    def blank(self, name: str) -> "YamlNode":
        """An empty value on this one's line, to stand for a key that is left out."""
        return YamlNode(self.origin, yaml.ScalarNode(NULL, ""), name, self.line)

    def entries(self) -> dict[str, "YamlNode"]:
        if self.is_blank:
            return {}
        if not self.is_mapping:
            raise self.must_be("a mapping of names to values")
        own: dict[str, YamlNode] = {}
        for key, value in self._raw.value:
            line = key.start_mark.line + 1
            name = YamlNode(self.origin, key, "A key", line).text()
            if name in own:
                cause = f"{quoted(name)} is given twice; the first is on line {own[name].line}."
                raise mistake(self.path, line, cause)
            own[name] = YamlNode(self.origin, value, name, line)
        if any(key.tag == MERGE for key, _ in self._raw.value):
            merged = own.pop("<<")
            for each in merged.items() if merged.is_list else [merged]:
                for name, node in each.entries().items():
                    own.setdefault(name, node)
        return own

    def fields(self, *names: str) -> "Fields":
        """Reads a mapping that may have only these keys."""
        entries = self.entries()
        for name, node in entries.items():
            if name not in names:
                raise node.mistake(unknown("key", name, names))
        return Fields(self, entries)

    def items(self) -> list["YamlNode"]:
        if self.is_blank:
            return []
        if not self.is_list:
            raise self.must_be("a list")
        name = f"An entry of {self.name}"
        return [
            YamlNode(self.origin, raw, name, raw.start_mark.line + 1) for raw in self._raw.value
        ]

    def plain(self) -> Any:
        """As JSON would hold it. A scalar is text, unless JSON would spell it the same way."""
        if self.is_mapping:
            return {name: each.plain() for name, each in self.entries().items()}
        if self.is_list:
            return [each.plain() for each in self.items()]
        text = str(self._raw.value)
        if _JSON_SCALAR.fullmatch(text) and json.dumps(json.loads(text)) == text:
            return json.loads(text)
        return None if self.is_blank else text

    def text(self, expected: str = "a single value") -> str:
        if not isinstance(self._raw, yaml.ScalarNode) or not self._raw.value.strip():
            raise self.must_be(expected)
        return str(self._raw.value).strip()

    def choice(self, noun: str, names: Collection[Word]) -> Word:
        text = self.text()
        for name in names:
            if name == text:
                return name
        raise self.mistake(unknown(noun, text, names))

    def switch(self) -> bool:
        value = yaml.SafeLoader.bool_values.get(self.text("true or false").lower())
        if value is None:
            raise self.must_be("true or false")
        return value

    def number(self, low: int, high: int, suffix: str = "") -> float:
        expected = f"a number from {low:,}{suffix} to {high:,}{suffix}"
        value = parse_number(self.text(expected).removesuffix(suffix).strip())
        if value is None or not low <= value <= high:
            raise self.must_be(expected)
        return float(value)

    def whole(self, low: int, high: int, why: str = "") -> int:
        expected = f"a whole number from {low:,} to {high:,}" + (f" ({why})" if why else "")
        value = parse_number(self.text(expected))
        if value is None or not low <= value <= high or value != int(value):
            raise self.must_be(expected)
        return int(value)

    def duration_us(self, low_us: int = 0, high_us: int = limits.DURATION_US, why: str = "") -> int:
        text = self.text("a duration such as 90s or 10m")
        with self.blamed():
            value = parse_duration_us(text)
        if not low_us <= value <= high_us:
            span = f"from {exact_duration(low_us)} to {exact_duration(high_us)}"
            raise self.must_be(span + (f" ({why})" if why else ""))
        return value

    def date_us(self) -> int:
        """A date or a moment in ISO 8601, which is in UTC unless it has an offset."""
        expected = "a date from 1970 to 2199, such as 2026-11-09 or 2026-11-09T08:00:00Z"
        try:
            value = date_us(datetime.fromisoformat(self.text(expected).upper()))
        except ValueError:
            raise self.must_be(expected) from None
        if not 0 <= value <= limits.LATEST_START_US:
            raise self.must_be(expected)
        return value

    def size_bytes(self, low: int, high: int) -> int:
        text = self.text("a size such as 200B or 1KB")
        with self.blamed():
            value = parse_size_bytes(text)
        if not low <= value <= high:
            raise self.must_be(f"from {format_size(low)} to {format_size(high)}")
        return value


class Fields(dict[str, YamlNode]):
    """A YAML mapping's values by key. Looking up a missing key raises an error at its line."""

    def __init__(self, owner: YamlNode, entries: dict[str, YamlNode]) -> None:
        super().__init__(entries)
        self.owner = owner

    def __missing__(self, name: str) -> YamlNode:
        raise self.owner.mistake(f"{self.owner.name} needs `{name}`.")

    def optional(self, name: str) -> YamlNode:
        """The list or mapping under a key, or an empty one if the key is missing."""
        return self.get(name, self.owner.blank(name))

    def read(self, name: str, how: Callable[[YamlNode], T], default: T) -> T:
        return how(self[name]) if name in self else default

    def one_of(self, names: Collection[str]) -> str:
        given = [name for name in names if name in self]
        if len(given) != 1:
            raise self.owner.mistake(f"{self.owner.name} needs exactly one of {', '.join(names)}.")
        return given[0]


def load(path: Path, on_input: Callable[[Path], None]) -> YamlNode:
    on_input(path)
    data = read_at_most(path, limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise mistake(path, 1, f"A scenario may be at most {format_size(limits.FILE_BYTES)}.")
    root = compose(path, data, limits.DEPTH, limits.NODES)
    if root is None:
        raise mistake(path, 1, "The file is empty. A scenario needs `duration` and `tables`.")
    return YamlNode(Origin(path, on_input, data), root, "A scenario", root.start_mark.line + 1)
