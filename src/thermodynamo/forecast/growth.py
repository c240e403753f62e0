"""Holds a run to the most partitions that it may reach, since its time follows them."""

from collections.abc import Iterable
from itertools import pairwise
from math import ceil, log2

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.ceiling import ceiling
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel
from thermodynamo.errors import ThermodynamoError
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.footprint import Footprint
from thermodynamo.forecast.workload.scenario import Scenario, Stop, Traffic, Unique
from thermodynamo.quantities.durations import SECOND_US

_SURELY_WRITTEN = 0.9  # Of what capacity allows: scaling and splits take a while to get there.


def check_reached(resources: Iterable[Resource]) -> None:
    _check(sum(len(each.partitions) for each in resources), "has grown to")


def check_foreseen(scenario: Scenario) -> None:
    count = 0
    for table in scenario.tables.values():
        start = table.resources[None].throughput.warmed().partitions()
        filled = _least_bytes(scenario, table) / scenario.settings.partition_max_bytes
        count += start << (ceil(log2(filled / start)) if filled > start else 0)
    _check(count, "would write enough to grow to")


def _check(count: int, grows: str) -> None:
    if count > limits.PARTITIONS:
        raise ThermodynamoError(
            f"A run may reach at most {limits.PARTITIONS:,} partitions, and this one {grows} "
            f"{count:,}. Shorten it, write less, or raise partition.max_bytes under `model`."
        )


def _least_bytes(scenario: Scenario, table: TableDescription) -> float:
    """What a table is sure to hold by the end. 0 if more than its capacity may hold it back."""
    sources = {**scenario.traffic, **scenario.functions}
    footprints = {n: Footprint(s, table) for n, s in sources.items() if s.table == table.name}
    writers = [sources[name] for name, each in footprints.items() if each.access == "write"]
    acted_on = {
        sources[a.source].table if isinstance(a, Stop) else a.table for a in scenario.actions
    }
    streams = [
        each
        for each in writers
        if isinstance(each, Traffic)
        and each.operation != "delete"
        and each.values.get(table.key_names()[0]) == Unique()
    ]
    if table.name in acted_on or table.indexes or len(streams) < len(writers):
        return 0
    model, end_us = TableModel.empty(table, scenario.settings, 0), scenario.duration_us
    capacity = ceiling(model.base, WRITE, table.resources[None].scaling.get(WRITE)).units_per_s
    size = 0.0
    for from_us, to_us in pairwise(end_us * n // 100 for n in range(101)):
        wanted = [(each, each.items_between(from_us, to_us)) for each in streams]
        units = sum(items * footprints[each.name].units(1) for each, items in wanted)
        passing = min(1, capacity * (to_us - from_us) / SECOND_US / (units or 1))
        size += passing * sum(items * each.item_bytes for each, items in wanted)
    return size * _SURELY_WRITTEN
