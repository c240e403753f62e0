"""What a SELECT may say about the key of the table or the index that it reads. All observed."""

from itertools import takewhile

from thermodynamo.api.dynamodb.partiql.single_item import check_key_type
from thermodynamo.expressions import KeyComparison
from thermodynamo.expressions.partiql.branches import Branch, branches, conjuncts, equalities, pins
from thermodynamo.expressions.tree import COMPARATORS, Node, OperatorNode, Path, attributes_of, walk
from thermodynamo.items.definitions import KeyAttribute, KeySchema
from thermodynamo.items.errors import ValidationException


def check_no_path_into_key(schema: KeySchema, nested: frozenset[str]) -> None:
    for attribute in reversed(schema.attributes):
        if attribute.name in nested:
            raise ValidationException(
                "Key attributes must be scalars; list random access '[]' and map lookup '.' are "
                f"not allowed: Key {attribute.name}"
            )


def leading_branches(schema: KeySchema, where: Node) -> list[Branch]:
    """The branches before the first alternative that does not give the partition key."""
    is_or = isinstance(where, OperatorNode) and where.operator == "OR"
    alternatives = where.operands if isinstance(where, OperatorNode) and is_or else (where,)
    names = [attribute.name for attribute in schema.attributes]
    keyed = takewhile(lambda each: pins(each, names[0]), alternatives)
    return [branch for alternative in keyed for branch in branches(alternative, names)]


def check_plain_queries(schema: KeySchema, found: list[Branch]) -> list[Branch]:
    """The branches before the first that is no plain Query. Refuses their mistyped key values."""
    plain = list(takewhile(lambda branch: _is_plain_query(schema, branch), found))
    for branch in plain:
        for attribute in reversed(schema.attributes):
            for comparison in _comparisons(attribute, branch):
                check_key_type(attribute, comparison.values[0])
    return plain


def has_mistyped_key(schema: KeySchema, found: list[Branch]) -> bool:
    return any(
        attribute.type not in comparison.values[0]
        for branch in found
        for attribute in schema.attributes
        for comparison in _comparisons(attribute, branch)
    )


def tested_attributes(branch: Branch) -> frozenset[str]:
    """The attributes that a branch tests, other than in key conditions or in its filter."""
    tests = [each for each in _others(branch) if not _is_left_to_filter(each)]
    return attributes_of(walk(*tests))[0] if tests else frozenset()


def check_filters(schema: KeySchema, plain: list[Branch]) -> None:
    """What is not a plain Query's key condition is its filter, which refuses a key attribute."""
    if filters := [clause for branch in plain for clause in _others(branch)]:
        filtered, _ = attributes_of(walk(*filters))
        for attribute in reversed(schema.attributes):
            if attribute.name in filtered:
                raise _key_in_filter(attribute)


def check_negated_sort_key(schema: KeySchema, where: Node) -> None:
    """`NOT sk = 1 OR other = 2` ends up in a filter as a whole."""
    sort = {attribute.name for attribute in schema.sort}
    for clause in conjuncts(where):
        if not isinstance(clause, OperatorNode) or clause.operator != "OR":
            continue
        negates_key = any(
            isinstance(each, OperatorNode)
            and each.operator == "NOT"
            and equalities(each.operands[0], sort)
            for each in clause.operands
        )
        if negates_key and attributes_of(walk(clause))[0] != sort:
            raise _key_in_filter(schema.sort[0])


def _is_plain_query(schema: KeySchema, branch: Branch) -> bool:
    """Whether it has one distinct key condition, at most, on each key attribute, and no other."""
    tested = tested_attributes(branch)
    for attribute in schema.attributes:
        comparisons = _comparisons(attribute, branch)
        if attribute.name in tested or any(each != comparisons[0] for each in comparisons):
            return False
    return True


def _others(branch: Branch) -> list[Node]:
    return [clause for clause in branch if not isinstance(clause, KeyComparison)]


def _comparisons(attribute: KeyAttribute, branch: Branch) -> list[KeyComparison]:
    return [c for c in branch if isinstance(c, KeyComparison) and c.name == attribute.name]


def _is_left_to_filter(clause: Node) -> bool:
    """Whether it compares two paths, or negates an AND or an OR."""
    match clause:
        case OperatorNode("NOT", (OperatorNode("AND" | "OR"),)):
            return True
        case OperatorNode(operator, (Path(), Path())):
            return operator in COMPARATORS
    return False


def _key_in_filter(attribute: KeyAttribute) -> ValidationException:
    return ValidationException(
        "Filter Expression can only contain non-primary key attributes: Primary key attribute: "
        f"{attribute.name}"
    )
