"""What the capacity model would give after a change. All of it is quick enough to ask often."""

from collections import defaultdict
from functools import lru_cache
from math import ceil, inf, log2

from msgspec.structs import replace

from thermodynamo.capacity.access import READ, Access
from thermodynamo.capacity.partitions.partition_map import partitions_for
from thermodynamo.capacity.resource import BORROWED, Resource
from thermodynamo.capacity.scaling.target_tracking import Scaler
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.forecast.outcome.evidence import Arrears, Debt, Load
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US, SECOND_US

_SPLIT_FACTOR = 1 + 1 / 2 + 1 / 12  # Of `split.after`: the watch, the split and the mean jitter.
_MOST_SCALING_MINUTES = 360


@lru_cache(maxsize=16)
def key_cap(access: Access, consistent: bool, settings: Settings) -> float:
    """The units a second that one partition, and so one key that cannot be split, is given."""
    (partition,) = Resource(None, Throughput.provisioned(1, 1), settings, 0).partitions
    buckets = partition.lanes[access].buckets
    return buckets["leader" if consistent and "leader" in buckets else "cap"].units_per_s


def partitions_for_one(access: Access, units: float) -> int:
    return partitions_for(units, 0) if access == READ else partitions_for(0, units)


def partitions_with(access: Access, units: float, partitions: int) -> int:
    """How many there are once they have been halved to fit a capacity or a warm throughput."""
    return partitions << doublings(partitions_for_one(access, units), partitions)


def doublings(wanted: float, had: float) -> int:
    return ceil(log2(wanted / had)) if wanted > had else 0


def doubling_seconds(settings: Settings) -> float:
    return _SPLIT_FACTOR * settings.split_after_us / SECOND_US


def on_demand_quota(settings: Settings) -> float:
    return settings.quota_table_units * settings.limits_scale


def shards_for(units_per_s: float, cap: float) -> int:
    return max(2, ceil(round(units_per_s / cap, 2)))


def drain_seconds(
    arrears: Arrears,
    settings: Settings,
    *,
    write_units: int | None = None,
    table_read_units: float | None = None,
    units_each: int | None = None,
) -> float:
    """How long a queue takes if nothing joins it, with whichever of these were different.

    That is how long the slowest of its buckets needs to earn what must pass through it.
    """
    rates = _drain_rates(arrears, settings, write_units, table_read_units)
    scale = 1 if units_each is None else units_each * arrears.entries / (arrears.units or 1)
    seconds = 0.0
    for debt in (Debt(arrears.units, arrears.balances, arrears.last_units), *arrears.debts):
        owed = debt.units * scale - (units_each or debt.last_units)
        for name, balance in debt.balances.items():
            if arrears.entries and owed >= balance:  # A balance must be above nothing.
                seconds = max(seconds, (owed - balance) / rates[name] + 1 / SECOND_US)
    return seconds


def catching_up(
    arrears: Arrears, units_per_s: float, settings: Settings
) -> tuple[float, float, float]:
    """How long a live queue takes while the demand goes on, which may be for ever. With it come
    the units a second that its slowest bucket gives, and that it is asked for."""
    rates = _drain_rates(arrears, settings, None, None)
    whole = Debt(arrears.units, arrears.balances, arrears.last_units, units_per_s)
    paces = []
    for debt in (whole, *arrears.debts):
        for name, balance in debt.balances.items():
            spare = rates[name] - debt.asked_per_s
            owed = max(0, debt.units - debt.last_units - balance)
            paces.append((owed / spare if spare > 0 else inf, rates[name], debt.asked_per_s))
    return max(paces, key=lambda each: (each[0], each[2] / each[1]))


def _drain_rates(
    arrears: Arrears, settings: Settings, write_units: int | None, table_read_units: float | None
) -> dict[str, float]:
    provisioned = write_units or arrears.allowance.provisioned or 0
    return {
        "provisioned": provisioned,
        "share": provisioned / partitions_with("write", provisioned, arrears.partitions),
        "maximum": arrears.allowance.maximum or 0,
        "quota": on_demand_quota(settings),
        "cap": key_cap("write", True, settings),
        BORROWED: table_read_units or arrears.table_read_units or 0,
    }


def through_caps(load: Load, partitions: int, cap: float) -> float:
    """How much of a simulated demand so many equal partitions let through."""
    named: dict[int, float] = defaultdict(float)
    for units_per_s, places in load.places:
        for place, share in places:
            named[int(place * partitions)] += units_per_s * share
    evenly = max(0, load.units_per_s - sum(named.values())) / partitions
    rest = (partitions - len(named)) * min(cap, evenly)
    return rest + sum(min(cap, units + evenly) for units in named.values())


def scaling_seconds(
    scaler: Scaler, capacity: int, units_per_s: float, burst: float, settings: Settings, now_us: int
) -> float | None:
    """How long auto scaling takes to reach a steady demand, played on a copy. None if never."""
    pending = scaler.pending
    units, due_us = (pending.units, pending.end_us) if pending else (capacity, NEVER_US)
    scaler, at_us = replace(scaler, pending=None), now_us
    # The minute under way is taken to have gone as it goes now.
    consumed = (units_per_s if burst > units_per_s else capacity) * (now_us % MINUTE_US) / SECOND_US
    while at_us < now_us + _MOST_SCALING_MINUTES * MINUTE_US:
        next_us = min(due_us, (at_us // MINUTE_US + 1) * MINUTE_US)
        seconds, at_us = (next_us - at_us) / SECOND_US, next_us
        taken = min(units_per_s * seconds, capacity * seconds + burst)
        consumed, burst = consumed + taken, burst + capacity * seconds - taken
        if at_us == due_us:
            capacity, due_us, scaler.minutes, scaler.scaled_out_us = units, NEVER_US, [], at_us
            if capacity >= units_per_s:
                return (at_us - now_us) / SECOND_US
        if at_us % MINUTE_US == 0:
            scaler.add_minute(consumed)
            consumed = 0
            if due_us == NEVER_US and (decision := scaler.decide(capacity, at_us)):
                units = decision[1]
                due_us = at_us + settings.scaling_alarm_us + settings.scaling_apply_us
    return None
