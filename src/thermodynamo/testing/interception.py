"""`thermodynamo.intercept`: a decorator and context manager, used as moto's `mock_aws` is."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any, TypeVar, cast, overload

from thermodynamo.errors import ThermodynamoError
from thermodynamo.testing import routing
from thermodynamo.testing.database import Database, check_options
from thermodynamo.testing.processes import earlier_forks

_Target = TypeVar("_Target", bound=Callable[..., Any])
_Block = Callable[[], AbstractContextManager[Database]]

REPORT_NOTE = "Thermodynamo:\n"

_open: list[Database] = []  # One entry for each block under way.
# Keeps `intercept().start()` going although nobody holds it. Collecting it would end the block.
_started: set[AbstractContextManager[Database]] = set()
_kept: list[Database] = []  # The one that `stop(remove_data=False)` left, if any.

earlier_forks.install()  # Now, since a pool may be forked before the first test.


def current_database() -> Database | None:
    return next(reversed(_open), None)


def current_report() -> str:
    """The current database's report, naming any tables of outer interceptions that it hides."""
    db = current_database()
    if db is None:
        return ""
    wider = {name for each in _open for name in each._service.streams()}
    lines = [db.report()]
    if hidden := sorted(wider - db._service.streams().keys()):
        lines.append(
            "This test's options gave it a database of its own, without these tables of a wider "
            f"interception: {', '.join(hidden)}"
        )
    return "\n".join(filter(None, lines))


@contextmanager
def intercepted(options: dict[str, Any], joins: Callable[[Database], bool]) -> Iterator[Database]:
    """Intercepts with the outer interception's database if `joins` accepts it, or a new one."""
    check_options(options, Database, Database.intercepting)
    own = database_options(options)
    stack = ExitStack()
    try:
        with routing.lock:
            wider = current_database()
            db = wider if wider is not None and joins(wider) else _next_database(own)
            _open.append(db)
            stack.callback(_release, db)
            others = {name: options[name] for name in options.keys() - own.keys()}
            stack.enter_context(db.intercepting(**others))
        yield db
    finally:
        with routing.lock:
            stack.close()


def _next_database(options: dict[str, Any]) -> Database:
    """A new database, or for `start(reset=False)` the one that was kept."""
    if _kept and routing.keeping_data.get():
        return _kept.pop()
    while _kept:
        _kept.pop().close()
    return Database(**options)


@contextmanager
def _keeping_data(keep: bool) -> Iterator[None]:
    token = routing.keeping_data.set(keep)
    try:
        yield
    finally:
        routing.keeping_data.reset(token)


def _release(db: Database) -> None:
    """Ends one use of a database, and closes it after the last. Uses may end in any order."""
    del _open[max(n for n, each in enumerate(_open) if each is db)]
    if db in _open:
        return
    if routing.keeping_data.get():
        _kept.append(db)
    else:
        db.close()


def database_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options that are `Database`'s: all but `passthrough` and `config`."""
    return {name: value for name, value in options.items() if name not in ("passthrough", "config")}


@contextmanager
def for_fixture(options: dict[str, Any]) -> Iterator[Database]:
    """The `dynamo` fixture's database: an outer interception's, if the options allow it."""
    wider = current_database()
    given = {name for name, value in database_options(options).items() if value}
    given |= options.keys() & {"harsh", "seed"}  # For these, False and 0 are choices too.

    def joins(db: Database) -> bool:
        return not given or (given <= {"tables", "variables"} and bool(db._service.streams()))

    with intercepted(options, joins) as db:
        added: list[str] = []
        try:
            for path in options["tables"] if db is wider else ():
                added += db._service.create_tables(path, options["variables"])
            yield db
        finally:
            db._service.drop_tables(added)


