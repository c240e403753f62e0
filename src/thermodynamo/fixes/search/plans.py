"""The fixes worth searching for, for each problem of a replay, the most usual first."""

from collections import Counter
from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.findings.problems import (
    FewPartitions,
    FunctionProblem,
    HotKey,
    IndexBacklog,
    OnDemandLimit,
    Problem,
)
from thermodynamo.fixes.backlog_raises import backlog_raises
from thermodynamo.fixes.capacity_changes import SetCapacity, SetQuota
from thermodynamo.fixes.change import Changes, ScenarioChange
from thermodynamo.fixes.function_fixes import function_proposals
from thermodynamo.fixes.index_changes import NarrowProjection, RemoveIndex
from thermodynamo.fixes.search import repairs
from thermodynamo.fixes.search.mending import Plan, trouble_spans, trouble_window
from thermodynamo.fixes.search.provisioning import RaiseCapacity, SwitchToOnDemand
from thermodynamo.fixes.search.redesigns import CacheReads, ShrinkItems, SparseIndex
from thermodynamo.fixes.search.repairs import HEADROOM, ChangeKind
from thermodynamo.fixes.search.replay import Replay
from thermodynamo.fixes.search.spreading import sources_of
from thermodynamo.fixes.traffic_changes import ConfigureFunction, ScaleTraffic
from thermodynamo.forecast.workload.scenario import READS, Scenario, Weights
from thermodynamo.quantities.durations import MINUTE_US

Named = tuple[str, Plan]  # A fix's action, and how to search for it.

_CAPACITY = (ChangeKind.CAPACITY,)
_UNIT_BYTES = {READ: 4096, WRITE: 1024}
_SHORT = 0.7  # Trouble that takes less than this share of a run is worth a schedule.


def plans_for(problem: Problem | FunctionProblem, played: Replay) -> Iterator[Named]:
    """The searches to run for one problem of a replay, each with the name of its fix."""
    if isinstance(problem, FunctionProblem):
        function = problem.function
        for action, settings in function_proposals(problem, played.scenario.settings).items():
            lead = ConfigureFunction(function.table, None, function.name, settings)
            yield action, Plan(function.table, (lead,), (ChangeKind.FUNCTIONS,))
    elif played.runaways(problem.table):
        yield from _under_runaway(problem, played)
    elif isinstance(problem, IndexBacklog):
        yield from _for_backlog(problem, played)
    else:
        named = [*_for_supply(problem, played), *_for_demand(problem, played)]
        trouble = trouble_spans(played, problem.table)
        yield from ((name, replace(plan, trouble=trouble)) for name, plan in named if plan.lead)


def remedy_plans(table: str, played: Replay) -> list[Plan]:
    """Searches that may make every kind of change that keeps the items and the indexes."""
    is_part, trouble = len(played.scenario.tables) > 1, trouble_spans(played, table)
    plan = Plan(table, (), tuple(ChangeKind), is_part=is_part, trouble=trouble)
    if lead := _stopping(table, played):
        kinds = (ChangeKind.FUNCTIONS, ChangeKind.CAPACITY, ChangeKind.KEYS, ChangeKind.CALLERS)
        plan = replace(plan, lead=lead, kinds=kinds)
    if played.scenario.tables[table].on_demand:
        return [plan]
    plans = [plan, replace(plan, lead=(*plan.lead, SwitchToOnDemand(table, None)))]
    if lead or _is_short(table, played):
        plans.append(replace(plan, scheduled=True))
    return plans


def last_resort(problem: IndexBacklog) -> Named:
    return "delete-index", Plan(problem.table, (RemoveIndex(problem.table, problem.index),))


def _is_short(table: str, played: Replay) -> bool:
    """Whether the trouble is brief enough for a schedule, on a table that has none yet."""
    resources = played.scenario.tables[table].resources.values()
    if any(each.active_scheduled for resource in resources for each in resource.scaling.values()):
        return False
    window, end_us = trouble_window(played, table), played.scenario.duration_us
    return window is not None and min(window[1], end_us) - window[0] < _SHORT * end_us


def _for_supply(problem: Problem, played: Replay) -> Iterator[Named]:
    """More capacity, or keys that can use more of it."""
    scenario, table = played.scenario, problem.table
    more = tuple(repairs.more_capacity(problem, scenario, scenario))
    if isinstance(problem, HotKey | FewPartitions):
        yield "pre-warm", Plan(table, more, _CAPACITY)
        yield "shuffle", Plan(table, tuple(repairs.shuffling(problem, scenario)), _CAPACITY)
        if isinstance(problem, HotKey) or all(getattr(each, "by_luck", False) for each in more):
            shards = tuple(repairs.more_shards(problem, scenario))
            yield "shard-key", Plan(table, shards, (ChangeKind.CAPACITY, ChangeKind.KEYS))
    elif isinstance(problem, OnDemandLimit):
        yield "raise-maximum", Plan(table, more, _CAPACITY)
    elif more:
        yield "raise-capacity", Plan(table, more, _CAPACITY)
        if _is_short(table, played):
            window = trouble_window(played, table)
            timed = (replace(c, window=window) if isinstance(c, RaiseCapacity) else c for c in more)
            yield "schedule-capacity", Plan(table, tuple(timed), _CAPACITY, scheduled=True)
        yield "switch-to-on-demand", Plan(table, (SwitchToOnDemand(table, None),), _CAPACITY)
    scale = scenario.settings.limits_scale if problem.peak.supply.on_demand else 1
    units = problem.peak.units_per_s / scale
    if units > scenario.settings.quota_table_units and not isinstance(problem, HotKey):
        quota = SetQuota(table, problem.index, repairs.with_headroom(units))
        yield "raise-quota", Plan(table, (quota,), _CAPACITY)


