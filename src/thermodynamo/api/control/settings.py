"""Changes the settings of a running database. The change is not stored."""

from collections.abc import Mapping

from thermodynamo.capacity.settings import Settings, changed_settings
from thermodynamo.engine import ttl
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.stale_rows import StaleRows
from thermodynamo.engine.tables.table import Table
from thermodynamo.errors import ThermodynamoError

_FIXED = ("capacity", "clock", "harsh", "seed")


def change(db: Engine, given: Mapping[str, object]) -> None:
    """Changes all the settings named, or none if one of them is wrong."""
    for name in _FIXED:
        if name in given:
            raise ThermodynamoError(
                f"{name} can't change while the database runs. Give it at the start: "
                f"`serve --{name}`, or an option of the test's database."
            )
    use(db, changed_settings(db.settings, given))


def use(db: Engine, settings: Settings) -> None:
    """Puts these settings into effect, on existing tables too. The database must be caught up."""
    if settings == db.settings:
        return
    if db.in_fleet:
        raise ThermodynamoError(
            "Settings can't change while serving with --store, since all routers must have the "
            "same. Stop them all, and start them with --set."
        )
    db.settings = db.catalog.settings = settings
    for table in db.catalog.tables.values():
        _refit(db, table, db.timeline.now_us)


def _refit(db: Engine, table: Table, now_us: int) -> None:
    stale_us = db.settings.stale_reads_us
    if stale_us != table.resource.settings.stale_reads_us:
        table.stale = StaleRows(table.space, stale_us) if stale_us else None
    table.model.use_settings(db.settings, now_us)
    db.store.run(lambda txn: ttl.plan_deletes(txn, table, now_us))
    db.catalog.mark_used(table)
