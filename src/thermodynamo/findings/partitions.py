"""Findings on partitions that are asked for more than their cap."""

from math import ceil

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.delays import Delay
from thermodynamo.capacity.partitions.partition_map import READ_CAP_UNITS, WRITE_CAP_UNITS
from thermodynamo.capacity.partitions.split_points import OBSTACLES, Obstacle
from thermodynamo.findings import what_if
from thermodynamo.findings.finding import Finding, Fix
from thermodynamo.findings.subject import Subject
from thermodynamo.findings.wording import spelled_key
from thermodynamo.forecast.outcome.evidence import KeyLoad
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, figure

_CODE_OF_OBSTACLE: dict[Obstacle | None, str] = {
    "increasing-sort-key": "increasing-sort-key",
    "decreasing-sort-key": "increasing-sort-key",
    "one-item-collection": "lsi-blocks-split",
}


def hot_key(it: Subject, hot: KeyLoad) -> Finding:
    seen, crowding = it.seen, it.load.crowding
    message = (
        f"{hot.share:.0%} of {it.access}s to {it.name} {it.tense('have', 'had')} "
        f"{spelled_key(hot.key)}. That key {it.tense('asks for', 'asked for up to')} "
        f"{counted(hot.units_per_s, 'unit')} a second, and "
    )
    if crowding is None:
        message += f"a partition gives {figure(it.cap)}"
    else:
        message += f"its partition, {crowding.partition}, gives {figure(it.cap)}"
        if hot.units_per_s <= it.cap:
            message += f" of the {figure(crowding.units_per_s)} asked of it"
    message += f", whatever the capacity.{it.refusals()}{_outlook(it)}"
    fixes = [_sharded(it, hot), *_waiting(it)]
    if it.access == READ and it.load.consistent:
        # They cost half, so each of their units does the work of two.
        gain = 2 * what_if.key_cap(READ, False, it.settings) * hot.partitions - hot.units_per_s
        given = min(it.load.units_per_s + gain, 2 * it.ceiling())
        fixes.append(it.taking("read-eventually", given))
    return it.finding(
        "index-hot-key" if seen.index else _CODE_OF_OBSTACLE.get(it.obstacle, "hot-key"),
        message,
        fixes,
        it.severity(it.met_cap()),
        key=hot.key,
        partition=crowding.partition if crowding else None,
    )


def sorted_input(it: Subject, hot: KeyLoad) -> Finding:
    load, (attribute,) = it.load, hot.key
    message = (
        f"The {it.access}s to {it.name} are sorted by {attribute}, so they go to one key at a "
        f"time. That key asked for up to {counted(hot.units_per_s, 'unit')} a second, and a "
        f"partition gives {figure(it.cap)}, whatever the capacity."
    )
    details: dict[str, int] = {}
    given, least = it.ceiling(), it.seen.partitions
    if not it.seen.on_demand and load.pinch is not None:
        given = details[it.access] = it.provisionable(load.units_per_s)
        least = max(least, what_if.partitions_for_one(it.access, given))
    partitions, passing = it.room(least)
    details |= {"partitions": partitions} if partitions > least else {}
    shuffled = it.taking("shuffle", min(given, passing), "in random order, takes {}", **details)
    severity = it.severity(it.met_cap())
    return it.finding("sorted-input", message, [shuffled, _sharded(it, hot)], severity)


def _sharded(it: Subject, hot: KeyLoad) -> Fix:
    load, settings, partitions = it.load, it.settings, it.seen.partitions
    # An index need not provide for more than its table could ever take.
    passing = it.base.loads[WRITE].units_per_s if it.seen.index and it.access == WRITE else 0
    reachable = min(1, it.ceiling(it.base) / passing) if passing else 1
    shards = what_if.shards_for(hot.units_per_s * reachable, it.cap)
    given, effect = load.units_per_s * reachable, "takes {}"
    details: dict[str, object] = {"shards": shards}
    if it.seen.on_demand:
        given = min(given, it.ceiling())
    elif given > (it.ceiling() if it.seen.live else it.at_pinch().load.capacity):
        details[it.access] = units = it.provisionable(given)
        given, effect = min(given, units), f"with {counted(units, f'{it.access} unit')}, takes {{}}"
        partitions = what_if.partitions_with(it.access, units, partitions)
    if settings.split_enabled:
        # At worst they all hash to one partition.
        seconds = what_if.doublings(shards, 1) * what_if.doubling_seconds(settings)
        details["seconds"] = ceil(seconds)
        effect += f"; shards that share a partition are split apart in {rough_duration(seconds)}"
    else:
        reached = partitions * (1 - (1 - 1 / partitions) ** shards)
        given = min(given, load.units_per_s - hot.units_per_s + reached * it.cap)
        effect += ", give or take how the shards hash, since splits are off"
    return it.taking("shard-key", given, effect, **details)


