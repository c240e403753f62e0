"""The log of recent requests, as `GET /_thermo/requests` and `usage().requests` give it."""

from collections.abc import Callable, Iterator
from typing import Any

from thermodynamo.engine.requests.log import RequestLog
from thermodynamo.engine.requests.logged import ItemAction, LoggedRequest
from thermodynamo.items.values import Item
from thermodynamo.quantities.durations import format_time

PAGE_REQUESTS = 200
_PAGE_ACTIONS = 2000  # So that a page of large batches does not hold up other requests.
_SUMMED = ("read_units", "write_units", "items_read", "items_returned")


KINDS: dict[str, Callable[[LoggedRequest], bool]] = {
    "throttled": lambda logged: any(each.throttle for each in logged.actions),
    "failed": lambda logged: bool(logged.error or logged.fault),
    "scans": lambda logged: any(each.shape.kind == "scan" for each in logged.actions),
}


def requests_page(
    log: RequestLog, table: str | None, after: int | None, only: str | None = None, text: str = ""
) -> dict[str, Any]:
    """The requests that follow `after`, or else the latest, oldest first.

    An `after` that the log has not reached is from before a restart, and is taken as 0. `only`
    is one of `KINDS`, and `text` is looked for in names, keys and expressions, in any letter case.
    """
    start = after if after is not None and after <= log.last_id else 0
    found = [each for each in log.after(start) if table is None or table in each[1].tables()]
    if only:
        found = [each for each in found if KINDS[only](each[1])]
    if text := text.casefold():
        found = [each for each in found if any(text in w.casefold() for w in _words(each[1]))]
    page: list[dict[str, Any]] = []
    actions = 0
    for request_id, logged in reversed(found) if after is None else found:
        if len(page) == PAGE_REQUESTS or actions >= _PAGE_ACTIONS:
            break
        page.append(describe_request(request_id, logged, table))
        actions += len(logged.actions)
    has_more = after is not None and len(page) < len(found)
    return {
        "requests": page[::-1] if after is None else page,
        "next": page[-1]["id"] if has_more else log.last_id,
        "missed": 0 if after is None else max(0, log.first_id - start - 1),
    }


def _words(logged: LoggedRequest) -> Iterator[str]:
    yield from filter(None, (logged.operation, logged.table, logged.error, logged.call_site))
    for action in logged.actions:
        shape = action.shape
        yield from filter(None, (shape.table, shape.index, action.throttle))
        yield from (expression for _, expression in shape.expressions)
        yield from (text for value in _asked_key(action).values() for text in value.values())


def _asked_key(action: ItemAction) -> Item:
    shape, key = action.shape, action.key()
    if shape.kind == "query":
        return {each.name: key[each.name] for each in shape.schema.partition}
    return key


def describe_request(
    request_id: int, logged: LoggedRequest, table: str | None = None
) -> dict[str, Any]:
    """A request as JSON. Given a table, only its part of a batch or a transaction is counted."""
    tables = logged.tables()
    actions = [_action(each) for each in logged.actions if table in (None, each.shape.table)]

    def common(member: str) -> Any:
        values = [each[member] for each in actions]
        return values[0] if values and values.count(values[0]) == len(values) else None

    return {
        "id": request_id,
        "time": format_time(logged.time_us),
        "operation": logged.operation,
        "table": common("table") or logged.table,
        "tables": tables,
        "index": common("index"),
        "key": common("key"),
        "expressions": common("expressions") or {},
        "scan": any(each["kind"] == "scan" for each in actions),
        **{member: sum(each[member] for each in actions) for member in _SUMMED},
        "error": logged.error,
        "throttle": next(filter(None, (each["throttle"] for each in actions)), None),
        "fault": {"ids": [*logged.fault_ids], "error": logged.fault} if logged.fault_ids else None,
        "call_site": logged.call_site,
        "actions": actions,
    }


def _action(action: ItemAction) -> dict[str, Any]:
    shape, key = action.shape, _asked_key(action)
    by_index: dict[str, int] = {}
    for each in action.index_writes if action.charged else ():
        by_index[each.index] = by_index.get(each.index, 0) + each.units
    return {
        "kind": shape.kind,
        "table": shape.table,
        "index": shape.index,
        "key": key or None,
        "sort_conditions": [
            {"name": each.name, "operator": each.operator, "values": list(each.values)}
            for each in action.sort_conditions
        ],
        "expressions": dict(shape.expressions),
        "consistent": shape.consistent,
        **{member: getattr(action, member) for member in _SUMMED},
        "index_write_units": by_index,
        "condition_failed": action.condition_failed,
        "throttle": action.throttle,
    }
