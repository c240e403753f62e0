"""Probes that follow a forecast of steady traffic, and end it once their question is answered."""

from collections.abc import Iterator
from itertools import pairwise
from math import isclose
from typing import NamedTuple

from thermodynamo.capacity.access import ACCESSES, WRITE, Access
from thermodynamo.capacity.bucket import NANO
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.partition_map import Lane
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US, SECOND_US

SAME_RATE = 0.01  # Rates that are within this share of each other are the same.
_STEP = 0.15  # The longest, as a share of the time played. A step also ends at any change.
_DRAIN_STEPS = 500  # A time to drain is needed only to one part in this many.
_SHORTEST_S = 0.5  # A rate over less time than this says little.
# A table that never settles is followed for this many looks times partitions, or at least so many.
_WORK, _FEWEST_LOOKS = 25_000, 200
_CALM_S = 20  # To tell that a table which takes all of its traffic goes on doing so.
_TELLING_ENTRIES = 20  # A backlog that keeps its length while so many are applied is not shrinking.


class _Probe:
    """Looks each second at first, and then ever less often."""

    def __init__(self, scenario: Scenario) -> None:
        self._start_us = scenario.start_us
        self.times_us = [0]
        while (last_us := self.times_us[-1]) < scenario.duration_us:
            step_us = max(1, int(last_us * _STEP / SECOND_US)) * SECOND_US
            self.times_us.append(min(scenario.duration_us, last_us + step_us))


class _Backlog(NamedTuple):
    units: float  # With what is still owed for entries that overdrew a bucket, so it is smooth.
    received: float  # All the units that were ever written to its index.
    slack: float  # Flows add whole entries, so those waver by up to this.

    @classmethod
    def of(cls, backlog: Backlog, now_us: int) -> "_Backlog":
        def overdraft(lane: Lane) -> float:
            return -min([0, *(each.balance(now_us) for each in lane.buckets.values())]) / NANO

        whole = backlog.index.lanes[WRITE]
        if not backlog.entries:
            return cls(0, whole.consumed, 0)
        owed = max(overdraft(whole), sum(overdraft(each.lanes[WRITE]) for each in backlog.queues))
        slack = len(backlog.queues) * backlog.units / backlog.entries
        return cls(backlog.units + owed, whole.consumed, slack)


class Look(NamedTuple):
    """A table's totals at one time in a forecast."""

    seconds: float
    offered: dict[str, float]  # Items, by source.
    accepted: dict[str, float]
    backlogs: dict[str, _Backlog]  # By index, unless it is paused.
    burst: list[float]  # Units in hand.
    supply: list[object]  # Capacity and partitions.

    def rate_since(self, before: "Look", sources: list[str]) -> float:
        """The items a second that these sources had accepted."""
        items = sum(self.accepted[each] - before.accepted[each] for each in sources)
        return items / (self.seconds - before.seconds)

    def kept_up_since(self, before: "Look") -> dict[str, float]:
        """For each index that fell further behind, the share of its new entries that it applied."""
        return {
            name: max(0, 1 - (now.units - was.units) / (now.received - was.received))
            for name, now in self.backlogs.items()
            if (was := before.backlogs.get(name))
            if now.units - was.units > now.slack and now.received > was.received
        }

    def shows_trends_since(self, before: "Look") -> bool:
        """Whether it was long enough to tell if each backlog shrinks, as large entries are slow."""
        for name, now in self.backlogs.items():
            shrunk = (was := before.backlogs[name]).units - now.units
            applied = now.received - was.received + shrunk
            if abs(shrunk) <= now.slack and 0 < applied < _TELLING_ENTRIES * now.slack:
                return False
        return True

    def share_since(self, before: "Look") -> float:
        """The share of all the traffic that the table and its indexes kept up with."""
        offered = sum(self.offered.values()) - sum(before.offered.values())
        accepted = sum(self.accepted.values()) - sum(before.accepted.values())
        return (accepted / offered if offered else 1) * min(
            [1, *self.kept_up_since(before).values()]
        )


