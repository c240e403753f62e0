"""Turns a Scenario into the plain data of a scenario file, which `read_scenario` reads back.

A file has no place for the types of key attributes, or for the names of projected ones: keys become
strings, a key of several attributes becomes one, and a projection becomes its size.
"""

from itertools import pairwise
from typing import Any

from msgspec.structs import asdict, fields, replace

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.description import (
    IN_SUSPENDED,
    ResourceDescription,
    Scaling,
    TableDescription,
)
from thermodynamo.capacity.settings import Settings, describe_settings
from thermodynamo.files.scenarios.callers import callers_document, unpaced_rate
from thermodynamo.files.scenarios.consumers import consumer_document
from thermodynamo.files.scenarios.scheduled import scheduled_document
from thermodynamo.files.scenarios.table_options import written_options
from thermodynamo.files.scenarios.tables import ITEM_BYTES
from thermodynamo.forecast.updates import given_capacity
from thermodynamo.forecast.workload import scenario as spec
from thermodynamo.forecast.workload.entries import projected_bytes
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Function, Scenario, Traffic
from thermodynamo.items.definitions import IndexDefinition
from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import date_of, exact_duration
from thermodynamo.quantities.sizes import format_size


def scenario_document(scenario: Scenario) -> Json:
    """The scenario as YAML or JSON would hold it. What has its default value is left out."""
    sections = {
        "start": scenario.dated and _date(scenario.start_us),
        "duration": exact_duration(scenario.duration_us),
        "model": _settings(scenario.settings),
        "prices": {
            n: usd for n, usd in asdict(scenario.prices).items() if n in scenario.prices.given
        },
        "tables": {name: _table(each) for name, each in scenario.tables.items()},
        "traffic": {
            name: _traffic(each, scenario.settings) for name, each in scenario.traffic.items()
        },
        "functions": {name: _function(each) for name, each in scenario.functions.items()},
        "consumers": {name: consumer_document(each) for name, each in scenario.consumers.items()},
        "actions": [_action(each) for each in scenario.actions],
        "expect": [_expectation(each) for each in scenario.expectations],
    }
    return {key: section for key, section in sections.items() if section}


def _date(time_us: int) -> str:
    return date_of(time_us).isoformat().replace("+00:00", "Z")


def _given(**members: object) -> Json:
    return {key: value for key, value in members.items() if value is not None}


def _settings(settings: Settings) -> Json:
    pairs = zip(
        describe_settings(settings), describe_settings(Settings(real_delays=True)), strict=True
    )
    return {str(own["name"]): own["value"] for own, usual in pairs if own != usual}


def _table(table: TableDescription) -> Json:
    indexes = {name: _index(table, index) for name, index in table.indexes.items()}
    return _given(
        key=list(table.key_names()),
        **_resource(table.resources[None]),
        **_contents(table, None),
        **written_options(table),
        indexes=indexes or None,
    )


def _index(table: TableDescription, index: IndexDefinition) -> Json:
    projection = "keys" if index.projection == "KEYS_ONLY" else None
    if index.projection == "INCLUDE":
        projection = format_size(projected_bytes(table, index))
    capacity = {"local": True} if index.local else _resource(table.resources[index.name])
    key, contents = list(table.key_names(index.name)), _contents(table, index.name)
    return _given(key=key, **capacity, projection=projection, **contents)


def _contents(table: TableDescription, index: str | None) -> Json:
    items, size_bytes = table.contents(index)
    if not (items or table.resources[None].items):
        return {}
    return {"items": items, "size": format_size(min(max(size_bytes, items), items * ITEM_BYTES))}


def _resource(resource: ResourceDescription) -> Json:
    throughput, written, warm = resource.throughput, dict[str, Any](), {}
    for access in ACCESSES:
        allowance, scaling = throughput.of(access), resource.scaling.get(access)
        if units := allowance.provisioned:
            written[access] = _scaling(scaling, units) if scaling else units
        elif allowance.maximum:
            written[access] = {"max_on_demand": allowance.maximum}
        had = allowance.warm - resource.prewarmed.get(access, 0)
        if had > throughput.cold().warmed().of(access).warm:
            warm[access] = had
    prewarm = {access: throughput.of(access).warm for access in resource.prewarmed}
    return _given(**written, warm=warm or None, prewarm=prewarm or None)


def _scaling(scaling: Scaling, start: int | None = None) -> Json:
    target, out_s, in_s = scaling.target_percent, scaling.out_cooldown_s, scaling.in_cooldown_s
    scales_in = target and not scaling.disable_in and IN_SUSPENDED not in scaling.suspended
    return _given(
        min=scaling.minimum,
        max=scaling.maximum,
        target=target and f"{target:g}%",
        start=None if start == scaling.minimum else start,
        scale_out=None if scaling.scales_out else False,
        scale_in=None if scales_in else False,
        scale_out_cooldown=f"{out_s}s" if out_s else None,
        scale_in_cooldown=f"{in_s}s" if in_s else None,
        scheduled=scheduled_document(scaling),
    )


def _unusual(source: Traffic | Function, **keys: tuple[str, Any]) -> Json:
    """Each file key is given with its field's name and a function that spells the value."""
    defaults = {field.name: field.default for field in fields(source)}
    values = asdict(source)
    return {key: spell(values[f]) for key, (f, spell) in keys.items() if values[f] != defaults[f]}


