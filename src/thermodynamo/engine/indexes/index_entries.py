"""What a change to an item means for an index: which entries are written, and at what cost."""

from msgspec import Struct, json

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.units import entry_write_units
from thermodynamo.engine.tables.table import GlobalIndex, Index, LocalIndex
from thermodynamo.items.keys import RowKey, key_in_index
from thermodynamo.items.values import Item, check_item


class Version(Struct, gc=False):
    """An item, or an index's part of one, with the forms that the store keeps it in."""

    item: Item
    body: bytes
    size_bytes: int


def item_of(version: Version | None) -> Item | None:
    return None if version is None else version.item


class EntryWrite(Struct, gc=False):
    index: LocalIndex | GlobalIndex
    key: RowKey
    partition: Partition | None  # Of a global index. A local one's entry lies with its item.
    body: bytes | None  # None deletes the entry.
    size_bytes: int
    units: int
    added_items: int
    added_bytes: int
    queued: bool = False


def entry_writes(
    index: LocalIndex | GlobalIndex, table_row: bytes, old: Version | None, new: Version | None
) -> list[EntryWrite]:
    """The writes that an index needs when an item goes from `old` to `new`. None is no item."""
    definition = index.definition
    old_key = new_key = new and key_in_index(definition, new.item, table_row)
    if not (old and new and _has_same_key(index, old.item, new.item)):
        old_key = old and key_in_index(definition, old.item, table_row)
    before, after = old if old_key else None, new if new_key else None
    if index.projected is not None:
        before, after = before and _entry(index, before), after and _entry(index, after)

    old_bytes, new_bytes = before.size_bytes if before else 0, after.size_bytes if after else 0
    same_key = old_key == new_key
    changed = not (same_key and before and after and before.item == after.item)
    delete_units, put_units = entry_write_units(
        old_bytes, new_bytes, same_key=same_key, changed=changed
    )
    partitions = index.resource.partitions if isinstance(index, GlobalIndex) else None
    writes = []
    if delete_units and old_key:
        place = None if partitions is None else partitions.find(old_key.row)
        writes.append(EntryWrite(index, old_key, place, None, 0, delete_units, -1, -old_bytes))
    if put_units and after and new_key:
        place = None if partitions is None else partitions.find(new_key.row)
        items, added = (0, new_bytes - old_bytes) if same_key else (1, new_bytes)
        writes.append(
            EntryWrite(index, new_key, place, after.body, new_bytes, put_units, items, added)
        )
    return writes


def _has_same_key(index: Index, old: Item, new: Item) -> bool:
    for attribute in index.definition.key.attributes:
        if old.get(attribute.name) != new.get(attribute.name):
            return False
    return True


def entry_bytes(index: Index, table_row: bytes, version: Version) -> int:
    """The size of an item's entry in an index, or 0 if it has none."""
    if key_in_index(index.definition, version.item, table_row) is None:
        return 0
    return _entry(index, version).size_bytes


def _entry(index: Index, version: Version) -> Version:
    if index.projected is None:
        return version
    entry = index.project(version.item)
    return Version(entry, json.encode(entry), check_item(entry))
