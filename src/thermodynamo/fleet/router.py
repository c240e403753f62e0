"""Answers many requests at once, each on a thread with its own connection to PostgreSQL.

The engine is not made for threads, so they take turns at it, and give up their turn whenever they
wait for the database.
"""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.faults.rules import ON_ITEMS
from thermodynamo.engine.tables.records import TimelineRecord
from thermodynamo.errors import StoreError
from thermodynamo.fleet import calls, cluster_state
from thermodynamo.fleet.copy import DatabaseCopy
from thermodynamo.fleet.failures import Failures
from thermodynamo.fleet.reporter import Reporter
from thermodynamo.store.postgres.concurrent import ConcurrentStore
from thermodynamo.store.postgres.link import Address, Link, Record
from thermodynamo.wire.messages import Reply, Request, SendReply
from thermodynamo.wire.service import Service

_ITEM_THREADS, _CALL_THREADS = 12, 3
_REPORT_S = 0.05
_ON_ITEMS = {f"DynamoDB_20120810.{operation}".encode() for operation in ON_ITEMS}


class _YieldingLink(Link):
    """Lets other threads at the engine while its own waits."""

    def __init__(self, address: Address, turn: threading.Lock) -> None:
        super().__init__(address)
        self._turn = turn
        self._has_turn = False

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._turn:
            self._has_turn = True
            try:
                yield
            finally:
                self._has_turn = False

    @contextmanager
    def _aside(self) -> Iterator[None]:
        if self._has_turn:
            self._turn.release()
        try:
            yield
        finally:
            if self._has_turn:
                self._turn.acquire()

    def execute(self, statement: str, parameters: Sequence[object] | None = None) -> list[Record]:
        with self._aside():
            return super().execute(statement, parameters)

    def wait(self, seconds: float) -> None:
        with self._aside():
            super().wait(seconds)

    def roll_back(self) -> None:
        with self._aside():
            super().roll_back()


class Router:
    def __init__(self, address: Address, settings: Settings, speed: int) -> None:
        self._address = address
        self._turn = threading.Lock()
        self._own = threading.local()
        self._links: list[Link] = []
        self._failures = Failures()
        self._reporter = Reporter(self._link)
        self._db = DatabaseCopy(ConcurrentStore(self._link), settings, self._reporter)
        self._clock = cluster_state.ToldClock(speed, TimelineRecord())
        self._service = Service(self._db, self._clock, lambda _commit: None)
        # Apart, so that a busy leader holds up no request on items.
        self._item_threads = ThreadPoolExecutor(_ITEM_THREADS, "items")
        self._call_threads = ThreadPoolExecutor(_CALL_THREADS, "calls")
        self._stopping = threading.Event()
        self._reporting = threading.Thread(target=self._report, name="reporter", daemon=True)
        self._reporting.start()

    def commit(self) -> None:
        """Each request commits for itself, and the leader has its own thread."""

    def close(self) -> None:
        self._item_threads.shutdown(cancel_futures=True)
        self._call_threads.shutdown(cancel_futures=True)
        self._stopping.set()
        self._reporting.join()
        for link in self._links:
            link.close()

    def _link(self) -> _YieldingLink:
        link: _YieldingLink | None = getattr(self._own, "link", None)
        if link is None:
            link = self._own.link = _YieldingLink(self._address, self._turn)
            self._links.append(link)
        return link

    def _report(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_REPORT_S)
            with suppress(StoreError):  # The leader's thread logs what is wrong.
                self._reporter.send()

    def handle(self, request: Request, send: SendReply) -> None:
        on_items = request.method == b"POST" and request.headers.get(b"x-amz-target") in _ON_ITEMS
        on_items = on_items and request.path == b"/"
        threads = self._item_threads if on_items else self._call_threads
        future = asyncio.get_running_loop().run_in_executor(
            threads, self._answer, request, on_items
        )
        future.add_done_callback(lambda done: send(request, done.result()))

    def _answer(self, request: Request, on_items: bool) -> Reply:
        try:
            reply = self._attempt(request, on_items)
        except Exception as error:
            return self._failures.report(error)
        self._failures.clear()
        return reply

    def _attempt(self, request: Request, on_items: bool) -> Reply:
        link = self._link()
        now = self._cluster_state(link)
        if not on_items or now.leader_only:
            self._reporter.send()
            return calls.ask(link, request)
        if self._reporter.is_far_ahead:
            self._reporter.wait_for_leader()
        with link.turn():
            self._db.catalog.begin_request(now.version)
            self._clock.tell(now.now_us)
            return self._service.answer(request)

    def _cluster_state(self, link: Link) -> cluster_state.ClusterState:
        if link.is_open:
            with suppress(StoreError):  # The connection may have ended while it was idle.
                return cluster_state.read(link)
        return cluster_state.read(link)
