"""Tables and their indexes: written out, or taken `from` a template with any key overridden."""

import re

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.description import ResourceDescription, TableDescription
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.files.scenarios.capacity import (
    CAPACITY_KEYS,
    provisions,
    read_on_demand,
    read_resource,
)
from thermodynamo.files.scenarios.declared import read_declared
from thermodynamo.files.scenarios.table_options import OPTION_KEYS, with_options
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.entries import projected_bytes
from thermodynamo.items.definitions import (
    IndexDefinition,
    KeyAttribute,
    KeySchema,
    TableDefinition,
)
from thermodynamo.quantities.sizes import rough_size

ITEM_BYTES = 400 * 1024
_USUAL_ITEM_BYTES = 1024
_NAME = re.compile(r"[a-zA-Z0-9_.-]{3,255}")
_MOST_INDEXES = {"local": 5, "global": 20}
_MOST_KEY_PARTS = 4  # The attributes in a global index's partition key, or in its sort key.
_SHARED_KEYS = ("key", *CAPACITY_KEYS, "items", "size")
_NEW = ResourceDescription(Throughput())

_Contents = tuple[int, int]  # Items, and their bytes.


def read_tables(node: YamlNode, settings: Settings) -> dict[str, TableDescription]:
    entries = node.entries()
    if not 1 <= len(entries) <= limits.TABLES:
        raise node.mistake(f"A scenario has 1 to {limits.TABLES} tables, not {len(entries)}.")
    tables: dict[str, TableDescription] = {}
    for name, entry in entries.items():
        tables[name] = _table(entry, settings)
        _check_totals(entry, list(tables.values()), settings)
    return tables


def starting_partitions(resource: ResourceDescription) -> int:
    """Those that its capacity and its history call for, before any splits for its size."""
    return resource.throughput.warmed().partitions()


def _table(node: YamlNode, settings: Settings) -> TableDescription:
    template_keys = ("from", "table", "vars") if "from" in node.entries() else ("from",)
    fields = node.fields(*_SHARED_KEYS, "billing", "indexes", *OPTION_KEYS, *template_keys)
    if "from" in fields:
        before = _declared_table(fields, settings)
    else:
        definition = TableDefinition(name=_name(node), key=_key(fields["key"]))
        before = TableDescription(definition=definition, resources={None: _NEW})
    units = provisions(fields)
    on_demand = fields.read("billing", read_on_demand, before.on_demand and not units)
    if on_demand and units:
        raise units[0].mistake(f"{node.name} is on demand, so it takes no `{units[0].name}` units.")
    items, size_bytes = _contents(fields, before.contents())
    own = read_resource(fields, before.resources[None], on_demand, settings)
    own = replace(own, items=items, size_bytes=size_bytes)
    key = fields.read("key", _key, before.key())
    table = replace(
        before,
        definition=replace(before.definition, key=key, indexes=()),
        resources={None: own},
        local_contents={},
    )
    given = fields.optional("indexes").entries()
    for name in dict.fromkeys([*before.indexes, *given]):
        entry = given.get(name) or node.blank(name)
        if name not in before.indexes or name not in given or not _removes(entry):
            table = _with_index(entry, table, before, settings)
    if "from" in fields:
        _check_quota(fields["from"], table, settings)
    return with_options(fields, table)


def _declared_table(fields: Fields, settings: Settings) -> TableDescription:
    from thermodynamo.files.describing import describe  # It loads the engine.

    declared = read_declared(fields)
    table = describe(declared, replace(settings, enforced=False, quota_table_units=10**12))
    if not table.resources[None].items:  # It is yet to be made, so its capacity is no history.
        for name, each in table.resources.items():
            throughput, asked = each.throughput, declared.description.resources[name].throughput
            for access in ACCESSES:
                throughput = throughput.changed(access, warm=asked.of(access).warm)
            table.resources[name] = replace(each, throughput=throughput)
    return replace(table, definition=replace(table.definition, name=_name(fields.owner)))


