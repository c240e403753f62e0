"""The phrases that the terminal and the page share."""

from typing import NamedTuple

from thermodynamo.forecast.outcome.outcome import Measured
from thermodynamo.quantities.durations import SECOND_US, format_time
from thermodynamo.quantities.numbers import dollars, in_full
from thermodynamo.simulate.report.times import Times
from thermodynamo.simulate.report.usage import LaneUsage
from thermodynamo.simulate.result import Result

_SERVICES = {"dynamodb": "DynamoDB", "lambda": "Lambda"}
_PARTS = {
    "provisioned": "provisioned capacity",
    "on_demand": "on-demand requests",
    "pitr": "point-in-time recovery",
    "stream_reads": "stream reads",
    "prewarming": "pre-warming",
}
CONDITIONS = {  # Each one's name and severity.
    "throttled": ("throttled", "error"),
    "blocked": ("blocked by an index", "error"),
    "behind": ("behind", "error"),
    "near-miss": ("near miss", "warning"),
    "fine": ("fine", "fine"),
    "idle": ("idle", "idle"),
}


class Check(NamedTuple):
    holds: bool
    path: str
    when: str
    actual: str
    bounds: str


def subject_name(path: str) -> str:
    """`tables/orders/indexes/by_day` is `orders/by_day`, as in an action."""
    return "/".join(path.split("/")[1::2])


def manner(result: Result) -> str:
    how = "request by request" if result.exact else "as flows"
    times = Times(result)
    since = f" from {format_time(result.scenario.start_us)}" * result.scenario.dated
    return f"{times.length(times.duration_s)}{since}, played {how}, with seed {result.seed}"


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
    return Times(result).at(time_us / SECOND_US)


def costs(result: Result) -> list[tuple[str, str]]:
    parts = [
        (f"{_SERVICES[service]} {_PARTS.get(part, part)}", dollars(usd))
        for service, by_part in result.cost_parts_usd.items()
        for part, usd in by_part.items()
        if usd
    ]
    return parts or [("Nothing was billed", dollars(0))]


def headroom(use: LaneUsage) -> str:
    return f"{use.headroom:.0%}" if use.headroom > 0 else "none"


def lowest_burst(use: LaneUsage) -> str:
    """As a share of the most that it could hold."""
    if use.lowest_burst is None or not use.full_burst:
        return "unspent"
    return f"{use.lowest_burst / use.full_burst:.0%}"
