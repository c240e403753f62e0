"""Changes to what an application sends: its keys, its reads, its pace and its functions."""

from collections import defaultdict
from typing import Any, TypeVar

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.units import read_units
from thermodynamo.fixes.change import ScenarioChange, acted
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.scenario import (
    READS,
    ObservedKeys,
    ObservedRange,
    Repeating,
    Runs,
    Scenario,
    Source,
    Stop,
    Traffic,
    Unique,
    ValueSpec,
    Zipf,
)
from thermodynamo.items.key_bytes import HASH_BYTES, hashed
from thermodynamo.quantities.durations import parse_duration_us

_S = TypeVar("_S", bound=Source)
_RARE = 1e-4  # Keys that each have less of their traffic than this need no shards.


class _SourceChange(ScenarioChange, frozen=True):
    """A change to each of a table's streams of traffic and functions."""

    def _edit(self, source: _S, scenario: Scenario) -> _S:
        raise NotImplementedError

    def apply(self, scenario: Scenario) -> Scenario:
        def edited(sources: dict[str, _S]) -> dict[str, _S]:
            return {
                name: self._edit(each, scenario) if each.table == self.table else each
                for name, each in sources.items()
            }

        return replace(
            scenario, traffic=edited(scenario.traffic), functions=edited(scenario.functions)
        )


class _KeyChange(_SourceChange, frozen=True):
    """A change to the values of the partition key of the table, or of the index."""

    def _values(self, attribute: str, spec: ValueSpec) -> ValueSpec:
        raise NotImplementedError

    def _edit(self, source: _S, scenario: Scenario) -> _S:
        attribute = scenario.tables[self.table].key_names(self.index)[0]
        if attribute not in source.values:
            return source
        spec = self._values(attribute, source.values[attribute])
        return replace(source, values=source.values | {attribute: spec})


class ShardKey(_KeyChange, frozen=True):
    """Spreads each value of the partition key over this many shards, which reads must gather."""

    shards: int

    def _edit(self, source: _S, scenario: Scenario) -> _S:
        sharded = super()._edit(source, scenario)
        attribute = scenario.tables[self.table].key_names(self.index)[0]
        was, now = (each.values.get(attribute) for each in (source, sharded))
        if was == now or not (isinstance(was, Repeating) and isinstance(sharded, Traffic)):
            return sharded
        if not gathers(source, scenario.tables[self.table], attribute):
            return sharded
        return replace(sharded, rate=sharded.rate.times(self.shards / was.shards))

    def _values(self, attribute: str, spec: ValueSpec) -> ValueSpec:
        pool = pool_of(attribute, replace(spec, shards=1)) if isinstance(spec, Repeating) else None
        if not isinstance(spec, Repeating) or (pool and pool.named[0][1] < _RARE):
            return spec
        return replace(spec, shards=max(spec.shards, self.shards))

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        """Shards a live table's hottest keys, as if at worst they all hashed to one partition."""
        resource, traffic = model.governors[self.index].resource, dict(scenario.traffic)
        table = scenario.tables[self.table]
        for name, each in traffic.items():
            if keys := each.observed.get(self.index):
                gathered = gathers(each, table, table.key_names(self.index)[0])
                ranges = self._sharded(keys, resource, 1 if gathered else 1 / self.shards)
                requests = sum(one.share for one in ranges)
                keys = ObservedKeys(tuple(replace(r, share=r.share / requests) for r in ranges))
                rate = each.rate.times(requests) if gathered else each.rate
                traffic[name] = replace(
                    each, rate=rate, observed=each.observed | {self.index: keys}
                )
        return self.apply(replace(scenario, traffic=traffic)), model

    def _sharded(self, keys: ObservedKeys, resource: Resource, part: float) -> list[ObservedRange]:
        """The ranges with the hottest keys sharded. Each shard gets `part` of its key's share."""
        shares: dict[bytes, float] = defaultdict(float)
        for each in keys.ranges:
            if each.collection:
                shares[each.collection] += each.share
        ranges: list[ObservedRange] = []
        for each in keys.ranges:
            key = each.collection
            if key is None or shares[key] <= max(shares.values()) / self.shards:
                ranges.append(each)
                continue
            for shard in self._shards_of(key, resource):
                low, high = (shard + end[len(key) :] for end in (each.low, each.high))
                ranges.append(ObservedRange(low, high, each.share * part, shard, each.rising))
        return ranges

    def _shards_of(self, key: bytes, resource: Resource) -> list[bytes]:
        """Hashed keys in the widest partition. If splits are off, wherever they happen to hash."""
        partitions, shards = resource.partitions, []
        low, high = max(
            (
                (_hash_of(each.start), _hash_of(partitions.stop(each) or b"\xff" * HASH_BYTES))
                for each in partitions
            ),
            # Of equals, one that is not hot already.
            key=lambda ends: ((ends[1] - ends[0] + 9) >> 8, not ends[0] <= _hash_of(key) < ends[1]),
        )
        for number in range(self.shards):
            shard = hashed(b"%b#%d" % (key[HASH_BYTES:], number))
            if resource.settings.split_enabled:
                place = low + _hash_of(shard) % (high - low)
                shard = place.to_bytes(HASH_BYTES) + shard[HASH_BYTES:]
            shards.append(shard)
        return shards

    def members(self) -> dict[str, object]:
        return {"shards": self.shards}


