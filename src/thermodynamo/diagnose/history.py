"""A collected table's metrics, laid out minute by minute for each table, index and access."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.description import Scaling, TableDescription
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.units import WRITE_UNIT_BYTES, read_units, write_units
from thermodynamo.diagnose.request_costs import request_costs
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.collected.table import CollectedTable, MetricName
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US

LaneName = tuple[str | None, Access]  # A global index, or None for the table, and an access.

_READS = ("GetItem", "BatchGetItem", "Query", "Scan", "TransactGetItems")
_DELAY_US = 10 * MINUTE_US  # Observed: CloudWatch's points come a few minutes late.
_SAMPLE_US = 5 * MINUTE_US
_UNDATED_US = 1_767_225_600 * SECOND_US  # The time of a description that has no date.


@dataclass(frozen=True)
class LaneHistory:
    """The reads or the writes of a table or a global index. Each list has a rate for each minute.

    An index's throttled writes are the table's writes that its back-pressure throttled.
    """

    index: str | None
    access: Access
    is_measured: bool  # Whether its consumed units were fetched.
    has_throttles: bool  # Whether its throttle events were.
    consumed: Sequence[float]
    throttled: Sequence[float]
    by_cause: dict[Cause, Sequence[float]]  # Only the causes that CloudWatch counted.
    # Bounds on its provisioned units or its on-demand maximum, which CloudWatch gives only for
    # every fifth minute. With neither, they are infinite.
    least: Sequence[float]
    most: Sequence[float]
    scaling: Scaling | None
    units_each: float  # What a request is taken to cost, from the mean size of an item.
    costs: Sequence[float]  # What one cost in each minute, where counts of calls show that.

    def cost(self, minute: int) -> float:
        """The units of a request in that minute, or by an item's size if there are no minutes."""
        return self.costs[minute] if self.costs else self.units_each

    @cached_property
    def peaks(self) -> Sequence[float]:
        """The most that it had consumed, up to each minute."""
        return array("d", accumulate(self.consumed, max))


class _Level(NamedTuple):
    time_us: int
    units: float
    is_change: bool  # Whether it was set at this very time, and not just seen then.


