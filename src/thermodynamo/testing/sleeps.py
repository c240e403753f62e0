"""Makes `time.sleep` and `asyncio.sleep` move the clock of every open database, after they wait.

A sleep moves a clock to the time at which it began plus its length. So sleeps at the same time
overlap, and the machine's speed plays no part. An `Event.wait` that times out is a sleep too.
"""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, update_wrapper
from inspect import unwrap
from math import ceil
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.testing.hooks import Method, when_imported
from thermodynamo.testing.local_service import open_services
from thermodynamo.testing.routing import answering

# These modules sleep until something else is done, so for longer on a slower machine.
_POLLERS = {"subprocess", "thermodynamo.wire.transport.server"}


@contextmanager
def _moving_clocks(seconds: float, caller: str | None) -> Iterator[None]:
    began = {}
    for service in open_services() if caller not in _POLLERS else ():
        if threading.current_thread() not in service.bystanders:
            with suppress(ThermodynamoError):  # A forked child may outlive the database.
                began[service] = service.now_us()
    yield
    for service, began_us in began.items():
        with suppress(ThermodynamoError):
            service.move_to(began_us + ceil(max(0, seconds) * SECOND_US))


def _caller() -> str | None:
    frame = sys._getframe(1).f_back
    return frame.f_globals.get("__name__") if frame else None


class _Sleep:
    """Replaces `time.sleep`. Being an object, it never binds as a method, just like a builtin."""

    def __init__(self, wait: Method) -> None:
        self._wait = wait
        update_wrapper(self, wait)

    def __call__(self, seconds: float, /) -> None:
        with _moving_clocks(seconds, _caller()):
            self._wait(seconds)

    def __reduce__(self) -> str:
        return "sleep"  # It is pickled by name, as the original is.


_replacement: _Sleep | None = None


def install() -> None:
    global _replacement
    original = time.sleep
    if not isinstance(original, BuiltinFunctionType):  # A test has patched it for now.
        builtins = (each for each in gc.get_referrers(time) if type(each) is BuiltinFunctionType)
        original = next(each for each in builtins if each.__name__ == "sleep")
    _replacement = _replace_everywhere(original)
    when_imported("asyncio.tasks", _hook_async_sleep)
    _hook_event_wait()


def reinstall() -> None:
    """Replaces `time.sleep` again if a patch that was older than `install` has put it back."""
    if _replacement is not None and isinstance(time.sleep, BuiltinFunctionType):
        vars(time)["sleep"] = _replacement


def _hook_event_wait() -> None:
    """Swaps the code of `Event.wait`, so that a back-off which uses it moves the clock.

    Timers and heartbeats wait so too, at the machine's pace. So only the database that answered
    the thread's latest call is moved.
    """
    method = unwrap(threading.Event.wait)
    wait = FunctionType(method.__code__, method.__globals__)

    def timed(event: threading.Event, timeout: float | None) -> Any:
        service = answering.get()
        if service is None or service.closed or timeout is None or timeout <= 0:
            return wait(event, timeout)
        began_us = None
        with suppress(ThermodynamoError):  # A forked child may outlive the database.
            began_us = service.now_us()
        is_set = wait(event, timeout)
        if not is_set and began_us is not None:
            with suppress(ThermodynamoError):
                service.move_to(began_us + ceil(timeout * SECOND_US))
        return is_set

    def replacement(self: threading.Event, timeout: float | None = None, *, _timed: Any) -> Any:
        return _timed(self, timeout)

    method.__kwdefaults__ = {"_timed": timed}
    method.__code__ = replacement.__code__


def _replace_everywhere(original: Method) -> _Sleep:
    """Replaces every reference to `time.sleep`, since modules may have imported it by name."""
    # No closure here may use `original`, or its cell would be among the holders.
    holders = gc.get_referrers(original)
    sleep = _Sleep(original)
    with_owners = []
    for holder in holders:
        if type(holder) is tuple or (type(holder) is dict and "__module__" in holder):
            with_owners.append(holder)  # A function's defaults, or the attributes of a class.
        elif isinstance(holder, dict | list):
            _replace_in(holder, original, sleep)
        elif isinstance(holder, CellType):
            holder.cell_contents = sleep
        elif isinstance(holder, staticmethod):
            staticmethod.__init__(holder, sleep)
        elif isinstance(holder, partial) and holder.func is original:
            holder.__setstate__((sleep, holder.args, holder.keywords, vars(holder)))  # type: ignore[attr-defined]
        elif hasattr(holder, "__dict__"):
            _replace_in(vars(holder), original, sleep)
    for owner in gc.get_referrers(*with_owners) if with_owners else ():
        if isinstance(owner, FunctionType) and owner.__defaults__:
            defaults = list(owner.__defaults__)
            if _replace_in(defaults, original, sleep):
                owner.__defaults__ = tuple(defaults)
        elif isinstance(owner, type):
            for name in _replace_in(dict(vars(owner)), original, sleep):
                setattr(owner, name, sleep)
    return sleep


def _replace_in(holder: dict[Any, Any] | list[Any], old: object, new: object) -> list[Any]:
    """Returns the keys or positions that held `old`."""
    pairs = list(holder.items() if isinstance(holder, dict) else enumerate(holder))
    places = [key for key, each in pairs if each is old]
    for key in places:
        holder[key] = new
    return places


def _hook_async_sleep(tasks: ModuleType) -> None:
    """Swaps the code of `asyncio.sleep`, so that every reference to it moves the clocks."""
    sleep = unwrap(tasks.sleep)
    wait = FunctionType(sleep.__code__, sleep.__globals__, argdefs=sleep.__defaults__)

    async def timed(delay: float, result: Any, caller: str | None) -> Any:
        with _moving_clocks(delay, caller):
            return await wait(delay, result)

    # This runs with the globals of `asyncio.tasks`, so it gets what it needs as defaults.
    async def replacement(delay: float, result: Any = None, *, _timed: Any, _caller: Any) -> Any:
        return await _timed(delay, result, _caller())

    sleep.__kwdefaults__ = {"_timed": timed, "_caller": _caller}
    sleep.__code__ = replacement.__code__
