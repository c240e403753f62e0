"""From the expression parameters of one request to things that can be run.

Applications send the same few expressions again and again with other values. Nearly every check
depends only on a request's shape: its texts, its names, and its values' keys and types. So the
first valid request of a shape leaves a plan, and later ones pay only for their values.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec import Struct

from thermodynamo.expressions import checks, placeholders
from thermodynamo.expressions.condition import Condition, compile_condition
from thermodynamo.expressions.key_condition import KeyClause, KeyComparison, key_clauses
from thermodynamo.expressions.operand_checks import CONTENT_CHECKED, check_contents
from thermodynamo.expressions.parser import Parser
from thermodynamo.expressions.projection import Projection, compile_projection
from thermodynamo.expressions.tree import Node, OperatorNode
from thermodynamo.expressions.update import Update, compile_update
from thermodynamo.items.errors import ApiError, BadValue, ValidationException
from thermodynamo.items.values import Item, TypelessValue, check_value, text_bytes

MAX_EXPRESSION_BYTES = 4096

# A plan takes a few hundred times the memory of its text at worst, so bound the text too.
_MAX_PLANS = 1024
_MAX_PLANNED_BYTES = 256 * 1024


class Expressions(Struct, frozen=True):
    update: Update | None = None
    condition: Condition | None = None
    filter: Condition | None = None
    projection: Projection | None = None
    key_condition: Sequence[KeyComparison] | None = None


class _Plan(Struct):
    names_bytes: int
    texts_bytes: int = 0
    update: Update | None = None
    condition: Condition | None = None
    filter: Condition | None = None
    projection: Projection | None = None
    key_clauses: Sequence[KeyClause] = ()
    # What has to be checked again in each request, and the parameter that it came from.
    rechecks: list[tuple[str, OperatorNode]] = []


class _Plans:
    """A bounded cache. When full it starts again, which needs no lock and no work on a hit."""

    def __init__(self) -> None:
        self.by_shape: dict[Hashable, _Plan] = {}
        self._size_bytes = 0

    def keep(self, shape: Hashable, plan: _Plan) -> None:
        size_bytes = plan.names_bytes + plan.texts_bytes
        self._size_bytes += size_bytes
        if len(self.by_shape) >= _MAX_PLANS or self._size_bytes > _MAX_PLANNED_BYTES:
            self.by_shape.clear()
            self._size_bytes = size_bytes
        self.by_shape[shape] = plan


_plans = _Plans()


def read_expressions(
    names: dict[str, str] | None,
    values: Item | None,
    update: str | None = None,
    condition: str | None = None,
    key_condition: str | None = None,
    filter: str | None = None,
    projection: str | None = None,
    update_first: bool = False,
) -> Expressions:
    """Validates as AWS does, and makes `values` canonical in place.

    Observed: a transaction checks the update before the condition, and UpdateItem after it.
    """
    given = {} if values is None else values
    values_bytes = 0
    typed_keys: list[str] = []
    # Observed: a value that isn't stored may nest one level deeper than an attribute, but not in a
    # Scan's filter.
    depth = 1 if filter is not None and key_condition is None else 0
    try:
        for key, value in given.items():
            values_bytes += len(key) + check_value(value, depth)
            typed_keys.append(key)
            typed_keys += value
    except ApiError as error:
        placeholders.check_maps(names, values)
        placed = "ExpressionAttributeValues contains invalid value: {} for key {}".format
        if isinstance(error, TypelessValue):
            raise TypelessValue(placed(error.message, key)) from None
        if isinstance(error, BadValue):
            error.older = placed(error.older, key)
        raise

    shape = (
        update,
        condition,
        key_condition,
        filter,
        projection,
        None if names is None else tuple(names.items()),
        None if values is None else tuple(typed_keys),
    )
    plan = _plans.by_shape.get(shape)
    if plan is None:
        placeholders.check_maps(names, values)
    names_bytes = plan.names_bytes if plan else placeholders.names_size_bytes(names or {})
    if names_bytes + values_bytes > placeholders.MAX_TOTAL_BYTES:
        raise placeholders.too_large(names_bytes, values_bytes)
    if plan is None:
        planner = _Planner(_Plan(names_bytes), names or {}, given)
        plan = planner.read(update, condition, key_condition, filter, projection, update_first)
        _plans.keep(shape, plan)

    for parameter, operation in plan.rechecks:
        try:
            check_contents(operation, given)
        except ValidationException as error:
            raise _blamed(parameter, error) from None
    return Expressions(
        plan.update.bind(given, values_bytes) if plan.update else None,
        plan.condition.bind(given) if plan.condition else None,
        plan.filter.bind(given) if plan.filter else None,
        plan.projection,
        [clause.bind(given) for clause in plan.key_clauses] if plan.key_clauses else None,
    )


def read_search_expressions(
    names: dict[str, str] | None, values: Item | None, condition: str | None, projection: str | None
) -> tuple[Node | None, Projection | None]:
    """For SearchVectors, which has more rules for its condition, and so needs it as a tree."""
    placeholders.check_maps(names, values)
    given, names_bytes = values or {}, placeholders.names_size_bytes(names or {})
    values_bytes = sum(len(key) + check_value(value) for key, value in given.items())
    if names_bytes + values_bytes > placeholders.MAX_TOTAL_BYTES:
        raise placeholders.too_large(names_bytes, values_bytes)
    plan = _Plan(names_bytes)
    planner = _Planner(plan, names or {}, given)
    tree = None if condition is None else planner._tree("SearchConditionExpression", condition)
    planner.read(None, None, None, None, projection, False)
    for parameter, operation in plan.rechecks:
        with _blaming(parameter):
            check_contents(operation, given)
    return tree, plan.projection


class _Planner:
    """Parses, checks and compiles one request's expressions, in the order observed on AWS."""

    def __init__(self, plan: _Plan, names: Mapping[str, str], values: Item) -> None:
        self._plan = plan
        self._names = names
        self._values = values
        self._nodes: list[Node] = []

    def read(
        self,
        update: str | None,
        condition: str | None,
        key_condition: str | None,
        filter: str | None,
        projection: str | None,
        update_first: bool,
    ) -> _Plan:
        plan = self._plan
        if update is not None and update_first:
            plan.update = self._update(update)
        if condition is not None:
            plan.condition = compile_condition(self._tree("ConditionExpression", condition))
        if update is not None and not update_first:
            plan.update = self._update(update)
        if filter is not None:
            plan.filter = compile_condition(self._tree("FilterExpression", filter))
        if key_condition is not None:
            plan.key_clauses = key_clauses(self._tree("KeyConditionExpression", key_condition))
        if projection is not None:
            plan.projection = self._projection(projection)
        placeholders.check_all_used(self._names, self._values, self._nodes)
        return plan

    def _update(self, text: str) -> Update:
        with _blaming("UpdateExpression"):
            sections = self._parser(text).update()
            self._nodes += checks.check_update(sections, self._names, self._values)
        return compile_update([action for section in sections for action in section])

    def _tree(self, parameter: str, text: str) -> Node:
        with _blaming(parameter):
            tree = self._parser(text).condition()
            nodes = checks.check_condition(tree, self._names, self._values)
        self._nodes += nodes
        self._plan.rechecks += [
            (parameter, node)
            for node in nodes
            if isinstance(node, OperatorNode) and node.operator in CONTENT_CHECKED
        ]
        return tree

    def _projection(self, text: str) -> Projection:
        with _blaming("ProjectionExpression"):
            paths = self._parser(text).projection()
            self._nodes += checks.check_projection(paths, self._names)
        return compile_projection(paths)

    def _parser(self, text: str) -> Parser:
        size_bytes = text_bytes(text)
        if not size_bytes:
            raise ValidationException("The expression can not be empty;")
        if size_bytes > MAX_EXPRESSION_BYTES:
            raise ValidationException(
                "Expression size has exceeded the maximum allowed size; "
                f"expression size: {size_bytes}"
            )
        self._plan.texts_bytes += size_bytes
        return Parser(text, self._names)


def _blamed(parameter: str, error: ValidationException) -> ValidationException:
    return ValidationException(f"Invalid {parameter}: {error.message}")


@contextmanager
def _blaming(parameter: str) -> Iterator[None]:
    try:
        yield
    except ValidationException as error:
        raise _blamed(parameter, error) from None
