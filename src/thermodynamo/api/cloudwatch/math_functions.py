"""The functions of metric math, as CloudWatch's user guide defines them."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from thermodynamo.api.cloudwatch.math_values import (
    MathError,
    MathValue,
    MetricWindow,
    TimeSeries,
    attempt,
    pointwise,
    value_at,
)


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _deviation(values: Sequence[float]) -> float:
    mean = _mean(values)
    return math.sqrt(_mean([(value - mean) ** 2 for value in values]))


_OF_A_POINT: dict[str, Callable[[float], float]] = {
    "ABS": abs,
    "CEIL": math.ceil,
    "FLOOR": math.floor,
    "LOG": math.log,
    "LOG10": math.log10,
}
# Each is given the seconds since the point before, and the change in value.
_OF_A_STEP: dict[str, Callable[[int, float], float]] = {
    "DIFF": lambda _, change: change,
    "DIFF_TIME": lambda seconds, _: seconds,
    "RATE": lambda seconds, change: change / seconds,
}
# Of one time series these give a number, and of an array a time series.
_OF_MANY: dict[str, Callable[[Sequence[float]], float]] = {
    "AVG": _mean,
    "DATAPOINT_COUNT": len,
    "MAX": max,
    "MIN": min,
    "STDDEV": _deviation,
    "SUM": sum,
}
_OF_EACH_LINE = {*_OF_A_POINT, *_OF_A_STEP, "FILL", "RUNNING_SUM"}
_OTHERS = {"IF", "METRIC_COUNT", "METRICS", "PERIOD", "REMOVE_EMPTY", "TIME_SERIES"}
FUNCTIONS = frozenset({*_OF_EACH_LINE, *_OF_MANY, *_OTHERS})
FILLERS = ("REPEAT", "LINEAR")


def call(window: MetricWindow, name: str, arguments: list[MathValue], period_s: int) -> MathValue:
    """Calls a function by name. `period_s` is for a result that has no series to follow."""
    match name, *arguments:
        case _, TimeSeries() as line, *rest if name in _OF_EACH_LINE:
            return _transform(window, name, line, rest)
        case _, list() as lines, *rest if name in _OF_EACH_LINE:
            return [_transform(window, name, line, rest) for line in lines]
        case _, TimeSeries() as line if name in _OF_MANY:
            window.spend(len(line.points))
            result = attempt(_OF_MANY[name], list(line.points.values()))
            return math.nan if result is None else result
        case _, list() as lines if name in _OF_MANY:
            return _across(window, name, lines)
        case "IF", float() as condition, TimeSeries() as chosen, *rest if len(rest) < 2:
            other = rest[0] if rest else TimeSeries({}, chosen.period_s)
            return chosen if condition else other
        case "IF", TimeSeries() as condition, float() | TimeSeries() as chosen:
            return _choose(window, condition, chosen, None)
        case (
            "IF",
            TimeSeries() as condition,
            float() | TimeSeries() as chosen,
            float() | TimeSeries() as other,
        ):
            return _choose(window, condition, chosen, other)
        case "METRIC_COUNT", list() as lines:
            return float(len(lines))
        case "PERIOD", TimeSeries() as line:
            return float(line.period_s)
        case "REMOVE_EMPTY", list() as lines:
            return [line for line in lines if line.points]
        case "TIME_SERIES", float() as value:
            return TimeSeries(dict.fromkeys(window.times(period_s), value), period_s)
    raise _misused(name)


def _misused(name: str) -> MathError:
    return MathError(f"Unsupported operand type(s) for {name}")


def _transform(
    window: MetricWindow, name: str, line: TimeSeries, rest: list[MathValue]
) -> TimeSeries:
    if len(rest) != (name == "FILL"):
        raise _misused(name)
    if name in _OF_A_POINT:
        return pointwise(window, _OF_A_POINT[name], line)
    window.spend(len(line.points) + 1)
    ordered = sorted(line.points.items())
    if name == "FILL":
        points = _filling(window, ordered, line.period_s, rest[0]) | line.points
    elif name == "RUNNING_SUM":
        points = dict(zip(sorted(line.points), accumulate(v for _, v in ordered), strict=True))
    else:
        points = {t: _OF_A_STEP[name](t - s, v - u) for (s, u), (t, v) in pairwise(ordered)}
    return line._replace(points=points)


def _filling(
    window: MetricWindow, ordered: list[tuple[int, float]], period_s: int, filler: MathValue
) -> dict[int, float]:
    times = window.times(period_s)
    if isinstance(filler, float):
        return dict.fromkeys(times, filler)
    if isinstance(filler, TimeSeries):
        return {time_s: filler.points[time_s] for time_s in times if time_s in filler.points}
    if filler not in FILLERS:
        raise _misused("FILL")
    if filler == "REPEAT":
        ordered = [*ordered, (window.end_s, 0)]
    return {
        time_s: u if filler == "REPEAT" else u + (v - u) * (time_s - s) / (t - s)
        for (s, u), (t, v) in pairwise(ordered)
        for time_s in range(s, t, period_s)
    }


def _across(window: MetricWindow, name: str, lines: list[TimeSeries]) -> TimeSeries:
    """Documented: `AVG` counts a missing value as 0. Assumed: the others leave it out."""
    columns: dict[int, list[float]] = {}
    for line in lines:
        window.spend(len(line.points) + 1)
        for time_s, value in line.points.items():
            columns.setdefault(time_s, []).append(value)
    function = (lambda values: sum(values) / len(lines)) if name == "AVG" else _OF_MANY[name]
    results = ((time_s, attempt(function, values)) for time_s, values in columns.items())
    points = {time_s: result for time_s, result in results if result is not None}
    return TimeSeries(points, max((line.period_s for line in lines), default=60))


def _choose(
    window: MetricWindow,
    condition: TimeSeries,
    chosen: float | TimeSeries,
    other: float | TimeSeries | None,
) -> TimeSeries:
    """`IF` has a point only where its condition does. A missing value of either branch gives 0.

    Documented: with no third argument, there is no point where the condition is false.
    """
    window.spend(len(condition.points))
    branches = ((time_s, chosen if holds else other) for time_s, holds in condition.points.items())
    points = {time_s: value_at(each, time_s) for time_s, each in branches if each is not None}
    return condition._replace(points=points)
