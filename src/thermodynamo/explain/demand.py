"""How fast a live table or index is being asked, from its partitions' meters."""

from collections import defaultdict

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.partitions.heat import AVERAGE_WINDOW_S
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.quantities.durations import SECOND_US

_WINDOW_US = AVERAGE_WINDOW_S * SECOND_US
_LOOK_BACK_S = 2 * AVERAGE_WINDOW_S  # Enough to tell a gap in the traffic from its beginning.

Rates = dict[Partition, float]  # Units a second.


class LiveDemand:
    """The latest reads or writes. A second is named by the time at which it ends."""

    def __init__(
        self, resource: Resource, access: Access, now_us: int, window_s: int = _LOOK_BACK_S
    ) -> None:
        self._now_us = now_us
        self._seconds: dict[int, Rates] = defaultdict(dict)
        self._requests: dict[int, int] = defaultdict(int)
        for partition in resource.partitions:
            meter = partition.lanes[access].demand
            for second, units, requests in meter.since(now_us - window_s * SECOND_US):
                self._seconds[second][partition] = units
                self._requests[second] += requests
        self._totals = {second: sum(each.values()) for second, each in self._seconds.items()}
        self.recent = [second for second in self._totals if second > now_us - _WINDOW_US]

    def steady(self) -> tuple[Rates, float]:
        """The rates over the last ten seconds, or since they began, and the units of a request."""
        if not self.recent:
            return {}, 1
        first, last = min(self._totals), max(self.recent)
        # On a manual clock the second under way is whole, and on a real one it is not.
        ends = [last, last - SECOND_US] if last > max(first, self._now_us) else [last]
        spans = [
            range(max(first, end - _WINDOW_US + SECOND_US), end + 1, SECOND_US) for end in ends
        ]
        return self._over(max(spans, key=self._mean))

    def peak(self) -> tuple[Rates, float]:
        """The same for the busiest second."""
        if not self._totals:
            return {}, 1
        second = max(self._totals, key=self._totals.__getitem__)
        return self._over(range(second, second + 1))

    def _mean(self, span: range) -> float:
        return sum(self._totals.get(second, 0) for second in span) / len(span)

    def _over(self, span: range) -> tuple[Rates, float]:
        units: Rates = defaultdict(float)
        for second in span:
            for partition, each in self._seconds.get(second, {}).items():
                units[partition] += each
        requests = sum(self._requests.get(second, 0) for second in span)
        each = sum(units.values()) / max(1, requests)
        return {partition: total / len(span) for partition, total in units.items()}, each or 1
