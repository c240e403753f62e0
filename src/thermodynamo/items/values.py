"""Attribute values, kept in the shape that they have on the wire: `{"S": "text"}`.

`check_item` and `check_value` are the gate between a request and everything else. In one pass
they refuse what DynamoDB refuses, rewrite numbers and the order of sets in place to their
canonical form, and measure. Past the gate, values are the same to DynamoDB when they are `==`.
"""

from base64 import b64decode, b64encode
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from thermodynamo.items import numbers
from thermodynamo.items.errors import (
    BadValue,
    SerializationException,
    ValidationException,
    invalid_parameter,
)

Value = dict[str, Any]
Item = dict[str, Value]

MAX_ITEM_BYTES = 400 * 1024
MAX_DEPTH = 32
MAX_NAME_BYTES = 65_535
ITEM_TOO_LARGE = "Item size has exceeded the maximum allowed size"
TOO_DEEP = "Nesting Levels have exceeded supported limits"
# No request can use a value this large. An update can build a far larger one, by naming one
# attribute hundreds of times, so measuring stops here.
_HOPELESS_BYTES = 4 * 1024 * 1024

SET_TYPES = {"SS": "S", "NS": "N", "BS": "B"}
_JSON_TYPES: dict[str, type] = {
    **dict.fromkeys(("S", "N", "B"), str),
    **dict.fromkeys(("BOOL", "NULL"), bool),
    **dict.fromkeys(("L", *SET_TYPES), list),
    "M": dict,
}
TYPES = frozenset(_JSON_TYPES)

_EMPTY_SET = {
    "SS": "An string set  may not be empty",
    "NS": "An number set  may not be empty",
    "BS": "Binary sets should not be empty",
}
_DOCUMENT_OVERHEAD_BYTES = 3
_is_ascii = str.isascii  # It raises TypeError for anything but a string.


class TypelessValue(ValidationException):
    """A value of no type, or of several. Unlike its other faults, AWS says where it found it."""


class ItemTooLarge(ValidationException):
    """An item that is over the limit as the request gives it, whatever its table."""


class TooDeep(ValidationException):
    """Lists and maps that nest more than 32 levels deep."""


def text_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def check_item(item: Item, depth: int = 1) -> int:
    """Checks an item or a map's members, makes them canonical, and returns their size in bytes."""
    names = "".join(item)
    size = len(names) if names.isascii() else len(names.encode())
    if size > MAX_NAME_BYTES or "" in item:
        _check_names(item, depth)
    for value in item.values():
        try:  # Most values are plain strings, for which a call would cost more than the check.
            if "S" in value and len(value) == 1 and _is_ascii(text := value["S"]):
                size += len(text)
                continue
        except TypeError:
            pass
        if (size := size + check_value(value, depth)) > _HOPELESS_BYTES:
            break
    if size > _HOPELESS_BYTES:
        raise ItemTooLarge(ITEM_TOO_LARGE)
    return size


def _check_names(item: Item, depth: int) -> None:
    """Refuses a name that is empty or too long, unless an attribute before it has a fault."""
    for position, name in enumerate(item):
        if not 0 < text_bytes(name) <= MAX_NAME_BYTES:
            check_item(dict(islice(item.items(), position)), depth)
            raise bad_name(name)


def bad_name(name: str) -> ValidationException:
    """The error for an attribute's name that is empty or too long."""
    return ValidationException(
        "Attribute name is too large, must be less than 65536 bytes"
        if name
        else "Empty attribute name"
    )


def check_value(value: Value, depth: int = 1) -> int:
    """Checks one value, makes it canonical, and returns its size in bytes."""
    try:
        (kind,) = value
        content = value[kind]
        well_formed = type(content) is _JSON_TYPES[kind]
    except (TypeError, ValueError, LookupError):
        well_formed = False
    if not well_formed:
        kind = _keep_one_type(value)
        content = value[kind]

    if kind == "N":
        value["N"], size = numbers.checked(content)
        return size
    if kind == "S":
        return len(content) if content.isascii() else len(content.encode())
    if kind == "BOOL":
        return 1
    if kind == "NULL":
        if not content:
            raise invalid_parameter("Null attribute value types must have the value of true")
        return 1
    if kind == "B":
        return _check_binary(content)
    if kind in SET_TYPES:
        return _check_set(kind, content)

    if content and depth >= MAX_DEPTH:
        raise TooDeep(
            f"{TOO_DEEP}: Attributes in the item have nested levels beyond supported limit"
        )
    size = _DOCUMENT_OVERHEAD_BYTES + len(content)
    if kind == "M":
        return size + check_item(content, depth + 1)
    for member in content:
        size += check_value(member, depth + 1)
        if size > _HOPELESS_BYTES:
            raise ItemTooLarge(ITEM_TOO_LARGE)
    return size


