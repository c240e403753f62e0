"""The changes that should remove what held a replay back. The next replay says if they did."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import product
from math import ceil, floor, log10

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.findings.problems import (
    FewPartitions,
    HotKey,
    IndexBacklog,
    OnDemandLimit,
    Problem,
    ScalingLag,
    ShortCapacity,
    UnevenShare,
)
from thermodynamo.fixes.capacity_changes import SetOnDemandMaximum
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.function_fixes import LONGEST_S, function_proposals
from thermodynamo.fixes.search import spreading
from thermodynamo.fixes.search.provisioning import (
    PreWarm,
    RaiseCapacity,
    SwitchToOnDemand,
    starting_partitions,
)
from thermodynamo.fixes.search.redesigns import PaceLoad, Retry, is_load
from thermodynamo.fixes.search.replay import Replay
from thermodynamo.fixes.traffic_changes import (
    ConfigureFunction,
    ReadEventually,
    ShardKey,
    Shuffle,
    gathers,
)
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import SECOND_US

HEADROOM = 1.2
# Shards may have this many times the partitions that their traffic would fill. A partition is paid
# for once, but each shard is a request on every read.
_MOST_SPARE = 8


class ChangeKind(IntEnum):
    """Kinds of change, in the order in which an owner would rather make them."""

    CAPACITY = 0
    KEYS = 1
    FUNCTIONS = 2
    CALLERS = 3


def kind_of(change: ScenarioChange) -> ChangeKind:
    match change:
        case RaiseCapacity() | PreWarm() | SwitchToOnDemand() | SetOnDemandMaximum():
            return ChangeKind.CAPACITY
        case ShardKey():
            return ChangeKind.KEYS
        case ConfigureFunction():
            return ChangeKind.FUNCTIONS
    return ChangeKind.CALLERS


def with_headroom(units: float) -> int:
    """A fifth more, rounded up to two significant figures."""
    units = max(1, round(units * HEADROOM, 6))
    step: int = 10 ** max(0, floor(log10(units)) - 1)
    return ceil(units / step) * step


def repairs(played: Replay, kind: ChangeKind, whole: Scenario) -> Iterator[ScenarioChange]:
    """The changes of one kind that should lift what held a replay back.

    `played` is of one table. `whole` also has the others, which share the account's quota.
    """
    if kind is ChangeKind.FUNCTIONS:
        yield from _for_functions(played)
        return
    if kind is ChangeKind.CALLERS:
        for name, each in played.scenario.traffic.items():
            if round(played.outcome.tallies[name].failed):
                yield Retry(each.table, None, name)
    for problem in played.problems:
        if problem.severity == "note":
            continue
        if kind is ChangeKind.CAPACITY:
            yield from more_capacity(problem, played.scenario, whole)
        elif kind is ChangeKind.KEYS:
            yield from more_shards(problem, played.scenario)
        else:
            yield from shuffling(problem, played.scenario)
            yield from pacing(problem, played)
            yield from reading_eventually(problem)


def more_capacity(problem: Problem, scenario: Scenario, whole: Scenario) -> list[ScenarioChange]:
    load, where = problem.load, (problem.table, problem.index)
    match problem:
        case ShortCapacity() | ScalingLag() | UnevenShare():
            units = problem.peak.units_per_s
            if isinstance(problem, UnevenShare):
                units = load.evenly_units_per_s
            return [
                _raised(problem, problem.index, problem.access, units, scenario, whole),
                *_warming(problem, scenario, 1),
            ]
        case OnDemandLimit() if problem.peak.supply.ceiling.kind != "quota":
            maximum = with_headroom(problem.peak.units_per_s)
            return [SetOnDemandMaximum(*where, problem.access, maximum)]
        case HotKey() if problem.key.in_turn or problem.key.units_per_s >= load.partition_cap:
            return []  # No number of partitions helps a key that fills one alone.
        case FewPartitions() | HotKey() if load.obstacle != "scan":
            had = starting_partitions(scenario, *where)
            # If an earlier count fell short, reckoning has missed something, so go well past it.
            tried = scenario.tables[problem.table].resources[problem.index].prewarmed
            if tried and load.peak.units_per_s > load.peak.supply.capacity:
                return []  # What waits for capacity crowds the partitions too.
            return _warming(problem, scenario, 2 * had if tried else had + 1)
        case IndexBacklog() if scenario.settings.index_reads_base_table:
            table = scenario.tables[problem.table]
            reads = load.peak.units_per_s * (len(table.resources) - 1)
            return [] if table.on_demand else [_raised(problem, None, READ, reads, scenario, whole)]
    return []


def _raised(
    problem: Problem,
    index: str | None,
    access: Access,
    units: float,
    scenario: Scenario,
    whole: Scenario,
) -> RaiseCapacity:
    """A raise to `units` with headroom, as far as the table's and the account's quotas allow."""
    others = sum(
        resource.throughput.of(access).provisioned or 0
        for table in (whole.tables | scenario.tables).values()
        for name, resource in table.resources.items()
        if (table.name, name) != (problem.table, index)
    )
    settings, end_us = scenario.settings, scenario.duration_us
    most = min(settings.quota_table_units, settings.quota_account_units - others)
    names = [each.name for each in spreading.sources_of(problem, scenario)]
    at_peak = sum(problem.peak.rates.get(each, 0) for each in names)
    streams = (scenario.traffic[each] for each in names if each in scenario.traffic)
    at_end = sum(each.items_between(end_us - SECOND_US, end_us) for each in streams)
    sustained = units * min(1, at_end / at_peak) if at_peak else 0
    units = max(1, min(with_headroom(units), most))
    return RaiseCapacity(problem.table, index, access, units, sustained=sustained)


def _most_partitions(scenario: Scenario) -> int:
    """The most partitions that a pre-warm can give within the quota."""
    return Throughput().changed(WRITE, warm=scenario.settings.quota_table_units).partitions()


def _warming(problem: Problem, scenario: Scenario, least: int) -> list[ScenarioChange]:
    """A pre-warm for `least` partitions or more, unless one key would fill a partition alone."""
    demand, most = spreading.demand_of(problem, scenario), _most_partitions(scenario)
    count = spreading.fewest_partitions(demand.times(HEADROOM), min(least, most), most)
    if count is None and (demand.total >= most or spreading.fewest_partitions(demand, most, most)):
        count = most
    if count is None and demand.keys and demand.keys[0] * HEADROOM >= 1:
        return []
    return [PreWarm(problem.table, problem.index, problem.access, count or most, count is None)]


def more_headroom(played: Replay, table: str) -> Iterator[ScenarioChange]:
    """More capacity or partitions for each read or write of a table that came near its limit."""
    peaks, near = played.outcome.peaks, played.outcome.peaks.near_limits()
    for index, access in product(played.scenario.tables[table].resources, ACCESSES):
        if (path := f"{resource_path(table, index)}/{access}") not in near:
            continue
        margin, resource = peaks.margins[path], played.scenario.tables[table].resources[index]
        if not resource.throughput.on_demand and margin.demand * HEADROOM > margin.capacity:
            yield RaiseCapacity(table, index, access, with_headroom(margin.demand))
        else:
            count = ceil(starting_partitions(played.scenario, table, index) * HEADROOM)
            yield PreWarm(table, index, access, count)


def more_shards(problem: Problem, scenario: Scenario) -> list[ScenarioChange]:
    """The fewest shards that hold in 95% of hashings, and the partitions that they need."""
    if not isinstance(problem, HotKey | FewPartitions) or problem.load.obstacle == "scan":
        return []
    demand = spreading.demand_of(problem, scenario)
    if not demand.keys or demand.keys[0] < demand.shards / 100:
        return []
    table, where = scenario.tables[problem.table], (problem.table, problem.index)
    attribute = table.key_names(problem.index)[0]
    if all(gathers(each, table, attribute) for each in spreading.sources_of(problem, scenario)):
        return []  # Every shard would be as hot as the key is now.
    roomy, starting = demand.times(HEADROOM), starting_partitions(scenario, *where)
    count = max(starting, min(ceil(roomy.total * _MOST_SPARE), _most_partitions(scenario)))
    least = 2 * demand.shards
    shards = spreading.fewest_shards(roomy, count, least)
    if shards:
        count = spreading.fewest_partitions(roomy._replace(shards=shards), starting, count) or count
    shards = shards or spreading.fewest_shards(demand, count, least) or spreading.MOST_SHARDS
    return [ShardKey(*where, shards), PreWarm(*where, problem.access, count)]


def shuffling(problem: Problem, scenario: Scenario) -> list[ScenarioChange]:
    in_turn = isinstance(problem, HotKey) and problem.key.in_turn
    return [Shuffle(problem.table, problem.index)] if in_turn else []


def reading_eventually(problem: Problem) -> list[ScenarioChange]:
    strong = problem.access == READ and problem.load.consistent
    return [ReadEventually(problem.table, problem.index)] if strong else []


def served_share(problem: Problem) -> float:
    """The share of its peak demand that the limit in a problem lets through."""
    load, peak = problem.load, problem.peak
    if isinstance(problem, HotKey):
        return load.partition_cap / problem.key.units_per_s
    partitions = 1 if load.obstacle == "scan" else peak.supply.partitions
    return min(peak.supply.capacity, partitions * load.partition_cap) / (peak.units_per_s or 1)


def pacing(problem: Problem, played: Replay) -> list[ScenarioChange]:
    """Slows each load to the room that other traffic leaves on its table and on every index."""
    scenario = played.scenario
    names = [e.name for e in spreading.sources_of(problem, scenario) if is_load(e, scenario)]
    if isinstance(problem, IndexBacklog):
        return []
    rates: dict[str, float] = {}
    for seen in played.outcome.evidence[problem.table]:
        load = seen.loads[problem.access]
        supply, asked = load.peak.supply, sum(load.peak_units.get(each, 0) for each in names)
        if not asked:
            continue
        limit = min(supply.capacity, supply.partitions * load.partition_cap)
        if seen.index == problem.index:
            limit = min(limit, served_share(problem) * problem.peak.units_per_s)
        room = limit / HEADROOM - (sum(load.peak_units.values()) - asked)
        for name in load.peak.rates.keys() & names:
            rate = load.peak.rates[name] * min(1 / HEADROOM, max(0, room) / asked)
            rates[name] = min(rate, rates.get(name, rate))
    return [PaceLoad(problem.table, None, name, rates[name]) for name in names if name in rates]


def _for_functions(played: Replay) -> Iterator[ScenarioChange]:
    settings = played.scenario.settings
    problems = {each.function.name: each for each in played.function_problems}
    for name, function in played.scenario.functions.items():
        changed: dict[str, object] = {}
        if problem := problems.get(name):
            proposals = function_proposals(problem, settings)
            changed = proposals.get("invoke-after-writes") or next(iter(proposals.values()))
        elif round(played.outcome.tallies[name].errors):  # Its table throttled it.
            if function.timeout_us < LONGEST_S * SECOND_US:
                changed["timeout"] = f"{LONGEST_S}s"
            if function.retries == "none":
                changed["retries"] = "boto3"
        if not changed and function.invokes_first:  # Its invocations all write at once.
            changed["invoke_next"] = "after-writes"
        if changed:
            yield ConfigureFunction(function.table, None, name, changed)
