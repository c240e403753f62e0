"""A table or a global index: partitions, and the buckets that its requests must pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.events import Outbox
from thermodynamo.capacity.partitions.heat import HotKeys, Streak
from thermodynamo.capacity.partitions.overdraft import LARGE_UNITS, LargeRequest, Overdraft
from thermodynamo.capacity.partitions.partition_map import (
    READ_CAP_UNITS,
    WRITE_CAP_UNITS,
    Lane,
    Partition,
    PartitionMap,
    partitions_holding,
)
from thermodynamo.capacity.partitions.split_points import Grain
from thermodynamo.capacity.reasons import Cause, Reason
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput, ThroughputHistory
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

BORROWED = "borrowed"
_ITEMS, _SIZE = attrgetter("items"), attrgetter("size_bytes")


class ResourceLane(Lane):
    __slots__ = ("hot_keys", "throttled_us")

    def __init__(self) -> None:
        super().__init__()
        self.hot_keys = HotKeys()
        self.throttled_us = 0  # When it last throttled a request.


class Resource:
    def __init__(
        self,
        index_name: str | None,
        throughput: Throughput,
        settings: Settings,
        now_us: int,
        partitions: PartitionMap | None = None,
    ) -> None:
        self.index_name = index_name
        self.throughput = throughput.warmed()
        self.history = ThroughputHistory(
            on_demand_since_us=now_us if throughput.on_demand else None
        )
        self.partitions = partitions or PartitionMap.even(self.throughput.partitions())
        self.lanes: dict[Access, ResourceLane] = {READ: ResourceLane(), WRITE: ResourceLane()}
        self.throttles: Counter[Reason] = Counter()  # By its own limits.
        self.streaks: dict[Reason, Streak] = defaultdict(Streak)  # The latest of those.
        # Partitions whose figures have moved since whoever saves them last cleared this.
        self.changed: set[Partition] = set()
        self.saved_outline: object = None  # Its `outline` then.
        # What a `spot` is: the finest thing that a split for heat can set apart.
        self.grain: Grain = "item" if index_name is None else "index-key"
        # The buckets of indexes that live on what this table's readers leave.
        self.borrowers: list[Bucket] = []
        self.borrowed_units_per_s: float | None = None
        self.asleep = True  # Its governor has nothing to watch, so the next request must wake it.
        self.woken_us = NEVER_US  # The time of that request, until the governor has run.
        self.resize_us = NEVER_US  # When to look for partitions that are too large.
        self.outbox = Outbox()  # Its table's, once it is part of one.
        self._own_buckets: dict[tuple[Access, Cause | None], dict[Bucket, Partition]] = {}
        self.use_settings(settings, now_us)

    def use_settings(self, settings: Settings, now_us: int) -> None:
        """Fits its limits to these settings. Each bucket keeps its balance, as far as that fits."""
        self.settings = settings
        self._overdrafts: dict[tuple[Partition, Access], Overdraft] = {}
        self._caps: dict[Access, float] = {
            READ: READ_CAP_UNITS * settings.limits_scale,
            WRITE: WRITE_CAP_UNITS * settings.limits_scale,
        }
        if not settings.index_reads_base_table:
            self.borrowers, self.borrowed_units_per_s = [], None
        self._fit_buckets(now_us)

    @property
    def items(self) -> int:
        return sum(map(_ITEMS, self.partitions))

    @property
    def size_bytes(self) -> int:
        return sum(map(_SIZE, self.partitions))

    def outline(self) -> object:
        """It stays the same while only writes come: no partition splits, and none is read."""
        return len(self.partitions), self.lanes[READ].consumed, self.lanes[READ].throttled

    @property
    def fullest_items(self) -> int:
        """The most items that one partition holds."""
        return max(each.items for each in self.partitions)

    def charge(
        self,
        partition: Partition,
        access: Access,
        units: float,
        now_us: int,
        limits: tuple[Bucket, ...],
    ) -> None:
        """Takes accepted units, of one request or of many, out of `limits`, and counts them."""
        amount = int(units * NANO)
        for bucket in limits:
            bucket.spend(amount, now_us)
        self.lanes[access].consumed += units
        partition.lanes[access].consumed += units
        if self.borrowers:
            self._charge_borrowers(access, units, now_us)
        if units >= LARGE_UNITS:
            self.note_large(partition, access, "single", units, now_us)

    def note_large(
        self, partition: Partition, access: Access, kind: LargeRequest, units: float, now_us: int
    ) -> None:
        """Call it when a large request has been charged for. It may open an `Overdraft`."""
        if (overdraft := self._overdrafts.get((partition, access))) is None:
            overdraft = self._overdrafts[partition, access] = Overdraft()
        size = self.settings.partition_overdraft_units * self._caps[access] / WRITE_CAP_UNITS
        overdraft.note(partition.lanes[access], kind, units, size, now_us)

    def may_overdraw(
        self, partition: Partition, access: Access, units: float, batched: bool, now_us: int
    ) -> bool:
        """Whether an item or a page may pass a partition whose cap has nothing left."""
        overdraft, lane = self._overdrafts.get((partition, access)), partition.lanes[access]
        return overdraft is not None and overdraft.covers(lane, units, batched, now_us)

    def charge_all(
        self, units: Mapping[Partition, float], access: Access, now_us: int, consistent: bool
    ) -> None:
        """`charge` for many partitions, with one sum for the buckets that they share."""
        shared = self.shared_limits(access)
        for partition, each in units.items():
            lane = partition.lanes[access]
            lane.consumed += each
            for bucket in lane.consistent_limits if consistent else lane.limits:
                if bucket not in shared:
                    bucket.spend(int(each * NANO), now_us)
        total = sum(units.values())
        for bucket in shared:
            bucket.spend(int(total * NANO), now_us)
        self.lanes[access].consumed += total
        if self.borrowers:
            self._charge_borrowers(access, total, now_us)

    def _charge_borrowers(self, access: Access, units: float, now_us: int) -> None:
        for bucket in self.borrowers if access == READ else ():
            bucket.spend(int(units * NANO) // len(self.borrowers), now_us)

    def note_demand(
        self,
        partition: Partition,
        access: Access,
        collection: bytes | None,
        spot: bytes | None,
        units: float,
        now_us: int,
    ) -> None:
        """Heats a partition and a key, whether or not the units are accepted. A Scan has no key."""
        self.changed.add(partition)
        if self.asleep:
            self.asleep, self.woken_us, self.outbox.rescheduled = False, now_us, True
        if not units:  # A free write, such as a TTL delete, is not traffic.
            return
        partition.lanes[access].demand.add(units, now_us)
        if collection is not None:
            self.lanes[access].hot_keys.add(collection, units, now_us)
            if spot is None or self.grain == "item-collection":
                spot = collection
            partition.sample.add(spot, collection, units / self._caps[access])
        else:
            partition.sample.scanned += units / self._caps[access]

    def count_rows(
        self, partition: Partition, items: int, size_bytes: int, now_us: int | None = None
    ) -> None:
        """Adds to what a partition holds. A request gives the time, and splits one that it fills.

        Background work does not, as that time would depend on when it was caught up. What it
        fills is found by the next review.
        """
        partition.items += items
        partition.size_bytes += size_bytes
        self.changed.add(partition)
        size = partition.size_bytes
        if now_us and size > self.settings.partition_max_bytes and size > partition.uncut_bytes:
            self.request_resize(now_us)

    def preload(self, items: int, size_bytes: int, now_us: int) -> None:
        """Gives a new one items with evenly spread keys, and the partitions that they call for."""
        max_bytes = self.settings.partition_max_bytes
        count = partitions_holding(size_bytes, len(self.partitions), max_bytes)
        if count > len(self.partitions):
            self.partitions = PartitionMap.even(count)
            self.changed.clear()
            self._fit_buckets(now_us)
        for n, partition in enumerate(self.partitions):
            shares = (
                total * (n + 1) // count - total * n // count for total in (items, size_bytes)
            )
            self.count_rows(partition, *shares)

    def request_resize(self, now_us: int) -> None:
        """Has the partitions that are too large split, when the model is next advanced."""
        self.resize_us, self.outbox.rescheduled = min(self.resize_us, now_us), True

    def count_throttles(
        self, partition: Partition, access: Access, now_us: int, count: int
    ) -> None:
        self.lanes[access].throttled_us = now_us
        self.lanes[access].throttled += count
        partition.lanes[access].throttled += count
        self.changed.add(partition)

    def set_throughput(
        self, throughput: Throughput, now_us: int, least_partitions: int = 0
    ) -> list[Partition]:
        """Changes capacity, and halves partitions until it fits. Returns the parts of those."""
        before, self.throughput = self.throughput, throughput.warmed()
        self.history.note(before, self.throughput, now_us)
        parts, count = [], max(self.throughput.partitions(), least_partitions)
        for partition in [] if self.partitions.fit(count) else list(self.partitions):
            if boundaries := self.partitions.halvings(partition, count):
                parts += self._split(partition, boundaries, now_us)
        self._fit_buckets(now_us, parts)
        return parts

    def split(self, partition: Partition, boundaries: list[bytes], now_us: int) -> list[Partition]:
        """Returns the parts, in order. The first is the partition itself."""
        parts = self._split(partition, boundaries, now_us)
        # Where capacity is divided evenly, each split thins every partition's share.
        self._fit_partitions(parts if self.settings.adaptive_enabled else self.partitions, now_us)
        return parts

    def _split(self, partition: Partition, boundaries: list[bytes], now_us: int) -> list[Partition]:
        created = [self.partitions.split(boundary) for boundary in boundaries]
        for access, lane in partition.lanes.items():
            share = lane.buckets.get("share")
            if share is not None:
                share.set_balance(share.balance(now_us) // (1 + len(created)), now_us)
                for part in created:  # Fitting gives each a bucket of its own, with this balance.
                    part.lanes[access].buckets["share"] = share
        return [partition, *created]

    def borrow(self, read_units_per_s: float, now_us: int) -> None:
        """Makes each write unit also need one of a table's read units, from `BORROWED`."""
        self.borrowed_units_per_s = read_units_per_s
        self._fit_buckets(now_us)

    def _fit_buckets(self, now_us: int, new: Iterable[Partition] | None = None) -> None:
        """Makes the buckets that the capacity calls for. One that existed keeps its balance.

        If only some partitions are `new`, the others are refitted only if they need it.
        """
        before = [lane.buckets for lane in self.lanes.values()]
        for access, lane in self.lanes.items():
            _refit(lane, self._shared_buckets(access, now_us), now_us)
        same = before == [lane.buckets for lane in self.lanes.values()]
        if new is None or not same or not self.settings.adaptive_enabled:
            new = self.partitions
        self.changed.update(self.partitions)
        self._fit_partitions(new, now_us)

    def _fit_partitions(self, partitions: Iterable[Partition], now_us: int) -> None:
        for partition in partitions:
            self._own_buckets.clear()
            self.changed.add(partition)
            for access, lane in partition.lanes.items():
                _refit(lane, self._partition_buckets(access, now_us), now_us)
                if self.settings.enforced:
                    shared = self.shared_limits(access)
                    lane.consistent_limits = (*shared, *lane.buckets.values())
                    leader = lane.buckets.get("leader")
                    lane.limits = tuple(b for b in lane.consistent_limits if b is not leader)

    def _shared_buckets(self, access: Access, now_us: int) -> dict[str, Bucket]:
        allowance, settings = self.throughput.of(access), self.settings
        buckets = {}
        if allowance.provisioned is None:
            if allowance.maximum is not None:  # Documented: burst lets traffic pass it too.
                buckets["maximum"] = self._burst(Cause.MAX_ON_DEMAND, allowance.maximum, now_us)
            quota = settings.quota_table_units * settings.limits_scale
            buckets["quota"] = Bucket(Cause.ACCOUNT, quota)
        elif settings.adaptive_enabled:
            buckets["provisioned"] = self._burst(Cause.PROVISIONED, allowance.provisioned, now_us)
        if access == WRITE and self.borrowed_units_per_s is not None:
            kept = self.lanes[WRITE].buckets.get(BORROWED)
            fitted = self._burst(Cause.PROVISIONED, self.borrowed_units_per_s, now_us)
            # The table holds on to this bucket, so it is replaced only when the table asks.
            buckets[BORROWED] = kept if kept and kept.rate == fitted.rate else fitted
        return buckets

    def _partition_buckets(self, access: Access, now_us: int) -> dict[str, Bucket]:
        units, settings = self.throughput.of(access).provisioned, self.settings
        buckets = {}
        if units is not None and not settings.adaptive_enabled:
            buckets["share"] = self._burst(Cause.PROVISIONED, units / len(self.partitions), now_us)
        if access == READ:
            # Consistent reads all go to the leader; the others have its replicas too.
            buckets["leader"] = Bucket(Cause.KEY_RANGE, self.partition_cap(READ))
        buckets["cap"] = Bucket(Cause.KEY_RANGE, self.partition_cap(access, consistent=False))
        return buckets

    def _burst(self, cause: Cause, units_per_s: float, now_us: int) -> Bucket:
        bucket = Bucket(cause, units_per_s, self.settings.burst_us)
        if not self.settings.burst_starts_full:
            bucket.set_balance(bucket.rate * SECOND_US, now_us)
        return bucket

    def shared_limits(self, access: Access) -> tuple[Bucket, ...]:
        """The buckets that every request must pass, whichever partition it goes to."""
        return tuple(self.lanes[access].buckets.values()) if self.settings.enforced else ()

    def own_limits(self, partition: Partition, access: Access) -> tuple[Bucket, ...]:
        """The partition's own buckets that a write or a strongly consistent read must pass."""
        return partition.lanes[access].consistent_limits[len(self.lanes[access].buckets) :]

    def own_buckets(self, access: Access, cause: Cause | None = None) -> dict[Bucket, Partition]:
        """The buckets of all its partitions, or those that throttle for one cause."""
        if (found := self._own_buckets.get((access, cause))) is None:
            found = self._own_buckets[access, cause] = {
                bucket: partition
                for partition in self.partitions
                for bucket in partition.lanes[access].buckets.values()
                if cause in (None, bucket.cause)
            }
        return found

    def partition_cap(self, access: Access, consistent: bool = True) -> float:
        """The most units a second that one partition serves, whatever the capacity."""
        replicas = self.settings.partition_read_factor if access == READ and not consistent else 1
        return self._caps[access] * replicas

    def partition_limit(self, access: Access, consistent: bool) -> float:
        """The units a second that one partition serves, and so one key that cannot be split.

        That is its cap, or its even share of the capacity if adaptive capacity is off.
        """
        buckets = next(iter(self.partitions)).lanes[access].buckets
        return min(b.units_per_s for name, b in buckets.items() if consistent or name != "leader")

    def capacity(self, access: Access) -> float:
        """Units a second. On demand, what its partitions, its maximum and the quota allow."""
        provisioned = self.throughput.of(access).provisioned
        if provisioned is not None:
            return provisioned
        most = len(self.partitions) * self._caps[access]
        for bucket in self.lanes[access].buckets.values():
            if bucket.cause is not Cause.PROVISIONED:
                most = min(most, bucket.units_per_s)
        return most


def _refit(lane: Lane, buckets: dict[str, Bucket], now_us: int) -> None:
    for name in buckets.keys() & lane.buckets.keys():
        old, new = lane.buckets[name], buckets[name]
        balance = old.balance(now_us)
        if name in ("share", BORROWED):  # The parts of a split, or the table, hold the old one.
            new.used = old.used
        else:
            old.rate, old.depth = new.rate, new.depth
            new = buckets[name] = old
        new.set_balance(balance, now_us)
    lane.buckets = buckets
