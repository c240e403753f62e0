"""Finds the rises in demand that are too sudden for auto scaling, and which of them recur."""

from collections import Counter
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from thermodynamo.capacity.description import ScheduledAction
from thermodynamo.quantities.durations import MINUTE_US, date_of

# Times and lengths are in minutes from the start of the run, and levels in units a minute.
_DAY = 1440
_SUDDEN = 1.3  # The mean of `_AFTER` minutes, as a multiple of the mean of `_BEFORE` before them.
_BEFORE, _AFTER = 10, 3
_LENGTH = 20  # By then auto scaling has taken over.
_SAME_TIME = 20  # Surges on different days are the same one if they start this near in the day.
_EARLY = 10  # Capacity is raised this long before the earliest start seen.
_MOST_DAYS = 0.8
_FEWEST_DAYS = 3
_UNUSUAL = 1.25  # A day whose peak is this many times the median does not set the level.
_MOST_WINDOWS = 12
_COPY_EVERY = 5 * 60  # So that copies of a surge fall all around the clock.
_COPY_LENGTH = 60
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


class Surge(NamedTuple):
    start: int
    base: float  # The level just before.
    peak: float


class Window(NamedTuple):
    """The times around a surge that recurs, as schedules in UTC."""

    opens: str
    closes: str
    units_per_s: float  # The surge's peak.


class Surges:
    """The surges in some minutes of demand: `windows` around those that recur, and `one_offs`."""

    def __init__(self, units: list[float], start_us: int) -> None:
        self._units, self._start_us = units, start_us
        self._all = _surges(units)
        self.windows: list[Window] = []
        self.one_offs: list[Surge] = []  # The largest first.
        taken: list[tuple[int, int]] = []
        left = sorted(self._all, key=lambda each: each.base - each.peak)
        while left:
            first = left[0]
            alike = [each for each in left if abs(_offset(each, first)) <= _SAME_TIME]
            # A small rise at the same hour does not make a large one recur.
            alike = [e for e in alike if e.peak - e.base >= (first.peak - first.base) / 2]
            days = self._days(first, alike)
            alike = [
                each for each in alike if self._weekday(each.start - _offset(each, first)) in days
            ]
            if first not in alike:
                self.one_offs.append(left.pop(0))
                continue
            left = [each for each in left if each not in alike]
            offsets, peaks = [_offset(e, first) for e in alike], [each.peak for each in alike]
            span = first.start + min(offsets) - _EARLY, first.start + max(offsets) + _LENGTH
            # One window's end would undo the start of another that it overlaps.
            if len(taken) < _MOST_WINDOWS and not any(_overlap(span, each) for each in taken):
                taken.append(span)
                level = min(max(peaks), _UNUSUAL * median(peaks))
                opens, closes = (self._cron(each, first.start, days) for each in span)
                self.windows.append(Window(opens, closes, level / 60))

    def _weekday(self, minute: int) -> int:
        return date_of(self._start_us + minute * MINUTE_US).weekday()

    def _days(self, first: Surge, alike: list[Surge]) -> set[int]:
        """The days of the week on which a surge recurs: all, those it never missed, or none."""
        times = range(first.start % _DAY, len(self._units), _DAY)
        seen = Counter(map(self._weekday, times))
        met = Counter(map(self._weekday, {each.start - _offset(each, first) for each in alike}))
        if met.total() >= max(_FEWEST_DAYS, _MOST_DAYS * len(times)):
            return set(range(7))
        days = {day for day in seen if met[day] >= seen[day]}
        return days if len(days) >= _FEWEST_DAYS else {day for day in days if met[day] > 1}

    def _cron(self, minute: int, surge_minute: int, days: set[int]) -> str:
        time = date_of(self._start_us + minute * MINUTE_US)
        shift = time.weekday() - self._weekday(surge_minute)  # It may be across midnight.
        names = ",".join(_WEEKDAYS[day] for day in sorted((day + shift) % 7 for day in days))
        return f"cron({time.minute} {time.hour} {'* * ?' if len(days) == 7 else f'? * {names}'} *)"

    def at_any_hour(self) -> list[float]:
        """The demand, with its largest one-off surge also at other hours, where it may come next.

        Less than two days of demand say nothing of what is usual, and stay as they are.
        """
        units = list(self._units)
        if not self.one_offs or len(units) < 2 * _DAY:
            return units
        surge = self.one_offs[0]
        extra = [max(0, n - surge.base) for n in units[surge.start : surge.start + _COPY_LENGTH]]
        large = [e for e in self._all if e.peak - e.base >= (surge.peak - surge.base) / 2]
        for start in range(_COPY_EVERY, len(units), _COPY_EVERY):
            if all(abs(start - each.start) > _COPY_LENGTH for each in large):
                for minute, more in zip(range(start, len(units)), extra, strict=False):
                    units[minute] = max(units[minute], self._units[minute] + more)
        return units


def scheduled(windows: list[Window], lift: float, low: int, high: int) -> list[ScheduledAction]:
    """Actions that raise the minimum from `low` to `lift` times each window's peak, and back."""
    actions = []
    for number, window in enumerate(windows, 1):
        if (units := min(high, round(window.units_per_s * lift))) > low:
            actions += [
                ScheduledAction(name=f"before-{number}", schedule=window.opens, minimum=units),
                ScheduledAction(name=f"after-{number}", schedule=window.closes, minimum=low),
            ]
    return actions


def _surges(units: list[float]) -> list[Surge]:
    totals, surges, minute = [0.0, *accumulate(units)], [], _BEFORE
    while minute + _AFTER <= len(units):
        base = (totals[minute] - totals[minute - _BEFORE]) / _BEFORE
        least = _SUDDEN * base + 1
        if units[minute] > least and totals[minute + _AFTER] - totals[minute] > _AFTER * least:
            surges.append(Surge(minute, base, max(units[minute : minute + _LENGTH])))
            minute += _LENGTH
        else:
            minute += 1
    return surges


def _offset(surge: Surge, other: Surge) -> int:
    """How much later in its day one surge starts than another, within half a day either way."""
    return (surge.start - other.start + _DAY // 2) % _DAY - _DAY // 2


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether two spans share a time of day."""
    return any((b[0] - a[0]) % _DAY <= a[1] - a[0] for a, b in ((one, other), (other, one)))