def _removes(node: YamlNode) -> bool:
    """Whether an entry of `indexes` is `false`, which leaves out a template's index."""
    return not (node.is_mapping or node.is_blank or node.switch())


def _with_index(
    node: YamlNode, table: TableDescription, before: TableDescription, settings: Settings
) -> TableDescription:
    """Adds an index, which keeps what it does not give from that of its name `before`."""
    fields, name = node.fields(*_SHARED_KEYS, "projection", "local"), node.name
    declared = before.indexes.get(name)
    local = fields.read("local", YamlNode.switch, bool(declared and declared.local))
    most_parts = 1 if local else _MOST_KEY_PARTS
    key = declared.key if declared and "key" not in fields else _key(fields["key"], most_parts)
    index = replace(declared or IndexDefinition(name=_name(node), key=key), key=key, local=local)
    if local:
        _check_local(fields, key, table)
    if "projection" in fields:
        index, entry_bytes = _projected(fields["projection"], index)
        if entry_bytes:
            table = replace(table, entry_bytes=table.entry_bytes | {name: entry_bytes})
    indexes = (*table.definition.indexes, index)
    kind = "local" if local else "global"
    if sum(each.local == local for each in indexes) > _MOST_INDEXES[kind]:
        raise node.mistake(f"A table may have at most {_MOST_INDEXES[kind]} {kind} indexes.")
    table = replace(table, definition=replace(table.definition, indexes=indexes))
    items, size_bytes = _index_contents(fields, table, index, before)
    if local:
        held = {name: (items, size_bytes)} if items else {}
        return replace(table, local_contents=table.local_contents | held)
    resource, units = before.resources.get(name, _NEW), provisions(fields)
    if table.on_demand and units:
        raise units[0].mistake(
            f"{name} can't have `read` and `write`, as {table.name} is on demand."
        )
    if not table.on_demand and not units and resource.throughput.on_demand:
        raise node.mistake(f"{name} needs `read` and `write`, as {table.name} is provisioned.")
    resource = read_resource(fields, resource, table.on_demand, settings)
    resource = replace(resource, items=items, size_bytes=size_bytes)
    return replace(table, resources=table.resources | {name: resource})


def _index_contents(
    fields: Fields, table: TableDescription, index: IndexDefinition, before: TableDescription
) -> _Contents:
    """Unless the scenario or DescribeTable says otherwise, every item has an entry."""
    own = table.resources[None]
    entry_bytes = own.size_bytes / own.items if own.items else _USUAL_ITEM_BYTES
    if index.projection != "ALL":
        entry_bytes = min(entry_bytes, projected_bytes(table, index))
    if before.resources[None].items and index.name in before.indexes:
        items, size = before.contents(index.name)
        known = (items, round(items * entry_bytes) if "projection" in fields else size)
        return _contents(fields, known, entry_bytes)
    if "items" in fields:
        return _contents(fields, (0, 0), entry_bytes)
    size = round(own.items * entry_bytes)
    if "size" in fields:  # As many entries as the table has items, or fewer if it is smaller.
        items, size = _contents(fields, (0, 0), entry_bytes)
        return min(items, own.items) or items, size
    return own.items, size


def _contents(
    fields: Fields, before: _Contents, item_bytes: float = _USUAL_ITEM_BYTES
) -> _Contents:
    """`items` and `size`. Where one is not known, it follows from the other and `item_bytes`."""
    items = fields.read("items", lambda each: each.whole(0, limits.TABLE_ITEMS), before[0])
    size = fields.read("size", lambda each: each.size_bytes(0, limits.TABLE_BYTES), before[1])
    if "items" in fields and "size" not in fields and not (items and size):
        size = round(items * item_bytes)
    if "size" in fields and "items" not in fields and not (items and size):
        items = size and max(1, round(size / item_bytes))
    given = fields.get("size") or fields.get("items")
    if given and not items <= size <= items * ITEM_BYTES:
        raise given.mistake(
            f"{items:,} items can't take {rough_size(size)}, since each takes 1B to 400KB. "
            "Give both `items` and `size`."
        )
    return items, size


