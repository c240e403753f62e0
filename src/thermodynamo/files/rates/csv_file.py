"""A rate from a CSV file: CloudWatch's export, or plain times and values.

CloudWatch's console writes five rows above the data, with a column for each line of the graph:

    Id,m1,e1
    StatusCode,Complete,Complete
    Messages,,
    Full label,orders ConsumedWriteCapacityUnits,Write usage
    Label,ConsumedWriteCapacityUnits,Write usage
    2024/03/01 10:00:00,6000,100
"""

import re
from functools import cached_property
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from thermodynamo.files.csv_rows import HEAD_LINES, CsvRow
from thermodynamo.files.data_files import DataFile
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.rates.cells import is_number, is_time, read_numbers, read_times
from thermodynamo.files.rates.series import (
    SAY_WHAT_VALUES_ARE,
    MeasuredRates,
    RowTimes,
    are_sums,
    words,
)
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import SECOND_US, exact_duration

_SAYS_TIME = re.compile(r"time|second|epoch|label")
_SAYS_NOT_SECONDS = re.compile(r"\b(min|minute|hour|day)s?\b")


class Column(NamedTuple):
    position: int
    names: list[str]  # The header's cells above it, the nearest first.


class RatesCsv:
    """A CSV file of rates, parsed once however many of its columns are used."""

    def __init__(self, node: YamlNode) -> None:
        self._file = file = DataFile(node)
        self._delimiter = file.delimiter(_is_data)
        above, self._rows = _split(file, self._delimiter)
        header = _cloudwatch_header(above)
        self._from_cloudwatch = bool(header)
        self._header = header or above[-1:]
        self._time_column = _time_column(file, self._header, self._rows[0])
        _check_widths(file, self._header, self._rows)

    @cached_property
    def _times(self) -> tuple[RowTimes, int]:
        times = read_times(self._file, self._rows, self._time_column)
        return times, _period_us(self._file, self._rows, times.offsets_us, self._from_cloudwatch)

    def rates(self, options: Fields) -> MeasuredRates:
        file, rows = self._file, self._rows
        column = _column(options, self._header, rows, self._time_column)
        if not any(row.cell(column.position) for row in rows):
            raise file.mistake(rows[0].line, "The column of values is empty in every row.")
        times, period_us = self._times
        seconds = period_us / SECOND_US
        sums = are_sums(options, column.names, self._from_cloudwatch)
        if sums is None and seconds != 1:
            raise options["csv"].mistake(
                f"The heading doesn't show what the values are. {SAY_WHAT_VALUES_ARE}"
            )
        values = read_numbers(file, rows, column.position, self._delimiter)
        per_s = [value / seconds for value in values] if sums else values
        if max(per_s) > limits.ITEMS_PER_S:
            line = rows[per_s.index(max(per_s))].line
            raise file.mistake(line, f"A rate may be at most {limits.ITEMS_PER_S:,}/s.")
        return MeasuredRates(times, period_us, per_s)


def _is_data(cells: list[str]) -> bool:
    first, *rest = filter(None, cells) if any(cells) else [""]
    # A row with a number is data even if its time is misspelled, and so gets a message.
    return len(cells) > 1 and (
        is_time(first) or (first[:1].isdigit() and any(map(is_number, rest)))
    )


def _split(file: DataFile, delimiter: str) -> tuple[list[CsvRow], list[CsvRow]]:
    """The rows above the data, and the data."""
    above: list[CsvRow] = []
    headings: list[list[str]] = []
    rows: list[CsvRow] = []
    for row in file.rows(delimiter):
        if not rows and not _is_data(row.cells):
            above.append(row)
            headings.append(row.cells)
        elif row.cells not in headings:  # Joined exports repeat the header.
            rows.append(row)
        if len(rows) > limits.RATE_ROWS:
            raise file.mistake(
                row.line, f"A CSV of rates may have at most {limits.RATE_ROWS:,} rows."
            )
        if len(above) > HEAD_LINES:
            break
    if not rows:
        raise file.mistake(1, "No row has a time and then a value, like 2024-03-01 10:00,500.")
    return above, rows


