"""What of the model outlasts a restart. These records are part of the stored format.

Balances are saved rather than buckets, so that settings may differ at the next start. Recent
demand is not saved: it is over within minutes anyway, and heat is judged afresh.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.events import Event
from thermodynamo.capacity.partitions.partition_map import Lane, Partition, PartitionMap
from thermodynamo.capacity.reasons import REASONS
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.governor import Agenda
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.throughput import Throughput, ThroughputHistory

# All that writes change in a partition whose one write bucket is its cap: its number, then its
# items and bytes, the units consumed, the writes throttled, and the cap's balance.
PartitionBrief = tuple[int, int, int, float, int, int]


class LaneSnapshot(Struct, array_like=True):
    consumed: float
    throttled: int
    balances: dict[str, int]  # Only of the buckets that are not full.


class PartitionSnapshot(Struct, array_like=True):
    saved_us: int
    lanes: dict[Access, LaneSnapshot]
    number: int
    start: bytes
    items: int
    size_bytes: int
    uncut_bytes: int


class ResourceSnapshot(Struct, array_like=True):
    saved_us: int
    lanes: dict[Access, LaneSnapshot]
    throttles: dict[str, int]
    throughput: Throughput
    history: ThroughputHistory
    borrowed_units_per_s: float | None = None
    briefs: list[PartitionBrief] = []  # Of the partitions whose own snapshots are older.


class PlansSnapshot(Struct):
    """What changes seldom, for a table and its indexes together."""

    events: list[Event]
    agendas: list[tuple[str | None, Agenda]]


def save_plans(model: TableModel) -> PlansSnapshot:
    agendas = [(name, governor.agenda) for name, governor in model.governors.items()]
    return PlansSnapshot(list(model.outbox.events), agendas)


def save_resource(resource: Resource, now_us: int) -> ResourceSnapshot:
    return ResourceSnapshot(
        now_us,
        _save_lanes(resource.lanes, now_us),
        {str(reason): count for reason, count in resource.throttles.items()},
        resource.throughput,
        resource.history,
        resource.borrowed_units_per_s,
    )


def save_briefs(partitions: Iterable[Partition], now_us: int) -> list[PartitionBrief]:
    briefs = []
    for each in partitions:
        lane = each.lanes[WRITE]
        balance = lane.buckets["cap"].balance(now_us)
        briefs.append(
            (each.number, each.items, each.size_bytes, lane.consumed, lane.throttled, balance)
        )
    return briefs


def save_partition(partition: Partition, now_us: int) -> PartitionSnapshot:
    return PartitionSnapshot(
        now_us,
        _save_lanes(partition.lanes, now_us),
        partition.number,
        partition.start,
        partition.items,
        partition.size_bytes,
        partition.uncut_bytes,
    )


def restore_resource(
    index_name: str | None,
    settings: Settings,
    saved: ResourceSnapshot,
    saved_partitions: list[PartitionSnapshot],
) -> Resource:
    partitions = [Partition(each.number, each.start) for each in saved_partitions]
    resource = Resource(
        index_name, saved.throughput, settings, saved.saved_us, PartitionMap(partitions)
    )
    if saved.borrowed_units_per_s is not None and settings.index_reads_base_table:
        resource.borrow(saved.borrowed_units_per_s, saved.saved_us)
    resource.history = saved.history
    resource.throttles = Counter({r: n for r in REASONS if (n := saved.throttles.get(str(r)))})
    _restore_lanes(resource.lanes, saved)
    for partition, each in zip(partitions, saved_partitions, strict=True):
        partition.items, partition.size_bytes = each.items, each.size_bytes
        partition.uncut_bytes = each.uncut_bytes
        _restore_lanes(partition.lanes, each)
    resource.changed.clear()
    resource.saved_outline = resource.outline()
    by_number = {each.number: each for each in partitions}
    for number, items, size_bytes, consumed, throttled, balance in saved.briefs:
        if number in by_number:  # Or `recover` has found its row lost.
            partition = by_number[number]
            lane = partition.lanes[WRITE]
            partition.items, partition.size_bytes = items, size_bytes
            lane.consumed, lane.throttled = consumed, throttled
            lane.buckets["cap"].set_balance(balance, saved.saved_us)
            resource.changed.add(partition)
    return resource


def _save_lanes(lanes: Mapping[Access, Lane], now_us: int) -> dict[Access, LaneSnapshot]:
    saved = {}
    for access, lane in lanes.items():
        balances = {}
        for name, bucket in lane.buckets.items():
            balance = now_us * bucket.rate - bucket.spent
            if balance < bucket.depth:
                balances[name] = balance
        saved[access] = LaneSnapshot(lane.consumed, lane.throttled, balances)
    return saved


def _restore_lanes(
    lanes: Mapping[Access, Lane], saved: ResourceSnapshot | PartitionSnapshot
) -> None:
    for access, lane in lanes.items():
        figures = saved.lanes[access]
        lane.consumed, lane.throttled = figures.consumed, figures.throttled
        for name, bucket in lane.buckets.items():
            bucket.set_balance(figures.balances.get(name, bucket.depth), saved.saved_us)
