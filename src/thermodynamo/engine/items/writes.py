"""The one path that every write takes: plan it, admit it, apply it, and charge for it.

Planning and applying happen in a store transaction, which may be run again, so they leave the
model alone. Charging happens once, afterwards.
"""

from __future__ import annotations  # Or inner functions would build theirs for each request.

from collections.abc import Callable, Sequence

from msgspec import Struct, json

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.table import past_overdraft
from thermodynamo.capacity.units import item_write_units
from thermodynamo.engine import streams, ttl
from thermodynamo.engine.backups import moments, point_in_time
from thermodynamo.engine.context import Context
from thermodynamo.engine.indexes import index_queue
from thermodynamo.engine.indexes.index_entries import EntryWrite, Version, entry_writes, item_of
from thermodynamo.engine.items import replicated_writes
from thermodynamo.engine.items.item_collections import size_if_at_least
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.engine.requests.throttles import throttle
from thermodynamo.engine.tables.table import GlobalIndex, LocalIndex, Table
from thermodynamo.expressions import Condition
from thermodynamo.items.errors import (
    EmptyKey,
    ItemCollectionSizeLimitExceededException,
    Throttled,
    ValidationException,
)
from thermodynamo.items.keys import RowKey
from thermodynamo.store import Transaction, read_ahead


class Write(Struct):
    """What a request asks of one item. `produce` gives the new version from the old."""

    table: Table
    key: RowKey
    condition: Condition | None
    produce: Callable[[Version | None], Version | None]
    replicated: bool = False  # Whether another region has made it, so that it cannot be refused.


def no_item(_old: Version | None) -> None:
    """The `produce` of a request to delete an item."""


def perform(db: Context, write: Write, now_us: int) -> ItemChange:
    """Makes one write by itself. A `failure` or a failed condition is left to the caller.

    Observed: either is charged for, by the size of the stored item.
    """

    if db.harsh:
        db.harsh.conflicts.check_write(db.record, write.table, write.key)

    def body(txn: Transaction) -> ItemChange:
        change = plan(txn, write)
        admit(db, change)
        if not change.throttles:
            apply(db, txn, change, db.timeline.now_us)  # The latest time, as in `admit`.
        return change

    change = db.store.run(body)
    db.record.writes.append(change)
    if change.throttles:
        raise throttle_write(change, now_us)
    charge(db, change, now_us)
    return change


def perform_free(
    db: Context, writes: Sequence[Write], now_us: int, *, by_ttl: bool = False
) -> list[ItemChange]:
    """Makes all the writes or none, spending no capacity: for TTL deletes and seed data.

    An index entry still waits behind those that are queued, which may be for the same item.
    """

    def one(txn: Transaction, write: Write) -> ItemChange:
        change = plan(txn, write)
        change.units = 0
        for entry in change.entries:
            entry.units = 0
        apply(db, txn, change, now_us, by_ttl=by_ttl)
        return change

    def body(txn: Transaction) -> list[ItemChange]:
        read_ahead(txn, ((each.table.space, each.key.row) for each in writes))
        return [one(txn, write) for write in writes]

    changes = db.store.run(body)
    for change in changes:
        charge(db, change, now_us)
    return changes


def admit(db: Context, change: ItemChange) -> None:
    """Notes the limits that would throttle a write, at the latest time rather than the request's.

    On a router, later requests may have spent from the buckets while this one waited for its item.
    """
    if change.table.record.replica:
        replicated_writes.check_strong(db, change.table)
    change.throttles = change.table.model.write_throttles(change.partition, db.timeline.now_us)
    if change.throttles:
        batched = db.record.operation == "BatchWriteItem"
        change.throttles = past_overdraft(
            change.throttles, change.units, batched, db.timeline.now_us
        )


