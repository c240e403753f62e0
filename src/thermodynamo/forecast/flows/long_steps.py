"""Lets one step cover many changes of rate, such as an hour of CloudWatch's minutes.

Totals come out the same at the mean rates, so long as no minute would have changed anything: none
meets a new limit, ends a shortage, splits a partition or makes auto scaling do much. Each
minute's use is foreseen from the last step's, and the step ends before the first that might.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf
from operator import mul

from msgspec import Struct

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.lookahead import steady_range
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.use import Use
from thermodynamo.forecast.flows.admission import StepDemand
from thermodynamo.forecast.flows.senders import Pace, Sender, TrafficSender
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.outcome.swings import done_by, together
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Traffic
from thermodynamo.forecast.world import Swing
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

Claims = Mapping[tuple[Resource, Access], list[tuple[Sender, StepDemand]]]

_MANY_POINTS = 60  # A rate with fewer has a step for each.
_AT_LIMIT = 0.995  # Of a bucket's rate.
_LEAST_OVERLOAD = 1.01
_MOST_SWING = 1.25  # While requests are throttled, since what retries gain is not linear.


class _Flow(Struct, frozen=True):
    """What one sender put on the reads or the writes of one table or index, in the last step."""

    sender: int
    offered: float  # Units a second.
    accepted: float
    shares: dict[Partition, float]


_Flows = dict[tuple[Resource, Access], list[_Flow]]


class _Range(Struct, frozen=True):
    """Bounds on a weighted mean of the senders' rates, each as a multiple of its last."""

    weights: list[float]
    low: float
    high: float

    def mean(self, ratios: list[float]) -> float:
        total: float = sum(map(mul, self.weights, ratios))
        return total


