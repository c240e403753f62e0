"""Reads a whole table a page at a time, free of charge and never throttled."""

from thermodynamo.engine.context import Context
from thermodynamo.engine.tables.table import Table
from thermodynamo.store import Transaction

PAGE_ITEMS = 1000
PAGE_BYTES = 1024 * 1024


def is_full(items: int, size_bytes: int) -> bool:
    return items >= PAGE_ITEMS or size_bytes >= PAGE_BYTES


def read_page(db: Context, table: Table, start: bytes) -> tuple[list[bytes], bytes | None]:
    """Items as JSON, and the row to go on from, if there may be more."""

    def body(txn: Transaction) -> tuple[list[bytes], bytes | None]:
        items: list[bytes] = []
        page_bytes = 0
        for row, item, _ in txn.scan(table.space, start):
            if is_full(len(items), page_bytes):
                return items, row
            items.append(item)
            page_bytes += len(item)
        return items, None

    return db.store.run(body)
