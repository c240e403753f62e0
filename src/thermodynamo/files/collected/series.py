"""One CloudWatch metric's data points, whose periods may be longer the older they are."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from thermodynamo.quantities.durations import SECOND_US


@dataclass(frozen=True)
class MetricSeries:
    """Data points that do not overlap, oldest first.

    CloudWatch leaves out a period in which nothing happened. So where a count has no point it is
    zero, and where a level, such as provisioned capacity, has none, the last one holds.
    """

    starts_us: "array[int]" = field(default_factory=lambda: array("q"))
    periods_us: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    @classmethod
    def of(cls, by_period_us: Mapping[int, Mapping[int, float]]) -> Self:
        """From values by start time, for each period. Where periods overlap, the finer counts."""
        made = cls()
        for period_us, points in sorted(by_period_us.items()):
            starts = sorted(points)
            if made:
                starts = [t for t in starts if t + period_us <= made.start_us or t >= made.end_us]
            cut = bisect_left(starts, made.start_us) if made else 0
            values = array("d", map(points.__getitem__, starts))
            period = array("q", [period_us])
            made = cls(
                array("q", starts[:cut]) + made.starts_us + array("q", starts[cut:]),
                period * cut + made.periods_us + period * (len(starts) - cut),
                values[:cut] + made.values + values[cut:],
            )
        return made

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[tuple[int, int, float]]:
        """Each point's start, period and value."""
        return zip(self.starts_us, self.periods_us, self.values, strict=True)

    @property
    def start_us(self) -> int:
        return self.starts_us[0]

    @property
    def end_us(self) -> int:
        return self.starts_us[-1] + self.periods_us[-1]

    def total(self, start_us: int = 0, end_us: int = 1 << 62) -> float:
        """For a count: the sum of the points that start in this time."""
        first, last = (bisect_left(self.starts_us, each) for each in (start_us, end_us))
        return sum(self.values[first:last])

    def per_second(self, start_us: int, end_us: int, step_us: int) -> list[float]:
        """For a count: its rate in each step. A point is spread evenly over its period."""
        rates = [0.0] * -((start_us - end_us) // step_us)
        first = max(0, bisect_right(self.starts_us, start_us) - 1)
        for at in range(first, bisect_left(self.starts_us, end_us)):
            time_us, period_us = self.starts_us[at], self.periods_us[at]
            rate = self.values[at] * SECOND_US / period_us
            since_us, until_us = max(time_us, start_us), min(time_us + period_us, end_us)
            while since_us < until_us:
                step = (since_us - start_us) // step_us
                next_us = min(until_us, start_us + (step + 1) * step_us)
                rates[step] += rate * (next_us - since_us) / step_us
                since_us = next_us
        return rates

    def level_at(self, time_us: int) -> float | None:
        """For a level: the latest value by this time, or else the first. None if it has none."""
        return self.values[max(0, bisect_right(self.starts_us, time_us) - 1)] if self else None
