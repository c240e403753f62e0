"""Which keys several sources have in common, and how often each source draws them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from math import log2
from typing import NamedTuple

from thermodynamo.forecast.workload.key_values import Pool, pool_of
from thermodynamo.forecast.workload.scenario import Repeating, Unique, ValueSpec, Weights, Zipf


class KeyGroup(NamedTuple):
    """Keys that are about as likely as each other, whichever source draws them."""

    size: float  # How many.
    shares: tuple[float, ...]  # Of each source's requests, those that go to any of them.


def key_groups(
    attributes: Sequence[str], sources: Sequence[Mapping[str, ValueSpec]]
) -> list[KeyGroup]:
    """Groups the keys that some sources write by how often each source draws them.

    Values that never repeat are in no group.
    """
    by_attribute = (
        _value_groups(name, [each.get(name, Unique()) for each in sources]) for name in attributes
    )
    return reduce(_pairs, by_attribute)


@lru_cache(maxsize=4096)
def chance_of_same(attribute: str, first: ValueSpec, second: ValueSpec) -> float:
    """The chance that two draws give one value."""
    groups = _value_groups(attribute, [first, second])
    return sum(each.shares[0] * each.shares[1] / each.size for each in groups)


def _value_groups(attribute: str, specs: Sequence[ValueSpec]) -> list[KeyGroup]:
    groups: list[KeyGroup] = []
    # A value in 4 shards is spelled like half of the same value in 8.
    counts = sorted({each.shards for each in specs if isinstance(each, Repeating)})
    for fewer, shards in zip([0, *counts], counts, strict=False):
        having = [
            each
            if isinstance(each, Repeating)
            and each.shards >= shards
            and (each.shards > 1) == (shards > 1)
            else None
            for each in specs
        ]
        added = shards - (fewer if fewer > 1 else 0)
        parts = [added / each.shards if each else 0.0 for each in having]
        pools = [pool_of(attribute, each) if isinstance(each, Zipf) else None for each in having]
        for size, shares in (*_numbered(pools), *_named(having)):
            scaled = tuple(share * part for share, part in zip(shares, parts, strict=True))
            groups.append(KeyGroup(size * added, scaled))
    return _merged(groups)


def _numbered(pools: Sequence[Pool | None]) -> Iterable[KeyGroup]:
    """Groups the values of `uniform` and `zipf` pools. All count from 1, so they share the lowest
    numbers.
    """
    counts = {each.unsharded for each in pools if each}
    doublings = (2**n for n in range(max(counts, default=0).bit_length()))
    edges = sorted({*counts, *doublings})
    for low, high in zip([0, *edges], edges, strict=False):
        shares = tuple(each.share_of_ranks(low, high) if each else 0.0 for each in pools)
        yield KeyGroup(high - low, shares)


def _named(specs: Sequence[Repeating | None]) -> Iterable[KeyGroup]:
    weights = [dict(each.shares) if isinstance(each, Weights) else {} for each in specs]
    for text in dict.fromkeys(text for each in weights for text in each):
        yield KeyGroup(1, tuple(each.get(text, 0.0) for each in weights))


def _pairs(first: list[KeyGroup], second: list[KeyGroup]) -> list[KeyGroup]:
    return _merged(
        KeyGroup(a.size * b.size, tuple(x * y for x, y in zip(a.shares, b.shares, strict=True)))
        for a in first
        for b in second
    )


def _merged(groups: Iterable[KeyGroup]) -> list[KeyGroup]:
    """Joins groups whose keys are as likely to within a factor of two, for every source."""
    alike: dict[tuple[int, ...], list[KeyGroup]] = defaultdict(list)
    for each in groups:
        if any(each.shares):
            levels = (round(log2(max(s / each.size, 2**-64))) if s else 1 for s in each.shares)
            alike[tuple(levels)].append(each)
    return [
        KeyGroup(
            sum(each.size for each in same),
            tuple(map(sum, zip(*(each.shares for each in same), strict=True))),
        )
        for same in alike.values()
    ]
