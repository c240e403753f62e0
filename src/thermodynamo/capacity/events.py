"""What has happened to a table's capacity, and why. Events are part of the stored format."""

from collections import deque
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

_MAX_EVENTS = 200

EventKind = Literal[
    "split",
    "split-refused",
    "isolation",
    "scaling",
    "scaling-refused",
    "scheduled-action",
    "back-pressure-on",
    "back-pressure-off",
]


class Event(Struct, frozen=True, omit_defaults=True):
    time_us: int
    kind: EventKind
    index: str | None  # None for the table itself.
    cause: str  # A sentence. It never holds a key, which is the user's text.
    partition: str | None = None
    key: bytes | None = None  # A row key that begins with the partition key concerned.


class Outbox:
    """A table's latest events, and flags that tell its owner to save it or to reschedule it."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = deque(events, _MAX_EVENTS)
        self.unsaved = True  # Its events or agendas have changed. The owner clears this.
        self.rescheduled = False  # It may have work sooner than it had. The owner clears this.
        self._unread: list[Event] | None = None

    def add(self, event: Event) -> None:
        self.events.append(event)
        self.unsaved = True
        if self._unread is not None:
            self._unread.append(event)

    def take(self) -> list[Event]:
        """Every event since the last call, however many. The first call returns none."""
        unread, self._unread = self._unread, []
        return unread or []
