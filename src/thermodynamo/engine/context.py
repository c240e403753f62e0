"""What the code that reads and writes items needs of a database."""

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING, Any, Protocol

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.catalog.catalog import Catalog
from thermodynamo.engine.catalog.schedule import WorkSchedule
from thermodynamo.engine.indexes.index_entries import EntryWrite
from thermodynamo.engine.jobs.outside import call_here
from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.requests.record import ItemChange, RequestRecord
from thermodynamo.engine.tables.records import TimelineRecord
from thermodynamo.store import Store, Transaction

if TYPE_CHECKING:  # Only a database that uses them pays for the imports.
    from concurrent.futures import Future

    from thermodynamo.engine.harsh.harsh import Harsh
    from thermodynamo.engine.object_store import ObjectStore


class Relay(Protocol):
    """What a write must also do on a fleet, where other routers write the same table."""

    def may_be_queued(self, txn: Transaction, entry: EntryWrite) -> bool:
        """Whether some router has queued an earlier write of this index entry."""

    def note_queued(self, txn: Transaction, space: int, size_bytes: int) -> None:
        """Tells a table's owner of a row in a replica's outbox, or in a queue for Kinesis."""

    def note_write(self, txn: Transaction, change: ItemChange, now_us: int) -> None:
        """Stores what other routers must know of a write, for counts of items and stale reads."""


class Context:
    """A database's state. Its subclass, `Engine`, adds faults, commits and background work."""

    store: Store
    settings: Settings
    catalog: Catalog
    timeline: TimelineRecord
    schedule: WorkSchedule
    history: MetricHistory
    record: RequestRecord  # Of the request under way.
    harsh: "Harsh | None"  # Set only under `--harsh`.
    s3: "ObjectStore | None" = None  # Where exports go and imports come from.
    kinesis: Callable[[str], Any] | None = None  # Gives a Kinesis client for a region.
    relay: Relay | None = None  # Set only in a router of a fleet.
    # How much background work `catch_up` does. A server sets a limit, and runs the rest as jobs.
    rows_at_once: float = inf
    call_outside: Callable[[Callable[[], Any]], "Future[Any]"] = staticmethod(call_here)
    # Whether a table's background work and jobs run here, by its space. 0 is the database's own.
    owns: Callable[[int], bool] = staticmethod(lambda space: True)
