"""Records the peak demand and the hottest keys of each table and index during a simulation."""

from collections import defaultdict
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.forecast.outcome.evidence import BusyKeys, KeyLoad, Load, Peak, Supply
from thermodynamo.forecast.workload.key_values import numbered, pool_of
from thermodynamo.forecast.workload.scenario import Runs, Source

_TOP_KEYS = 3
_MANY_RUNS = 10  # Shuffling fewer would leave a few hot keys.
_SAME_DEMAND = 1.02
_BUSY_SHARE = 0.25  # A key is busy if it takes this share of a partition's cap.


class SourceLoad(Struct, frozen=True):
    """What one source asked of a table or an index between two looks."""

    source: Source
    attribute: str  # The partition key.
    items_per_s: float
    units_each: float
    planned_items: float  # In the whole run.

    @property
    def units_per_s(self) -> float:
        return self.items_per_s * self.units_each


def note_load(
    load: Load,
    resource: Resource,
    access: Access,
    supply: Supply,
    asked: list[SourceLoad],
    rates: dict[str, float],
) -> None:
    """Updates `load` with one step's demand, wherever that is the worst so far.

    `rates` is the items a second of every source in that step, whatever it was sent to.
    """
    total = round(sum([each.units_per_s for each in asked]), 4)
    if not total:
        return
    now = Peak(total, total / sum([each.items_per_s for each in asked]), supply, rates)
    if total > load.peak.units_per_s:
        load.peak = now
        load.peak_units = {each.source.name: each.units_per_s for each in asked}
        load.consistent = access == WRITE or any(each.source.consistent for each in asked)
        load.partition_cap = resource.partition_cap(access, load.consistent)
        load.busy_keys = _busy_keys(asked, total, _BUSY_SHARE * load.partition_cap)
    if total > supply.capacity:
        load.shortage = _worse(load.shortage or now, now)
    if not resource.settings.adaptive_enabled:
        lanes = [each.lanes[access] for each in resource.partitions]
        met = [lane.consumed + lane.throttled * load.peak.units_each for lane in lanes]
        load.evenly_units_per_s = load.peak.units_per_s * max(met) * len(met) / (sum(met) or 1)
    if total > (load.hottest.units_per_s if load.hottest else load.partition_cap):
        _note_keys(load, total, asked)


def _worse(before: Peak, now: Peak) -> Peak:
    """Picks the worse of two shortages: the higher demand or, if the demands are about equal, the
    lower capacity.
    """
    high, low = (now, before) if now.units_per_s > before.units_per_s else (before, now)
    as_high = low.units_per_s * _SAME_DEMAND >= high.units_per_s
    if as_high and low.supply.capacity < high.supply.capacity:
        return replace(high, supply=low.supply)
    return high


def _busy_keys(asked: list[SourceLoad], total: float, least: float) -> BusyKeys | None:
    """The partition keys that are each asked for at least `least` of `total` units a second."""
    units: dict[str, float] = defaultdict(float)
    for each in asked:
        spec = each.source.values.get(each.attribute)
        if spec and (pool := pool_of(each.attribute, spec)):
            for text, share in takewhile(lambda key: key[1] * total >= least, pool.named):
                units[text] += each.units_per_s * share
    busy = [each for each in units.values() if each >= least]
    return BusyKeys(asked[0].attribute, len(busy), round(max(busy), 3)) if busy else None


def _note_keys(load: Load, total: float, asked: list[SourceLoad]) -> None:
    keys: dict[tuple[str, str, bool], float] = defaultdict(float)
    for each in asked:
        attribute, spec = each.attribute, each.source.values.get(each.attribute)
        if isinstance(spec, Runs):  # A second's items, or a whole run's, have one value.
            in_turn = each.planned_items >= _MANY_RUNS * spec.length
            units = min(each.items_per_s, spec.length) * each.units_each / spec.shards
            keys[attribute, numbered(attribute, 1), in_turn] += units
        elif spec and (pool := pool_of(attribute, spec)):
            for text, share in pool.named[:_TOP_KEYS]:
                keys[attribute, text, False] += each.units_per_s * share
    for (attribute, text, in_turn), units in keys.items():
        if units > (load.hottest.units_per_s if load.hottest else load.partition_cap * 1.001):
            load.hottest = KeyLoad({attribute: {"S": text}}, units, units / total, in_turn=in_turn)
