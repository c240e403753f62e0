"""Literals and parameters, as attribute values."""

from collections.abc import Iterator, Sequence
from typing import Any

from thermodynamo.expressions.partiql.syntax import Term
from thermodynamo.expressions.partiql.tokens import INT32, scale_of
from thermodynamo.items import numbers
from thermodynamo.items.errors import ValidationException, invalid_parameter
from thermodynamo.items.values import MAX_DEPTH, TOO_DEEP, Item, Value, check_value, type_of

LITERALS = frozenset({"Lit", "Parameter", "List", "Bag", "Struct", "Missing"})

WRONG_COUNT = "Number of parameters in request and statement don't match."
SEVERAL_ITEMS = (
    "Unsupported operation: Inserting multiple items in a single statement is not supported, "
    'use "INSERT INTO tableName VALUE item" instead'
)


def check_parameters(parameters: Sequence[Value]) -> int:
    """Makes them canonical and returns their size. Observed: this comes before any parsing."""
    size_bytes = 0
    for parameter in parameters:
        for number in _numbers_in(parameter, 0):
            _check_readable(number)
        size_bytes += check_value(parameter, 0)
    return size_bytes


def _numbers_in(value: Any, depth: int) -> Iterator[str]:
    """`value` is unchecked. Whatever is malformed or too deep is left for `check_value`."""
    if not isinstance(value, dict) or depth > MAX_DEPTH:
        return
    for kind, content in value.items():
        members = content.values() if isinstance(content, dict) else content
        if kind == "N" and isinstance(content, str):
            yield content
        elif kind == "NS" and isinstance(content, list):
            yield from (member for member in content if isinstance(member, str))
        elif kind in ("L", "M") and isinstance(content, list | dict):
            for member in members:
                yield from _numbers_in(member, depth + 1)


def _check_readable(number: str) -> None:
    """Observed: a parameter's exponent is read in 32 bits, unlike an attribute's, and wraps."""
    if not number:
        raise ValidationException(numbers.UNCONVERTIBLE)
    scale = scale_of(number)
    if scale is None:
        raise ValidationException(f"{numbers.UNCONVERTIBLE}: {number}")
    if 1 - scale not in INT32:
        raise ValidationException(
            "Number underflow. Attempting to store a number with magnitude smaller than supported "
            "range"
        )


def literal_value(term: Term, parameters: Sequence[Value]) -> Value:
    """Observed: a parameter is a whole value. It can't be part of a list, a map or a set."""
    if term.kind == "Parameter":
        if term.position >= len(parameters):
            raise ValidationException(WRONG_COUNT)
        return parameters[term.position]
    value = _value(term, parameters, "root", 0)
    if term.parts:
        check_value(value, 0)
    return value


def literal_item(term: Term, parameters: Sequence[Value]) -> Item:
    if term.kind == "Struct":
        # Observed: messages call each of an item's attributes the root.
        return {
            name: literal_value(part, parameters) for name, part in _members(term, parameters, None)
        }
    if term.kind == "Parameter" and "M" in (given := literal_value(term, parameters)):  # Assumed.
        return dict(given["M"])
    raise ValidationException(SEVERAL_ITEMS)


def _value(term: Term, parameters: Sequence[Value], place: str, depth: int) -> Value:
    def member(part: Term, step: str) -> Value:
        return _value(part, parameters, place + step, depth + 1)

    if depth >= MAX_DEPTH:
        raise ValidationException(f"{TOO_DEEP} under {place}")
    match term.kind:
        case "Lit":
            return _scalar(term, place)
        case "List":
            return {"L": [member(part, f"[{at}]") for at, part in enumerate(term.parts)]}
        case "Struct":
            return {
                "M": {
                    key: member(part, f".{key}") for key, part in _members(term, parameters, place)
                }
            }
        case "Bag":
            return _set(term.parts, place)
        case _:
            raise ValidationException(
                f"Unsupported data type: {term.name or term.kind} under key {place} at "
                f"{term.token.place}"
            )


def _scalar(term: Term, place: str) -> Value:
    if term.token.kind == "string":
        return {"S": term.name}
    if term.token.kind == "keyword":
        return {"NULL": True} if term.name == "NULL" else {"BOOL": term.name == "TRUE"}
    try:
        return {"N": numbers.canonical(term.name)}
    except ValidationException as error:
        raise ValidationException(f"{error.message} under {place}") from None


def _members(term: Term, parameters: Sequence[Value], place: str | None) -> list[tuple[str, Term]]:
    """A map's names and values. `place` is None for the item that an INSERT gives."""
    members: dict[str, Term] = {}
    for key, part in zip(term.parts[::2], term.parts[1::2], strict=True):
        name = literal_value(key, parameters) if key.kind in ("Lit", "Parameter") else {}
        if "S" not in name:
            raise ValidationException(f"Key of a tuple must be a string at {key.token.place}")
        if name["S"] in members:
            blamed = key if place is None else term  # Observed.
            raise ValidationException(
                f"Duplicate keys in tuple. Key: {name['S']} under {place or 'root'} at "
                f"{blamed.token.place}"
            )
        members[name["S"]] = part
    return list(members.items())


def _set(parts: Sequence[Term], place: str) -> Value:
    if not parts:
        raise ValidationException("Empty bags are not supported")
    for part in parts:
        is_scalar = part.kind == "Lit" and part.token.kind in ("string", "number")
        if not is_scalar or part.token.kind != parts[0].token.kind:
            raise ValidationException(
                "Unsupported data type in Bag. DynamoDB only supports either numbers or strings in "
                f"bags at {part.token.place}"
            )
    members = [_scalar(part, place) for part in parts]
    kind = type_of(members[0])
    contents = [member[kind] for member in members]
    if len(set(contents)) < len(contents):
        raise invalid_parameter(f"Input collection [{', '.join(contents)}] contains duplicates.")
    return {f"{kind}S": contents}
