"""Tells the leader what this router has done.

A write's journal entry goes in its own transaction. Reads, throttles and metrics are gathered and
sent many times a second, so a router that is killed loses no more than a moment's charges.
"""

from collections.abc import Callable, Sequence
from secrets import randbits
from threading import Lock

from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.indexes.index_queue import write_entry
from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.metrics.names import MetricKey
from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.record import ItemChange, RequestRecord
from thermodynamo.engine.requests.summary import summarize
from thermodynamo.engine.tables.table import LocalIndex
from thermodynamo.errors import StoreError
from thermodynamo.fleet import calls, journal
from thermodynamo.fleet.journal_entries import (
    Answered,
    JournalEntry,
    KeySample,
    LimitMet,
    MetricSample,
    ReadAsked,
    ReadCharged,
    Unwritten,
    Written,
    encode,
)
from thermodynamo.store import Transaction
from thermodynamo.store.postgres.concurrent import ConcurrentTransaction
from thermodynamo.store.postgres.link import Link

_MOST_UNREAD = 2000  # Writes, after which a router waits for the leader.


class Reporter(MetricHistory):
    """Adds a router's requests to the journal and, as its `MetricHistory`, their metrics."""

    def __init__(self, own_link: Callable[[], Link]) -> None:
        self.gathered: list[JournalEntry] = []
        self.unread = 0
        self._own_link = own_link
        self._sending = Lock()
        self._router, self._answered, self._shapes = randbits(63), 0, ActionShapes()

    def add(self, key: MetricKey, value: float, now_us: int) -> None:
        self.gathered.append(MetricSample(now_us, key, value))

    def add_key(self, rule: str, key: tuple[str, ...], value: float, now_us: int) -> None:
        self.gathered.append(KeySample(now_us, rule, key, value))

    def send(self) -> None:
        """Adds the gathered entries to the journal. Do not hold the engine's lock: it may wait."""
        with self._sending:
            batch = self.gathered[:]
            del self.gathered[: len(batch)]
            if batch:
                self._own_link().execute(journal.ADD, (encode(batch),))

    def wait_for_leader(self) -> None:
        link, unread = self._own_link(), self.unread
        if journal.has_entries(link) and calls.ask(link, calls.NOTHING).status:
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
        written = Written(now_us, table.space, *change.key, change.units, old, new, spaces)
        txn.write(journal.ADD, (encode([written]),))
        self.unread += 1

    def add_request(self, record: RequestRecord) -> None:
        """Gathers a request for the log, its reads, and its writes that changed no item."""
        gather, now_us = self.gathered.append, record.time_us
        self._answered += 1
        gather(Answered(now_us, self._router, self._answered, *summarize(record, self._shapes)))
        for read in record.reads:
            where = (now_us, read.table.space, read.resource.index_name, read.partition.start)
            gather(ReadAsked(*where, read.key, read.units, _limits(read.throttles)))
            if read.charged:
                gather(ReadCharged(*where, read.units, read.consistent))
        for change in record.writes:
            if change.throttles or change.new is change.old:
                item = (now_us, change.table.space, *change.key)
                entries = [(each.index.name, *each.key, each.units) for each in change.entries]
                gather(Unwritten(*item, change.units, entries, _limits(change.throttles)))


def _limits(throttles: Sequence[Throttle]) -> list[LimitMet]:
    return [(each.resource.index_name, each.partition.start, each.cause) for each in throttles]
