"""How far a load of items has got, and when it finishes."""

from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import SourceTally
from thermodynamo.quantities.durations import SECOND_US


def load_progress(
    scenario: Scenario, name: str, tally: SourceTally, elapsed_us: int
) -> dict[str, int]:
    """Nothing for other traffic. Until a load is done, its finish is at its mean speed so far."""
    load = scenario.traffic[name]
    if load.total_items is None:
        return {}
    if tally.finished_us:
        return {"remaining": 0, "finish_seconds": round(tally.finished_us / SECOND_US)}
    done, spent_s = tally.accepted + tally.failed, max(0, elapsed_us - load.start_us) / SECOND_US
    fastest = min(load.top_speed(scenario.settings), max(rate for _, rate in load.rate.points))
    speed = done / spent_s if done and spent_s else fastest or 1
    left = max(1, round(load.total_items - done))
    finish_s = load.start_us / SECOND_US + spent_s + max(1, left / speed)
    return {"remaining": left, "finish_seconds": round(finish_s)}
