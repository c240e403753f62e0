"""The capacity of a table or a global index. What a scenario gives overrides a template's."""

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, WRITE, Access
from thermodynamo.capacity.description import (
    IN_SUSPENDED,
    OUT_SUSPENDED,
    ResourceDescription,
    Scaling,
)
from thermodynamo.capacity.partitions.partition_map import WRITE_CAP_UNITS
from thermodynamo.capacity.settings import Settings
from thermodynamo.files.scenarios.scheduled import with_scheduled
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import SECOND_US

CAPACITY_KEYS = ("read", "write", "partitions", "warm", "prewarm")
_SCALING_KEYS = ("scale_out", "scale_in", "scale_out_cooldown", "scale_in_cooldown")
_MOST_UNITS = 2**31 - 1  # What the API takes, for a cooldown's seconds too.


def read_capacity(
    node: YamlNode, settings: Settings, *more_keys: str, before: Scaling | None = None
) -> int | Scaling:
    """Provisioned units, or auto scaling, in which the caller reads any `more_keys` itself.

    Auto scaling keeps whatever it does not give from the scaling that there was `before`.
    """

    def units(node: YamlNode) -> int:
        return node.whole(1, settings.quota_table_units, "quota.table_units")

    def seconds(node: YamlNode) -> int | None:
        return node.duration_us(0, _MOST_UNITS * SECOND_US) // SECOND_US

    if not node.is_mapping:
        return units(node)
    fields = node.fields("min", "max", "target", *_SCALING_KEYS, "scheduled", *more_keys)
    scaling = before or Scaling(units(fields["min"]), fields["max"].whole(1, _MOST_UNITS), 70.0)
    minimum = fields.read("min", units, scaling.minimum)
    maximum = fields.read("max", lambda each: each.whole(1, _MOST_UNITS), scaling.maximum)
    if minimum > maximum and "max" in fields:
        raise fields["max"].must_be(f"at least min, which is {minimum:,}")
    if minimum > maximum:
        raise fields["min"].must_be(f"at most max, which is {maximum:,}")
    suspended, disable_in = set(scaling.suspended), scaling.disable_in
    if "scale_out" in fields:
        suspended.discard(OUT_SUSPENDED)
        suspended.update([] if fields["scale_out"].switch() else [OUT_SUSPENDED])
    if "scale_in" in fields:
        suspended.discard(IN_SUSPENDED)
        disable_in = not fields["scale_in"].switch()
    scaling = replace(
        scaling,
        minimum=minimum,
        maximum=maximum,
        target_percent=fields.read(
            "target", lambda each: each.number(20, 90, "%"), scaling.target_percent
        ),
        out_cooldown_s=fields.read("scale_out_cooldown", seconds, scaling.out_cooldown_s),
        in_cooldown_s=fields.read("scale_in_cooldown", seconds, scaling.in_cooldown_s),
        disable_in=disable_in,
        suspended=frozenset(suspended),
    )
    return with_scheduled(scaling, fields.get("scheduled"), settings)


def is_maximum(node: YamlNode) -> bool:
    """Whether a `read` or a `write` is an on-demand maximum."""
    return node.is_mapping and "max_on_demand" in node.entries()


def read_maximum(node: YamlNode) -> int | None:
    """An on-demand maximum, or None for `none`, which removes one."""
    maximum = node.fields("max_on_demand")["max_on_demand"]
    return None if maximum.text() == "none" else maximum.whole(1, _MOST_UNITS)


def read_warm(node: YamlNode) -> dict[Access, int]:
    fields = node.fields(*ACCESSES)
    return {each: fields[each].whole(1, _MOST_UNITS) for each in ACCESSES if each in fields}


def read_on_demand(node: YamlNode) -> bool:
    """Whether a `billing` is on demand."""
    return node.choice("billing mode", ("on-demand", "provisioned")) == "on-demand"


def provisions(fields: Fields) -> list[YamlNode]:
    """Those of `read` and `write` that give units or auto scaling."""
    return [fields[each] for each in ACCESSES if each in fields and not is_maximum(fields[each])]


def read_resource(
    fields: Fields, before: ResourceDescription, on_demand: bool, settings: Settings
) -> ResourceDescription:
    """The capacity in a billing mode. The caller has checked that on demand gives no units."""
    throughput = before.throughput.in_mode(on_demand)
    scaling = {} if on_demand else dict(before.scaling)
    for access in (each for each in ACCESSES if each in fields):
        node = fields[access]
        if is_maximum(node):
            if not on_demand:
                raise node.mistake(
                    f"{fields.owner.name} needs both `read` and `write`, or neither for on-demand. "
                    "`max_on_demand` goes with `billing: on-demand`."
                )
            throughput = throughput.changed(access, maximum=read_maximum(node))
            continue
        capacity = read_capacity(node, settings, "start", before=scaling.pop(access, None))
        if isinstance(capacity, Scaling):
            scaling[access] = capacity
            capacity = _start(node, capacity, throughput.of(access).provisioned, settings)
        throughput = throughput.changed(access, provisioned=capacity)
    if not on_demand and not all(throughput.of(each).provisioned for each in ACCESSES):
        raise fields.owner.mistake(
            f"{fields.owner.name} needs both `read` and `write`, or neither for on-demand."
        )
    return _with_history(fields, replace(before, throughput=throughput, scaling=scaling))


def _start(node: YamlNode, scaling: Scaling, present: int | None, settings: Settings) -> int:
    """The units that auto scaling starts from: `start`, or the nearest to the present ones."""
    most = min(scaling.maximum, settings.quota_table_units)
    if start := node.entries().get("start"):
        return start.whole(scaling.minimum, most)
    return max(scaling.minimum, min(present or 0, most))


def _with_history(fields: Fields, resource: ResourceDescription) -> ResourceDescription:
    """A table with a history has the partitions of the most capacity that it ever had."""
    throughput, prewarmed = resource.throughput, {}
    if "partitions" in fields:
        least = throughput.cold().warmed().partitions()
        why = f"its capacity calls for {least:,}"
        count = fields["partitions"].whole(least, limits.PARTITIONS, why)
        throughput = throughput.cold().changed(WRITE, warm=count * WRITE_CAP_UNITS)
    for access, units in read_warm(fields.optional("warm")).items():
        least = throughput.of(access).warm if "partitions" in fields else 0
        throughput = throughput.changed(access, warm=max(least, units))
    for access, units in read_warm(fields.optional("prewarm")).items():
        if (added := units - throughput.warmed().of(access).warm) > 0:
            throughput, prewarmed[access] = throughput.changed(access, warm=units), added
    return replace(resource, throughput=throughput, prewarmed=prewarmed)
