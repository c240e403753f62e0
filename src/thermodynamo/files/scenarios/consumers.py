"""Reads and writes `consumers`: Lambda functions that read a table's stream."""

from typing import Any

from thermodynamo.files.scenarios.sources import checked_name, read_memory, read_start_us
from thermodynamo.files.yaml_fields import YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import Consumer, Scenario
from thermodynamo.quantities.durations import MINUTE_US, exact_duration
from thermodynamo.quantities.sizes import format_size

_KEYS = ("batch_size", "batch_window", "batch_time", "record_time", "parallelization")
_LONGEST_WINDOW_US = 5 * MINUTE_US  # Documented.


def read_consumers(node: YamlNode, scenario: Scenario) -> dict[str, Consumer]:
    entries = node.entries()
    if len(entries) > limits.CONSUMERS:
        raise node.mistake(f"A scenario may have at most {limits.CONSUMERS} consumers.")
    return {name: _consumer(each, scenario) for name, each in entries.items()}


def _consumer(node: YamlNode, scenario: Scenario) -> Consumer:
    fields = node.fields("table", *_KEYS, "memory", "from")
    usual = Consumer(
        name=checked_name(node), table=fields["table"].choice("table", scenario.tables)
    )
    consumer = Consumer(
        name=usual.name,
        table=usual.table,
        batch_size=fields.read(
            "batch_size", lambda n: n.whole(1, limits.STREAM_BATCH), usual.batch_size
        ),
        window_us=fields.read("batch_window", lambda n: n.duration_us(0, _LONGEST_WINDOW_US), 0),
        batch_us=fields.read("batch_time", YamlNode.duration_us, 0),
        record_us=fields.read("record_time", YamlNode.duration_us, 0),
        parallelization=fields.read(
            "parallelization", lambda n: n.whole(1, limits.PARALLELIZATION), 1
        ),
        memory_bytes=fields.read("memory", read_memory, usual.memory_bytes),
        start_us=read_start_us(fields, scenario),
    )
    if not (full_us := consumer.invocation_us(consumer.batch_size)):
        raise node.mistake(
            f"Say how long {node.name} takes, with `batch_time`, `record_time` or both."
        )
    if full_us > limits.INVOCATION_US:
        raise node.mistake(
            f"A full batch would take {exact_duration(full_us)}, and Lambda ends an invocation "
            f"after {exact_duration(limits.INVOCATION_US)}. Lower `batch_size`."
        )
    return consumer


def consumer_document(consumer: Consumer) -> dict[str, Any]:
    """What `read_consumers` reads back, without what has its default value."""

    def spelled(each: Consumer) -> dict[str, Any]:
        return {
            "table": each.table,
            "batch_size": each.batch_size,
            "batch_window": exact_duration(each.window_us),
            "batch_time": exact_duration(each.batch_us),
            "record_time": exact_duration(each.record_us),
            "parallelization": each.parallelization,
            "memory": format_size(each.memory_bytes),
            "from": exact_duration(each.start_us),
        }

    usual = spelled(Consumer(name="", table=""))
    return {key: value for key, value in spelled(consumer).items() if value != usual[key]}
