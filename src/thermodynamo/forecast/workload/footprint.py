"""What one of a source's requests costs, and changes, on average."""

from functools import reduce
from math import ceil, expm1, log1p

from msgspec import Struct

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.units import (
    TRANSACTION_FACTOR,
    entry_write_units,
    read_units,
    write_units,
)
from thermodynamo.forecast.workload.entries import entry_bytes, indexes_of
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.scenario import READS, Source, Traffic
from thermodynamo.items.definitions import IndexDefinition

_MOST_BANDS = 64


class Entries(Struct, frozen=True):
    """A source's effect on one index."""

    index: IndexDefinition
    size_bytes: int
    units: int  # For each write to the index.
    per_overwrite: float  # Its writes when an item is replaced.
    per_new: float = 1  # Its writes when an item is added or deleted.

    def writes(self, new_share: float) -> float:
        return new_share * self.per_new + (1 - new_share) * self.per_overwrite


class Footprint:
    def __init__(self, source: Source, table: TableDescription) -> None:
        self.access: Access = READ if source.operation in READS else WRITE
        self.deletes = source.operation == "delete"
        read_index = table.indexes[source.index] if source.index else None
        # The global index that it reads, and the key that its requests are spread by.
        self.index_name = read_index.name if read_index and not read_index.local else None
        self.key = table.key_names(source.index)
        self.entries: list[Entries] = []
        if isinstance(source, Traffic) and source.units is not None:
            self._units: float = source.units[self.index_name]
            self.entries = [
                _measured_entries(source, table, table.indexes[name], units)
                for name, units in source.units.items()
                if name and units and self.access == WRITE
            ]
        elif self.access == READ:
            self._units = read_units(source.item_bytes, source.consistent)
        else:
            factor = TRANSACTION_FACTOR if source.operation == "transact-write" else 1
            self._units = factor * write_units(source.item_bytes)
            self.entries = [_entries(source, table, index) for index in indexes_of(source, table)]
        pools = [
            pool_of(name, source.values[name])
            for name in table.key_names()
            if name in source.values
        ]
        repeats = self.access == WRITE and not self.deletes and pools and all(pools)
        self._bands = reduce(_product, [p.bands() for p in pools if p]) if repeats else []
        observed = source.observed.get(None) if isinstance(source, Traffic) else None
        ranges = observed.ranges if observed and not self.deletes else ()
        self._repeated_share = sum(each.share for each in ranges if each.is_one_item)

    def units(self, new_share: float) -> float:
        """On the table or the index that it is sent to, local indexes included."""
        local = (each for each in self.entries if each.index.local)
        return self._units + sum(each.units * each.writes(new_share) for each in local)

    def new_share(self, written: float, more: float) -> float:
        """The share of its next writes that make an item, rather than replace one."""
        if not self._bands:
            return max(0.0, 1 - self._repeated_share)
        return (self._distinct(written + more) - self._distinct(written)) / more if more else 0.0

    def _distinct(self, writes: float) -> float:
        return sum(
            count * (-expm1(writes * log1p(-share / count)) if share < count else min(1, writes))
            for count, share in self._bands
        )


def _entries(source: Source, table: TableDescription, index: IndexDefinition) -> Entries:
    same_key = 1.0
    for name in set(table.key_names(index.name)) - set(table.key_names()):
        pool = pool_of(name, source.values[name])
        same_key *= sum(share**2 / count for count, share in pool.bands()) if pool else 0
    size, changed = entry_bytes(source, table, index), index.projection != "KEYS_ONLY"
    new, in_place, moved = (
        sum(entry_write_units(old_size, size, same_key=same, changed=changed))
        for old_size, same in ((0, False), (size, True), (size, False))
    )
    return Entries(index, size, new, (same_key * in_place + (1 - same_key) * moved) / new)


def _measured_entries(
    source: Source, table: TableDescription, index: IndexDefinition, units: float
) -> Entries:
    each = ceil(units)  # A backlog holds entries of whole units.
    return Entries(index, entry_bytes(source, table, index), each, units / each, units / each)


def _product(
    first: list[tuple[float, float]], second: list[tuple[float, float]]
) -> list[tuple[float, float]]:
    """The bands of pairs of values, with those of like likelihood put together."""
    merged: dict[int, tuple[float, float]] = {}
    for count, share in ((a * c, b * d) for a, b in first for c, d in second):
        level = min(_MOST_BANDS, int(min(count / share, 2.0**_MOST_BANDS)).bit_length())
        before = merged.get(level, (0.0, 0.0))
        merged[level] = (before[0] + count, before[1] + share)
    return list(merged.values())
