"""How many partitions, and how many shards of a key, keep every partition within its cap.

Nobody outside AWS knows how DynamoDB hashes a key. So an answer must hold in 95% of the ways that
the keys might fall, and not only in the way that one replay has them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, exp, lgamma, log
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.findings.problems import Problem
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.scenario import Repeating, Scenario, Source

SURE = 0.95
MOST_SHARDS = 2000
_LEVELS = 400  # A partition's load is counted in steps of its cap over this.
_COMMON_KEYS = 200  # Any rarer key is taken to spread evenly.


class PeakDemand(NamedTuple):
    """What is asked of a table or an index at its peak, in partitions' caps."""

    total: float
    keys: Sequence[float]  # Of its busiest partition keys, before any sharding.
    shards: int = 1  # That each key has now.

    def times(self, factor: float) -> "PeakDemand":
        return PeakDemand(self.total * factor, [each * factor for each in self.keys], self.shards)


def sources_of(problem: Problem, scenario: Scenario) -> list[Source]:
    """The traffic and the functions that made the peak of a problem's reads or writes."""
    sources = scenario.sources
    return [sources[name] for name in problem.load.peak_units]


def demand_of(problem: Problem, scenario: Scenario) -> PeakDemand:
    load, table = problem.load, scenario.tables[problem.table]
    attribute = table.key_names(problem.index)[0]
    weights = load.peak_units
    total = load.peak.units_per_s * _reachable(problem, scenario) / (load.partition_cap or 1)
    keys: dict[str, float] = defaultdict(float)
    shards = 1
    for source in sources_of(problem, scenario):
        spec = source.values.get(attribute)
        if not isinstance(spec, Repeating):
            continue
        shards = max(shards, spec.shards)
        pool = pool_of(attribute, replace(spec, shards=1))  # None for keys that come in runs.
        for text, share in pool.named[:_COMMON_KEYS] if pool else [("", 1.0)]:
            keys[text] += total * share * weights[source.name] / (sum(weights.values()) or 1)
    return PeakDemand(total, sorted(keys.values(), reverse=True)[:_COMMON_KEYS], shards)


def _reachable(problem: Problem, scenario: Scenario) -> float:
    """The share of the peak that the quota lets through at all."""
    settings = scenario.settings
    scale = settings.limits_scale if scenario.tables[problem.table].on_demand else 1
    return min(1, settings.quota_table_units * scale / (problem.load.peak.units_per_s or 1))


def chance_within_caps(demand: PeakDemand, partitions: int, shards: int) -> float:
    """At least this share of hashings leave no partition above its cap."""
    if partitions == 1:
        return float(demand.total <= 1)
    levels = Counter(
        ceil(each / shards * _LEVELS - 1e-9) for each in demand.keys if each * _LEVELS >= shards
    )
    counted = sum(each for each in demand.keys if each * _LEVELS >= shards)
    room = int((1 - (demand.total - counted) / partitions) * _LEVELS + 1e-9)
    chances = {0: 1.0} if room >= 0 else {}  # Of each load that one partition could bear.
    for level, keys in levels.items():
        counts = list(_binomial(keys * shards, 1 / partitions, room // level))
        after: dict[int, float] = defaultdict(float)
        for load, chance in chances.items():
            for count, likelihood in counts[: (room - load) // level + 1]:
                after[load + count * level] += chance * likelihood
        chances = after
    return max(0.0, 1 - partitions * (1 - sum(chances.values())))


def _binomial(tries: int, chance: float, most: int) -> Iterator[tuple[int, float]]:
    for count in range(min(tries, most) + 1):
        ways = lgamma(tries + 1) - lgamma(count + 1) - lgamma(tries - count + 1)
        yield count, exp(ways + count * log(chance) + (tries - count) * log(1 - chance))


def fewest_partitions(demand: PeakDemand, least: int, most: int) -> int | None:
    """The fewest partitions from `least` to `most` that hold in 95% of hashings, if any do."""
    counts = _rising(max(least, ceil(demand.total - 1e-9)), max(least, most))
    return next((n for n in counts if chance_within_caps(demand, n, demand.shards) >= SURE), None)


def fewest_shards(demand: PeakDemand, partitions: int, least: int) -> int | None:
    """The fewest shards, from `least`, that hold in 95% of hashings, if any number does."""
    counts = _rising(least, MOST_SHARDS)
    return next((n for n in counts if chance_within_caps(demand, partitions, n) >= SURE), None)


def _rising(first: int, last: int) -> Iterator[int]:
    while first < last:
        yield first
        first += max(1, first // 10)
    if first >= last:
        yield last
