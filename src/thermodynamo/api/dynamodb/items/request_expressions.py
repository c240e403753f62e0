"""A request's expressions, or the older parameters that stand in for them."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter

from msgspec import structs

from thermodynamo.api.shapes import Shape
from thermodynamo.expressions import Expressions, read_expressions, read_legacy
from thermodynamo.items.errors import ValidationException

# A request's field, and the argument that takes it, in the order in which AWS lists them.
_EXPRESSIONS = {
    "projection_expression": "projection",
    "update_expression": "update",
    "condition_expression": "condition",
    "filter_expression": "filter",
    "key_condition_expression": "key_condition",
}
_LEGACY = {
    "attributes_to_get": "attributes_to_get",
    "attribute_updates": "attribute_updates",
    "expected": "expected",
    "query_filter": "filter",
    "scan_filter": "filter",
    "conditional_operator": "conditional_operator",
    "key_conditions": "key_conditions",
}
_WITHOUT_VALUES = {"projection"}
_NONE = read_legacy()


@cache
def _fields(shape: type[Shape]) -> tuple[list[str], list[str]]:
    own = shape.__struct_fields__
    return [name for name in _EXPRESSIONS if name in own], [name for name in _LEGACY if name in own]


@cache
def _members(shape: type[Shape]) -> Callable[[Shape], tuple[object, ...]]:
    """A getter of all a request's expressions, placeholders and legacy parameters."""
    placeholders = ("expression_attribute_names", "expression_attribute_values")
    own = shape.__struct_fields__
    return attrgetter(*(name for name in (*_EXPRESSIONS, *_LEGACY, *placeholders) if name in own))


def expressions_of(request: Shape, *, in_transaction: bool = False) -> Expressions:
    members = _members(type(request))(request)
    if members.count(None) == len(members):
        return _NONE
    expression_fields, legacy_fields = _fields(type(request))
    texts, legacy = {}, {}
    for field in expression_fields:
        if (given := getattr(request, field)) is not None:
            texts[_EXPRESSIONS[field]] = given
    for field in legacy_fields:
        if (given := getattr(request, field)) is not None:
            legacy[_LEGACY[field]] = given
    if texts and legacy:
        if "key_condition" not in texts:
            # Observed: KeyConditions alone may go with expressions, as Java's mapper sends it.
            legacy_fields = [field for field in legacy_fields if field != "key_conditions"]
        if mixed := _given(request, legacy_fields):
            raise mixed_parameters(mixed, _given(request, expression_fields))

    names = getattr(request, "expression_attribute_names", None)
    values = getattr(request, "expression_attribute_values", None)
    if in_transaction and not texts:  # Observed: it ignores names and values that nothing can use.
        return _NONE
    if names is not None and not texts:
        raise _needs_expressions("ExpressionAttributeNames")
    if values is not None and texts.keys() <= _WITHOUT_VALUES:
        raise _needs_expressions("ExpressionAttributeValues")
    if not texts:
        return read_legacy(**legacy)
    expressions = read_expressions(names=names, values=values, update_first=in_transaction, **texts)
    if legacy:
        return structs.replace(expressions, key_condition=read_legacy(**legacy).key_condition)
    return expressions


def _needs_expressions(member: str) -> ValidationException:
    return ValidationException(f"{member} can only be specified when using expressions")


def mixed_parameters(legacy: str, expressions: str) -> ValidationException:
    return ValidationException(
        "Can not use both expression and non-expression parameters in the same request: "
        f"Non-expression parameters: {{{legacy}}} Expression parameters: {{{expressions}}}"
    )


def _given(request: Shape, fields: list[str]) -> str:
    given = (field for field in fields if getattr(request, field) is not None)
    return ", ".join(field.title().replace("_", "") for field in given)
