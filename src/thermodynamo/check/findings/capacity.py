"""Rules on capacity that is too little, or that comes too late."""

from collections.abc import Iterator

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.check.assessment import Assessment, TargetRate
from thermodynamo.check.findings.fixes import capacity_at_once, more_capacity
from thermodynamo.check.findings.problems import DesignProblem, LowMinimum, Shortfall, SlowStart
from thermodynamo.check.limits import Limit
from thermodynamo.findings.finding import Severity

_SHORT = 0.9  # An index with this much of what it needs is as near as a sample can tell.


def capacity_problems(it: Assessment) -> Iterator[DesignProblem]:
    for limit in (each for access in ACCESSES for each in it.limits(access)):
        if problem := _shortfall(it, limit) or _low_minimum(it, limit) or _slow_start(it, limit):
            yield problem


def _shortfall(it: Assessment, limit: Limit) -> Shortfall | None:
    target = it.targets[limit.access]
    # Without items, a narrow index may well need less than its table.
    narrow = limit.index is not None and it.table.indexes[limit.index].projection != "ALL"
    guessed = narrow and not it.sample.items
    severity: Severity = "error"
    if limit.capacity_rate >= target.rate:
        target, severity = it.declared_rate(limit.access), "warning"
        if not (target.binding and limit.capacity_rate < _SHORT * target.rate):
            return None
    elif not target.binding and not limit.is_declared:
        return None
    elif not target.binding or (guessed and target.origin != "stated"):
        severity = "warning"
    if it.sample.declared.gaps:  # What was left out may be the auto scaling that it lacks.
        severity = "warning"
    code = "index-capacity" if limit.index else "table-capacity"
    return Shortfall(code, severity, limit, target, more_capacity(it.forecasts, limit, target.rate))


def _low_minimum(it: Assessment, index: Limit) -> LowMinimum | None:
    """An index that scales as far as its table may still start from lower down."""
    table, least = it.own(WRITE), index.scaled_minimum
    floor = table.scaled_minimum or table.allowance.provisioned
    if not (index.index and least and floor):
        return None
    target = TargetRate(floor / table.units_each, "declared")
    if least >= _SHORT * index.units_for(target.rate):
        return None
    fix = capacity_at_once(it.forecasts, index, target.rate)
    return LowMinimum("autoscaling-lag", "warning", index, target, fix)


def _slow_start(it: Assessment, limit: Limit) -> SlowStart | None:
    target, on_demand = it.targets[limit.access], it.table.on_demand
    if target.origin != "stated" or it.tightest[limit.access].rate < target.rate:
        return None
    if limit.units_for(target.rate) <= limit.resource.capacity(limit.access):
        return None
    climb = it.forecasts.climb([limit], target.rate)
    if climb is None or not (seconds := climb.split_s if on_demand else climb.scale_s):
        return None
    code = "on-demand-ramp" if on_demand else "autoscaling-lag"
    fix = capacity_at_once(it.forecasts, limit, target.rate)
    return SlowStart(code, "note", limit, target, fix, seconds)
