"""Makes a source's requests, and sends them to the engine as an SDK's would arrive."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from random import Random
from typing import Any

from msgspec import json
from msgspec.structs import replace

from thermodynamo.api.operations import execute
from thermodynamo.capacity.description import TableDescription
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.indexes.index_queue import write_entry
from thermodynamo.engine.items.write_kinds import check_new_item
from thermodynamo.engine.tables.table import Table
from thermodynamo.forecast.workload.entries import projected_bytes
from thermodynamo.forecast.workload.key_values import (
    any_shard_of,
    numbered,
    pool_of,
    random_text,
    text_at,
)
from thermodynamo.forecast.workload.scenario import READS, ByPartition, Increasing, Runs, Source
from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import KeyAttribute, KeySchema, TableDefinition
from thermodynamo.items.errors import (
    ItemCollectionSizeLimitExceededException,
    Throttled,
    TransactionCanceledException,
)
from thermodynamo.items.keys import encode_key
from thermodynamo.items.values import Item, check_item
from thermodynamo.store import Transaction

_SEGMENTS = 1_000_000
_REJECTIONS = (Throttled, TransactionCanceledException, ItemCollectionSizeLimitExceededException)


def _filling(table: TableDescription) -> list[tuple[str, float]]:
    """The attributes that bring an item to its size, each with the size that it fills up to.

    An index with a projection of some size includes those up to that size.
    """
    including = (each for each in table.definition.indexes if each.projection == "INCLUDE")
    sizes = sorted({projected_bytes(table, index) for index in including})
    return [(f"~{position}", size) for position, size in enumerate([*sizes, float("inf")])]


def definition_of(table: TableDescription, name: str) -> TableDefinition:
    """The table with the attributes that `Requests` gives its items: strings, and filling."""

    def schema(key: tuple[str, ...]) -> KeySchema:
        partition, *sort = (KeyAttribute(attribute, "S") for attribute in key)
        return KeySchema((partition,), tuple(sort))

    indexes = []
    for index in table.indexes.values():
        size = projected_bytes(table, index) if index.projection == "INCLUDE" else 0
        included = tuple(each for each, up_to in _filling(table) if up_to <= size)
        indexes.append(replace(index, key=schema(table.key_names(index.name)), included=included))
    return TableDefinition(name=name, key=schema(table.key_names()), indexes=tuple(indexes))


class Requests:
    def __init__(self, source: Source, table: TableDescription, random: Random) -> None:
        self._source = source
        self._table = table
        self._random = random
        self._filling = _filling(table)
        self._key = table.key_names(source.index)
        self._names = list(dict.fromkeys([*source.values, *table.key_names(), *self._key]))
        self.made = 0
        self._last_us = 0

    def make(self, now_us: int) -> Item:
        """The next item to write, or the one that a read or a delete will find."""
        self._last_us = max(now_us, self._last_us + 1)
        item = {name: {"S": self._value(name)} for name in self._names}
        size_bytes = check_item(item)
        for name, up_to in self._filling:
            room = int(min(up_to, self._source.item_bytes)) - size_bytes - len(name)
            if room > 0:  # Each write differs from the last, as an application's would.
                item[name] = {"S": f"{self.made:x}"[::-1].ljust(room, "-")[:room]}
                size_bytes += len(name) + room
        self.made += 1
        return item

    def _value(self, name: str) -> str:
        spec, random = self._source.values.get(name), self._random
        if spec is not None and (pool := pool_of(name, spec)):
            return pool.draw(random)
        if isinstance(spec, Increasing):
            return text_at(self._last_us)
        if isinstance(spec, Runs):
            return any_shard_of(numbered(name, self.made // spec.length + 1), spec, random)
        text = random_text(random.random())
        if isinstance(spec, ByPartition):
            wanted = min(
                bisect_right(list(accumulate(spec.shares)), random.random()), len(spec.shares) - 1
            )
            while (
                _slice_of(key_bytes.hashed(key_bytes.encode("S", text)), len(spec.shares)) != wanted
            ):
                text = random_text(random.random())
        return text

    def send(self, db: Engine, table: Table, items: list[Item], now_us: int) -> list[Item]:
        """One attempt. Returns the items that were throttled."""

        def call(operation: str, **request: Any) -> dict[str, Any]:
            return execute(
                db, f"DynamoDB_20120810.{operation}", json.encode(request), now_us
            ).result()

        try:
            if self._source.operation == "batch-write":
                # A batch may not hold one key twice, so a repeat replaces the earlier item.
                latest = {encode_key(table.key, item).row: item for item in items}
                if len(latest) < len(items):
                    return [i for item in items for i in self.send(db, table, [item], now_us)]
                puts = [{"PutRequest": {"Item": item}} for item in items]
                left = call("BatchWriteItem", RequestItems={table.name: puts})["UnprocessedItems"]
                return [each.put_request.item for each in left.get(table.name, ())]
            operation, request = self._request(table, items[0])
            with self._present(db, table, items[0], now_us):
                call(operation, **request)
        except _REJECTIONS:
            return items
        return []

    def _request(self, table: Table, item: Item) -> tuple[str, dict[str, Any]]:
        source, on = self._source, {"TableName": table.name}
        key = {name: item[name] for name in self._table.key_names()}
        reading = {**on, "ConsistentRead": source.consistent, "IndexName": source.index, "Limit": 1}
        match source.operation:
            case "put":
                return "PutItem", {**on, "Item": item}
            case "transact-write":
                return "TransactWriteItems", {"TransactItems": [{"Put": {**on, "Item": item}}]}
            case "update":
                changes = {
                    name: {"Value": value} for name, value in item.items() if name not in key
                }
                return "UpdateItem", {**on, "Key": key, "AttributeUpdates": changes or None}
            case "delete":
                return "DeleteItem", {**on, "Key": key}
            case "get":
                return "GetItem", {**on, "Key": key, "ConsistentRead": source.consistent}
            case "query":
                equal = {
                    n: {"ComparisonOperator": "EQ", "AttributeValueList": [item[n]]}
                    for n in self._key
                }
                return "Query", {**reading, "KeyConditions": equal}
        segment = _slice_of(self._place(table, item)[1], _SEGMENTS)
        return "Scan", {**reading, "Segment": segment, "TotalSegments": _SEGMENTS}

    def _place(self, table: Table, item: Item) -> tuple[int, bytes]:
        """The space and the row that a read will find the item in."""
        row = encode_key(table.key, item).row
        if self._source.index is None:
            return table.space, row
        index = table.indexes[self._source.index]
        return index.space, encode_key(index.definition.key, item).row + row

    @contextmanager
    def _present(self, db: Engine, table: Table, item: Item, now_us: int) -> Iterator[None]:
        """A scenario says what a read or a delete finds, so that is put there, free of charge."""
        if self._source.operation not in (*READS, "delete"):
            yield
            return
        version = check_new_item(item)
        space, row = self._place(table, item)

        def swap(txn: Transaction, body: bytes | None, size_bytes: int) -> tuple[bytes | None, int]:
            old = txn.get(space, row)
            write_entry(txn, space, row, body, size_bytes)
            return (old[1], old[2]) if old else (None, 0)

        old = db.store.run(lambda txn: swap(txn, version.body, version.size_bytes))
        try:
            yield
        finally:
            db.store.run(lambda txn: swap(txn, *old))


def _slice_of(row: bytes, count: int) -> int:
    return int.from_bytes(row[: key_bytes.HASH_BYTES]) * count >> 8 * key_bytes.HASH_BYTES