class LongSteps:
    def __init__(self, model: TableModel, senders: list[Sender]) -> None:
        self._model, self._senders = model, senders
        self._rates: dict[int, Rate] = {
            n: each.source.rate
            for n, each in enumerate(senders)
            if isinstance(each, TrafficSender)
            and isinstance(each.source, Traffic)
            and len(each.source.rate.points) > _MANY_POINTS
        }
        self.possible = bool(self._rates)
        self._sending: set[int] = set()
        self._last_flows: tuple[Claims, _Flows, list[float]] | None = None
        self.highest = 1.0  # The greatest multiple of any sender's last rate in the planned step.
        # The planned step's parts: when each begins, and each sender's offered and accepted rates.
        self._starts_us: list[int] = []
        self._offered: list[list[float]] = []
        self._accepted: list[list[float]] = []

    def forget(self) -> None:
        self._starts_us, self._offered, self._accepted = [], [], []

    def plan(
        self,
        span: Span,
        steady_us: Callable[[], int],
        means: list[float],
        claims: Claims,
        seconds: float,
        use: Use,
    ) -> int:
        """How far into `span` one step may go, if no further than `steady_us` says. The rest are of
        the last step: each sender's items a second, what they asked, its length, and its use."""
        now_us, end_us = span
        self._sending = {n for n in self._rates if means[n]}
        flows, passed = self._flows(means, claims, seconds)
        ranges, highs, overloads = self._bounds(flows, use)
        cool: list[float] = []
        lead_us = self._model.governors[None].splitter.lead_us()
        strained = any(each.held_per_s for each in self._senders)
        if strained and not overloads:
            return now_us
        limits = [self._limit_of(each, overloads) for each in self._senders]
        # How far each sender gives way when more is asked of the limit that holds it back.
        yields = [
            min(1, max(0, 1 - share) / (1 - limit.low)) if limit else 0
            for share, limit in zip(passed, limits, strict=True)
        ]
        while now_us < end_us and (part := self._part(now_us, means)):
            ratios, next_us = part
            accepted = ratios
            if overloads:
                if not 1 / _MOST_SWING < min(ratios) <= max(ratios) < _MOST_SWING or any(
                    each.mean(ratios) < each.low * _LEAST_OVERLOAD for each in overloads
                ):
                    break
                accepted = [
                    ratio / limit.mean(ratios) ** power if limit else ratio
                    for ratio, limit, power in zip(ratios, limits, yields, strict=True)
                ]
            if any(map(float.__gt__, accepted, highs)) or not all(
                each.low <= each.mean(accepted) <= each.high for each in ranges
            ):
                break
            if not cool:  # These are left until a step is possible at all.
                cool = self._cool_ratios(flows, use)
                end_us = min(end_us, steady_us(), *self._ends_us(now_us))
            if any(map(float.__gt__, accepted, cool)):
                end_us = min(end_us, now_us + lead_us)
            self._starts_us.append(now_us)
            self._offered.append(ratios)
            self._accepted.append(accepted)
            now_us = min(end_us, next_us)
        self.highest = max(map(max, self._accepted), default=1.0)
        return now_us

    def _limit_of(self, sender: Sender, overloads: list[_Range]) -> _Range | None:
        """The limit that holds a sender back most. Any index's may throttle all the writes."""
        among = [
            n
            for n, each in enumerate(self._senders)
            if each is sender or each.footprint.access == sender.footprint.access == WRITE
        ]
        met = (each for each in overloads if any(each.weights[n] for n in among))
        return min(met, key=lambda each: each.low, default=None) if sender.held_per_s else None

    def _ends_us(self, now_us: int) -> Iterator[int]:
        """When a sender begins, ends or changes in some way other than by its rate."""
        for n, sender in enumerate(self._senders):
            if n not in self._rates:
                yield sender.step_end_us(now_us)
                continue
            source = sender.source
            assert isinstance(source, Traffic)
            times_us = (sender.origin_us + each for each in (source.start_us, source.end_us))
            yield min((each for each in times_us if each > now_us), default=NEVER_US)

    def _part(self, now_us: int, means: list[float]) -> tuple[list[float], int] | None:
        """Each sender's rate as a multiple of its last, and until when. None if there is none."""
        ratios, corners_us = [], []
        for n, sender in enumerate(self._senders):
            if rate := self._rates.get(n):
                corners_us.append(rate.next_corner_us(now_us - sender.origin_us))
            pace = sender.pace(now_us)
            if pace is None or pace.slope or (pace.rate and not means[n]):
                return None
            ratios.append(pace.rate / means[n] if means[n] else 1.0)
        return ratios, self._senders[0].origin_us + min(corners_us)

    def _flows(
        self, means: list[float], claims: Claims, seconds: float
    ) -> tuple[_Flows, list[float]]:
        """Also gives the share of each sender's items that were accepted."""
        if self._last_flows and self._last_flows[0] is claims:
            return self._last_flows[1:]
        flows: _Flows = defaultdict(list)
        passed = [1.0] * len(means)
        for lane, pairs in claims.items():
            for sender, demand in pairs:
                n, accepted = self._senders.index(sender), demand.accepted() / seconds
                if sender.held_per_s and means[n]:
                    passed[n] = accepted / means[n]
                shares = sender.placement.now.shares(lane[0].partitions)
                flows[lane].append(
                    _Flow(n, means[n] * demand.units, accepted * demand.units, shares)
                )
                for feed in demand.feeds:
                    flow = _Flow(n, means[n] * feed.units, accepted * feed.units, feed.shares)
                    flows[feed.backlog.index, WRITE].append(flow)
        self._last_flows = (claims, flows, passed)
        return flows, passed

    def _bounds(self, flows: _Flows, use: Use) -> tuple[list[_Range], list[float], list[_Range]]:
        """Bounds on what each table and index accepts, on what each sender gets through, and on
        what is asked of each limit that is met."""
        ranges, highs, overloads = [], [inf] * len(self._senders), []

        def room(bucket: Bucket, among: list[_Flow], partition: Partition | None) -> float:
            """The multiple of its use that a bucket would bear, unless it is at its limit."""
            units, rate = use[bucket], bucket.units_per_s
            if not _AT_LIMIT < units / rate < 1 / _AT_LIMIT:
                return rate / units
            asked = [
                (f.sender, f.offered * (f.shares.get(partition, 0) if partition else 1))
                for f in among
            ]
            total = sum(units for _, units in asked)
            if total <= rate:
                return rate / units
            overloads.append(_Range(self._weights(asked), rate / total, inf))
            return inf

        for (resource, access), among in flows.items():
            governor = self._model.governors[resource.index_name]
            low, high = steady_range(governor, access, use)
            for bucket in resource.shared_limits(access):
                if bucket in use:
                    high = min(high, room(bucket, among, None))
            weights = self._weights([(each.sender, each.accepted) for each in among])
            ranges.append(_Range(weights, low, high))
            most = inf
            own = resource.own_buckets(access) if resource.settings.enforced else {}
            for bucket, partition in own.items():
                if bucket not in use or use[bucket] * most * NANO <= bucket.rate * SECOND_US:
                    continue
                if (bearable := room(bucket, among, partition)) > _MOST_SWING:
                    most = min(most, bearable)
                else:  # So near its limit, it matters whose rate rises.
                    parts = [(f.sender, f.accepted * f.shares.get(partition, 0)) for f in among]
                    ranges.append(_Range(self._weights(parts), 0, bearable))
            for flow in among:
                highs[flow.sender] = min(highs[flow.sender], most)
        return ranges, highs, overloads

    def _cool_ratios(self, flows: _Flows, use: Use) -> list[float]:
        """For each sender, the greatest multiple of its rate at which no partition grows hot."""
        ratios = [inf] * len(self._senders)
        for (resource, access), among in flows.items():
            most = self._model.governors[resource.index_name].splitter.quiet_factor(access, use)
            for flow in among:
                ratios[flow.sender] = min(ratios[flow.sender], most)
        return ratios

    def foresee(
        self, ratios: list[float], means: list[float], claims: Claims, seconds: float, use: Use
    ) -> tuple[dict[Bucket, float], dict[Backlog, float]]:
        """What follows from multiplying each sender's last rate: the use of each bucket that may
        then run dry, and how much faster each backlog grows. The rest are as for `plan`."""
        near: dict[Bucket, float] = {}
        faster: dict[Backlog, float] = {}
        highest, held = max(1.0, *ratios), [each.held_per_s for each in self._senders]
        for (resource, access), among in self._flows(means, claims, seconds)[0].items():
            offered = [each.offered * ratios[each.sender] for each in among]
            # A sender that is held back gets no less through until it asks for less than that.
            passing = [
                min(units, f.accepted * max(1, ratios[f.sender])) if held[f.sender] else units
                for f, units in zip(among, offered, strict=True)
            ]
            own = resource.own_buckets(access).items() if resource.settings.enforced else ()
            for bucket, partition in (*((b, None) for b in resource.shared_limits(access)), *own):
                if use.get(bucket, 0) * highest * NANO > bucket.rate * SECOND_US:
                    shares = [f.shares.get(partition, 0) if partition else 1 for f in among]
                    before = sum(f.accepted * share for f, share in zip(among, shares, strict=True))
                    near[bucket] = use[bucket] * sum(map(mul, passing, shares)) / (before or inf)
            backlog = self._model.backlogs.get(resource.index_name or "")
            if access == WRITE and backlog and backlog.entries:
                faster[backlog] = sum(
                    (units - flow.accepted) * sum(flow.shares.get(p, 0) for p in backlog.queues)
                    for flow, units in zip(among, offered, strict=True)
                )
        return near, faster

    def _weights(self, amounts: list[tuple[int, float]]) -> list[float]:
        weights, total = [0.0] * len(self._senders), sum(amount for _, amount in amounts) or 1
        for sender, amount in amounts:
            weights[sender] += amount / total
        return weights

    def mean_pace(self, sender: Sender, span: Span) -> Pace | None:
        pace, source = sender.pace(span[0]), sender.source
        if not isinstance(source, Traffic) or self._senders.index(sender) not in self._sending:
            return pace
        items = source.items_between(*(each - sender.origin_us for each in span))
        return Pace(items * SECOND_US / (span[1] - span[0]), 0)

    def swings(self, span: Span) -> dict[str, Swing]:
        """How each sender's rate moved within a step that was planned. Empty if none did."""
        count = bisect_left(self._starts_us, span[1])
        if count < 2:
            return {}
        times_us = [*self._starts_us[:count], span[1]]
        parts = [(last - first) / (span[1] - span[0]) for first, last in pairwise(times_us)]
        seconds = [(each - self._senders[0].origin_us) / SECOND_US for each in times_us]

        def around_mean(ratios: tuple[float, ...]) -> list[float]:
            mean = sum(map(mul, ratios, parts))
            return [each / mean if mean else 1 for each in ratios]

        offered, accepted = (zip(*r[:count], strict=True) for r in (self._offered, self._accepted))
        swings = {}
        for sender, asked, passed in zip(self._senders, offered, accepted, strict=True):
            ratios = around_mean(asked)
            swings[sender.source.name] = Swing(
                seconds, ratios, ratios if passed == asked else around_mean(passed)
            )
        return swings


