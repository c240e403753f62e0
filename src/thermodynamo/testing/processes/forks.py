"""Lets a forked child use its parent's databases and moto, through a pipe to a thread there.

The child never touches its own copy, which another thread may have left in the middle of a call.
"""

import os
import threading
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.testing import routing
from thermodynamo.testing.hooks import Method, hook, when_imported
from thermodynamo.testing.local_service import LocalService, open_services


class _ForkPipe:
    """The pipe between one child and its parent."""

    def __init__(self, services: list[LocalService]) -> None:
        from multiprocessing import Pipe  # Few tests fork, and it is slow to import.

        self._services = services
        self._intercepting = set(routing.intercepting)
        self._parent_end, self._child_end = Pipe()
        self._lock = threading.Lock()

    def open_in_parent(self) -> None:
        self._child_end.close()
        threading.Thread(target=self._serve, name="thermodynamo-fork", daemon=True).start()

    def open_in_child(self) -> None:
        self._parent_end.close()
        for number, service in enumerate(self._services):
            service.defer_to(partial(self._ask, number))
        if self._intercepting:
            when_imported("moto.core.custom_responses_mock", _refuse_plain_requests)

    def _serve(self) -> None:
        with self._parent_end as pipe, suppress(EOFError, OSError):  # The child has ended.
            while True:
                number, method, args = pipe.recv()
                service = self._services[number]
                if service.closed and service in self._intercepting:
                    service = routing.current() or service  # A pool may last into the next test.
                outcome: tuple[Any, Exception | None]
                try:
                    function = getattr(service, method) if isinstance(method, str) else method
                    outcome = function(*args), None
                except Exception as error:
                    outcome = None, error
                pipe.send(outcome)

    def _ask(self, number: int, method: str | Method, args: tuple[Any, ...]) -> Any:
        try:
            with self._lock:
                self._child_end.send((number, method, args))
                result, error = self._child_end.recv()
        except (EOFError, OSError):
            raise ThermodynamoError("The process that had this database has ended.") from None
        if error is not None:
            raise error
        return result


def _refuse_plain_requests(mock: ModuleType) -> None:
    @hook(mock.CallbackResponse, "get_response")
    def _refuse(*_: object) -> None:
        raise ThermodynamoError(
            "In a forked child, `requests` would reach only a private copy of moto. Make this "
            "call with boto3, or in the test's process."
        )


def install() -> None:
    forking = threading.local()

    def before() -> None:
        services = open_services()
        forking.pipe = _ForkPipe(services) if services else None

    def after_in_parent() -> None:
        if pipe := vars(forking).pop("pipe", None):
            pipe.open_in_parent()

    def after_in_child() -> None:
        routing.lock = threading.RLock()  # A thread that the child lacks may hold it.
        if pipe := vars(forking).pop("pipe", None):
            pipe.open_in_child()

    if hasattr(os, "register_at_fork"):  # Windows does not fork.
        os.register_at_fork(
            before=before, after_in_parent=after_in_parent, after_in_child=after_in_child
        )
