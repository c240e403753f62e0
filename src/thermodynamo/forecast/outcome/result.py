"""What a run comes to."""

from typing import Any

from msgspec import Struct, to_builtins

from thermodynamo.capacity.state import State
from thermodynamo.findings.finding import Finding
from thermodynamo.forecast.outcome.story import Happening
from thermodynamo.forecast.workload.scenario import Expectation, Scenario


class Outcome(Struct, frozen=True):
    expectation: Expectation
    actual: float

    @property
    def holds(self) -> bool:
        low, high = self.expectation.minimum, self.expectation.maximum
        return (low is None or self.actual >= low) and (high is None or self.actual <= high)


class Result(Struct, kw_only=True):
    scenario: Scenario
    exact: bool
    seed: int
    traffic: dict[str, dict[str, int]]
    functions: dict[str, dict[str, int]]
    tables: dict[str, State]
    cost_usd: dict[str, float]
    cost_parts_usd: dict[str, dict[str, float]]
    findings: list[Finding]
    outcomes: list[Outcome]
    events: list[Happening]
    seconds: list[float]
    series: dict[str, list[float]]  # By path, a value for each of `seconds`.
    # By the path of a table or an index, for each of `seconds`: the share of its cap that each
    # partition was given since the last, in key order. Past 64, a row is the hottest of several.
    heat: dict[str, list[list[float]]]

    @property
    def holds(self) -> bool:
        return all(outcome.holds for outcome in self.outcomes)

    def as_json(self) -> dict[str, Any]:
        return {
            "traffic": self.traffic,
            "functions": self.functions,
            "tables": self.tables,
            "cost_usd": self.cost_usd,
            "cost_parts_usd": self.cost_parts_usd,
            "findings": to_builtins(self.findings),
            "expectations": [_outcome_json(each) for each in self.outcomes],
            "events": to_builtins(self.events),
            "timeline": {"seconds": self.seconds, "series": self.series},
        }


def _outcome_json(outcome: Outcome) -> dict[str, Any]:
    asked = outcome.expectation
    times = {"since_seconds": asked.since_us, "at_seconds": asked.at_us}
    bounds = {"min": asked.minimum, "max": asked.maximum}
    return {
        "value": asked.path,
        **{name: time_us / 1e6 for name, time_us in times.items() if time_us is not None},
        **{name: bound for name, bound in bounds.items() if bound is not None},
        "actual": outcome.actual,
        "holds": outcome.holds,
    }
