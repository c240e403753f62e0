"""Items from a CSV file. As in DynamoDB's own import, a cell of no known type is a string.

The console writes a list or a map as DynamoDB JSON. Its older exports also put each column's type
in the heading, like `price (N)`, and write a set as `{ "a", "b" }`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from thermodynamo.files.csv_rows import HEAD_LINES, Row, read_rows, splittings
from thermodynamo.files.items.json_items import first_untyped
from thermodynamo.files.items.json_records import CAREFUL
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.text_file import TextFile
from thermodynamo.items.values import SET_TYPES, TYPES, Item, Value

_TYPED_HEADING = re.compile(rf"(.+) \(({'|'.join(TYPES)})\)")
_DOCUMENT = re.compile(r'[\[{].*\{\s*"[A-Z]{1,4}"\s*:', re.DOTALL)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False}


def csv_items(file: TextFile, key_types: Mapping[str, str]) -> Iterator[tuple[int, Item]]:
    lines = file.lines()
    head = list(islice(lines, HEAD_LINES))
    delimiter, header = _find_header(file, head, key_types)
    columns = _columns(file, header, key_types)
    as_written = next(csv.reader([head[header.line - 1]], delimiter=delimiter))
    padded = as_written != header.cells
    below = chain(head[header.line :], lines)
    width = len(columns)
    line, cells = header
    for line, cells in read_rows(
        file.path, below, delimiter, padded=padded, first_line=header.line + 1
    ):
        if len(cells) != width:
            _check_width(file, Row(line, cells), width, delimiter)
        if width > 1 and cells[1] == header.cells[1] and _is_header(cells, header):
            continue
        item: Item = {}
        for (name, kind), cell in zip(columns, cells, strict=False):
            if not cell:
                continue
            if kind is None:
                item[name] = (cell[0] in "[{" and _document(cell)) or {"S": cell}
            elif kind == "N" and delimiter == ";":
                item[name] = {kind: _with_point(file, line, cell.strip())}
            elif value := _typed(kind, cell):
                item[name] = value
            else:
                raise file.mistake(line, f"{quoted(cell)} is not of {name}'s type, {kind}.")
        if "" in item:
            number = next(n for n, cell in enumerate(cells) if cell and not columns[n][0]) + 1
            raise file.mistake(
                line, f"Column {number} has a value but no heading. Name it, or remove it."
            )
        yield line, item
    if line > header.line and _TOTAL.fullmatch(cells[0]) and not all(cells):
        raise file.mistake(line, "This last row looks like a total. Remove it, or move it up.")


def _find_header(file: TextFile, head: list[str], keys: Mapping[str, str]) -> tuple[str, Row]:
    """The first line to name most keys. With no keys, the first of the usual width."""
    choices = [(delimiter, row) for delimiter, row in splittings(head) if any(row.cells)]
    if not choices:
        raise file.mistake(1, "There is no header to name the attributes.")
    folded = {name.casefold() for name in keys}

    def named(choice: tuple[str, Row]) -> int:
        return len(folded.intersection(name.casefold() for name, _ in _headings(choice[1])))

    if named(best := max(choices, key=named)):
        return best
    wide = [(delimiter, row) for delimiter, row in choices if row.cell(1)]
    shapes = Counter((delimiter, len(row.cells)) for delimiter, row in wide)
    shape = max(shapes, key=lambda each: (shapes[each], each[1]), default=(",", 1))
    fitting = (each for each in wide if (each[0], len(each[1].cells)) == shape)
    delimiter, header = next(fitting, choices[0])
    if keys:
        raise file.mistake(header.line, unknown("column", next(iter(keys)), header.cells))
    return delimiter, header


def _headings(header: Row) -> list[tuple[str, str | None]]:
    typed = [_TYPED_HEADING.fullmatch(cell) for cell in header.cells]
    if all(match or not cell for match, cell in zip(typed, header.cells, strict=True)):
        return [(match[1], match[2]) if match else ("", None) for match in typed]
    return [(cell, None) for cell in header.cells]


def _columns(
    file: TextFile, header: Row, key_types: Mapping[str, str]
) -> list[tuple[str, str | None]]:
    headings = _headings(header)
    names = {name for name, _ in headings}
    respelled = {key.casefold(): key for key in key_types if key not in names}
    columns = []
    for heading, kind in headings:
        name = heading if heading in key_types else respelled.get(heading.casefold(), heading)
        columns.append((name, kind or key_types.get(name)))
    for name, count in Counter(name for name, _ in columns).items():
        if name and count > 1:
            raise file.mistake(header.line, f"Two columns are called {name}. Rename one.")
    return columns


def _is_header(cells: list[str], header: Row) -> bool:
    """Joined exports repeat it, each perhaps with its byte-order mark."""
    return [cells[0].lstrip("\ufeff").strip('"'), *cells[1:]] == header.cells


def _check_width(file: TextFile, row: Row, width: int, delimiter: str) -> None:
    if any(row.cells[width:]):
        raise file.mistake(
            row.line,
            f"This row is longer than the header. Quote any value that holds {delimiter!r}.",
        )
    if len(row.cells) == 1:
        raise file.mistake(
            row.line, f"This row has one cell, and the header {width}. Remove it if it is a note."
        )


def _with_point(file: TextFile, line: int, number: str) -> str:
    """Spreadsheets use semicolons where the comma is the decimal mark."""
    if _MAYBE_THOUSANDS.fullmatch(number):
        raise file.mistake(
            line,
            f"{quoted(number)} could have a decimal mark or a thousands mark. "
            "Write it like 1234 or 1.2340.",
        )
    return number.replace(",", ".") if _DECIMAL_COMMA.fullmatch(number) else number


def _typed(kind: str, cell: str) -> Value | None:
    if kind in ("S", "N", "B"):
        return {kind: cell if kind == "S" else cell.strip()}
    if kind == "NULL":
        return {kind: True} if cell.lower() in ("true", "null") else None
    if kind == "BOOL":
        return {kind: _BOOLEANS[cell.lower()]} if cell.lower() in _BOOLEANS else None
    if kind not in SET_TYPES:
        return _checked({kind: _json(cell)})
    members = _json(f"[{cell[1:-1]}]") if cell[0] + cell[-1] in ("{}", "[]") else None
    return _checked({kind: [m.decode() if type(m) is bytes else m for m in members or [None]]})


def _document(cell: str) -> Value | None:
    if not _DOCUMENT.match(cell):
        return None
    return _checked({"L" if cell[0] == "[" else "M": _json(cell)})


def _json(cell: str) -> Any:
    try:
        return CAREFUL.decode(cell)
    except (ValueError, RecursionError):
        return None


def _checked(value: Value) -> Value | None:
    try:
        return value if first_untyped([("", value)]) is None else None
    except RecursionError:
        return None
