"""What a table tells, when it is only a copy of one that is kept somewhere else."""

from typing import TYPE_CHECKING, Protocol

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import Throttle
from thermodynamo.store import Transaction

if TYPE_CHECKING:
    from thermodynamo.engine.items.writes import Change

Place = tuple[bytes | None, bytes | None]  # A read's collection and row.


class Relay(Protocol):
    def written(self, txn: Transaction, change: "Change", now_us: int) -> None:
        """Takes over all that follows from a write, in the write's own transaction."""

    def unwritten(self, change: "Change", refusals: list[Throttle], now_us: int) -> None:
        """A write was refused, or was charged for and changed nothing."""

    def read_asked(
        self,
        resource: Resource,
        partition: Partition,
        place: Place,
        units: float,
        refusals: list[Throttle],
        now_us: int,
    ) -> None: ...

    def read_charged(
        self, resource: Resource, partition: Partition, units: float, consistent: bool, now_us: int
    ) -> None: ...

    def settle(self) -> None:
        """Returns once every write so far has reached the global indexes, or their queues."""
