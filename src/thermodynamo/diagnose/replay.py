"""Plays the units that a table or an index consumed through the model's buckets."""

from collections.abc import Container, Mapping, Sequence
from math import inf, sqrt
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
_MOST_THROTTLED, _MOST_QUIET = 0.8, 0.98  # Shares of a minute.
_RAMP = 1.15  # A rate that goes on rising by this much did not step up.
_MOST_UNITS = 10**6  # More would take too many partitions to model.


class Replayed(NamedTuple):
    queued: list[float]  # The units that an index had yet to apply, after each minute.
    burst_units: float  # In hand at the end.


def replay(
    history: TableHistory,
    lane: LaneHistory,
    settings: Settings,
    *,
    worse: bool,
    full: Container[int] = (),
    slowed: Mapping[int, float] = {},
) -> Replayed:
    """Plays the `worse` of what the metrics allow, with the least capacity, or else the better.

    Observed: an index's consumed units count when an entry is accepted, so what its buckets cannot
    pay for is queued. In the `full` minutes its buffer stayed full, so the queue keeps its length.
    In the `slowed` ones it applied at most so many units a second, whatever its capacity.
    """
    capacity, is_fed = lane.least if worse else lane.most, bool(lane.index and lane.access == WRITE)
    borrows = is_fed and settings.index_reads_base_table
    lent = history.lanes[None, READ].least if borrows else [inf] * history.minutes
    supply = _Supply(lane, replace(settings, adaptive_enabled=True))
    queued, queue = [0.0] * history.minutes, 0.0
    for minute, matters in enumerate(_near_overload(lane, capacity, lent)):
        if not (queue or matters or minute in slowed):
            continue
        from_us, to_us = history.time_us(minute), history.time_us(minute + 1)
        buckets = supply.buckets(capacity[minute], lent[minute], len(history.indexes), from_us)
        used = lane.consumed[minute]
        is_spent = lane.throttled[minute] and 0.9 <= used / capacity[minute] <= 1.02
        pace, parts = slowed.get(minute, inf), [(to_us, used)]
        if quiet := worse and _quiet_share(lane, minute, min(pace, capacity[minute])):
            before = lane.consumed[minute - 1]
            rest = (to_us, (used - before * quiet) / (1 - quiet))
            parts = [(from_us + round(quiet * (to_us - from_us)), before), rest]
        for until_us, rate in parts:
            seconds = (until_us - from_us) / SECOND_US
            rooms = [each.units_between(from_us, until_us) for each in buckets]
            waiting = queue + rate * seconds
            applied = min(waiting, pace * seconds, *rooms)
            if is_fed and minute not in full:
                queue = waiting - applied
            for bucket, room in zip(buckets, rooms, strict=True):
                bucket.spend(int((room if is_spent else applied) * NANO), from_us)
            from_us = until_us
        queued[minute] = queue
    return Replayed(queued, supply.burst_units(history.end_us))


class _Supply:
    """The model of one table or index, given the capacity of each minute in turn."""

    def __init__(self, lane: LaneHistory, settings: Settings) -> None:
        self._lane, self._settings = lane, settings
        self._resource: Resource | None = None

    def buckets(self, units: float, lent: float, indexes: int, now_us: int) -> tuple[Bucket, ...]:
        """`lent` is the table's read units, if its `indexes` live on them."""
        if units == inf:
            return ()
        access, whole = self._lane.access, max(1, min(round(units), _MOST_UNITS))
        if self._resource is None or self._resource.capacity(access) != whole:
            throughput = Throughput.provisioned(1, 1).changed(access, provisioned=whole)
            self._resource = self._resource or Resource(None, throughput, self._settings, now_us)
            self._resource.set_throughput(throughput, now_us)
        if lent < inf and self._resource.borrowed_units_per_s != lent / indexes:
            self._resource.borrow(lent / indexes, now_us)
        return self._resource.shared_limits(access)

    def burst_units(self, now_us: int) -> float:
        return burst_units(self._resource, self._lane.access, now_us) if self._resource else 0


def _quiet_share(lane: LaneHistory, minute: int, pace: float) -> float:
    """How much of a minute had passed, at most, when writes rose above the `pace` that is served.

    The minute's mean hides that this part earned nothing, as the buckets were full already.
    """
    if not 0 < minute < len(lane.consumed) - 1 or lane.throttled[minute - 1]:
        return 0
    before, used, after = lane.consumed[minute - 1 : minute + 2]
    throttled, next_throttled, later = (*lane.throttled[minute : minute + 3], 0)[:3]
    rate = after + next_throttled * lane.units_each  # With retries, which overstate it.
    if not throttled and 0 < next_throttled < _MOST_THROTTLED * later:
        held = next_throttled / later  # The full rate passed in the rest of that minute.
        rate = (after - pace * held) / (1 - held)
    if before >= min(pace, used) or rate <= max(pace, used):
        return 0
    if not next_throttled and max(lane.consumed[minute + 1 : minute + 3]) > _RAMP * after:
        slope = after - used  # In a minute.
        rising = min(1, sqrt(2 * (used - before) / slope))
        return min(_MOST_QUIET, 1 - rising + (pace - before) / slope / 2)
    held = min(1, throttled / next_throttled) if next_throttled else 0
    return min(_MOST_QUIET, max(0, (rate - used - (rate - pace) * held) / (rate - before)))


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
