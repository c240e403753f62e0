"""How a backlog drains over a span of time, when its entries are counted as a steady flow.

It is `Backlog`'s rule for single entries, summed: a partition's entries pass its own limits and the
index's, and the oldest go first.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from math import inf

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.bucket import Bucket
from thermodynamo.capacity.indexes.finish import EntryBatch
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import Resource

_LAG_TOLERANCE = 0.02


class Outflow:
    """The units that an index, and each of some of its partitions, can apply in a span."""

    def __init__(
        self, index: Resource, partitions: Iterable[Partition], from_us: int, to_us: int
    ) -> None:
        def tightest(buckets: Iterable[Bucket]) -> tuple[float, Cause]:
            least = (inf, Cause.PROVISIONED)
            for bucket in buckets:
                if (limit := (bucket.units_between(from_us, to_us), bucket.cause)) < least:
                    least = limit
            return least

        self._to_us = to_us
        self.shared, self._shared_cause = tightest(index.shared_limits(WRITE))
        self._own = {each: tightest(index.own_limits(each, WRITE)) for each in partitions}

    def own(self, partition: Partition) -> float:
        return self._own[partition][0]

    def applied(self, waiting: Mapping[Partition, float]) -> float:
        """How many of these units it applies."""
        return min(self.shared, sum(min(units, self._own[p][0]) for p, units in waiting.items()))

    def bottleneck(self, waiting: Mapping[Partition, float]) -> tuple[Partition, Cause]:
        """The partition that is furthest behind, and the limit that holds these units back."""
        behind = max(waiting, key=lambda each: waiting[each] / max(self.own(each), 1e-9))
        by_partitions = self.applied(waiting) < self.shared
        return behind, self._own[behind][1] if by_partitions else self._shared_cause

    def oldest(
        self, queues: Mapping[Partition, deque[EntryBatch]], newest_us: int
    ) -> dict[Partition, tuple[int, int]]:
        """The entries and units that each partition applies, when all keep equally far behind."""
        low_us, high_us = min(queue[0].queued_us for queue in queues.values()), newest_us
        found: dict[Partition, tuple[int, int]] = {}
        longest_us = max(queue[end].spread_us for queue in queues.values() for end in (0, -1))
        # Batches that are short beside their age may as well leave whole, in the order they began.
        while min(longest_us, high_us - low_us) > 1000 + _LAG_TOLERANCE * (self._to_us - low_us):
            middle_us = (low_us + high_us) // 2
            tried = {
                each: _queued_before(queue, middle_us, min(self.own(each), 2 * self.shared))
                for each, queue in queues.items()
            }
            if sum(units for _, units in tried.values()) <= self.shared:
                low_us, found = middle_us, tried
            else:
                high_us = middle_us
        return found


def _queued_before(queue: deque[EntryBatch], time_us: int, most_units: float) -> tuple[int, int]:
    entries = units = 0
    for batch in queue:
        if batch.queued_us >= time_us:
            break
        count = min(
            batch.entries, batch.entries * (time_us - batch.queued_us) // (batch.spread_us or 1)
        )
        if units + count * batch.units > most_units:
            count = int((most_units - units) // batch.units)
        entries, units = entries + count, units + count * batch.units
        if count < batch.entries:
            break
    return entries, units
