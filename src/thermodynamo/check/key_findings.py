"""Findings on keys that put more on one partition than it gives."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS
from thermodynamo.capacity.partitions.split_points import OBSTACLES
from thermodynamo.capacity.units import read_units
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.crowds import Crowd
from thermodynamo.check.limits import Limit
from thermodynamo.check.sample import TIME_MARK
from thermodynamo.findings import what_if
from thermodynamo.findings.finding import Finding, Fix, Severity, fix
from thermodynamo.findings.wording import spelled_key
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import figure

_FEW_VALUES = 50
_NEARLY_ALL = 0.9
_TABLE_CODES = {
    "increasing-sort-key": "increasing-sort-key",
    "one-item-collection": "lsi-blocks-split",
}


def key_findings(it: Assessment) -> Iterator[Finding]:
    yield from filter(None, (_finding(it, limit) for limit in it.writes))
    # Reads fall on the same keys, so they are named apart only when they add something.
    reads = _finding(it, it.own(READ)) if it.targets[READ].binding else None
    if reads and reads.severity == "error":
        yield reads


def _finding(it: Assessment, limit: Limit) -> Finding | None:
    target, worst = it.targets[limit.access], limit.worst
    if worst and limit.key_rate < target.rate:
        surely = target.binding and limit.rate_with(worst.sure_share) < target.rate
        return _stuck(it, limit, worst, "error" if surely else "warning")
    # However modest today's rate, such a key leaves little room to grow.
    unplanned = target.origin != "stated" and worst and worst.share > 1 / ON_DEMAND_PARTITIONS
    if worst and (worst.share >= _NEARLY_ALL or unplanned):
        return _stuck(it, limit, worst, "warning")
    top = limit.crowds.keys[0] if limit.crowds.keys else None
    if top and limit.rate_with(top.share) < target.rate:
        return _slow_to_split(it, limit, top)
    if worst and limit.cap / worst.share < what_if.on_demand_quota(limit.settings):
        return _stuck(it, limit, worst, "note")
    if top and top.share >= _NEARLY_ALL:
        return _slow_to_split(it, limit, top)
    return None


def _stuck(it: Assessment, limit: Limit, crowd: Crowd, severity: Severity) -> Finding:
    target, access = it.targets[limit.access], limit.access
    fails = limit.key_rate < target.rate
    message = (
        f"{_who(limit, crowd)} {_why(limit, crowd)} A partition gives {figure(limit.cap)} {access} "
        f"units a second, so {it.design.name} stops at {figure(limit.key_rate)} {access}s a "
        f"second, whatever its capacity. That {'is short of' if fails else 'covers'} {target}."
    )
    if fails and target.binding and severity != "error":
        message += " A larger sample would settle whether it really is."
    # With nothing to fix today, the shards are for the day when capacity is the only limit.
    fixes = [_sharding(limit, crowd, target.rate if fails else limit.capacity_rate)]
    if crowd.obstacle == "one-item-collection":
        effect = "lets DynamoDB split one key's items, unless their sort key only rises"
        fixes.append(fix("use-global-index", effect))
    return it.finding(_code(limit, crowd), severity, message, fixes, limit, crowd.key)


def _slow_to_split(it: Assessment, limit: Limit, crowd: Crowd) -> Finding:
    target = it.targets[limit.access]
    at_first = limit.rate_with(crowd.share)
    fails = at_first < target.rate
    wanted = target.rate if fails else 2 * at_first
    reached = min(wanted, limit.key_rate)
    message = (
        f"{_who(limit, crowd)} It starts on one partition, which holds {it.design.name} to "
        f"{figure(at_first)} {limit.access}s a second. That {'is short of' if fails else 'covers'} "
        f"{target}. DynamoDB can split it by its sort key, and gives {figure(reached)} after about "
        f"{rough_duration(limit.splitting_seconds(reached))} of throttling."
    )
    fixes = [_sharding(limit, crowd, wanted)]
    serious = fails and (target.binding or crowd.share >= _NEARLY_ALL)
    severity: Severity = "warning" if serious else "note"
    return it.finding(_code(limit, crowd), severity, message, fixes, limit, crowd.key)


def _code(limit: Limit, crowd: Crowd) -> str:
    if crowd.period:
        return "date-key"
    return (
        "index-hot-key" if limit.part.index else _TABLE_CODES.get(crowd.obstacle or "", "hot-key")
    )


def _who(limit: Limit, crowd: Crowd) -> str:
    part, distinct = limit.part, limit.sample.profiles[limit.part.index_name].distinct.count
    names = " and ".join(each.name for each in part.key.partition)
    share = "All" if crowd.share == 1 else f"{crowd.share:.{0 if crowd.share >= 0.1 else 1}%} of"
    have = f"{limit.access}s to {part.name} have"
    if crowd.period:
        return (
            f"{names} holds a date, so however evenly a sample is spread, at any moment "
            f"{share.lower()} {have} {spelled_key(crowd.key)}, where {TIME_MARK} is the current "
            f"{crowd.period}."
        )
    few = f", one of only {distinct} values of {names}" if 1 < distinct <= _FEW_VALUES else ""
    return f"{share} {have} {spelled_key(crowd.key)}{few}."


def _why(limit: Limit, crowd: Crowd) -> str:
    match crowd.obstacle:
        case "date-key":
            return f"Each {crowd.period} starts again on one partition, so no split lasts."
        case "splits-off" | None:
            return "Splits for heat are turned off."
        case "increasing-sort-key":
            names = " and ".join(each.name for each in limit.part.key.sort)
            return f"No split can help: {names} {crowd.evidence}, so new keys all go to one end."
        case "one-index-key" if limit.part.key.sort:
            return "No split can help: they have the same sort key too."
        case obstacle:
            return f"No split can help: {OBSTACLES[obstacle]}."


def _sharding(limit: Limit, crowd: Crowd, wanted: float) -> Fix:
    shards = what_if.shards_for(limit.units_on(crowd, wanted), limit.cap)
    while limit.rate_with(crowd.share / shards) < wanted:
        shards += 1
    given = limit.rate_with(crowd.share / shards)
    added_units = (shards - 1) * read_units(0, consistent=False)
    effect = f"takes {figure(given)} {limit.access}s a second"
    if limit.capacity_rate < min(given, wanted):
        effect += f", given {ceil(wanted * limit.units_each):,} {limit.access} units"
    if limit.access == WRITE:
        effect += (
            f"; reading a whole key then takes {shards:,} requests in place of one, and up to "
            f"{figure(added_units)} more read units"
        )
        return fix("shard-key", effect, shards=shards, added_read_units=added_units)
    return fix(
        "shard-key", f"{effect}, from {shards:,} copies that each write must reach", shards=shards
    )
