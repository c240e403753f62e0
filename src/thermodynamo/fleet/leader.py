"""The thread in each router that tries to be the leader, and does the leader's work while it is.

A round of that work is one transaction on one snapshot: it empties the journal, answers calls, and
catches up. So the items that it sees are exactly those whose entries it has read. It all goes over
the connection that holds the leader's lock, so a leader that has lost the lock can write nothing.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Event, Thread
from time import monotonic
from uuid import UUID

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.records import CATALOG_SPACE, TimelineRecord
from thermodynamo.errors import StoreError
from thermodynamo.fleet import calls, cluster_state, journal, queues
from thermodynamo.fleet.failures import Failures
from thermodynamo.fleet.replay import replay
from thermodynamo.store.postgres import schema
from thermodynamo.store.postgres.link import Address, ConflictError, Link
from thermodynamo.store.postgres.serial import SerialStore
from thermodynamo.wire.messages import CONTROL_PREFIX, Reply, Request, SlowReply
from thermodynamo.wire.service import Service

_BUSY_S, _IDLE_S = 0.025, 0.25
_TIDY_S = 5


class Leader:
    def __init__(self, address: Address, settings: Settings, speed: int) -> None:
        self._settings = settings
        self._speed = speed
        self._link = Link(address)
        self._store = SerialStore(self._link)
        self._clock = cluster_state.ToldClock(speed, TimelineRecord())
        self._db: Engine | None = None  # While this router is the leader.
        self._is_stale = False  # Whether the model has moved in a round that was undone.
        self._met_conflict = False
        self._calls: list[tuple[UUID, Request]] = []
        self._slow: dict[UUID, Future[Reply]] = {}  # Calls whose replies are being worked out.
        self._tidied = self._announced = False
        self._tidy_s = 0.0
        self._failures = Failures()
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="leader", daemon=True)

    def start(self, prepare: Callable[[Engine, int], None]) -> None:
        """Joins the fleet. If there is none yet, `prepare` is given the database first."""
        link = self._link
        schema.prepare(link)
        link.execute(f"SELECT pg_advisory_lock({schema.SETUP_LOCK})")
        if link.value(f"SELECT pg_try_advisory_lock({schema.MEMBER_LOCK})"):
            link.execute(f"SELECT pg_advisory_lock({schema.LEADER_LOCK})")
            self._store.begin(alone=True)
            link.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # To read a seed.
            db = Engine(self._store, self._settings)
            db.catalog.on_save = queues.publish
            replay(db, journal.take(link))
            cluster_state.initialize(link, self._settings, self._speed, db.timeline)
            prepare(db, cluster_state.read(link).now_us)
            db.commit()
        else:
            cluster_state.check_joins(link, self._settings, self._speed)
        self._join()
        for lock in (schema.MEMBER_LOCK, schema.SETUP_LOCK):
            link.execute(f"SELECT pg_advisory_unlock({lock})")
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._link.close()

    def _join(self) -> None:
        # A leader that freezes loses its connection, and with that its lock.
        self._link.execute(
            f"SELECT pg_advisory_lock_shared({schema.MEMBER_LOCK}); "
            "SET idle_session_timeout = '10s'"
        )

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._take_turn()
                self._failures.clear()
            except ConflictError:
                self._undo()
                self._met_conflict = True
            except Exception as error:
                self._undo()
                self._report(error)
                self._stopping.wait(_IDLE_S)

    def _take_turn(self) -> None:
        link = self._link
        if not link.is_open:
            self._db = None
            self._join()
        if self._db is None:
            if not link.value(f"SELECT pg_try_advisory_lock({schema.LEADER_LOCK})"):
                self._stopping.wait(_IDLE_S)
                return
            link.execute(f"LISTEN {calls.LEADER_CHANNEL}")
            self._db, self._announced = Engine(self._store, self._settings), False
            self._store.commit()
        elif self._is_stale:
            self._db.reload()
            self._store.commit()
        self._is_stale = False
        was_busy = self._lead(self._db)
        self._tidied &= not was_busy
        if not self._tidied and monotonic() > self._tidy_s:
            calls.forget_abandoned(link)
            link.execute("VACUUM (SKIP_LOCKED) journal, calls")  # Both are read from end to end.
            self._tidied, self._tidy_s = True, monotonic() + _TIDY_S
        if not self._calls:
            link.wait(_BUSY_S if was_busy or self._slow else _IDLE_S)

    def _lead(self, db: Engine) -> bool:
        """Reads the journal, answers calls and catches up. Returns whether there was work."""
        link, store = self._link, self._store
        db.catalog.on_save, db.in_fleet = queues.publish, True
        store.begin(alone=self._met_conflict)
        was, ahead_us = cluster_state.read(link), db.timeline.ahead_us
        for number in [number for number, reply in self._slow.items() if reply.done()]:
            calls.answer(link, number, self._slow.pop(number).result())
        self._calls = calls.waiting(link, list(self._slow))
        had_entries = journal.has_entries(link)
        replay(db, journal.take(link) if had_entries else ())
        self._clock.tell(max(was.now_us, db.timeline.now_us))
        service = Service(db, self._clock, lambda _commit: None)
        steered = False
        for number, request in self._calls:
            reply = service.answer(request) if request.method else Reply(0, b"")
            if isinstance(reply, SlowReply):
                self._slow[number] = reply.start()
            else:
                calls.answer(link, number, reply)
            steered |= request.method != b"GET" and request.path.startswith(CONTROL_PREFIX)
        db.catch_up(self._clock.now_us())
        was_busy = had_entries or store.uncommitted
        leader_only = bool(db.faults.active or self._settings.stale_reads_us)
        changed = CATALOG_SPACE in store.written_spaces or leader_only != was.leader_only
        if steered or changed or not self._announced:
            cluster_state.announce(link, db.timeline.ahead_us - ahead_us, leader_only)
        db.commit()
        self._met_conflict, self._announced = False, True
        return was_busy or bool(self._calls)

    def _undo(self) -> None:
        self._store.abandon()
        self._is_stale = True

    def _report(self, error: Exception) -> None:
        """Logs an error once, and fails the calls that met it, so that none blocks the rest."""
        reply = self._failures.report(error)
        failed, self._calls = self._calls, []
        if self._link.is_open:
            with suppress(StoreError):
                for number, _ in failed:
                    calls.answer(self._link, number, reply)
