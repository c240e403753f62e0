"""A rate over time: straight lines between points."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from math import sqrt
from operator import itemgetter
from typing import NamedTuple

from thermodynamo.quantities.durations import NEVER_US, SECOND_US


class RateFile(NamedTuple):
    """How a scenario named the file that a rate came from, so that it can be written back."""

    spelling: tuple[tuple[str, str], ...]  # The rate's keys and values, but for `times`.
    times: float
    shifted: bool  # Whether the traffic's `from` placed its first row.


class Rate:
    """Items a second over time, as straight lines between points.

    It is 0 before the first point, and keeps the last point's rate after it.
    """

    def __init__(self, points: Iterable[tuple[int, float]]) -> None:
        """`points` is times in order, each with its items a second. Two at one time make a jump."""
        self.points = list(points)
        self.file: RateFile | None = None
        self._times_us = list(map(itemgetter(0), self.points))
        self._totals = [0.0]  # By each point, as far as they have been needed.

    def _add_up(self, count: int) -> None:
        """Extends `_totals` to so many points. A run may use only a day of a long file."""
        totals = self._totals
        for (start_us, first), (end_us, last) in pairwise(self.points[len(totals) - 1 : count]):
            totals.append(totals[-1] + (first + last) / 2 * (end_us - start_us) / SECOND_US)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rate) and self.points == other.points

    def __hash__(self) -> int:
        return hash(tuple(self.points))

    @classmethod
    def steps(cls, points: Iterable[tuple[int, float]]) -> "Rate":
        """Makes a rate that jumps to each point's value, and holds it until the next point."""
        after = list(points)
        corners = after * 2
        earlier = [0.0, *map(itemgetter(1), after)]
        corners[::2] = zip(map(itemgetter(0), after), earlier, strict=False)
        corners[1::2] = after
        return cls(corners)

    def times(self, factor: float) -> "Rate":
        """This rate multiplied. One that came from a file is still written as that file."""
        rate = Rate((time_us, each * factor) for time_us, each in self.points)
        rate.file = self.file and self.file._replace(times=self.file.times * factor)
        return rate

    def _line(self, position: int) -> tuple[int, float, float]:
        """A piece's start, its rate then, and how much that grows each second."""
        start_us, first = self.points[position]
        if position + 1 == len(self.points):
            return start_us, first, 0.0
        end_us, last = self.points[position + 1]
        return start_us, first, (last - first) * SECOND_US / (end_us - start_us)

    def total(self, until_us: int) -> float:
        """How many items have come by a time."""
        position = bisect_right(self._times_us, until_us) - 1
        if position < 0:
            return 0.0
        if position >= len(self._totals):
            self._add_up(2 * position)
        start_us, first = self.points[position]
        seconds = (until_us - start_us) / SECOND_US
        if position + 1 == len(self.points) or self.points[position + 1][1] == first:
            return self._totals[position] + first * seconds
        return self._totals[position] + (first + self._line(position)[2] * seconds / 2) * seconds

    def time_of(self, total: float) -> int:
        """The time by which `total` items have come."""
        self._add_up(len(self.points))
        position = bisect_right(self._totals, total) - 1
        start_us, first, slope = self._line(position)
        more = total - self._totals[position]
        speed = first + sqrt(max(0.0, first**2 + 2 * slope * more))
        return start_us + round(2 * more / speed * SECOND_US) if speed else NEVER_US

    def at(self, time_us: int) -> tuple[float, float]:
        """The items a second from that moment, and how much that grows each second."""
        position = bisect_right(self._times_us, time_us) - 1
        start_us, first, slope = self._line(position) if position >= 0 else (0, 0.0, 0.0)
        return first + slope * (time_us - start_us) / SECOND_US, slope

    def constant_at(self, time_us: int) -> float | None:
        """Items a second, or None on a ramp."""
        rate, slope = self.at(time_us)
        return None if slope else rate

    def last_corner_us(self, until_us: int) -> int:
        position = bisect_right(self._times_us, until_us)
        return self._times_us[position - 1] if position else 0

    def next_corner_us(self, after_us: int) -> int:
        position = bisect_right(self._times_us, after_us)
        return self._times_us[position] if position < len(self._times_us) else NEVER_US
