"""When a queue's last entry is applied, worked out without playing its entries one by one.

That can be done where the order in which its partitions take their turns makes no difference.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from thermodynamo.capacity.bucket import NANO, Bucket, all_ready_us


class EntryBatch(NamedTuple):
    """Consecutive entries of a backlog that have one cost, and were queued together."""

    queued_us: int
    units: int
    entries: int
    spread_us: int = 0  # In a forecast, they came evenly over this long from `queued_us`.


class PartitionQueue(NamedTuple):
    """One partition's queue."""

    buckets: list[Bucket]
    batches: Sequence[EntryBatch]
    units: int


def finish_us(
    shared: list[Bucket], queues: list[PartitionQueue], from_us: int, delay_us: int
) -> int | None:
    """None if only playing it can tell. `queues` are in key order."""
    if len(queues) == 1 or _only_shared_bind(shared, queues, from_us):
        buckets = shared + queues[0].buckets if len(queues) == 1 else shared
        last = max(
            (queue.batches[-1] for queue in reversed(queues)), key=lambda batch: batch.queued_us
        )
        return _paid_us(buckets, sum(queue.units for queue in queues), last, from_us, delay_us)
    if not _only_own_bind(shared, queues, from_us):
        return None
    ends = [
        _paid_us(each.buckets, each.units, each.batches[-1], from_us, delay_us) for each in queues
    ]
    return None if None in ends else max(end or 0 for end in ends)


def _paid_us(
    buckets: list[Bucket], units: int, last: EntryBatch, from_us: int, delay_us: int
) -> int | None:
    """For entries that all pass the same buckets. The last one may overdraw them."""
    first_us = all_ready_us(buckets, from_us)
    if last.queued_us + delay_us > first_us:
        return None
    cost = (units - last.units) * NANO
    return first_us + max(0, *((cost - b.balance(first_us)) // b.rate + 1 for b in buckets))


def _only_shared_bind(shared: list[Bucket], queues: list[PartitionQueue], from_us: int) -> bool:
    """Whether only the limits that all partitions share slow this backlog, and never one
    partition's own. That is so if each of those holds and earns no less than a shared one."""
    if not shared:
        return False
    slowest, first_us = min(shared, key=lambda b: b.rate), all_ready_us(shared, from_us)
    balance = slowest.balance(first_us)
    own = (bucket for queue in queues for bucket in queue.buckets)
    return all(b.rate >= slowest.rate and b.balance(first_us) >= balance for b in own)


def _only_own_bind(shared: list[Bucket], queues: list[PartitionQueue], from_us: int) -> bool:
    """Whether the shared buckets cover all that the partitions could take, at once and after."""
    rate = at_once = 0
    cost = sum(queue.units for queue in queues) * NANO
    for queue in queues:
        slowest = min(queue.buckets, key=lambda b: b.rate)
        rate += slowest.rate
        at_once += slowest.balance(all_ready_us(queue.buckets, from_us)) + slowest.rate
        at_once += max(map(itemgetter(1), queue.batches)) * NANO
    return all(
        b.balance(from_us) > (min(cost, at_once) if b.rate >= rate else cost) for b in shared
    )