def _source(source: Traffic | Function) -> Json:
    resends_anyway = isinstance(source, Function) or source.total_items is not None
    is_told = source.resends != resends_anyway and source.operation.startswith("batch")
    unprocessed = {"unprocessed": "resend" if source.resends else "drop"} if is_told else {}
    return unprocessed | _unusual(
        source,
        table=("table", str),
        operation=("operation", str),
        index=("index", str),
        consistent=("consistent", bool),
        item_size=("item_bytes", format_size),
        values=("values", lambda values: {name: _value(each) for name, each in values.items()}),
        **{"from": ("start_us", exact_duration)},
        changes=("changes", list),
        per_item=("per_item", list),
        items_per_request=("request_items", int),
        retries=("retries", str),
        timeout=("timeout_us", exact_duration),
    )


def _traffic(traffic: Traffic, settings: Settings) -> Json:
    if traffic.observed:
        raise ValueError("A scenario file has no spelling for keys seen on a live table.")
    written = _source(traffic) | _unusual(
        traffic,
        rate=("rate", _rate),
        until=("end_us", exact_duration),
        units=("units", lambda units: _units(traffic, units)),
    )
    if traffic.rate.file and traffic.rate.file.shifted:  # Then even `from: 0s` matters.
        written["from"] = exact_duration(traffic.start_us)
    if traffic.total_items and traffic.rate.points == unpaced_rate(traffic, settings).points:
        del written["rate"]
    return written | callers_document(traffic)


def _units(traffic: Traffic, units: dict[str | None, float]) -> Json:
    """`table` stands for what a request is sent to, which for a read may be an index."""
    return {
        "table" if name in (None, traffic.index) else str(name): float(f"{each:.6g}")
        for name, each in units.items()
    }


def _function(function: Function) -> Json:
    return _source(function) | _unusual(
        function,
        items=("items", int),
        items_per_invocation=("items_per_invocation", int),
        invoke_next=("invokes_first", lambda _: "before-writes"),
        memory=("memory_bytes", format_size),
        on_error=("raises", lambda _: "stop"),
        async_retries=("async_retries", int),
        concurrency=("concurrency", int),
        max_event_age=("max_event_age_us", exact_duration),
    )


def _value(value: spec.ValueSpec) -> Any:
    match value:
        case spec.Repeating(shards=shards) if shards > 1:
            whole = _value(replace(value, shards=1))
            return ({"uniform": 1} if whole == "constant" else whole) | {"shards": shards}
        case spec.Unique():
            return "unique"
        case spec.Increasing():
            return "increasing"
        case spec.Zipf(1):
            return "constant"
        case spec.Zipf(count, exponent):
            return {"zipf": count, "exponent": exponent} if exponent else {"uniform": count}
        case spec.Runs(length):
            return {"runs": length}
        case spec.Weights(shares):
            return {"weights": {text: _percent(share) for text, share in shares}}
        case spec.ByPartition(shares):
            return {"by_partition": list(map(_percent, shares))}
    raise ValueError(f"A scenario file has no spelling for {type(value).__name__}.")


def _percent(share: float) -> float:
    return float(f"{100 * share:.6g}")


def _rate(rate: Rate) -> object:
    if file := rate.file:
        return dict(file.spelling) | _given(
            times=None if file.times == 1 else float(f"{file.times:.12g}")
        )
    rates = {exact_duration(time_us): f"{per_s:.12g}/s" for time_us, per_s in rate.points}
    sloped = any(a[0] != b[0] and a[1] != b[1] for a, b in pairwise(rate.points))
    if sloped:
        return {"ramp": rates}
    return rates["0s"] if list(rates) == ["0s"] else rates


def _action(action: spec.Action) -> Json:
    at = exact_duration(action.at_us)
    match action:
        case spec.Stop(source=source):
            return {"at": at, "stop": source}
        case spec.IndexDeletion(table=table, index=index):
            return {"at": at, "delete": f"{table}/{index}"}
        case spec.Restore(table=table, to_us=to_us):
            return {"at": at, "restore": table, "to": exact_duration(to_us)}
        case spec.IndexCreation(table=table, index=index):
            values = {name: _value(each) for name, each in action.values.items()}
            return _given(
                at=at, create=f"{table}/{index}", values=values or None, **_units_of(action)
            )
    target = f"{action.table}/{action.index}" if action.index else action.table
    billing = {None: None, True: "on-demand", False: "provisioned"}[action.on_demand]
    indexes = {each.index: _update(each) for each in action.indexes}
    return _given(at=at, update=target, billing=billing, **_update(action), indexes=indexes or None)


def _update(change: spec.Change) -> Json:
    maximums = {access: {"max_on_demand": n or "none"} for access, n in change.maximum.items()}
    return _given(**_units_of(change), **maximums, warm=change.warm or None)


def _units_of(action: spec.Change | spec.IndexCreation) -> Json:
    given = given_capacity(action).items()
    return {access: _scaling(each) if isinstance(each, Scaling) else each for access, each in given}


def _expectation(expectation: spec.Expectation) -> Json:
    times = [exact_duration(t) for t in (expectation.since_us, expectation.at_us) if t is not None]
    return _given(
        value=expectation.path,
        at=times[0] if len(times) == 1 else None,
        between=times if len(times) == 2 else None,
        min=expectation.minimum,
        max=expectation.maximum,
    )
