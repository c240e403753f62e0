"""Plays a scenario with some changes, to see what they do."""

from thermodynamo.fixes.change import ScenarioChange, changed
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload.scenario import Scenario


def play(scenario: Scenario, *changes: ScenarioChange) -> Outcome:
    """The forecast of a scenario with these changes."""
    return forecast(changed(scenario, changes)[0])
