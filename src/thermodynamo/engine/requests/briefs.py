"""Holds the commonest requests in the log as flat tuples, to be made whole only if it is read.

Those are the requests that passed, with one item or one page from one partition. A busy server
forgets them unread, and building and freeing their objects took a tenth of its time.
"""

from typing import Any

from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.logged import READ_KINDS, IndexWrite, ItemAction, LoggedRequest
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.engine.requests.summary import OBJECT_BYTES, sort_conditions

# The time, the operation, and the action's shape, row and units. Then a read has its items read
# and returned, its sort conditions and whether it is continued. A write has its old and new bytes,
# and for each index write the index's definition and the entry's row, units and bytes.
Brief = tuple[Any, ...]

_WRITES = frozenset({"PutItem", "UpdateItem", "DeleteItem"})


def brief_of(record: RequestRecord, shapes: ActionShapes) -> tuple[Brief | None, int]:
    """All that `summarize` would keep of a request that is plain enough, and about its bytes."""
    if record.error or record.fault_ids:
        return None, 0
    operation = record.operation
    asked: Any = record.request
    if operation in _WRITES:
        (change,) = record.writes
        shape, size_bytes = shapes.find(asked, change.table, None, "write", False)
        row, old, new = change.key.row, change.old, change.new
        old_bytes, new_bytes = old.size_bytes if old else 0, new.size_bytes if new else 0
        brief: Brief = record.time_us, operation, shape, row, change.units, old_bytes, new_bytes
        for entry in change.entries:
            index_row = entry.key.row
            brief += entry.index.definition, index_row, entry.units, entry.size_bytes
            size_bytes += OBJECT_BYTES + len(index_row)
        return brief, OBJECT_BYTES + size_bytes + len(row)
    if len(record.reads) != 1 or not (operation == "GetItem" or operation == "Query"):
        return None, 0
    (read,) = record.reads
    shape, size_bytes = shapes.find(asked, read.table, read.index, "read", read.consistent)
    collection, spot = read.key
    if operation == "GetItem":
        brief = record.time_us, operation, shape, spot, read.units, read.items, read.items
        return brief, OBJECT_BYTES + size_bytes + len(spot or b"")
    conditions, conditions_bytes = sort_conditions(record, shape)
    row, continued = (
        (read.items and spot) or collection or b"",
        asked.exclusive_start_key is not None,
    )
    items, returned = read.items, record.returned
    brief = (
        record.time_us,
        operation,
        shape,
        row,
        read.units,
        items,
        returned,
        conditions,
        continued,
    )
    return brief, OBJECT_BYTES + size_bytes + conditions_bytes + len(row)


def expand(brief: Brief) -> LoggedRequest:
    time_us, operation, shape, row, units, *rest = brief
    if shape.kind in READ_KINDS:
        return LoggedRequest(time_us, operation, [ItemAction(shape, row, units, True, None, *rest)])
    action = ItemAction(shape, row, units, True, old_bytes=rest[0], new_bytes=rest[1])
    for at in range(2, len(rest), 4):
        index, *entry = rest[at : at + 4]
        action.index_writes += (IndexWrite(index.name, index.local, index.key, *entry),)
    return LoggedRequest(time_us, operation, [action])