def _cloudwatch_header(above: list[CsvRow]) -> list[CsvRow]:
    """The rows that name the columns, or none if the file is not CloudWatch's."""
    rows = {cell.casefold(): row for row in above for cell in row.cells}
    if "label" not in rows:
        return []
    return [rows[name] for name in ("label", "full label", "id") if name in rows]


def _time_column(file: DataFile, header: list[CsvRow], first: CsvRow) -> int:
    filled = [position for position, cell in enumerate(first.cells) if cell]
    for position in filled:
        if is_time(first.cell(position)) and not is_number(first.cell(position)):
            return position
    headings = {each: words([row.cell(each) for row in header]) for each in filled}
    position = next((each for each in filled if _SAYS_TIME.match(headings[each])), filled[0])
    if position == 0 and _may_number_rows(header, first):
        raise file.mistake(
            first.line,
            "The first column has no heading, and could be row numbers or seconds. "
            "Head the column of times `time`.",
        )
    if is_number(first.cell(position)) and _SAYS_NOT_SECONDS.search(headings[position]):
        raise file.mistake(first.line, "A time with no unit is in seconds. Write it like 5m or 2h.")
    return position


def _may_number_rows(header: list[CsvRow], first: CsvRow) -> bool:
    """pandas and R write row numbers first, under no heading, beside a time and a value."""
    if len(header) != 1 or header[0].cell(0):
        return False
    return first.cell(0).isdigit() and sum(map(bool, header[0].cells)) > 1


def _check_widths(file: DataFile, header: list[CsvRow], rows: list[CsvRow]) -> None:
    width = max(2, *(len(row.cells) for row in header or rows[:1]))
    for row in rows:
        if any(row.cells[width:]):
            raise file.mistake(
                row.line, "This row is longer than the first. Write numbers like 1234.5."
            )


def _column(options: Fields, header: list[CsvRow], rows: list[CsvRow], time_column: int) -> Column:
    width = max(len(row.cells) for row in header + rows[:1])
    columns = [
        Column(position, [row.cell(position) for row in header if row.cell(position)])
        for position in range(1 if _may_number_rows(header, rows[0]) else 0, width)
        if position != time_column
    ]
    if "column" in options:
        wanted = options["column"].text()
        chosen = [each for each in columns if wanted.casefold() in map(str.casefold, each.names)]
        if not chosen:
            names = dict.fromkeys(name for each in columns for name in each.names)
            raise options["column"].mistake(unknown("column", wanted, names))
    else:
        chosen = [each for each in columns if any(is_number(r.cell(each.position)) for r in rows)]
        chosen = chosen or columns[-1:]  # Whose first cell will then get the message.
    if len(chosen) == 1:
        return chosen[0]
    choices = [" or ".join(map(quoted, dict.fromkeys(each.names))) for each in chosen[:10]]
    fix = f"Choose one with `column:` {'; '.join(choices)}."
    if len(set(choices)) < len(choices) or not all(choices):
        listed = ", ".join(
            f"column {each.position + 1} ({names or 'no heading'})"
            for each, names in zip(chosen, choices, strict=False)
        )
        fix = f"They are {listed}. Give each its own heading, and choose one with `column:`."
    raise options["csv"].mistake(f"{len(chosen)} columns could be the rate. {fix}")


def _period_us(
    file: DataFile, rows: list[CsvRow], times_us: list[int], from_cloudwatch: bool
) -> int:
    if len(rows) == 1:
        raise file.mistake(rows[0].line, "One row doesn't show the period. Give at least two.")
    ordered = sorted(zip(times_us, (row.line for row in rows), strict=True))
    for (earlier_us, other), (later_us, line) in pairwise(ordered):
        if earlier_us == later_us:
            raise file.mistake(line, f"Line {other} has this time too. Keep one, or export in UTC.")
        if later_us - earlier_us < SECOND_US:
            raise file.mistake(line, f"Rows must be at least 1s apart, but line {other} is closer.")
    if from_cloudwatch:  # Its times are on a grid, though no two neighbours need have data.
        return gcd(*times_us)
    period_us = min(later[0] - earlier[0] for earlier, later in pairwise(ordered))
    for time_us, line in ordered:
        if time_us % period_us:
            raise file.mistake(
                line,
                f"The closest rows are {exact_duration(period_us)} apart, and this one is not a "
                "whole number of such periods from the first. Space the rows evenly.",
            )
    return period_us
