"""Opens the store that `serve` was given: memory, SQLite or PostgreSQL."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from thermodynamo.capacity.settings import Settings
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError
from thermodynamo.store import Store
from thermodynamo.wire.service import Service
from thermodynamo.wire.transport.server import aside, later, soon

if TYPE_CHECKING:
    from thermodynamo.fleet.router import Router

Prepare = Callable[[Engine, int], None]  # It is given the database and the time, before serving.


@contextmanager
def one_server(
    folder: Path | None, sync: bool, settings: Settings, speed: int, prepare: Prepare
) -> Iterator[Service]:
    with closing(Engine(_open_store(folder, sync), settings)) as db:
        yield service_on(db, speed, prepare)


def service_on(db: Engine, speed: int, prepare: Prepare) -> Service:
    clock = Clock(speed, db.timeline)
    if db.store.durable:
        from thermodynamo.wire.disk_service import DiskService  # It would slow other starts.

        service: Service = DiskService(db, clock, soon, later, aside)
    else:
        service = Service(db, clock, soon, later)
    prepare(db, clock.now_us())  # After that, so that no job holds up the start.
    return service


def _open_store(folder: Path | None, sync: bool) -> Store:
    if folder is None:
        from thermodynamo.store.memory import MemoryStore

        return MemoryStore()
    from thermodynamo.store.sqlite import SqliteStore

    return SqliteStore(folder, sync=sync)


@contextmanager
def one_router(url: str, sync: bool, settings: Settings, speed: int) -> Iterator["Router"]:
    try:
        from thermodynamo.fleet.router import Router
    except ModuleNotFoundError as error:
        raise ThermodynamoError(
            f"--store needs {error.name}: pip install 'thermodynamo[postgres]'"
        ) from None
    from thermodynamo.store.postgres.address import Address

    with closing(Router(Address(url, sync=sync), settings, speed)) as router:
        yield router