def _keep_one_type(value: Any) -> str:
    """Drops the members that DynamoDB ignores, null or unknown, and names the one type left."""
    if value is None:
        value = {}
    if not isinstance(value, dict):
        raise SerializationException("Unexpected value type in payload")
    for kind, content in list(value.items()):
        if content is None or kind not in _JSON_TYPES:
            del value[kind]
        elif type(content) is not _JSON_TYPES[kind]:
            raise wrong_json_type(content, bytes if kind == "B" else _JSON_TYPES[kind])
    if len(value) != 1:
        fault = "has more than one datatypes set" if value else "is empty"
        raise TypelessValue(
            f"Supplied AttributeValue {fault}, must contain exactly one of the supported datatypes"
        )
    return str(next(iter(value)))


def wrong_json_type(found: object, expected: type) -> SerializationException:
    """AWS's complaint about a JSON value of the wrong type, wherever it is in a request."""
    if isinstance(found, dict):
        return SerializationException("Start of structure or map found where not expected")
    if isinstance(found, list):
        return SerializationException("Start of list found where not expected")
    if expected is bytes:
        return SerializationException("only base-64-encoded strings are convertible to bytes")
    target = {str: "String", bool: "Boolean", int: "Integer", float: "Double"}.get(expected)
    if target is None:
        return SerializationException("Unexpected field type")
    token = {str: "STRING", int: "NUMBER", float: "DECIMAL"}.get(type(found), str(found).upper())
    return SerializationException(f"{token}_VALUE cannot be converted to {target}")


def _check_binary(text: str) -> int:
    """Returns the size of the bytes. Only one base64 spelling of them is accepted."""
    length = text_bytes(text)
    if length == 1:
        raise SerializationException("Buffer is too short for base64 encoding")
    if length % 4:
        raise SerializationException(
            f"Base64 encoded length is expected a multiple of 4 bytes but found: {length}"
        )
    try:
        raw = b64decode(text, validate=True)
    except ValueError:
        raise SerializationException("Invalid Base64 character in a binary value") from None
    if b64encode(raw).decode() != text:
        # Observed, spelling included: the bits after the last byte must be zero.
        raise SerializationException("Invalid last non-pad Base64 character dectected")
    return len(raw)


def _check_set(kind: str, members: list[Any]) -> int:
    if not members:
        raise invalid_parameter(_EMPTY_SET[kind])
    member_kind = SET_TYPES[kind]
    size = 0
    for position, member in enumerate(members):
        scalar = {member_kind: member}
        size += check_value(scalar)
        members[position] = scalar[member_kind]
    if len(set(members)) < len(members):
        raise _duplicates(kind, members)
    # Observed: AWS answers with a set's members in order, though it does not promise to.
    members.sort(key=None if kind == "SS" else partial(comparable, member_kind))
    return size


def _duplicates(kind: str, members: list[str]) -> ValidationException:
    # Observed: the members before the first repeat are shown sorted, and the rest as sent.
    seen: set[str] = set()
    while members[len(seen)] not in seen:
        seen.add(members[len(seen)])
    in_order = sorted(seen, key=partial(comparable, SET_TYPES[kind])) + members[len(seen) :]
    quoted = [f'"{member}"' for member in in_order]
    shown = {"SS": f"[{', '.join(quoted)}] ", "NS": "", "BS": f"[{','.join(quoted)}]of type BS "}
    as_sent = f"[{', '.join(members)}]{'of type BS' if kind == 'BS' else ''} "
    current, older = (
        invalid_parameter(f"Input collection {each}contains duplicates.").message
        for each in (shown[kind], as_sent)
    )
    return BadValue(current, "Input collection contains duplicates" if kind == "NS" else older)


def type_of(value: Value) -> str:
    return next(iter(value))


def comparable(kind: str, content: str) -> Any:
    """A checked S, N or B as a Python value that sorts as DynamoDB sorts it.

    Strings stay as they are: the order of code points is the order of UTF-8 bytes.
    """
    if kind == "S":
        return content
    return Decimal(content) if kind == "N" else b64decode(content)
