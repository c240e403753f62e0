"""Refuses calls to AWS from a child forked before a test, for as long as that test runs.

Such a child, as in a module's pool, has no way to the test's database. It learns that a test is
running from a byte of shared memory. Every run of pytest loads this, so it imports little.
"""

import mmap
import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

from thermodynamo.testing.hooks import Method, hook, when_imported

# Whether each ancestor is intercepting, and last whether this process is.
_flags: list[mmap.mmap] = []


@cache
def install() -> None:
    _flags.append(mmap.mmap(-1, 1))
    if hasattr(os, "register_at_fork"):  # Windows does not fork.
        os.register_at_fork(after_in_child=_after_fork)


def announce(intercepting: bool) -> None:
    """Tells this process's forked children whether it is intercepting."""
    install()
    _flags[-1][0] = intercepting


def _after_fork() -> None:
    if len(_flags) == 1:  # A grandchild inherits the hook.
        when_imported("botocore.endpoint", _guard)
    _flags.append(mmap.mmap(-1, 1))


def _guard(endpoints: ModuleType) -> None:
    @hook(endpoints.Endpoint, "make_request")  # aiobotocore inherits it.
    def _request(original: Method, endpoint: Any, operation: Any, request: Any) -> Any:
        routing = sys.modules.get("thermodynamo.testing.routing")
        if any(flag[0] for flag in _flags[:-1]) and not (routing and routing.intercepting):
            from thermodynamo.errors import ThermodynamoError
            from thermodynamo.testing.other_services.rules import is_aws

            if is_aws(request["url"]):
                raise ThermodynamoError(
                    "This process was forked before the test began and cannot reach its database, "
                    "so its call was not sent to AWS. Make the pool under the dynamo fixture or "
                    "thermodynamo.intercept()."
                )
        return original(endpoint, operation, request)
