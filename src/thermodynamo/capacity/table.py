"""A table and its global indexes together: who is admitted, and what happens as time passes."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.bucket import Bucket, first_empty
from thermodynamo.capacity.events import MAX_EVENTS, Event
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.splits import Rows
from thermodynamo.quantities.durations import NEVER_US


class Refusal(NamedTuple):
    """One limit that a request met."""

    resource: Resource
    partition: Partition
    access: Access
    cause: Cause

    @property
    def reason(self) -> str:
        owner = "Table" if self.resource.index_name is None else "Index"
        return f"{owner}{self.access.title()}{self.cause}"


def read_limits(partition: Partition, consistent: bool) -> tuple[Bucket, ...]:
    lane = partition.lanes[READ]
    return lane.consistent_limits if consistent else lane.limits


def read_refusals(
    resource: Resource, partition: Partition, consistent: bool, now_us: int
) -> list[Refusal]:
    """Why a read of a table or an index may not pass now. Empty if it may."""
    empty = first_empty(read_limits(partition, consistent), now_us)
    return [] if empty is None else [Refusal(resource, partition, READ, empty.cause)]


class TableModel:
    def __init__(self, base: Governor, events: Iterable[Event] = ()) -> None:
        self.base = base.resource
        self.governors: dict[str | None, Governor] = {}  # By index name; None is the table's.
        self.backlogs: dict[str, Backlog] = {}
        self.events = deque(events, MAX_EVENTS)
        self.replanned = True  # Its events or agendas have changed, until their saver clears this.
        self.on_plan: Callable[[], None] = lambda: None  # Called if `due_us` may now be sooner.
        self.on_event: Callable[[Event], None] = lambda event: None
        self._adopt(base)

    def resources(self) -> list[Resource]:
        return [governor.resource for governor in self.governors.values()]

    def add_index(self, governor: Governor, now_us: int) -> None:
        name = governor.resource.index_name
        assert name is not None
        assert governor.backlog is not None
        self.backlogs[name] = governor.backlog
        self._adopt(governor)
        self._lend_reads(now_us)

    def remove_index(self, name: str, now_us: int) -> None:
        governor = self.governors.pop(name)
        self.base.throttles += governor.resource.throttles  # The table's totals never fall.
        self.base.changed.update(self.base.partitions)
        if governor.agenda.pushing_back:
            self._log(Event(now_us, "back-pressure-off", name, "The index was deleted."))
        del self.backlogs[name]
        # Its keys can no longer be read, and another index may take its name.
        kept = [replace(each, key=None) if each.index == name else each for each in self.events]
        self.events = deque(kept, MAX_EVENTS)
        self.replanned = True
        self._lend_reads(now_us)

    def _adopt(self, governor: Governor) -> None:
        self.governors[governor.resource.index_name] = governor
        governor.log, governor.on_plan = self._log, self._planned
        if governor.resource is self.base:
            self.base.on_capacity = self._lend_reads

    def _log(self, event: Event) -> None:
        self.events.append(event)
        self.on_event(event)
        self.replanned = True

    def _planned(self) -> None:
        self.replanned = True
        self.on_plan()

    def _lend_reads(self, now_us: int) -> None:
        """Under `index.reads_base_table`, the indexes share what the table's readers leave."""
        base = self.base
        if base.settings.index_reads_base_table:
            share = base.capacity(READ) / max(1, len(self.backlogs))
            base.borrowers = [each.index.borrow(share, now_us) for each in self.backlogs.values()]
            for backlog in self.backlogs.values():
                backlog.reconsider(now_us)

    @property
    def event_us(self) -> int:
        """Until then, capacity and partitions stay as they are."""
        return min(governor.due_us for governor in self.governors.values())

    @property
    def due_us(self) -> int:
        """Until then, `advance` has nothing to do."""
        queues_us = min((backlog.due_us for backlog in self.backlogs.values()), default=NEVER_US)
        return min(self.event_us, queues_us)

    def advance(self, now_us: int, rows: Rows, *, coarse: bool = False) -> None:
        """Catches up to a time. With `coarse`, queues drain in one lump between events."""
        while (event_us := self.event_us) <= now_us:
            self._drain(event_us, rows, coarse)
            for governor in self.governors.values():
                if governor.due_us <= event_us:
                    governor.run(event_us, rows)
            self.replanned = True
        self._drain(now_us, rows, coarse)

    def _drain(self, now_us: int, rows: Rows, coarse: bool) -> None:
        for backlog in self.backlogs.values():
            # A queue left by a server that enforced capacity is owed no longer by one that doesn't.
            due = (
                backlog.advance(now_us, coarse) if self.base.settings.enforced else backlog.clear()
            )
            if due:
                rows.apply_queued(backlog.index, due)

    def write_refusals(self, partition: Partition, now_us: int) -> list[Refusal]:
        """Why a write may not pass now. Empty if it may.

        Documented: a full index buffer refuses all the table's writes, even those that would not
        touch the index.
        """
        empty = first_empty(partition.lanes[WRITE].limits, now_us)
        refusals = [] if empty is None else [Refusal(self.base, partition, WRITE, empty.cause)]
        for backlog in self.backlogs.values():
            if backlog.entries and backlog.is_blocking(now_us):
                behind, cause = backlog.bottleneck()
                refusals.append(Refusal(backlog.index, behind, WRITE, cause))
        return refusals

    def refused_us(self, resource: Resource, access: Access) -> int:
        """When one of its own limits last refused a request. A drain ends an index's refusals."""
        backlog = self.governors[resource.index_name].backlog
        if backlog is not None and backlog.relieved and access == WRITE:
            return 0
        own = (each for reason, each in resource.streaks.items() if access.title() in reason)
        return max((each.last_us for each in own), default=0)

    def count_refused(
        self,
        resource: Resource,
        partition: Partition,
        refusals: list[Refusal],
        now_us: int,
        count: int = 1,
    ) -> None:
        """Counts refused requests where they were sent, and on each index that pushed back."""
        resource.count_throttles(partition, refusals[0].access, now_us, count)
        for refusal in refusals:
            index = refusal.resource
            index.throttles[refusal.reason] += count
            index.streaks[refusal.reason].add(count, now_us)
            if index is not resource:
                index.count_throttles(refusal.partition, refusal.access, now_us, count)
                governor = self.governors[index.index_name]
                if governor.backlog:
                    governor.backlog.note_refusal()
                if not governor.agenda.pushing_back and governor.backlog:
                    governor.note_back_pressure(governor.backlog.why_blocking(now_us), now_us)
                    governor.wake(now_us)
