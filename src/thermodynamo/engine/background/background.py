"""The work that DynamoDB does unasked. Nothing runs by itself: it is caught up to the present.

A table is woken with the time at which it next has work, so idle tables cost nothing, however far
the clock moves.
"""

from typing import TYPE_CHECKING

from thermodynamo.engine import streams
from thermodynamo.engine.background.ttl_deletes import sweep
from thermodynamo.engine.backups import backups
from thermodynamo.engine.backups import point_in_time as recovery
from thermodynamo.engine.catalog import lifecycle, sampling
from thermodynamo.engine.catalog.stored_rows import StoredRows
from thermodynamo.engine.indexes import backfill
from thermodynamo.engine.tables.table import Table
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US

if TYPE_CHECKING:
    from thermodynamo.engine.database import Database

# What is too old is hidden from readers at once, so freeing its room can wait.
_TRIM_INTERVAL_US = 10 * MINUTE_US


class Background:
    def __init__(self, db: "Database") -> None:
        self._db = db
        self._due_us: dict[Table, int] = {}
        self._trim_us = 0
        self.due_us = 0  # There is no work before this.
        for table in db.catalog.tables.values():
            self.wake(table)

    def wake(self, table: Table) -> None:
        """Call it when a table may have work sooner than it had. It is looked at next time."""
        self._due_us[table] = self.due_us = 0
        sampling.expect(table, self._db.timeline.now_us)

    def read_outboxes(self) -> None:
        """Wakes each table whose model has been given work since this was last called."""
        touched = self._db.catalog.touched
        while touched:
            table = touched.pop()
            if table.model.outbox.rescheduled:
                table.model.outbox.rescheduled = False
                self.wake(table)

    def expect(self, table: Table, due_us: int) -> None:
        """The same, where the time is known."""
        if due_us < self._due_us.get(table, NEVER_US):
            self._due_us[table] = due_us
            self.due_us = min(self.due_us, due_us)

    def catch_up(self, now_us: int) -> None:
        for table in [table for table, due_us in self._due_us.items() if due_us <= now_us]:
            due_us = self._work(table, now_us)
            table.model.outbox.rescheduled = False
            del self._due_us[table]
            self.expect(table, due_us)
        if now_us >= self._trim_us:
            self._trim_us = now_us + _TRIM_INTERVAL_US
            self._trim(now_us)
        self.due_us = min([self._trim_us, *self._due_us.values()])

    def _work(self, table: Table, now_us: int) -> int:
        """Takes a table through its events in order. Returns when it next has work."""
        db, catalog = self._db, self._db.catalog
        rows = StoredRows(db.store, table)
        while catalog.tables.get(table.name) is table:
            catalog.mark_used(table)
            retiring_us = lifecycle.due_us(table)
            event_us = min(table.model.event_us, table.sweep_us, retiring_us, _turn_us(table))
            until_us = min(event_us, table.sample_us, now_us)
            filling_us = self._backfill(table, until_us)
            table.model.advance(until_us, rows)
            if until_us < event_us:
                if until_us < table.sample_us:
                    return min(event_us, table.sample_us, filling_us, table.model.due_us)
                sampling.close_minute(table, until_us, now_us)
                continue
            sampling.expect(table, event_us)
            if event_us == table.sweep_us:
                sweep(db, table, event_us)
            if event_us == retiring_us:
                lifecycle.remove_retired(catalog, table, event_us)
        return NEVER_US

    def _backfill(self, table: Table, now_us: int) -> int:
        """Returns when it can go on."""
        for index in table.global_indexes():
            if index.backfill and index.backfill.progress.due_us <= now_us:
                backfill.fill(self._db.store, table, index, now_us)
                self._db.catalog.save(table)
            if index.backfill:  # There is one at a time.
                return index.backfill.progress.due_us
        return NEVER_US

    def _trim(self, now_us: int) -> None:
        store, catalog = self._db.store, self._db.catalog
        self._db.meter.history.trim(now_us)
        self._db.before_trim(now_us)
        streams.trim(store, catalog, now_us)
        for table in catalog.tables.values():
            if table.record.recovery is not None:
                recovery.trim(store, table.record.recovery, now_us)
        for backup in list(catalog.backups.by_arn.values()):
            if backups.has_expired(backup, now_us):
                catalog.backups.drop(backup.arn)


def _turn_us(table: Table) -> int:
    """A backfill and its index's queue may write the same rows, so they take turns by time."""
    for index in table.global_indexes():
        if index.backfill and index.record.backfill_from is not None:
            return index.backlog.due_us
    return NEVER_US
