"""Tables, their indexes and their capacity."""

import re

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.capacity.description import (
    OUT_SUSPENDED,
    ResourceDescription,
    Scaling,
    TableDescription,
)
from thermodynamo.capacity.partitions.partition_map import (
    WRITE_CAP_UNITS,
)
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.scenarios.declared import read_declared
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.items.definitions import (
    IndexDefinition,
    KeyAttribute,
    KeySchema,
    ProjectionType,
    TableDefinition,
)
from thermodynamo.quantities.durations import SECOND_US

ITEM_BYTES = 400 * 1024
_NAME = re.compile(r"[a-zA-Z0-9_.-]{3,255}")
_MOST_INDEXES = {"local": 5, "global": 20}
_CAPACITY_KEYS = ("read", "write", "partitions", "warm")
_SCALING_KEYS = ("scale_out", "scale_in", "scale_out_cooldown", "scale_in_cooldown")


def read_tables(node: YamlNode, settings: Settings) -> dict[str, TableDescription]:
    entries = node.entries()
    if not 1 <= len(entries) <= limits.TABLES:
        raise node.mistake(f"A scenario has 1 to {limits.TABLES} tables, not {len(entries)}.")
    tables: dict[str, TableDescription] = {}
    for name, entry in entries.items():
        tables[name] = _table(entry, settings)
        _check_totals(entry, list(tables.values()), settings)
    return tables


def read_capacity(node: YamlNode, settings: Settings, *more_keys: str) -> int | Scaling:
    """Provisioned units, or auto scaling, in which the caller reads any `more_keys` itself."""

    def units(node: YamlNode) -> int:
        return node.whole(1, settings.quota_table_units, "quota.table_units")

    def seconds(node: YamlNode) -> int | None:
        return node.duration_us() // SECOND_US

    if not node.is_mapping:
        return units(node)
    fields = node.fields("min", "max", "target", *_SCALING_KEYS, *more_keys)
    minimum, maximum = units(fields["min"]), fields["max"].whole(1, 10**9)
    if minimum > maximum:
        raise fields["max"].must_be(f"at least min, which is {minimum:,}")
    return Scaling(
        minimum,
        maximum,
        fields.read("target", lambda each: each.number(20, 90, "%"), 70.0),
        out_cooldown_s=fields.read("scale_out_cooldown", seconds, None),
        in_cooldown_s=fields.read("scale_in_cooldown", seconds, None),
        disable_in=not fields.read("scale_in", YamlNode.switch, True),
        suspended=frozenset(
            [] if fields.read("scale_out", YamlNode.switch, True) else [OUT_SUSPENDED]
        ),
    )


def starting_partitions(resource: ResourceDescription) -> int:
    return resource.throughput.warmed().partitions()


def _table(node: YamlNode, settings: Settings) -> TableDescription:
    if "from" in node.entries():
        return _declared_table(node, settings)
    fields = node.fields("key", *_CAPACITY_KEYS, "indexes")
    table = TableDescription(
        resources={None: _resource(fields, settings)},
        definition=TableDefinition(name=_name(node), key=_key(fields["key"])),
    )
    for entry in fields.optional("indexes").entries().values():
        table = _with_index(entry, table, settings)
    return table


def _declared_table(node: YamlNode, settings: Settings) -> TableDescription:
    from thermodynamo.files.describing import describe  # It loads the engine.

    fields = node.fields("from", "table", "vars", "partitions", "warm")
    declared = read_declared(fields)
    table = describe(declared, replace(settings, enforced=False, quota_table_units=10**12))
    throughputs = table.throughputs().values()
    units = max(each.of(access).provisioned or 0 for each in throughputs for access in ACCESSES)
    if units > settings.quota_table_units:
        raise fields["from"].mistake(
            f"{declared.name} declares {units:,} units, but quota.table_units is "
            f"{settings.quota_table_units:,}. Raise it under `model`."
        )
    return replace(
        table,
        definition=replace(table.definition, name=_name(node)),
        resources=table.resources | {None: _with_history(fields, table.resources[None])},
    )


def _with_index(node: YamlNode, table: TableDescription, settings: Settings) -> TableDescription:
    fields = node.fields("key", *_CAPACITY_KEYS, "projection", "local")
    key, local = _key(fields["key"]), fields.read("local", YamlNode.switch, False)
    if local:
        _check_local(fields, key, table)
    resource = _resource(fields, settings)
    if not local and resource.throughput.on_demand and not table.on_demand:
        raise node.mistake(f"{node.name} needs `read` and `write`, as {table.name} is provisioned.")
    if table.on_demand and not resource.throughput.on_demand:
        raise fields["read"].mistake(
            f"{node.name} can't have `read` and `write`, as {table.name} is on demand."
        )
    name = _name(node)
    projection, entry_bytes = (
        _projection(fields["projection"]) if "projection" in fields else ("ALL", 0)
    )
    indexes = (
        *table.definition.indexes,
        IndexDefinition(name=name, key=key, local=local, projection=projection),
    )
    kind = "local" if local else "global"
    if sum(each.local == local for each in indexes) > _MOST_INDEXES[kind]:
        raise node.mistake(f"A table may have at most {_MOST_INDEXES[kind]} {kind} indexes.")
    return replace(
        table,
        definition=replace(table.definition, indexes=indexes),
        resources=table.resources if local else table.resources | {name: resource},
        entry_bytes=table.entry_bytes | ({name: entry_bytes} if entry_bytes else {}),
    )


