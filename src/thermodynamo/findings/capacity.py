"""Findings on the capacity of a whole table or index."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.access import WRITE
from thermodynamo.findings import what_if
from thermodynamo.findings.finding import Finding, Fix, fix
from thermodynamo.findings.subject import Subject
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import counted, figure


def too_little(it: Subject) -> Finding:
    load, maximum = it.load, it.load.scaling_maximum
    has = f"{it.asked()}, and {it.tense('has', 'had')} {figure(load.capacity)}"
    burst = _burst(it)
    scales = maximum is not None and load.units_per_s <= maximum
    if scales and (load.scaled_in_s is not None or not it.seen.live):
        message = (
            f"{has}.{burst}{it.refusals()} Auto scaling waits minutes, and sees only what was "
            "consumed, so it climbs in steps."
        )
        fixes = [_raised(it, "; make that auto scaling's minimum ahead of the next rush")]
        if load.scaled_in_s is not None and load.current:
            message += f" It gets there by itself in about {rough_duration(load.scaled_in_s)}."
            fixes.append(it.waiting(load.scaled_in_s, "auto scaling has enough"))
        return it.finding("autoscaling-lag", message, fixes)
    note = ""
    if maximum is not None and not scales:
        has += f", which auto scaling may raise to {maximum:,} at most"
        note = "; raise auto scaling's maximum to match"
    message = f"{has}.{burst}{it.refusals()}"
    if load.current:
        message += " DynamoDB will not fix this by itself."
    return it.finding(it.capacity_code, message, [_raised(it, note), *_narrowed(it)])


def _burst(it: Subject) -> str:
    seconds = it.load.burst_lasts_s
    if not seconds or it.refused() or it.behind:
        return ""
    return f" At that rate its burst would last another {rough_duration(seconds)}."


def raising_is_enough(it: Subject) -> bool:
    """Whether the capacity that a live demand needs comes with the partitions for it."""
    units = it.provisionable(it.load.units_per_s)
    return it.obstacle != "scan" and _within_caps(it, units) >= units * 0.99


def _raised(it: Subject, note: str) -> Fix:
    units = it.provisionable(it.load.units_per_s)
    given = min(units, _within_caps(it, units))
    details: dict[str, int] = {it.access: units}
    if not it.seen.live and it.hot is None:
        # A table that starts with those units has fewer partitions than one raised to them.
        least = max(it.seen.partitions, what_if.partitions_for_one(it.access, units))
        partitions, passing = it.room(least)
        given = min(units, passing)
        details |= {"partitions": partitions} if partitions > least else {}
    if given < min(units, it.load.units_per_s) * 0.99:
        split = "" if it.seen.live or it.hot else ", until keys that share one are split apart"
        note = f", since a partition gives {counted(it.cap, 'unit')} at most{split}{note}"
    elif units < it.load.units_per_s * 0.99:
        note = f", which is all that quota.table_units allows{note}"
    elif it.hot is not None and not it.seen.live:
        note = f", if the keys are spread{note}"
    if it.behind and it.load.current and given >= it.load.units_per_s * 0.99:
        note += "; the queue then stops growing"
    return it.taking("raise-capacity", given, "takes {}" + note, **details)


def _within_caps(it: Subject, units: float) -> float:
    """What its partitions let through of the demand, once there are enough for that capacity."""
    load, before = it.load, it.seen.partitions
    partitions = what_if.partitions_with(it.access, units, before)
    if it.seen.live and partitions == before:
        return load.units_per_s - load.over_caps_units_per_s
    return min(partitions * it.cap, it.within_key_cap())


def _narrowed(it: Subject) -> Iterator[Fix]:
    load = it.load
    if it.seen.index and it.access == WRITE and load.units_each > 1.1 and not it.seen.keys_only:
        effect = "a new index with entries of 1KB or less takes {} on the same capacity"
        given = min(load.capacity, it.seen.partitions * it.cap) * load.units_each
        yield it.taking("narrow-projection", given, effect, units_each=1)


def uneven(it: Subject) -> Finding:
    load = it.load
    units = it.provisionable(load.evenly_units_per_s)
    message = (
        f"{it.asked()}, and {it.tense('has', 'had')} {figure(load.capacity)}. Without adaptive "
        f"capacity that is divided evenly among partitions, and the traffic is not.{it.refusals()}"
    )
    if what_if.partitions_with(it.access, units, it.seen.partitions) > it.seen.partitions:
        effect = "splits its partitions, which helps only if the busiest has many busy keys"
        raised = fix("raise-capacity", effect, **{it.access: units})
    else:
        raised = it.taking(
            "raise-capacity", _within_caps(it, units), "takes {}", **{it.access: units}
        )
    return it.finding(it.capacity_code, message, [raised])


def on_demand_limit(it: Subject) -> Finding:
    load, settings = it.load, it.settings
    quota, fixes = what_if.on_demand_quota(settings), []
    given = _within_caps(it, 0) if it.seen.live else load.units_per_s
    effect = "takes {}" if it.seen.live else "takes {}, once it has the partitions"
    if it.ceiling() < quota:
        limit, units = "its maximum", ceil(load.units_per_s)
        fixes.append(it.taking("raise-maximum", min(given, quota), effect, **{it.access: units}))
    else:
        limit = "the quota"
    if load.units_per_s > quota:
        units = ceil(load.units_per_s / settings.limits_scale)
        effect += it.unscaled("the quota")
        fixes.append(it.taking("raise-quota", given, effect, units=units))
    message = (
        f"{it.asked()}, and {limit} on demand is {figure(it.ceiling())}.{_burst(it)}"
        f"{it.refusals()} DynamoDB does not raise that by itself."
    )
    return it.finding(it.capacity_code, message, fixes)


def overdrawn(it: Subject) -> Finding:
    seconds = it.load.overdrawn_s
    message = (
        f"{it.name} is still paying for earlier {it.access}s, which cost all that it or one of "
        f"its partitions had in hand.{it.refusals()}"
    )
    effect = f"it takes {it.access}s again in {rough_duration(seconds)}"
    fixes = [fix("wait", effect, seconds=ceil(seconds))]
    return it.finding(it.capacity_code, message, fixes, "error" if it.load.failed else "warning")
