"""Works through a range of any size, a few rows at a time."""

from collections.abc import Callable, Iterator
from functools import partial

from thermodynamo.store.protocol import Row, Store, Transaction

_BATCH_ROWS = 100  # At most 40 MB of items.


def in_batches(
    store: Store, space: int, start: bytes = b"", stop: bytes | None = None, reverse: bool = False
) -> Iterator[list[Row]]:
    """Each batch is read in a transaction of its own, so the store may be written between them."""

    def read(txn: Transaction) -> list[Row]:
        return list(txn.scan(space, start, stop, reverse, _BATCH_ROWS))

    while rows := store.run(read):
        yield rows
        if reverse:
            stop = rows[-1][0]
        else:
            start = rows[-1][0] + b"\x00"


def for_each_row(
    store: Store,
    space: int,
    work: Callable[[Transaction, bytes, bytes, int], None],
    start: bytes = b"",
    stop: bytes | None = None,
    reverse: bool = False,
) -> None:
    """Calls `work` with a transaction, and each row's key, body and size."""

    def body(rows: list[Row], txn: Transaction) -> None:
        for row in rows:
            work(txn, *row)

    for rows in in_batches(store, space, start, stop, reverse):
        store.run(partial(body, rows))


def delete_before(store: Store, space: int, stop: bytes) -> None:
    """Deletes the rows before a key. If there are none, it leaves nothing to commit."""
    if store.run(lambda txn: any(txn.scan(space, stop=stop, limit=1))):
        store.run(lambda txn: txn.delete_range(space, stop=stop))
