"""Tells the keeper what this router has done.

A write is noted in its own transaction. What only moves buckets and counters is gathered and sent
many times a second, so a router that is killed loses no more than a moment's charges.
"""

from collections.abc import Callable
from threading import Lock

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.indexes.index_queue import write_entry
from thermodynamo.engine.items.writes import Change
from thermodynamo.engine.metrics.history import History
from thermodynamo.engine.metrics.names import Key
from thermodynamo.engine.requests.relay import Place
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

    def settle(self) -> None:
        link, unread = self._own_link(), self.unread
        if journal.has_notes(link) and calls.ask(link, calls.NOTHING).status:
            raise StoreError("The journal cannot be read. See the routers' logs.")
        self.unread = max(0, self.unread - unread)

    @property
    def is_far_ahead(self) -> bool:
        return self.unread > _MOST_UNREAD


class TableRelay:
    def __init__(self, reporter: Reporter, space: int) -> None:
        self._reporter = reporter
        self._space = space
        self._gather = reporter.gathered.append
        self.settle = reporter.settle

    def written(self, txn: Transaction, change: Change, now_us: int) -> None:
        assert isinstance(txn, ConcurrentTransaction)
        for entry in change.entries:
            if isinstance(entry.index, LocalIndex):
                write_entry(txn, entry.index.space, entry.key.row, entry.body, entry.size_bytes)
        old, new = ((v.body, v.size_bytes) if v else None for v in (change.old, change.new))
        spaces = [index.space for index in change.table.local_indexes()]
        note = notes.Written(now_us, self._space, *change.key, change.units, old, new, spaces)
        txn.write(journal.ADD, (notes.encode([note]),))
        self._reporter.unread += 1

    def unwritten(self, change: Change, refusals: list[Throttle], now_us: int) -> None:
        entries = [(each.index.name, *each.key, each.units) for each in change.entries]
        limits = _limits(refusals)
        self._gather(
            notes.Unwritten(now_us, self._space, *change.key, change.units, entries, limits)
        )

    def read_asked(
        self,
        resource: Resource,
        partition: Partition,
        place: Place,
        units: float,
        refusals: list[Throttle],
        now_us: int,
    ) -> None:
        where = (self._space, resource.index_name, partition.start)
        self._gather(notes.ReadAsked(now_us, *where, place, units, _limits(refusals)))

    def read_charged(
        self, resource: Resource, partition: Partition, units: float, consistent: bool, now_us: int
    ) -> None:
        where = (self._space, resource.index_name, partition.start)
        self._gather(notes.ReadCharged(now_us, *where, units, consistent))


def _limits(refusals: list[Throttle]) -> list[notes.Limit]:
    return [(each.resource.index_name, each.partition.start, each.cause) for each in refusals]