def units_after(
    span: Span,
    claims: Claims,
    use: Use,
    paces: Mapping[Sender, Pace | None],
    swings: Mapping[str, Swing],
    resource: Resource,
    access: Access,
    times_us: Sequence[int],
) -> list[float]:
    """The units that a table's or an index's reads or writes consumed after each time."""
    seconds = (span[1] - span[0]) / SECOND_US
    total = use.get(resource.lanes[access], 0) * seconds
    units = [(s, d.accepted() * d.units) for s, d in claims.get((resource, access), ())] + [
        (sender, demand.accepted() * feed.units)
        for (_, kind), pairs in claims.items()
        if kind == access
        for sender, demand in pairs
        for feed in demand.feeds
        if feed.backlog.index is resource
    ]
    sent = sum(each for _, each in units)
    if sent and swings:
        swing = together([(each, swings[sender.source.name]) for sender, each in units])
        times_s = [(each - units[0][0].origin_us) / SECOND_US for each in times_us]
        return [total * (1 - done) for done in done_by(swing.seconds, swing.accepted, times_s)]
    tilt = sum(
        each / sent * _tilt(sender, paces[sender], seconds) for sender, each in units if each
    )
    parts = ((each - span[0]) / (span[1] - span[0]) for each in times_us)
    return [total * (1 - part) * (1 + tilt * part) for part in parts]


def sent_by(
    span: Span,
    paces: Mapping[Sender, Pace | None],
    swings: Mapping[str, Swing],
    sender: Sender,
    times_us: Sequence[int],
) -> list[float]:
    """The share of a sender's accepted items in a step that had come by each time."""
    if swing := swings.get(sender.source.name):
        times_s = [(each - sender.origin_us) / SECOND_US for each in times_us]
        return done_by(swing.seconds, swing.accepted, times_s)
    tilt = _tilt(sender, paces[sender], (span[1] - span[0]) / SECOND_US)
    parts = ((each - span[0]) / (span[1] - span[0]) for each in times_us)
    return [1 - (1 - part) * (1 + tilt * part) for part in parts]


def _tilt(sender: Sender, pace: Pace | None, seconds: float) -> float:
    """On a ramp, the share by which what is accepted at the step's end is above its mean."""
    if pace is None or not pace.slope or sender.shares.accepted < 0.99:
        return 0
    return pace.slope * seconds / 2 / (pace.after(seconds / 2) or 1)
