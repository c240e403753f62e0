"""A request's expressions, or the older parameters that stand in for them."""

from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter
from typing import Any

from msgspec import structs

from thermodynamo.api.shapes import Shape
from thermodynamo.expressions import Expressions, read_expressions, read_legacy
from thermodynamo.items.errors import ValidationException

# A request's fields, in the order in which AWS lists them.
_EXPRESSIONS = (
    "projection_expression",
    "update_expression",
    "condition_expression",
    "filter_expression",
    "key_condition_expression",
)
# Each with the argument of `read_legacy` that takes it.
_LEGACY = {
    "attributes_to_get": "attributes_to_get",
    "attribute_updates": "attribute_updates",
    "expected": "expected",
    "query_filter": "filter",
    "scan_filter": "filter",
    "conditional_operator": "conditional_operator",
    "key_conditions": "key_conditions",
}
# In the order in which `read_expressions` takes them.
_ARGUMENTS = (
    "expression_attribute_names",
    "expression_attribute_values",
    "update_expression",
    "condition_expression",
    "key_condition_expression",
    "filter_expression",
    "projection_expression",
)
_NONE = read_legacy()


@cache
def _members(shape: type[Shape]) -> Callable[[Shape], tuple[Any, ...]]:
    """A getter of a request's `_ARGUMENTS`, and then of the legacy parameters that it may have."""
    own = shape.__struct_fields__
    arguments = (name if name in own else "absent" for name in _ARGUMENTS)
    return attrgetter(*arguments, *(name for name in _LEGACY if name in own))


def expressions_of(request: Shape, *, in_transaction: bool = False) -> Expressions:
    members = _members(type(request))(request)
    given = len(members) - members.count(None)
    if not given:
        return _NONE
    names, values, update, condition, key_condition, filter, projection = members[:7]
    expressions = 5 - members[2:7].count(None)
    has_legacy = given > expressions + (names is not None) + (values is not None)
    if expressions and has_legacy:
        _check_not_mixed(request)
    if not expressions:
        if in_transaction:  # Observed: it ignores names and values that nothing can use.
            return _NONE
        if names is not None:
            raise _needs_expressions("ExpressionAttributeNames")
    if values is not None and expressions == (projection is not None):  # A projection takes none.
        raise _needs_expressions("ExpressionAttributeValues")
    if not expressions:
        return _read_legacy(request)
    read = read_expressions(
        names, values, update, condition, key_condition, filter, projection, in_transaction
    )
    if has_legacy:
        return structs.replace(read, key_condition=_read_legacy(request).key_condition)
    return read


def _check_not_mixed(request: Shape) -> None:
    legacy, expressions = _given(request, _LEGACY), _given(request, _EXPRESSIONS)
    # Observed: KeyConditions alone may go with expressions, as Java's mapper sends it.
    if "key_conditions" in legacy and "key_condition_expression" not in expressions:
        legacy.remove("key_conditions")
    if legacy:
        raise mixed_parameters(_listed(legacy), _listed(expressions))


def _read_legacy(request: Shape) -> Expressions:
    return read_legacy(**{_LEGACY[f]: getattr(request, f) for f in _given(request, _LEGACY)})


def _needs_expressions(member: str) -> ValidationException:
    return ValidationException(f"{member} can only be specified when using expressions")


def mixed_parameters(legacy: str, expressions: str) -> ValidationException:
    return ValidationException(
        "Can not use both expression and non-expression parameters in the same request: "
        f"Non-expression parameters: {{{legacy}}} Expression parameters: {{{expressions}}}"
    )


def _given(request: Shape, fields: Iterable[str]) -> list[str]:
    return [field for field in fields if getattr(request, field, None) is not None]


def _listed(fields: list[str]) -> str:
    return ", ".join(field.title().replace("_", "") for field in fields)
