"""The one evaluator: a tree becomes a function of an item and a request's values."""

from collections.abc import Callable, Sequence
from typing import Any

from thermodynamo.expressions.operators import OPERATORS
from thermodynamo.expressions.tree import Constant, Node, OperatorNode, Path, Placeholder, walk
from thermodynamo.items.values import Item, Value

# Gives a bool for a condition. For an operand it gives a value, or None if that is missing.
Evaluator = Callable[[Item, Item], Any]


def evaluator(tree: Node) -> Evaluator:
    """Running the result takes a stack frame for each level of the tree, so bound its depth."""
    stack: list[Evaluator] = []
    for node in walk(tree):
        if isinstance(node, OperatorNode):
            first = len(stack) - len(node.operands)
            stack[first:] = [_operation(node.operator, stack[first:])]
        else:
            stack.append(_leaf(node))
    return stack[0]


def _leaf(node: Path | Placeholder | Constant) -> Evaluator:
    if isinstance(node, Constant):
        return lambda item, values: node.value
    if isinstance(node, Placeholder):
        return lambda item, values: values[node.key]
    name, inner_steps = node.attribute, node.steps[1:]
    if not inner_steps:
        return lambda item, values: item.get(name)

    def follow(item: Item, values: Item) -> Value | None:
        value = item.get(name)
        for step in inner_steps:
            if value is None:
                break
            if isinstance(step, str):
                value = value["M"].get(step) if "M" in value else None
            else:
                value = value["L"][step] if step < len(value.get("L", ())) else None
        return value

    return follow


def _operation(operator: str, operands: Sequence[Evaluator]) -> Evaluator:
    if operator in ("AND", "OR"):
        return _connective(operands, decisive=operator == "OR")
    first, last = operands[0], operands[-1]
    if operator == "if_not_exists":
        return lambda item, values: first(item, values) or last(item, values)
    function = OPERATORS[operator]
    if len(operands) == 1:
        return lambda item, values: function(first(item, values))
    if len(operands) == 2:
        return lambda item, values: function(first(item, values), last(item, values))
    return lambda item, values: function(*[operand(item, values) for operand in operands])


def _connective(operands: Sequence[Evaluator], *, decisive: bool) -> Evaluator:
    def evaluate(item: Item, values: Item) -> bool:
        for operand in operands:
            if operand(item, values) == decisive:
                return decisive
        return not decisive

    return evaluate
