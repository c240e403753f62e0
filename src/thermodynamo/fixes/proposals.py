"""The changes worth trying on a live table, the best first. What they do is not decided here."""

from collections.abc import Iterator
from math import ceil, floor, log2
from typing import NamedTuple

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.findings.problems import (
    FewPartitions,
    HotKey,
    OnDemandLimit,
    Problem,
    ScalingLag,
    ShortCapacity,
    UnevenShare,
)
from thermodynamo.fixes.backlog_raises import within_quota
from thermodynamo.fixes.capacity_changes import (
    SetCapacity,
    SetOnDemandMaximum,
    SetQuota,
    SetTableReads,
    SetWarmThroughput,
)
from thermodynamo.fixes.change import Changes, ScenarioChange
from thermodynamo.fixes.index_changes import NarrowProjection
from thermodynamo.fixes.live_redesigns import LimitItemUnits, RelieveHottestKey
from thermodynamo.fixes.search import spreading
from thermodynamo.fixes.search.redesigns import CACHE_S
from thermodynamo.fixes.search.repairs import HEADROOM, served_share, with_headroom
from thermodynamo.fixes.traffic_changes import ReadEventually, ScaleTraffic, ShardKey
from thermodynamo.fixes.trial import NextLimit, Trial

_MOST_LIMITS = 3  # That one fix raises in turn, beyond its own.
_WARM_ROOM = 2  # Twice the peak leaves room for keys that hash unevenly, as DynamoDB's growth does.
_CATCH_UP_S = 120  # An index is given the units to clear its backlog this soon, up to double.


class Proposal(NamedTuple):
    """A fix before its effect is known."""

    action: str
    changes: Changes = ()


def propose(problem: Problem, trial: Trial) -> Iterator[Proposal]:
    """The changes worth forecasting for a problem that holds back reads or writes."""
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
            raised = _raised(problem, trial, problem.load.evenly_units_per_s)
            yield Proposal("raise-capacity", raised)
        case ShortCapacity() | ScalingLag():
            yield Proposal("raise-capacity", _raised(problem, trial, problem.peak.units_per_s))
            if isinstance(problem, ShortCapacity):
                yield from narrowing(problem, trial, problem.peak.units_each)


def redesigns(problem: Problem) -> Iterator[Proposal]:
    """Changes to the application, which are worth their trouble only if they end the problem."""
    where, each = (problem.table, problem.index, problem.access), problem.peak.units_each
    if isinstance(problem, HotKey) and problem.access == READ:
        if problem.load.obstacle in ("one-item", "one-index-key"):
            missed = 1 / (1 + problem.key.units_per_s / each * CACHE_S)
            yield Proposal("cache-reads", (RelieveHottestKey(*where, missed),))
    elif isinstance(problem, HotKey) and problem.index:
        yield Proposal("sparse-index", (RelieveHottestKey(*where, 0),))
    if isinstance(problem, HotKey | ShortCapacity) and problem.access == WRITE:
        units = floor(each * served_share(problem) / HEADROOM)
        if not problem.index and 1 <= units < each:
            yield Proposal("shrink-items", (LimitItemUnits(*where, units),))


def combined(proposal: Proposal, problem: Problem, trial: Trial) -> Proposal:
    """The proposal, with more capacity wherever its forecast finds that to be the next limit."""
    for _ in range(_MOST_LIMITS):
        effect = trial.effect(problem.index, problem.access, *proposal.changes)
        if effect.is_complete or effect.limit is None:
            break
        more = _lifting(effect.limit, problem.access, trial)
        if more is None or any(_sets_same(more, each) for each in proposal.changes):
            break
        changes = (*proposal.changes, more)
        after = trial.effect(problem.index, problem.access, *changes)
        if after.limit == effect.limit and not after.is_better_than(effect):
            break
        proposal = proposal._replace(changes=changes)
    return proposal


