"""The true peaks of a run, and how near each table and index came to its limits.

They are read at every step, so they do not depend on how the timeline is sampled. Rates are over a
second or more.
"""

from collections.abc import Mapping, Sequence
from operator import sub

from msgspec import Struct

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.partitions.partition_map import Lane
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.state import burst_bucket
from thermodynamo.forecast.outcome.drains import BacklogWatch, Drain
from thermodynamo.forecast.outcome.loads import SourceLoad
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.outcome.swings import of_lane, unmet
from thermodynamo.forecast.outcome.trace import Trace
from thermodynamo.forecast.workload.scenario import Scenario, Source, Traffic
from thermodynamo.forecast.world import SourceTally, Swing, World
from thermodynamo.quantities.durations import SECOND_US

# What each source asked of a table or an index in the last step, by table, index and access.
Asked = Mapping[tuple[str, str | None, Access], Sequence[SourceLoad]]

THIN_HEADROOM = 0.1  # Less than this share of a limit left unused is a near miss.
_SOURCE = ("offered", "accepted", "throttled", "failed")
_LANE = (
    "demand",
    "consumed",
    "capacity",
    "throttled",
    "back_pressure",
    "burst_spent",
    "busiest_partition",
)
_SHORTEST_US = SECOND_US - 1000  # A shorter step joins the next, or one item would be a great rate.
_SAME = 1.001  # Demand within this factor of the capacity is at it, and spends no burst.
_INTERVALS, _FEWEST_INTERVALS, _ALL_INTERVALS = 2000, 200, 100_000  # The last is for all traces.


class Margin(Struct):
    """How near the reads or the writes of a table or an index came to their capacity, and to the
    end of their burst.
    """

    # At the time when demand was greatest against capacity. Both are units a second.
    demand: float = 0
    capacity: float = 0
    at_s: float = 0
    # The least burst capacity that was left after spending some, and the most it could then hold.
    lowest_burst: float | None = None
    full_burst: float = 0
    lowest_burst_at_s: float = 0
    seconds_left: float | None = None  # The least time for which burst would have lasted.


class Peaks(Struct):
    """The step-by-step figures of a run, and how near it came to its limits.

    Keys are `traffic/NAME`, `functions/NAME`, or a table's or an index's path followed by `/read`,
    `/write` or `/backlog`. Anything that had no traffic is left out.
    """

    traces: dict[str, Trace] = {}
    margins: dict[str, Margin] = {}
    drains: dict[str, Drain] = {}

    def fullest(self, path: str) -> tuple[float, float]:
        """The greatest share of its capacity or of a partition's cap that was asked, and when."""
        margin, busiest = self.margins[path], self.traces[path].peak("busiest_partition")
        tightest = margin.demand / margin.capacity, margin.at_s
        return max(tightest, busiest, key=lambda each: round(each[0], 3))

    def near_limits(self) -> set[str]:
        """The paths of the reads and writes that came near a limit, or passed it."""
        return {p for p in self.margins if round(1 - self.fullest(p)[0], 3) < THIN_HEADROOM}


