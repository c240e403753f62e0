"""Does in the keeper's database what a router's notes say was done in its copy."""

from collections.abc import Iterable
from operator import methodcaller

from msgspec import json

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.table import Throttle, read_limits
from thermodynamo.engine.database import Database
from thermodynamo.engine.indexes.index_entries import EntryWrite, Version, entry_writes
from thermodynamo.engine.items import writes
from thermodynamo.engine.requests.notices import log_notices
from thermodynamo.engine.requests.record import ItemChange, PartitionRead, RequestRecord
from thermodynamo.engine.requests.throttles import throttle
from thermodynamo.engine.tables.table import GlobalIndex, Table
from thermodynamo.fleet import journal_entries as notes
from thermodynamo.items.keys import RowKey


def replay(db: Database, journal: Iterable[notes.Note]) -> None:
    """It runs no background work, which would see items whose notes are yet to come."""
    tables = {table.space: table for table in db.catalog.tables.values()}
    strays: set[int] = set()
    now_us = db.timeline.now_us
    for note in journal:
        now_us = max(now_us, note.time_us)
        if isinstance(note, notes.Sample):
            db.history.add(note.key, note.value, now_us)
        elif table := tables.get(note.space):
            db.catalog.mark_used(table)
            # TTL deletes that are due come after this, so their stream records must not sort first.
            record = RequestRecord(time_us=max(db.timeline.now_us, min(now_us, table.sweep_us)))
            _replay(db, table, note, record)
            log_notices(record)  # Not its metrics: routers send their own samples.
        elif isinstance(note, notes.Written):  # It raced its table's deletion.
            strays.update((note.space, *note.local_spaces))
    for space in strays:
        db.store.run(methodcaller("delete_range", space))


def _replay(db: Database, table: Table, note: notes.Note, record: RequestRecord) -> None:
    now_us = record.time_us
    match note:
        case notes.Written():
            change = _change(table, note)
            for index in table.indexes.values():
                change.entries += entry_writes(index, note.row, change.old, change.new)
            queued = [each for each in change.entries if isinstance(each.index, GlobalIndex)]
            db.store.run(lambda txn: writes.propagate(db, txn, change, queued, now_us))
            record.writes.append(change)
            writes.charge(db, change, now_us)
        case notes.Unwritten():
            change = _change(table, note)
            change.entries = [
                EntryWrite(table.indexes[name], RowKey(collection, row), None, 0, units, 0, 0)
                for name, collection, row, units in note.entries
                if name in table.indexes
            ]
            change.throttles = _throttles(table, note.limits, WRITE)
            record.writes.append(change)
            if not note.limits:
                writes.charge(db, change, now_us)
            elif change.throttles:
                writes.throttle_write(change, now_us)
        case notes.ReadAsked() if governor := table.model.governors.get(note.index):
            resource = governor.resource
            partition = resource.partitions.find(note.start)
            resource.note_demand(partition, READ, *note.key, note.units, now_us)
            if throttles := _throttles(table, note.limits, READ):
                where = (table, None, resource, partition, note.key)
                record.reads.append(PartitionRead(*where, False, 0, note.units, throttles))
                throttle(table, resource, partition, throttles, now_us)
        case notes.ReadCharged() if governor := table.model.governors.get(note.index):
            partition = governor.resource.partitions.find(note.start)
            limits = read_limits(partition, note.consistent)
            governor.resource.charge(partition, READ, note.units, now_us, limits)


def _change(table: Table, note: notes.Written | notes.Unwritten) -> ItemChange:
    stored = (note.old, note.new) if isinstance(note, notes.Written) else (None, None)
    old, new = (Version(json.decode(each[0]), *each) if each else None for each in stored)
    key, partition = RowKey(note.collection, note.row), table.resource.partitions.find(note.row)
    return ItemChange(table, key, partition, old, new, True, note.units, [])


def _throttles(table: Table, limits: list[notes.Limit], access: Access) -> list[Throttle]:
    """Without any that was met at a limit which has since been taken away."""
    throttles = []
    for name, start, cause in limits:
        if governor := table.model.governors.get(name):
            partition = governor.resource.partitions.find(start)
            buckets = partition.lanes[access].consistent_limits
            if any(bucket.cause is cause for bucket in buckets):
                throttles.append(Throttle(governor.resource, partition, access, cause))
    return throttles
