"""Chooses where each of a table's steps ends: at the next moment that something changes.

That is when a rate turns, a governor acts, a bucket runs dry, an index's buffer fills or empties,
or a partition outgrows its size. All but the first two are foreseen from the last step's rates.
Where those say nothing of the next, as after a change of capacity, a short step measures new ones.
"""

from collections.abc import Iterator
from functools import partial
from math import inf, sqrt
from operator import sub
from typing import NamedTuple, TypeVar

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.scaling.lookahead import (
    SMALL_RISE,
    UnitsAfter,
    quiet_until_us,
    steady_range,
    steady_until_us,
)
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.use import Use
from thermodynamo.forecast.flows.heating import DoneBy
from thermodynamo.forecast.flows.long_steps import Claims, LongSteps, sent_by, units_after
from thermodynamo.forecast.flows.senders import Pace, Sender, Shares
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.world import Swing
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

_SHORTEST_S = 1.0
_MOST_GROWTH = 10  # From one step's length to the next's.
_MOST_CALM_GROWTH = 60  # While nothing is throttled.
_DRIFT = 0.02  # The most that any of a sender's `shares` should move in one step.
_RETRY_STEPS = 16  # In the time that an SDK goes on retrying, just after a change.
# A table that never settles would take short steps for ever. So after a while, the shortest step
# is this share of the time that it has been unsettled, up to a minute.
_UNSETTLED_SHARE = 1 / 100
_SETTLED_S = 60.0
_LAG_STEPS = 50  # In the time of a lag that is changing.
_STEADY_LAG = 0.01  # Seconds of lag, a second.
_OVERDRAWN = 1.0005  # Of a bucket's rate: beyond the rounding of whole entries.
_PER_US = NANO / SECOND_US  # From units a second to a bucket's own rate.
_FEW_PARTITIONS = 32
_OVERFILL = 0.05  # Of a partition's size.
_LATE_PARTS = 100  # On a calm ramp, partitions may come one part in this many of the run late.
_SAME_MIX = 1.25  # Traffic is as it was while no sender's share of it has moved by this factor.
_LEAST_FOR_MINUTES_S = 30  # Where rates change every minute, retries are not followed more finely.
_LEAST_MEASURED_S = 5  # A shorter step's rates are too rough to plan a long one from.
_LONGEST_S = 3600  # Of a step in which rates change.


Key = TypeVar("Key")


class _Counts(NamedTuple):
    used: Use
    sizes: dict[Partition, float]
    queued: dict[Backlog, float]  # Units.
    lags_us: dict[Backlog, float]


