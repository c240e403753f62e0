"""A table as a template declares it, whatever the template's format."""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from thermodynamo.capacity.access import Access


class ScheduledAction(Struct, frozen=True, kw_only=True):
    """A change to auto scaling's range at set times. A limit of None stays as it is."""

    name: str
    schedule: str  # As written: at(…), rate(…) or cron(…).
    timezone: str = "UTC"  # Of the schedule.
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


class Contents(Struct, frozen=True):
    """What a table or an index held when DescribeTable was called."""

    items: int
    size_bytes: int


class DeclaredTable(Struct, kw_only=True):
    request: dict[str, Any]  # For CreateTable, as on the wire.
    # By the name of a global index, or None for the table.
    scaling: dict[tuple[str | None, Access], Scaling] = {}
    ttl_attribute: str | None = None
    point_in_time_recovery: bool = False
    recovery_days: int | None = None
    stream_policy: str | None = None  # The resource policy of its stream, as JSON.
    stream_tags: list[dict[str, str]] = []
    region: str | None = None  # None if the template does not say.
    # The other regions of a global table. None is a replica whose region can't be resolved.
    replicas: tuple[str | None, ...] = ()
    contents: dict[str | None, Contents] = {}  # By the name of an index, or None for the table.
    has_sample: bool = False  # Whether `path` also holds items for it, as a Workbench model may.
    path: Path
    lines: dict[str | None, int] = {}  # Where the table, and each index, is declared.
    notes: list[str] = []  # What could not be resolved or applied, and what was done without it.
    gaps: list[str] = []  # Those notes which mean that capacity or an index may be missing.
    template_notes: list[str] = []  # On its whole template. The first table's `notes` have them.

    @property
    def name(self) -> str:
        return str(self.request["TableName"])

    @property
    def place(self) -> str:
        return f"{self.path}:{self.lines.get(None, 1)}"

    def all_notes(self) -> list[str]:
        """For a table that is shown without the others of its template."""
        return list(dict.fromkeys(self.notes + self.template_notes))

    @property
    def table_class(self) -> str:
        return str(self.request.get("TableClass", "STANDARD"))
