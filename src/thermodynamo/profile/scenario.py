"""A recording as a scenario, for `--scale`, `simulate` and `plan`."""

from collections import Counter, defaultdict
from pathlib import Path

import yaml
from msgspec.structs import replace

from thermodynamo.capacity.access import READ
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.settings import Settings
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


def read_recorded_scenario(
    path: Path, settings: Settings, scale: float = 1
) -> tuple[ScenarioFile, Scenario]:
    """A recording's traffic at `scale` times its rate, as `ScenarioFile.open` gives a file's."""
    return scenario_file(RecordedLoad(path, settings), scale)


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
    streams = [_traffic(it, table, load, scale) for it, table in load.running()]
    if not streams:
        raise ThermodynamoError(f"{load.traffic.path} has no calls to make a scenario of.")
    crowded = Counter(each.table for each in streams)
    alike: dict[str, list[Traffic]] = defaultdict(list)
    for each in streams:
        is_crowded = crowded[each.table] > limits.SOURCES_OF_A_TABLE
        likeness = (each.table, each.operation, each.index, each.consistent, each.values)
        alike[repr(likeness) if is_crowded else each.name].append(each)
    return Scenario(
        name=load.traffic.path.stem,
        duration_us=_DURATION_US,
        settings=load.settings,
        tables={name: _emptied(name, load.traffic.tables[name]) for name in crowded},
        traffic={group[0].name: _joined(group) for group in alike.values()},
    )


def _emptied(name: str, table: TableDescription) -> TableDescription:
    return replace(
        table,
        definition=replace(table.definition, name=name),
        resources={n: replace(each, items=0, size_bytes=0) for n, each in table.resources.items()},
        local_contents={},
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
    is_new = 2 * pattern.new_items > pattern.actions
    values = {name: _values(it.keys[name], is_new) for k in keys for name in k if name in it.keys}
    if operation == "query" and len(keys[0]) > 1:
        share = unsplit_share(it, load)
        values[keys[0][1]] = Zipf(round(1 / share) if share else _MANY)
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


def _joined(streams: list[Traffic]) -> Traffic:
    """Streams that differ only in their rates and units, as one."""
    rates = [each.rate.constant_at(0) or 0 for each in streams]
    units: dict[str | None, float] = defaultdict(float)
    for stream, rate in zip(streams, rates, strict=True):
        for index, each in (stream.units or {}).items():
            units[index] += each * rate / sum(rates)
    return replace(streams[0], units=dict(units), rate=Rate.steps([(0, sum(rates))]))
