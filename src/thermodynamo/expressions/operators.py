"""What each operator and function makes of checked values. None stands for a missing one."""

from base64 import b64decode
from collections.abc import Callable
from operator import add, ge, gt, le, lt
from typing import Any

from thermodynamo.items import numbers
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import SET_TYPES, Value, comparable

INCORRECT_TYPE = "An operand in the update expression has an incorrect data type"


def present(value: Value | None) -> Value:
    """An update's operand. Unlike a condition's, it has to exist."""
    if value is None:
        raise ValidationException(
            "The provided expression refers to an attribute that does not exist in the item"
        )
    return value


def _equal(left: Value | None, right: Value | None) -> bool:
    return left is not None and left == right


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Value | None, Value | None], bool]:
    def compare(left: Value | None, right: Value | None) -> bool:
        if left is None or right is None:
            return False
        (kind,) = left
        if kind not in right or kind not in ("S", "N", "B"):
            return False
        return holds(comparable(kind, left[kind]), comparable(kind, right[kind]))

    return compare


_at_most = _ordering(le)


def _begins_with(whole: Value | None, prefix: Value | None) -> bool:
    if whole is None or prefix is None:
        return False
    if "S" in whole and "S" in prefix:
        return bool(whole["S"].startswith(prefix["S"]))
    if "B" in whole and "B" in prefix:
        return b64decode(whole["B"]).startswith(b64decode(prefix["B"]))
    return False


def _contains(whole: Value | None, part: Value | None) -> bool:
    if whole is None or part is None:
        return False
    ((kind, content),) = whole.items()
    if kind == "L":
        return part in content
    if kind == "B":
        return "B" in part and b64decode(part["B"]) in b64decode(content)
    part_kind = "S" if kind == "S" else SET_TYPES.get(kind)
    return part_kind in part and part[part_kind] in content


def _size(value: Value | None) -> Value | None:
    if value is None:
        return None
    ((kind, content),) = value.items()
    if kind in ("N", "BOOL", "NULL"):
        return None
    if kind == "S" and not content.isascii():
        # Observed: a string's size is in UTF-16 code units.
        return {"N": str(len(content.encode("utf-16-le")) // 2)}
    return {"N": str(len(b64decode(content) if kind == "B" else content))}


def _combining(kind: str, combine: Callable[[Any, Any], Any]) -> Callable[..., Value]:
    def apply(left: Value | None, right: Value | None) -> Value:
        left, right = present(left), present(right)
        if kind not in left or kind not in right:
            raise ValidationException(INCORRECT_TYPE)
        return {kind: combine(left[kind], right[kind])}

    return apply


# AND, OR and if_not_exists are not here, because they don't evaluate all of their operands.
OPERATORS: dict[str, Callable[..., Any]] = {
    "=": _equal,
    # Observed: this alone of the comparators is true of a missing attribute.
    "<>": lambda left, right: not _equal(left, right),
    "<": _ordering(lt),
    "<=": _at_most,
    ">": _ordering(gt),
    ">=": _ordering(ge),
    "BETWEEN": lambda value, low, high: _at_most(low, value) and _at_most(value, high),
    "IN": lambda value, *choices: any(_equal(value, choice) for choice in choices),
    "NOT": lambda holds: not holds,
    "attribute_exists": lambda value: value is not None,
    "attribute_not_exists": lambda value: value is None,
    "attribute_type": lambda value, name: value is not None and name["S"] in value,
    "begins_with": _begins_with,
    "contains": _contains,
    "size": _size,
    "+": _combining("N", numbers.add),
    "-": _combining("N", numbers.subtract),
    "list_append": _combining("L", add),
}
