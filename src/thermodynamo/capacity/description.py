"""A table as its owner would describe it, whether a template, a scenario or a server has it."""

from datetime import datetime
from typing import Literal, Self

from msgspec import Struct, structs

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.partitions.partition_map import partitions_holding
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.items.definitions import IndexDefinition, KeySchema, TableDefinition

# Members of Application Auto Scaling's `SuspendedState`.
OUT_SUSPENDED, IN_SUSPENDED = "DynamicScalingOutSuspended", "DynamicScalingInSuspended"
INFREQUENT_ACCESS = "STANDARD_INFREQUENT_ACCESS"
SCHEDULED_SUSPENDED = "ScheduledScalingSuspended"
ViewType = Literal["OLD_IMAGE", "KEYS_ONLY", "NEW_AND_OLD_IMAGES", "NEW_IMAGE"]


class ScheduledAction(Struct, frozen=True, kw_only=True):
    """A change to auto scaling's range at set times. A limit of None stays as it is.

    Part of the stored format.
    """

    name: str
    schedule: str  # As written: at(…), rate(…) or cron(…).
    timezone: str | None = None  # Of the schedule. None is UTC.
    start: datetime | None = None
    end: datetime | None = None
    minimum: int | None = None
    maximum: int | None = None


class Scaling(Struct, frozen=True):
    """Auto scaling of the reads, or the writes, of a table or a global index."""

    minimum: int
    maximum: int
    target_percent: float | None  # None if it has a range but no policy.
    out_cooldown_s: int | None = None
    in_cooldown_s: int | None = None
    disable_in: bool = False
    suspended: frozenset[str] = frozenset()  # The members of `SuspendedState` that are true.
    scheduled: tuple[ScheduledAction, ...] = ()
    policy_name: str | None = None

    @property
    def scales_out(self) -> bool:
        """Whether it ever raises capacity."""
        return self.target_percent is not None and OUT_SUSPENDED not in self.suspended

    @property
    def active_scheduled(self) -> tuple[ScheduledAction, ...]:
        """Its scheduled actions, or none if scheduled scaling is suspended."""
        return () if SCHEDULED_SUSPENDED in self.suspended else self.scheduled


class ResourceDescription(Struct, frozen=True):
    """The capacity and present size of a table itself, or of one of its global indexes."""

    throughput: Throughput
    scaling: dict[Access, Scaling] = {}
    items: int = 0
    size_bytes: int = 0
    # How much of its warm throughput was bought for this run, and so belongs on the run's bill.
    prewarmed: dict[Access, int] = {}

    def partitions(self, max_bytes: int) -> int:
        """How many its capacity, its warm throughput and its size call for."""
        return partitions_holding(self.size_bytes, self.throughput.warmed().partitions(), max_bytes)


class TableDescription(Struct, frozen=True, kw_only=True):
    """The keys, indexes, capacity, settings and present size of a table."""

    definition: TableDefinition
    resources: dict[str | None, ResourceDescription]  # By global index; None is the table's own.
    # By index, where it projects some attributes and the size of an entry is known.
    entry_bytes: dict[str, int] = {}
    local_contents: dict[str, tuple[int, int]] = {}  # By local index: its entries, and their bytes.
    table_class: str | None = None  # None if it was never set, which means STANDARD.
    ttl_attribute: str | None = None
    ttl_us: int | None = None  # How long an item lives until TTL expires it, if that is known.
    recovery_days: int | None = None  # The period of point-in-time recovery, or None if it is off.
    backups: int = 0  # How many on-demand backups of it are kept.
    stream_view: ViewType | None = None  # None if it has no stream.
    stream_readers: int = 0  # Applications that poll its stream. Lambda's triggers don't count.
    region: str | None = None  # None if it is not known.
    # The other regions of a global table. None is a replica whose region is not known.
    replicas: tuple[str | None, ...] = ()

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def indexes(self) -> dict[str, IndexDefinition]:
        return {index.name: index for index in self.definition.indexes}

    @property
    def local_indexes(self) -> list[str]:
        return [index.name for index in self.definition.indexes if index.local]

    @property
    def on_demand(self) -> bool:
        return self.resources[None].throughput.on_demand

    def key(self, index: str | None = None) -> KeySchema:
        return (self.definition if index is None else self.indexes[index]).key

    def key_names(self, index: str | None = None) -> tuple[str, ...]:
        """The partition key's name, then any sort key's. Several attributes are joined by `+`."""
        key = self.key(index)
        return tuple("+".join(a.name for a in part) for part in (key.partition, key.sort) if part)

    def contents(self, index: str | None = None) -> tuple[int, int]:
        """The items, and their bytes, that the table or any of its indexes holds."""
        if resource := self.resources.get(index):
            return resource.items, resource.size_bytes
        return self.local_contents.get(index or "", (0, 0))

    def partitions(self, max_bytes: int) -> int:
        """How many the table and its global indexes have in all."""
        return sum(each.partitions(max_bytes) for each in self.resources.values())

    def with_scaling(self, index: str | None, access: Access, scaling: Scaling) -> Self:
        resource = self.resources[index]
        scaled = structs.replace(resource, scaling=resource.scaling | {access: scaling})
        return structs.replace(self, resources=self.resources | {index: scaled})

    def throughputs(self) -> dict[str | None, Throughput]:
        return {name: each.throughput for name, each in self.resources.items()}