class Interception:
    """What `intercept()` returns: a decorator, a context manager, or `start()` and `stop()`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._blocks: list[AbstractContextManager[Database]] = []
        self._own: list[Database] = []

    @contextmanager
    def _block(self) -> Iterator[Database]:
        # A fixture and its test, or a set-up and its test, must see the same tables.
        plain = not database_options(self._options)
        with intercepted(self._options, lambda wider: plain or wider in self._own) as db:
            self._own.append(db)
            try:
                yield db
            except Exception as error:
                report = current_report()
                note = REPORT_NOTE + report
                if report and note not in getattr(error, "__notes__", ()):
                    error.add_note(note)
                raise
            finally:
                self._own.remove(db)

    def __enter__(self) -> Database:
        block = self._block()
        db = block.__enter__()
        self._blocks.append(block)
        _started.add(block)
        return db

    def __exit__(self, *raised: Any) -> None:
        if not self._blocks:
            raise ThermodynamoError("stop() was called before start().")
        block = self._blocks.pop()
        _started.remove(block)
        block.__exit__(*raised)

    def start(self, reset: bool = True) -> Database:
        """Starts intercepting. `reset=False` takes up the data of `stop(remove_data=False)`."""
        with _keeping_data(not reset):
            return self.__enter__()

    def stop(self, remove_data: bool = True) -> None:
        """Stops intercepting. `remove_data=False` keeps the data for `start(reset=False)`."""
        with _keeping_data(not remove_data):
            self.__exit__(None, None, None)

    def reset(self) -> None:
        """Empties the database and moto's services, as moto's `reset` does."""
        if db := next(reversed(self._own), current_database()):
            db.reset()

    def __call__(self, target: _Target) -> _Target:
        if inspect.isclass(target):
            _wrap_class(target, self._block)
            return target
        return cast(_Target, _wrap_function(target, self._block))


@overload
def intercept(target: _Target, /) -> _Target: ...
@overload
def intercept(**options: Any) -> Interception: ...
def intercept(target: Any = None, /, **options: Any) -> Any:
    """Sends every client's calls to a fresh database, in a function, a class's tests or a block.

    The options are `Database`'s, `passthrough` and moto's `config`. Inside another interception it
    shares that one's database, unless it is given one of `Database`'s options.
    """
    if target is not None and not callable(target):
        raise ThermodynamoError(f"intercept takes keywords, such as tables=..., not {target!r}.")
    interception = Interception(options)
    return interception if target is None else interception(target)


mock_aws = intercept


def _wrap_function(function: Callable[..., Any], block: _Block) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with block():
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        with block():
            return (yield from function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with block():
            return await function(*args, **kwargs)

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        with block():
            async for value in function(*args, **kwargs):
                yield value

    wrapper: Callable[..., Any] = plain
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return wraps(function)(wrapper)


def _wrap_class(cls: type, block: _Block) -> None:
    from unittest import TestCase

    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        # unittest's `run` spans a test's set-up, body and clean-up.
        inherited = member is inspect.getattr_static(TestCase, name, None) and name != "run"
        if name.startswith("_") or inherited:
            continue
        if name in ("setup_class", "teardown_class") and not isinstance(member, staticmethod):
            setattr(cls, name, _wrap_class_hook(getattr(member, "__func__", member), block))
        elif inspect.isfunction(member):
            setattr(cls, name, _wrap_function(member, block))
        elif isinstance(member, classmethod | staticmethod):
            setattr(cls, name, type(member)(_wrap_function(member.__func__, block)))
        elif inspect.isclass(member) and member.__qualname__ == f"{cls.__qualname__}.{name}":
            _wrap_class(member, block)
    if not issubclass(cls, TestCase):
        _span_pytest_methods(cls, block)


def _wrap_class_hook(function: Callable[[type], None], block: _Block) -> object:
    def hook(cls: type) -> None:  # pytest passes the class only to code that names an argument.
        with block():
            function(cls)

    return classmethod(hook)


def _span_pytest_methods(cls: Any, block: _Block) -> None:
    """Intercepts from `setup_method` to `teardown_method`, which span a test and its fixtures."""
    set_up, tear_down = getattr(cls, "setup_method", None), getattr(cls, "teardown_method", None)
    under_way: list[ExitStack] = []

    def call(theirs: Callable[..., Any] | None, test: object, method: object) -> None:
        if theirs is not None:
            theirs(*(test, method)[: len(inspect.signature(theirs).parameters)])

    def setup_method(test: object, method: object = None) -> None:
        with ExitStack() as stack:
            stack.enter_context(block())
            call(set_up, test, method)
            under_way.append(stack.pop_all())

    def teardown_method(test: object, method: object = None) -> None:
        # A subclass's own set-up may not have called ours.
        with under_way.pop() if under_way else ExitStack():
            call(tear_down, test, method)

    cls.setup_method, cls.teardown_method = setup_method, teardown_method