class TableHistory:
    """A collected table over its last 30 days at most. With no metrics, it has no minutes."""

    def __init__(self, collected: CollectedTable) -> None:
        self.collected = collected
        self.table: TableDescription = collected.description
        self.end_us = _end_us(collected)
        start_us = max(collected.start_us or self.end_us, self.end_us - limits.DURATION_US)
        start_us = min(max(start_us, collected.created_us or 0), self.end_us)
        self.start_us = start_us - start_us % MINUTE_US if start_us < self.end_us else start_us
        self.minutes = -((self.start_us - self.end_us) // MINUTE_US)
        self.lanes: dict[LaneName, LaneHistory] = {
            (index, access): self._lane(index, access)
            for index in self.table.resources
            for access in ACCESSES
        }
        self._asked: dict[LaneName, Sequence[float]] = {}
        self.conflicts = self.rates(collected.metric(names.CONFLICT))

    @property
    def indexes(self) -> list[str]:
        """The names of its global indexes."""
        return [name for name in self.table.resources if name]

    def has_insights(self, index: str | None) -> bool:
        """Whether Contributor Insights was collected for the table, or for that global index."""
        return any(rule.index == index for rule in self.collected.keys)

    def time_us(self, minute: int) -> int:
        """When a minute begins. The last one may end early."""
        return min(self.end_us, self.start_us + minute * MINUTE_US)

    def rates(self, counts: MetricSeries) -> Sequence[float]:
        """A count's rate a second in each minute."""
        rates = array("d", counts.per_second(self.start_us, self.end_us, MINUTE_US))
        if rates:
            rates[-1] *= MINUTE_US / (self.end_us - self.time_us(self.minutes - 1))
        return rates

    def throttled_requests(self, access: Access) -> Sequence[float]:
        """Calls a second that were throttled whole, by the table or by any index."""
        rates = [
            self.rates(series)
            for metric, series in self.collected.metrics.items()
            if metric.name == names.THROTTLED_REQUESTS
            if (metric.operation in _READS) == (access == READ)
        ]
        return array("d", map(sum, zip([0.0] * self.minutes, *rates, strict=True)))

    def total(self, rates: Sequence[float], minutes: Sequence[int]) -> float:
        """What some rates add up to in those minutes."""
        return sum(rates[m] * (self.time_us(m + 1) - self.time_us(m)) for m in minutes) / SECOND_US

    def asked(self, index: str | None, access: Access) -> Sequence[float]:
        """The most units a second that can have been wanted, as every retry counts as a request.

        An index's writes are left to follow the table's, so for those it gives what was consumed.
        """
        if (index, access) not in self._asked:
            self._asked[index, access] = self._demand(self.lanes[index, access])
        return self._asked[index, access]

    def _demand(self, lane: LaneHistory) -> Sequence[float]:
        if (access := lane.access) == WRITE and lane.index:
            return lane.consumed
        pushing = self.lanes.values() if access == WRITE else [lane]
        # A write that meets several limits is counted on each.
        throttled = zip(*(each.throttled for each in pushing if each.access == access), strict=True)
        return [
            units + max(events) * cost
            for units, events, cost in zip(lane.consumed, throttled, lane.costs, strict=True)
        ]

    def _lane(self, index: str | None, access: Access) -> LaneHistory:
        collected, resource = self.collected, self.table.resources[index]
        by_cause = {
            cause: self.rates(series)
            for cause, by_access in names.EVENTS_BY_CAUSE.items()
            if any((series := collected.metric(by_access[access], index)).values)
        }
        throttled = self.rates(collected.metric(names.THROTTLE_EVENTS[access], index))
        if by_cause:
            throttled = array("d", map(max, throttled, *by_cause.values()))
        events = (names.THROTTLE_EVENTS, *names.EVENTS_BY_CAUSE.values())
        has_throttles = any(MetricName(each[access], index) in collected.metrics for each in events)
        if not (has_throttles or index):
            throttled = self.throttled_requests(access)
        size = item_bytes(self.table, index)
        units_each = read_units(size, consistent=True) if access == READ else write_units(size)
        return LaneHistory(
            index,
            access,
            MetricName(names.CONSUMED[access], index) in collected.metrics,
            has_throttles,
            self.rates(collected.metric(names.CONSUMED[access], index)),
            throttled,
            by_cause,
            *self._capacity(index, access),
            resource.scaling.get(access),
            units_each,
            request_costs(collected, index, access, units_each, self.rates),
        )

    def _capacity(self, index: str | None, access: Access) -> tuple[list[float], list[float]]:
        """The least and the most that the capacity can have been in each minute."""
        levels = self._levels(index, access)
        if all(each.units == inf for each in levels):
            return [inf] * self.minutes, [inf] * self.minutes
        first, resource = levels[0], self.table.resources[index]
        before = (first.units, first.units)
        if first.time_us > self.start_us + _DELAY_US:  # Nothing tells what it was until then.
            scaling = resource.scaling.get(access)
            if scaling or first.is_change or first is not levels[-1]:
                before = (scaling.minimum if scaling else first.units, inf)
        spans = [(self.start_us, first.time_us, *before)]
        for was, now in pairwise([*levels, levels[-1]._replace(time_us=self.end_us)]):
            ends = (was.units, was.units if now.is_change else now.units)
            spans.append((was.time_us, now.time_us, min(ends), max(ends)))
        least, most = [0.0] * self.minutes, [0.0] * self.minutes
        for from_us, to_us, low, high in spans:
            from_us, to_us = max(from_us, self.start_us), min(to_us, self.end_us)
            while from_us < to_us:
                minute = (from_us - self.start_us) // MINUTE_US
                next_us = min(to_us, end_us := self.time_us(minute + 1))
                share = (next_us - from_us) / (end_us - self.time_us(minute))
                least[minute] += low * share
                most[minute] += high * share
                from_us = next_us
        return least, most

    def _levels(self, index: str | None, access: Access) -> list[_Level]:
        """Each time at which the capacity is known, in order."""
        collected, allowance = self.collected, self.table.resources[index].throughput.of(access)
        units = allowance.provisioned or allowance.maximum or inf
        metric = (names.PROVISIONED if allowance.provisioned else names.MAXIMUM)[access]
        levels = [
            _Level(each.end_us, each.units, is_change=True)
            for each in collected.activities
            if (each.index, each.access, each.status) == (index, access, "Successful")
            if each.end_us and each.units
        ]
        changes_us = {each.time_us // MINUTE_US * MINUTE_US for each in levels}
        samples = collected.metric(metric, index)
        for time_us, _, value in samples:
            if value and time_us not in changes_us:  # It is from some moment of that minute.
                levels.append(_Level(time_us + MINUTE_US // 2, value, is_change=False))
        if not allowance.provisioned:  # It may have been switched to on demand since.
            had = collected.metric(names.PROVISIONED[access], index)
            seen = [_Level(time_us, value, False) for time_us, _, value in had if value]
            if seen:
                levels += [*seen, _Level(seen[-1].time_us + _SAMPLE_US, units, is_change=True)]
        status = collected.statuses[index]
        changed_us = max(status.last_increase_us or 0, status.last_decrease_us or 0)
        if changed_us and allowance.provisioned and not samples:
            levels.append(_Level(changed_us, units, is_change=True))
        levels.append(_Level(max(self.end_us, collected.taken_us or 0), units, is_change=False))
        return sorted(levels)


def with_own_quotas(history: TableHistory, settings: Settings) -> Settings:
    """The settings, with quotas as high as the table shows that its account's must be."""
    had = {name: history.table.resources[name[0]].throughput.of(name[1]) for name in history.lanes}
    # A rested table may pass its quota for a moment, and an index accepts more than it serves.
    served = [
        lane.peaks[-1] / settings.limits_scale
        for lane in history.lanes.values()
        if history.minutes and not (lane.index and lane.access == WRITE)
    ]
    table_units = max(
        settings.quota_table_units,
        *(each.provisioned or 0 for each in had.values()),
        *(round(each) for each in served if each > 1.05 * settings.quota_table_units),
    )
    totals = (
        sum(each.provisioned or 0 for name, each in had.items() if name[1] == access)
        for access in ACCESSES
    )
    account_units = max(settings.quota_account_units, *totals)
    return replace(settings, quota_table_units=table_units, quota_account_units=account_units)


def item_bytes(table: TableDescription, index: str | None = None) -> int:
    """The mean size of the table's items or of an index's entries, or 1 KB if it has none."""
    items, size_bytes = table.contents(index)
    return max(1, size_bytes // items) if items and size_bytes else WRITE_UNIT_BYTES


def _end_us(collected: CollectedTable) -> int:
    """When the history ends, without the last minutes if CloudWatch has yet to publish them."""
    if collected.end_us is None:
        times_us = (
            time_us
            for each in collected.statuses.values()
            for time_us in (each.last_increase_us, each.last_decrease_us)
        )
        return collected.taken_us or max(filter(None, times_us), default=_UNDATED_US)
    counts = (s for metric, s in collected.metrics.items() if s and metric.name not in names.LEVELS)
    last_us = max((each.end_us for each in counts), default=0)
    return last_us if 0 < collected.end_us - last_us <= _DELAY_US else collected.end_us