class PeakLog:
    """Reads the peaks after each step of a forecast."""

    def __init__(self, scenario: Scenario, world: World, whole: Scenario) -> None:
        """`scenario` may be only some tables of the `whole`."""
        self._scenario, self._world, self._sources = scenario, world, scenario.sources
        count = len(whole.sources) + 2 * sum(1 + len(t.indexes) for t in whole.tables.values())
        self._intervals = max(_FEWEST_INTERVALS, min(_INTERVALS, _ALL_INTERVALS // count))
        self._source_traces = {name: self._trace(_SOURCE) for name in self._sources}
        self._tallies = {name: _counts(SourceTally()) for name in self._sources}
        self._lanes: dict[tuple[str, str | None, Access], _LaneWatch] = {}
        self._backlogs: dict[tuple[str, str], BacklogWatch] = {}
        self._since_us = 0
        self._step_began_us = 0  # Later than `_since_us` if a short step has joined this one.

    def _trace(self, names: tuple[str, ...]) -> Trace:
        return Trace(names, self._scenario.duration_us / SECOND_US, self._intervals)

    def look(self, elapsed_us: int, asked: Asked) -> None:
        """Records the step that has just ended. Call it at time 0 too, and after that moment's
        actions.
        """
        length_us, began_us = elapsed_us - self._since_us, self._step_began_us
        self._step_began_us = elapsed_us
        if 0 < length_us < min(_SHORTEST_US, self._scenario.duration_us):
            return
        now_us = self._scenario.start_us + elapsed_us
        if length_us:
            self._end_step(began_us, elapsed_us, asked)
        self._since_us = elapsed_us
        for table in self._scenario.tables:
            self._begin_step(table, now_us)
        for (table, index), watch in self._backlogs.items():
            watch.begin_step(self._world.model(table).backlogs.get(index), now_us)

    def _begin_step(self, table: str, now_us: int) -> None:
        model = self._world.model(table)
        for index, governor in model.governors.items():
            for access in ACCESSES:
                if (watch := self._lanes.get((table, index, access))) is None:
                    watch = _LaneWatch(access, self._trace(_LANE))
                    self._lanes[table, index, access] = watch
                watch.begin_step(governor.resource, now_us)
            if index is not None and (table, index) not in self._backlogs:
                self._backlogs[table, index] = BacklogWatch(self._trace(BacklogWatch.NAMES))

    def _end_step(self, began_us: int, until_us: int, asked: Asked) -> None:
        since_us, now_us = self._since_us, self._scenario.start_us + until_us
        since_s, until_s = since_us / SECOND_US, until_us / SECOND_US
        tilts, swings = {}, self._world.swings
        for name, source in self._sources.items():
            tilt = tilts[name] = _tilt(source, began_us, until_us)  # As `asked` is of that step.
            if since_us < began_us:
                tilt = _tilt(source, since_us, until_us)
            before = self._tallies[name]
            now = self._tallies[name] = _counts(self._world.tallies[name])
            offered, accepted, throttled, failed = (
                count and round(count / (until_s - since_s), 4) for count in map(sub, now, before)
            )
            if swing := swings.get(name):
                lost = unmet(swing, offered, accepted) if throttled or failed else None
                means = (offered, swing.offered), (accepted, swing.accepted), (throttled, lost)
                _add_parts(self._source_traces[name], swing, [*means, (failed, lost)])
                continue
            passed = _ends(accepted, 0 if throttled else tilt)
            rates = (*_ends(offered, tilt), *passed, throttled, throttled, failed, failed)
            self._source_traces[name].add((since_s, until_s, *rates))
        for key, lane in self._lanes.items():
            demand = rise = 0.0
            for load in asked.get(key, ()):
                lane.consistent |= load.source.consistent
                demand += (units := load.units_per_s)
                rise += units * tilts[load.source.name]
            swing = of_lane(asked.get(key, ()), swings)
            lane.end_step(since_s, until_s, now_us, demand, rise / demand if rise else 0, swing)
        for watch in self._backlogs.values():
            watch.end_step(since_s, until_s, now_us)

    def finish(self) -> Peaks:
        peaks = Peaks()
        for name, trace in self._source_traces.items():
            kind = "functions" if name in self._scenario.functions else "traffic"
            peaks.traces[f"{kind}/{name}"] = trace
        for (table, index, access), lane in self._lanes.items():
            if lane.margin.demand:
                path = f"{resource_path(table, index)}/{access}"
                peaks.traces[path], peaks.margins[path] = lane.trace, lane.margin
        for (table, index), watch in self._backlogs.items():
            if watch.drain.entries:
                path = f"{resource_path(table, index)}/backlog"
                peaks.traces[path], peaks.drains[path] = watch.trace, watch.drain
        return peaks


def _counts(tally: SourceTally) -> tuple[float, ...]:
    return tally.offered, tally.accepted, tally.throttled, tally.failed


def _tilt(source: Source, since_us: int, until_us: int) -> float:
    """On a ramp, the share by which the rate at a step's end is above the step's mean."""
    if not isinstance(source, Traffic):
        return 0
    rate, slope = source.rate.at(since_us)
    if not slope or source.rate.next_corner_us(since_us) < until_us:
        return 0
    rise = slope * (until_us - since_us) / SECOND_US / 2
    return max(-1, rise / (rate + rise)) if rise and rate + rise > 0 else 0


def _ends(mean: float, tilt: float) -> tuple[float, float]:
    return (round(mean * (1 - tilt), 4), round(mean * (1 + tilt), 4)) if tilt else (mean, mean)


def _add_parts(trace: Trace, swing: Swing, numbers: list[tuple[float, list[float] | None]]) -> None:
    """Adds a long step to a trace as one row for each of its parts.

    Each of `numbers` is a mean, with the multiple of it in each part unless it was even.
    """
    count = len(swing.offered)
    columns = [
        [round(mean * each * 1e4) / 1e4 for each in ratios]
        if mean and ratios
        else [round(mean, 4)] * count
        for mean, ratios in numbers
    ]
    ends = [column for column in columns for _ in range(2)]
    trace.add_all(zip(swing.seconds, swing.seconds[1:], *ends, strict=False))


class _LaneWatch:
    """Follows the reads or the writes of one table or index."""

    def __init__(self, access: Access, trace: Trace) -> None:
        self.trace, self.margin = trace, Margin()
        self.consistent = False  # Whether any reads were strongly so, which lowers their cap.
        self._access = access
        self._resource: Resource | None = None  # None between steps, and once it is deleted.
        self._whole: Lane | None = None
        self._bucket: Bucket | None = None  # Of its burst capacity.
        self._parts: list[Lane] = []
        self._parts_consumed: list[float] = []
        self._consumed = self._capacity = self._burst_spent = 0.0
        self._throttled = self._own_throttles = 0

    def begin_step(self, resource: Resource, now_us: int) -> None:
        whole = resource.lanes[self._access]
        if whole is not self._whole or len(resource.partitions) != len(self._parts):
            self._parts = [each.lanes[self._access] for each in resource.partitions]
            self._parts_consumed = [each.consumed for each in self._parts]
        self._resource, self._whole = resource, whole
        self._consumed, self._throttled = whole.consumed, whole.throttled
        self._own_throttles = self._count_own(resource) if whole.throttled else 0
        self._capacity = resource.capacity(self._access)
        self._bucket = bucket = burst_bucket(resource, self._access)
        self._burst_spent = 1 - max(0, bucket.balance(now_us)) / bucket.depth if bucket else 0

    def end_step(
        self,
        since_s: float,
        until_s: float,
        now_us: int,
        demand: float,
        tilt: float,
        swing: Swing | None,
    ) -> None:
        """`demand` is the step's mean, without retries, and `tilt` is how it rose in the step."""
        resource, whole, seconds = self._resource, self._whole, until_s - since_s
        if resource is None or whole is None:
            return
        self._resource = None
        consumed = round((whole.consumed - self._consumed) / seconds, 4)
        throttled = round((whole.throttled - self._throttled) / seconds, 4)
        asked = _ends(round(demand, 4) or consumed, tilt)
        capacity, margin, most = self._capacity, self.margin, max(asked)
        at_s = until_s if tilt > 0 else since_s
        if swing:
            highest = max(swing.offered)
            most, at_s = round(demand * highest, 4), swing.seconds[swing.offered.index(highest)]
        if most * margin.capacity > margin.demand * capacity or (most and not margin.demand):
            margin.demand, margin.capacity, margin.at_s = most, capacity, at_s
        tilt = 0 if throttled else tilt
        busiest = _ends(self._busiest(resource, seconds) if consumed else 0, tilt)
        burst = self._burst_spent, self._note_burst(asked[1], most, until_s, now_us)
        own = throttled and round((self._count_own(resource) - self._own_throttles) / seconds, 4)
        if swing:
            lost = unmet(swing, demand, consumed) if throttled else None
            used_parts = (consumed, swing.accepted), (capacity, None), (own, lost)
            rest = (throttled - own, lost), (max(burst), None), (busiest[0], swing.accepted)
            _add_parts(self.trace, swing, [(demand, swing.offered), *used_parts, *rest])
            return
        used = (*_ends(consumed, tilt), capacity, capacity, own, own, *[throttled - own] * 2)
        self.trace.add((since_s, until_s, *asked, *used, *burst, *busiest))

    def _count_own(self, resource: Resource) -> int:
        """The requests that its own limits have throttled, and not an index's back-pressure."""
        own = (resource.index_name is not None, self._access)
        return sum(count for reason, count in resource.throttles.items() if reason[:2] == own)

    def _busiest(self, resource: Resource, seconds: float) -> float:
        """The share of a partition's cap that the busiest was given."""
        before, self._parts_consumed = self._parts_consumed, [p.consumed for p in self._parts]
        most: float = max(map(sub, self._parts_consumed, before))
        cap = resource.partition_cap(self._access, self.consistent)
        return min(1, round(most / seconds / cap, 4))  # One second may pass more than the cap.

    def _note_burst(self, last: float, most: float, until_s: float, now_us: int) -> float:
        """Returns the share of the burst capacity that is spent at the step's end."""
        bucket, margin = self._bucket, self.margin
        if bucket is None:
            return 0
        left, rate = max(0, bucket.balance(now_us)) / NANO, bucket.units_per_s
        if most > rate * _SAME:
            if margin.lowest_burst is None or left < margin.lowest_burst - 0.5:
                margin.lowest_burst, margin.lowest_burst_at_s = left, until_s
                margin.full_burst = bucket.depth / NANO
            lasts_s = left / ((last if last > rate * _SAME else most) - rate)
            if margin.seconds_left is None or lasts_s < margin.seconds_left:
                margin.seconds_left = lasts_s
        return 1 - left * NANO / bucket.depth
