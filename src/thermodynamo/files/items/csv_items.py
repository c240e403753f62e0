"""Items from a CSV file. As in DynamoDB's own import, a cell of no known type is a string.

The console's older exports put each column's type in the heading, like `price (N)`.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from tempfile import TemporaryFile

from thermodynamo.files.csv_rows import HEAD_LINES, CsvRow, read_rows, splittings
from thermodynamo.files.items import csv_cells
from thermodynamo.files.items.column_types import (
    ColumnSurvey,
    ColumnTypes,
    described,
    untyped_message,
)
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.text_file import TextFile
from thermodynamo.items.values import TYPES, Item

_TYPED_HEADING = re.compile(rf"(.+) \(({'|'.join(TYPES)})\)")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

_Columns = list[tuple[str, str | None]]  # The name of each, and its type if that is known.


def csv_items(
    file: TextFile, key_types: Mapping[str, str], types: ColumnTypes
) -> Iterator[tuple[int, Item]]:
    lines = file.lines()
    head = list(islice(lines, HEAD_LINES))
    delimiter, header = _find_header(file, head, key_types)
    columns = _columns(file, header, key_types, types)
    padded = next(csv.reader([head[header.line - 1]], delimiter=delimiter)) != header.cells
    below = chain(head[header.line :], lines)
    rows = read_rows(file.path, below, delimiter, padded=padded, first_line=header.line + 1)
    rows = _checked_rows(file, rows, header, delimiter)
    untyped = [n for n, (name, kind) in enumerate(columns) if name and kind is None]
    survey = ColumnSurvey(() if types.others == "strings" else untyped)
    rows = _inferred(rows, survey, columns) if types.others == "infer" else _watched(rows, survey)
    for row in rows:
        yield row.line, _item(file, row, columns, delimiter)
    kinds = {columns[n][0]: kind for n, kind in survey.kinds().items() if columns[n][1] is None}
    if kinds and types.others == "refuse":
        raise file.mistake(header.line, untyped_message(kinds))
    if kinds:
        types.notes.append(
            f"In {file.path}, {described(kinds)}. With no type in --types, those are strings."
        )
    for position, row in survey.spoiled().items():
        types.notes.append(
            f"{file.path}:{row.line}: {quoted(columns[position][0])} holds mostly numbers, but "
            f"{quoted(row.cell(position))} here, so all its values are strings."
        )


def _watched(rows: Iterable[CsvRow], survey: ColumnSurvey) -> Iterator[CsvRow]:
    for row in rows:
        survey.add(row)
        yield row


def _inferred(rows: Iterable[CsvRow], survey: ColumnSurvey, columns: _Columns) -> Iterator[CsvRow]:
    """Infers the types in `columns` from all rows, then yields the rows from a temporary copy."""
    with TemporaryFile("w+", encoding="ascii") as kept:
        kept.writelines(json.dumps(row) + "\n" for row in _watched(rows, survey))
        for position, kind in survey.kinds().items():
            columns[position] = (columns[position][0], kind)
        kept.seek(0)
        yield from (CsvRow(*json.loads(each)) for each in kept)


def _checked_rows(
    file: TextFile, rows: Iterable[CsvRow], header: CsvRow, delimiter: str
) -> Iterator[CsvRow]:
    width, row = len(header.cells), header
    for row in rows:
        if len(row.cells) != width:
            _check_width(file, row, width, delimiter)
        if not (width > 1 and row.cells[1] == header.cells[1] and _is_header(row.cells, header)):
            yield row
    if row is not header and _TOTAL.fullmatch(row.cells[0]) and not all(row.cells):
        raise file.mistake(row.line, "This last row looks like a total. Remove it, or move it up.")


def _item(file: TextFile, row: CsvRow, columns: _Columns, delimiter: str) -> Item:
    line, cells = row
    item: Item = {}
    for (name, kind), cell in zip(columns, cells, strict=False):
        if not cell:
            continue
        if kind == "N" and delimiter == ";":
            cell = _with_point(file, line, cell.strip())
        if kind is None:
            item[name] = csv_cells.untyped(cell)
        elif value := csv_cells.typed(kind, cell):
            item[name] = value
        else:
            raise file.mistake(line, f"{quoted(cell)} is not of {name}'s type, {kind}.")
    if "" in item:
        number = next(n for n, cell in enumerate(cells) if cell and not columns[n][0]) + 1
        raise file.mistake(
            line, f"Column {number} has a value but no heading. Name it, or remove it."
        )
    return item


def _find_header(file: TextFile, head: list[str], keys: Mapping[str, str]) -> tuple[str, CsvRow]:
    """The delimiter and header: the line that names most keys, or the first of the usual width."""
    choices = [(delimiter, row) for delimiter, row in splittings(head) if any(row.cells)]
    if not choices:
        raise file.mistake(1, "There is no header to name the attributes.")
    folded = {name.casefold() for name in keys}

    def named(choice: tuple[str, CsvRow]) -> int:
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


def _headings(header: CsvRow) -> _Columns:
    typed = [_TYPED_HEADING.fullmatch(cell) for cell in header.cells]
    if all(match or not cell for match, cell in zip(typed, header.cells, strict=True)):
        return [(match[1], match[2]) if match else ("", None) for match in typed]
    return [(cell, None) for cell in header.cells]


def _columns(
    file: TextFile, header: CsvRow, key_types: Mapping[str, str], types: ColumnTypes
) -> _Columns:
    headings = _headings(header)
    names = {name for name, _ in headings}
    respelled = {key.casefold(): key for key in key_types if key not in names}
    columns = []
    for heading, kind in headings:
        name = heading if heading in key_types else respelled.get(heading.casefold(), heading)
        given = types.named.get(name)
        if given and key_types.get(name, given) != given:
            cause = (
                f"{quoted(name)} is a key of the type {key_types[name]}, but --types says {given}."
            )
            raise file.mistake(header.line, cause)
        columns.append((name, given or kind or key_types.get(name)))
        types.columns.add(name)
    for name, count in Counter(name for name, _ in columns).items():
        if name and count > 1:
            raise file.mistake(header.line, f"Two columns are called {name}. Rename one.")
    return columns


def _is_header(cells: list[str], header: CsvRow) -> bool:
    """Whether a row repeats the header, as in joined exports, perhaps with a byte-order mark."""
    return [cells[0].lstrip("\ufeff").strip('"'), *cells[1:]] == header.cells


def _check_width(file: TextFile, row: CsvRow, width: int, delimiter: str) -> None:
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
    """Turns a decimal comma into a point. Files that semicolons separate often have them."""
    if _MAYBE_THOUSANDS.fullmatch(number):
        raise file.mistake(
            line,
            f"{quoted(number)} could have a decimal mark or a thousands mark. "
            "Write it like 1234 or 1.2340.",
        )
    return number.replace(",", ".") if _DECIMAL_COMMA.fullmatch(number) else number
