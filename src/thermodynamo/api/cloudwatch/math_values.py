"""What metric math works on, and how two values combine."""

from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

from thermodynamo.items.errors import ValidationException

MAX_WORK = 2_000_000


class MathError(Exception):
    """What is wrong with an expression, worded to follow the expression's id."""


class TimeSeries(NamedTuple):
    """The values of a metric or an expression, by time."""

    points: dict[int, float]  # By seconds since 1970.
    period_s: int
    label: str = ""


MathValue = float | TimeSeries | list[TimeSeries] | str


class MetricWindow:
    """The time that a request covers. It also limits the request's work."""

    def __init__(self, start_s: int, end_s: int) -> None:
        self.start_s = start_s
        self.end_s = end_s
        self._work = 0

    def spend(self, points: int) -> None:
        self._work += points
        if self._work > MAX_WORK:
            raise ValidationException(
                f"The request reads or computes over {MAX_WORK:,} data points, which is "
                "Thermodynamo's limit. Ask for fewer metrics or a shorter time."
            )

    def times(self, period_s: int) -> range:
        times = range(self.start_s, self.end_s, period_s)
        self.spend(len(times))
        return times


def attempt(function: Callable[..., float], *arguments: object) -> float | None:
    """Documented: a point that would divide by zero is dropped. So is any other with no value."""
    try:
        result = float(function(*arguments))
    except (ArithmeticError, ValueError):
        return None
    return result if isfinite(result) else None


def value_at(operand: float | TimeSeries, time_s: int) -> float:
    """Documented: a missing value counts as 0."""
    return operand.points.get(time_s, 0.0) if isinstance(operand, TimeSeries) else operand


def pointwise(
    window: MetricWindow, function: Callable[..., float], *operands: float | TimeSeries
) -> TimeSeries:
    """Applies a function at each time at which any of the series has a point."""
    lines = [each for each in operands if isinstance(each, TimeSeries)]
    times = set[int]().union(*(line.points for line in lines))
    window.spend((len(times) + 1) * len(operands))
    results = ((t, attempt(function, *(value_at(each, t) for each in operands))) for t in times)
    return TimeSeries(
        {time_s: result for time_s, result in results if result is not None},
        max((line.period_s for line in lines), default=60),
        lines[0].label if lines else "",
    )


def combine(
    window: MetricWindow, function: Callable[..., float], left: MathValue, right: MathValue
) -> MathValue:
    match left, right:
        case float(), float():
            result = attempt(function, left, right)
            return float("nan") if result is None else result
        case float() | TimeSeries(), float() | TimeSeries():
            return pointwise(window, function, left, right)
        case list(), float() | TimeSeries():
            return [pointwise(window, function, each, right) for each in left]
        case float() | TimeSeries(), list():
            return [pointwise(window, function, left, e)._replace(label=e.label) for e in right]
    raise MathError("An operator takes numbers and time series, and at most one array")
