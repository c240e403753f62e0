"""Decides which database, if any, answers a botocore client."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from thermodynamo.testing.local_service import LocalService

SERVICES = ("dynamodb", "dynamodbstreams", "cloudwatch", "application-autoscaling")

# Guards the start and end of interceptions and of moto, and making our own clients. A forked child
# gets a new one, so always name it through the module.
lock = threading.RLock()
# The last one takes the calls of every thread.
intercepting: list[LocalService] = []
# What is undone when the last interception ends.
cleanup = ExitStack()
# Who answered this thread's or task's latest call. An SDK waits only after a call, so this says
# whose time the wait takes.
answering: ContextVar[LocalService | None] = ContextVar("answering", default=None)
# Set by moto's `start(reset=False)` and `stop(remove_data=False)`, while they run.
keeping_data = ContextVar("keeping_data", default=False)


def current() -> LocalService | None:
    return next(reversed(intercepting), None)


def in_tests_thread() -> bool:
    """Whether this thread was started during a test, or by a thread that was."""
    return getattr(threading.current_thread(), "started_in_test", False)


def bind(client: Any, service: LocalService) -> None:
    """Makes a client reach this database only, whatever is intercepting."""
    client._endpoint.thermodynamo = service


def bound_to(endpoint: Any) -> LocalService | None:
    service: LocalService | None = vars(endpoint).get("thermodynamo")
    return service


def answer_with(service: LocalService | None) -> None:
    """Records which database, if any, answers this thread's current call."""
    answering.set(service)
    if service is not None and service.bystanders:
        service.bystanders.discard(threading.current_thread())


@contextmanager
def routed_to(service: LocalService) -> Iterator[None]:
    intercepting.append(service)
    try:
        yield
    finally:
        # Its latest entry, which need not be the last: blocks in two threads end in any order.
        del intercepting[max(n for n, each in enumerate(intercepting) if each is service)]
        answering.set(None)
        if not intercepting:
            cleanup.close()
