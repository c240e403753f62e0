"""Traffic and functions."""

import re
from typing import get_args

from msgspec import structs

from thermodynamo.capacity.description import TableDescription
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.rates.placing import FILE_KINDS, file_kind, read_file_rate
from thermodynamo.files.scenarios.callers import CALLER_KEYS, read_resends, with_callers
from thermodynamo.files.scenarios.operations import OPERATION_KEYS, most_item_bytes, with_operation
from thermodynamo.files.scenarios.values import read_values
from thermodynamo.files.yaml_fields import Fields, YamlNode, parse_number
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import (
    READS,
    Function,
    Operation,
    Scenario,
    Sdk,
    Source,
    Traffic,
)
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US, SECOND_US, exact_duration

_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,255}")
_MB = 1024**2
_MOST_UNITS = 100_000
UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600}
_SHARED_KEYS = (
    "table",
    "item_size",
    "values",
    "per_item",
    "from",
    "retries",
    "unprocessed",
    "timeout",
)
_TRAFFIC_KEYS = ("operation", "index", "consistent", "rate", "until", "units")
_FUNCTION_KEYS = (
    "items",
    "items_per_invocation",
    "invoke_next",
    "memory",
    "on_error",
    "async_retries",
    "concurrency",
    "max_event_age",
)


def read_traffic(node: YamlNode, scenario: Scenario) -> Traffic:
    fields = node.fields(*_SHARED_KEYS, *_TRAFFIC_KEYS, *OPERATION_KEYS, *CALLER_KEYS)
    source = _source(fields, scenario, fields["operation"].choice("operation", get_args(Operation)))
    end_us = fields.read("until", YamlNode.duration_us, NEVER_US)
    if end_us <= source.start_us:
        raise fields["until"].must_be(f"after `from`, which is {exact_duration(source.start_us)}")
    unpaced = "items" in fields and "rate" not in fields
    traffic = Traffic(
        **structs.asdict(source),
        rate=Rate([]) if unpaced else _rate(fields, scenario),
        end_us=end_us,
        timeout_us=fields["timeout"].duration_us(1000) if "timeout" in fields else None,
        units=_units(fields["units"], source, scenario) if "units" in fields else None,
    )
    return with_callers(traffic, fields, scenario.settings)


def _units(node: YamlNode, source: Source, scenario: Scenario) -> dict[str | None, float]:
    table = scenario.tables[source.table]
    target = source.index if source.index in table.resources else None
    indexes = [] if source.operation in READS else [name for name in table.resources if name]
    fields = node.fields("table", *indexes)
    units = {target: fields["table"].number(0, _MOST_UNITS)}
    if not units[target]:
        raise fields["table"].must_be("above 0")
    return units | {name: fields[name].number(0, _MOST_UNITS) for name in indexes if name in fields}


def read_function(node: YamlNode, scenario: Scenario) -> Function:
    fields = node.fields(*_SHARED_KEYS, *_FUNCTION_KEYS)
    source = _source(fields, scenario, "batch-write")
    items = fields["items"].whole(1, limits.DISTINCT_VALUES)
    share = fields.read("items_per_invocation", lambda n: n.whole(1, limits.DISTINCT_VALUES), items)
    usual = Function(**structs.asdict(source), items=items, items_per_invocation=min(share, items))
    if usual.links > limits.LINKS:
        raise fields["items_per_invocation"].mistake(
            f"That makes a chain of {usual.links:,} invocations; the limit is {limits.LINKS:,}."
        )
    order = fields.read(
        "invoke_next", lambda n: n.choice("order", ("before-writes", "after-writes")), None
    )
    on_error = fields.read("on_error", lambda n: n.choice("on_error", ("raise", "stop")), None)
    return structs.replace(
        usual,
        invokes_first=order == "before-writes",
        raises=on_error != "stop",
        timeout_us=fields.read(
            "timeout", lambda n: n.duration_us(SECOND_US, limits.INVOCATION_US), usual.timeout_us
        ),
        memory_bytes=fields.read("memory", read_memory, usual.memory_bytes),
        async_retries=fields.read("async_retries", lambda n: n.whole(0, 2), usual.async_retries),
        concurrency=fields.read(
            "concurrency", lambda n: n.whole(0, limits.CONCURRENCY), usual.concurrency
        ),
        max_event_age_us=fields.read(
            "max_event_age",
            lambda n: n.duration_us(MINUTE_US, 360 * MINUTE_US),
            usual.max_event_age_us,
        ),
    )


