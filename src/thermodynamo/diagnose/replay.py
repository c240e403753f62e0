"""Plays the units that a table or an index consumed through the model's buckets."""

from collections.abc import Container, Mapping, Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.state import burst_units
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.diagnose.history import LaneHistory, TableHistory
from thermodynamo.quantities.durations import SECOND_US

_LEAD_MINUTES = 90  # Burst is taken to be full after this long within capacity.
_AT_CAPACITY = 0.9


class Replayed(NamedTuple):
    queued: list[float]  # The units that an index had yet to apply, after each minute.
    burst_units: float  # In hand at the end.


def replay(
    history: TableHistory,
    lane: LaneHistory,
    capacity: Sequence[float],
    settings: Settings,
    *,
    full: Container[int] = (),
    slowed: Mapping[int, float] = {},
) -> Replayed:
    """`capacity` is the lane's least or its most.

    Observed: an index's consumed units count when an entry is accepted, so what its buckets cannot
    pay for is queued. In the `full` minutes its buffer stayed full, so the queue keeps its length.
    In the `slowed` ones it applied at most so many units a second, whatever its capacity.
    """
    access, is_fed = lane.access, bool(lane.index) and lane.access == WRITE
    settings = replace(settings, adaptive_enabled=True)
    resource: Resource | None = None
    queued, queue = [0.0] * history.minutes, 0.0
    borrows = is_fed and settings.index_reads_base_table
    lent = history.lanes[None, READ].least if borrows else [inf] * history.minutes
    for minute, matters in enumerate(_near_overload(lane, capacity, lent)):
        if not (queue or matters or minute in slowed):
            continue
        span = (history.time_us(minute), history.time_us(minute + 1))
        seconds = (span[1] - span[0]) / SECOND_US
        buckets: tuple[Bucket, ...] = ()
        if capacity[minute] < inf:
            units = max(1, round(capacity[minute]))
            throughput = Throughput.provisioned(1, 1).changed(access, provisioned=units)
            resource = resource or Resource(lane.index, throughput, settings, span[0])
            if resource.capacity(access) != units:
                resource.set_throughput(throughput, span[0])
            if lent[minute] < inf:
                resource.borrow(lent[minute] / len(history.indexes), span[0])
            buckets = resource.shared_limits(access)
        room = min([slowed.get(minute, inf) * seconds, *(b.units_between(*span) for b in buckets)])
        waiting = queue + lane.consumed[minute] * seconds
        applied = min(waiting, room)
        if minute in full and lane.consumed[minute] >= _AT_CAPACITY * lane.least[minute]:
            applied = room if buckets else applied  # Its burst is gone, wherever it went.
        elif minute not in full and is_fed:
            queue = waiting - applied
        for bucket in buckets:
            bucket.spend(int(applied * NANO), span[0])
        queued[minute] = queue
    return Replayed(queued, burst_units(resource, access, history.end_us) if resource else 0)


def _near_overload(
    lane: LaneHistory, capacity: Sequence[float], lent: Sequence[float]
) -> list[bool]:
    """For each minute, whether it bears on an overload or on the end. No other needs playing."""
    near, count = [False] * len(capacity), len(capacity)
    over = [m for m, units in enumerate(lane.consumed) if units > min(capacity[m], lent[m])]
    marked = 0
    for minute in (*over, count):
        first, last = max(marked, minute - _LEAD_MINUTES), min(count, minute + _LEAD_MINUTES)
        near[first:last], marked = [True] * (last - first), last
    return near
