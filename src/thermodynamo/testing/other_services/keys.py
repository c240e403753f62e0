"""Fake keys for the length of a test, and the user's own for the calls that may leave it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from thermodynamo.testing import routing

KEY = "thermodynamo"
FAKE = "thermodynamo-fake"  # The `method` of our credentials, which is botocore's word for source.

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_TOKENS = ("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")

_replaced: dict[str, str | None] = {}  # The user's own values.
looking_up_own = ContextVar("looking_up_own", default=False)


def fake_environment() -> None:
    """Puts fake keys in the environment, until the last interception ends."""
    if not _replaced:
        names = [*_KEYS, *(name for name in _TOKENS if name in os.environ)]
        _replaced.update(_swap(dict.fromkeys(names, KEY)))
        routing.cleanup.callback(_replaced.clear)
        routing.cleanup.callback(_swap, _replaced)


@contextmanager
def own_environment(*, metadata: bool) -> Iterator[None]:
    """Restores the user's own keys for a block. `metadata` lets the SDK ask for an EC2 role."""
    values = {name: own for name, own in _replaced.items() if os.environ.get(name) == KEY}
    token = looking_up_own.set(True)
    try:
        with swapped(values if metadata else values | {"AWS_EC2_METADATA_DISABLED": "true"}):
            yield
    finally:
        looking_up_own.reset(token)


@contextmanager
def swapped(values: Mapping[str, str | None]) -> Iterator[None]:
    """Sets environment variables for a block."""
    before = _swap(values)
    try:
        yield
    finally:
        _swap(before)


def _swap(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Sets variables, or removes those given as None. Returns what they were."""
    before = {name: os.environ.get(name) for name in values}
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before


def fake_credentials(credentials_class: type) -> Any:
    """Credentials from the environment, which holds our fake keys or ones that moto issued."""
    key, secret = (os.environ.get(name) or KEY for name in _KEYS)
    return credentials_class(key, secret, os.environ.get(_TOKENS[0]), FAKE)
