"""Does in the keeper's database what a router's notes say was done in its copy."""

from collections.abc import Iterable
from operator import methodcaller

from msgspec import json

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.database import Database
from thermodynamo.engine.indexes.index_entries import EntryWrite, Version, entry_writes
from thermodynamo.engine.items import reads, writes
from thermodynamo.engine.items.writes import Change
from thermodynamo.engine.metrics.history import History
from thermodynamo.engine.requests import throttles
from thermodynamo.engine.tables.table import GlobalIndex, Table
from thermodynamo.fleet import journal_entries as notes
from thermodynamo.items.keys import RowKey


def replay(db: Database, journal: Iterable[notes.Note]) -> None:
    """It runs no background work, which would see items whose notes are yet to come."""
    tables = {table.space: table for table in db.catalog.tables.values()}
    strays: set[int] = set()
    now_us, meter, history = db.timeline.now_us, db.meter, db.meter.history
    meter.history = History()  # Routers take their own samples, a request at a time.
    try:
        for note in journal:
            now_us = max(now_us, note.time_us)
            if isinstance(note, notes.Sample):
                history.add(note.key, note.value, now_us)
            elif table := tables.get(note.space):
                db.catalog.mark_used(table)
                # A sweep that is due comes after this, so its stream records must not sort first.
                _replay(db, table, note, max(db.timeline.now_us, min(now_us, table.sweep_us)))
            elif isinstance(note, notes.Written):  # It raced its table's deletion.
                strays.update((note.space, *note.local_spaces))
    finally:
        meter.finish(False, now_us)
        meter.history = history
    for space in strays:
        db.store.run(methodcaller("delete_range", space))


def _replay(db: Database, table: Table, note: notes.Note, now_us: int) -> None:
    match note:
        case notes.Written():
            change = _change(table, note)
            for index in table.indexes.values():
                change.entries += entry_writes(index, note.row, change.old, change.new)
            queued = [each for each in change.entries if isinstance(each.index, GlobalIndex)]
            db.store.run(lambda txn: writes.propagate(db, txn, change, queued, now_us))
            writes.charge(db, change, now_us)
        case notes.Unwritten():
            change = _change(table, note)
            change.entries = [
                EntryWrite(table.indexes[name], RowKey(collection, row), None, 0, units, 0, 0)
                for name, collection, row, units in note.entries
                if name in table.indexes
            ]
            if not note.limits:
                writes.charge(db, change, now_us)
            elif refusals := _refusals(table, note.limits, WRITE):
                writes.refuse(change, refusals, now_us)
        case notes.ReadAsked() if governor := table.model.governors.get(note.index):
            resource = governor.resource
            partition = resource.partitions.find(note.start)
            resource.note_demand(partition, READ, *note.place, note.units, now_us)
            if refusals := _refusals(table, note.limits, READ):
                throttles.refuse(table, resource, partition, refusals, now_us)
        case notes.ReadCharged() if governor := table.model.governors.get(note.index):
            resource = governor.resource
            partition = resource.partitions.find(note.start)
            reads.charge_read(table, resource, partition, note.units, note.consistent, now_us)


def _change(table: Table, note: notes.Written | notes.Unwritten) -> Change:
    stored = (note.old, note.new) if isinstance(note, notes.Written) else (None, None)
    old, new = (Version(json.decode(each[0]), *each) if each else None for each in stored)
    key, partition = RowKey(note.collection, note.row), table.resource.partitions.find(note.row)
    return Change(table, key, partition, old, new, True, note.units, [])


def _refusals(table: Table, limits: list[notes.Limit], access: Access) -> list[Throttle]:
    """Without any that was met at a limit which has since been taken away."""
    refusals = []
    for name, start, cause in limits:
        if governor := table.model.governors.get(name):
            partition = governor.resource.partitions.find(start)
            buckets = partition.lanes[access].consistent_limits
            if any(bucket.cause is cause for bucket in buckets):
                refusals.append(Throttle(governor.resource, partition, access, cause))
    return refusals
