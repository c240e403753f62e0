"""Keeps a client's retry quota and adaptive rate limit separate for each database.

A client made at import time outlives a test. Its spent retry quota and its adaptive rate limit must
reach neither the next test nor a real endpoint. The locks on them are kept apart too, so that a
forked child starts with none held.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from botocore.retries import adaptive, bucket, quota, throttling

from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.testing.hooks import optional
from thermodynamo.testing.local_service import LocalService
from thermodynamo.testing.routing import answering

_Attributes = dict[str, Any]


class _Clock:
    """The adaptive rate limiter's clock. It starts at zero, so that every run behaves alike."""

    def __init__(self, service: LocalService) -> None:
        self._service = service
        self._began_us = service.now_us()

    def current_time(self) -> float:
        return (self._service.now_us() - self._began_us) / SECOND_US


def install() -> None:
    _keep_apart(
        quota.RetryQuota,
        ["_available_capacity", "_lock"],
        lambda owner, _: {"_available_capacity": owner._max_capacity, "_lock": threading.Lock()},
    )
    limiters: dict[type, tuple[type, Callable[[], object]]] = {
        adaptive.ClientRateLimiter: (bucket.TokenBucket, threading.Lock)
    }
    if optional("aiobotocore.session"):
        import asyncio

        from aiobotocore.retries.adaptive import AsyncClientRateLimiter
        from aiobotocore.retries.bucket import AsyncTokenBucket

        limiters[AsyncClientRateLimiter] = AsyncTokenBucket, asyncio.Lock
    names = ["_clock", "_enabled", "_lock", "_rate_adjustor", "_rate_clocker", "_token_bucket"]
    for limiter, parts in limiters.items():
        _keep_apart(limiter, names, partial(_new_limiter, *parts))


def _new_limiter(
    tokens: type, lock: Callable[[], object], _: object, service: LocalService
) -> _Attributes:
    clock = _Clock(service)
    return {
        "_clock": clock,
        "_enabled": False,
        "_lock": lock(),
        "_rate_adjustor": throttling.CubicCalculator(starting_max_rate=0, start_time=0),
        "_rate_clocker": adaptive.RateClocker(clock),
        "_token_bucket": tokens(max_rate=1, clock=clock),
    }


def _keep_apart(
    cls: type, names: list[str], fresh: Callable[[Any, LocalService], _Attributes]
) -> None:
    """Makes attributes per-database, as properties, which also reach objects that already exist."""

    def holder(owner: object, name: str) -> _Attributes:
        service, own = answering.get(), vars(owner)
        if service is None or name not in own:  # The constructor sets the object's own.
            return own
        with service.lock:
            if owner not in service.client_state:
                service.client_state[owner] = fresh(owner, service)
            return service.client_state[owner]

    def read(name: str, owner: object) -> Any:
        return holder(owner, name)[name]

    def write(name: str, owner: object, value: object) -> None:
        holder(owner, name)[name] = value

    for name in names:
        setattr(cls, name, property(partial(read, name), partial(write, name)))
