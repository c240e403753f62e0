"""Finds each episode of throttling in a table's history, and which limit it met."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import ON_DEMAND_WARM_UNITS, Throughput
from thermodynamo.diagnose.history import LaneHistory, TableHistory
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US

Limit = Literal[
    "capacity",
    "scaling-lag",
    "on-demand-maximum",
    "quota",
    "on-demand-growth",
    "hot-key",
    "backlog",  # An index lets no write in, as it is so far behind.
]

LATEST_MINUTES = 3  # What happened in a history's last minutes is still under way.
_LULL_MINUTES = 5  # A pause no longer than this does not end an episode.
_AT_LIMIT = 0.9
_STALLED = 0.05  # Of the units that an index can apply.
_OWN_EPISODE = 0.25  # A limit needs this share of the minutes, or is counted with the main one.
_SCALING_MINUTES = 20  # Auto scaling that has not acted in this long is not merely late.
_KEY_SHARE = 0.3  # Of the throttles, or of a partition's cap, for a key to be named as their cause.
_CODES: dict[Limit, str] = {
    "scaling-lag": "autoscaling-lag",
    "on-demand-growth": "on-demand-ramp",
    "backlog": "index-backlog",
}


@dataclass(frozen=True)
class ThrottlingEpisode:
    """Minutes close together in which one limit of a table or a global index throttled."""

    lane: LaneHistory
    limit: Limit
    minutes: list[int]
    under_way: bool
    key: str | None = None  # A hot partition key, if Contributor Insights names it.

    @property
    def code(self) -> str:
        if self.limit == "hot-key":
            return "index-hot-key" if self.lane.index else "hot-key"
        return _CODES.get(self.limit, "index-capacity" if self.lane.index else "table-capacity")

    @property
    def worst_minute(self) -> int:
        """The most throttled minute. Of an episode that is under way, one of the latest."""
        minutes = self.minutes[-LATEST_MINUTES:] if self.under_way else self.minutes
        return max(reversed(minutes), key=self.lane.throttled.__getitem__)


def partition_cap(access: Access, settings: Settings, consistent: bool = True) -> float:
    """The most units a second that one partition serves."""
    return Resource(None, Throughput(), settings, 0).partition_cap(access, consistent)


def grown_to(history: TableHistory, lane: LaneHistory, minute: int, settings: Settings) -> float:
    """The units a second that an on-demand table or index had the partitions for in that minute.

    Documented: twice its earlier peak. Warm throughput that no peak here explains was there before.
    """
    earlier, scale = minute - settings.on_demand_growth_us // MINUTE_US - 2, settings.limits_scale
    peak = lane.peaks[max(0, earlier)] if earlier > 0 or not lane.throttled[0] else 0
    warm = history.table.resources[lane.index].throughput.of(lane.access).warm * scale
    had_before = warm if _AT_LIMIT * warm > 2 * lane.peaks[-1] else 0
    return max(ON_DEMAND_WARM_UNITS[lane.access] * scale, 2 * peak, had_before)


def runs_of(minutes: Sequence[int]) -> list[list[int]]:
    """Divides minutes, which are in order, wherever there is a pause between them."""
    runs: list[list[int]] = []
    for minute in minutes:
        if not runs or minute - runs[-1][-1] > _LULL_MINUTES + 1:
            runs.append([])
        runs[-1].append(minute)
    return runs


def find_episodes(history: TableHistory, settings: Settings) -> list[ThrottlingEpisode]:
    """All the episodes, in the order that they began."""
    found = [
        episode
        for lane in history.lanes.values()
        if any(lane.throttled)
        for episode in _LaneEpisodes(history, lane, settings).episodes()
    ]
    return sorted(found, key=lambda each: each.minutes[0])


class _LaneEpisodes:
    """Judges each throttled minute of one table's or index's reads or writes."""

    def __init__(self, history: TableHistory, lane: LaneHistory, settings: Settings) -> None:
        self._history, self._lane, self._settings = history, lane, settings
        self._cap = partition_cap(lane.access, settings)
        self._read_cap = partition_cap(READ, settings)
        self._on_demand = history.table.on_demand

    def episodes(self) -> Iterator[ThrottlingEpisode]:
        lane = self._lane
        minutes = [minute for minute, rate in enumerate(lane.throttled) if rate]
        for run in runs_of([minute for minute in minutes if not self._is_an_indexs(minute)]):
            key = self._hot_key(run)
            limits = {minute: self._limit(minute, key is not None) for minute in run}
            if not self._is_scaling(run, limits):
                limits = {m: "capacity" if e == "scaling-lag" else e for m, e in limits.items()}
            by_limit: dict[Limit, list[int]] = defaultdict(list)
            for minute, limit in limits.items():
                by_limit[limit].append(minute)
            under_way = run[-1] >= self._history.minutes - LATEST_MINUTES
            judged = [limits[each] for each in (run[-LATEST_MINUTES:] if under_way else run)]
            main = max(dict.fromkeys(reversed(judged)), key=judged.count)
            for limit, minutes in list(by_limit.items()):
                if limit != main and len(minutes) < max(2, min(10, _OWN_EPISODE * len(run))):
                    by_limit[main] += by_limit.pop(limit)
            for limit, minutes in by_limit.items():
                named = key if limit == "hot-key" else None
                now = under_way and limit == main
                yield ThrottlingEpisode(lane, limit, sorted(minutes), now, named)

    def _is_an_indexs(self, minute: int) -> bool:
        """Whether the table only shows, with no reason of its own, what an index throttled."""
        history, lane = self._history, self._lane
        if lane.index or any(each[minute] for each in lane.by_cause.values()):
            return False
        if lane.consumed[minute] >= _AT_LIMIT * lane.least[minute]:
            return False
        of_indexes = (history.lanes[name, lane.access].throttled for name in history.indexes)
        return sum(each[minute] for each in of_indexes) >= _AT_LIMIT * lane.throttled[minute]

    def _limit(self, minute: int, has_key: bool) -> Limit:
        lane = self._lane
        # An episode's first and last minutes are throttled only in part.
        consumed = max(lane.consumed[max(0, minute - 1) : minute + 2])
        least = lane.least[minute]
        is_fed = lane.index and lane.access == WRITE and lane.is_measured
        if is_fed and consumed < _STALLED * min(least, self._cap):
            return "backlog"
        at_capacity = consumed >= _AT_LIMIT * least
        cause = self._cause(minute, consumed, at_capacity)
        if cause is Cause.ACCOUNT:
            return "quota"
        if cause is Cause.MAX_ON_DEMAND:
            return "on-demand-maximum"
        if cause is Cause.KEY_RANGE:
            grown = grown_to(self._history, lane, minute, self._settings)
            if self._on_demand and not has_key and consumed >= _AT_LIMIT * grown:
                return "on-demand-growth"
            # Capacity that is short comes with few partitions, whose caps may be met before it is.
            caps = -(-least // self._cap) * self._cap if at_capacity else inf
            is_short = consumed > 1.02 * lane.most[minute] or consumed >= _AT_LIMIT * caps
            if self._on_demand or has_key or not is_short:
                return "hot-key"
        return "scaling-lag"

    def _cause(self, minute: int, consumed: float, at_capacity: bool) -> Cause:
        """The reason that CloudWatch gives or, if it gives none, the limit that was reached."""
        counted = {cause: rates[minute] for cause, rates in self._lane.by_cause.items()}
        if any(counted.values()):
            return max(counted, key=counted.__getitem__)
        quota = self._settings.quota_table_units * self._settings.limits_scale
        if at_capacity or not (self._lane.is_measured or self._on_demand):
            return Cause.MAX_ON_DEMAND if self._on_demand else Cause.PROVISIONED
        return Cause.ACCOUNT if consumed >= _AT_LIMIT * quota else Cause.KEY_RANGE

    def _is_scaling(self, run: list[int], limits: dict[int, Limit]) -> bool:
        """Whether auto scaling was raising capacity that was short, and had room to."""
        lane, short = self._lane, [each for each in run if limits[each] == "scaling-lag"]
        if not short:
            return False
        last, scaling = short[-1], lane.scaling
        around = lane.least[max(short[0], last - _SCALING_MINUTES) : last + _SCALING_MINUTES // 2]
        rose = max(around) > around[0] * 1.01
        if scaling is None:  # It may have auto scaling that was not collected.
            calls = {each.call for each in self._history.collected.gaps}
            return rose and "DescribeScalableTargets" in calls
        has_room = scaling.scales_out and round(lane.least[last]) < scaling.maximum
        return has_room and (rose or last - short[0] < _SCALING_MINUTES)

    def _hot_key(self, run: list[int]) -> str | None:
        """The partition key that Contributor Insights blames for these minutes, if it does."""
        history, lane = self._history, self._lane
        span = (history.time_us(run[0]), history.time_us(run[-1] + 1))
        # Documented: Insights counts a write unit as three, so a partition's cap is that of reads.
        busy = self._read_cap * len(run) * MINUTE_US / SECOND_US
        for rule, keys in history.collected.keys.items():
            if rule.index == lane.index and keys:
                top = max(keys, key=lambda each: each.series.total(*span))
                enough = history.total(lane.throttled, run) if rule.throttled else 2 * busy
                if top.series.total(*span) >= _KEY_SHARE * enough:
                    return top.values[0]
        return None
