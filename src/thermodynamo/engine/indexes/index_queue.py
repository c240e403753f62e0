"""A global index's durable queue: the entries that its backlog counts.

A row's key is the number of the index partition that it is bound for, then a stamp. So each
partition's entries are in the order of their writes, as are any one item's. Its size is its cost.
"""

from collections.abc import Iterable

from msgspec import Struct, msgpack

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.engine.indexes.index_entries import EntryWrite
from thermodynamo.engine.tables.records import stamp_time_us
from thermodynamo.engine.tables.table import GlobalIndex
from thermodynamo.store import Store, Transaction, for_each_row

_NUMBER_BYTES = 4
_ROWS_AT_ONCE = 100  # Bounds the memory that a long queue takes to work through.


class _Queued(Struct, array_like=True):
    row: bytes
    body: bytes | None
    size_bytes: int


_decode = msgpack.Decoder(_Queued).decode


def _prefix(partition_number: int) -> bytes:
    return partition_number.to_bytes(_NUMBER_BYTES)


def _range(partition: Partition) -> tuple[bytes, bytes]:
    return _prefix(partition.number), _prefix(partition.number + 1)


def write_entry(txn: Transaction, space: int, row: bytes, body: bytes | None, size: int) -> None:
    if body is None:
        txn.delete(space, row)
    else:
        txn.put(space, row, body, size)


def replace_entry(
    txn: Transaction, space: int, row: bytes, body: bytes | None, size: int
) -> tuple[int, int]:
    """Writes an entry whose place may or may not be taken. Returns the items and bytes added."""
    old = txn.get(space, row, True)
    write_entry(txn, space, row, body, size)
    return (body is not None) - (old is not None), size - (old[2] if old else 0)


def enqueue(txn: Transaction, entry: EntryWrite, partition: Partition, stamp: bytes) -> None:
    queued = _Queued(entry.key.row, entry.body, entry.size_bytes)
    key = _prefix(partition.number) + stamp
    txn.put(entry.index.record.queue_space, key, msgpack.encode(queued), entry.units)


def apply_queued(store: Store, index: GlobalIndex, counts: dict[Partition, int]) -> None:
    """Moves the first entries of each partition's queue into the index."""
    for partition, count in counts.items():
        for done in range(0, count, _ROWS_AT_ONCE):
            _apply_some(store, index, partition, min(count - done, _ROWS_AT_ONCE))


def _apply_some(store: Store, index: GlobalIndex, partition: Partition, count: int) -> None:
    queue_space = index.record.queue_space

    def body(txn: Transaction) -> list[tuple[int, int]]:
        added = []
        for key, encoded, _ in list(txn.scan(queue_space, *_range(partition), limit=count)):
            entry = _decode(encoded)
            added.append(replace_entry(txn, index.space, entry.row, entry.body, entry.size_bytes))
            txn.delete(queue_space, key)
        return added

    for added_items, added_bytes in store.run(body):
        index.resource.count_rows(partition, added_items, added_bytes)


def regroup(store: Store, index: GlobalIndex, parts: list[Partition]) -> None:
    """After a split, files each queued entry under the partition that now holds its key."""
    queue_space = index.record.queue_space

    def refile(txn: Transaction, key: bytes, encoded: bytes, units: int) -> None:
        prefix = _prefix(index.resource.partitions.find(_decode(encoded).row).number)
        if not key.startswith(prefix):
            txn.delete(queue_space, key)
            txn.put(queue_space, prefix + key[_NUMBER_BYTES:], encoded, units)

    for partition in parts:
        if index.backlog.take(partition):
            for_each_row(store, queue_space, refile, *_range(partition))
    store.run(lambda txn: count_queue(txn, index, parts))


def count_queue(txn: Transaction, index: GlobalIndex, partitions: Iterable[Partition]) -> None:
    """Tells the backlog what the stored queue holds for some partitions."""
    for partition in partitions:
        index.backlog.take(partition)
        for key, _, units in txn.scan(index.record.queue_space, *_range(partition)):
            index.backlog.add(partition, units, stamp_time_us(key[_NUMBER_BYTES:]))
