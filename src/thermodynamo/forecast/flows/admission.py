"""How much of a step's requests pass the model's buckets.

The engine asks whether a bucket's balance is positive; this asks how much the bucket has to give
over the step. A bucket that is short treats every attempt alike, so it comes down to one chance of
passing. A source that retries gets more of its items through on the same chance.
"""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import Throttle
from thermodynamo.forecast.flows.solving import greatest_chance
from thermodynamo.forecast.flows.spread import Span


class Feed(Struct):
    """What each accepted item adds to a global index's queue."""

    backlog: Backlog
    units: float
    shares: dict[Partition, float]


class Claim(Struct, eq=False):
    """What one source asks of a table or an index in one step, and then what it is given."""

    wanted: dict[Partition, float]  # Items.
    units: float  # For each.
    passing: Callable[[float], float]  # From an attempt's chance to the share of items that pass.
    consistent: bool = False
    feeds: list[Feed] = []
    # The share of the items that pass and the limit that the rest met, wherever that is not all.
    held: dict[Partition, tuple[float, Throttle]] = {}

    def accepted_in(self, partition: Partition) -> float:
        return self.wanted[partition] * (self.held[partition][0] if partition in self.held else 1)

    def passed(self) -> dict[Partition, float]:
        held = {each: self.wanted[each] * share for each, (share, _) in self.held.items()}
        return self.wanted | held if held else self.wanted

    def accepted(self) -> float:
        return sum(self.passed().values())

    def hold(self, partition: Partition, share: float, refusal: Throttle) -> None:
        if share < (self.held[partition][0] if partition in self.held else 1 - 1e-9):
            self.held[partition] = (share, refusal)


def units_in(bucket: Bucket, span: Span) -> float:
    return max(0, bucket.available(*span)) / NANO


def admit(
    resource: Resource, access: Access, claims: list[Claim], backlogs: list[Backlog], span: Span
) -> None:
    """Adds to each claim's `held`. It spends nothing, so it may be asked again."""
    asked: dict[Partition, float] = {}
    for claim in claims:
        for partition, items in claim.wanted.items():
            asked[partition] = asked.get(partition, 0.0) + items * claim.units
    for partition, load in asked.items():
        for bucket in partition.lanes[access].buckets.values():
            # Most partitions are asked for less than they earn in the step, and owe nothing.
            if load * NANO > bucket.rate * (span[1] - span[0]) or bucket.ready_us() > span[0] + 1:
                _admit_to_partition(resource, access, partition, claims, span)
                break
    accepted = [_accepted_by_chance(claim) for claim in claims]

    def units(chance: float) -> float:
        return sum(items(chance) * c.units for c, items in zip(claims, accepted, strict=True))

    for bucket in resource.lanes[access].buckets.values():
        chance = greatest_chance(units, units_in(bucket, span))
        _hold_all(claims, chance, partial(Throttle, resource, access=access, cause=bucket.cause))
    for backlog in backlogs:
        _admit_to_buffer(backlog, claims, accepted, span)


def _admit_to_partition(
    resource: Resource, access: Access, partition: Partition, claims: list[Claim], span: Span
) -> None:
    lane = partition.lanes[access]
    here = [claim for claim in claims if partition in claim.wanted]
    for bucket in lane.buckets.values():
        sharing = here if bucket in lane.limits else [claim for claim in here if claim.consistent]
        limit = units_in(bucket, span)
        asked = sum(claim.accepted_in(partition) * claim.units for claim in sharing)
        if asked <= limit:
            continue
        refusal = Throttle(resource, partition, access, bucket.cause)
        if len(sharing) == 1:
            (claim,) = sharing
            claim.hold(partition, limit / (claim.wanted[partition] * claim.units), refusal)
            continue
        chance = greatest_chance(partial(_units_in_partition, sharing, partition), limit)
        for claim in sharing:
            claim.hold(partition, claim.passing(chance), refusal)


