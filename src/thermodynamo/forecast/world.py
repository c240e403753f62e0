"""What flows and `--exact` have in common. Times here are dates, as the model's are."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import astuple

from thermodynamo.capacity.indexes.backfill import BackfillProgress
from thermodynamo.capacity.splits import Rows, UnstoredRows
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.forecast.consumers.reader import Reader
from thermodynamo.forecast.workload.population import Population


class SourceTally(Struct):
    """What one source has done so far. Traffic and functions each use their own fields."""

    offered: float = 0
    accepted: float = 0
    throttled: float = 0
    failed: float = 0
    timed_out: float = 0
    finished_us: float = 0  # When a load finished, from the scenario's start. 0 until it has.
    conflicts: float = 0
    invocations: float = 0
    retries: float = 0
    errors: float = 0
    deferred: float = 0
    dropped: float = 0
    waiting: float = 0
    concurrency: float = 0
    peak_concurrency: float = 0
    busy_seconds: float = 0  # Of all its invocations together.

    def count_conflicts(self, items: float) -> None:
        """Some items that capacity accepted have failed after all, as a transaction held them."""
        self.accepted -= items
        self.failed += items
        self.conflicts += items

    def rounded(self, fields: Iterable[str]) -> dict[str, int]:
        return {field: round(getattr(self, field)) for field in fields}

    def rates_since(self, before: "SourceTally", seconds: float) -> "SourceTally":
        pairs = zip(astuple(self), astuple(before), strict=True)
        return SourceTally(*((now - then) / seconds for now, then in pairs))


class Swing(NamedTuple):
    """How a source's rate moved within one step. The sources of a table have the same parts."""

    seconds: list[float]  # From the scenario's start: the step's start, then each part's end.
    offered: list[float]  # In each part, as a multiple of the step's mean.
    accepted: list[float]


class World(Protocol):
    """A scenario's tables and sources while they are played, as flows or request by request."""

    tallies: dict[str, SourceTally]
    stores_items: bool  # Whether what its sources write are real items in an engine.
    swings: dict[str, Swing]  # Of the sources whose rates were not even in the last step.

    @property
    def readers(self) -> Mapping[str, Reader]:
        """By consumer."""

    def model(self, table: str) -> TableModel: ...

    def rows(self, table: str) -> Rows: ...

    def population(self, table: str) -> Population | None:
        """What it expects the table's items to be like. None if it has real ones."""

    def count_unstored(self, table: str, index: str | None, rows: UnstoredRows) -> None:
        """Has splits and restores allow for rows that the model counts, but no source wrote."""

    def step_end_us(self) -> int:
        """The latest that the next step may end. Until then, no table's capacity changes."""

    def advance(self, until_us: int) -> None:
        """Plays one step, which ends no later than `step_end_us` has just said."""

    def stop(self, source: str) -> None:
        """The source sends nothing new. Its retries and running invocations finish."""

    def create_index(self, table: str, index: str, throughput: Throughput) -> BackfillProgress:
        """Adds an empty global index, which is `building`. An engine backfills its own items."""

    def delete_index(self, table: str, index: str) -> None: ...

    def mark(self, table: str) -> None:
        """Notes that a restore will ask for the table as it is now."""

    def restore(self, table: str, to_us: int) -> None:
        """Replaces the table with a new one of the same capacity, with its items at a `mark`."""


class Probe(Protocol):
    """Follows a forecast for one question, and looks at it after each step."""

    times_us: list[int]  # From the start: when a step must end, though nothing changes.

    def look(self, elapsed_us: int, world: World) -> bool:
        """Returns whether the question is answered, so that the forecast may end."""