class Pacer:
    def __init__(self, model: TableModel, senders: list[Sender], now_us: int) -> None:
        self._model = model
        self._senders = senders
        self._began_us = self._changed_us = self._settled_us = now_us
        self._change_due_us = NEVER_US  # The next that was foreseen.
        self._long = LongSteps(model, senders)
        self._mix: list[float] = []  # Each sender's share of the items,
        self._mixed_us = now_us  # much as it has been since then.
        self._may_go_long = self._even = self._new_minute = False
        # Of the last step:
        self._claims: Claims = {}
        self._new_stride_s = 0.0  # As `_stride_s`, by the share of writes that add an item alone.
        self._seconds = 0.0
        self._stride_s = 0.0  # How long the next may be, given how fast things drifted.
        self._shape: object = None
        self._limits: list[int] = []
        self._paces: list[Pace | None] = [Pace(0, 0)] * len(senders)
        self._shares: list[Shares] = []
        self._strained = False  # Whether anything was throttled or queued.
        self._writes_overdrawn = False  # Whether they were living on what a bucket had saved.
        self.use: Use = {}
        self._filling: dict[Partition, float] = {}  # Bytes a second.
        self._growth: dict[Backlog, float] = {}  # Units a second.
        self._ageing: dict[Backlog, float] = {}  # Microseconds of lag, a second.
        # Of the step under way:
        self._next_paces = self._paces
        self._factor = 1.0  # The greatest multiple of the last use.
        self._counted = _Counts({}, {}, {}, {})

    def step_end_us(self, now_us: int) -> int:
        model, last_s = self._model, self._seconds
        paces = self._next_paces = [each.pace(now_us) for each in self._senders]
        # Use is at most `factor` times the last step's, and that grows by `slope` a second.
        factor, slope, turned, known = 0.0, 0.0, False, True
        for pace, last in zip(paces, self._paces, strict=True):
            mean = last.after(last_s / 2) if last else 0
            if pace is None or last is None or (not mean and pace != (0, 0)):
                known = False
            elif mean:
                factor, slope = max(factor, pace.rate / mean), max(slope, pace.slope / mean)
                turned = turned or abs(pace.rate - last.after(last_s)) > 1e-6 * mean
        known = known and self._shape == self._read_shape() and self._has_same_limits()
        self._may_go_long = known and now_us < self._change_due_us
        # Such a step measures a new minute's rates, and what moves in it is not a drift.
        self._new_minute = (
            self._may_go_long and self._long.possible and turned and factor < _SAME_MIX
        )
        # Under strain, a change of rate is measured, unless it is small enough to be foreseen.
        ratios = self._small_ratios() if self._new_minute and self._strained else None
        known = known and not (turned and self._strained and not ratios)
        self._factor = max(1, factor)
        self._note_mix(now_us)
        if not known or now_us >= self._change_due_us:
            # Only writes that run dry start something of unknown speed: an index's backlog.
            plain = known and self._long.possible and not self._writes_overdrawn
            self._changed_us, self._stride_s = now_us, _LEAST_FOR_MINUTES_S if plain else 0.0
        stride_s = min([self._stride_s, *self._retrying_s(now_us)])
        if self._long.possible and self._stride_s:
            stride_s = max(stride_s, _LEAST_FOR_MINUTES_S)
        if stride_s >= _SETTLED_S or last_s > _SETTLED_S:
            self._settled_us = now_us
        unsettled_s = (now_us - self._settled_us) / SECOND_US
        least_s = max(_SHORTEST_S, min(_SETTLED_S, unsettled_s * _UNSETTLED_SHARE))
        if stride_s <= least_s:
            self._even = True  # No governor acts within so short a step.
            self._change_due_us = NEVER_US
            return min(model.event_us, _after(now_us, least_s))
        change_s = min(self._changes_s(now_us, factor, slope, ratios), default=inf)
        self._change_due_us = _after(now_us, max(least_s, change_s))
        even = not turned and not any(pace and pace.slope for pace in paces)
        governors_us = model.event_us
        if even:
            governors_us = min(
                quiet_until_us(each, self.use, now_us, self._mixed_us)
                for each in model.governors.values()
            )
        elif not self._long.possible and self._backlogs_are_steady(now_us):
            late_us = 0 if self._strained else (now_us - self._began_us) // _LATE_PARTS
            within_us = _after(now_us, min(self._in_range_s(), default=inf))
            governors_us = max(governors_us, min(self._steady_until_us(now_us, late_us), within_us))
        self._even = even
        bends_s = [*self._refills_s(now_us, factor), *self._lag_bends_s(now_us)]
        stride_s = max(least_s, min([stride_s, *bends_s]))
        return min(governors_us, self._change_due_us, _after(now_us, stride_s))

    def long_step_end_us(self, now_us: int, latest_us: int) -> int:
        """The end of a step through many changes of rate, or now if there can be none. Call it
        after `step_end_us`."""
        self._long.forget()
        if not (self._long.possible and self._may_go_long and self._seconds >= _LEAST_MEASURED_S):
            return now_us
        if not self._backlogs_are_steady(now_us):
            return now_us
        longest_us = _after(now_us, min(_LONGEST_S, self._new_stride_s))
        span, last = (now_us, min(latest_us, longest_us)), (self._claims, self._seconds, self.use)
        steady_us = partial(self._steady_until_us, now_us, 0)
        end_us = self._long.plan(span, steady_us, self._means(), *last)
        if end_us <= now_us:
            return now_us
        factor = self._long.highest
        self._factor = max(self._factor, factor)
        changes_s = [*self._fills_s(factor, 0), *self._refills_s(now_us, factor)]
        return min(end_us, _after(now_us, min(changes_s, default=inf)))

    def _means(self) -> list[float]:
        """Each sender's items a second in the last step."""
        return [each.after(self._seconds / 2) if each else 0 for each in self._paces]

    def _small_ratios(self) -> list[float] | None:
        """Each sender's new rate as a multiple of its last, if all are level and much the same."""
        ratios = []
        for pace, mean in zip(self._next_paces, self._means(), strict=True):
            if pace is None or pace.slope or pace.rate * _SAME_MIX < mean:
                return None
            ratios.append(pace.rate / mean if mean else 1)
        return ratios

    def in_doubt(self, span: Span) -> list[Partition]:
        """The partitions whose reviews within a step must each be taken."""
        return [
            partition
            for each in self._model.governors.values()
            if each.splitter.review_us < span[1]
            for partition in each.splitter.in_doubt(self.use, span[0], self._mixed_us, self._factor)
        ]

    def stuck(self, now_us: int) -> list[Partition]:
        splitters = (each.splitter for each in self._model.governors.values())
        return [p for each in splitters for p in each.stuck(self.use, now_us, self._mixed_us)]

    def _steady_until_us(self, now_us: int, late_us: int) -> int:
        governors = self._model.governors.values()
        return min(steady_until_us(g, self.use, now_us, self._mixed_us, late_us) for g in governors)

    def _in_range_s(self) -> Iterator[float]:
        """Until rates that have jumped, or are on a ramp, could make each governor act."""
        pairs = zip(self._next_paces, self._means(), strict=True)
        changes = [Pace(pace.rate / m, pace.slope / m) for pace, m in pairs if pace and m]
        for governor in self._model.governors.values():
            for access in ACCESSES:
                low, high = steady_range(governor, access, self.use)
                high = min(high, governor.splitter.quiet_factor(access, self.use))
                for factor, slope in changes:
                    if not low <= factor <= high:
                        yield 0
                    elif slope:
                        yield ((high if slope > 0 else low) - factor) / slope

    def _backlogs_are_steady(self, now_us: int) -> bool:
        """Whether each is empty or full, so that a change of rate leaves it as it is."""
        return all(not b.entries or b.is_blocking(now_us) for b in self._model.backlogs.values())

    def _note_mix(self, now_us: int) -> None:
        rates = [each.rate if each else inf for each in self._next_paces]
        total = sum(rates) or 1
        mix = [each / total for each in rates]
        pairs = zip(mix, self._mix, strict=False)
        if not self._mix or not all(b / _SAME_MIX <= a <= b * _SAME_MIX for a, b in pairs):
            self._mix, self._mixed_us = mix, now_us

    def _retrying_s(self, now_us: int) -> Iterator[float]:
        """Short steps until an SDK's retries have first run out, as no item fails before that."""
        for sender in self._senders:
            patience_us = 0 if sender.shares.failed else sender.retrying_us()
            if now_us < self._changed_us + 1.25 * patience_us:
                yield patience_us / _RETRY_STEPS / SECOND_US

    def _changes_s(
        self, now_us: int, factor: float, slope: float, ratios: list[float] | None
    ) -> Iterator[float]:
        yield from self._fills_s(factor, slope)
        faster: dict[Backlog, float] = {}
        if ratios:
            last = (self._means(), self._claims, self._seconds, self.use)
            near, faster = self._long.foresee(ratios, *last)
        else:
            near = {
                bucket: units * factor
                for bucket, units in self.use.items()
                if type(bucket) is Bucket and (slope > 0 or units * factor * _PER_US > bucket.rate)
            }
        for bucket, units in near.items():
            if slope > 0 or units > bucket.units_per_s:
                yield self._dry_s(bucket, self.use[bucket], units, self.use[bucket] * slope, now_us)
        for backlog in self._model.backlogs.values():
            growth = self._growth.get(backlog, 0) + faster.get(backlog, 0)
            if growth < 0:
                yield backlog.units / -growth
            elif growth and not backlog.is_blocking(now_us):
                yield (backlog.full_units - backlog.units) / growth
        for backlog, ageing in self._ageing.items():
            if ageing and (room_us := backlog.lag_room_us(now_us)) / ageing > 0:
                yield room_us / ageing + 1e-3
        for pace, sender in zip(self._next_paces, self._senders, strict=True):
            if pace and pace.slope < 0 and (held := sender.held_per_s) > 1e-3 * pace.rate:
                yield held / -pace.slope - self._seconds / 2  # Its rate falls to what passes.

    def _fills_s(self, factor: float, slope: float) -> Iterator[float]:
        """Until a partition outgrows its size. Among many, those that do so at nearly the same
        time wait for the last of them, or steps would grow in number with the partitions."""
        max_bytes = self._model.base.settings.partition_max_bytes
        rooms = [
            (max(max_bytes, partition.uncut_bytes) - partition.size_bytes + 1, growth)
            for partition, growth in self._filling.items()
            if growth > 0
        ]
        # All grow in the same way, so those with the least room for their growth are full first.
        rooms.sort(key=lambda each: each[0] / each[1])
        fills_s, latest_s = [], inf
        for room, growth in rooms:
            pace = (growth * factor, growth * slope)
            if (fill_s := _reach_s(room, *pace)) >= latest_s:
                break
            fills_s.append(fill_s)
            latest_s = min(latest_s, _reach_s(room + max_bytes * _OVERFILL, *pace))
        if len(self._filling) + len(self._growth) <= _FEW_PARTITIONS:
            yield from fills_s
        elif fills_s:
            yield max(each for each in fills_s if each <= latest_s)

    def _dry_s(self, bucket: Bucket, last: float, units: float, slope: float, now_us: int) -> float:
        rate, balance = bucket.units_per_s, bucket.balance(now_us) / NANO
        if last > 0.999 * rate and balance < rate * (0.01 + 3e-4 * self._seconds):
            return inf  # It is dry already, to within the solver's tolerance.
        if units >= rate:
            return _reach_s(balance, units - rate, slope)
        rising_s = (rate - units) / slope
        balance = min(bucket.depth / NANO, balance + (rate - units) * rising_s / 2)
        return rising_s + _reach_s(balance, 0, slope)

    def _refills_s(self, now_us: int, factor: float) -> Iterator[float]:
        """Until burst is whole again, so that it moves in a straight line within each step."""
        for resource in self._model.resources():
            for lane in resource.lanes.values():
                for bucket in lane.buckets.values():
                    spare = bucket.units_per_s - self.use.get(bucket, 0) * factor
                    lacking = (bucket.depth - bucket.balance(now_us)) / NANO
                    if spare > 0 and lacking > bucket.units_per_s:
                        yield lacking / spare

    def _lag_bends_s(self, now_us: int) -> Iterator[float]:
        """A lag follows the rates of when its oldest entry came, so it may turn at any time."""
        for backlog, ageing in self._ageing.items():
            if abs(ageing) > _STEADY_LAG * SECOND_US:
                yield max(_SETTLED_S, backlog.lag_us(now_us) / SECOND_US / _LAG_STEPS)

    def begin_step(self, span: Span) -> dict[str, Swing]:
        """Returns how the senders' rates move within the step, if they do."""
        self._shape, self._counted = self._read_shape(), self._count(span[0])
        self._limits = self._read_limits()
        swings = self._long.swings(span)
        if swings:
            self._even = False
            self._change_due_us = NEVER_US
            self._next_paces = [self._long.mean_pace(each, span) for each in self._senders]
        return swings

    def end_step(self, span: Span, claims: Claims) -> None:
        """Measures the step's rates. Call it before the governors act on the step."""
        seconds = self._seconds = (span[1] - span[0]) / SECOND_US
        then, now = self._counted, self._count(span[1])
        self.use = _rates(then.used, now.used, seconds)
        self._filling = _rates(then.sizes, now.sizes, seconds)
        self._growth = _rates(then.queued, now.queued, seconds)
        self._ageing = _rates(then.lags_us, now.lags_us, seconds)
        self._paces, self._claims = self._next_paces, claims
        self._strained = any(each.held_per_s for each in self._senders) or any(
            backlog.entries for backlog in self._model.backlogs.values()
        )
        before, self._shares = self._shares, [each.shares for each in self._senders]
        pairs = [(a, b) for a, b in zip(before, self._shares, strict=False) if a != b]
        drift = max([max(map(abs, map(sub, a, b))) for a, b in pairs], default=0)
        new_drift = max([abs(a.new - b.new) for a, b in pairs], default=0)
        self._new_stride_s = seconds * _DRIFT / (new_drift or 1e-9)
        throttled = any(each.held_per_s for each in self._senders)
        if self._new_minute:
            throttled, drift = False, new_drift
        growth = _MOST_GROWTH if throttled else _MOST_CALM_GROWTH
        self._stride_s = seconds * min(growth, _DRIFT / (drift or 1e-9))
        overdrawn = [
            each
            for each, units in self.use.items()
            if type(each) is Bucket and units * _PER_US > each.rate
        ]
        self._writes_overdrawn = any(
            each in r.own_buckets(WRITE) or each in r.shared_limits(WRITE)
            for each in overdrawn
            if self.use[each] > each.units_per_s * _OVERDRAWN
            for r in self._model.resources()
        )
        if any(self._ran_dry(each, span[1]) for each in overdrawn):
            self._change_due_us = span[1]  # The rates of this step mix those before and after.

    def _ran_dry(self, bucket: Bucket, now_us: int) -> bool:
        rate = bucket.units_per_s
        balance = bucket.balance(now_us) / NANO
        before = balance + (self.use[bucket] - rate) * self._seconds
        return balance < 0.01 * rate and before > 0.5 * rate

    def _count(self, now_us: int) -> _Counts:
        model = self._model
        backlogs = model.backlogs.values()
        return _Counts(
            model.used(),
            {each: each.size_bytes for r in model.resources() for each in r.partitions},
            {each: each.units for each in backlogs},
            {each: each.lag_us(now_us) for each in backlogs},
        )

    def units_after(self, span: Span, swings: dict[str, Swing]) -> UnitsAfter | None:
        """How the last step's use was spread over it. None if evenly."""
        if self._even:
            return None
        paces = dict(zip(self._senders, self._paces, strict=True))
        return partial(units_after, span, self._claims, self.use, paces, swings)

    def done_by(self, span: Span, swings: dict[str, Swing]) -> DoneBy:
        """How each sender's items were spread over the last step."""
        return partial(sent_by, span, dict(zip(self._senders, self._paces, strict=True)), swings)

    def _has_same_limits(self) -> bool:
        """A little more capacity changes nothing, unless it was lacking."""
        most = 1 if self._strained else SMALL_RISE**2
        pairs = zip(self._limits, self._read_limits(), strict=True)
        return all(before <= now <= before * most for before, now in pairs)

    def _read_limits(self) -> list[int]:
        lanes = (lane for each in self._model.resources() for lane in each.lanes.values())
        return [bucket.rate for lane in lanes for bucket in lane.buckets.values()]

    def _read_shape(self) -> object:
        """What changes whenever a bucket is replaced."""
        return [
            (len(each.partitions), lane.buckets, next(iter(each.partitions)).lanes[access].buckets)
            for each in self._model.resources()
            for access, lane in each.lanes.items()
        ]


def _rates(then: dict[Key, float], now: dict[Key, float], seconds: float) -> dict[Key, float]:
    return {key: more / seconds for key, n in now.items() if (more := n - then.get(key, 0))}


def _reach_s(amount: float, rate: float, slope: float) -> float:
    """The seconds in which a rate, which grows by `slope` a second, adds up to an amount."""
    if rate < 0 or amount <= 0:
        return inf if rate < 0 else 0
    speed = rate + sqrt(rate**2 + 2 * slope * amount)
    return 2 * amount / speed if speed else inf


def _after(now_us: int, seconds: float) -> int:
    return round(min(NEVER_US, now_us + seconds * SECOND_US)) if seconds < 1e9 else NEVER_US