def _units_in_partition(claims: list[Claim], partition: Partition, chance: float) -> float:
    return sum(
        min(c.accepted_in(partition), c.wanted[partition] * c.passing(chance)) * c.units
        for c in claims
    )


def _accepted_by_chance(claim: Claim) -> Callable[[float], float]:
    """Its items that pass, if a limit on the whole table gives each attempt some chance."""
    free = sum([items for each, items in claim.wanted.items() if each not in claim.held])
    capped = [(claim.wanted[each], share) for each, (share, _) in claim.held.items()]

    def accepted(chance: float) -> float:
        passing = claim.passing(chance)
        return free * passing + sum(items * min(share, passing) for items, share in capped)

    return accepted


def _hold_all(claims: list[Claim], chance: float, refusal: Callable[[Partition], Throttle]) -> None:
    if chance < 1:
        for claim in claims:
            passing = claim.passing(chance)
            for partition in claim.wanted:
                claim.hold(partition, passing, refusal(partition))


def _admit_to_buffer(
    backlog: Backlog, claims: list[Claim], accepted: list[Callable[[float], float]], span: Span
) -> None:
    """Lets in as many writes as leave the index's buffer no more than full."""
    index, fed = backlog.index, []
    for claim, items in zip(claims, accepted, strict=True):
        fed += [(feed, items) for feed in claim.feeds if feed.backlog is backlog]
    too_old = backlog.is_too_old(span[0])
    most = backlog.units + sum(feed.units * items(1.0) for feed, items in fed)
    if not too_old and most <= backlog.full_units:
        return

    # An entry that must wait out `index.delay` cannot leave in the step that it came in.
    arrivals_leave = index.settings.index_delay_us <= span[1] - span[0]
    queued = backlog.units_in
    partitions = dict.fromkeys([*queued, *(each for feed, _ in fed for each in feed.shares)])
    owing: dict[Partition, float] = {each: queued.get(each, 0) for each in partitions}
    own = {p: min(units_in(b, span) for b in p.lanes[WRITE].buckets.values()) for p in partitions}
    shared = min(
        ((units_in(bucket, span), bucket.cause) for bucket in index.lanes[WRITE].buckets.values()),
        default=(float("inf"), Cause.PROVISIONED),
    )

    def loads(chance: float) -> tuple[float, dict[Partition, float]]:
        flows = [(feed.units * items(chance), feed.shares) for feed, items in fed]
        load = dict(owing)
        for units, shares in flows if arrivals_leave else ():
            for each, share in shares.items():
                load[each] += units * share
        return sum(units for units, _ in flows), load

    def owed_after(chance: float) -> float:
        arriving, load = loads(chance)
        leaving = min(shared[0], sum(map(min, load.values(), own.values())))
        return backlog.units + arriving - leaving

    chance = 0.0 if too_old else _greatest_inflow(owed_after, backlog.full_units)
    if chance < 1:
        load = loads(chance)[1]
        behind = max(load, key=lambda each: load[each] / max(own[each], 1e-9))
        by_partitions = sum(map(min, load.values(), own.values())) < shared[0]
        tightest = min(behind.lanes[WRITE].buckets.values(), key=lambda b: units_in(b, span))
        refusal = Throttle(index, behind, WRITE, tightest.cause if by_partitions else shared[1])
        _hold_all(claims, chance, lambda _partition: refusal)


def _greatest_inflow(owed_after: Callable[[float], float], full_units: float) -> float:
    # What is owed stays flat while the index keeps up, which a line through the ends would miss.
    low, high = 0.0, 1.0
    if owed_after(high) <= full_units:
        return high
    while high > 1e-12 and owed_after(high / 4) > full_units:
        high /= 4
    low = high / 4 if high > 1e-12 else low
    return low + (high - low) * greatest_chance(
        lambda x: owed_after(low + (high - low) * x), full_units
    )
