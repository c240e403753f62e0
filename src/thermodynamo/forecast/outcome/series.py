"""Reads every number that `paths` names, at one moment of a run."""

from collections import Counter
from functools import lru_cache
from operator import attrgetter
from typing import Any

from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.reasons import Reason
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.state import burst_units
from thermodynamo.forecast.outcome import paths
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.progress import load_progress
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

Numbers = dict[str, float]

_ETA_STEPS = 50  # A sample's time to catch up is good to about one part in this many.


class DrainTimes:
    """Caches how long each index backlog will take to drain, which is slow to work out for a long
    one.
    """

    def __init__(self) -> None:
        # When each was worked out, the time then left, and the backlog's units and rate then.
        self._last: dict[Backlog, tuple[int, int, int, float]] = {}

    def seconds(self, backlog: Backlog, now_us: int) -> int:
        at_us, left_us, units, rate = self._last.get(backlog, (0, 0, 0, 0.0))
        if (
            (now_us - at_us) * _ETA_STEPS >= left_us
            or abs(backlog.units - units) * _ETA_STEPS >= units
            or backlog.drain_units_per_s() != rate
        ):
            left_us, units = backlog.time_left_us(now_us, _ETA_STEPS) or 0, backlog.units
            self._last[backlog] = (now_us, left_us, units, backlog.drain_units_per_s())
        return round(left_us / SECOND_US * (backlog.units / units if units else 1))


def read_numbers(
    scenario: Scenario, world: World, bill: Bill, drain_times: DrainTimes, now_us: int
) -> Numbers:
    """Reads the run's numbers at this moment, by path.

    A path that is left out counts as 0, such as a throttling reason that was never met.
    """
    numbers: Numbers = {f"cost_usd/{name}": round(usd, 6) for name, usd in bill.totals().items()}
    for name, tally in world.tallies.items():
        is_traffic = name in scenario.traffic
        kind, fields = ("traffic", paths.TRAFFIC) if is_traffic else ("functions", paths.FUNCTION)
        names, read = _tally_paths(f"{kind}/{name}", fields)
        numbers.update(zip(names, map(round, read(tally)), strict=True))
    for name, reader in world.readers.items():
        numbers |= {f"consumers/{name}/{field}": value for field, value in reader.numbers().items()}
    for name in (name for name, each in scenario.traffic.items() if each.total_items):
        progress = load_progress(scenario, name, world.tallies[name], now_us - scenario.start_us)
        if progress:  # A load that never finishes must fail any `max` that is expected of it.
            progress.setdefault("finish_seconds", NEVER_US // SECOND_US)
        numbers |= {f"traffic/{name}/{field}": value for field, value in progress.items()}
    for table in scenario.tables:
        model = world.model(table)
        numbers |= _resource_numbers(f"tables/{table}", model.base, model.throttles(), now_us)
        for name, backlog in model.backlogs.items():
            prefix, index = f"tables/{table}/indexes/{name}", backlog.index
            numbers |= _resource_numbers(prefix, index, index.throttles, now_us)
            numbers[f"{prefix}/backfilling"] = int(model.governors[name].building)
            numbers |= _backlog_numbers(f"{prefix}/backlog", backlog, now_us)
            numbers[f"{prefix}/backlog/eta_seconds"] = drain_times.seconds(backlog, now_us)
    return numbers


@lru_cache(4096)
def _tally_paths(prefix: str, fields: tuple[str, ...]) -> tuple[list[str], "attrgetter[Any]"]:
    return [f"{prefix}/{each}" for each in fields], attrgetter(*fields)


def _resource_numbers(
    prefix: str, resource: Resource, throttles: Counter[Reason], now_us: int
) -> Numbers:
    numbers: Numbers = {
        f"{prefix}/items": resource.items,
        f"{prefix}/bytes": resource.size_bytes,
        f"{prefix}/partitions": len(resource.partitions),
        **{f"{prefix}/throttles/{reason}": count for reason, count in throttles.items()},
    }
    for access, lane in resource.lanes.items():
        numbers[f"{prefix}/{access}/capacity"] = resource.capacity(access)
        numbers[f"{prefix}/{access}/burst"] = round(burst_units(resource, access, now_us))
        numbers[f"{prefix}/{access}/consumed"] = round(lane.consumed, 1)
        numbers[f"{prefix}/{access}/throttled"] = lane.throttled
    return numbers


def _backlog_numbers(prefix: str, backlog: Backlog, now_us: int) -> Numbers:
    per_entry = backlog.units / backlog.entries if backlog.units else 1
    return {
        f"{prefix}/entries": backlog.entries,
        f"{prefix}/units": backlog.units,
        f"{prefix}/blocking_writes": int(backlog.is_blocking(now_us)),
        f"{prefix}/lag_seconds": round(backlog.lag_us(now_us) / SECOND_US, 3),
        f"{prefix}/drain_per_second": round(backlog.drain_units_per_s() / per_entry, 3),
    }
