"""Goes on answering reads while the disk syncs a long job's work, which can take half a second.

Another thread does the waiting. Meanwhile nothing is written: all but reads of items wait their
turn. With no job under way the serving thread syncs, as handing over takes longer than most syncs.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.records import CATALOG_SPACE
from thermodynamo.errors import StoreError
from thermodynamo.store.sqlite import SqliteStore
from thermodynamo.wire.job_turns import AfterCommit, Later, Work
from thermodynamo.wire.messages import MAX_BODY_BYTES, Reply, Request, SendReply
from thermodynamo.wire.service import Service, failure_of

Aside = Callable[[Work, Work], None]  # Runs one function on another thread, then one on this.

_ITEM_READS = frozenset(
    b"DynamoDB_20120810." + operation
    for operation in (b"BatchGetItem", b"GetItem", b"Query", b"Scan", b"TransactGetItems")
)


class DiskService(Service):
    def __init__(
        self, db: Engine, clock: Clock, soon: Callable[[Work], object], later: Later, aside: Aside
    ) -> None:
        super().__init__(db, clock, soon, later)
        assert isinstance(db.store, SqliteStore)
        self._store = db.store
        self._aside = aside
        self._is_syncing = False
        self._may_read = False  # During this sync.
        self._put_off: deque[Work] = deque()
        # Reads that wait for a commit to begin. Handled before it, they would wait for its sync.
        self._next_reads: list[tuple[Request, SendReply]] = []
        self._unsynced: list[tuple[SendReply, Request, Reply]] = []  # Held until the sync ends.
        self._unsynced_bytes = 0

    def handle(self, request: Request, send: SendReply, is_loaded: bool = False) -> None:
        if self._is_syncing:
            self._read_or_put_off(request, send, is_loaded)
        elif self.db.catalog.jobs.by_key and self._store.uncommitted and _reads_items(request):
            if not (self._held or self._next_reads):
                self._soon(self.commit)
            self._next_reads.append((request, send))
        else:
            Service.handle(self, request, send, is_loaded)

    def _read_or_put_off(self, request: Request, send: SendReply, is_loaded: bool) -> None:
        has_room = self._unsynced_bytes <= MAX_BODY_BYTES
        may_read = self._may_read and has_room and not self._store.uncommitted
        if not (may_read and _reads_items(request) and self._read(request, send)):
            self._put_off.append(partial(Service.handle, self, request, send, is_loaded))

    def _read(self, request: Request, send: SendReply) -> bool:
        """Returns False if the store has failed. The request will meet that again, in its turn."""
        self._store.has_read_unsynced = False
        try:
            reply = self._attempt(request, self.db.move_time)
        except StoreError:
            return False
        if self._store.has_read_unsynced:
            self._unsynced.append((send, request, reply))
            self._unsynced_bytes += len(reply.body)
        else:
            send(request, reply)
        return True

    def when_free(self, work: Work) -> None:
        if self._is_syncing:
            self._put_off.append(work)
        else:
            work()

    def commit_then(self, then: AfterCommit, work: Work | None = None) -> None:
        if self._is_syncing:
            self._put_off.append(partial(self.commit_then, then, work))
        elif work or self.db.catalog.jobs.by_key or self._next_reads:
            self._go_on(partial(self._begin_commit, work), then)
        else:
            super().commit_then(then)

    def _begin_commit(self, work: Work | None) -> None:
        self._prepare_commit(work)
        self.db.checkpoint()
        self._store.begin_commit()
        self._unsynced, self._unsynced_bytes = self._held, self._held_bytes
        self._held, self._held_bytes = [], 0
        # A read also shows the tables' records, which it takes from memory.
        unsynced = self._store.unsynced
        self._may_read = unsynced is None or not unsynced.has_any(CATALOG_SPACE)

    def _go_on(self, step: Work, then: AfterCommit) -> None:
        """Takes a step of a commit, and then waits for the disk, or ends the commit."""
        self._is_syncing = False
        failure = failure_of(step, then)
        reads, self._next_reads = self._next_reads, []
        if failure is None and (sync := self._store.syncs.next):
            self._is_syncing = True
            self._aside(sync.wait, partial(self._go_on, self._store.resume_commit, then))
            for request, send in reads:
                self._read_or_put_off(request, send, False)
            return
        self._put_off.extendleft(partial(Service.handle, self, *each) for each in reads)
        self._held, self._unsynced = self._unsynced + self._held, []
        self._end_commit(failure, then)
        while self._put_off and not self._is_syncing:
            self._put_off.popleft()()


def _reads_items(request: Request) -> bool:
    return request.headers.get(b"x-amz-target") in _ITEM_READS and request.path == b"/"
