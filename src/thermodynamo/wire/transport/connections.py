"""The limits on all of a server's connections together: their number, idle time and memory.

Past a limit, the connection that takes most is closed, so that a modest client is still served.
"""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

from thermodynamo.items.errors import ApiError

MAX_CONNECTIONS = 2048
MAX_HELD_BYTES = 256 * 1024 * 1024  # Of requests that are not yet begun, and unread answers.
MAX_WORKING_BYTES = 128 * 1024 * 1024  # Of decoded requests, past which large ones wait.
_MOST_LEAVING = 64
_OTHER_FILES = 192  # Kept free for the store, and for connections that are leaving.
_STALE_S = 2  # At least one whole second, wherever the ticks fall.


class ServiceUnavailable(ApiError):
    status = 503


class TrackedConnection(Protocol):
    """What `Connections` needs of each connection."""

    quiet_s: int

    @property
    def in_flight(self) -> bool: ...

    def tick(self) -> None:
        """Called each second, so that the connection can time out."""

    def give_way(self, error: ApiError) -> None:
        """Ends the connection, with this error if it can be sent, and frees its memory."""

    def abort(self) -> None: ...

    def close(self) -> None: ...


class Connections:
    """A server's open connections, and the memory that each holds."""

    def __init__(self, most: int = MAX_CONNECTIONS, most_bytes: int = MAX_HELD_BYTES) -> None:
        self._most = _room_for(most)
        self._most_bytes = most_bytes
        self._live: set[TrackedConnection] = set()
        self._leaving: dict[TrackedConnection, None] = {}  # Sent an error. Oldest first.
        self._held: dict[TrackedConnection, int] = {}
        self._waiting: list[Callable[[], None]] = []
        self.held_bytes = self.working_bytes = 0

    def __iter__(self) -> Iterator[TrackedConnection]:
        return iter([*self._live, *self._leaving])

    def __len__(self) -> int:
        return len(self._live) + len(self._leaving)

    def admit(self, connection: TrackedConnection) -> None:
        if len(self._live) >= self._most:
            quietest = max(self._live, key=lambda each: each.quiet_s)
            if quietest.quiet_s < _STALE_S:
                connection.give_way(
                    ServiceUnavailable(f"The server has its limit of {self._most} connections")
                )
                return
            quietest.abort()
        self._live.add(connection)

    def see_off(self, connection: TrackedConnection) -> None:
        self._live.discard(connection)
        self._leaving[connection] = None
        if len(self._leaving) > _MOST_LEAVING:
            next(iter(self._leaving)).abort()

    def remove(self, connection: TrackedConnection) -> None:
        self._live.discard(connection)
        self._leaving.pop(connection, None)
        self.held_bytes -= self._held.pop(connection, 0)

    def hold(self, connection: TrackedConnection, size_bytes: int) -> None:
        """Records how many bytes a connection now holds. Over the limit, the largest is closed."""
        self.held_bytes += size_bytes - self._held.get(connection, 0)
        if not size_bytes:
            self._held.pop(connection, None)
            return
        self._held[connection] = size_bytes
        while self.held_bytes > self._most_bytes:
            # Of equals the newest goes, so that the others get to finish.
            largest = max(reversed(self._held), key=self._held.__getitem__)
            self.held_bytes -= self._held.pop(largest)
            largest.give_way(
                ServiceUnavailable(
                    f"Requests in progress hold the limit of {self._most_bytes} bytes"
                )
            )

    def after_work(self, action: Callable[[], None]) -> None:
        self._waiting.append(action)

    def end_work(self, size_bytes: int) -> None:
        self.working_bytes -= size_bytes
        if self._waiting and self.working_bytes <= MAX_WORKING_BYTES:
            for action in self._waiting:
                asyncio.get_running_loop().call_soon(action)
            self._waiting.clear()

    def tick(self) -> None:
        """Call it each second. Timeouts count ticks, so a busy server's delays harm no client."""
        for connection in self:
            connection.tick()


def _room_for(connections: int) -> int:
    """Raises the limit on open files, which is often 1,024 or less, as far as is needed."""
    if sys.platform == "win32":
        return connections
    import resource

    wanted = connections + _OTHER_FILES
    soft, hard = (
        wanted if limit == resource.RLIM_INFINITY else min(limit, wanted)
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < hard:
        with suppress(OSError, ValueError):
            ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, ceiling))
            soft = hard
    return min(connections, max(soft - _OTHER_FILES, soft // 4))
