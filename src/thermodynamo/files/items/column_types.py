"""The types of a CSV file's columns: what `--types` says, and what the cells look like."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.csv_rows import CsvRow
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.items.values import TYPES

NULL_CELL = "null"  # How the console writes a NULL.
BOOLEANS = {"true": True, "false": False}

_CHOICE = re.compile(rf"\s*(?:(strings|infer)|([^=]+?)\s*=\s*({'|'.join(TYPES)}))\s*(?:,|\Z)", re.I)
# With a leading zero or a plus, as a postcode or a phone number has, it is text.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,37})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
# As a spreadsheet may write one, with a decimal comma or with thousands marked.
_LOCAL_NUMBER = re.compile(
    r"-?(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:[,.' \xa0\u202f][0-9]{3})+)(?:[.,][0-9]+)?"
)
_MOST_CHARACTERS = 50
_STRAY_CELLS = 10


@dataclass
class ColumnTypes:
    """How to type the CSV columns that are not keys and have no type in their heading."""

    named: dict[str, str] = field(default_factory=dict)
    # For columns not named that hold only numbers, or only booleans: `refuse` the file, keep them
    # as strings and `note` that, keep them as `strings`, or `infer` their types.
    others: Literal["refuse", "note", "strings", "infer"] = "strings"
    columns: set[str] = field(default_factory=set)  # Of the files read so far.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str | None) -> "ColumnTypes":
        """Reads the value of `--types`, which is None if the option was not given."""
        types, position = cls(others="refuse" if text is None else "note"), 0
        while text is not None and (position == 0 or position < len(text)):
            if not (choice := _CHOICE.match(text, position)):
                raise ThermodynamoError(
                    "--types takes strings, infer or NAME=TYPE,..., not "
                    f"{quoted(text[position:])}. "
                    f"The types are {', '.join(sorted(TYPES))}."
                )
            if choice[1]:
                types.others = "infer" if choice[1].lower() == "infer" else "strings"
            else:
                types.named[choice[2]] = choice[3].upper()
            position = choice.end()
        return types

    def check_names(self) -> None:
        """Call it once all files are read. It raises if `--types` names a column that none had."""
        for name in self.named:
            if name not in self.columns:
                cause = unknown("CSV column", name, sorted(self.columns))
                raise ThermodynamoError(f"--types: {cause}")


class ColumnSurvey:
    """Finds the columns in which every cell is a number, or every cell is true or false."""

    def __init__(self, positions: Iterable[int]) -> None:
        # The cells of each kind, with None for text. A column leaves once it is plainly text.
        self._counts: dict[int, Counter[str | None]] = {each: Counter() for each in positions}
        self._first_text: dict[int, CsvRow] = {}

    def add(self, row: CsvRow) -> None:
        for position, counts in list(self._counts.items()):
            cell = row.cell(position).strip()
            if cell and cell.lower() != NULL_CELL:
                kind = _kind_of(cell)
                counts[kind] += 1
                if kind is None:
                    self._first_text.setdefault(position, row)
                    if counts[None] > max(_STRAY_CELLS, counts["N"]):
                        del self._counts[position]

    def kinds(self) -> dict[int, str]:
        """The type, N or BOOL, of each column whose cells all have that type, by position."""
        only = {
            position: [*counts] for position, counts in self._counts.items() if len(counts) == 1
        }
        return {position: kind for position, (kind,) in only.items() if kind}

    def spoiled(self) -> dict[int, CsvRow]:
        """The columns of mostly numbers but some text, each with its first row of text."""
        return {
            position: self._first_text[position]
            for position, counts in self._counts.items()
            if 0 < counts[None] < counts["N"]
        }


def _kind_of(cell: str) -> str | None:
    if len(cell) > _MOST_CHARACTERS:
        return None
    if _NUMBER.fullmatch(cell) or (not cell.isdigit() and _LOCAL_NUMBER.fullmatch(cell)):
        return "N"
    return "BOOL" if cell.lower() in BOOLEANS else None


def untyped_message(kinds: dict[str, str]) -> str:
    """The error that asks for `--types`, given the columns that look like numbers or booleans."""
    given = shlex.quote(",".join(f"{name}={kind}" for name, kind in kinds.items()))
    return (
        f"CSV has no types, and {described(kinds)}. Give --types {given} or --types infer for "
        "numbers and booleans, or --types strings to keep them as strings."
    )


def described(kinds: dict[str, str]) -> str:
    parts = []
    for kind, words in (("N", "numbers"), ("BOOL", "true and false")):
        if names := [quoted(name) for name in kinds if kinds[name] == kind]:
            parts.append(f"{', '.join(names)} {'hold' if names[1:] else 'holds'} only {words}")
    return ", and ".join(parts)
