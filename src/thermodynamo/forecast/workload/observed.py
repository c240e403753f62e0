"""Turns the measured traffic of a live table or index into key ranges that a forecast can play."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.forecast.workload.scenario import ObservedKeys, ObservedRange
from thermodynamo.items.key_bytes import HASH_BYTES, after_prefix

_HOT_KEYS = 32
_LEAST_SHARE = 0.01  # Of all the demand, for a partition key to be named.
_LEAST_HITS = 3  # Fewer may be chance.
_IN_ORDER = 0.9  # Sort keys rise, or fall, if this share of them do.
_QUANTILES = 8


def observed_keys(
    resource: Resource, access: Access, demand: Mapping[Partition, float]
) -> ObservedKeys:
    """Where reads or writes fall, given each partition's recent demand in any one unit.

    The demand comes from `partition.lanes[access].demand`, over the time that the caller trusts.
    Within a partition, the hot keys say which partition keys have it, and the partition's traffic
    sample whether each one's sort keys are a single one, random or in order.
    """
    total, partitions = sum(demand.values()), resource.partitions
    hot: dict[Partition, dict[bytes, float]] = defaultdict(dict)
    for key, share in resource.lanes[access].hot_keys.latest(_HOT_KEYS):
        if share >= _LEAST_SHARE:
            holders = [p for p in partitions.between(key, after_prefix(key)) if demand.get(p)]
            weights = [demand[each] * _sampled_share(each, key) for each in holders]
            for holder, weight in zip(holders, weights, strict=True):
                hot[holder][key] = share * weight / sum(weights)
    ranges: list[ObservedRange] = []
    for partition in partitions:
        if not demand.get(partition):
            continue
        start, stop = partition.start, partitions.stop(partition) or b"\xff" * HASH_BYTES
        share, keys = demand[partition] / total, hot[partition]
        named = sum(keys.values())
        # A partition that lies within one partition key has no others.
        scale = share / named if named > share or (named and _one_hash(start, stop)) else 1
        for key, part in keys.items():
            ranges += _within_key(partition, key, part * scale)
        if (rest := share - named * scale) > 1e-9:
            ranges.append(ObservedRange(start, stop, rest))
    return ObservedKeys(tuple(ranges))


def _one_hash(start: bytes, stop: bytes) -> bool:
    return start[:HASH_BYTES] == stop[:HASH_BYTES]


def _sampled_share(partition: Partition, key: bytes) -> float:
    hits = partition.sample.hits
    return (sum(hit.collection == key for hit in hits) + 0.01) / (len(hits) + 0.01)


def _within_key(partition: Partition, key: bytes, share: float) -> Iterator[ObservedRange]:
    """One partition key's demand in one partition, by sort key."""
    spots = [hit.spot for hit in partition.sample.hits if hit.collection == key]
    spots = spots or [max(key, partition.start)]
    counts, each = Counter(spots), share / len(spots)
    rest = [spot for spot in spots if counts[spot] < min(_LEAST_HITS, len(spots))]
    for spot in sorted(counts.keys() - set(rest)):
        yield ObservedRange(spot, spot, each * counts[spot], key)
    rises = [after > before for before, after in pairwise(rest)]
    if len(rises) > _LEAST_HITS and not 1 - _IN_ORDER < sum(rises) / len(rises) < _IN_ORDER:
        yield ObservedRange(rest[-1], rest[-1], each * len(rest), key, rising=True)
    elif rest:
        rest.sort()
        count = max(1, min(_QUANTILES, len(rest) // _LEAST_HITS))
        for low, high in pairwise(rest[(len(rest) - 1) * n // count] for n in range(count + 1)):
            yield ObservedRange(low, high, each * len(rest) / count, key)
