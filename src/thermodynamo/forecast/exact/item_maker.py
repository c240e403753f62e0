"""Makes real items for `--exact`, with keys drawn from a source's `values` and padding to their
size.
"""

from bisect import bisect_right
from itertools import accumulate
from random import Random

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.forecast.workload.entries import changes_entry, projected_bytes
from thermodynamo.forecast.workload.key_values import (
    any_shard_of,
    numbered,
    pool_of,
    random_text,
    requested_values,
    text_at,
)
from thermodynamo.forecast.workload.scenario import ByPartition, Increasing, Runs, Source
from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import KeyAttribute, KeySchema, TableDefinition
from thermodynamo.items.values import Item, check_item
from thermodynamo.quantities.durations import SECOND_US

TTL_ATTRIBUTE = "~ttl"
_STAMP = "!"  # Differs after each write. With a number, it is projected by that one index.


def _filling(table: TableDescription) -> list[tuple[str, float]]:
    """Lists the padding attributes of an item, each with the item size that it pads up to.

    An index whose entries have a stated size projects the attributes up to that size.
    """
    including = (each for each in table.definition.indexes if each.projection == "INCLUDE")
    sizes = sorted({projected_bytes(table, index) for index in including})
    return [(f"~{position}", size) for position, size in enumerate([*sizes, float("inf")])]


def definition_of(table: TableDescription, name: str) -> TableDefinition:
    """The table's definition for `--exact`, with string keys and the padding attributes that
    `ItemMaker` writes.
    """

    def schema(key: tuple[str, ...]) -> KeySchema:
        partition, *sort = (KeyAttribute(attribute, "S") for attribute in key)
        return KeySchema((partition,), tuple(sort))

    indexes = []
    for number, index in enumerate(table.indexes.values()):
        included: tuple[str, ...] = ()
        if index.projection == "INCLUDE":
            size = projected_bytes(table, index)
            included = (f"{_STAMP}{number}", *(n for n, up_to in _filling(table) if up_to <= size))
        indexes.append(replace(index, key=schema(table.key_names(index.name)), included=included))
    return TableDefinition(name=name, key=schema(table.key_names()), indexes=tuple(indexes))


def slice_of(row: bytes, count: int) -> int:
    """Divides the hash space into equal ranges, and returns the number of a row's range."""
    return int.from_bytes(row[: key_bytes.HASH_BYTES]) * count >> 8 * key_bytes.HASH_BYTES


class ItemMaker:
    def __init__(self, source: Source, table: TableDescription, random: Random) -> None:
        self._source = source
        self._ttl_us = table.ttl_us
        self._random = random
        self._filling = _filling(table)
        self._values = requested_values(source, table.key_names(source.index))
        keys = (*table.key_names(), *table.key_names(source.index))
        self._names = list(dict.fromkeys([*self._values, *keys]))
        self._stamps = {
            f"{_STAMP}{number}": changes_entry(source, index)
            for number, index in enumerate(table.indexes.values())
            if index.projection == "INCLUDE"
        } | {_STAMP: True}
        self.made = 0
        self._last_us = 0

    def draw(self, now_us: int) -> Item:
        """The key attributes of the source's next item."""
        self._last_us = max(now_us, self._last_us + 1)
        keys = {name: {"S": self.value(name)} for name in self._names}
        self.made += 1
        return keys

    def written(self, keys: Item, old: Item, now_us: int, size_bytes: int = 0) -> Item:
        """The whole item after a write of these keys. `old` is empty if there was none."""
        source = self._source
        item = (old if source.operation == "update" else {}) | keys
        item |= {name: old[name] for name in source.per_item if name in old}
        self._last_us = max(now_us, self._last_us) + 1
        stamp = {"S": text_at(self._last_us)[-8:]}
        item |= {name: stamp for name, new in self._stamps.items() if new or name not in old}
        if self._ttl_us:
            item[TTL_ATTRIBUTE] = {"N": f"{(now_us + self._ttl_us) / SECOND_US:.3f}"}
        # An update that names its changes must leave what the indexes project as it is.
        filling = self._filling[-1:] if old and source.changes else self._filling
        for name, _ in filling:
            item.pop(name, None)
        size = check_item(item)
        for name, up_to in filling:
            if (room := int(min(up_to, size_bytes or source.item_bytes)) - size - len(name)) > 0:
                item[name] = {"S": "-" * room}
                size += len(name) + room
        return item

    def value(self, name: str) -> str:
        spec, random = self._values.get(name), self._random
        if spec is not None and (pool := pool_of(name, spec)):
            return pool.draw(random)
        if isinstance(spec, Increasing):
            return text_at(self._last_us)
        if isinstance(spec, Runs):
            return any_shard_of(numbered(name, self.made // spec.length + 1), spec, random)
        text = random_text(random.random())
        if isinstance(spec, ByPartition):
            count = len(spec.shares)
            wanted = min(bisect_right(list(accumulate(spec.shares)), random.random()), count - 1)
            while slice_of(key_bytes.hashed(key_bytes.encode("S", text)), count) != wanted:
                text = random_text(random.random())
        return text
