"""Tells the keeper what this router has done.

A write is noted in its own transaction. What only moves buckets and counters is gathered and sent
many times a second, so a router that is killed loses no more than a moment's charges.
"""

from collections.abc import Callable, Sequence
from threading import Lock

from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.indexes.index_queue import write_entry
from thermodynamo.engine.metrics.history import History
from thermodynamo.engine.metrics.names import Key
from thermodynamo.engine.requests.record import ItemChange, RequestRecord
from thermodynamo.engine.tables.table import LocalIndex
from thermodynamo.errors import StoreError
from thermodynamo.fleet import calls, journal
from thermodynamo.fleet import journal_entries as notes
from thermodynamo.store import Transaction
from thermodynamo.store.postgres.concurrent import ConcurrentTransaction
from thermodynamo.store.postgres.link import Link

_MOST_UNREAD = 2000  # Writes, after which a router waits for the keeper.


class Reporter(History):
    """As a `History`, it passes on the samples of the metrics too."""

    def __init__(self, own_link: Callable[[], Link]) -> None:
        self.gathered: list[notes.Note] = []
        self.unread = 0
        self._own_link = own_link
        self._sending = Lock()

    def add(self, key: Key, value: float, now_us: int) -> None:
        self.gathered.append(notes.Sample(now_us, key, value))

    def send(self) -> None:
        """Call it while others may run: it waits for a sending that is under way."""
        with self._sending:
            batch = self.gathered[:]
            del self.gathered[: len(batch)]
            if batch:
                self._own_link().execute(journal.ADD, (notes.encode(batch),))

    def wait_for_leader(self) -> None:
        link, unread = self._own_link(), self.unread
        if journal.has_notes(link) and calls.ask(link, calls.NOTHING).status:
            raise StoreError("The journal cannot be read. See the routers' logs.")
        self.unread = max(0, self.unread - unread)

    @property
    def is_far_ahead(self) -> bool:
        return self.unread > _MOST_UNREAD

    def hand_over(self, txn: Transaction, change: ItemChange, now_us: int) -> None:
        assert isinstance(txn, ConcurrentTransaction)
        for entry in change.entries:
            if isinstance(entry.index, LocalIndex):
                write_entry(txn, entry.index.space, entry.key.row, entry.body, entry.size_bytes)
        old, new = ((v.body, v.size_bytes) if v else None for v in (change.old, change.new))
        table = change.table
        spaces = [index.space for index in table.local_indexes()]
        written = notes.Written(now_us, table.space, *change.key, change.units, old, new, spaces)
        txn.write(journal.ADD, (notes.encode([written]),))
        self.unread += 1

    def add_request(self, record: RequestRecord) -> None:
        """Gathers a request's reads, and those of its writes that changed no item."""
        gather, now_us = self.gathered.append, record.time_us
        for read in record.reads:
            where = (now_us, read.table.space, read.resource.index_name, read.partition.start)
            gather(notes.ReadAsked(*where, read.key, read.units, _limits(read.throttles)))
            if read.charged:
                gather(notes.ReadCharged(*where, read.units, read.consistent))
        for change in record.writes:
            if change.throttles or change.new is change.old:
                item = (now_us, change.table.space, *change.key)
                entries = [(each.index.name, *each.key, each.units) for each in change.entries]
                gather(notes.Unwritten(*item, change.units, entries, _limits(change.throttles)))


def _limits(throttles: Sequence[Throttle]) -> list[notes.Limit]:
    return [(each.resource.index_name, each.partition.start, each.cause) for each in throttles]
