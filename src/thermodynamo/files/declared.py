"""A table as a template declares it, whatever the template's format."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import Scaling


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