def plan(txn: Transaction, write: Write, planned: Sequence[ItemChange] = ()) -> ItemChange:
    """Reads the old item and works out the new one, its index entries and their cost.

    `planned` are the changes that will be applied together with this one.
    """
    table, row_key, condition = write.table, write.key.row, write.condition
    row = txn.get(table.space, row_key, True)
    old = None if row is None else Version(json.decode(row[1]), row[1], row[2])
    held = condition is None or condition.matches(old.item if old else {})
    try:
        new, failure = write.produce(old) if held else old, None
    except EmptyKey:
        raise
    except ValidationException as error:
        new, failure = old, error
    entries = []
    if new is not old:
        for index in table.indexes.values():
            entries += entry_writes(index, row_key, old, new)
    units = item_write_units(old.size_bytes if old else 0, new.size_bytes if new else 0)
    if table.vectors:
        billed = table.vectors.billed_bytes
        units = item_write_units(billed(item_of(old)), billed(item_of(new)))
    partition = table.resource.partitions.find(row_key)
    change = ItemChange(table, write.key, partition, old, new, held, units, entries, failure)
    if table.record.replica:
        change.replicated, change.deletes = write.replicated, held and write.produce is no_item
    if table.resource.grain == "item-collection" and not write.replicated:
        _check_collection(txn, change, planned)
    return change


def _check_collection(txn: Transaction, change: ItemChange, planned: Sequence[ItemChange]) -> None:
    """Documented: a collection that is full still takes writes that do not make it larger."""
    if _collection_growth(change) <= 0:
        return
    table, collection = change.table, change.key.collection
    together = (
        c for c in (*planned, change) if c.table is table and c.key.collection == collection
    )
    room = table.resource.settings.partition_max_bytes - sum(map(_collection_growth, together))
    if size_if_at_least(txn, table, change.partition, collection, room) > room:
        raise ItemCollectionSizeLimitExceededException("Collection size exceeded.")


def _collection_growth(change: ItemChange) -> int:
    old, new = change.old, change.new
    added = sum(entry.added_bytes for entry in change.entries if entry.index.definition.local)
    return added + (new.size_bytes if new else 0) - (old.size_bytes if old else 0)


def apply(
    db: Context, txn: Transaction, change: ItemChange, now_us: int, *, by_ttl: bool = False
) -> None:
    table, row, old, new = change.table, change.key.row, change.old, change.new
    if new is old:
        # Assumed: a delete that finds nothing still beats an earlier write that has yet to arrive.
        if change.deletes:
            replicated_writes.send(db, txn, change, now_us, by_ttl)
        return
    if db.harsh and change.units:  # What is free, such as seed data, shows at once.
        db.harsh.lag.before_write(txn, table, row, now_us)
    if new is None:
        txn.delete(table.space, row)
    else:
        txn.put(table.space, row, new.body, new.size_bytes)
    propagate(db, txn, change, change.entries, now_us, by_ttl)
    if db.relay:
        db.relay.note_write(txn, change, now_us)


def propagate(
    db: Context,
    txn: Transaction,
    change: ItemChange,
    entries: list[EntryWrite],
    now_us: int,
    by_ttl: bool = False,
) -> None:
    """Carries a change to an item into all that follows from it, in the item's own transaction.

    That is its indexes, TTL, replicas, stream, Kinesis queue, and what backups and restores need.
    """
    for entry in entries:
        _apply_entry(db, txn, entry, now_us)

    table, row, old, new = change.table, change.key.row, change.old, change.new
    record = table.record
    if record.ttl:
        ttl.refile(txn, record.ttl, row, old, new)
    if table.vectors:
        table.vectors.refile(txn, row, item_of(old), item_of(new))
    if record.moments:
        moments.keep_replaced(txn, record.moments, row, old)
    if record.replica and not change.replicated:
        replicated_writes.send(db, txn, change, now_us, by_ttl)
    if table.on_change and (old or new):
        table.on_change(row, now_us)
    # Documented: a write that changes nothing leaves no stream record.
    is_logged = table.stream or record.recovery or record.kinesis_queue
    if is_logged and not (old and new and old.item == new.item):
        stamp = db.timeline.stamp(now_us)
        if table.stream:
            streams.append(txn, table.stream, stamp, old, new, by_ttl)
        if record.kinesis_queue:
            streams.append(txn, record.kinesis_queue, stamp, old, new, by_ttl)
        if record.recovery:
            point_in_time.log_write(txn, record.recovery, stamp, row, old)


