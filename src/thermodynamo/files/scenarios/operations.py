"""The keys that say what a source's requests do: how large they are, and what they change."""

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.units import MAX_PAGE_BYTES, MAX_TRANSACTION_BYTES
from thermodynamo.files.mistakes import unknown
from thermodynamo.files.scenarios.tables import ITEM_BYTES
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload.scenario import MOST_REQUEST_ITEMS, READS, Operation, Source
from thermodynamo.quantities.sizes import rough_size

OPERATION_KEYS = ("changes", "items_per_request")


def most_item_bytes(operation: Operation) -> int:
    """The limit on `item_size`, which for a query or a scan is the size of a page."""
    return MAX_PAGE_BYTES if operation in ("query", "scan") else ITEM_BYTES


def with_operation(source: Source, fields: Fields, table: TableDescription) -> Source:
    return replace(
        source,
        changes=_changes(fields["changes"], source, table) if "changes" in fields else (),
        per_item=_per_item(fields["per_item"], source, table) if "per_item" in fields else (),
        request_items=fields.read("items_per_request", lambda node: _items(node, source), None),
    )


def _names(node: YamlNode) -> list[YamlNode]:
    if not node.is_list or not node.items():
        raise node.must_be("a list of attributes, such as [status]")
    return node.items()


def _changes(node: YamlNode, source: Source, table: TableDescription) -> tuple[str, ...]:
    if source.operation != "update":
        raise node.mistake("Only an update takes `changes`.")
    keys = {n for index in table.indexes for key in table.key_names(index) for n in key.split("+")}
    given = {name for key in source.values for name in key.split("+")}
    for each in _names(node):
        if (name := each.text()) in table.key_names():
            raise each.mistake(f"An update can't change {name}, a key of {table.name}.")
        if name in keys - given:
            raise each.mistake(f"{name} is a key of an index, so give its new `values`.")
    return tuple(each.text() for each in node.items())


def _per_item(node: YamlNode, source: Source, table: TableDescription) -> tuple[str, ...]:
    if source.operation in (*READS, "delete"):
        raise node.mistake("Only a write that stores an item takes `per_item`.")
    keys = [key for key in source.values if key not in table.key_names()]
    known = dict.fromkeys(name for key in keys for name in (key, *key.split("+")))
    for each in _names(node):
        if each.text() not in known:
            raise each.mistake(unknown("index key with `values`", each.text(), known))
    names = {each.text() for each in node.items()}
    # A key of several attributes stays the same only if they all do.
    whole = names | set(table.key_names())
    return tuple(key for key in keys if key in names or whole.issuperset(key.split("+")))


def _items(node: YamlNode, source: Source) -> int:
    if source.operation not in MOST_REQUEST_ITEMS:
        raise node.mistake("Only a batch or a transaction takes `items_per_request`.")
    count = node.whole(1, MOST_REQUEST_ITEMS[source.operation])
    if source.operation == "transact-write" and count * source.item_bytes > MAX_TRANSACTION_BYTES:
        size = rough_size(count * source.item_bytes)
        raise node.mistake(f"A transaction holds at most 4MB, and these items take {size}.")
    return count
