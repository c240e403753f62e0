"""The capacity model's access to stored items: to apply queued entries, and to split partitions."""

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.engine.indexes import index_queue
from thermodynamo.engine.tables import model_rows
from thermodynamo.engine.tables.table import GlobalIndex, Table
from thermodynamo.items.key_bytes import after_prefix
from thermodynamo.items.keys import decode_part
from thermodynamo.store import Store, Transaction


class StoredRows:
    def __init__(self, store: Store, table: Table) -> None:
        self._store = store
        self._table = table

    def _index(self, resource: Resource) -> GlobalIndex:
        return next(each for each in self._table.global_indexes() if each.resource is resource)

    def _space(self, resource: Resource) -> int:
        return self._table.space if resource.index_name is None else self._index(resource).space

    def apply_queued(self, index: Resource, counts: dict[Partition, int]) -> None:
        index_queue.apply_queued(self._store, self._index(index), counts)

    def middle(self, resource: Resource, partition: Partition) -> bytes | None:
        space, stop = self._space(resource), resource.partitions.stop(partition)
        unstored = self._table.unstored.get(resource.index_name)
        if unstored and 2 * unstored.held(partition.start, stop)[1] > partition.size_bytes:
            return unstored.middle(partition.start, stop)

        def body(txn: Transaction) -> bytes | None:
            first, below = None, 0
            for row, _, size_bytes in txn.scan(space, partition.start, stop):
                first, below = first or row, below + size_bytes
                if 2 * below >= partition.size_bytes:
                    break
            if first is None:
                return None
            if resource.grain == "item-collection":
                row = row[: decode_part(self._table.key.partition, row)[1]]
                after = after_prefix(row)
            else:
                after = row + b"\x00"
            if any(txn.scan(space, after, stop, limit=1)):
                return after
            return row if first < row else None

        return self._store.run(body)

    def divide(self, resource: Resource, partitions: list[Partition]) -> None:
        space = self._space(resource)
        self._store.run(lambda txn: model_rows.recount(txn, space, resource, partitions))
        if unstored := self._table.unstored.get(resource.index_name):
            for each in partitions:
                resource.count_rows(
                    each, *unstored.held(each.start, resource.partitions.stop(each))
                )
        if resource.index_name is not None:
            index_queue.regroup(self._store, self._index(resource), partitions)