def gathers(source: Source, table: TableDescription, attribute: str) -> bool:
    """Whether each of its reads would have to ask every shard, if `attribute` were sharded.

    A query must. So must a get, unless its sort keys vary, so that the shard can follow from them.
    """
    if source.operation not in READS - {"scan"}:
        return False
    partition, *sort = table.key_names(source.index)
    if partition != attribute or source.operation == "query" or not sort:
        return partition == attribute
    spec = source.values.get(sort[0])
    return isinstance(spec, Zipf) and spec.count == 1


def _hash_of(key: bytes) -> int:
    return int.from_bytes(key[:HASH_BYTES])


class Shuffle(_KeyChange, frozen=True):
    """Sends items that were sorted by the partition key in random order."""

    def _values(self, attribute: str, spec: ValueSpec) -> ValueSpec:
        return Unique() if isinstance(spec, Runs) else spec


class ReadEventually(_SourceChange, frozen=True):
    """Stops asking for strongly consistent reads."""

    def _edit(self, source: _S, scenario: Scenario) -> _S:
        if not source.consistent:
            return source
        if isinstance(source, Traffic) and source.units:
            part = read_units(1, consistent=False) / read_units(1, consistent=True)
            units = {index: each * part for index, each in source.units.items()}
            return replace(source, consistent=False, units=units)
        return replace(source, consistent=False)


class ScaleTraffic(_SourceChange, frozen=True):
    """Multiplies the rate of each stream of traffic that makes one of these operations."""

    operations: frozenset[str]
    factor: float

    def _edit(self, source: _S, scenario: Scenario) -> _S:
        if not (isinstance(source, Traffic) and source.operation in self.operations):
            return source
        return replace(source, rate=source.rate.times(self.factor))


class StopWrites(ScenarioChange, frozen=True):
    """Stops every write to the table at time 0."""

    def apply(self, scenario: Scenario) -> Scenario:
        sources = (each for each in scenario.sources.values() if each.table == self.table)
        return acted(scenario, *(Stop(0, s.name) for s in sources if s.operation not in READS))


class ConfigureFunction(ScenarioChange, frozen=True):
    """Changes a function's settings, which are given by their keys in a scenario file."""

    function: str
    settings: dict[str, Any]

    def apply(self, scenario: Scenario) -> Scenario:
        function, model = scenario.functions[self.function], scenario.settings
        for key, value in self.settings.items():
            match key:
                case "recursion_limit":
                    model = replace(model, lambda_recursion_limit=None)
                case "on_error":
                    function = replace(function, raises=value == "raise")
                case "invoke_next":
                    function = replace(function, invokes_first=value == "before-writes")
                case "timeout":
                    function = replace(function, timeout_us=parse_duration_us(value))
                case _:
                    function = replace(function, **{key: value})
        functions = scenario.functions | {self.function: function}
        return replace(scenario, functions=functions, settings=model)

    def members(self) -> dict[str, object]:
        return self.settings
