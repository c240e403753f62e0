"""Changes to an application that make it ask less of a table: a cache, smaller items, and so on."""

from collections.abc import Callable
from itertools import pairwise
from math import ceil, floor, log10

from msgspec.structs import replace

from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Scenario, Source, Traffic, Weights, Zipf
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.quantities.sizes import format_size

CACHE_S = 1  # How long a cache keeps an answer.


def _with_traffic(scenario: Scenario, *streams: Traffic) -> Scenario:
    return replace(scenario, traffic=scenario.traffic | {each.name: each for each in streams})


def _times(traffic: Traffic, factor: float) -> Traffic:
    items = traffic.total_items and max(1, round(traffic.total_items * factor))
    return replace(traffic, rate=traffic.rate.times(factor), total_items=items)


class CacheReads(ScenarioChange, frozen=True):
    """Puts a shared cache before one stream of reads. Only its misses reach the table."""

    source: str
    per_second: float  # The rate at which the share of misses is reckoned.

    def apply(self, scenario: Scenario) -> Scenario:
        traffic, table = scenario.traffic[self.source], scenario.tables[self.table]
        key = table.key_names(traffic.index)
        names = key if traffic.operation != "query" else key[:1]
        pools = [pool_of(n, traffic.values[n]) if n in traffic.values else None for n in names]
        if not (pools[0] and all(pools)):
            return scenario
        answers = pools[-1].count if pools[-1] and len(pools) > 1 else 1  # To one partition key.

        def misses(share: float) -> float:
            reads = self.per_second * share
            return reads / (1 + reads / answers * CACHE_S)

        pool = pools[0]
        ranks = pairwise(sorted({0, *(min(1 << n, pool.unsharded) for n in range(41))}))
        bands = [
            ((high - low) * pool.count / pool.unsharded, pool.share_of_ranks(low, high))
            for low, high in ranks
        ]
        missed = sum(count * misses(share / count) for count, share in bands)
        # The misses are played as equally busy keys, each as busy as the busiest really is.
        keys = Zipf(max(1, round(missed / misses(pool.named[0][1]))))
        traffic = replace(traffic, values=traffic.values | {key[0]: keys})
        return _with_traffic(scenario, _times(traffic, float(f"{missed / self.per_second:.2g}")))


class SparseIndex(ScenarioChange, frozen=True):
    """Leaves an index's partition key off the items that have one value of it."""

    value: str

    def apply(self, scenario: Scenario) -> Scenario:
        attribute = scenario.tables[self.table].key_names(self.index)[0]
        for traffic in list(scenario.traffic.values()):
            spec = traffic.values.get(attribute)
            if traffic.table != self.table or traffic.index or not isinstance(spec, Weights):
                continue
            if not (share := dict(spec.shares).get(self.value)):
                continue
            values = {name: each for name, each in traffic.values.items() if name != attribute}
            streams = [replace(traffic, values=values)]
            if rest := tuple((t, s / (1 - share)) for t, s in spec.shares if t != self.value):
                kept = replace(traffic, values=values | {attribute: replace(spec, shares=rest)})
                left_out = replace(streams[0], name=f"{traffic.name}-not-in-{self.index}")
                streams = [_times(kept, round(1 - share, 6)), _times(left_out, round(share, 6))]
            scenario = _with_traffic(scenario, *streams)
        return scenario

    def members(self) -> dict[str, object]:
        return {"without": self.value}


class ShrinkItems(ScenarioChange, frozen=True):
    """Makes the items of some traffic and functions no larger than this."""

    sources: tuple[str, ...]
    size_bytes: int

    def apply(self, scenario: Scenario) -> Scenario:
        size = self.size_bytes
        traffic, functions = dict(scenario.traffic), dict(scenario.functions)
        for name in self.sources:
            if name in traffic:
                traffic[name] = replace(traffic[name], item_bytes=size)
            else:
                functions[name] = replace(functions[name], item_bytes=size)
        return replace(scenario, traffic=traffic, functions=functions)

    def members(self) -> dict[str, object]:
        return {"item_size": format_size(self.size_bytes)}


class PaceLoad(ScenarioChange, frozen=True):
    """Sends a load's items at a round rate: this or less, unless it would then outlast the run."""

    source: str
    per_second: float

    def apply(self, scenario: Scenario) -> Scenario:
        traffic = scenario.traffic[self.source]
        items = traffic.total_items or traffic.items_between(0, scenario.duration_us)
        start_us = max(traffic.start_us, traffic.rate.time_of(0))
        least = items / max(1, (scenario.duration_us - start_us) // SECOND_US - 1)
        rate = max(_two_figures(max(least, self.per_second), floor), _two_figures(least, ceil))
        paced = replace(traffic, rate=Rate.steps([(0, rate)]), start_us=start_us)
        if not traffic.total_items:
            paced = replace(paced, end_us=start_us + round(items / rate * SECOND_US))
        return _with_traffic(scenario, paced)


def _two_figures(number: float, rounding: Callable[[float], int]) -> float:
    digits = 1 - floor(log10(number))
    return float(f"{rounding(round(number * 10**digits, 6))}e{-digits}")


class Retry(ScenarioChange, frozen=True):
    """Has a stream of traffic retry as an SDK does, and resend what a batch leaves unprocessed."""

    source: str

    def apply(self, scenario: Scenario) -> Scenario:
        traffic = scenario.traffic[self.source]
        retries = "boto3" if traffic.retries == "none" else traffic.retries
        resends = traffic.resends or traffic.operation.startswith("batch")
        return _with_traffic(scenario, replace(traffic, retries=retries, resends=resends))


def is_load(source: Source, scenario: Scenario) -> bool:
    """Whether its items all exist when it starts and nobody waits for them, so it can be paced.

    That is traffic with `items`, or one steady run of batch writes or scans that ends in the run.
    """
    if not isinstance(source, Traffic):
        return False
    if source.total_items:
        return True
    end_us, rates = scenario.duration_us, [rate for _, rate in source.rate.points if rate]
    ends = not source.items_between(end_us - SECOND_US, end_us)
    is_steady = len(rates) <= 2 and len(set(rates)) == 1
    return ends and is_steady and source.operation in ("batch-write", "scan")
