"""Keeps the worst of the demand on one table's or index's reads or writes."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.throughput import Allowance
from thermodynamo.forecast.flows.spread import collection_of
from thermodynamo.forecast.outcome.evidence import KeyLoad, Load, Places
from thermodynamo.forecast.workload.key_values import numbered, pool_of
from thermodynamo.forecast.workload.scenario import ByPartition, Runs, Source, ValueSpec
from thermodynamo.items.key_bytes import HASH_BYTES

_TOP_KEYS = 3
_MANY_RUNS = 10  # Shuffling fewer would leave a few hot keys.
_POINTS = 64  # That stand for the keys of a partition that is given a weight.
_SAME_DEMAND = 1.02


class Demand(NamedTuple):
    source: Source
    attribute: str  # The partition key.
    items_per_s: float
    units_each: float
    planned_items: float  # In the whole run.

    @property
    def units_per_s(self) -> float:
        return self.items_per_s * self.units_each

    @property
    def values(self) -> ValueSpec | None:
        return self.source.values.get(self.attribute)


class Supply(NamedTuple):
    capacity: float
    allowance: Allowance
    scaling_maximum: int | None

    @classmethod
    def of(cls, governor: Governor, access: Access) -> "Supply":
        resource, scaler = governor.resource, governor.agenda.scalers.get(access)
        maximum = scaler.maximum if scaler and scaler.policy else None
        return cls(resource.capacity(access), resource.throughput.of(access), maximum)


def note_load(
    load: Load, resource: Resource, access: Access, supply: Supply, demands: list[Demand]
) -> None:
    total = round(sum(each.units_per_s for each in demands), 4)
    if not total:
        return
    if total / supply.capacity > load.shortfall:
        load.shortfall = total / supply.capacity
        load.capacity, load.allowance, load.scaling_maximum = supply
    if not resource.settings.adaptive_enabled:
        lanes = [each.lanes[access] for each in resource.partitions]
        asked = [lane.consumed + lane.throttled * load.units_each for lane in lanes]
        uneven = max(asked) * len(asked) / (sum(asked) or 1)
        load.evenly_units_per_s = max(load.units_per_s, total) * uneven
    if total > supply.capacity:
        pinch = load.pinch = load.pinch or Load()
        as_high = total * _SAME_DEMAND >= pinch.units_per_s and supply.capacity < pinch.capacity
        if as_high or total > pinch.units_per_s * _SAME_DEMAND:
            pinch.capacity, pinch.allowance, pinch.scaling_maximum = supply
        _note_peak(pinch, total, access, demands)
    _note_peak(load, total, access, demands)
    _note_keys(load, total, demands)


def _note_peak(load: Load, total: float, access: Access, demands: list[Demand]) -> None:
    if total > load.units_per_s:
        load.units_per_s, load.units_each = total, total / sum(d.items_per_s for d in demands)
        load.consistent = access == WRITE or any(each.source.consistent for each in demands)
        load.places = [(d.units_per_s, _places(d.attribute, d.values)) for d in demands]


def _note_keys(load: Load, total: float, demands: list[Demand]) -> None:
    keys: dict[tuple[str, str, bool], float] = defaultdict(float)
    for each in demands:
        attribute, spec = each.attribute, each.values
        if isinstance(spec, Runs):  # A second's items, or a whole run's, have one value.
            in_turn = each.planned_items >= _MANY_RUNS * spec.length
            units = min(each.items_per_s, spec.length) * each.units_each
            keys[attribute, numbered(attribute, 1), in_turn] += units
        elif spec and (pool := pool_of(attribute, spec)):
            for text, share in pool.named[:_TOP_KEYS]:
                keys[attribute, text, False] += each.units_per_s * share
    for (attribute, text, in_turn), units in keys.items():
        if load.hottest is None or units > load.hottest.units_per_s:
            load.hottest = KeyLoad({attribute: {"S": text}}, units, units / total, in_turn=in_turn)


@lru_cache(maxsize=256)
def _places(attribute: str, spec: ValueSpec | None) -> Places:
    if isinstance(spec, ByPartition):
        count = _POINTS * len(spec.shares)
        return tuple(((n + 0.5) / count, spec.shares[n // _POINTS] / _POINTS) for n in range(count))
    pool = pool_of(attribute, spec) if spec else None
    return tuple(
        (int.from_bytes(collection_of(text)[:HASH_BYTES]) / 256**HASH_BYTES, share)
        for text, share in (pool.named if pool else ())
    )
