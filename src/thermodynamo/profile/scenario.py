"""A recording as a scenario, for `--scale`, `simulate` and `plan`."""

from collections import defaultdict

import yaml
from msgspec.structs import replace

from thermodynamo.capacity.access import READ
from thermodynamo.capacity.description import TableDescription
from thermodynamo.check.key_values import value_weights
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.operations import most_item_bytes
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import (
    Increasing,
    Operation,
    Scenario,
    Traffic,
    Unique,
    ValueSpec,
    Weights,
    Zipf,
)
from thermodynamo.profile.assumptions import KeyAssumption
from thermodynamo.profile.bottlenecks import units_by_resource
from thermodynamo.profile.load import PatternLoad, RecordedLoad
from thermodynamo.profile.queries import unsplit_share
from thermodynamo.quantities.durations import MINUTE_US

STAMP = "# From `thermodynamo profile`."
_HEADING = f"""\
{STAMP} Each traffic is an access pattern, with its recorded units.
# Its `values` are what was assumed of its keys. The tables start empty.
"""
_DURATION_US = 120 * MINUTE_US
_MANY = 1_000_000  # The values of a key that stands for many.


def scenario_file(load: RecordedLoad, scale: float) -> tuple[ScenarioFile, Scenario]:
    """The file that `--emit-scenario` writes, which fixes patch, and the scenario that it gives."""
    document = scenario_document(_scenario(load, scale))
    text = _HEADING + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    file = ScenarioFile(load.traffic.path, text.encode(), document, {})
    try:
        return file, file.read({})
    except ThermodynamoError as error:
        cause = str(error).removeprefix(f"{file.path}:").partition(" ")[2]
        raise ThermodynamoError(f"{file.path} cannot be made a scenario. {cause}") from None


def _scenario(load: RecordedLoad, scale: float) -> Scenario:
    by_table: dict[str, list[Traffic]] = defaultdict(list)
    for it, table in load.running():
        by_table[table.name].append(_traffic(it, table, load, scale))
    if not by_table:
        raise ThermodynamoError(f"{load.traffic.path} has no calls to make a scenario of.")
    return Scenario(
        name=load.traffic.path.stem,
        duration_us=_DURATION_US,
        settings=load.settings,
        tables={name: load.traffic.tables[name] for name in by_table},
        traffic={each.name: each for streams in by_table.values() for each in _few_enough(streams)},
    )


def _traffic(it: PatternLoad, table: TableDescription, load: RecordedLoad, scale: float) -> Traffic:
    """Its rate is of items or pages. A batch or a transaction is played item by item."""
    pattern, asked = it.pattern, it.pattern.id
    operation: Operation = "update" if asked.kind == "check" else asked.kind
    rate = float(f"{pattern.actions * it.per_s * scale:.6g}")
    units = {n: each / pattern.actions for n, each in units_by_resource(it, table).items()}
    size_bytes = (
        pattern.read_bytes if pattern.access == READ else pattern.written_bytes
    ) / pattern.actions
    indexes = [asked.index] if pattern.access == READ else [None, *pattern.index_units]
    keys = [table.key_names(each) for each in indexes if each is None or each in table.indexes]
    # Keys that never repeat are quicker to play, but each write to one adds an item.
    is_new = pattern.access == READ or 2 * pattern.new_items > pattern.actions
    values = {name: _values(it.keys[name], is_new) for k in keys for name in k if name in it.keys}
    if operation == "query" and len(keys[0]) > 1:
        share = unsplit_share(it, load)
        values[keys[0][1]] = Zipf(round(1 / share)) if share else Unique()
    for partition, *sort in keys:
        is_dated = any(each.growth == "dated" for each in it.keys.get(partition, ()))
        if (
            pattern.access != READ
            and sort
            and is_dated
            and values.get(sort[0]) in (Unique(), Zipf(_MANY))
        ):
            values[sort[0]] = Increasing()  # No split outlasts the date.
    return Traffic(
        name=it.name,
        table=asked.table,
        operation=operation,
        index=asked.index,
        consistent=pattern.is_consistent,
        item_bytes=max(1, min(most_item_bytes(operation), round(size_bytes))),
        values=values,
        units=units,
        rate=Rate.steps([(0, rate)]),
    )


def _values(assumed: list[KeyAssumption], is_new: bool) -> ValueSpec:
    main = max(assumed, key=lambda each: each.weight)
    if main.count:
        return Zipf(main.count)
    if main.growth == "rising":
        return Increasing()
    shares = {text: share * each.weight for each in assumed for text, share in each.shares.items()}
    if not shares:
        return Unique() if is_new else Zipf(_MANY)
    return value_weights(shares, _MANY)


def _few_enough(streams: list[Traffic]) -> list[Traffic]:
    """One table's streams. Past a scenario's limit, those that can least heat a key are joined."""
    if len(streams) <= limits.SOURCES_OF_A_TABLE:
        return streams
    ranked = sorted(streams, key=lambda each: -_hottest_units_per_s(each))
    kept = limits.SOURCES_OF_A_TABLE - len({(e.operation, e.index) for e in streams})
    alike: dict[tuple[str, str | None], list[Traffic]] = defaultdict(list)
    for each in ranked[kept:]:
        alike[each.operation, each.index].append(each)
    return ranked[:kept] + [_joined(each) for each in alike.values()]


def _hottest_units_per_s(stream: Traffic) -> float:
    shares = (each.shares[0][1] for each in stream.values.values() if isinstance(each, Weights))
    per_s = stream.rate.constant_at(0) or 0
    return per_s * sum((stream.units or {}).values()) * max(shares, default=0)


def _joined(streams: list[Traffic]) -> Traffic:
    """Streams of one operation as one, with all their units, spread over many keys."""
    rates = [each.rate.constant_at(0) or 0 for each in streams]
    units: dict[str | None, float] = defaultdict(float)
    for stream, rate in zip(streams, rates, strict=True):
        for index, each in (stream.units or {}).items():
            units[index] += each * rate / sum(rates)
    return replace(
        streams[0],
        name=f"{streams[0].name}.and-others",
        values={name: Zipf(_MANY) for each in streams for name in each.values},
        units=dict(units),
        rate=Rate.steps([(0, sum(rates))]),
    )
