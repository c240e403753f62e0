"""Hooks that give each program which a test starts an environment that keeps it off AWS.

Nothing is done until a program starts, and the test's own environment is left as it is.
"""

import os
import subprocess
from collections.abc import Mapping
from inspect import signature
from types import ModuleType
from typing import Any

from thermodynamo.testing import routing
from thermodynamo.testing.hooks import Method, hook, when_imported
from thermodynamo.testing.other_services import keys
from thermodynamo.testing.processes import environment


def install() -> None:
    @hook(subprocess.Popen, "__init__")  # asyncio and `os.popen` use it too.
    def _popen(original: Method, *args: Any, **kwargs: Any) -> Any:
        if _is_for_test():
            bound = signature(original).bind(*args, **kwargs)
            if "env" in bound.signature.parameters:
                bound.arguments["env"] = _amended(bound.arguments.get("env"))
                args, kwargs = bound.args, bound.kwargs
            else:  # Another library has wrapped it.
                kwargs["env"] = _amended(kwargs.get("env"))
        return original(*args, **kwargs)

    for name in ("system", "execv"):
        hook(os, name)(_inheriting)
    for name in {"execve", "posix_spawn", "posix_spawnp"} & vars(os).keys():
        hook(os, name)(_with_environment)
    when_imported("multiprocessing.util", lambda util: hook(util, "spawnv_passfds")(_inheriting))
    when_imported("multiprocessing.spawn", _hook_preparation)


def _is_for_test() -> bool:
    # A profile's `credential_process` is run to find the user's own keys.
    return bool(routing.intercepting) and not keys.looking_up_own.get()


def _amended(given: Mapping[Any, Any] | None) -> dict[str, str]:
    pairs = (os.environ if given is None else given).items()
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    return variables | environment.for_child(variables)


def _with_environment(original: Method, path: Any, argv: Any, env: Any, **options: Any) -> Any:
    return original(path, argv, _amended(env) if _is_for_test() else env, **options)


def _inheriting(original: Method, *args: Any, **kwargs: Any) -> Any:
    with keys.swapped(environment.for_child(os.environ) if _is_for_test() else {}):
        return original(*args, **kwargs)


class _SetsVariables:
    """Sets environment variables in the process that unpickles it, which need not import us."""

    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (f"import os; os.environ.update({self._variables!r})", {})


def _hook_preparation(spawn: ModuleType) -> None:
    """Reaches the children of a fork server that is older than the test, and those on Windows."""

    @hook(spawn, "get_preparation_data")
    def _prepare(original: Method, name: str) -> Any:
        data = original(name)
        if _is_for_test():
            ours = {name: each for name, each in _amended(None).items() if name.startswith("AWS_")}
            data["thermodynamo"] = _SetsVariables(ours)
        return data
