"""The parameters that came before expressions, with their own rules and messages, as trees.

A name here is always one top-level attribute, whatever dots or brackets it holds.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from thermodynamo.expressions.condition import Condition, compile_condition
from thermodynamo.expressions.key_condition import KEY_OPERATORS, KeyComparison, key_clauses
from thermodynamo.expressions.projection import Projection, compile_projection
from thermodynamo.expressions.request import Expressions
from thermodynamo.expressions.tree import Constant, OperatorNode, Path, UpdateAction
from thermodynamo.expressions.update import Update, compile_update
from thermodynamo.items.errors import ValidationException, invalid_parameter
from thermodynamo.items.values import (
    MAX_NAME_BYTES,
    SET_TYPES,
    TYPES,
    Value,
    bad_name,
    check_value,
    comparable,
    text_bytes,
    type_of,
)

# In the order in which AWS lists them.
ComparisonOperator = Literal[
    "IN",
    "NULL",
    "BETWEEN",
    "LT",
    "NOT_CONTAINS",
    "EQ",
    "GT",
    "NOT_NULL",
    "NE",
    "LE",
    "BEGINS_WITH",
    "GE",
    "CONTAINS",
]


class LegacyCondition(Struct, rename="pascal"):
    comparison_operator: ComparisonOperator
    attribute_value_list: list[Any] | None = None


class ExpectedAttributeValue(Struct, rename="pascal"):
    value: Any = None
    exists: bool | None = None
    comparison_operator: ComparisonOperator | None = None
    attribute_value_list: list[Any] | None = None


class AttributeValueUpdate(Struct, rename="pascal"):
    value: Any = None
    action: Literal["ADD", "PUT", "DELETE"] | None = None


class _Comparison(NamedTuple):
    operator: str  # In the tree.
    value_count: int | None  # None for one or more.
    types: frozenset[str] = TYPES


_ORDERED = frozenset({"S", "N", "B"})
_SCALARS = _ORDERED | {"BOOL", "NULL"}
_COMPARISONS = {
    "EQ": _Comparison("=", 1),
    "NE": _Comparison("<>", 1),
    "LT": _Comparison("<", 1, _ORDERED),
    "LE": _Comparison("<=", 1, _ORDERED),
    "GT": _Comparison(">", 1, _ORDERED),
    "GE": _Comparison(">=", 1, _ORDERED),
    "BETWEEN": _Comparison("BETWEEN", 2, _ORDERED),
    "IN": _Comparison("IN", None, _ORDERED),
    "NULL": _Comparison("attribute_not_exists", 0),
    "NOT_NULL": _Comparison("attribute_exists", 0),
    "CONTAINS": _Comparison("contains", 1, _SCALARS),
    "NOT_CONTAINS": _Comparison("contains", 1, _SCALARS),
    "BEGINS_WITH": _Comparison("begins_with", 1, frozenset({"S", "B"})),
}


def read_legacy(
    *,
    expected: Mapping[str, ExpectedAttributeValue] | None = None,
    attribute_updates: Mapping[str, AttributeValueUpdate] | None = None,
    key_conditions: Mapping[str, LegacyCondition] | None = None,
    filter: Mapping[str, LegacyCondition] | None = None,
    attributes_to_get: Sequence[str] | None = None,
    conditional_operator: str | None = None,
) -> Expressions:
    """Validates as AWS does, and makes values canonical in place. Enums are already checked."""
    update = None if attribute_updates is None else _update(attribute_updates)
    expectations = [_expectation(name, each) for name, each in (expected or {}).items()]
    filters = _comparisons(filter or {})
    if conditional_operator is not None and len(expectations or filters) < 2:
        raise ValidationException(
            "ConditionalOperator can only be used when Filter or Expected has two or more elements"
            if expectations or filters
            else "ConditionalOperator cannot be used without Filter or Expected"
        )
    return Expressions(
        update=update,
        condition=_joined(expectations, conditional_operator),
        filter=_joined(filters, conditional_operator),
        projection=None if attributes_to_get is None else _projection(attributes_to_get),
        key_condition=None if key_conditions is None else _key_condition(key_conditions),
    )


def _path(name: str) -> Path:
    if not 0 < text_bytes(name) <= MAX_NAME_BYTES:
        raise bad_name(name)
    return Path((name,))


def _joined(clauses: Sequence[OperatorNode], operator: str | None) -> Condition | None:
    return compile_condition(OperatorNode(operator or "AND", tuple(clauses))) if clauses else None


def _comparisons(conditions: Mapping[str, LegacyCondition]) -> list[OperatorNode]:
    return [
        _comparison(name, each.comparison_operator, each.attribute_value_list or ())
        for name, each in conditions.items()
    ]


def _comparison(name: str, operator: str, values: Sequence[Value]) -> OperatorNode:
    for value in values:
        check_value(value)
    rule = _COMPARISONS[operator]
    if not (values if rule.value_count is None else len(values) == rule.value_count):
        raise invalid_parameter(
            f"Invalid number of argument(s) for the {operator} ComparisonOperator"
        )
    kinds = {type_of(value) for value in values}
    if len(kinds) > 1:
        raise invalid_parameter("AttributeValues inside AttributeValueList must be of same type")
    if not kinds <= rule.types:
        raise invalid_parameter(
            f"ComparisonOperator {operator} is not valid for {kinds.pop()} AttributeValue type"
        )
    if operator == "BETWEEN":
        kind = kinds.pop()
        if comparable(kind, values[0][kind]) > comparable(kind, values[1][kind]):
            raise ValidationException(
                "The BETWEEN condition was provided a range where the lower bound is greater than "
                "the upper bound"
            )
    path = _path(name)
    clause = OperatorNode(rule.operator, (path, *map(Constant, values)))
    if operator != "NOT_CONTAINS":
        return clause
    # Observed: unlike `NOT contains(...)`, and unlike NE, this is false of a missing attribute.
    return OperatorNode(
        "AND", (OperatorNode("attribute_exists", (path,)), OperatorNode("NOT", (clause,)))
    )


def _expectation(name: str, expected: ExpectedAttributeValue) -> OperatorNode:
    operator, listed = expected.comparison_operator, expected.attribute_value_list
    single = [] if expected.value is None else [expected.value]
    if single and listed is not None:
        fault = "Value and AttributeValueList cannot be used together"
    elif operator is not None:
        if expected.exists is not None:
            fault = "Exists and ComparisonOperator cannot be used together"
        elif not single and listed is None and _COMPARISONS[operator].value_count != 0:
            fault = f"Value or AttributeValueList must be used with ComparisonOperator: {operator}"
        else:
            return _comparison(name, operator, listed or single)
    elif listed is not None:
        fault = "AttributeValueList can only be used with a ComparisonOperator"
    elif expected.exists is False:
        if not single:
            return _comparison(name, "NULL", ())
        fault = "Value cannot be used when Exists is false"
    elif single:
        return _comparison(name, "EQ", single)
    else:
        fault = f"Value must be provided when Exists is {'true' if expected.exists else 'null'}"
    raise invalid_parameter(f"{fault} for Attribute: {name}")


def _key_condition(conditions: Mapping[str, LegacyCondition]) -> list[KeyComparison]:
    clauses = _comparisons(conditions)
    if not clauses:
        raise ValidationException("Conditions can be of length 1 or 2 only")
    # Observed: an operator that no key can take is refused only once the key's names are checked.
    return [
        key_clauses(clause)[0].bind({})
        if clause.operator in KEY_OPERATORS
        else KeyComparison(name, None, ())
        for name, clause in zip(conditions, clauses, strict=True)
    ]


def _projection(names: Sequence[str]) -> Projection:
    paths: dict[str, Path] = {}
    for name in names:
        if name in paths:
            raise invalid_parameter(f"Duplicate value in attribute name: {name}")
        paths[name] = _path(name)
    return compile_projection(list(paths.values()))


def _update(updates: Mapping[str, AttributeValueUpdate]) -> Update:
    actions = [_action(_path(name), update) for name, update in updates.items()]
    return compile_update(actions, mismatch="Type mismatch for attribute to update")


def _action(path: Path, update: AttributeValueUpdate) -> UpdateAction:
    if update.value is None:
        if update.action != "DELETE":
            raise invalid_parameter(
                "Only DELETE action is allowed when no attribute value is specified"
            )
        return UpdateAction("REMOVE", path)
    check_value(update.value)
    kind, operand = type_of(update.value), Constant(update.value)
    if update.action == "DELETE":
        if kind not in SET_TYPES:
            raise invalid_parameter(
                f"DELETE action with value is not supported for the type {kind}"
            )
        return UpdateAction("DELETE", path, operand)
    if update.action == "ADD":
        # Observed: a list is appended, though only numbers and sets are documented.
        if kind not in ("N", "L", *SET_TYPES):
            raise invalid_parameter(f"ADD action is not supported for the type {kind}")
        return UpdateAction("ADD", path, operand)
    return UpdateAction("SET", path, operand)