class Settling(_Probe):
    """Follows a table until it takes all of its traffic, or has stopped changing."""

    def __init__(self, table: str, scenario: Scenario, *, until_caught_up: bool = False) -> None:
        """With `until_caught_up`, it also goes on while a backlog shrinks."""
        super().__init__(scenario)
        self.looks: list[Look] = []
        self.settled = False
        self._table = table
        self._until_caught_up = until_caught_up
        self._steady_from = 0  # The look since which nothing has changed.

    @property
    def steady(self) -> tuple[Look, Look]:
        """The span that it is judged by: half its steady time, or else the last third."""
        last = self.looks[-1]
        if self.settled:
            return self.looks[(self._steady_from + len(self.looks)) // 2], last
        return next(each for each in self.looks if each.seconds >= last.seconds * 2 / 3), last

    def steps(self) -> Iterator[tuple[Look, Look]]:
        return pairwise(self.looks)

    def look(self, elapsed_us: int, world: World) -> bool:
        if self.looks and elapsed_us / SECOND_US < self.looks[-1].seconds + _SHORTEST_S:
            return False
        model = world.model(self._table)
        now = _look(model, world, elapsed_us, self._start_us + elapsed_us)
        self.looks.append(now)
        if len(self.looks) > 1 and self._is_changing(self.looks[-2], now):
            self._steady_from = len(self.looks) - 1
        self.settled = self._has_settled(model)
        partitions = sum(len(each.partitions) for each in model.resources())
        return self.settled or len(self.looks) >= max(_FEWEST_LOOKS, _WORK / (partitions + 20))

    def _has_settled(self, model: TableModel) -> bool:
        span = self.looks[self._steady_from :]
        first, last = span[0], span[-1]
        if len(span) < 3 or last.seconds - first.seconds < _CALM_S:
            return False
        middle = span[len(span) // 2]
        if self._until_caught_up and not last.shows_trends_since(middle):
            return False
        earlier, later = middle.share_since(first), last.share_since(middle)
        noise = max(
            [
                2 * now.slack / (now.received - was.received)
                for name, now in last.backlogs.items()
                if now.received > (was := middle.backlogs[name]).received
            ],
            default=0,
        )
        if not isclose(earlier, later, rel_tol=SAME_RATE + noise):
            self._steady_from += len(span) // 2
            return False
        if later >= 1 - SAME_RATE / 2:
            return True
        return last.seconds - first.seconds >= _noticing_s(model) and not _has_plans(model)

    def _is_changing(self, before: Look, now: Look) -> bool:
        if now.supply != before.supply:
            return True
        if any(left < had - 1e-3 for had, left in zip(before.burst, now.burst, strict=True)):
            return True
        return self._until_caught_up and any(
            each.units < before.backlogs[name].units - each.slack
            for name, each in now.backlogs.items()
        )


class Draining(_Probe):
    """Follows an index that is sent no more writes, until its backlog is empty."""

    def __init__(self, table: str, index: str, scenario: Scenario, *, patient: bool) -> None:
        """Unless it is `patient`, it leaves the rest to the model once nothing more can change."""
        super().__init__(scenario)
        self.seconds = 0.0
        self._table, self._index, self._patient = table, index, patient

    def look(self, elapsed_us: int, world: World) -> bool:
        model = world.model(self._table)
        backlog, self.seconds = model.backlogs.get(self._index), elapsed_us / SECOND_US
        if backlog is None or not backlog.entries:
            return True
        scales = any(
            not scaler.is_at_rest(governor.resource.throughput.of(access).provisioned or 0)
            for governor in model.governors.values()
            for access, scaler in governor.agenda.scalers.items()
        )
        at_rest = self.seconds >= _noticing_s(model) and not (scales or _has_plans(model))
        if elapsed_us == self.times_us[-1] or (at_rest and not self._patient):
            left_us = backlog.time_left_us(self._start_us + elapsed_us, _DRAIN_STEPS)
            self.seconds += (left_us or 0) / SECOND_US
            return True
        return False


def _look(model: TableModel, world: World, elapsed_us: int, now_us: int) -> Look:
    resources = model.resources()
    return Look(
        elapsed_us / SECOND_US,
        {name: tally.offered for name, tally in world.tallies.items()},
        {name: tally.accepted for name, tally in world.tallies.items()},
        {
            name: _Backlog.of(each, now_us)
            for name, each in model.backlogs.items()
            if not each.paused
        },
        [_burst_units(each, access, now_us) for each in resources for access in ACCESSES],
        [(each.throughput, len(each.partitions)) for each in resources],
    )


def _burst_units(resource: Resource, access: Access, now_us: int) -> float:
    """What its buckets hold beyond a second's worth, within which any busy bucket wavers."""
    lanes: list[Lane] = [resource.lanes[access]]
    if not resource.settings.adaptive_enabled:
        lanes += (each.lanes[access] for each in resource.partitions)
    buckets = (bucket for lane in lanes for bucket in lane.buckets.values())
    return sum(max(0, each.balance(now_us) - each.rate * SECOND_US) for each in buckets) / NANO


def _noticing_s(model: TableModel) -> float:
    """Longer than the model takes to notice steady demand, and to plan a split or scaling."""
    return (
        2 * max(MINUTE_US, model.governors[None].splitter.period_us) + MINUTE_US
    ) / SECOND_US + 1


def _has_plans(model: TableModel) -> bool:
    """Whether a change of capacity is under way, or a partition is hot and may yet be split."""
    splits = model.base.settings.split_enabled
    return any(
        governor.planned_us < NEVER_US
        or (splits and any(heat.obstacle is None for heat in governor.splitter.hot.values()))
        for governor in model.governors.values()
    )
