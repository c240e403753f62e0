"""`thermodynamo.Database`: a database in this process, and all that a test can ask of it."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from inspect import signature
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from thermodynamo.capacity.settings import read_settings
from thermodynamo.engine.arns import REGION
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US, format_duration, parse_duration_us
from thermodynamo.testing import routing
from thermodynamo.testing.local_service import LocalService
from thermodynamo.testing.streams import Handler, Handlers
from thermodynamo.testing.usage import Usage, throttling
from thermodynamo.triggers.trigger import Options, Trigger

_File = str | PathLike[str]

_sdk_lock = threading.Lock()  # Neither hooking nor a session is safe for threads.


@cache
def _hook_sdks() -> None:
    try:
        from thermodynamo.testing import sdk_calls, sdk_memory, sdk_waits
    except ModuleNotFoundError as error:
        raise ThermodynamoError(f"{error}. Run: pip install boto3") from None
    sdk_calls.install()
    sdk_memory.install()
    sdk_waits.install()


@cache
def _session() -> Any:
    """One for all databases, since a session takes longer to load a model than a test to run."""
    import boto3

    from thermodynamo.testing.sdk_calls import KEY

    return boto3.Session(KEY, KEY, region_name=REGION)


def check_options(taker: Callable[..., object], options: Mapping[str, object]) -> None:
    known = signature(taker).parameters
    for name in options:
        if name not in known:
            raise ThermodynamoError(f"There is no option {name!r}. There are: {', '.join(known)}.")


class VirtualClock:
    """Starts at the present. Calls, the SDK's waits and `advance` move it, and nothing else."""

    def __init__(self, service: LocalService, handlers: Handlers) -> None:
        self._service = service
        self._handlers = handlers

    def time(self) -> float:
        """As `time.time()` gives it."""
        return self._service.now_us() / SECOND_US

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)

    def advance(self, by: float | str | timedelta = 0) -> None:
        """By seconds, or the like of "10m". Background work and stream handlers catch up."""
        __tracebackhide__ = True
        if isinstance(by, str):
            by_us = parse_duration_us(by)
        else:
            seconds = by.total_seconds() if isinstance(by, timedelta) else by
            if (
                not isinstance(seconds, int | float | Decimal)
                or not isfinite(seconds)
                or seconds < 0
            ):
                raise ThermodynamoError(f"The clock cannot be advanced by {by!r}.")
            by_us = round(seconds * SECOND_US)
        self._handlers.run_until(self._service.now_us() + by_us)


class Database:
    """An empty database in memory, on a virtual clock. Its own clients reach it with no socket."""

    def __init__(
        self,
        *,
        settings: Mapping[str, object] | None = None,
        capacity: Literal["real", "off"] = "real",
        tables: _File | Iterable[_File] = (),
        variables: Mapping[str, str] | None = None,
    ) -> None:
        if capacity not in ("real", "off"):
            raise ThermodynamoError(f'capacity is "real" or "off", not {capacity!r}.')
        with _sdk_lock:
            _hook_sdks()
        self._service = LocalService(read_settings(settings or {}, enforced=capacity == "real"))
        self._handlers = Handlers(self._service)
        self._cleanup = ExitStack()
        self._url: str | None = None
        self.clock = VirtualClock(self._service, self._handlers)
        for path in [tables] if isinstance(tables, str | PathLike) else tables:
            self.create_tables(path, variables)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()
        self._service.closed = True

    def client(self, service: str = "dynamodb", **options: Any) -> Any:
        """A boto3 client that reaches this database only. The options are `boto3.client`'s."""
        if service not in routing.SERVICES:
            raise ThermodynamoError(
                f"The services are {', '.join(routing.SERVICES)}, not {service!r}."
            )
        routing.answering.set(self._service)
        with _sdk_lock:
            client = _session().client(service, **options)
        routing.bind(client, self._service)
        return client

    def resource(self, **options: Any) -> Any:
        routing.answering.set(self._service)
        with _sdk_lock:
            resource = _session().resource("dynamodb", **options)
        routing.bind(resource.meta.client, self._service)
        return resource

    def create_tables(self, template: _File, variables: Mapping[str, str] | None = None) -> None:
        """Creates those of a template's tables that are missing."""
        from thermodynamo.files.creation import create_if_missing
        from thermodynamo.files.templates import read_tables

        for table in read_tables(Path(template), variables or {}):
            with self._service.lock:
                create_if_missing(self._service.db, table, self._service.now_us())
            for note in table.notes:
                logging.getLogger("thermodynamo").warning("%s", note)

    @contextmanager
    def intercepting(self) -> Iterator[Self]:
        """Takes the calls of every client in the process, for the length of a block."""
        with routing.routed_to(self._service):
            yield self

    def serve(self) -> str:
        """Answers on a loopback port as well, until it is closed. Returns the URL."""
        if self._url is None:
            from thermodynamo.testing.endpoint import serving

            self._url = self._cleanup.enter_context(serving(self._service))
        return self._url

    def state(self, table: str) -> dict[str, Any]:
        return self._service.control("GET", "tables", table)

    def findings(self, table: str) -> list[dict[str, Any]]:
        return list(self._service.control("GET", "tables", table, "findings")["findings"])

    def pause_index(self, table: str, index: str) -> None:
        self._service.control("POST", "tables", table, "indexes", index, "pause")

    def resume_index(self, table: str, index: str) -> None:
        self._service.control("POST", "tables", table, "indexes", index, "resume")

    def drain_index(self, table: str, index: str) -> None:
        self._service.control("POST", "tables", table, "indexes", index, "drain")

    def fail(self, error: str | None = None, **which: object) -> None:
        """Fails or slows requests. The keywords are the control API's, such as `count`."""
        self._service.control("POST", "faults", body={"error": error, **which})

    def clear_faults(self) -> None:
        self._service.control("DELETE", "faults")

    def on_stream(self, table: str, handler: Handler, **options: Any) -> Trigger:
        """Calls a Lambda handler with the table's changes whenever the clock is advanced."""
        check_options(Options, options)
        return self._handlers.add(table, handler, Options(**options))

    @contextmanager
    def usage(self) -> Iterator[Usage]:
        """The units that a block consumes, and its throttles."""
        usage, service = Usage(), self._service
        with service.lock:
            before = service.meter.read()
        try:
            yield usage
        finally:
            with service.lock:
                usage.settle(before, service.meter.read())

    def assert_not_throttled(self) -> None:
        """Fails if capacity throttled any request, even one that the SDK retried with success."""
        __tracebackhide__ = True
        with self._service.lock:
            if lines := throttling(self._service.meter.read()):
                raise AssertionError("\n".join(lines))

    def report(self) -> str:
        """What may explain a failure: throttles, indexes behind, handlers that failed. Or ""."""
        with self._service.lock:
            now_us = self._service.now_us()
            lines = throttling(self._service.meter.read())
            for table in self._service.db.catalog.tables.values():
                for index in table.global_indexes():
                    backlog = index.backlog
                    if backlog.entries:
                        lag = format_duration(backlog.lag_us(now_us) / SECOND_US)
                        noun = "entry" if backlog.entries == 1 else "entries"
                        lines.append(
                            f"{table.name}/{index.name} is behind by {backlog.entries:,} {noun} "
                            f"and {lag}{', and is paused' if backlog.paused else ''}"
                        )
            return "\n".join([*lines, *self._handlers.report()])