def _apply_entry(db: Context, txn: Transaction, entry: EntryWrite, now_us: int) -> None:
    index, row, partition = entry.index, entry.key.row, entry.partition
    if partition and isinstance(index, GlobalIndex):
        entry.queued = queued = index.backlog.must_wait(partition, now_us) or (
            db.relay is not None and db.relay.may_be_queued(txn, entry)
        )
        if queued:
            index_queue.enqueue(txn, entry, partition, db.timeline.stamp(now_us))
            return
        if index.backfill:  # The item's old entry may not have been written yet.
            added = index_queue.replace_entry(txn, index.space, row, entry.body, entry.size_bytes)
            entry.added_items, entry.added_bytes = added
            return
    if db.harsh and entry.units:
        db.harsh.lag.before_write(txn, index, row, now_us)
    index_queue.write_entry(txn, index.space, row, entry.body, entry.size_bytes)


def charge(db: Context, change: ItemChange, now_us: int) -> None:
    """Tells the capacity model of a write: its units, its heat and the change in size."""
    table, partition, old, new = change.table, change.partition, change.old, change.new
    if new is not old:
        added_bytes = (new.size_bytes if new else 0) - (old.size_bytes if old else 0)
        added_items = (new is not None) - (old is not None)
        table.resource.count_rows(partition, added_items, added_bytes, now_us)
        if table.tally:
            table.tally.note(partition, change.key.row, added_items, added_bytes)
        if table.stale:
            row = change.key.row
            table.stale.note(row, (row, old.body, old.size_bytes) if old else None, now_us)
        if db.harsh:
            db.harsh.rollover.run(db.catalog, table, now_us, change.key.row)
        if new and table.record.ttl:
            ttl.expect(table, ttl.expires_us(new.item, table.record.ttl.attribute), now_us)
            db.schedule.expect(table, table.ttl_due_us)
        if table.record.kinesis_queue and db.relay is None:
            from thermodynamo.engine.kinesis import delivery  # It would slow the start.

            delivery.note_write(db, change)
    if table.replica and not change.replicated:
        replicated_writes.note_sent(db, change, now_us)
    units = _note_demand(change, now_us)
    table.resource.charge(partition, WRITE, units, now_us, partition.lanes[WRITE].limits)
    for entry in change.entries:
        index, place = entry.index, entry.partition
        if isinstance(index, LocalIndex):
            index.items += entry.added_items
            index.size_bytes += entry.added_bytes
            continue
        assert place is not None
        index.backlog.accept(place, entry.units, now_us, queued=entry.queued)
        if entry.queued:
            db.schedule.expect(table, index.backlog.due_us)
        else:
            index.resource.count_rows(place, entry.added_items, entry.added_bytes, now_us)
            if index.tally:
                index.tally.note(place, entry.key.row, entry.added_items, entry.added_bytes)


def throttle_write(change: ItemChange, now_us: int) -> Throttled:
    """Counts a throttled write in the capacity model, and returns its error."""
    _note_demand(change, now_us)
    return throttle(change.table, change.table.resource, change.partition, change.throttles, now_us)


def _note_demand(change: ItemChange, now_us: int) -> int:
    """Counts a write as demand on its table and the global indexes it touches, even if throttled.

    Returns the table's units, which include its local indexes'.
    """
    units, collection, row = change.units, change.key.collection, change.key.row
    for entry in change.entries:
        index, key = entry.index, entry.key
        if entry.partition and isinstance(index, GlobalIndex):
            resource, spot = index.resource, key.row
            if index.definition.key.sort or not resource.settings.index_hot_key_splits:
                spot = spot[: -len(row)]  # The index's own key.
            resource.note_demand(entry.partition, WRITE, key.collection, spot, entry.units, now_us)
        else:
            units += entry.units
    change.table.resource.note_demand(change.partition, WRITE, collection, row, units, now_us)
    return units
