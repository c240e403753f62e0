"""How far a load of items has got, and when it finishes."""

from thermodynamo.forecast.workload.scenario import Scenario, Stop
from thermodynamo.forecast.world import SourceTally
from thermodynamo.quantities.durations import SECOND_US


def load_progress(
    scenario: Scenario, name: str, tally: SourceTally, elapsed_us: int
) -> dict[str, int]:
    """A load's `remaining` items and its `finish_seconds`, or {} for traffic that is no load.

    Until it is done, the finish is estimated from its mean speed so far. There is none if the load
    will send no more, because it has been stopped or has ended, or its rate stays at 0.
    """
    load = scenario.traffic[name]
    if load.total_items is None:
        return {}
    if tally.finished_us:
        return {"remaining": 0, "finish_seconds": round(tally.finished_us / SECOND_US)}
    done, spent_s = tally.accepted + tally.failed, max(0, elapsed_us - load.start_us) / SECOND_US
    fastest = min(load.top_speed(scenario.settings), max(rate for _, rate in load.rate.points))
    speed = done / spent_s if done and spent_s else fastest
    left, since_us = max(1, round(load.total_items - done)), max(elapsed_us, load.start_us)
    stops_us = (e.at_us for e in scenario.actions if isinstance(e, Stop) and e.source == name)
    is_stopped = any(each <= elapsed_us for each in stops_us)
    if is_stopped or load.rate.total(load.end_us) <= load.rate.total(since_us):
        return {"remaining": left}
    finish_s = load.start_us / SECOND_US + spent_s + max(1, left / speed)
    return {"remaining": left, "finish_seconds": round(finish_s)}
