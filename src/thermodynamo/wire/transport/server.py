"""Listens, serves until told to stop, and keeps background work moving between requests."""

import asyncio
import errno
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from ipaddress import ip_address

from thermodynamo.errors import ThermodynamoError
from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.messages import Backend, worker
from thermodynamo.wire.transport.connections import Connections
from thermodynamo.wire.transport.http import Connection
from thermodynamo.wire.transport.turns import InTurns

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_TICK_S = 1.0
_GRACE_S = 5  # For the requests in flight at a stop. Docker kills after 10.
_GRACE_POLL_S = 0.01
_BACKLOG = 1024
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if loopback_only and not ip_address(address[0]).is_loopback:
            raise ThermodynamoError(
                f"On {host}, anyone who can reach this machine could read and change the data. "
                "Give --credentials FILE, or --no-auth to accept that, or leave --host out."
            )
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise ThermodynamoError(f"Cannot find the host {host!r}. Choose another --host.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = (
                f"Port {port} is already in use. Stop what is on it, or choose another --port."
            )
        else:
            problem = f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}."
        raise ThermodynamoError(problem) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def soon(work: Callable[[], None]) -> None:
    """Runs `work` after the requests that are being handled, and those that arrive meanwhile."""
    loop = asyncio.get_running_loop()
    loop.call_soon(loop.call_soon, loop.call_soon, work)  # One round more than `InTurns` waits.


def later(seconds: float, work: Callable[[], None]) -> None:
    asyncio.get_running_loop().call_later(seconds, work)


def aside(work: Callable[[], None], then: Callable[[], None]) -> None:
    """Runs `work` on another thread, and then `then` on this one, unless the server has stopped."""
    loop = asyncio.get_running_loop()

    def run() -> None:
        work()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(then)

    worker("disk").submit(run)


def serve(
    listener: socket.socket,
    backend: Backend,
    policy: BrowserPolicy,
    on_ready: Callable[[], None],
    beside: Callable[[], Coroutine[None, None, None]] | None = None,
) -> None:
    """Serves on the main thread until SIGINT or SIGTERM."""

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        on_ready()
        async with asyncio.TaskGroup() as group:
            task = group.create_task(beside()) if beside else None
            await serve_until(stop, listener, backend, policy)
            if task:
                task.cancel()
        for number in _STOP_SIGNALS:  # Another would find the loop closed, and the store not yet.
            signal.signal(number, signal.SIG_IGN)

    # Requests make many short-lived objects and almost no cycles, so look for those seldom.
    # But each look stops every client, so the frequent ones must have few objects to go through.
    gc.freeze()
    gc.set_threshold(5_000, 4, 200)
    run(main())


async def serve_until(
    stop: asyncio.Event, listener: socket.socket, backend: Backend, policy: BrowserPolicy
) -> None:
    live, backend = Connections(), InTurns(backend)
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(backend, policy, live), sock=listener, backlog=_BACKLOG
    )
    while not stop.is_set():
        try:
            await asyncio.wait_for(stop.wait(), _TICK_S)
        except TimeoutError:
            backend.commit()
            live.tick()
    server.close()
    for _ in range(round(_GRACE_S / _GRACE_POLL_S)):
        if not live:
            break
        await asyncio.sleep(_GRACE_POLL_S)  # First, so that what has already arrived is read.
        for connection in [each for each in live if not each.in_flight]:
            connection.close()  # It stays live until its answers have left.
    backend.commit()
    for connection in list(live):
        connection.close()
    await asyncio.sleep(0)  # Lets the closes run.
