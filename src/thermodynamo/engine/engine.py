"""The engine: one database's store, tables, faults and background work, with no server."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.background import background, running
from thermodynamo.engine.catalog.catalog import Catalog
from thermodynamo.engine.catalog.schedule import WorkSchedule
from thermodynamo.engine.context import Context
from thermodynamo.engine.faults.rules import Faults
from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.requests.log import RequestLog
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.engine.tables.table import Table
from thermodynamo.store import Store

if TYPE_CHECKING:
    from thermodynamo.store.snapshots.protocol import Snapshots


class SnapshotPart(Protocol):
    """State that is kept outside the store, and that a snapshot must have too."""

    def save_state(self) -> dict[str, bytes]: ...

    def load_state(self, saved: dict[str, bytes]) -> None:
        """Returns to what was saved. That is empty if the snapshot's database had no such state."""


class Engine(Context):
    """Whoever drives it calls `catch_up` before each piece of work, and `commit` before answering.

    If anything raises StoreError, all since the last commit is undone, and `reload` must follow.
    """

    in_fleet = False  # Whether it is one of the engines of a fleet's router.
    snapshots: "Snapshots | None" = None  # Set when they are first used.
    _separate = False
    _in_slices = False

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = self.first_settings = settings
        self.harsh = None
        self.history = MetricHistory()
        self.record = RequestRecord()
        self.requests = RequestLog()
        self.logs_notices = True  # Whether it warns of a first throttle or backlog.
        # Each is given the record of every request, once that has ended.
        self.listeners: list[Callable[[RequestRecord], None]] = [self.requests.add]
        self.faults = Faults()
        # Run after a reset, with the time, to bring back the tables that the database began with.
        self.after_reset: Callable[[int], None] = lambda now_us: None
        # Each is run after a snapshot is loaded, when the time and the counters may have gone back.
        self.after_load: list[Callable[[], None]] = []
        self.snapshot_parts: dict[str, SnapshotPart] = {}  # By their names in a snapshot.
        # Run before expired stream records are deleted, so that triggers can count those they miss.
        self.before_trim: Callable[[int], None] = lambda now_us: None
        self.reload()

    def reload(self) -> None:
        catalog = Catalog(self.store, self.settings, self.history)
        self.use_catalog(catalog, catalog.tables.values())

    def use_catalog(self, catalog: Catalog, loaded: Iterable[Table]) -> None:
        """`loaded` are those of its tables that were just loaded, and may have work to do."""
        self.requests.forget_shapes()
        self.catalog, self.timeline = catalog, catalog.timeline
        catalog.separate, catalog.in_slices = self._separate, self._in_slices
        self.schedule = WorkSchedule(catalog, loaded)

    def separate_regions(self) -> None:
        """From now on, a new table is seen only from the region that it is created in."""
        self._separate = self.catalog.separate = True

    def work_in_slices(self, rows_at_once: int) -> None:
        """Limits what `catch_up` does. The caller runs the rest, through `running.run_next`."""
        self.rows_at_once = rows_at_once
        self._in_slices = self.catalog.in_slices = True

    def catch_up(self, now_us: int) -> int:
        """Does the background work that is due. Returns the time, which never runs backwards."""
        timeline = self.timeline
        touched, jobs = self.catalog.touched, self.catalog.jobs
        if timeline.now_us >= jobs.due_us:  # The last request's jobs run at its time.
            running.run_new(self, timeline.now_us)
        while touched:  # Wakes each table whose model has been given work since the last call.
            table = touched.pop()
            if table.model.outbox.rescheduled:
                table.model.outbox.rescheduled = False
                self.schedule.wake(table)
        seen_us = timeline.now_us
        if now_us > seen_us:
            timeline.now_us = now_us
        if timeline.now_us >= self.schedule.due_us:
            self.schedule.seen_us = seen_us
            background.catch_up(self, self.before_trim, timeline.now_us)
        if timeline.now_us >= jobs.due_us:
            running.run_new(self, timeline.now_us)
        return timeline.now_us

    def move_time(self, now_us: int) -> int:
        """Moves time without background work, to read while writes fail or must wait."""
        self.timeline.now_us = max(self.timeline.now_us, now_us)
        return self.timeline.now_us

    def checkpoint(self, *, always: bool = False) -> None:
        """Writes the time and the capacity model to the store, if that is durable or `always`."""
        if always or self.store.durable:
            self.catalog.checkpoint()

    def commit(self) -> None:
        self.checkpoint()
        self.store.commit()

    def close(self) -> None:
        try:
            self.commit()
        finally:
            self.store.close()
