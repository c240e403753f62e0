"""What the code that reads and writes items needs of a database."""

from typing import Protocol

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.catalog.catalog import Catalog
from thermodynamo.engine.catalog.schedule import Schedule
from thermodynamo.engine.metrics.history import History
from thermodynamo.engine.requests.record import ItemChange, RequestRecord
from thermodynamo.engine.tables.records import Timeline
from thermodynamo.store import Store, Transaction


class Relay(Protocol):
    """How a router, which has only a copy of the catalog, hands work on writes to the leader."""

    def hand_over(self, txn: Transaction, change: ItemChange, now_us: int) -> None:
        """Has the leader update global indexes, TTL and streams, if this transaction commits."""

    def wait_for_leader(self) -> None:
        """Returns once every write so far has reached the global indexes, or their queues."""


class Context:
    """A database's state. Its subclass adds faults, commits and background work."""

    store: Store
    settings: Settings
    catalog: Catalog
    timeline: Timeline
    schedule: Schedule
    history: History
    record: RequestRecord  # Of the request under way.
    relay: Relay | None = None  # Set only in a router of a fleet.
