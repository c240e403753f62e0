"""One pass over a table's items, as a log of writes. It keeps only what the checks need."""

from collections.abc import Iterable
from math import ceil
from pathlib import Path

from msgspec.json import Encoder
from xxhash import xxh3_64_intdigest

from thermodynamo.capacity.access import READ, Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.table import TableModel
from thermodynamo.capacity.units import (
    WRITE_UNIT_BYTES,
    entry_write_units,
    item_write_units,
    read_units,
    write_units,
)
from thermodynamo.check.sampling.calendar import Calendar
from thermodynamo.check.sampling.history import NO_ENTRY, Entry, History, Replaced
from thermodynamo.check.sampling.profile import Profile, SampledKey, Texts
from thermodynamo.check.sampling.sketches import HELD, Tally
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.describing import describe
from thermodynamo.items.definitions import IndexDefinition, TableDefinition
from thermodynamo.items.errors import ApiError
from thermodynamo.items.keys import check_index_key, key_in_index, key_of_item
from thermodynamo.items.values import ITEM_TOO_LARGE, MAX_ITEM_BYTES, Item, check_item
from thermodynamo.quantities.durations import SECOND_US

_ASSUMED_ITEM_BYTES = WRITE_UNIT_BYTES

_encode = Encoder(order="sorted").encode  # Equal items give equal bytes.


class Sample:
    """What a sample of a table's items shows.

    With no items, it stands for items of `assumed_bytes` with even keys, in every index.
    """

    def __init__(self, declared: DeclaredTable, settings: Settings, now_s: float) -> None:
        self.declared, self.settings = declared, settings
        self.calendar = Calendar(now_s)
        self.now_us = round(now_s * SECOND_US)
        self.table = table = describe(declared, settings)
        self._model = TableModel.empty(table, settings, 0)
        self.items = 0
        self._indexes = [_IndexWrites(table.definition, each) for each in table.indexes.values()]
        # By index; None is the table's own.
        self.profiles: dict[str | None, Profile] = {None: Profile(table.key())}
        self.profiles.update({each.index.name: each.profile for each in self._indexes})
        # Items, and their own write units, by the indexes that they are in.
        self.shapes: dict[Texts, Tally] = {}
        self.history = History(len(self.profiles))

    def read(self, path: Path, items: Iterable[tuple[int, Item]]) -> None:
        before = self.items
        for line, item in items:
            try:
                self._add(item)
            except ApiError as error:
                raise ThermodynamoError(
                    f"{path}:{line}: {self.table.name} would refuse this item: {error.message}"
                ) from None
        if self.items == before:
            raise ThermodynamoError(f"{path}:1: There are no items in it.")

    def _add(self, item: Item) -> None:
        size_bytes, profile = check_item(item), self.profiles[None]
        if size_bytes > MAX_ITEM_BYTES:
            raise ApiError(ITEM_TOO_LARGE)
        key = key_of_item(profile.key, item)
        found = [each.entry_of(item, size_bytes) for each in self._indexes]
        entries = [Entry(size_bytes), *[entry for _, entry in found]]
        own, *replaced = self.history.replace(key.row, entries)
        units = own_units = item_write_units(own.old.size_bytes, size_bytes)
        added_bytes, in_indexes = size_bytes - own.old.size_bytes, []
        for writes, (row, entry), before in zip(self._indexes, found, replaced, strict=True):
            index_units = writes.add(row, entry, before)
            if row:
                in_indexes.append(writes.index.name)
            if writes.index.local:
                units += index_units
                added_bytes += entry.size_bytes - before.old.size_bytes
        profile.add(profile.row_of(item, key), units, size_bytes, added_bytes)
        self.items += 1
        self.calendar.add(item)
        if (shape := tuple(in_indexes)) not in self.shapes and len(self.shapes) < HELD:
            self.shapes[shape] = Tally()
        if tally := self.shapes.get(shape):
            tally.add(own_units, 0, size_bytes)

    def resource(self, index: str | None) -> Resource:
        """The model of the table or a global index, when new. A local index has its table's."""
        return self._model.governors.get(index, self._model.governors[None]).resource

    def units_each(self, index: str | None, access: Access) -> float:
        """The mean units of one request.

        A write is to the table, whose units include its local indexes'. A read is of one item or
        entry, and eventually consistent.
        """
        total = self.profiles[index].total
        if access == READ:
            assumed = read_units(self.assumed_bytes(index), consistent=False)
            return total.read_units / total.items if total.items else assumed
        if self.items:
            return total.write_units / self.items
        copies = [index] if index else [None, *self.table.local_indexes]
        return sum(write_units(self.assumed_bytes(each)) for each in copies)

    def assumed_bytes(self, index: str | None = None) -> int:
        """The size of an item or an index entry without a sample: DescribeTable's mean, or 1 KB."""
        items, size_bytes = self.table.contents(index)
        if items and size_bytes:
            return min(MAX_ITEM_BYTES, ceil(size_bytes / items))
        if index and self.table.indexes[index].projection == "ALL":
            return self.assumed_bytes()
        return _ASSUMED_ITEM_BYTES

    def all_units_per_write(self) -> float:
        return sum(self.units_each(name, "write") for name in self.table.resources)


class _IndexWrites:
    """Follows a log of writes into one index."""

    def __init__(self, table: TableDefinition, index: IndexDefinition) -> None:
        self.index, self.profile = index, Profile(index.key)
        self._keys, self._projected = table.keys_in(index), table.projected_in(index)

    def entry_of(self, item: Item, size_bytes: int) -> tuple[SampledKey | None, Entry]:
        check_index_key(self.index, item, updating=False)
        key = key_in_index(self.index, item, b"")
        if key is None:
            return None, NO_ENTRY
        if self._projected is not None:
            item = {name: item[name] for name in self._projected if name in item}
            size_bytes = check_item(item)
        keys_bytes = size_bytes  # Within one unit, any size costs the same.
        if size_bytes > WRITE_UNIT_BYTES:
            keys_bytes = check_item({name: item[name] for name in self._keys})
        row, content = self.profile.row_of(item, key), xxh3_64_intdigest(_encode(item))
        hashes = hash(key), hash(key.collection), hash(row.moment)
        return row, Entry(size_bytes, keys_bytes, content, *hashes)

    def add(self, row: SampledKey | None, new: Entry, replaced: Replaced) -> int:
        """Returns the units that the write costs this index."""
        profile, (old, same_key, changed) = self.profile, replaced
        delete_units, put_units = entry_write_units(
            old.size_bytes, new.size_bytes, same_key=same_key, changed=changed
        )
        profile.keys_only_units += sum(
            entry_write_units(old.keys_bytes, new.keys_bytes, same_key=same_key, changed=False)
        )
        if delete_units:
            profile.delete(old, delete_units)
        if row:
            profile.add(row, put_units, new.size_bytes, new.size_bytes)
        return delete_units + put_units
