"""How much of a step's requests pass the model's buckets.

The engine asks whether a bucket's balance is positive; this asks how much the bucket has to give
over the step. A bucket that is short treats every attempt alike, so it comes down to one chance of
passing. A source that retries gets more of its items through on the same chance.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from msgspec import Struct

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.bucket import NANO, overdrawn
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.indexes.outflow import Outflow
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import Throttle
from thermodynamo.forecast.flows.solving import greatest_chance
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.workload.footprint import EntryWrites

_ALL = 1 - 1e-9


class Feed(Struct):
    """The units that each accepted write adds to a global index, and each partition's share."""

    backlog: Backlog
    units: float
    shares: dict[Partition, float]


class StepDemand(Struct, eq=False):
    """What one source asks of a table or an index in one step, and then what it is given."""

    wanted: dict[Partition, float]  # Items.
    units: float  # For each.
    passing: Callable[[float], float]  # From an attempt's chance to the share of items that pass.
    consistent: bool = False
    feeds: list[Feed] = []
    new_share: float = 1  # Of its writes, those that add an item.
    entries: tuple[EntryWrites, ...] = ()  # What each accepted write makes in global indexes.
    applied_share: float = 1  # Of its accepted writes, those that meet no conflict.
    # The share of the items that pass and the limit that the rest met, wherever that is not all.
    held: dict[Partition, tuple[float, Throttle]] = {}
    _settled: tuple[dict[Partition, float], float] | None = None

    def accepted_in(self, partition: Partition) -> float:
        return self.wanted[partition] * (self.held[partition][0] if partition in self.held else 1)

    def passed(self) -> dict[Partition, float]:
        if self._settled:
            return self._settled[0]
        wanted = self.wanted
        if not self.held:
            return wanted
        return wanted | {each: wanted[each] * held[0] for each, held in self.held.items()}

    def accepted(self) -> float:
        return self._settled[1] if self._settled else sum(self.passed().values())

    def settle(self) -> None:
        """Keeps what has passed, once admission is over."""
        passed = self.passed()
        self._settled = (passed, sum(passed.values()))

    def hold(self, partition: Partition, share: float, throttle: Throttle) -> None:
        if share < (self.held[partition][0] if partition in self.held else _ALL):
            self.held[partition] = (share, throttle)


def admit(
    resource: Resource,
    access: Access,
    demands: list[StepDemand],
    backlogs: list[Backlog],
    span: Span,
) -> None:
    """Adds to each demand's `held`. It spends nothing, so it may be asked again."""
    asked = summed((demand.wanted, demand.units) for demand in demands)
    for partition in short_partitions(resource, access, asked, span):
        _admit_to_partition(resource, access, partition, demands, span)
    accepted = [_accepted_by_chance(demand) for demand in demands]

    def units(chance: float) -> float:
        return sum(items(chance) * c.units for c, items in zip(demands, accepted, strict=True))

    for bucket in resource.shared_limits(access):
        chance = greatest_chance(units, bucket.units_between(*span))
        _hold_all(demands, chance, partial(Throttle, resource, access=access, cause=bucket.cause))
    for backlog in backlogs:
        _admit_to_buffer(backlog, demands, accepted, span)


def summed(parts: Iterable[tuple[Mapping[Partition, float], float]]) -> dict[Partition, float]:
    """Each partition's total of some amounts, each multiplied by its factor."""
    totals: dict[Partition, float] = {}
    for amounts, factor in parts:
        if totals:
            so_far = totals.get
            for each, n in amounts.items():
                totals[each] = so_far(each, 0.0) + n * factor
        else:
            totals = {each: n * factor for each, n in amounts.items()}
    return totals


def short_partitions(
    resource: Resource, access: Access, units: Mapping[Partition, float], span: Span
) -> list[Partition]:
    """Those that are asked for more than they earn in a step, or are overdrawn. Most are not."""
    if not resource.settings.enforced:
        return []
    per_rate, buckets = (span[1] - span[0]) / NANO, resource.own_buckets(access)
    empty = overdrawn(buckets, span[0] + 1)
    short = [
        partition
        for bucket, partition in buckets.items()
        if units.get(partition, 0) > bucket.rate * per_rate
        or (bucket in empty and partition in units)
    ]
    return list(dict.fromkeys(short))


