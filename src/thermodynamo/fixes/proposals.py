"""The changes worth trying for each problem, the best first. What they do is not decided here."""

from collections.abc import Callable, Iterator
from math import ceil, log2
from typing import NamedTuple

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.partitions.partition_map import READ_CAP_UNITS, WRITE_CAP_UNITS
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.findings.problems import (
    FewPartitions,
    HotKey,
    OnDemandLimit,
    Problem,
    ScalingLag,
    ShortCapacity,
    UnevenShare,
)
from thermodynamo.fixes.capacity_changes import (
    SetCapacity,
    SetOnDemandMaximum,
    SetPartitions,
    SetQuota,
    SetWarmThroughput,
)
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.index_changes import NarrowProjection
from thermodynamo.fixes.traffic_changes import ReadEventually, ScaleTraffic, ShardKey, Shuffle
from thermodynamo.fixes.trial import Trial

Changes = tuple[ScenarioChange, ...]


class Proposal(NamedTuple):
    """A fix before its effect is known."""

    action: str
    changes: Changes = ()


def propose(problem: Problem, trial: Trial) -> Iterator[Proposal]:
    """For a problem that holds back the rate of reads or writes."""
    match problem:
        case HotKey():
            yield from _for_hot_key(problem, trial)
        case FewPartitions() if problem.load.obstacle == "scan":
            factor = problem.load.partition_cap / problem.peak.units_per_s
            paced = ScaleTraffic(problem.table, problem.index, frozenset({"scan"}), factor)
            yield Proposal("slow-down", (paced,))
        case FewPartitions():
            yield Proposal("pre-warm", _warming(problem, trial))
        case OnDemandLimit():
            yield from _for_on_demand_limit(problem, trial)
        case UnevenShare():
            yield Proposal(
                "raise-capacity", _raised(problem, trial, problem.load.evenly_units_per_s)
            )
        case ShortCapacity() | ScalingLag():
            raised = _raised(problem, trial, problem.peak.units_per_s)
            if problem.load.hottest is None:
                raised = _with_partitions(problem, trial, raised)
            yield Proposal("raise-capacity", raised)
            if isinstance(problem, ShortCapacity):
                yield from narrowing(problem, trial, problem.peak.units_each)


def within_quota(units_per_s: float, settings: Settings) -> int:
    return min(ceil(round(units_per_s, 6)), settings.quota_table_units)


def narrowing(problem: Problem, trial: Trial, entry_units: float) -> Iterator[Proposal]:
    """A narrower projection, if the problem is with an index's writes and it could be had."""
    index = trial.table.indexes.get(problem.index or "")
    if index and index.projection != "KEYS_ONLY" and problem.access == WRITE and entry_units > 1.1:
        narrowed = NarrowProjection(problem.table, problem.index, entry_units)
        yield Proposal("narrow-projection", (narrowed,))


def _raised(problem: Problem, trial: Trial, units_per_s: float) -> Changes:
    units = within_quota(units_per_s, trial.scenario.settings)
    return (SetCapacity(problem.table, problem.index, problem.access, units),)


def _for_hot_key(problem: HotKey, trial: Trial) -> Iterator[Proposal]:
    load, where = problem.load, (problem.table, problem.index)
    supply, needed = (load.shortage or load.peak).supply, load.peak.units_per_s * problem.reachable
    short = not supply.on_demand and needed > supply.capacity
    raised = _raised(problem, trial, needed) if short else ()
    if problem.key.in_turn:
        yield Proposal("shuffle", _with_partitions(problem, trial, (Shuffle(*where), *raised)))
    shards = ceil(round(problem.key.units_per_s * problem.reachable / load.partition_cap, 2))
    yield Proposal("shard-key", (ShardKey(*where, max(2, shards)), *raised))
    if problem.access == READ and load.consistent:
        yield Proposal("read-eventually", (ReadEventually(*where),))


def _for_on_demand_limit(problem: OnDemandLimit, trial: Trial) -> Iterator[Proposal]:
    settings, where = trial.scenario.settings, (problem.table, problem.index)
    units = problem.peak.units_per_s
    if problem.peak.supply.ceiling.kind != "quota":
        maximum = SetOnDemandMaximum(*where, problem.access, ceil(units))
        yield Proposal("raise-maximum", (maximum,))
    if (quota := ceil(units / settings.limits_scale)) > settings.quota_table_units:
        yield Proposal("raise-quota", (SetQuota(*where, quota),))


def _warming(problem: FewPartitions, trial: Trial) -> Changes:
    load, where, access = problem.load, (problem.table, problem.index), problem.access
    throughput = trial.table.resources[problem.index].throughput.warmed()
    # Twice the peak leaves room for keys that hash unevenly, as DynamoDB's own growth does.
    wanted = 2 * problem.peak.units_per_s / trial.scenario.settings.limits_scale
    crowded = load.crowding.units_per_s / load.partition_cap if load.crowding else 0
    wanted = max(wanted, throughput.of(access).warm << ceil(log2(max(2, crowded))))
    units = within_quota(wanted, trial.scenario.settings)
    if trial.is_live:
        return (SetWarmThroughput(*where, access, units),)

    def warmed(count: int) -> Changes:
        units = within_quota(
            count * (READ_CAP_UNITS if access == READ else WRITE_CAP_UNITS), trial.scenario.settings
        )
        return SetWarmThroughput(*where, access, units), SetPartitions(*where, count)

    least = max(throughput.changed(access, warm=units).partitions(), 2 * throughput.partitions())
    return _fewest_partitions(problem, trial, least, warmed)


def _with_partitions(problem: Problem, trial: Trial, changes: Changes) -> Changes:
    """A new table may have to start with more partitions than its capacity gives it."""
    if trial.is_live:
        return changes
    start = trial.table.resources[problem.index].throughput.warmed()
    units = max((each.units for each in changes if isinstance(each, SetCapacity)), default=0)
    least = max(start.partitions(), start.changed(problem.access, warm=units).partitions())

    def starting_with(count: int) -> Changes:
        return changes + (SetPartitions(problem.table, problem.index, count),) * (count > least)

    return _fewest_partitions(problem, trial, least, starting_with)


def _fewest_partitions(
    problem: Problem, trial: Trial, least: int, changes_for: Callable[[int], Changes]
) -> Changes:
    """Doubles the partitions until no cap is met. If the quota allows too few, it keeps `least`."""
    quota = trial.scenario.settings.quota_table_units
    most, count = Throughput().changed(problem.access, warm=quota).partitions(), least
    while count < 2 * most:
        if trial.starts_within_caps(problem.index, problem.access, *changes_for(count)):
            return changes_for(count)
        count *= 2
    return changes_for(least)