def checked_name(node: YamlNode) -> str:
    name = node.name
    if not _NAME.fullmatch(name):
        raise node.mistake(
            f"The name {quoted(name)} must be at most 255 letters, digits, `_`, `.` or `-`."
        )
    return name


def read_start_us(fields: Fields, scenario: Scenario) -> int:
    start_us = fields.read("from", YamlNode.duration_us, 0)
    if start_us >= scenario.duration_us:
        raise fields["from"].must_be(
            f"before the end, which is {exact_duration(scenario.duration_us)}"
        )
    return start_us


def read_memory(node: YamlNode) -> int:
    return node.size_bytes(128 * _MB, 10240 * _MB)


def _source(fields: Fields, scenario: Scenario, operation: Operation) -> Source:
    name = checked_name(fields.owner)
    table = scenario.tables[fields["table"].choice("table", scenario.tables)]
    index = _index(fields["index"], table, operation) if "index" in fields else None
    consistent = fields.read("consistent", YamlNode.switch, False)
    if consistent and operation not in READS:
        raise fields["consistent"].mistake("Only a get, a query or a scan can be `consistent`.")
    if consistent and index and not table.indexes[index].local:
        raise fields["consistent"].mistake(f"{index} is a global index, so can't be `consistent`.")
    start_us = read_start_us(fields, scenario)
    source = Source(
        name=name,
        table=table.name,
        operation=operation,
        item_bytes=fields.read(
            "item_size", lambda n: n.size_bytes(1, most_item_bytes(operation)), 1024
        ),
        values=read_values(fields, table, operation, index),
        start_us=start_us,
        retries=fields["retries"].choice("SDK", get_args(Sdk)) if "retries" in fields else "none",
        resends=read_resends(fields, operation),
        index=index,
        consistent=consistent,
    )
    return with_operation(source, fields, table)


def _index(node: YamlNode, table: TableDescription, operation: Operation) -> str:
    if operation not in ("query", "scan"):
        raise node.mistake("Only a query or a scan takes `index`.")
    return node.choice("index", table.indexes)


def _rate(traffic: Fields, scenario: Scenario) -> Rate:
    node = traffic["rate"]
    if not node.is_mapping:
        return Rate.steps([(0, _per_second(node))])
    entries = node.entries()
    if kind := file_kind(node):
        return read_file_rate(traffic, kind, scenario)
    if "ramp" in entries:
        return Rate(_points(node.fields("ramp")["ramp"]))
    for name, entry in entries.items():
        if name[0].isalpha():
            raise entry.mistake(unknown("kind of rate", name, ("ramp", *FILE_KINDS)))
    return Rate.steps(_points(node))


def _points(node: YamlNode) -> list[tuple[int, float]]:
    points: dict[int, float] = {}
    for entry in node.entries().values():
        time_us = entry.key.duration_us()
        if time_us in points:
            raise entry.mistake(f"There are two rates for {exact_duration(time_us)}.")
        points[time_us] = _per_second(entry)
    if not points:
        raise node.mistake(f"{node.name} needs times and rates, like {{0s: 100/s, 10m: 500/s}}.")
    return sorted(points.items())


def _per_second(node: YamlNode) -> float:
    expected = f"a rate such as 500/s, from 0/s to {limits.ITEMS_PER_S:,}/s"
    amount, _, unit = node.text(expected).partition("/")
    count, seconds = parse_number(amount.strip()), UNIT_SECONDS.get(unit.strip().lower())
    if count is None or seconds is None or not 0 <= count <= limits.ITEMS_PER_S * seconds:
        raise node.must_be(expected)
    return float(count) / seconds