def _for_demand(problem: Problem, played: Replay) -> Iterator[Named]:
    """Ways to ask less of the table as it is."""
    scenario, table, where = played.scenario, problem.table, (problem.table, problem.index)
    sources, share = sources_of(problem, scenario), repairs.served_share(problem) / HEADROOM
    if problem.load.obstacle == "scan":
        slowed = ScaleTraffic(*where, frozenset({"scan"}), float(f"{share:.2g}"))
        yield "slow-down", Plan(table, (slowed,))
    yield "pace-load", Plan(table, tuple(repairs.pacing(problem, played)), _CAPACITY)
    yield "read-eventually", Plan(table, tuple(repairs.reading_eventually(problem)))
    caches = (
        CacheReads(*where, each.name, rate)
        for each in sources
        if each.operation in READS - {"scan"} and (rate := problem.peak.rates.get(each.name))
    )
    yield "cache-reads", Plan(table, tuple(caches))
    index = scenario.tables[table].indexes.get(problem.index or "")
    if index and problem.access == WRITE:
        yield "sparse-index", Plan(table, _leaving_out(problem, scenario))
        if index.projection != "KEYS_ONLY" and problem.peak.units_each > 1.1:
            narrowed = NarrowProjection(*where, problem.peak.units_each)
            yield "narrow-projection", Plan(table, (narrowed,))
    unit = _UNIT_BYTES[problem.access]
    largest = max((ceil(each.item_bytes / unit) for each in sources), default=1)
    size = unit * max(1, min(int(largest * share), largest - 1))
    if names := tuple(each.name for each in sources if each.item_bytes > size):
        yield "shrink-items", Plan(table, (ShrinkItems(*where, names, size),))


def _leaving_out(problem: Problem, scenario: Scenario) -> Changes:
    """An index without the commonest value of its key, if no traffic queries that value."""
    attribute = scenario.tables[problem.table].key_names(problem.index)[0]
    written: Counter[str] = Counter()
    for each in sources_of(problem, scenario):
        if isinstance(spec := each.values.get(attribute), Weights):
            rate = problem.peak.rates.get(each.name, 0)
            written.update({text: share * rate for text, share in spec.shares})
    if len(written) < 2:
        return ()
    value = written.most_common(1)[0][0]
    for each in scenario.traffic.values():
        spec = each.values.get(attribute)
        reads_it = not isinstance(spec, Weights) or value in dict(spec.shares)
        if (each.table, each.index) == (problem.table, problem.index) and reads_it:
            return ()
    return (SparseIndex(problem.table, problem.index, value),)


def _for_backlog(problem: IndexBacklog, played: Replay) -> Iterator[Named]:
    """The first fix for whatever caused a backlog, or else more capacity."""
    for cause in played.problems:
        on_index = (cause.table, cause.index, cause.access) == (problem.table, problem.index, WRITE)
        if on_index and cause is not problem and (first := next(plans_for(cause, played), None)):
            yield first
            return
    if more := tuple(repairs.more_capacity(problem, played.scenario, played.scenario)):
        yield "raise-capacity", Plan(problem.table, more, _CAPACITY)


def _stopping(table: str, played: Replay) -> Changes:
    """Leaves each runaway function with one chain of invocations."""
    return tuple(
        ConfigureFunction(table, None, each.function.name, {"invoke_next": "after-writes"})
        for each in played.runaways(table)
    )


def _under_runaway(problem: Problem, played: Replay) -> Iterator[Named]:
    """Fixes that don't feed a runaway function: stopping it, or capacity once it has ended."""
    if isinstance(problem, IndexBacklog):
        yield from _draining(problem, played)
    lead = _stopping(problem.table, played)
    yield "invoke-after-writes", Plan(problem.table, lead, (ChangeKind.FUNCTIONS,))


def _draining(problem: IndexBacklog, played: Replay) -> Iterator[Named]:
    """Capacity to clear a backlog, from when the runaway that made it has ended."""
    table = problem.table
    names = {each.function.name for each in played.runaways(table)}
    episodes = (each for each in played.outcome.episodes if each.source in names)
    end_us = played.scenario.duration_us
    quiet_us = -(-max(each.end_us or end_us for each in episodes) // MINUTE_US) * MINUTE_US
    behind = (e for e in played.outcome.episodes if e.kind == "behind" and e.index == problem.index)
    if max(each.end_us or end_us for each in behind) < quiet_us + 10 * MINUTE_US:
        return
    for changes in list(backlog_raises(problem, played.scenario.settings))[-1:]:
        lead: list[ScenarioChange] = [
            RaiseCapacity(table, each.index, each.access, each.units, (quiet_us, end_us))
            for each in changes
            if isinstance(each, SetCapacity)
        ]
        yield "raise-capacity", Plan(table, tuple(lead))
