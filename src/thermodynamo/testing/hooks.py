"""Helpers for replacing the methods of other libraries' classes."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Method = Callable[..., Any]


def hook(owner: object, name: str) -> Callable[[Method], None]:
    """Replaces a method with a function that is given the original as its first argument."""

    def replace(replacement: Method) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, method)

    return replace


def optional(module: str) -> ModuleType | None:
    """Imports a module now, to be hooked before a test uses it. None if it is not installed."""
    try:
        return import_module(module)
    except ImportError:
        return None


def when_imported(name: str, then: Callable[[ModuleType], None]) -> None:
    """Calls `then` with a module, now or whenever it is imported, so that we need not import it."""
    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, then))


class _Watcher:
    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._then = then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec is not None:

            @hook(spec.loader, "exec_module")
            def _run(original: Method, module: ModuleType) -> None:
                original(module)
                if module.__name__ == name:  # A zip file's modules share one loader.
                    self._then(module)

        return spec
