"""The control calls under /_thermo/tables/{table}/items: export, import and the item browser."""

import msgspec

from thermodynamo.api.control import control, item_browser
from thermodynamo.engine.catalog.lifecycle import table_status
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.items import bulk
from thermodynamo.engine.items.write_kinds import check_new_item, put_write
from thermodynamo.engine.items.writes import Write, perform_free
from thermodynamo.engine.tables.table import Table
from thermodynamo.errors import NotFoundError, ThermodynamoError
from thermodynamo.items.errors import ApiError
from thermodynamo.items.values import Item


class _Batch(msgspec.Struct, forbid_unknown_fields=True):
    items: list[Item]


def answer(
    db: Engine, method: str, table_name: str, steps: list[str], body: bytes, now_us: int
) -> object:
    table = control.find_table(db, table_name)
    if (status := table_status(table, now_us)) in ("CREATING", "DELETING"):
        raise ThermodynamoError(f"Table {table.name} is {status}, so it has no items to move.")
    match method, *steps:
        case "GET", "definition":
            return table.definition
        case ("GET",):
            return _page(db, table, b"")
        case "GET", cursor:
            return _page(db, table, _row_at(table, cursor))
        case "POST", "query" | "scan" as kind:
            return item_browser.find(db, table, kind, body)
        case "POST", "edit":
            return item_browser.edit(db, table, body, now_us)
        case "POST", "check":
            return {"items": len(_puts(table, body))}
        case ("POST",):
            try:
                changes = perform_free(db, _puts(table, body), now_us)
            except ApiError as error:
                raise ThermodynamoError(error.message) from None
            return {"items": len(changes), "replaced": sum(c.old is not None for c in changes)}
    raise NotFoundError("The control API has no such call for a table's items.")


def _page(db: Engine, table: Table, start: bytes) -> object:
    items, row = bulk.read_page(db, table, start)
    return {
        "items": [*map(msgspec.Raw, items)],
        "next": row and f"{table.space}-{row.hex()}",
        "total": table.resource.items,
    }


def _row_at(table: Table, cursor: str) -> bytes:
    space, _, row = cursor.partition("-")
    try:
        if space == str(table.space):
            return bytes.fromhex(row)
    except ValueError:
        pass
    raise ThermodynamoError(
        f"That page is not one of {table.name}'s. The table may have been deleted and made again."
    )


def _puts(table: Table, body: bytes) -> list[Write]:
    try:
        items = msgspec.json.decode(body, type=_Batch).items
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ThermodynamoError(f'Send a body like {{"items": [...]}}: {error}') from None
    if len(items) > bulk.PAGE_ITEMS:
        raise ThermodynamoError(f"Send at most {bulk.PAGE_ITEMS:,} items in one call.")
    puts = []
    for number, item in enumerate(items, 1):
        try:
            puts.append(put_write(table, check_new_item(item)))
        except ApiError as error:
            raise ThermodynamoError(f"Item {number} of the call: {error.message}") from None
    return puts
