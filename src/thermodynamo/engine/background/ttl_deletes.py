"""Deletes a table's expired items. Documented: that is free, and is otherwise any other delete."""

from functools import partial

from thermodynamo.engine import ttl
from thermodynamo.engine.context import Context
from thermodynamo.engine.items import writes
from thermodynamo.engine.items.writes import Write
from thermodynamo.engine.metrics import names
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.engine.tables.table import Table
from thermodynamo.items.keys import RowKey, decode_part
from thermodynamo.quantities.durations import DAY_US
from thermodynamo.store import Row, Transaction, in_batches

_IGNORED_AFTER_US = 1826 * DAY_US  # Documented: a time over five years ago is ignored.


def delete_expired(db: Context, table: Table, now_us: int) -> None:
    record = table.record.ttl
    assert record is not None

    def delete(rows: list[Row], txn: Transaction) -> list[ItemChange]:
        changes = []
        for key, _, _ in rows:
            if int.from_bytes(key[: ttl.TIME_BYTES]) < now_us - _IGNORED_AFTER_US:
                txn.delete(record.space, key)
                continue
            row = key[ttl.TIME_BYTES :]
            row_key = RowKey(row[: decode_part(table.key.partition, row)[1]], row)
            change = writes.plan_free(txn, Write(table, row_key, None, lambda _old: None))
            writes.apply(db, txn, change, now_us, by_ttl=True)
            changes.append(change)
        return changes

    for rows in in_batches(db.store, record.space, stop=now_us.to_bytes(ttl.TIME_BYTES)):
        for change in db.store.run(partial(delete, rows)):
            writes.charge(db, change, now_us)
            db.history.add((names.EXPIRED_ITEMS, table.name, "", ""), 1, now_us)
    db.store.run(lambda txn: ttl.plan_deletes(txn, table, now_us))
