"""The size of an item collection: one partition key's items, with their local index entries."""

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.engine.tables.table import Table
from thermodynamo.items.key_bytes import after_prefix
from thermodynamo.store import Transaction


def size_if_at_least(
    txn: Transaction, table: Table, partition: Partition, collection: bytes, least_bytes: int
) -> int:
    """A collection's size, or 0 without measuring if its partition is under `least_bytes`."""
    indexes = table.local_indexes()
    if partition.size_bytes + sum(index.size_bytes for index in indexes) < least_bytes:
        return 0
    spaces, stop = (table.space, *(index.space for index in indexes)), after_prefix(collection)
    return sum(txn.measure(space, collection, stop)[1] for space in spaces)
