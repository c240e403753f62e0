"""A Query's key condition: the few shapes of condition that name a range of keys."""

from typing import Literal, cast

from msgspec import Struct

from thermodynamo.expressions.tree import Constant, Node, OperatorNode, Path, Placeholder
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import Item, Value

KeyOperator = Literal["=", "<", "<=", ">", ">=", "BETWEEN", "begins_with"]

_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
KEY_OPERATORS = frozenset({*_MIRRORED, "BETWEEN", "begins_with"})


class KeyComparison(Struct, frozen=True):
    name: str
    operator: KeyOperator | None  # None for one of KeyConditions that names no range.
    values: tuple[Value, ...]


class KeyClause(Struct, frozen=True):
    """A comparison that still lacks its request's values."""

    name: str
    operator: KeyOperator
    operands: tuple[Placeholder | Constant, ...]

    def bind(self, values: Item) -> KeyComparison:
        bound: tuple[Value, ...] = ()
        for each in self.operands:
            bound += (values[each.key] if isinstance(each, Placeholder) else each.value,)
        return KeyComparison(self.name, self.operator, bound)


def key_clauses(tree: Node) -> list[KeyClause]:
    """The clauses of a checked condition, as written. The table's key is not known here."""
    clauses: dict[str, KeyClause] = {}
    pending = [tree]
    while pending:
        node = pending.pop()
        assert isinstance(node, OperatorNode)
        if node.operator == "AND":
            pending += reversed(node.operands)
            continue
        clause = _clause(node)
        if clause.name in clauses:
            raise _unsupported("must only contain one condition per key")
        clauses[clause.name] = clause
    return list(clauses.values())


def _clause(operation: OperatorNode) -> KeyClause:
    operator = operation.operator
    if operator not in KEY_OPERATORS:
        raise ValidationException(f"Invalid operator used in KeyConditionExpression: {operator}")
    key_comes_first = isinstance(operation.operands[0], Path)
    if not key_comes_first and operator not in _MIRRORED:
        raise _invalid(f"{operator} operator must have the key attribute as its first operand")
    name, given = None, []
    for operand in operation.operands:
        if isinstance(operand, OperatorNode):
            raise _unsupported("cannot contain nested operations")
        if not isinstance(operand, Path):
            given.append(operand)
        elif name is not None:
            raise _invalid("Multiple attribute names used in one condition")
        elif len(operand.steps) > 1:
            raise _unsupported("cannot have conditions on nested attributes")
        else:
            name = operand.attribute
    if name is None:
        raise _invalid("No key attribute specified")
    # Observed: `:low < sk` is taken as `sk > :low`.
    operator = operator if key_comes_first else _MIRRORED[operator]
    return KeyClause(name, cast(KeyOperator, operator), tuple(given))


def _unsupported(rule: str) -> ValidationException:
    return ValidationException(f"Invalid KeyConditionExpression: KeyConditionExpressions {rule}")


def _invalid(detail: str) -> ValidationException:
    return ValidationException(f"Invalid condition in KeyConditionExpression: {detail}")
