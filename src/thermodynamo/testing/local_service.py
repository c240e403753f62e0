"""The server's service, made safe for threads, on a clock that each call moves."""

import threading
from math import ceil
from random import Random
from typing import Any
from urllib.parse import quote
from weakref import WeakKeyDictionary

from msgspec import json

from thermodynamo.capacity.settings import Settings
from thermodynamo.clock import Clock
from thermodynamo.engine.database import Database
from thermodynamo.errors import NotFoundError, ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.store.memory import MemoryStore
from thermodynamo.testing.usage import Meter
from thermodynamo.wire.messages import Reply, Request, Sender
from thermodynamo.wire.service import Service


class LocalService(Service):
    def __init__(self, settings: Settings) -> None:
        db = Database(MemoryStore(), settings)
        # A store in memory has nothing to commit, so no answer is ever held.
        super().__init__(db, Clock(0, db.timeline), lambda _: None)
        self.lock = threading.RLock()
        self.meter = Meter(db)
        self.jitter = Random(0)  # For the SDK's back-off, so that a run repeats.
        self.sdk_memory = WeakKeyDictionary[object, dict[str, Any]]()
        self.closed = False
        db.catch_up(self.clock.now_us())

    def handle(self, request: Request, send: Sender) -> None:
        with self.lock:
            if request.headers.get(b"x-amz-target", b"").endswith((b"DeleteTable", b"UpdateTable")):
                self.meter.note_resources()
            super().handle(request, send)
            if request.method == b"POST" and not request.path.startswith(b"/_thermo/"):
                self.clock.advance(self.db.settings.client_latency_us, self.db.timeline)

    def commit(self) -> None:
        with self.lock:
            super().commit()

    def call(self, request: Request) -> Reply:
        if self.closed:
            raise ThermodynamoError("This client's database is closed.")
        replies: list[Reply] = []
        self.handle(request, lambda _, reply: replies.append(reply))
        return replies[0]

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

    def now_us(self) -> int:
        """The time, with the background work caught up to it."""
        with self.lock:
            return self.db.catch_up(self.clock.now_us())

    def move_to(self, time_us: int) -> int:
        with self.lock:
            self.clock.advance(max(0, time_us - self.clock.now_us()), self.db.timeline)
            return self.now_us()

    def wait(self, seconds: float) -> None:
        with self.lock:
            self.move_to(self.clock.now_us() + ceil(seconds * SECOND_US))
