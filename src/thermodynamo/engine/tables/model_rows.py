"""Keeps the capacity model in the store, so that counts and balances agree with the data.

Under the number of each space there is a row for the whole, one for each partition, and for a table
one for its events and plans. Only rows that have changed are written, once for each commit rather
than for each request. A commit that clients wait for may be brief: what writes changed in the
partitions goes in the whole's row, and their own rows wait for a commit with nothing else in it.
"""

from collections.abc import Iterable

from msgspec import json

from thermodynamo.capacity import snapshots
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.snapshots import PartitionSnapshot, PlansSnapshot, ResourceSnapshot
from thermodynamo.engine.tables.records import MODEL_SPACE
from thermodynamo.engine.tables.table import LocalIndex, Table
from thermodynamo.store import Transaction

_PLANS = b"\xff"  # Sorts after every partition's number.
_MOST_BRIEF = 32  # Of changed partitions, each of which every brief commit must save again.


def whole_key(space: int) -> bytes:
    return space.to_bytes(8)


def partition_key(space: int, number: int) -> bytes:
    return whole_key(space) + number.to_bytes(4)


def plans_key(space: int) -> bytes:
    return whole_key(space) + _PLANS


def balances_key(space: int) -> bytes:
    """Where a fleet keeps what a table's owner publishes for the routers."""
    return plans_key(space) + b"balances"


def backfill_key(space: int) -> bytes:
    """Where a new index's backfill keeps its progress."""
    return plans_key(space) + b"backfill"


def can_save_briefly(table: Table) -> bool:
    """Whether only writes have come, to a few partitions, and none has burst of its own."""
    if table.model.outbox.unsaved or not table.resource.settings.adaptive_enabled:
        return False
    return all(
        len(each.changed) <= _MOST_BRIEF and each.outline() == each.saved_outline
        for each in table.model.resources()
    )


def save(txn: Transaction, table: Table, now_us: int, briefly: bool) -> None:
    for space, resource in table.resources().items():
        # The table's readers spend from a borrower's bucket without touching its partitions.
        if resource.changed or resource.borrowed_units_per_s is not None:
            whole = snapshots.save_resource(resource, now_us)
            if briefly:
                whole.briefs = snapshots.save_briefs(resource.changed, now_us)
            txn.put(MODEL_SPACE, whole_key(space), json.encode(whole))
        for partition in () if briefly else resource.changed:
            part = snapshots.save_partition(partition, now_us)
            txn.put(MODEL_SPACE, partition_key(space, partition.number), json.encode(part))
    if table.model.outbox.unsaved:
        txn.put(MODEL_SPACE, plans_key(table.space), json.encode(snapshots.save_plans(table.model)))
    for index in table.local_indexes():
        txn.put(MODEL_SPACE, whole_key(index.space), json.encode((index.items, index.size_bytes)))


def load_resource(
    txn: Transaction, settings: Settings, space: int, index_name: str | None
) -> Resource:
    whole, *parts = (
        body for _, body, _ in txn.scan(MODEL_SPACE, whole_key(space), plans_key(space))
    )
    return snapshots.restore_resource(
        index_name,
        settings,
        json.decode(whole, type=ResourceSnapshot),
        [json.decode(part, type=PartitionSnapshot) for part in parts],
    )


def load_plans(txn: Transaction, space: int) -> PlansSnapshot:
    row = txn.get(MODEL_SPACE, plans_key(space))
    assert row is not None
    return json.decode(row[1], type=PlansSnapshot)


def load_counts(txn: Transaction, index: LocalIndex) -> None:
    row = txn.get(MODEL_SPACE, whole_key(index.space))
    assert row is not None
    index.items, index.size_bytes = json.decode(row[1], type=tuple[int, int])


def forget(txn: Transaction, space: int) -> None:
    txn.delete_range(MODEL_SPACE, whole_key(space), whole_key(space + 1))


def recount(
    txn: Transaction, space: int, resource: Resource, partitions: Iterable[Partition]
) -> None:
    for partition in partitions:
        stop = resource.partitions.stop(partition)
        partition.items, partition.size_bytes = txn.measure(space, partition.start, stop)
