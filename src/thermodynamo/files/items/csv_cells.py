"""A CSV cell as an attribute value.

The console writes a list or a map as DynamoDB JSON. Its older exports write a set as
`{ "a", "b" }`.
"""

import re
from typing import Any

from thermodynamo.files.items.column_types import BOOLEANS, NULL_CELL
from thermodynamo.files.items.json_items import first_untyped
from thermodynamo.files.items.json_records import CAREFUL
from thermodynamo.items.values import SET_TYPES, Value

_DOCUMENT = re.compile(r'\[\s*\]\Z|\{\s*\}\Z|[\[{].*\{\s*"[A-Z]{1,4}"\s*:', re.DOTALL)


def untyped(cell: str) -> Value:
    """A cell of no known type as a string, unless it is a list or a map in DynamoDB JSON."""
    if cell[0] in "[{" and _DOCUMENT.match(cell):
        return _checked({"L" if cell[0] == "[" else "M": _json(cell)}) or {"S": cell}
    return {"S": cell}


def typed(kind: str, cell: str) -> Value | None:
    """A cell as an attribute value of the type `kind`, or None if it is not one."""
    if kind == "S":
        return {kind: cell}
    cell = cell.strip()
    if kind != "B" and cell.lower() == NULL_CELL:
        return {"NULL": True}
    if kind in ("N", "B"):
        return {kind: cell}
    if kind == "NULL":
        return {kind: True} if cell.lower() == "true" else None
    if kind == "BOOL":
        return {kind: BOOLEANS[cell.lower()]} if cell.lower() in BOOLEANS else None
    if kind not in SET_TYPES:
        return _checked({kind: _json(cell)})
    members = _json(f"[{cell[1:-1]}]") if cell[:1] + cell[-1:] in ("{}", "[]") else None
    return _checked({kind: [m.decode() if type(m) is bytes else m for m in members or [None]]})


def _json(cell: str) -> Any:
    try:
        return CAREFUL.decode(cell)
    except (ValueError, RecursionError):
        return None


def _checked(value: Value) -> Value | None:
    try:
        return value if first_untyped([("", value)]) is None else None
    except RecursionError:
        return None
