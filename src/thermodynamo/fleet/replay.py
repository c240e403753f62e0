"""Applies routers' journal entries to the leader's capacity model, indexes and streams."""

from collections.abc import Iterable
from operator import methodcaller

from msgspec import json

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.table import Throttle, read_limits
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.indexes.index_entries import EntryWrite, Version, entry_writes
from thermodynamo.engine.items import writes
from thermodynamo.engine.requests.notices import log_notices
from thermodynamo.engine.requests.record import ItemChange, PartitionRead, RequestRecord
from thermodynamo.engine.requests.throttles import throttle
from thermodynamo.engine.tables.table import GlobalIndex, Table
from thermodynamo.fleet.journal_entries import (
    Answered,
    JournalEntry,
    KeySample,
    LimitMet,
    MetricSample,
    ReadAsked,
    ReadCharged,
    Unwritten,
    Written,
)
from thermodynamo.items.keys import RowKey


def replay(db: Engine, journal: Iterable[JournalEntry]) -> None:
    """Applies entries. It runs no background work, which would see items not yet replayed."""
    tables = {table.space: table for table in db.catalog.tables.values()}
    strays: set[int] = set()
    now_us = db.timeline.now_us
    for entry in journal:
        now_us = max(now_us, entry.time_us)
        if isinstance(entry, MetricSample):
            db.history.add(entry.key, entry.value, now_us)
        elif isinstance(entry, KeySample):
            db.history.add_key(entry.rule, entry.key, entry.value, now_us)
        elif isinstance(entry, Answered):
            db.requests.add_relayed(entry.router, entry.number, entry.logged, entry.size_bytes)
        elif table := tables.get(entry.space):
            db.catalog.mark_used(table)
            # TTL deletes that are due come after this, so their stream records must not sort first.
            record = RequestRecord(time_us=max(db.timeline.now_us, min(now_us, table.ttl_due_us)))
            _replay(db, table, entry, record)
            log_notices(record)  # Not its metrics: routers send their own samples.
        elif isinstance(entry, Written):  # It raced its table's deletion.
            strays.update((entry.space, *entry.local_spaces))
    for space in strays:
        db.store.run(methodcaller("delete_range", space))


def _replay(db: Engine, table: Table, entry: JournalEntry, record: RequestRecord) -> None:
    now_us = record.time_us
    match entry:
        case Written():
            change = _change(table, entry)
            for index in table.indexes.values():
                change.entries += entry_writes(index, entry.row, change.old, change.new)
            queued = [each for each in change.entries if isinstance(each.index, GlobalIndex)]
            db.store.run(lambda txn: writes.propagate(db, txn, change, queued, now_us))
            record.writes.append(change)
            writes.charge(db, change, now_us)
        case Unwritten():
            change = _change(table, entry)
            change.entries = [
                EntryWrite(table.indexes[name], RowKey(collection, row), None, 0, units, 0, 0)
                for name, collection, row, units in entry.entries
                if name in table.indexes
            ]
            change.throttles = _throttles(table, entry.limits, WRITE)
            record.writes.append(change)
            if not entry.limits:
                writes.charge(db, change, now_us)
            elif change.throttles:
                writes.throttle_write(change, now_us)
        case ReadAsked() if governor := table.model.governors.get(entry.index):
            resource = governor.resource
            partition = resource.partitions.find(entry.start)
            resource.note_demand(partition, READ, *entry.key, entry.units, now_us)
            if throttles := _throttles(table, entry.limits, READ):
                where = (table, None, resource, partition, entry.key)
                record.reads.append(PartitionRead(*where, False, 0, entry.units, throttles))
                throttle(table, resource, partition, throttles, now_us)
        case ReadCharged() if governor := table.model.governors.get(entry.index):
            partition = governor.resource.partitions.find(entry.start)
            limits = read_limits(partition, entry.consistent)
            governor.resource.charge(partition, READ, entry.units, now_us, limits)


def _change(table: Table, entry: Written | Unwritten) -> ItemChange:
    stored = (entry.old, entry.new) if isinstance(entry, Written) else (None, None)
    old, new = (Version(json.decode(each[0]), *each) if each else None for each in stored)
    key, partition = RowKey(entry.collection, entry.row), table.resource.partitions.find(entry.row)
    return ItemChange(table, key, partition, old, new, True, entry.units, [])


def _throttles(table: Table, limits: list[LimitMet], access: Access) -> list[Throttle]:
    """The throttles in a journal entry, but for those of a limit that no longer exists."""
    throttles = []
    for name, start, cause in limits:
        if governor := table.model.governors.get(name):
            partition = governor.resource.partitions.find(start)
            buckets = partition.lanes[access].consistent_limits
            if any(bucket.cause is cause for bucket in buckets):
                throttles.append(Throttle(governor.resource, partition, access, cause))
    return throttles
