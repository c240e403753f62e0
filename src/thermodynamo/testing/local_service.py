"""Answers a test's requests in process: thread-safe, on a clock that each call advances."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import wraps
from math import ceil
from pathlib import Path
from random import Random
from typing import Any, TypeVar, cast
from urllib.parse import quote
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec import json

from thermodynamo.capacity.settings import Settings
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.faults.rules import missing_table_warning
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.errors import NotFoundError, ThermodynamoError
from thermodynamo.files.declared import DeclaredTrigger, triggers_of
from thermodynamo.quantities.durations import SECOND_US, format_duration
from thermodynamo.quantities.numbers import counted
from thermodynamo.store.memory import MemoryStore
from thermodynamo.testing import harsh, run_options
from thermodynamo.testing.missed_regions import MissedRegions
from thermodynamo.testing.request_checks import CallList, RequestWatcher
from thermodynamo.testing.usage import Totals, UsageCounter, throttling
from thermodynamo.wire.messages import Reply, Request, SendReply, SlowReply
from thermodynamo.wire.service import Service

_Method = TypeVar("_Method", bound=Callable[..., Any])
# Calls a function, or a method of the database by its name, in the parent process.
Parent = Callable[[str | Callable[..., Any], tuple[Any, ...]], Any]

_services: "WeakValueDictionary[int, LocalService]" = WeakValueDictionary()


def open_services() -> list["LocalService"]:
    # `valuerefs` is a copy, so another thread may open a database meanwhile.
    return [service for each in _services.valuerefs() if (service := each())]


def _on_database(method: _Method) -> _Method:
    """Runs a method under the lock, and in a forked child has the parent run it."""

    @wraps(method)
    def run(service: "LocalService", *args: Any) -> Any:
        if service.parent is not None:
            return service.parent(method.__name__, args)
        with service.lock:
            return method(service, *args)

    return cast(_Method, run)


class LocalService(Service):
    def __init__(self, settings: Settings) -> None:
        db = Engine(MemoryStore(), settings)
        # A store in memory has nothing to commit, so no answer is ever held.
        super().__init__(db, Clock(0, db.timeline), lambda _: None)
        self.lock = threading.RLock()
        self._usage = UsageCounter(db)
        self._missed_regions = MissedRegions(db)
        self._watcher = RequestWatcher(db.requests)
        if record := run_options.current.record:
            record(db)
        self.jitter = Random(0)  # For the SDK's back-off, so that a run repeats.
        self.client_state = WeakKeyDictionary[object, dict[str, Any]]()
        self.declared_triggers: dict[str, DeclaredTrigger] = {}  # By TABLE/NAME.
        self.closed = False
        self.url: str | None = None  # If it is served on a port.
        self.parent: Parent | None = None
        # Threads that are older than the database and have not called it. They are not the test's,
        # so their sleeps do not move the clock.
        self.bystanders = set(threading.enumerate()) - {threading.current_thread()}
        db.catch_up(self.clock.now_us())
        _services[id(self)] = self

    def close(self) -> None:
        self.closed = True
        _services.pop(id(self), None)

    def defer_to(self, parent: Parent) -> None:
        """In a forked child, sends all later calls to the parent's database, not to this copy."""
        self.parent = parent
        self.lock = threading.RLock()
        self.client_state = WeakKeyDictionary()

    def handle(self, request: Request, send: SendReply, is_loaded: bool = False) -> None:
        with self.lock:
            super().handle(request, send, is_loaded)
            if self.db.catalog.jobs.due_us <= self.db.timeline.now_us:
                self.db.catch_up(0)  # The test's next call may be to moto, for what a job sends it.
            if request.method == b"POST" and not request.path.startswith(b"/_thermo/"):
                self.clock.advance(self.db.settings.client_latency_us, self.db.timeline)

    def commit(self) -> None:
        with self.lock:
            super().commit()

    @_on_database
    def call(self, request: Request, call_site: str | None = None) -> Reply:
        if self.closed:
            raise ThermodynamoError("This client's database is closed.")
        replies: list[Reply] = []
        self.db.requests.call_site = call_site
        try:
            self.handle(request, lambda _, reply: replies.append(reply))
        finally:
            self.db.requests.call_site = None
        return replies[0].finish() if isinstance(replies[0], SlowReply) else replies[0]

    def control(self, method: str, *steps: str, body: object = None) -> dict[str, Any]:
        for step in steps:
            if not isinstance(step, str):
                raise ThermodynamoError(f"Give a table or an index by its name, not as {step!r}.")
        path = "/_thermo/" + "/".join(quote(step, "") for step in steps)
        reply = self.call(Request(method.encode(), path.encode(), {}, json.encode(body or {})))
        answer: dict[str, Any] = json.decode(reply.body)
        if reply.status != 200:
            kind = NotFoundError if reply.status == 404 else ThermodynamoError
            raise kind(answer.get("error") or answer)
        return answer

    @_on_database
    def now_us(self) -> int:
        """The time, with the background work caught up to it."""
        return self.db.catch_up(self.clock.now_us())

    @_on_database
    def move_to(self, time_us: int) -> int:
        self.clock.advance(max(0, time_us - self.clock.now_us()), self.db.timeline)
        return self.now_us()

    @_on_database
    def wait(self, seconds: float) -> None:
        self.move_to(self.clock.now_us() + ceil(seconds * SECOND_US))

    @_on_database
    def create_tables(
        self, template: Path, variables: Mapping[str, str], region: str | None = None
    ) -> list[str]:
        """Creates those of a template's tables that are missing, and returns their ids.

        Without a region, every region sees them.
        """
        from thermodynamo.files.creation import create_if_missing
        from thermodynamo.files.templates import read_templates

        created = []
        for table in read_templates([template], variables):
            if create_if_missing(self.db, table, self.now_us(), region):
                made = self.db.catalog.named(f"{table.name}@{region}" if region else table.name)
                created += [each.id for each in made.members()] if made else []
            self.declared_triggers |= triggers_of([table])
            for note in table.notes:
                logging.getLogger("thermodynamo").warning("%s", note)
        return created

    @_on_database
    def drop_tables(self, names: Iterable[str]) -> None:
        for name in names:
            if table := self.db.catalog.named(name):
                self.db.catalog.drop(table)

    @_on_database
    def streams(self) -> dict[str, str | None]:
        """The ARN of each table's stream, or None if it has none, by the table's id."""
        return {
            name: table.stream.arn if table.stream else None
            for name, table in self.db.catalog.tables.items()
        }

    @_on_database
    def usage(self) -> Totals:
        return self._usage.totals()

    @_on_database
    def begin_block(self) -> tuple[int, Totals]:
        """Starts to gather requests. Returns a number for `end_block`, and the totals so far."""
        return self._watcher.begin_block(), self.usage()

    @_on_database
    def end_block(
        self, number: int
    ) -> tuple[Totals, list[tuple[int, LoggedRequest]], dict[str, str]]:
        return self.usage(), self._watcher.end_block(number), dict(self._usage.ids)

    @_on_database
    def scans(self) -> CallList:
        return deepcopy(self._watcher.scans)

    @_on_database
    def forget_scans(self) -> None:
        self._watcher.scans = CallList()

    @_on_database
    def stray_faults(self) -> list[str]:
        """A sentence on each fault whose table has never existed."""
        tables, former = self.db.catalog.tables.values(), self._usage.ids
        warnings = (missing_table_warning(each, tables, former) for each in self.db.faults.active)
        return [each for each in warnings if each]

    @_on_database
    def report(self) -> list[str]:
        """Lines on throttles, backlogs, tables sought in the wrong region and stray faults."""
        now_us = self.now_us()
        lines = throttling(self.usage())
        for table in self.db.catalog.tables.values():
            if table.replica and (table.replica.record.paused or table.replica.backlog.entries):
                behind = counted(table.replica.backlog.entries, "write")
                paused = ", and is paused" if table.replica.record.paused else ""
                lines.append(f"{table.name} in {table.region} is behind by {behind}{paused}")
            for index in table.global_indexes():
                backlog = index.backlog
                if backlog.entries:
                    lag = format_duration(backlog.lag_us(now_us) / SECOND_US)
                    entries = counted(backlog.entries, "entry", "entries")
                    lines.append(
                        f"{table.id}/{index.name} is behind by {entries} "
                        f"and {lag}{', and is paused' if backlog.paused else ''}"
                    )
        lines += self._missed_regions.report()
        return lines + self.stray_faults() + harsh.report(self.db)
