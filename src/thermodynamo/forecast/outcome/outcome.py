"""What a forecast comes to."""

from msgspec import Struct

from thermodynamo.capacity.state import State
from thermodynamo.forecast.outcome.evidence import Evidence
from thermodynamo.forecast.outcome.story import Happening
from thermodynamo.forecast.workload.scenario import Expectation, Scenario
from thermodynamo.forecast.world import Tally


class Measured(Struct, frozen=True):
    """An expectation, and the value that the run gave it."""

    expectation: Expectation
    actual: float

    @property
    def holds(self) -> bool:
        low, high = self.expectation.minimum, self.expectation.maximum
        return (low is None or self.actual >= low) and (high is None or self.actual <= high)


class Outcome(Struct, kw_only=True):
    scenario: Scenario
    exact: bool
    seed: int
    traffic: dict[str, dict[str, int]]
    functions: dict[str, dict[str, int]]
    tables: dict[str, State]
    cost_usd: dict[str, float]
    cost_parts_usd: dict[str, dict[str, float]]
    tallies: dict[str, Tally]
    evidence: dict[str, list[Evidence]]  # By table: its own, then each global index's.
    outcomes: list[Measured]
    events: list[Happening]
    seconds: list[float]
    series: dict[str, list[float]]  # By path, a value for each of `seconds`.
    # By the path of a table or an index, for each of `seconds`: the share of its cap that each
    # partition was given since the last, in key order. Past 64, a row is the hottest of several.
    heat: dict[str, list[list[float]]]

    @property
    def holds(self) -> bool:
        return all(outcome.holds for outcome in self.outcomes)
