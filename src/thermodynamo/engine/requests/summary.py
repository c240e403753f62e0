"""Turns a request's record, which holds whole items, into what may be logged of it.

It builds little, and leaves keys undecoded. `briefs` must give the same for the requests it takes.
"""

from typing import Any

from thermodynamo.capacity.reasons import Reason
from thermodynamo.engine.arns import table_name_in
from thermodynamo.engine.requests.action_shapes import ActionShapes, Reach
from thermodynamo.engine.requests.logged import (
    ActionShape,
    IndexWrite,
    ItemAction,
    LoggedRequest,
    SortCondition,
)
from thermodynamo.engine.requests.record import InjectedError, RequestRecord

OBJECT_BYTES = 200  # About what a request, an action or an index write takes, without its key.


def summarize(
    record: RequestRecord, shapes: ActionShapes, call_site: str | None = None
) -> tuple[LoggedRequest, int]:
    """The request, and about how many bytes it takes. Its first actions are `record.writes`."""
    asked, parts = record.request, record.parts
    actions: list[ItemAction] = []
    size_bytes = OBJECT_BYTES
    for change in record.writes:
        table, old, new, throttles = change.table, change.old, change.new, change.throttles
        part = parts[table, change.key] if parts else asked
        shape, shape_bytes = shapes.find(part, table, None, "write", False)
        row = change.key[1]
        action = ItemAction(shape, row, change.units, not throttles)
        if throttles:
            action.throttle = str(throttles[0].reason)
        if old is not None:
            action.old_bytes = old.size_bytes
        if new is not None:
            action.new_bytes = new.size_bytes
        if not change.condition_held:
            action.condition_failed = True
        size_bytes += shape_bytes + len(row)
        for entry in change.entries:
            index, row = entry.index.definition, entry.key[1]
            action.index_writes += (
                IndexWrite(index.name, index.local, index.key, row, entry.units, entry.size_bytes),
            )
            size_bytes += OBJECT_BYTES + len(row)
        actions.append(action)
    if record.reads and (parts or record.operation == "GetItem"):
        latest = None
        for read in record.reads:
            table, row, charged = read.table, read.key[1] or b"", read.charged
            part = parts[table, read.key] if parts else asked
            if part is not latest:  # A batch's keys on one table share a part.
                latest = part
                shape, shape_bytes = shapes.find(part, table, None, "read", read.consistent)
            throttle = str(read.throttles[0].reason) if read.throttles else None
            items = read.items if charged else 0
            actions.append(ItemAction(shape, row, read.units, charged, throttle, items, items))
            size_bytes += shape_bytes + len(row)
    elif record.reads:
        size_bytes += _add_pages(record, shapes, actions)

    logged = LoggedRequest(
        record.time_us, record.operation, actions, None, None, (), None, call_site
    )
    if record.error or record.fault_ids or record.injected or not actions:
        size_bytes += _add_failures(record, shapes, logged)
    return logged, size_bytes


def _add_pages(record: RequestRecord, shapes: ActionShapes, actions: list[ItemAction]) -> int:
    """One action for a scan or for each item collection, however many partitions that lies in."""
    asked: Any = record.request
    size_bytes, to_return, latest = 0, record.returned or 0, None
    for read in record.reads:
        collection, row = read.key
        if (collection, read.charged) != latest:
            latest = collection, read.charged
            reach: Reach = "read" if collection else "scan"
            shape, shape_bytes = shapes.find(asked, read.table, read.index, reach, read.consistent)
            row = (read.items and row) or collection or b""
            action = ItemAction(shape, row, 0, read.charged)
            start = asked.next_token if record.operation[0] == "E" else asked.exclusive_start_key
            action.continued = start is not None
            action.sort_conditions, conditions_bytes = sort_conditions(record, shape)
            size_bytes += shape_bytes + conditions_bytes + len(row)
            actions.append(action)
        action.units += read.units
        if read.charged:
            # A SELECT of several collections counts only what it returns of them all.
            returned = min(to_return, read.items)
            action.items_read += read.items
            action.items_returned += returned
            to_return -= returned
        elif read.throttles:
            action.throttle = str(read.throttles[0].reason)
    return size_bytes


def sort_conditions(
    record: RequestRecord, shape: ActionShape
) -> tuple[tuple[SortCondition, ...], int]:
    """What a Query asks of its sort key, and about how many bytes that takes."""
    if len(record.key_condition) <= len(shape.schema.partition):
        return (), 0
    conditions, size_bytes = [], 0
    for attribute in shape.schema.sort:
        for each in record.key_condition:
            if each.name == attribute.name:
                # Only the member that was checked: a value may have come with others.
                kind: str = attribute.type
                values = tuple([{kind: value[kind]} for value in each.values])
                conditions.append(SortCondition(each.name, each.operator or "", values))
                for value in values:
                    size_bytes += OBJECT_BYTES + len(value[kind])
    return tuple(conditions), size_bytes


def _add_failures(record: RequestRecord, shapes: ActionShapes, logged: LoggedRequest) -> int:
    """Adds the error, the faults and the actions that they stopped, or else the table's name."""
    size_bytes = 0
    if error := record.error:
        logged.error = error.sent_as or type(error).__name__
    logged.fault_ids = record.fault_ids
    for injected in record.injected:
        logged.fault = injected.error
        size_bytes += _add_stopped(record, injected, shapes, logged.actions)
    if not logged.actions:
        name = getattr(record.request, "table_name", None)
        logged.table = table_name_in(name)[:255] if isinstance(name, str) else None
    return size_bytes


def _add_stopped(
    record: RequestRecord, injected: InjectedError, shapes: ActionShapes, actions: list[ItemAction]
) -> int:
    if injected.item is None:
        return 0
    table, index, key, access = injected.item
    part = record.parts[table, key] if record.parts else record.request
    reach: Reach = "write" if access == "write" else "read" if key[0] else "scan"
    consistent = bool(getattr(part, "consistent_read", False))
    shape, shape_bytes = shapes.find(part, table, index, reach, consistent)
    action = ItemAction(shape, key[1] or key[0] or b"", 0, False)
    if injected.throttle:
        index_name, access, cause = injected.throttle
        action.throttle = str(Reason(index_name is not None, access, cause))
    actions.append(action)
    action.sort_conditions, conditions_bytes = sort_conditions(record, shape)
    return shape_bytes + conditions_bytes + len(action.row)
