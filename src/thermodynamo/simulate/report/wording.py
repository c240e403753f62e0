"""The phrases that the terminal and the page share."""

from math import ceil
from typing import NamedTuple

from thermodynamo.findings.finding import Fix
from thermodynamo.forecast.outcome.outcome import Measured
from thermodynamo.quantities.durations import SECOND_US, format_duration
from thermodynamo.quantities.numbers import dollars, in_full
from thermodynamo.simulate.result import Result

_MOST_HOURS = 96
_SERVICES = {"dynamodb": "DynamoDB", "lambda": "Lambda"}
_PARTS = {"provisioned": "provisioned capacity", "on_demand": "on-demand requests"}


class Check(NamedTuple):
    holds: bool
    path: str
    when: str
    actual: str
    bounds: str


def clock(seconds: float, duration_s: float) -> str:
    """A time in a run of that duration. A run of a few days is counted in hours throughout."""
    hours, rest = divmod(ceil(seconds), 3600)
    if not hours or duration_s > _MOST_HOURS * 3600:
        return format_duration(seconds)
    return f"{hours}h{format_duration(rest) if rest else ''}"


def subject_name(path: str) -> str:
    """`tables/orders/indexes/by_day` is `orders/by_day`, as in an action."""
    return "/".join(path.split("/")[1::2])


def manner(result: Result) -> str:
    how = "request by request" if result.exact else "as flows"
    return f"{_time(result, result.scenario.duration_us)} played {how}, with seed {result.seed}"


def score(result: Result) -> str:
    return f"{sum(each.holds for each in result.outcomes)} of {len(result.outcomes)} met"


def checks(result: Result) -> list[Check]:
    """Those that failed come first."""
    return sorted((_check(result, each) for each in result.outcomes), key=lambda each: each.holds)


def _check(result: Result, outcome: Measured) -> Check:
    asked = outcome.expectation
    end = "the end" if asked.at_us is None else _time(result, asked.at_us)
    when = (
        f"at {end}" if asked.since_us is None else f"from {_time(result, asked.since_us)} to {end}"
    )
    limits = (("at least", asked.minimum), ("at most", asked.maximum))
    bounds = " and ".join(f"{word} {in_full(n)}" for word, n in limits if n is not None)
    return Check(outcome.holds, asked.path, when, in_full(outcome.actual), bounds)


def _time(result: Result, time_us: int) -> str:
    return clock(time_us / SECOND_US, result.seconds[-1])


def remedy(fix: Fix) -> str:
    details = ", ".join(
        f"{name}: {in_full(value) if type(value) in (int, float) else value}"
        for name, value in fix.items()
        if name not in ("action", "effect", "seconds", "per_second")  # The effect says those.
    )
    return f"{fix['action']} ({details})" if details else str(fix["action"])


def costs(result: Result) -> list[tuple[str, str]]:
    parts = [
        (f"{_SERVICES[service]} {_PARTS.get(part, part)}", dollars(usd))
        for service, by_part in result.cost_parts_usd.items()
        for part, usd in by_part.items()
        if usd
    ]
    return parts or [("Nothing was billed", dollars(0))]
