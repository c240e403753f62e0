"""A summary of each global index's backlog, from which routers apply back-pressure."""

from msgspec import msgpack

from thermodynamo.engine.tables.model_rows import queue_key
from thermodynamo.engine.tables.records import MODEL_SPACE
from thermodynamo.engine.tables.table import GlobalIndex, Table
from thermodynamo.store import Transaction

# For each partition with a backlog: its first key, its units, and its oldest entry's time.
_decode = msgpack.Decoder(list[tuple[bytes, int, int]]).decode


def publish(txn: Transaction, table: Table) -> None:
    for index in table.global_indexes():
        backlog = index.backlog
        queued = [(p.start, backlog.units_in[p], q[0].queued_us) for p, q in backlog.queues.items()]
        txn.put(MODEL_SPACE, queue_key(index.space), msgpack.encode(queued))


def load(txn: Transaction, index: GlobalIndex) -> None:
    row = txn.get(MODEL_SPACE, queue_key(index.space))
    for start, units, oldest_us in _decode(row[1]) if row else ():
        index.backlog.add(index.resource.partitions.find(start), units, oldest_us)