def _projection(node: YamlNode) -> tuple[ProjectionType, int]:
    """With it comes the size of an entry, or 0 if none is given."""
    text = node.text()
    if text[0].isdigit():
        return "INCLUDE", node.size_bytes(1, ITEM_BYTES)
    if text not in ("all", "keys"):
        raise node.mistake(unknown("projection", text, ("all", "keys", "a size such as 200B")))
    return "ALL" if text == "all" else "KEYS_ONLY", 0


def _check_local(fields: Fields, key: KeySchema, table: TableDescription) -> None:
    if not table.key().sort:
        raise fields["local"].mistake(f"A local index needs {table.name} to have a sort key.")
    if not key.sort or key.partition != table.key().partition:
        raise fields["key"].mistake(
            f"A local index's key is its table's partition key, {table.key_names()[0]}, and a sort "
            "key."
        )
    for name in _CAPACITY_KEYS:
        if name in fields:
            raise fields[name].mistake(f"A local index uses its table's capacity; remove `{name}`.")


def _name(node: YamlNode) -> str:
    if not _NAME.fullmatch(node.name):
        raise node.mistake(
            f"DynamoDB would refuse the name {quoted(node.name)}. "
            "Use 3 to 255 letters, digits, `_`, `.` or `-`."
        )
    return node.name


def _key(node: YamlNode) -> KeySchema:
    if not node.is_list:
        raise node.must_be("a list such as [id] or [customer, order_id]")
    key = tuple(each.text() for each in node.items())
    if len(key) not in (1, 2) or len(set(key)) != len(key):
        raise node.mistake("A key is a partition key, then perhaps a different sort key.")
    if any(len(name.encode()) > 255 for name in key):
        raise node.mistake("A key attribute's name may be at most 255 bytes.")
    partition, *sort = (KeyAttribute(name, "S") for name in key)
    return KeySchema((partition,), tuple(sort))


def _resource(fields: Fields, settings: Settings) -> ResourceDescription:
    throughput, scaling = Throughput(), {}
    for access in (each for each in ACCESSES if each in fields):
        node = fields[access]
        if node.is_mapping and "max_on_demand" in node.entries():
            maximum = node.fields("max_on_demand")["max_on_demand"].whole(1, 10**9)
            throughput = throughput.changed(access, maximum=maximum)
            continue
        capacity = read_capacity(node, settings, "start")
        if isinstance(capacity, Scaling):
            most = min(capacity.maximum, settings.quota_table_units)
            start, scaling[access] = node.entries().get("start"), capacity
            capacity = start.whole(capacity.minimum, most) if start else capacity.minimum
        throughput = throughput.changed(access, provisioned=capacity)
    if (throughput.read.provisioned is None) != throughput.on_demand:
        raise fields.owner.mistake(
            f"{fields.owner.name} needs both `read` and `write`, or neither for on-demand."
        )
    return _with_history(fields, ResourceDescription(throughput, scaling))


def _with_history(fields: Fields, resource: ResourceDescription) -> ResourceDescription:
    """A table with a history has the partitions of the most capacity that it ever had."""
    warm = fields.optional("warm").fields(*ACCESSES)
    for access in (each for each in ACCESSES if each in warm):
        warmed = resource.throughput.changed(access, warm=warm[access].whole(1, 10**9))
        resource = replace(resource, throughput=warmed)
    if "partitions" not in fields:
        return resource
    least = starting_partitions(resource)
    count = fields["partitions"].whole(
        least, limits.PARTITIONS, f"its capacity calls for {least:,}"
    )
    return replace(
        resource, throughput=resource.throughput.changed(WRITE, warm=count * WRITE_CAP_UNITS)
    )


def _check_totals(node: YamlNode, tables: list[TableDescription], settings: Settings) -> None:
    resources = [each for table in tables for each in table.resources.values()]
    if sum(map(starting_partitions, resources)) > limits.PARTITIONS:
        raise node.mistake(f"A scenario may start with at most {limits.PARTITIONS:,} partitions.")
    for access in ACCESSES:
        units = sum(each.throughput.of(access).provisioned or 0 for each in resources)
        if units > settings.quota_account_units:
            raise node.mistake(
                f"The tables and indexes have {units:,} {access} units in all, but "
                f"quota.account_units is {settings.quota_account_units:,}. Raise it under `model`."
            )