def _lifting(limit: NextLimit, access: Access, trial: Trial) -> ScenarioChange | None:
    table, units = trial.table, trial.asked_units(limit.index, access)
    if limit.borrowed:
        reads = units * (len(table.resources) - 1) + trial.asked_units(None, READ)
        return SetTableReads(table.name, None, READ, _enough(reads, None, READ, trial))
    if limit.cause is Cause.MAX_ON_DEMAND:
        return SetOnDemandMaximum(table.name, limit.index, access, with_headroom(units))
    provisioned = table.resources[limit.index].throughput.of(access).provisioned
    if provisioned and provisioned < units and limit.cause is not Cause.KEY_RANGE:
        enough = _enough(units, limit.index, access, trial)
        return SetCapacity(table.name, limit.index, access, enough)
    settings = trial.scenario.settings
    warm = within_quota(_WARM_ROOM * units / settings.limits_scale, settings)
    if warm > table.resources[limit.index].throughput.warmed().of(access).warm:
        return SetWarmThroughput(table.name, limit.index, access, warm)
    return None


def _sets_same(one: ScenarioChange, other: ScenarioChange) -> bool:
    return (type(one), one.index) == (type(other), other.index)


def narrowing(problem: Problem, trial: Trial, entry_units: float) -> Iterator[Proposal]:
    """A narrower projection, if the problem is with an index's writes and it could be had."""
    index = trial.table.indexes.get(problem.index or "")
    if index and index.projection != "KEYS_ONLY" and problem.access == WRITE and entry_units > 1.1:
        narrowed = NarrowProjection(problem.table, problem.index, entry_units)
        yield Proposal("narrow-projection", (narrowed,))


def _enough(units_per_s: float, index: str | None, access: Access, trial: Trial) -> int:
    """The units to provision: with headroom, and for an index, with enough to catch up."""
    backlog = trial.backlog_units(index) if access == WRITE else 0
    catching_up = min(2 * units_per_s, units_per_s + backlog / _CATCH_UP_S)
    return within_quota(max(with_headroom(units_per_s), catching_up), trial.scenario.settings)


def _raised(problem: Problem, trial: Trial, units_per_s: float) -> Changes:
    units = _enough(units_per_s, problem.index, problem.access, trial)
    return (SetCapacity(problem.table, problem.index, problem.access, units),)


def _for_hot_key(problem: HotKey, trial: Trial) -> Iterator[Proposal]:
    load, where = problem.load, (problem.table, problem.index)
    if problem.access == READ:  # Shards don't help, since each read would ask all of them.
        if load.consistent:
            yield Proposal("read-eventually", (ReadEventually(*where),))
        return
    supply, needed = (load.shortage or load.peak).supply, load.peak.units_per_s * problem.reachable
    short = not supply.on_demand and needed > supply.capacity
    raised = _raised(problem, trial, needed) if short else ()
    caps = problem.key.units_per_s * problem.reachable / load.partition_cap
    shards = max(2, ceil(round(caps * HEADROOM, 2)))
    if not trial.scenario.settings.split_enabled:  # No split will part shards that hash together.
        demand = spreading.PeakDemand(needed / load.partition_cap, [caps])
        shards = spreading.fewest_shards(demand, supply.partitions, shards) or shards
    yield Proposal("shard-key", (ShardKey(*where, shards), *raised))


def _for_on_demand_limit(problem: OnDemandLimit, trial: Trial) -> Iterator[Proposal]:
    settings, where = trial.scenario.settings, (problem.table, problem.index)
    units = problem.peak.units_per_s
    if problem.peak.supply.ceiling.kind != "quota":
        maximum = SetOnDemandMaximum(*where, problem.access, with_headroom(units))
        yield Proposal("raise-maximum", (maximum,))
    if units / settings.limits_scale > settings.quota_table_units:
        quota = with_headroom(units / settings.limits_scale)
        yield Proposal("raise-quota", (SetQuota(*where, quota),))


def _warming(problem: FewPartitions, trial: Trial) -> Changes:
    load, where, access = problem.load, (problem.table, problem.index), problem.access
    throughput = trial.table.resources[problem.index].throughput.warmed()
    wanted = _WARM_ROOM * problem.peak.units_per_s / trial.scenario.settings.limits_scale
    crowded = load.crowding.units_per_s / load.partition_cap if load.crowding else 0
    wanted = max(wanted, throughput.of(access).warm << ceil(log2(max(2, crowded))))
    units = within_quota(wanted, trial.scenario.settings)
    return (SetWarmThroughput(*where, access, units),)