def _projected(node: YamlNode, index: IndexDefinition) -> tuple[IndexDefinition, int]:
    """With the index comes the size of an entry, or 0 if none is given."""
    if node.is_list:
        included = tuple(each.text() for each in node.items())
        return replace(
            index, projection="INCLUDE" if included else "KEYS_ONLY", included=included
        ), 0
    text = node.text()
    if text[0].isdigit():
        return replace(index, projection="INCLUDE"), node.size_bytes(1, ITEM_BYTES)
    if text not in ("all", "keys"):
        raise node.mistake(unknown("projection", text, ("all", "keys", "a size such as 200B")))
    return replace(index, projection="ALL" if text == "all" else "KEYS_ONLY", included=()), 0


def _check_local(fields: Fields, key: KeySchema, table: TableDescription) -> None:
    if not table.key().sort:
        raise fields.get("local", fields.owner).mistake(
            f"A local index needs {table.name} to have a sort key."
        )
    if not key.sort or key.partition[0].name != table.key_names()[0]:
        raise fields.get("key", fields.owner).mistake(
            f"A local index's key is its table's partition key, {table.key_names()[0]}, and a sort "
            "key."
        )
    for name in CAPACITY_KEYS:
        if name in fields:
            raise fields[name].mistake(f"A local index uses its table's capacity; remove `{name}`.")


def _name(node: YamlNode) -> str:
    if not _NAME.fullmatch(node.name):
        raise node.mistake(
            f"DynamoDB would refuse the name {quoted(node.name)}. "
            "Use 3 to 255 letters, digits, `_`, `.` or `-`."
        )
    return node.name


def _key(node: YamlNode, most_parts: int = 1) -> KeySchema:
    """In a global index, the partition key and the sort key may each be a list of attributes."""
    if not node.is_list:
        raise node.must_be("a list such as [id] or [customer, order_id]")
    parts = [
        [e.text() for e in (each.items() if each.is_list and most_parts > 1 else [each])]
        for each in node.items()
    ]
    names = [name for part in parts for name in part]
    if len(parts) not in (1, 2) or len(set(names)) != len(names):
        raise node.mistake("A key is a partition key, then perhaps a different sort key.")
    if not all(1 <= len(part) <= most_parts for part in parts):
        raise node.mistake(f"A partition key or a sort key has 1 to {most_parts} attributes.")
    if any(len(name.encode()) > 255 for name in names):
        raise node.mistake("A key attribute's name may be at most 255 bytes.")
    partition, *sort = (tuple(KeyAttribute(name, "S") for name in part) for part in parts)
    return KeySchema(partition, sort[0] if sort else ())


def _check_quota(node: YamlNode, table: TableDescription, settings: Settings) -> None:
    throughputs = table.throughputs().values()
    units = max(each.of(access).provisioned or 0 for each in throughputs for access in ACCESSES)
    if units > settings.quota_table_units:
        raise node.mistake(
            f"{table.name} declares {units:,} units, but quota.table_units is "
            f"{settings.quota_table_units:,}. Raise it under `model`."
        )


def _check_totals(node: YamlNode, tables: list[TableDescription], settings: Settings) -> None:
    resources = [each for table in tables for each in table.resources.values()]
    if sum(each.partitions(settings.partition_max_bytes) for each in tables) > limits.PARTITIONS:
        raise node.mistake(
            f"A scenario may start with at most {limits.PARTITIONS:,} partitions. For a larger "
            "table, raise partition.max_bytes under `model`."
        )
    for access in ACCESSES:
        units = sum(each.throughput.of(access).provisioned or 0 for each in resources)
        if settings.enforced and units > settings.quota_account_units:
            raise node.mistake(
                f"The tables and indexes have {units:,} {access} units in all, but "
                f"quota.account_units is {settings.quota_account_units:,}. Raise it under `model`."
            )
