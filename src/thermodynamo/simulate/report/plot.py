"""The geometry of a line chart. A plot's origin is its top left, and its units are pixels."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from math import ceil, floor, log10
from typing import NamedTuple

from thermodynamo.quantities.numbers import compact
from thermodynamo.simulate.report.time_axis import STEPS_S, Tick
from thermodynamo.simulate.report.wording import clock

HEIGHT = 96

_COLUMN_PIXELS = 2
_LOG_RATIO = 40  # Past this, the usual level would be lost against the axis on a linear scale.
_MOST_LOG_STEPS = 5


class Scale(NamedTuple):
    y: Callable[[float], float]
    ticks: list[Tick]
    logarithmic: bool = False


def rates(seconds: Sequence[float], totals: Sequence[float]) -> list[float]:
    """For each interval. A total falls only when its index is deleted."""
    return [
        max(0, after - before) / (until - since)
        for (since, until), (before, after) in zip(pairwise(seconds), pairwise(totals), strict=True)
    ]


def linear_scale(peak: float, label: Callable[[float], str] = compact) -> Scale:
    power = 10 ** floor(log10(peak / 4))
    return _stepped(
        peak, next(n * power for n in (1, 2, 5, 10, 20) if n * power * 4 >= peak), label
    )


def count_scale(peak: float) -> Scale:
    return linear_scale(peak) if peak > 4 else _stepped(peak, 1, compact)


def duration_scale(peak_s: float) -> Scale:
    step = next(each for each in STEPS_S if each * 4 >= peak_s)
    return _stepped(peak_s, step, lambda seconds: clock(seconds, peak_s))


def _stepped(peak: float, step: float, label: Callable[[float], str]) -> Scale:
    steps = max(1, ceil(peak / step - 1e-9))

    def y(value: float) -> float:
        return round(HEIGHT * (1 - value / (steps * step)), 1)

    return Scale(y, [Tick(y(n * step), label(n * step)) for n in range(steps + 1)])


def rate_scale(lines: Sequence[Sequence[float]]) -> Scale:
    """Logarithmic, with a step below it for zero, if a burst dwarfs a line's usual level."""
    levels = [sorted(filter(None, values)) for values in lines if any(values)]
    peak = max(each[-1] for each in levels)
    usual = min(each[len(each) // 4] for each in levels)
    if peak < _LOG_RATIO * usual:
        return linear_scale(peak)
    low, high = floor(log10(usual)), ceil(log10(peak))
    stride = ceil((high - low) / _MOST_LOG_STEPS)
    steps = (high - low) / stride + 1

    def y(value: float) -> float:
        up = 1 + (log10(value) - low) / stride if value >= 10**low else value / 10**low
        return round(HEIGHT * (1 - up / steps), 1)

    marked = [0, *(10**power for power in range(low, high + 1, stride))]
    return Scale(y, [Tick(y(each), compact(each)) for each in marked], logarithmic=True)


def trace(xs: Sequence[float], values: Sequence[float], scale: Scale) -> str:
    """An SVG path. `values` has one for each of `xs`, or one for each interval between."""
    if len(values) < len(xs):
        steps = zip(pairwise(xs), values, strict=True)
        points = [(x, value) for ends, value in steps for x in ends]
    else:
        points = list(zip(xs, values, strict=True))
    drawn = [(x, scale.y(value)) for x, value in _extremes(points)]
    kept = [
        point
        for n, point in enumerate(drawn)
        if not (0 < n < len(drawn) - 1 and drawn[n - 1][1] == point[1] == drawn[n + 1][1])
    ]
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in kept)


def _extremes(points: list[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    """The lowest and highest in each column, so that no spike or gap is averaged away."""
    yield points[0]
    for _, alike in groupby(points, key=lambda point: point[0] // _COLUMN_PIXELS):
        column = list(alike)
        values = [value for _, value in column]
        for n in sorted({values.index(min(values)), values.index(max(values))}):
            yield column[n]
    yield points[-1]
