"""Holds a design's limits against its rates, and states what falls short as `findings` does."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.ceiling import ceiling
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.check.assessment import Assessment, TargetRate
from thermodynamo.check.forecasts import spelled_wait
from thermodynamo.check.limits import CEILINGS, DesignLimit
from thermodynamo.check.sampling.crowds import Crowd
from thermodynamo.check.sampling.profile import TIME_MARK
from thermodynamo.findings import problems
from thermodynamo.findings.finding import Finding, Severity
from thermodynamo.findings.messages import message
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.forecast.outcome.evidence import KeyLoad, Load, Peak, Supply
from thermodynamo.quantities.numbers import figure

_NEARLY_ALL = 0.9
_NEARLY_FULL = 0.95
_SHORT = 0.9  # An index with this much of what it needs is as near as a sample can tell.
_FEW_VALUES = 50


class Flaw(Struct, frozen=True):
    """A finding that has no fixes yet, and what the search for them starts from."""

    finding: Finding
    limit: DesignLimit
    problem: problems.Problem | None = None  # Only if the design does not meet its rate.
    saving: tuple[str, tuple[ScenarioChange, ...]] | None = None  # An action that is not for rate.
    members: dict[str, float] = {}  # Of that fix's JSON.


def rate_flaws(it: Assessment) -> Iterator[Flaw]:
    for limit in it.held:
        if key := _hot_key(it, limit):
            yield key
        if limit.index != limit.owner:  # A local index has no capacity of its own.
            continue
        waits_for_key = key and key.problem and it.table.on_demand
        slow = None if waits_for_key else _slow_start(it, limit)
        if flaw := _shortfall(it, limit) or slow or _low_minimum(it, limit):
            yield flaw


def _hot_key(it: Assessment, limit: DesignLimit) -> Flaw | None:
    target, worst = it.target(limit), limit.worst
    stated = target.origin == "stated"
    if worst and target.binding and limit.rate_with(worst.sure_share) < target.rate:
        return _key_flaw(it, limit, worst, "error")
    if limit.access != WRITE and not stated:  # Reads fall on the same keys as writes.
        return None
    if worst and limit.key_rate < target.rate:
        return _key_flaw(it, limit, worst, "warning")
    top = next(iter(limit.crowds.keys), None)
    if top and limit.rate_with(top.share) < target.rate:
        serious = target.binding or top.share >= _NEARLY_ALL
        return _key_flaw(it, limit, top, "warning" if serious else "note")
    # It meets its rate. What follows leaves little room to grow.
    few = _NEARLY_ALL if stated else 1 / ON_DEMAND_PARTITIONS
    if worst and worst.share > few and limit.access == WRITE:
        return _key_flaw(it, limit, worst, "warning")
    if stated:
        is_full = worst and _NEARLY_FULL * limit.key_rate < target.rate
        return _key_flaw(it, limit, worst, "note") if worst and is_full else None
    on_demand = ceiling(Resource(None, Throughput(), limit.settings, 0), limit.access, None)
    if worst and limit.cap / worst.share < on_demand.units_per_s:
        return _key_flaw(it, limit, worst, "note")
    return _key_flaw(it, limit, top, "note") if top and top.share >= _NEARLY_ALL else None


def _key_flaw(it: Assessment, limit: DesignLimit, crowd: Crowd, severity: Severity) -> Flaw:
    target, most = it.target(limit), limit.rate_with(crowd.share)
    fails, said = most < target.rate, []
    names = " and ".join(each.name for each in limit.key.partition)
    if crowd.period:
        said.append(
            f"{TIME_MARK} is the current {crowd.period}, however evenly a sample is spread. Each "
            f"{crowd.period} starts again on one partition, so no split lasts."
        )
    elif crowd.evidence:
        sort = " and ".join(each.name for each in limit.key.sort)
        said.append(f"It is taken to rise because {sort} {crowd.evidence}.")
    elif 1 < (distinct := limit.crowds.profile.distinct.count) <= _FEW_VALUES:
        said.append(f"It is one of only {distinct} values of {names}.")
    said.append(_stops_at(limit, most, target, "at first " * (crowd.obstacle is None)))
    if fails and crowd.obstacle is None:
        climb = it.forecasts.climb([limit], min(target.rate, limit.rate))
        if climb and climb.seconds:
            wait = spelled_wait(climb.seconds)
            said.append(f"Splitting it gives {figure(climb.rate)} after about {wait}.")
    elif fails and target.binding and severity != "error":
        said.append("A larger sample would settle whether it really is.")
    elif not fails and _NEARLY_FULL * most < target.rate:
        said.append("So near a partition's cap, requests that bunch up are still throttled.")
    units = target.rate * limit.units_each
    key = KeyLoad(crowd.key, units * crowd.share, crowd.share)
    load = Load(hottest=key)
    if crowd.obstacle != "date-key" and crowd.obstacle != "splits-off":
        load.obstacle = crowd.obstacle
    figures: dict[str, Any] = {"load": load, "key": key, "heat_splits": 0, "reachable": 1}
    flaw = _flaw(problems.HotKey, limit, units, severity, said, fails=fails, **figures)
    flaw.finding.key = crowd.key
    if crowd.period:
        flaw.finding.code = "date-key"
    return flaw


def _shortfall(it: Assessment, limit: DesignLimit) -> Flaw | None:
    """Capacity, a scaling range or a quota that is too small."""
    target, units = it.target(limit), it.asked_units(limit)
    fails = round(units, 6) > limit.ceiling.units_per_s
    if not fails:  # An index may still have less than its table's capacity calls for.
        target = it.declared_rate(limit.access)
        units = target.rate * limit.units_each
        if (
            limit.access != WRITE
            or not target.binding
            or limit.capacity_rate >= _SHORT * target.rate
        ):
            return None
    elif not target.binding and not limit.is_declared:
        return None
    # Without items, a narrow index may well need less than its table.
    narrow = limit.index is not None and it.table.indexes[limit.index].projection != "ALL"
    guessed = narrow and not it.sample.items and target.origin != "stated"
    # What was left out of the template may be the auto scaling that it lacks.
    sure = fails and target.binding and not guessed and not it.sample.declared.gaps
    kind: type[problems.Problem] = problems.ShortCapacity
    if limit.table.on_demand:
        kind = problems.OnDemandLimit
    said = []
    if limit.ceiling.kind in ("partitions", "table-reads"):
        said.append(
            f"Its {CEILINGS[limit.ceiling.kind]} gives {figure(limit.ceiling.units_per_s)}."
        )
    if local_units := units - target.rate * limit.units_each:
        said.append(f"Reads of its local indexes take {figure(local_units)} of those units.")
    else:
        said.append(_stops_at(limit, limit.capacity_rate, target))
    if limit.index and not it.sample.items:
        said.append("A sample would show if few items are in it, or if its entries are small.")
    return _flaw(kind, limit, units, "error" if sure else "warning", said, fails=fails)


def _slow_start(it: Assessment, limit: DesignLimit) -> Flaw | None:
    """Capacity that comes only after auto scaling or splits."""
    target, units = it.target(limit), it.asked_units(limit)
    if target.origin != "stated" or min(e.rate for e in it.met_with(limit)) < target.rate:
        return None
    if round(units, 6) <= limit.resource.capacity(limit.access):
        return None
    climb, on_demand = it.forecasts.climb([limit], units / limit.units_each), it.table.on_demand
    if climb is None or not (seconds := climb.split_s if on_demand else climb.scale_s):
        return None
    said = [f"If that comes at once, it throttles for about {spelled_wait(seconds)}."]
    if on_demand:
        return _flaw(problems.FewPartitions, limit, units, "note", said, heat_splits=0)
    return _flaw(problems.ScalingLag, limit, units, "note", said)


def _low_minimum(it: Assessment, index: DesignLimit) -> Flaw | None:
    """With no rate stated, an index that scales down further than its table does."""
    table, least = it.own(WRITE), index.scaled_minimum
    floor = table.scaled_minimum or table.allowance.provisioned
    if not (index.index and least and floor) or index.access != WRITE or WRITE in it.stated:
        return None
    rate = floor / table.units_each
    if least >= _SHORT * rate * index.units_each:
        return None
    said = [
        f"That is for the {figure(rate)} writes a second that {table.name} takes at its least. "
        f"After a quiet time {index.name} is down to {least:,} units, and falls behind."
    ]
    return _flaw(problems.ScalingLag, index, rate * index.units_each, "warning", said)


def _stops_at(limit: DesignLimit, rate: float, target: TargetRate, when: str = "") -> str:
    name = limit.table.name if limit.access == WRITE else limit.name
    return (
        f"So {when}{name} stops at {figure(rate)} {limit.access}s a second, which "
        f"{'is short of' if rate < target.rate else 'covers'} {target.spelled(limit.access)}."
    )


def _flaw(
    kind: type[problems.Problem],
    limit: DesignLimit,
    units_per_s: float,
    severity: Severity,
    said: list[str],
    *,
    fails: bool = True,
    load: Load | None = None,
    **figures: Any,
) -> Flaw:
    """The problem that a live table would have under this demand, with more `said` about it."""
    resource, access, load = limit.resource, limit.access, load or Load()
    supply = Supply(
        resource.capacity(access), limit.most, len(resource.partitions), limit.table.on_demand
    )
    load.when, load.consistent, load.partition_cap = "now", False, limit.cap
    load.peak = peak = Peak(units_per_s, limit.units_each, supply)
    where = {"table": limit.table.name, "index": limit.owner, "access": access}
    members: dict[str, Any] = {**where, "severity": severity}
    problem = kind(**members, load=load, peak=peak, throttled=0, **figures)
    text = " ".join([message(problem, None, limit.settings), *said])
    members["index"] = limit.index
    finding = Finding(**members, code=problem.code, message=text, fixes=[])
    return Flaw(finding, limit, problem if fails else None)
