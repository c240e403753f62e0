"""Limits how many partitions a forecast may reach, since each step's time grows with them."""

from collections.abc import Iterable
from itertools import pairwise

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
    """Rejects at once a scenario that is sure to write too much, which would take long to play."""
    count = 0
    for table in scenario.tables.values():
        model = TableModel.empty(table, scenario.settings, 0)
        written = _least_bytes(scenario, model, table)
        size_bytes = written and written + table.contents()[1] * (table.ttl_us is None)
        count += model.governors[None].splitter.partitions_for(size_bytes)
    _check(count, "would write enough to grow to")


def _check(count: int, grows: str) -> None:
    if count > limits.PARTITIONS:
        raise ThermodynamoError(
            f"A run may reach at most {limits.PARTITIONS:,} partitions, and this one {grows} "
            f"{count:,}. Shorten it, write less, or raise partition.max_bytes under `model`."
        )


def _least_bytes(scenario: Scenario, model: TableModel, table: TableDescription) -> float:
    """What a table is sure to hold by the end. 0 if more than its capacity may hold it back."""
    sources = scenario.sources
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
    if table.name in acted_on or table.indexes or not streams or len(streams) < len(writers):
        return 0
    end_us = scenario.duration_us
    capacity = ceiling(model.base, WRITE, table.resources[None].scaling.get(WRITE)).units_per_s
    size = 0.0
    for from_us, to_us in pairwise(end_us * n // 100 for n in range(101)):
        wanted = [(each, each.items_between(from_us, to_us)) for each in streams]
        units = sum(items * footprints[each.name].cost.units for each, items in wanted)
        passing = min(1, capacity * (to_us - from_us) / SECOND_US / (units or 1))
        size += passing * sum(items * each.item_bytes for each, items in wanted)
    return size * _SURELY_WRITTEN
