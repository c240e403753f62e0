"""The rows of a CSV file, whatever separates their cells."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from thermodynamo.files.mistakes import mistake
from thermodynamo.files.text_file import MAX_RECORD_CHARACTERS

DELIMITERS = "\t;|,"  # The comma is last, as it is also a decimal mark.
HEAD_LINES = 100


class CsvRow(NamedTuple):
    """A row's cells, and the number of the line on which it starts."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def splittings(head: Iterable[str]) -> Iterator[tuple[str, CsvRow]]:
    """Yields each line split by each delimiter, to find the header: a title defeats csv.Sniffer."""
    for (number, line), delimiter in product(enumerate(head, 1), DELIMITERS):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            yield delimiter if len(cells) > 1 else ",", CsvRow(number, [*map(str.strip, cells)])


def read_rows(
    path: Path, lines: Iterable[str], delimiter: str, *, padded: bool, first_line: int = 1
) -> Iterator[CsvRow]:
    """Yields the rows that are not empty. With `padded`, spaces around a cell are stripped."""
    csv.field_size_limit(MAX_RECORD_CHARACTERS)  # The default is less than an item may hold.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield CsvRow(line, [*map(str.strip, cells)] if padded else cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise mistake(path, line, f"This is not valid CSV: {error}. Check its quotes.") from None
