"""What the catalog keeps. These records are part of the stored format."""

from msgspec import Struct, field

from thermodynamo.capacity.description import ViewType
from thermodynamo.capacity.indexes.backfill import BackfillProgress
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.items.definitions import KeySchema, TableDefinition

# The store's spaces that every database has. Whatever else holds rows is given its own.
TIMELINE_SPACE = 0
CATALOG_SPACE = 1
MODEL_SPACE = 2
TOKEN_SPACE = 3
STREAMS_SPACE = 4
BACKUPS_SPACE = 5
TRIGGERS_SPACE = 16
_FIRST_FREE_SPACE = 64

STAMP_BYTES = 16


class Timeline(Struct):
    """The database's one line of time, and the counters that must never repeat."""

    now_us: int = 0  # The latest time seen.
    ahead_us: int = 0  # How far the clock has been advanced by hand, in all.
    sequence: int = 0
    free_space: int = _FIRST_FREE_SPACE

    def stamp(self, now_us: int) -> bytes:
        """Bytes that sort after every earlier stamp, and begin with the time."""
        self.sequence += 1
        return (now_us << 64 | self.sequence).to_bytes(STAMP_BYTES)

    def new_space(self) -> int:
        self.free_space += 1
        return self.free_space - 1


def stamp_time_us(stamp: bytes) -> int:
    return int.from_bytes(stamp[:8])


def first_stamp(time_us: int) -> bytes:
    """Sorts before every stamp of this time, and after every earlier one."""
    return (max(0, time_us) << 64).to_bytes(STAMP_BYTES)


class Labels(Struct):
    """What an owner may attach to a table or a stream. None of it changes how they behave."""

    tags: dict[str, str] = {}
    policy: str | None = None
    policy_revision: int = 0


class IndexRecord(Struct):
    space: int
    queue_space: int
    paused: bool = False
    backfill: BackfillProgress | None = None
    backfill_from: bytes | None = b""  # The first of the table's rows that it has yet to take.
    gone_us: int | None = None  # Set while it is being deleted.


class ExpiryRecord(Struct):
    """Time to live, while it is on."""

    attribute: str
    space: int
    enabled_us: int


class RecoveryRecord(Struct):
    """Point-in-time recovery, while it is on."""

    space: int
    earliest_us: int
    days: int


class RestoreRecord(Struct):
    """What a table was restored from."""

    table_name: str
    time_us: int
    backup_arn: str | None  # None for a point in time.


class TableRecord(Struct):
    definition: TableDefinition
    space: int
    created_us: int
    indexes: dict[str, IndexRecord] = {}
    ready_us: int = 0  # Until then it is being created.
    gone_us: int | None = None  # Set while it is being deleted.
    labels: Labels = field(default_factory=Labels)
    protected: bool = False
    table_class: str | None = None
    class_changed_us: int | None = None
    kms_key_arn: str | None = None
    stream_label: str | None = None  # The latest stream's, even if that is closed or gone.
    expiry: ExpiryRecord | None = None
    expiry_changed_us: int | None = None
    recovery: RecoveryRecord | None = None
    restore: RestoreRecord | None = None
    # Where its template says that it lives on AWS. Here it has one copy, in one region.
    region: str | None = None
    replicas: tuple[str | None, ...] = ()


class StreamRecord(Struct):
    """A stream outlives its table, so it has a record of its own."""

    table_name: str
    label: str
    key: KeySchema
    view_type: ViewType
    space: int
    opened: bytes  # A stamp before all its records.
    closed: bytes | None = None  # A stamp after all its records.
    labels: Labels = field(default_factory=Labels)


class BackupRecord(Struct):
    arn: str
    name: str
    space: int
    created_us: int
    expires_us: int | None  # Only the backup that a deleted table leaves has an expiry.
    items: int
    size_bytes: int
    source: TableRecord
    throughputs: list[tuple[str | None, Throughput]]
    view_type: ViewType | None
