"""What DynamoDB refuses in a well-formed expression before it looks at any item.

The order of the checks in the three `check_*` functions that take a whole expression is the order
in which AWS was observed to report faults. The messages lack the "Invalid ...Expression: " that
the caller puts before them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from os.path import dirname, join

from thermodynamo.expressions.operand_checks import check_action_operand, check_operands
from thermodynamo.expressions.tree import (
    ARITHMETIC,
    CONDITION_FUNCTIONS,
    CONNECTIVES,
    PREDICATES,
    UPDATE_FUNCTIONS,
    Node,
    OperatorNode,
    Path,
    PathStep,
    Placeholder,
    UpdateAction,
    walk,
)
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import MAX_DEPTH, Item

MAX_OPERATORS = 300
MAX_LIST_INDEX = 2**31 - 1


def check_condition(
    tree: Node, names: Mapping[str, str], values: Item, *, count_all: bool = True
) -> list[Node]:
    """Returns the nodes that it checked, as do the other two.

    Observed: an expression with too many operators is told how many it has. A statement is not,
    and passes `count_all=False`.
    """
    nodes = walk(tree)
    operations = [node for node in nodes if isinstance(node, OperatorNode)]
    _check_function_names(operations, allowed=CONDITION_FUNCTIONS, where="a condition")
    _check_function_places(tree, operations)
    _check_spelling(nodes)
    # Observed: from here on the first fault in the text wins, whatever its kind.
    for node in nodes:
        if isinstance(node, Path):
            _check_path(node, names)
        elif isinstance(node, Placeholder):
            _check_defined(node, values)
        elif isinstance(node, OperatorNode):
            check_operands(node, values)
    _check_operator_count(operations, count_all)
    return nodes


def check_update(
    sections: Sequence[Sequence[UpdateAction]], names: Mapping[str, str], values: Item
) -> list[Node]:
    actions = [action for section in sections for action in section]
    nodes = walk(*(part for each in actions for part in (each.path, each.operand) if part))
    operations = [node for node in nodes if isinstance(node, OperatorNode)]
    _check_spelling(nodes)
    _check_function_names(operations, allowed=UPDATE_FUNCTIONS, where="an update")
    _check_appends(operations)
    verbs = [section[0].verb for section in sections]
    for position, verb in enumerate(verbs):
        if verb in verbs[:position]:
            raise ValidationException(
                f'The "{verb}" section can only be used once in an update expression;'
            )
    for node in nodes:
        if isinstance(node, Path):
            _check_path(node, names)
    for node in nodes:
        if isinstance(node, Placeholder):
            _check_defined(node, values)
    check_paths_apart([action.path for action in actions])
    for action in actions:
        check_action_operand(action, values)
    for operation in operations:
        check_operands(operation, values)
    _check_operator_count(operations, count_all=False)
    return nodes


def check_projection(paths: Sequence[Path], names: Mapping[str, str]) -> list[Node]:
    _check_spelling(paths)
    for path in paths:
        _check_path(path, names)
    check_paths_apart(paths)
    return list(paths)


def check_paths_apart(paths: Sequence[Path]) -> None:
    """Refuses a path that holds another, and two that take one value for a map and a list."""
    first_through: dict[tuple[PathStep, ...], Path] = {}
    conflict = None
    for path in paths:
        for length in range(1, len(path.steps) + 1):
            earlier = first_through.get(path.steps[:length])
            if earlier is None:
                first_through[path.steps[:length]] = path
            elif length in (len(earlier.steps), len(path.steps)):
                raise _clash("overlap", earlier, path)
            elif type(earlier.steps[length]) is not type(path.steps[length]):
                conflict = conflict or _clash("conflict", earlier, path)
    if conflict:
        raise conflict


def _clash(how: str, one: Path, two: Path) -> ValidationException:
    return ValidationException(
        f"Two document paths {how} with each other; must remove or rewrite one of these paths; "
        f"path one: {one}, path two: {two}"
    )


def _check_function_names(
    operations: Iterable[OperatorNode], *, allowed: Mapping[str, int], where: str
) -> None:
    for operation in operations:
        name = operation.operator
        if name in allowed or name in PREDICATES or name in ARITHMETIC:
            continue
        if name in CONDITION_FUNCTIONS or name in UPDATE_FUNCTIONS:
            raise ValidationException(
                f"The function is not allowed in {where} expression; function: {name}"
            )
        raise ValidationException(f"Invalid function name; function: {name}")


def _check_function_places(tree: Node, operations: Iterable[OperatorNode]) -> None:
    """`size` can only be an operand, and every other function can only be a condition."""
    places = [(node, each.operator in CONNECTIVES) for each in operations for node in each.operands]
    for node, wants_condition in (*places, (tree, True)):
        if isinstance(node, OperatorNode) and (node.operator == "size") == wants_condition:
            raise _misplaced(node)


def _check_appends(operations: Iterable[OperatorNode]) -> None:
    """Observed: `list_append` may hold `if_not_exists`, but can't be an operand itself."""
    for operation in operations:
        for node in operation.operands:
            if isinstance(node, OperatorNode) and node.operator == "list_append":
                raise _misplaced(node)


def _misplaced(function: OperatorNode) -> ValidationException:
    return ValidationException(
        "The function is not allowed to be used this way in an expression; "
        f"function: {function.operator}"
    )


@cache
def _reserved_words() -> frozenset[str]:
    with open(join(dirname(__file__), "reserved_words.txt"), encoding="ascii") as file:
        return frozenset(file.read().split())


def _check_spelling(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if not isinstance(node, Path):
            continue
        for name in node.written:
            if name.upper() in _reserved_words():
                raise ValidationException(
                    f"Attribute name is a reserved keyword; reserved keyword: {name}"
                )
        for step in node.steps:
            if isinstance(step, int) and step > MAX_LIST_INDEX:
                raise ValidationException(
                    f"List index is not within the allowable range; index: [{step}]"
                )


def _check_path(path: Path, names: Mapping[str, str]) -> None:
    for name in path.written:
        if name.startswith("#") and name not in names:
            raise ValidationException(
                "An expression attribute name used in the document path is not defined; "
                f"attribute name: {name}"
            )
    if len(path.steps) > MAX_DEPTH:
        raise ValidationException(
            f"The document path has too many nesting levels; nesting levels: {len(path.steps)}"
        )


def _check_defined(placeholder: Placeholder, values: Item) -> None:
    if placeholder.key not in values:
        raise ValidationException(
            "An expression attribute value used in expression is not defined; "
            f"attribute value: {placeholder.key}"
        )


def _check_operator_count(operations: Iterable[OperatorNode], count_all: bool) -> None:
    """Documented for updates and observed for conditions, in which AND and OR count too."""
    count = sum(
        len(each.operands) - 1 if each.operator in ("AND", "OR") else 1 for each in operations
    )
    if count > MAX_OPERATORS:
        shown = count if count_all else MAX_OPERATORS + 1
        raise ValidationException(
            f"The expression contains too many operators; operator count: {shown}"
        )
