"""Makes the SDKs' waits move a database's clock: back-off, waiters and adaptive rate limits.

These take no real time. Only the SDKs' own modules are touched: `sleeps` has all other waits.
"""

import random
import time
from copy import copy
from types import ModuleType
from typing import Any

from botocore import retryhandler
from botocore.exceptions import CapacityNotAvailableError
from botocore.retries import bucket, standard

from thermodynamo.testing.hooks import Method, hook, optional, when_imported
from thermodynamo.testing.routing import answering

_LEAST_WAIT_S = 1e-6


class _StandIn:
    """A module with some of its functions replaced."""

    def __init__(self, module: ModuleType, **functions: Method) -> None:
        vars(self).update(functions, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _sleep(seconds: float) -> None:
    service = answering.get()
    if service is None:
        time.sleep(seconds)
    else:
        service.wait(seconds)


def _random() -> float:
    service = answering.get()
    return service.jitter.random() if service else random.random()


def install() -> None:
    for name in ("botocore.endpoint", "botocore.waiter", "pynamodb.models"):
        when_imported(name, lambda module: vars(module).update(time=_StandIn(time, sleep=_sleep)))
    retryhandler.random = _StandIn(random, random=_random)

    @hook(standard.ExponentialBackoff, "delay_amount")
    def _delay(original: Method, backoff: Any, context: Any) -> Any:
        if answering.get():
            backoff = copy(backoff)
            backoff._random = _random
        return original(backoff, context)

    @hook(bucket.TokenBucket, "acquire")
    def _acquire(original: Method, tokens: Any, amount: float = 1, block: bool = True) -> Any:
        while block and (service := answering.get()):
            try:
                return original(tokens, amount, False)
            except CapacityNotAvailableError:
                service.wait(max(_LEAST_WAIT_S, tokens._sleep_amount(amount)))
        return original(tokens, amount, block)

    if optional("aiobotocore.session"):
        _install_async()


def _install_async() -> None:
    import asyncio

    from aiobotocore.retries.bucket import AsyncTokenBucket

    async def sleep(seconds: float) -> None:
        if service := answering.get():
            service.wait(seconds)
            seconds = 0
        await asyncio.sleep(seconds)

    for name in ("aiobotocore.endpoint", "aiobotocore.waiter"):
        if module := optional(name):
            vars(module)["asyncio"] = _StandIn(asyncio, sleep=sleep)

    @hook(AsyncTokenBucket, "acquire")
    async def _acquire(original: Method, tokens: Any, amount: float = 1, block: bool = True) -> Any:
        while block and answering.get():
            try:
                return await original(tokens, amount, False)
            except CapacityNotAvailableError:
                await sleep(max(_LEAST_WAIT_S, tokens._sleep_amount(amount)))
        return await original(tokens, amount, block)
