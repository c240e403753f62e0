"""Findings on capacity that is too little, or that comes too late."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.check.assessment import Assessment, Target, monthly_cost
from thermodynamo.check.limits import Cause, Limit
from thermodynamo.findings.finding import Finding, Fix, Severity, fix
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import figure

CEILINGS: dict[Cause, str] = {
    "provisioned": "provisioned capacity",
    "scaling-maximum": "auto scaling maximum",
    "on-demand-maximum": "on-demand maximum",
    "quota": "account quota",
    "partitions": "number of partitions",
    "table-reads": "borrowed read capacity",
}
_SHORT = 0.9  # An index with this much of what it needs is as near as a sample can tell.


def capacity_findings(it: Assessment) -> Iterator[Finding]:
    for access in ACCESSES:
        target = it.targets[access]
        for limit in it.limits(access):
            finding = _shortfall(it, limit, target) or _lower_minimum(it, limit)
            if finding := finding or _slow_start(it, limit, target):
                yield finding


def _shortfall(it: Assessment, limit: Limit, target: Target) -> Finding | None:
    part, sample = limit.part, it.sample
    # Without items, a narrow index may well need less than its table.
    guessed = not sample.items and part.index is not None and part.index.projected is not None
    severity: Severity = "error"
    if limit.capacity_rate >= target.rate:
        target, severity = it.capacity_target(limit.access), "warning"
        if not (target.binding and limit.capacity_rate < _SHORT * target.rate):
            return None
    elif not target.binding and not limit.declared():
        return None
    elif not target.binding or (guessed and target.origin != "stated"):
        severity = "warning"
    if it.design.declared.gaps:  # What was left out may be the auto scaling that it lacks.
        severity = "warning"
    units = ceil(round(target.rate * limit.units_each, 6))
    message = (
        f"{part.name} needs {units:,} {limit.access} units for {target}, but its "
        f"{CEILINGS[limit.ceiling.cause]} gives {figure(limit.ceiling.units_per_s)}."
    )
    if part.index:
        message += (
            f" Past {figure(limit.capacity_rate)} writes a second it falls behind, and then "
            f"DynamoDB refuses writes to {it.design.name}."
        )
    if not sample.items and part.index:
        message += " A sample would show if few items are in it, or if its entries are small."
    code = "index-capacity" if part.index else "table-capacity"
    return it.finding(code, severity, message, [_raising(limit, units)], limit)


def _raising(limit: Limit, units: int) -> Fix:
    given = min(units / limit.units_each, limit.key_rate)
    effect, lane = f"takes {figure(given)} {limit.access}s a second", {str(limit.access): units}
    if given == limit.key_rate:
        effect += ", where a key stops it"
    match limit.ceiling.cause:
        case "quota":
            return fix("raise-quota", effect, units=units)
        case "scaling-maximum":
            return fix("raise-capacity", f"as the auto scaling maximum, {effect}", **lane)
        case "on-demand-maximum":
            return fix("raise-maximum", effect, **lane)
        case "table-reads":
            indexes = len(limit.sample.design.global_indexes)
            return fix("raise-capacity", effect, table_read=units * indexes)
        case "partitions":
            return fix("pre-warm", effect, **{str(limit.access): _unscaled(limit, units)})
    more = monthly_cost(limit.access, units - limit.ceiling.units_per_s).provisioned
    return fix("raise-capacity", f"{effect}, for ${more:,.2f} more a month", **lane)


def _unscaled(limit: Limit, units: float) -> int:
    return ceil(units / limit.settings.limits_scale)


def _slow_start(it: Assessment, limit: Limit, target: Target) -> Finding | None:
    if target.origin != "stated" or it.tightest[limit.access].rate < target.rate:
        return None
    part, access, units = limit.part, limit.access, ceil(target.rate * limit.units_each)
    if seconds := limit.scaling_seconds(target.rate):
        message = (
            f"{part.name} starts with {part.starting_units(access):,} {access} units, and needs "
            f"{units:,} for {target}. If that comes at once, auto scaling takes about "
            f"{rough_duration(seconds)} to follow."
        )
        raised = fix("raise-minimum", "takes that rate from the start", **{str(access): units})
        return it.finding("autoscaling-lag", "note", message, [raised], limit)
    ready = part.resource.capacity(access)
    if part.resource.throughput.on_demand and units > ready:
        message = (
            f"{part.name} starts with partitions for {figure(ready)} {access} units a second, and "
            f"needs {units:,} for {target}. If that comes at once, its splits take about "
            f"{rough_duration(limit.splitting_seconds(target.rate))}."
        )
        warm = {str(access): _unscaled(limit, units)}
        warmed = fix("pre-warm", "has the partitions for that rate from the start", **warm)
        return it.finding("on-demand-ramp", "note", message, [warmed], limit)
    return None


def _lower_minimum(it: Assessment, index: Limit) -> Finding | None:
    """An index that scales as far as its table may still start from lower down."""
    table, scaling = it.own(WRITE), index.part.scaled(WRITE)
    own = table.part.scaled(WRITE)
    floor = own.minimum if own else table.part.starting_units(WRITE)
    if not (index.part.index and scaling and floor):
        return None
    rested = floor / table.units_each
    units = ceil(round(rested * index.units_each, 6))
    if scaling.minimum >= _SHORT * units:
        return None
    message = (
        f"{index.part.name} scales down to {scaling.minimum:,} write units, but needs {units:,} "
        f"for the {figure(rested)} writes a second that {it.design.name} takes at its least. After "
        "a quiet spell it falls behind until auto scaling follows."
    )
    raised = fix(
        "raise-minimum", f"takes {figure(rested)} writes a second at any time", write=units
    )
    return it.finding("autoscaling-lag", "warning", message, [raised], index)
