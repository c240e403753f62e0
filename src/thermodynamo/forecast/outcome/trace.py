"""Records a few numbers at every step of a forecast, so that no spike is averaged away."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import chain, groupby
from operator import itemgetter

_Row = tuple[float, ...]  # A step's start and end in seconds, then each number at both.

_ROWS_PER_INTERVAL = 3


class Trace:
    """The values of some named numbers at the start and the end of each step.

    Each number moves in a straight line within a step. When there are too many steps to keep,
    neighbours are merged and keep their maxima, except around a peak.
    """

    def __init__(self, names: tuple[str, ...], duration_s: float, intervals: int) -> None:
        self.names = names
        self._interval_s = duration_s / intervals
        self._most_rows = intervals * _ROWS_PER_INTERVAL
        self._rows: list[_Row] = []

    def add(self, row: _Row) -> None:
        """Adds a step: its start and end, then each number's value at the start and at the end."""
        rows = self._rows
        if rows and rows[-1][2:] == row[2:] and row[2::2] == row[3::2]:
            rows[-1] = (rows[-1][0], *row[1:])
            return
        rows.append(row)
        if len(rows) > self._most_rows:
            self._thin()

    def add_all(self, rows: Iterable[_Row]) -> None:
        """Adds steps that are unlike each other."""
        self._rows += rows
        if len(self._rows) > self._most_rows:
            self._thin()

    def _thin(self) -> None:
        interval_s, rows = self._interval_s, self._rows
        whole = {self.peak(name)[1] // interval_s for name in self.names}
        self._rows = []
        for ends, alike in groupby(rows, key=lambda r: (r[0] // interval_s, r[1] // interval_s)):
            steps = list(alike)
            self._rows += [_merged(steps)] if whole.isdisjoint(ends) else steps
        self._most_rows = max(self._most_rows, len(self._rows) * 3 // 2)

    @property
    def seconds(self) -> list[float]:
        """The start and the end of each step."""
        return [time for row in self._rows for time in row[:2]]

    def values(self, name: str) -> list[float]:
        """One number's value at each of `seconds`."""
        at = 2 + 2 * self.names.index(name)
        return list(chain.from_iterable(map(itemgetter(at, at + 1), self._rows)))

    def peak(self, name: str) -> tuple[float, float]:
        """A number's greatest value, and the second at which it first had it."""
        values = self.values(name)
        if not (most := max(values, default=0)):
            return 0, 0
        row, end = divmod(values.index(most), 2)
        return most, self._rows[row][end]

    def maxima(self, name: str, seconds: list[float]) -> list[float]:
        """For each of these times, a number's greatest value since the time before."""
        found, at = [0.0] * len(seconds), 2 + 2 * self.names.index(name)
        for since, until, first, last in map(itemgetter(0, 1, at, at + 1), self._rows):
            low, high = bisect_right(seconds, since), bisect_left(seconds, until)
            if first == last:  # As most steps are, so it is done quickly.
                found[low + 1 : high + 1] = [first] * (high - low)
                found[low] = first if first > found[low] else found[low]
                continue
            for n in range(low, high + 1):
                top = min(until, seconds[n]) if last > first else max(since, seconds[n - 1])
                value = first + (last - first) * (top - since) / (until - since)
                found[n] = max(found[n], round(value, 4))
        return found


def _merged(rows: list[_Row]) -> _Row:
    if len(rows) == 1:
        return rows[0]
    columns, merged = list(zip(*rows, strict=True)), [rows[0][0], rows[-1][1]]
    for starts, ends in zip(columns[2::2], columns[3::2], strict=True):
        high = max(*starts, *ends)
        unbroken = starts[1:] == ends[:-1] and high in (starts[0], ends[-1])
        merged += (starts[0], ends[-1]) if unbroken else (high, high)
    return tuple(merged)
