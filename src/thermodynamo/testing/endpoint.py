"""Serves an in-process database on loopback, from a thread."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from thermodynamo.testing.local_service import LocalService
from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.transport import server


@contextmanager
def serving(service: LocalService) -> Iterator[str]:
    with (
        server.listen("127.0.0.1", 0, loopback_only=True) as listener,
        closing(asyncio.new_event_loop()) as loop,
    ):
        stop = asyncio.Event()
        work = server.serve_until(stop, listener, service, BrowserPolicy())
        thread = threading.Thread(target=loop.run_until_complete, args=[work], daemon=True)
        thread.start()
        try:
            yield server.url_of(listener)
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
