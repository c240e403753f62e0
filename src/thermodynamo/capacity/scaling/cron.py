"""AWS's cron expressions: minute, hour, day of the month, month, day of the week and year.

Documented in EventBridge's reference: Sunday is 1, one of the two day fields is `?`, and days may
be given with L (last), W (nearest weekday) and # (the nth such weekday). General cron libraries
number the weekdays and order the fields differently.
"""

import re
from calendar import monthrange, weekday
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from thermodynamo.errors import ThermodynamoError

_SUNDAY, _SATURDAY = 1, 7
_PART = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9][0-9]{0,3}))?", re.ASCII)


class _Field(NamedTuple):
    noun: str
    low: int
    high: int
    names: str = ""  # Of its values, from the lowest.

    def value(self, text: str) -> int:
        if text in (names := self.names.split()):
            return self.low + names.index(text)
        if not (re.fullmatch("[0-9]{1,4}", text) and self.low <= int(text) <= self.high):
            raise self._mistake(text)
        return int(text)

    def values(self, text: str) -> list[int]:
        """What a list of values, ranges and steps stands for, in order."""
        found: set[int] = set()
        for part in text.split(","):
            if not (match := _PART.fullmatch(part)):
                raise self._mistake(part)
            first = self.value(match[1]) if match[1] else self.low
            last = first if match[1] and not match[3] else self.high
            last = self.value(match[2]) if match[2] else last
            span = [*range(first, last + 1)]
            if last < first:  # It wraps round, as FRI-MON does.
                span = [*range(first, self.high + 1), *range(self.low, last + 1)]
            found.update(span[:: int(match[3] or 1)])
        return sorted(found)

    def _mistake(self, text: str) -> ThermodynamoError:
        return ThermodynamoError(
            f"In cron(), the {self.noun} must be from {self.low} to {self.high}, not {text[:20]!r}."
        )


_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
_WEEKDAY = _Field("day of the week", _SUNDAY, _SATURDAY, "SUN MON TUE WED THU FRI SAT")
_YEAR = _Field("year", 1970, 2199)

# Chooses days of a month, given the day of the week of each. The 1st is at position 0.
_DayRule = Callable[[list[int]], Collection[int]]


class Cron:
    """The local times that the six fields of a cron expression name."""

    def __init__(self, text: str) -> None:
        fields = text.upper().split()
        if len(fields) != 6:
            raise ThermodynamoError(
                "cron() takes six fields, like cron(0 8 ? * MON-FRI *): minute, hour, day of the "
                "month, month, day of the week and year."
            )
        minutes, hours, days, months, weekdays, years = fields
        if (days == "?") == (weekdays == "?"):
            raise ThermodynamoError(
                "In cron(), either the day of the month or the day of the week must be `?`."
            )
        self._minutes, self._hours = _MINUTE.values(minutes), _HOUR.values(hours)
        self._months, self._years = _MONTH.values(months), _YEAR.values(years)
        self._days = _by_weekday(weekdays) if days == "?" else _by_day(days)

    def times_after(self, after: datetime) -> Iterator[datetime]:
        """In order. Neither they nor `after` have a time zone."""
        for day in self._days_from(after):
            first = (after.hour, after.minute) if day.date() == after.date() else (0, -1)
            for hour in (hour for hour in self._hours if hour >= first[0]):
                for minute in self._minutes:
                    if (hour, minute) > first:
                        yield day.replace(hour=hour, minute=minute)

    def _days_from(self, first: datetime) -> Iterator[datetime]:
        months = ((y, m) for y in self._years if y >= first.year for m in self._months)
        for year, month in (each for each in months if each >= (first.year, first.month)):
            since_sunday, length = weekday(year, month, 1) + 1, monthrange(year, month)[1]
            for day in self._days([(since_sunday + n) % 7 + 1 for n in range(length)]):
                if day <= length and (year, month, day) >= (first.year, first.month, first.day):
                    yield datetime(year, month, day)


def _by_day(text: str) -> _DayRule:
    if match := re.fullmatch(r"L(?:-([12]?[0-9]|30))?(W?)", text):
        back = int(match[1] or 0)
        return lambda month: _one_day(month, len(month) - back, working=bool(match[2]))
    if text.endswith("W"):
        day = _DAY.value(text[:-1])
        return lambda month: _one_day(month, day, working=True)
    days = _DAY.values(text)
    return lambda month: days


def _one_day(month: list[int], day: int, *, working: bool) -> list[int]:
    """That day if the month has it, or with `working`, the month's nearest Monday to Friday."""
    if not 1 <= day <= len(month):
        return []
    days = (n for n, each in enumerate(month, 1) if not (working and each in (_SATURDAY, _SUNDAY)))
    return [min(days, key=lambda each: abs(each - day))]


def _by_weekday(text: str) -> _DayRule:
    which = slice(None)
    if match := re.fullmatch(r"(\w+)(?:L|#([1-5]))", text):
        weekdays = [_WEEKDAY.value(match[1])]
        which = slice(int(match[2]) - 1, int(match[2])) if match[2] else slice(-1, None)
    else:
        weekdays = [_SATURDAY] if text == "L" else _WEEKDAY.values(text)
    return lambda month: [day for day, each in enumerate(month, 1) if each in weekdays][which]
