"""What a WHERE clause says about a key: the alternatives that it has, each a Query's worth."""

from collections.abc import Collection
from itertools import chain, product
from math import prod

from thermodynamo.expressions.key_condition import KEY_OPERATORS, KeyComparison, key_clauses
from thermodynamo.expressions.tree import COMPARATORS, Constant, Node, OperatorNode, Path
from thermodynamo.items.errors import ValidationException

TOO_MANY_READS = "Too many decomposed read operations for a given query."

_MAX_BRANCHES = 1000  # Ours, since alternatives multiply.

# What all holds in one alternative: comparisons of key attributes, and conditions of other kinds.
Branch = tuple[KeyComparison | Node, ...]


def conjuncts(where: Node | None) -> tuple[Node, ...]:
    if isinstance(where, OperatorNode) and where.operator == "AND":
        return where.operands
    return () if where is None else (where,)


def key_comparison(node: Node, names: Collection[str]) -> KeyComparison | None:
    """The node as a Query would take it, if it compares one of these attributes with values."""
    if not isinstance(node, OperatorNode) or node.operator not in KEY_OPERATORS:
        return None
    subject, *values = node.operands
    if node.operator in COMPARATORS and isinstance(subject, Constant):
        subject, values = values[0], [subject]
    if _is_one_of(subject, names) and all(isinstance(each, Constant) for each in values):
        return key_clauses(node)[0].bind({})
    return None


def equalities(node: Node, names: Collection[str]) -> list[KeyComparison]:
    """The values that an `=` or an IN allows one of these attributes. Otherwise, none."""
    if isinstance(node, OperatorNode) and node.operator == "IN":
        subject, *choices = node.operands
        found = [key_comparison(OperatorNode("=", (subject, each)), names) for each in choices]
        return [each for each in found if each] if _is_one_of(subject, names) and all(found) else []
    comparison = key_comparison(node, names)
    return [comparison] if comparison and comparison.operator == "=" else []


def pins(node: Node, name: str) -> bool:
    """Whether every alternative gives the attribute a value. Documented: if not, it is a scan."""
    if isinstance(node, OperatorNode) and node.operator in ("AND", "OR"):
        pinned = [pins(operand, name) for operand in node.operands]
        return any(pinned) if node.operator == "AND" else all(pinned)
    return bool(equalities(node, (name,)))


def branches(node: Node, names: Collection[str]) -> list[Branch]:
    """Spreads AND over those ORs and INs that compare the named attributes."""
    assert isinstance(node, OperatorNode)
    if node.operator == "OR":
        found = [branch for operand in node.operands for branch in branches(operand, names)]
        _check_count(len(found))
        return found if any(map(_has_key, found)) else [(node,)]
    if node.operator == "AND":
        return _combine(node.operands, names)
    if comparison := key_comparison(node, names):
        return [(comparison,)]
    return [(each,) for each in equalities(node, names)] or [(node,)]


def _combine(operands: tuple[Node, ...], names: Collection[str]) -> list[Branch]:
    factors = [branches(operand, names) for operand in operands]
    # Observed: one `(sk = 1 OR other = 2)` is spread, but several are left as they are.
    mixed = [at for at, factor in enumerate(factors) if len(set(map(_has_key, factor))) > 1]
    if len(mixed) > 1:
        for at in mixed:
            factors[at] = [(operands[at],)]
    _check_count(prod(map(len, factors)))
    return [tuple(chain(*chosen)) for chosen in product(*factors)]


def _has_key(branch: Branch) -> bool:
    return any(isinstance(each, KeyComparison) for each in branch)


def _is_one_of(node: Node, names: Collection[str]) -> bool:
    return isinstance(node, Path) and len(node.steps) == 1 and node.attribute in names


def _check_count(count: int) -> None:
    if count > _MAX_BRANCHES:
        raise ValidationException(TOO_MANY_READS)
