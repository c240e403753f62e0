"""Changes to an application that make it ask less of a table: a cache, smaller items, and so on."""

from itertools import pairwise
from math import ceil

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
    """Sends the same items at a steady rate: this one, or the lowest that ends within the run."""

    source: str
    per_second: float

    def apply(self, scenario: Scenario) -> Scenario:
        traffic = scenario.traffic[self.source]
        items = traffic.total_items or traffic.items_between(0, scenario.duration_us)
        left_s = (scenario.duration_us - traffic.start_us) // SECOND_US
        seconds = max(1, min(ceil(items / self.per_second), left_s))
        rate = Rate.steps([(0, float(f"{items / seconds:.12g}"))])
        end_us = traffic.end_us if traffic.total_items else traffic.start_us + seconds * SECOND_US
        return _with_traffic(scenario, replace(traffic, rate=rate, end_us=end_us))


class Retry(ScenarioChange, frozen=True):
    """Has a stream of traffic retry as an SDK does, and resend what a batch leaves unprocessed."""

    source: str

    def apply(self, scenario: Scenario) -> Scenario:
        traffic = scenario.traffic[self.source]
        retries = "boto3" if traffic.retries == "none" else traffic.retries
        resends = traffic.resends or traffic.operation.startswith("batch")
        return _with_traffic(scenario, replace(traffic, retries=retries, resends=resends))


def is_load(source: Source, scenario: Scenario) -> bool:
    """Whether it is a job that ends within the run, which no customer is waiting for."""
    if not isinstance(source, Traffic):
        return False
    end_us = scenario.duration_us
    ends = not source.items_between(end_us - SECOND_US, end_us)
    return bool(source.total_items) or (ends and source.operation in ("batch-write", "put", "scan"))
