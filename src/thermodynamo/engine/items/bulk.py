"""Moves items in and out of a table free of charge, and never throttled."""

from collections.abc import Sequence

from thermodynamo.engine.context import Context
from thermodynamo.engine.items import writes
from thermodynamo.engine.items.writes import Write
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.engine.tables.table import Table
from thermodynamo.store import Transaction

PAGE_ITEMS = 1000
PAGE_BYTES = 1024 * 1024


def read_page(db: Context, table: Table, start: bytes) -> tuple[list[bytes], bytes | None]:
    """Items as JSON, and the row to go on from, if there may be more."""

    def body(txn: Transaction) -> tuple[list[bytes], bytes | None]:
        items: list[bytes] = []
        page_bytes = 0
        for row, item, _ in txn.scan(table.space, start):
            if len(items) == PAGE_ITEMS or page_bytes >= PAGE_BYTES:
                return items, row
            items.append(item)
            page_bytes += len(item)
        return items, None

    return db.store.run(body)


def load(db: Context, puts: Sequence[Write], now_us: int) -> list[ItemChange]:
    """Makes all the puts or none. They are free, but otherwise like any other put.

    So an index entry keeps its place behind those that are queued, which may be for its item.
    """

    def body(txn: Transaction) -> list[ItemChange]:
        changes = []
        for put in puts:
            change = writes.plan_free(txn, put)
            writes.apply(db, txn, change, now_us)
            changes.append(change)
        return changes

    changes = db.store.run(body)
    for change in changes:
        writes.charge(db, change, now_us)
    return changes
