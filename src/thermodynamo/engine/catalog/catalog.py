"""The tables, streams and backups that exist: loading, creating, saving and dropping them."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from math import inf

from msgspec import json, structs

from thermodynamo.capacity.description import TableDescription, ViewType
from thermodynamo.capacity.indexes.backfill import BackfillProgress
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.governor import Agenda
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.snapshots import PlansSnapshot
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.engine import ttl
from thermodynamo.engine.arns import REGION, deny_other_account, region_in, table_name_in
from thermodynamo.engine.catalog import sampling
from thermodynamo.engine.catalog.registry import Registry
from thermodynamo.engine.indexes import index_queue
from thermodynamo.engine.indexes.backfill import load_progress
from thermodynamo.engine.jobs.job import Job
from thermodynamo.engine.jobs.job_list import JobList
from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.tables import model_rows
from thermodynamo.engine.tables.records import (
    BACKUPS_SPACE,
    CATALOG_SPACE,
    STREAMS_SPACE,
    TIMELINE_SPACE,
    BackupRecord,
    Home,
    IndexRecord,
    PointInTimeRecord,
    StreamRecord,
    TableRecord,
    TimelineRecord,
    TtlRecord,
    qualified_name,
)
from thermodynamo.engine.tables.replica import Replica
from thermodynamo.engine.tables.table import GlobalIndex, LocalIndex, Table
from thermodynamo.items.definitions import IndexDefinition
from thermodynamo.items.errors import LimitExceededException, ResourceNotFoundException
from thermodynamo.quantities.durations import NEVER_US
from thermodynamo.store import Store, Transaction

_COUNTED_AT_LOAD = 1000  # An index's or a replica's longer queue is counted by a job.


class Catalog:
    """`tables` holds every region's, by `Table.id`. A request sees those of its own region."""

    region = REGION  # Of the request under way.
    in_slices = False  # Whether the rows of a large partition that splits are left to jobs.
    is_shared = False  # Whether other routers write its tables' rows, and report counts later.
    separate = False  # Whether a new table is seen only from its own region.

    def __init__(self, store: Store, settings: Settings, history: MetricHistory) -> None:
        self._history = history
        self.store = store
        self.settings = settings
        self.touched: set[Table] = set()  # Used since background work last looked at their models.
        self.on_save: Callable[[Transaction, Table], None] | None = None
        self.jobs = JobList(store)
        self.streams = Registry(store, STREAMS_SPACE, StreamRecord, self.jobs)
        self.backups = Registry(store, BACKUPS_SPACE, BackupRecord, self.jobs)
        self.timeline, self.tables = store.run(self._load)
        self._has_regional = any(each.record.home.is_regional for each in self.tables.values())
        self._saved_ahead_us = self.timeline.ahead_us
        self._used: set[Table] = set()  # Their models may have moved since they were saved.
        self._saved_briefly: set[Table] = set()  # Their partitions' own rows are yet to be saved.

    def _load(self, txn: Transaction) -> tuple[TimelineRecord, dict[str, Table]]:
        row = txn.get(TIMELINE_SPACE, b"")
        timeline = TimelineRecord() if row is None else json.decode(row[1], type=TimelineRecord)
        records = [json.decode(body, type=TableRecord) for _, body, _ in txn.scan(CATALOG_SPACE)]
        loaded = (self._load_table(txn, record, timeline.now_us) for record in records)
        tables = {table.id: table for table in loaded}
        for table in tables.values():
            if table.replica:
                table.peers = [tables[n] for n in table.replica.record.peers if n in tables]
        return timeline, tables

    def _load_table(self, txn: Transaction, record: TableRecord, now_us: int) -> Table:
        plans = model_rows.load_plans(txn, record.space)
        behind, latest_us = self.jobs.find("catch-up", record.space), now_us
        now_us = behind.state if behind else now_us
        table = self._load_model(txn, record, plans, now_us)
        table.behind_us = now_us if behind else None
        for index in table.global_indexes():
            self._count_queue(txn, table, index)
            index.backlog.overdue = behind is not None and index.backlog.due_us < NEVER_US
            if index.backlog.entries or index.backfill:
                index.governor.wake(now_us)
        if record.replica:
            table.replica = Replica(record.replica, table.resource, now_us)
            table.replica.written_us = latest_us
            self._count_queue(txn, table, table.replica)
        for governor in table.model.governors.values():
            governor.check_sizes(now_us)
        self._link_stream(table)
        ttl.plan_deletes(txn, table, now_us)
        return table

    def _count_queue(self, txn: Transaction, table: Table, queue: index_queue.Queued) -> None:
        partitions = queue.resource.partitions
        most = _COUNTED_AT_LOAD if index_queue.may_hold(queue) else inf
        is_counted = index_queue.count_queue(txn, queue, partitions, most)
        if not is_counted or self.jobs.find("count-queue", queue.space):
            self.jobs.recount("count-queue", table, queue.space, partitions)
            queue.backlog.held = True

    def _link_stream(self, table: Table) -> None:
        stream = self.streams.by_arn.get(table.stream_arn(table.record.stream_label or ""))
        table.stream = stream if stream and stream.closed is None else None

    def _load_model(
        self, txn: Transaction, record: TableRecord, plans: PlansSnapshot, now_us: int
    ) -> Table:
        agendas = defaultdict(Agenda, plans.agendas)
        base = model_rows.load_resource(txn, self.settings, record.space, None)
        table = Table(record, base, agendas[None], plans.events)
        for definition in record.definition.indexes:
            if definition.local:
                table.attach(local := LocalIndex(record, definition), now_us)
                model_rows.load_counts(txn, local)
            else:
                load_progress(txn, record.indexes[definition.name])
                space = record.indexes[definition.name].space
                resource = model_rows.load_resource(txn, self.settings, space, definition.name)
                index = GlobalIndex(record, definition, resource, agendas[definition.name], now_us)
                table.attach(index, now_us)
        return table

    def find(self, name_or_arn: str) -> Table | None:
        """The table that a request names: in its ARN's region, or else in the request's."""
        table = self.tables.get(name_or_arn)
        if table is None or self._has_regional:
            table = self._find_by_region(name_or_arn)
        if table is not None:
            self._used.add(table)
            self.touched.add(table)
        return table

    def _find_by_region(self, name_or_arn: str) -> Table | None:
        table = self.seen_from(region_in(name_or_arn) or self.region, table_name_in(name_or_arn))
        if table is None:
            deny_other_account(name_or_arn)
        return table

    def _by_id(self, table_id: str) -> Table | None:
        return self.tables.get(table_id)

    def seen_from(self, region: str, name: str) -> Table | None:
        """A region's own table of this name, or else the one that every region sees."""
        table = self._by_id(qualified_name(name, region)) or self._by_id(name)
        seen = table and table.name == name and table.record.home.shows_in(region)
        return table if seen else None

    def shows(self, name: str, home: Home) -> bool:
        """Whether the request's region sees a table of this name and home, or what it has left."""
        if home.region == self.region or not home.shows_in(self.region):
            return home.region == self.region
        own = self.seen_from(self.region, name)
        return own is None or own.record.home.everywhere

    def visible(self) -> list[Table]:
        """The tables that the request's region sees, by name."""
        seen = (each for each in self.tables.values() if self.shows(each.name, each.record.home))
        return sorted(seen, key=lambda table: table.name)

    def named(self, name: str) -> Table | None:
        """The table that a person names, in any region: `orders`, or `orders@eu-west-1`."""
        if region := region_in(name):
            name = qualified_name(table_name_in(name), region)
        bare, _, region = name.partition("@")
        table = self.seen_from(region, bare) if region else self._by_id(name)
        table = table or next((each for each in self.tables.values() if each.name == name), None)
        if table is not None:
            self.mark_used(table)
        return table

    def owner_of(self, job: Job) -> Table | None:
        """A job's table, unless that has been deleted."""
        table = self.tables.get(job.table_name)
        if table is None or table.space != job.owner:
            return next((each for each in self.tables.values() if each.space == job.owner), None)
        return table

    def for_items(self, name_or_arn: str) -> Table:
        """The table of a read or a write. Observed: one that is being deleted still serves them."""
        table = self.find(name_or_arn)
        if table is None or table.record.ready_us > self.timeline.now_us:
            raise ResourceNotFoundException("Requested resource not found")
        return table

    def require(self, name_or_arn: str) -> Table:
        """The table of a call that is not on items. If it is missing, the error names it."""
        table = self.find(name_or_arn)
        if table is None:
            raise no_such_table(table_name_in(name_or_arn))
        return table

    def check_room(self, region: str) -> None:
        """Refuses one more table in a region that has its quota."""
        quota, homes = self.settings.quota_tables, (t.record.home for t in self.tables.values())
        if len(self.tables) >= quota and sum(each.shows_in(region) for each in homes) >= quota:
            raise LimitExceededException(
                f"Subscriber limit exceeded: There is a limit of {self.settings.quota_tables} "
                "tables per subscriber. Serve with --set quota.tables=N to raise it."
            )

    def create(self, described: TableDescription, now_us: int, only_in: str | None = None) -> Table:
        """Makes the table described, with no items or auto scaling yet.

        It is in the request's region, unless it is to be seen `only_in` another.
        """
        self.check_room(only_in or self.region)
        definition, throughputs = described.definition, described.throughputs()
        new_space = self.timeline.new_space
        bare = structs.replace(definition, indexes=(), vector_indexes=())
        record = TableRecord(bare, new_space(), now_us, table_class=described.table_class)
        name = definition.name
        shared = not (only_in or self.separate or name in self.tables)
        others = self.tables.values() if shared and self._has_regional else ()
        taken = tuple(each.region for each in others if each.name == name)
        record.home = Home(only_in or self.region, shared, name in self.tables, taken)
        self._has_regional = self._has_regional or not shared
        record.region, record.replicas = described.region, described.replicas
        if described.ttl_attribute is not None:
            record.ttl = TtlRecord(described.ttl_attribute, new_space(), now_us)
        if described.recovery_days is not None:
            record.recovery = PointInTimeRecord(new_space(), now_us, described.recovery_days)
        base = Resource(None, throughputs[None], self.settings, now_us)
        table = Table(record, base, Agenda())
        for index in definition.indexes:
            self.add_index(table, index, throughputs.get(index.name), now_us)
        for vector_index in definition.vector_indexes:
            table.add_vector_index(vector_index, new_space())
        if described.stream_view is not None:
            self.open_stream(table, described.stream_view, now_us)
        self.save(table)
        self.tables[table.id] = table
        table.model.outbox.rescheduled = True
        return table

    def add_index(
        self,
        table: Table,
        definition: IndexDefinition,
        throughput: Throughput | None,
        now_us: int,
        backfill: BackfillProgress | None = None,
    ) -> None:
        """Adds an index: a local one if `throughput` is None. The caller saves the table."""
        record, new_space = table.record, self.timeline.new_space
        indexes = (*record.definition.indexes, definition)
        record.definition = structs.replace(record.definition, indexes=indexes)
        record.indexes[definition.name] = IndexRecord(new_space(), new_space(), backfill=backfill)
        if throughput is None:
            table.attach(LocalIndex(record, definition), now_us)
        else:
            resource = Resource(definition.name, throughput, self.settings, now_us)
            table.attach(GlobalIndex(record, definition, resource, Agenda(), now_us), now_us)
            table.model.outbox.rescheduled = True

    def drop_index(self, table: Table, index: GlobalIndex, now_us: int) -> None:
        """Deletes a global index and its queue. The caller saves the table's record."""
        self._drop_index_rows(table, index)
        record = table.record
        indexes = tuple(each for each in record.definition.indexes if each.name != index.name)
        record.definition = structs.replace(record.definition, indexes=indexes)
        del record.indexes[index.name]
        sampling.sample(self._history, table, now_us)
        table.detach(index, now_us)
        self._history.end(table.id, index.name, now_us)

    def open_stream(self, table: Table, view_type: ViewType, now_us: int) -> None:
        """Gives a table a new stream. The caller saves the table's record."""
        # The label is the time. Where the clock has not moved, the next free millisecond stands in.
        label_us = now_us
        while table.stream_arn(_stream_label(label_us)) in self.streams.by_arn:
            label_us += 1000
        label, timeline = _stream_label(label_us), self.timeline
        table.record.stream_label = label
        table.stream = StreamRecord(
            table.name, label, table.key, view_type, timeline.new_space(), timeline.stamp(now_us)
        )
        table.stream.home = table.record.home
        self.streams.save(table.stream.arn, table.stream)

    def close_stream(self, table: Table, now_us: int) -> None:
        stream, table.stream = table.stream, None
        if stream is not None:
            stream.closed = self.timeline.stamp(now_us)
            self.streams.save(stream.arn, stream)

    def save(self, table: Table) -> None:
        """Writes a table's record. Call it after changing one."""
        body = json.encode(table.record)
        self.store.run(lambda txn: txn.put(CATALOG_SPACE, table.id.encode(), body))
        self.mark_used(table)

    def set_peers(self, table: Table, peers: list[Table]) -> None:
        """Sets a replica's other replicas, and has its background work look at them."""
        table.peers, table.replica_record.peers = peers, [each.id for each in peers]
        if (home := table.record.home).everywhere:
            regions = sorted({*home.except_in, *(each.region for each in peers)})
            self._set_home(table, structs.replace(home, except_in=tuple(regions)))
        table.model.outbox.rescheduled = True
        self.save(table)

    def drop_replica(self, table: Table) -> None:
        """Takes a table out of its global table, with its queues. The caller saves the table."""
        for peer in table.peers:
            self.set_peers(peer, [each for each in peer.peers if each is not table])
        for space in table.replica_record.spaces():
            self.jobs.drop_rows(space, table.id)
        table.record.replica, table.replica, table.peers = None, None, []

    def show_everywhere(self, table: Table) -> None:
        """Lets every region that has no table of its name see a new table."""
        if not table.record.home.qualified:
            self._set_home(table, Home(table.region))
            self.save(table)

    def _set_home(self, table: Table, home: Home) -> None:
        """The caller saves the table's record."""
        table.record.home = home
        if stream := table.stream:
            stream.home = home
            self.streams.save(stream.arn, stream)
        self._has_regional = any(each.record.home.is_regional for each in self.tables.values())

    def drop(self, table: Table) -> None:
        if table.replica:
            self.drop_replica(table)

        def body(txn: Transaction) -> None:
            txn.delete(CATALOG_SPACE, table.id.encode())
            model_rows.forget(txn, table.space)

        self.store.run(body)
        self.jobs.drop_rows(table.space, table.id, total=table.resource.items)
        for index in table.indexes.values():
            self._drop_index_rows(table, index)
        for feature in (table.record.ttl, table.record.recovery):
            if feature is not None:
                self.jobs.drop_rows(feature.space, table.id)
        for vector_index in table.record.vector_indexes.values():
            self.jobs.drop_rows(vector_index.space, table.id)
        del self.tables[table.id]
        self._used.discard(table)
        self._saved_briefly.discard(table)
        self.touched.discard(table)
        gone_us = min(table.record.gone_us or NEVER_US, self.timeline.now_us)
        sampling.sample(self._history, table, gone_us)
        for index_name in table.model.governors:
            self._history.end(table.id, index_name or "", gone_us)

    def _drop_index_rows(self, table: Table, index: LocalIndex | GlobalIndex) -> None:
        self.store.run(lambda txn: model_rows.forget(txn, index.space))
        self.jobs.drop_rows(index.space, table.id, total=index.items)
        self.jobs.drop_rows(index.record.queue_space, table.id)

    def mark_used(self, table: Table) -> None:
        self._used.add(table)
        self.touched.add(table)

    def checkpoint(self) -> None:
        """Writes the time, and each changed part of the capacity model, ahead of a commit."""
        timeline, is_awaited = self.timeline, self.store.uncommitted
        tables = self._used if is_awaited else self._used | self._saved_briefly
        if not (tables or is_awaited or timeline.ahead_us != self._saved_ahead_us):
            return
        may_be_brief = is_awaited and not self.is_shared
        brief = set(filter(model_rows.can_save_briefly, tables if may_be_brief else ()))

        def body(txn: Transaction) -> None:
            txn.put(TIMELINE_SPACE, b"", json.encode(timeline))
            for table in tables:
                model_rows.save(txn, table, table.behind_us or timeline.now_us, table in brief)
                if self.on_save:
                    self.on_save(txn, table)

        self.store.run(body)
        self._saved_briefly |= brief
        for table in tables - brief:
            self._saved_briefly.discard(table)
            table.model.outbox.unsaved = False
            for resource in table.model.resources():
                resource.changed.clear()
                resource.saved_outline = resource.outline()
        self._used.clear()
        self._saved_ahead_us = timeline.ahead_us


def no_such_table(name: str) -> ResourceNotFoundException:
    return ResourceNotFoundException(f"Requested resource not found: Table: {name} not found")


def _stream_label(time_us: int) -> str:
    time = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us)
    return time.isoformat(timespec="milliseconds").removesuffix("+00:00")