def _admit_to_partition(
    resource: Resource, access: Access, partition: Partition, demands: list[StepDemand], span: Span
) -> None:
    lane = partition.lanes[access]
    here = [demand for demand in demands if partition in demand.wanted]
    for bucket in resource.own_limits(partition, access):
        sharing = (
            here if bucket in lane.limits else [demand for demand in here if demand.consistent]
        )
        limit = bucket.units_between(*span)
        asked = sum(demand.accepted_in(partition) * demand.units for demand in sharing)
        if asked <= limit:
            continue
        throttle = Throttle(resource, partition, access, bucket.cause)
        if len(sharing) == 1:
            (demand,) = sharing
            demand.hold(partition, limit / (demand.wanted[partition] * demand.units), throttle)
            continue
        chance = greatest_chance(partial(_units_in_partition, sharing, partition), limit)
        for demand in sharing:
            demand.hold(partition, demand.passing(chance), throttle)


def _units_in_partition(demands: list[StepDemand], partition: Partition, chance: float) -> float:
    return sum(
        min(c.accepted_in(partition), c.wanted[partition] * c.passing(chance)) * c.units
        for c in demands
    )


def _accepted_by_chance(demand: StepDemand) -> Callable[[float], float]:
    """Its items that pass, if a limit on the whole table gives each attempt some chance."""
    if not demand.held:
        total = sum(demand.wanted.values())
        return lambda chance: total * demand.passing(chance)
    free = sum([items for each, items in demand.wanted.items() if each not in demand.held])
    capped = [(demand.wanted[each], share) for each, (share, _) in demand.held.items()]

    def accepted(chance: float) -> float:
        passing = demand.passing(chance)
        return free * passing + sum(items * min(share, passing) for items, share in capped)

    return accepted


def _hold_all(
    demands: list[StepDemand], chance: float, throttle: Callable[[Partition], Throttle]
) -> None:
    if chance < 1:
        for demand in demands:
            if (passing := demand.passing(chance)) < _ALL:
                tighter = {each: held for each, held in demand.held.items() if held[0] <= passing}
                demand.held |= {each: (passing, throttle(each)) for each in demand.wanted}
                demand.held |= tighter


def _admit_to_buffer(
    backlog: Backlog,
    demands: list[StepDemand],
    accepted: list[Callable[[float], float]],
    span: Span,
) -> None:
    """Lets in as many writes as leave the index's buffer no more than full."""
    index, fed, room = backlog.index, [], backlog.room_units(span[0])
    for demand, items in zip(demands, accepted, strict=True):
        fed += [(feed, items) for feed in demand.feeds if feed.backlog is backlog]
    if sum(feed.units * items(1.0) for feed, items in fed) <= room or not index.settings.enforced:
        return
    if not backlog.entries and _keeps_up(backlog, [(f, items(1.0)) for f, items in fed], span):
        return
    queued = (
        dict.fromkeys((each for feed, _ in fed for each in feed.shares), 0.0) | backlog.units_in
    )
    outflow = Outflow(index, queued, *span)
    # An entry that must wait out `index.delay` cannot leave in the step that it came in.
    arrivals_leave = index.settings.index_delay_us <= span[1] - span[0]

    def waiting(chance: float) -> dict[Partition, float]:
        load: dict[Partition, float] = dict(queued)
        for feed, items in fed if arrivals_leave else ():
            units = feed.units * items(chance)
            for each, share in feed.shares.items():
                load[each] += units * share
        return load

    def growth(chance: float) -> float:
        arriving = sum(feed.units * items(chance) for feed, items in fed)
        return arriving - (0 if backlog.paused else outflow.applied(waiting(chance)))

    if (chance := _greatest_inflow(growth, room)) < 1:
        behind, cause = outflow.bottleneck(waiting(chance))
        throttle = Throttle(index, behind, WRITE, cause)
        _hold_all(demands, chance, lambda _partition: throttle)


def _keeps_up(backlog: Backlog, fed: list[tuple[Feed, float]], span: Span) -> bool:
    """Whether an index is sure to apply the entries of so many writes as they come."""
    index = backlog.index
    units = summed((feed.shares, feed.units * items) for feed, items in fed)
    return not (
        backlog.paused
        or index.settings.index_delay_us
        or sum(units.values()) > Outflow(index, (), *span).shared
        or short_partitions(index, WRITE, units, span)
    )


def _greatest_inflow(growth: Callable[[float], float], room: float) -> float:
    # The backlog stays flat while the index keeps up, which a line through the ends would miss.
    low, high = 0.0, 1.0
    if growth(high) <= room:
        return high
    if growth(low) > room:
        return low
    while high > 1e-12 and growth(high / 4) > room:
        high /= 4
    low = high / 4 if high > 1e-12 else low
    return low + (high - low) * greatest_chance(lambda x: growth(low + (high - low) * x), room)
