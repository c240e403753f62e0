"""Stores the items that a simulated request is meant to find, without consuming any capacity."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from msgspec import json

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.engine import ttl
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.indexes.index_entries import entry_writes
from thermodynamo.engine.indexes.index_queue import write_entry
from thermodynamo.engine.items.write_kinds import check_new_item
from thermodynamo.engine.tables.table import GlobalIndex, Index, Table
from thermodynamo.forecast.exact.item_maker import ItemMaker
from thermodynamo.forecast.flows.unstored import Unstored
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.workload.shared_items import Sharing
from thermodynamo.items.keys import encode_key
from thermodynamo.items.values import Item
from thermodynamo.store import Transaction

_SCRATCH_SPACE = 2**62  # No table has it.


@contextmanager
def only_rows(
    db: Engine, read: Table | Index, rows: dict[bytes, int], keys: Item
) -> Iterator[None]:
    """Makes a table or an index seem, to one read, to hold just these rows, of these sizes."""

    def write(txn: Transaction, body: bytes | None) -> None:
        for row, size_bytes in rows.items():
            write_entry(txn, _SCRATCH_SPACE, row, body, size_bytes)

    db.store.run(lambda txn: write(txn, json.encode(keys)))
    space, read.space = read.space, _SCRATCH_SPACE
    try:
        yield
    finally:
        read.space = space
        db.store.run(lambda txn: write(txn, None))


@contextmanager
def item_present(db: Engine, table: Table, item: Item) -> Iterator[None]:
    """Stores an item for the length of one request, and then puts back what was there before."""
    version, row = check_new_item(item), encode_key(table.key, item).row

    def swap(txn: Transaction, body: bytes | None, size_bytes: int) -> tuple[bytes | None, int]:
        old = txn.get(table.space, row)
        write_entry(txn, table.space, row, body, size_bytes)
        return (old[1], old[2]) if old else (None, 0)

    old = db.store.run(lambda txn: swap(txn, version.body, version.size_bytes))
    try:
        yield
    finally:
        db.store.run(lambda txn: swap(txn, *old))


class StartingItems:
    """The items that a table has when a run begins.

    They are kept only as counts. One is really stored when a write first draws its key.
    """

    def __init__(self, scenario: Scenario, table: TableDescription, random: Random) -> None:
        sharing = Sharing(table, scenario.sources.values())
        self.shared_writers = {each.name for each in sharing.writers}
        self._chance = sharing.starting_chance
        self._makers = {each.name: ItemMaker(each, table, random) for each in sharing.writers}
        self._sharing = sharing
        self._table = table
        self._random = random
        self._start_us = self._expired_until_us = scenario.start_us
        self._met: set[bytes] = set()
        self._left = 1.0  # The share of them that TTL has not deleted.

    def expire(self, table: Table, now_us: int) -> dict[Partition, int]:
        """Has TTL delete the items that are still only counts, evenly over an item's lifetime.

        Returns how many each of the table's partitions lost.
        """
        expired: dict[Partition, int] = {}
        if not (self._table.ttl_us and table.record.ttl and self._left and table.unstored):
            return expired
        self._expired_until_us = now_us
        before, self._left = self._left, max(0, 1 - (now_us - self._start_us) / self._table.ttl_us)
        for resource in table.model.resources():
            if isinstance(rows := table.unstored.get(resource.index_name), Unstored):
                ranges = {p: (p.start, resource.partitions.stop(p)) for p in resource.partitions}
                held = {partition: rows.held(*ends) for partition, ends in ranges.items()}
                rows.items *= self._left / before
                rows.size_bytes *= self._left / before
                for partition, (items, size_bytes) in held.items():
                    now = rows.held(*ranges[partition])
                    resource.count_rows(partition, now[0] - items, now[1] - size_bytes)
                    if resource is table.resource and items > now[0]:
                        expired[partition] = items - now[0]
        return expired

    def meet(self, db: Engine, table: Table, source: str, keys: Item, now_us: int) -> None:
        """Stores a starting item just before a write first uses its key, if the table would have
        had one there.
        """
        if not self._chance or source not in self._makers:
            return
        row, described = encode_key(table.key, keys).row, self._table
        if row in self._met:
            return
        self._met.add(row)
        written_us = self._start_us - int((described.ttl_us or 0) * self._random.random())
        until_us = now_us if table.record.ttl else self._expired_until_us
        expired = described.ttl_us and written_us + described.ttl_us < until_us
        if expired or self._random.random() >= self._chance:
            return
        items, size_bytes = described.contents()
        drawn = {name: keys[name] for name in described.key_names()}
        for index in described.indexes:
            if self._random.random() * items < described.contents(index)[0]:
                for name in described.key_names(index):
                    maker = self._makers[self._sharing.giver(source, name) or source]
                    drawn.setdefault(name, {"S": maker.value(name)})
        version = check_new_item(
            self._makers[source].written(drawn, {}, written_us, round(size_bytes / items))
        )

        def store(txn: Transaction) -> None:
            txn.put(table.space, row, version.body, version.size_bytes)
            _count_as_stored(table, table.resource, row, version.size_bytes)
            if table.record.ttl:
                ttl.refile(txn, table.record.ttl, row, None, version)
                ttl.plan_deletes(txn, table, now_us)
            for index in table.indexes.values():
                for entry in entry_writes(index, row, None, version):
                    write_entry(txn, index.space, entry.key.row, entry.body, entry.size_bytes)
                    if isinstance(index, GlobalIndex):
                        _count_as_stored(table, index.resource, entry.key.row, entry.size_bytes)

        db.store.run(store)
        db.schedule.expect(table, table.ttl_due_us)


def _count_as_stored(table: Table, resource: Resource, row: bytes, size_bytes: int) -> None:
    """Moves a row from the evenly spread counts to the partition that its key turns out to have."""
    if isinstance(rows := table.unstored.get(resource.index_name), Unstored) and rows.items:
        partitions = list(resource.partitions)
        resource.count_rows(partitions[int(rows.items) % len(partitions)], -1, -size_bytes)
        resource.count_rows(resource.partitions.find(row), 1, size_bytes)
        rows.items, rows.size_bytes = max(0, rows.items - 1), max(0, rows.size_bytes - size_bytes)
