"""Rebuilds any lost record without which a store cannot be opened."""

from contextlib import suppress
from itertools import product
from typing import get_args

from msgspec import DecodeError, json

from thermodynamo.capacity import snapshots
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.engine.tables import model_rows
from thermodynamo.engine.tables.records import (
    CATALOG_SPACE,
    MODEL_SPACE,
    TIMELINE_SPACE,
    TableRecord,
    TimelineRecord,
)
from thermodynamo.items.definitions import KeyAttribute, KeySchema, ScalarType, TableDefinition
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.keys import encode_key, encode_part
from thermodynamo.items.values import Item
from thermodynamo.store import Row, Transaction

_ITEMS_SAMPLED = 1000


def mend_timeline(txn: Transaction, spaces: set[int], now_us: int) -> TimelineRecord:
    """Moves the time and the counters past all that the recovered rows have used."""
    row = txn.get(TIMELINE_SPACE, b"")
    timeline = json.decode(row[1], type=TimelineRecord) if row else TimelineRecord(now_us=now_us)
    timeline.free_space = max(timeline.free_space, max(spaces, default=0) + 1)
    for _, body, _ in txn.scan(MODEL_SPACE):
        match json.decode(body):
            case [int(saved_us), dict(), *_] if saved_us >= timeline.now_us and not row:
                timeline.now_us = saved_us + 1
    txn.put(TIMELINE_SPACE, b"", json.encode(timeline))
    return timeline


def mend_model(txn: Transaction, record: TableRecord, now_us: int) -> list[str]:
    """Rebuilds a table's capacity model, but not its counts. Says which settings were lost."""
    name, losses = record.definition.name, []
    if not txn.get(MODEL_SPACE, model_rows.plans_key(record.space)):
        plans = snapshots.PlansSnapshot([], [])
        txn.put(MODEL_SPACE, model_rows.plans_key(record.space), json.encode(plans))
        losses.append(f"The events and scaling policies of {name} are lost.")
    resources = {record.space: name}
    for index in record.definition.indexes:
        space = record.indexes[index.name].space
        if index.local:
            txn.put(MODEL_SPACE, model_rows.whole_key(space), json.encode((0, 0)))
        else:
            resources[space] = f"{name}'s index {index.name}"
    for space, subject in resources.items():
        if not _mend_resource(txn, space, now_us):
            losses.append(f"The capacity of {subject} is lost. It is now on demand.")
    return losses


def _mend_resource(txn: Transaction, space: int, now_us: int) -> bool:
    """Merges each lost partition into the one before. Says whether the capacity is known."""
    key, plans_key = model_rows.whole_key(space), model_rows.plans_key(space)
    row = txn.get(MODEL_SPACE, key)
    saved = row and json.decode(row[1], type=snapshots.ResourceSnapshot)
    fresh = Resource(None, saved.throughput if saved else Throughput(), Settings(), now_us)
    if not saved:
        txn.put(MODEL_SPACE, key, json.encode(snapshots.save_resource(fresh, now_us)))
    parts = [
        json.decode(body, type=snapshots.PartitionSnapshot)
        for _, body, _ in txn.scan(MODEL_SPACE, key + b"\x00", plans_key)
    ] or [snapshots.save_partition(each, now_us) for each in fresh.partitions]
    min(parts, key=lambda part: part.start).start = b""
    txn.delete_range(MODEL_SPACE, key + b"\x00", plans_key)
    for number, part in enumerate(parts):
        part.number = number
        txn.put(MODEL_SPACE, model_rows.partition_key(space, number), json.encode(part))
    return bool(saved)


def adopt(txn: Transaction, space: int, name: str, key: KeySchema, now_us: int) -> TableRecord:
    """Makes a table of items whose table's record is lost."""
    record = TableRecord(TableDefinition(name=name, key=key), space, now_us)
    txn.put(CATALOG_SPACE, name.encode(), json.encode(record))
    return record


def key_schema_of(txn: Transaction, space: int) -> KeySchema | None:
    """The attributes that the rows of a space are filed under. None if they are not a table's."""
    fitting: list[KeySchema] | None = None
    for row in txn.scan(space, limit=_ITEMS_SAMPLED):
        try:
            item = json.decode(row[1], type=Item)
        except (DecodeError, UnicodeError):
            return None
        candidates = _possible_schemas(row, item) if fitting is None else fitting
        fitting = [schema for schema in candidates if _is_filed_by(schema, row, item)]
        if not fitting:
            return None
    return fitting[0] if fitting else None


def _possible_schemas(row: Row, item: Item) -> list[KeySchema]:
    parts = []
    for name, kind in product(item, get_args(ScalarType)):
        with suppress(KeyError, ValidationException):
            part = (KeyAttribute(name, kind),)
            if encode_part(part, item) in row[0]:
                parts.append(part)
    return [KeySchema(one, other) for one, other in product(parts, [(), *parts]) if one != other]


def _is_filed_by(schema: KeySchema, row: Row, item: Item) -> bool:
    try:
        return encode_key(schema, item).row == row[0]
    except (KeyError, ValidationException):
        return False
