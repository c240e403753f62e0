"""A router's copy of the database: enough of the catalog and the model to admit requests on items.

Each router spends from its copy of the shared buckets, and takes a new copy many times a second.
What routers overspend between them is an overdraft in the keeper's bucket, which they all then wait
out. So a limit holds for the fleet as it does for one server, whose buckets may be overdrawn too.
"""

import threading
from time import monotonic, thread_time

from msgspec import json

from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.snapshots import PlansSnapshot
from thermodynamo.engine.arns import table_name_in
from thermodynamo.engine.background.background import Background
from thermodynamo.engine.catalog.catalog import Catalog
from thermodynamo.engine.database import Database
from thermodynamo.engine.faults.rules import Faults
from thermodynamo.engine.requests.metrics import Meter
from thermodynamo.engine.tables.records import CATALOG_SPACE, TableRecord, Timeline
from thermodynamo.engine.tables.table import Table
from thermodynamo.fleet import queues
from thermodynamo.fleet.reporter import Reporter, TableRelay
from thermodynamo.store import Store, Transaction

_FRESH_S = 0.1
_LOADING_SHARE = 0.1  # A table of thousands of partitions is copied less often.


class _OwnMeter(Meter, threading.local):
    """Each thread has its own request under way."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self.history = reporter


class _NoBackground(Background):
    def __init__(self) -> None:
        pass

    def expect(self, table: Table, due_us: int) -> None:
        pass


class _CatalogCopy(Catalog):
    def __init__(self, store: Store, settings: Settings, meter: Meter, reporter: Reporter) -> None:
        self._store, self._settings, self._meter = store, settings, meter
        self._reporter = reporter
        self.timeline = Timeline()
        self.version = -1
        self.tables = {}
        self._stale_s: dict[str, float] = {}
        self._asked = threading.local()

    def begin_request(self, version: int) -> None:
        """A request sees one copy of a table, however often it looks."""
        self._asked.tables = {}
        if version > self.version:
            self.version, self.tables, self._stale_s = version, {}, {}

    def find(self, name_or_arn: str) -> Table | None:
        name, asked = table_name_in(name_or_arn), self._asked.tables
        if name not in asked:
            asked[name] = self._recent(name)
        found: Table | None = asked[name]
        return found

    def _recent(self, name: str) -> Table | None:
        if name in self.tables and monotonic() < self._stale_s[name]:
            return self.tables[name]
        if name in self.tables:  # Others go on with the old copy meanwhile.
            self._stale_s[name] = monotonic() + _FRESH_S
        version, began_s = self.version, thread_time()
        table = self._store.run(lambda txn: self._copy(txn, name))
        if table is not None and version == self.version:
            self.tables[name] = table
            lasts_s = max(_FRESH_S, (thread_time() - began_s) / _LOADING_SHARE)
            self._stale_s[name] = monotonic() + lasts_s
        return table

    def _copy(self, txn: Transaction, name: str) -> Table | None:
        row = txn.get(CATALOG_SPACE, name.encode(errors="replace"))
        if row is None:
            return None
        record = json.decode(row[1], type=TableRecord)
        table = self._load_model(txn, record, PlansSnapshot([], []), self.timeline.now_us)
        table.relay = TableRelay(self._reporter, record.space)
        table.told.add("")  # The keeper logs a first throttle.
        for index in table.global_indexes():
            queues.load(txn, index)
        return table


class DatabaseCopy(Database):
    catalog: _CatalogCopy

    def __init__(self, store: Store, settings: Settings, reporter: Reporter) -> None:
        self.store, self.settings = store, settings
        self.meter, self.faults = _OwnMeter(reporter), Faults()
        self.catalog = _CatalogCopy(store, settings, self.meter, reporter)
        self.timeline = self.catalog.timeline
        self.background = _NoBackground()

    def catch_up(self, now_us: int) -> int:
        return self.move_time(now_us)