def too_few(it: Subject) -> Finding:
    seen, load, settings, crowding = it.seen, it.load, it.settings, it.load.crowding
    # Twice the peak leaves room for keys that hash unevenly, as DynamoDB's own growth does.
    wanted = 2 * load.units_per_s / settings.limits_scale
    if crowding is None:
        where = f"some of its partitions, {seen.partitions:,} at first, were past their cap"
        if (
            what_if.through_caps(load, seen.partitions, it.cap)
            < min(load.units_per_s, seen.partitions * it.cap) * 0.99
        ):
            where += ", as its busy keys hash unevenly among them"
    else:
        halvings = what_if.doublings(crowding.units_per_s, it.cap)
        wanted = max(wanted, load.allowance.warm << halvings)
        where = (
            f"{it.tense('has', 'had')} {seen.partitions:,} partition{'s' * (seen.partitions > 1)}. "
            f"The busiest, {crowding.partition}, {it.tense('is', 'was')} asked for "
            f"{figure(crowding.units_per_s)}, and gives {figure(it.cap)}"
        )
    message = f"{it.asked()}, and {where}.{it.refusals()}"
    if seen.on_demand:
        message += (
            " On demand, it grows by splitting hot partitions, and to twice its peak after "
            + rough_duration(settings.on_demand_growth_us / SECOND_US)
            + "."
        )
    if it.obstacle == "scan":
        fixes = [it.taking("slow-down", it.cap, "takes {}, with none refused")]
    else:
        units, effect = it.provisionable(wanted), "has the partitions for {}"
        count = what_if.partitions_with(it.access, units, seen.partitions)
        given, details = count * it.cap, {}
        if not seen.live:
            count, given = it.room(max(count, 2 * seen.partitions))
            each = READ_CAP_UNITS if it.access == READ else WRITE_CAP_UNITS
            units, details = it.provisionable(count * each), {"partitions": count}
        given = min(given, it.ceiling() if seen.on_demand else settings.quota_table_units)
        beyond = min(given, load.units_per_s) > it.ceiling()
        if beyond and seen.live:
            given, effect = it.ceiling(), "takes {}, which is all that its capacity allows"
        if seconds := Delay.WARM_UP.us(settings) // SECOND_US:
            effect += f", after {rough_duration(seconds)}"
        if beyond and not seen.live:
            effect += f"; past {counted(it.ceiling(), 'unit')} it still lives on burst"
        effect += it.unscaled("warm throughput")
        details = {it.access: units, **details, "seconds": seconds}
        fixes = [it.taking("pre-warm", given, effect, **details), *_waiting(it)]
    code = "on-demand-ramp" if seen.on_demand else it.capacity_code
    return it.finding(
        code, message + _outlook(it), fixes, partition=crowding.partition if crowding else None
    )


def _outlook(it: Subject) -> str:
    """A sentence on whether DynamoDB mends it by itself."""
    crowding = it.load.crowding
    if obstacle := it.obstacle:
        return f" No split {'can' if it.seen.live else 'could'} help: {OBSTACLES[obstacle]}."
    if not it.settings.split_enabled:
        return " Splits for heat are turned off."
    if crowding and crowding.relieved_in_s is not None and it.load.current:
        left = rough_duration(crowding.relieved_in_s)
        return f" If the traffic can be divided, DynamoDB's splits make room in about {left}."
    if it.seen.heat_splits:
        each = rough_duration(what_if.doubling_seconds(it.settings))
        return f" DynamoDB split for the heat, but each doubling takes about {each}."
    return ""


def _waiting(it: Subject) -> list[Fix]:
    crowding = it.load.crowding
    if crowding is None or crowding.relieved_in_s is None or not it.load.current:
        return []
    return [it.waiting(crowding.relieved_in_s, "splits make room")]
