"""Tables, their indexes and their capacity."""

import re
from typing import Literal

from msgspec import structs

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS, partitions_for
from thermodynamo.capacity.settings import Settings
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.scenarios.declared import read_declared, table_spec
from thermodynamo.files.scenarios.nodes import Fields, Node
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import Capacity, IndexSpec, Scaling, TableSpec

ITEM_BYTES = 400 * 1024
_NAME = re.compile(r"[a-zA-Z0-9_.-]{3,255}")
_MOST_INDEXES = {"local": 5, "global": 20}


def read_tables(node: Node, settings: Settings) -> dict[str, TableSpec]:
    entries = node.entries()
    if not 1 <= len(entries) <= limits.TABLES:
        raise node.mistake(f"A scenario has 1 to {limits.TABLES} tables, not {len(entries)}.")
    tables: dict[str, TableSpec] = {}
    for name, entry in entries.items():
        tables[name] = _table(entry, settings)
        _check_totals(entry, list(tables.values()), settings)
    return tables


def read_capacity(node: Node, settings: Settings) -> int | Scaling:
    def units(node: Node) -> int:
        return node.whole(1, settings.quota_table_units, "quota.table_units")

    if not node.is_mapping:
        return units(node)
    fields = node.fields("min", "max", "target")
    minimum, maximum = units(fields["min"]), fields["max"].whole(1, 10**9)
    if minimum > maximum:
        raise fields["max"].must_be(f"at least min, which is {minimum:,}")
    target = fields.read("target", lambda each: each.number(20, 90, "%"), 70.0)
    return Scaling(minimum, maximum, target)


def starting_partitions(spec: TableSpec | IndexSpec) -> int:
    return spec.partitions or _least_partitions(spec.read, spec.write)


def _starting_units(capacity: Capacity) -> int:
    return capacity.starting_units if isinstance(capacity, Scaling) else capacity or 0


def _least_partitions(read: Capacity, write: Capacity) -> int:
    if write is None:
        return ON_DEMAND_PARTITIONS
    return partitions_for(_starting_units(read), _starting_units(write))


def _table(node: Node, settings: Settings) -> TableSpec:
    if "from" in node.entries():
        return _declared_table(node, settings)
    fields = node.fields("key", "read", "write", "partitions", "indexes")
    read, write, partitions = _provision(fields, settings)
    table = TableSpec(
        name=_name(node), key=_key(fields["key"]), read=read, write=write, partitions=partitions
    )
    for name, entry in fields.optional("indexes").entries().items():
        index = table.indexes[name] = _index(entry, table, settings)
        kind = "local" if index.local else "global"
        if sum(each.local == index.local for each in table.indexes.values()) > _MOST_INDEXES[kind]:
            raise entry.mistake(f"A table may have at most {_MOST_INDEXES[kind]} {kind} indexes.")
    return table


def _declared_table(node: Node, settings: Settings) -> TableSpec:
    fields = node.fields("from", "table", "vars", "partitions")
    declared = read_declared(fields)
    table = table_spec(declared, _name(node))
    specs: list[TableSpec | IndexSpec] = [table, *table.indexes.values()]
    units = max(_starting_units(getattr(spec, access)) for spec in specs for access in ACCESSES)
    if units > settings.quota_table_units:
        raise fields["from"].mistake(
            f"{declared.name} declares {units:,} units, but quota.table_units is "
            f"{settings.quota_table_units:,}. Raise it under `model`."
        )
    if "partitions" not in fields:
        return table
    least = starting_partitions(table)
    why = f"its capacity calls for {least:,}"
    return structs.replace(
        table, partitions=fields["partitions"].whole(least, limits.PARTITIONS, why)
    )


def _index(node: Node, table: TableSpec, settings: Settings) -> IndexSpec:
    fields = node.fields("key", "read", "write", "partitions", "projection", "local")
    key, local = _key(fields["key"]), fields.read("local", Node.switch, False)
    if local:
        _check_local(fields, key, table)
    read, write, partitions = _provision(fields, settings)
    if not local and write is None and table.write is not None:
        raise node.mistake(f"{node.name} needs `read` and `write`, as {table.name} is provisioned.")
    if write is not None and table.write is None:
        raise fields["read"].mistake(
            f"{node.name} can't have `read` and `write`, as {table.name} is on demand."
        )
    return IndexSpec(
        name=_name(node),
        key=key,
        read=read,
        write=write,
        partitions=partitions,
        projection=_projection(fields["projection"]) if "projection" in fields else "all",
        local=local,
    )


def _projection(node: Node) -> Literal["all", "keys"] | int:
    text = node.text()
    if text[0].isdigit():
        return node.size_bytes(1, ITEM_BYTES)
    if text not in ("all", "keys"):
        raise node.mistake(unknown("projection", text, ("all", "keys", "a size such as 200B")))
    return "all" if text == "all" else "keys"


def _check_local(fields: Fields, key: tuple[str, ...], table: TableSpec) -> None:
    if len(table.key) == 1:
        raise fields["local"].mistake(f"A local index needs {table.name} to have a sort key.")
    if len(key) == 1 or key[0] != table.key[0]:
        raise fields["key"].mistake(
            f"A local index's key is its table's partition key, {table.key[0]}, and a sort key."
        )
    for name in ("read", "write", "partitions"):
        if name in fields:
            raise fields[name].mistake(f"A local index uses its table's capacity; remove `{name}`.")


def _name(node: Node) -> str:
    if not _NAME.fullmatch(node.name):
        raise node.mistake(
            f"DynamoDB would refuse the name {quoted(node.name)}. "
            "Use 3 to 255 letters, digits, `_`, `.` or `-`."
        )
    return node.name


def _key(node: Node) -> tuple[str, ...]:
    if not node.is_list:
        raise node.must_be("a list such as [id] or [customer, order_id]")
    key = tuple(each.text() for each in node.items())
    if len(key) not in (1, 2) or len(set(key)) != len(key):
        raise node.mistake("A key is a partition key, then perhaps a different sort key.")
    if any(len(name.encode()) > 255 for name in key):
        raise node.mistake("A key attribute's name may be at most 255 bytes.")
    return key


def _provision(fields: Fields, settings: Settings) -> tuple[Capacity, Capacity, int | None]:
    if ("read" in fields) != ("write" in fields):
        raise fields.owner.mistake(
            f"{fields.owner.name} needs both `read` and `write`, or neither for on-demand."
        )
    read, write = (
        read_capacity(fields[access], settings) if access in fields else None for access in ACCESSES
    )
    if "partitions" not in fields:
        return read, write, None
    least = _least_partitions(read, write)
    why = f"its capacity calls for {least:,}"
    return read, write, fields["partitions"].whole(least, limits.PARTITIONS, why)


def _check_totals(node: Node, tables: list[TableSpec], settings: Settings) -> None:
    indexes = [each for table in tables for each in table.indexes.values() if not each.local]
    specs: list[TableSpec | IndexSpec] = [*tables, *indexes]
    if sum(map(starting_partitions, specs)) > limits.PARTITIONS:
        raise node.mistake(f"A scenario may start with at most {limits.PARTITIONS:,} partitions.")
    for access in ACCESSES:
        units = sum(_starting_units(getattr(spec, access)) for spec in specs)
        if units > settings.quota_account_units:
            raise node.mistake(
                f"The tables and indexes have {units:,} {access} units in all, but "
                f"quota.account_units is {settings.quota_account_units:,}. Raise it under `model`."
            )
