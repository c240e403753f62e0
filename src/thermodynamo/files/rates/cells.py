"""Columns of times and of numbers, as consoles and spreadsheets spell them.

A column is read as a whole, since one cell can settle what another means. Where none does, as
with 01/02/2024 or 1.234, nothing is guessed.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import TypeVar

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.csv_rows import CsvRow
from thermodynamo.files.data_files import DataFile
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.rates.series import RowTimes
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import DAY_US, date_us, parse_duration_us

T = TypeVar("T")

_NO_DATE = datetime(2000, 1, 1)  # Fills in what a cell leaves out.
_EARLIEST_DATE_US = date_us(datetime(2001, 1, 1))  # Before it are durations and times of day.
_ZONE_NAME = re.compile(r"\b(?!GMT|SAT|OCT|SEPT)[A-Z]{2,4}T\b")
_YEAR_FIRST = re.compile(r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[ T][0-9]{2}:[0-9:.Z+-]+")
_YEAR_LAST = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})(?![0-9])")
_CLOCK = re.compile(r"[0-9]+:[0-9:]+ ?([AaPp][Mm])?")
_EPOCH_MS = re.compile(r"[0-9]{13}")
_COMPACT_DATE = re.compile(r"20[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{4}|[0-9]{6})?")
_TWO_NUMBERS = re.compile(r"[0-9][^0-9]+[0-9]")
_GROUP_SPACE = re.compile(r"(?<=[0-9])[\s'\u2019_](?=[0-9]{3}(?![0-9]))")
_NUMBER = re.compile(
    r"\+?([0-9]+\.?[0-9]*|\.[0-9]+|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?)"
    r"([eE][-+]?[0-9]{1,3})?"
)
_PLAIN_NUMBER = re.compile(r"[0-9]{1,40}(\.[0-9]{1,40})?")
_SWAP_MARKS = str.maketrans(",.", ".,")


def is_time(text: str) -> bool:
    return _time_us(text, r"\1/\2") is not None or _time_us(text, r"\2/\1") is not None


def is_number(text: str) -> bool:
    return bool(text) and (_number(text) is not None or _comma_number(text) is not None)


def read_times(file: DataFile, rows: Sequence[CsvRow], column: int) -> RowTimes:
    """A column of times. Those that name no time zone are in UTC."""
    readings: list[Callable[[str], int | None]] = [lambda text: _time_us(text, r"\1/\2")]
    cells = (row.cell(column) for row in rows)
    if any(not _YEAR_FIRST.match(cell) and _YEAR_LAST.search(cell) for cell in cells):
        readings.append(lambda text: _time_us(text, r"\2/\1"))
    choices, dates_us = [], set()
    for times_us in _read(file, rows, column, readings, "a time such as 2024-03-01 10:00 or 10m"):
        earliest_us = min(times_us)
        dates_us.add(earliest_us)
        choices.append([time_us - earliest_us for time_us in times_us])
    if _CLOCK.fullmatch(rows[0].cell(column)):
        _check_one_day(file, rows, choices[0])
    doubt = "could have the day or the month first. Write dates like 2024-03-01."
    offsets_us, first = _agreed(file, rows, column, choices, doubt), rows[0].cell(column)
    if not _EARLIEST_DATE_US <= earliest_us <= limits.LATEST_START_US:
        return RowTimes(offsets_us)
    if _ZONE_NAME.search(first):
        doubt = "names its time zone ambiguously. Write an offset, like 2024-03-01 10:00-05:00."
    elif len(dates_us) == 1:
        return RowTimes(offsets_us, earliest_us)
    return RowTimes(offsets_us, None, file.mistake(rows[0].line, f"{quoted(first)} {doubt}"))


def _check_one_day(file: DataFile, rows: Sequence[CsvRow], times_us: list[int]) -> None:
    for row, (before_us, time_us) in zip(rows[1:], pairwise(times_us), strict=True):
        if abs(time_us - before_us) > DAY_US // 2:
            raise file.mistake(row.line, "This may be another day. Write it like 2024-03-01 10:00.")


def read_numbers(
    file: DataFile, rows: Sequence[CsvRow], column: int, delimiter: str
) -> list[float]:
    """A column of numbers, with a decimal point or a decimal comma. An empty cell is 0."""
    cells = [row.cell(column) for row in rows]
    if delimiter == "," and all(map(_PLAIN_NUMBER.fullmatch, cells)):
        return list(map(float, cells))
    readings = [_number]
    if delimiter != "," or any("," in cell for cell in cells):
        readings.append(_comma_number)
    choices = _read(file, rows, column, readings, "a number such as 0 or 1234.5")
    doubt = "could have a decimal mark or a thousands mark. Write it like 1234 or 1.2340."
    return _agreed(file, rows, column, choices, doubt)


def _read(
    file: DataFile,
    rows: Sequence[CsvRow],
    column: int,
    readings: Sequence[Callable[[str], T | None]],
    expected: str,
) -> list[list[T]]:
    """The column's values under each of the `readings` that can parse every cell."""
    choices: dict[Callable[[str], T | None], list[T]] = {reading: [] for reading in readings}
    for row in rows:
        for reading in list(choices):
            if (value := reading(row.cell(column))) is None:
                del choices[reading]
            else:
                choices[reading].append(value)
        if not choices:
            raise file.mistake(row.line, f"{quoted(row.cell(column))} is not {expected}.")
    return list(choices.values())


def _agreed(
    file: DataFile, rows: Sequence[CsvRow], column: int, choices: list[list[T]], doubt: str
) -> list[T]:
    for row, one, other in zip(rows, choices[0], choices[-1], strict=True):
        if one != other:
            raise file.mistake(row.line, f"{quoted(row.cell(column))} {doubt}")
    return choices[0]


def _time_us(text: str, month_and_day: str) -> int | None:
    if _YEAR_FIRST.fullmatch(text):  # The usual spelling, for which dateutil is needlessly slow.
        with suppress(ValueError):
            return date_us(datetime.fromisoformat(text.replace("/", "-")))
    if _EPOCH_MS.fullmatch(text):
        return int(text) * 1000
    if not _COMPACT_DATE.fullmatch(text):
        try:
            return parse_duration_us(text)
        except ThermodynamoError:
            if not _TWO_NUMBERS.search(text) or len(text) > 100:
                return None
    # dateutil would swap the day and the month of only those rows that need it.
    if (date := _YEAR_LAST.search(text)) and not text[: date.start()][-1:].isdigit():
        year = date[3] if len(date[3]) == 4 else f"20{date[3]}"
        text = f"{text[: date.start()]}{year}/{date.expand(month_and_day)}{text[date.end() :]}"
    from dateutil import parser  # type: ignore[import-untyped]

    try:
        return date_us(
            parser.parse(text, default=_NO_DATE, tzinfos=lambda _, offset_s: offset_s or 0)
        )
    except (ValueError, ArithmeticError):
        return None


def _number(text: str) -> float | None:
    text = _GROUP_SPACE.sub("", text) or "0"
    return float(text.replace(",", "")) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def _comma_number(text: str) -> float | None:
    return _number(text.translate(_SWAP_MARKS))
