"""What each operator and function demands of its operands, as far as a request alone can show."""

from thermodynamo.expressions.tree import (
    ARITHMETIC,
    CONDITION_FUNCTIONS,
    ORDERINGS,
    UPDATE_FUNCTIONS,
    Node,
    OperatorNode,
    Path,
    UpdateAction,
    value_of,
)
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import SET_TYPES, TYPES, Item, Value, comparable, type_of

MAX_IN_OPERANDS = 100

# The operators whose checks read their values' contents, and not only their types.
CONTENT_CHECKED = frozenset({"BETWEEN", "attribute_type"})

_INCORRECT_TYPE = "Incorrect operand type for operator or function"
_OPERAND_COUNTS = CONDITION_FUNCTIONS | UPDATE_FUNCTIONS | dict.fromkeys(ARITHMETIC, 2)
_NEED_A_PATH = frozenset({"attribute_exists", "attribute_not_exists", "if_not_exists"})
_OPERAND_TYPES = {
    **dict.fromkeys((*ORDERINGS, "BETWEEN"), frozenset({"S", "N", "B"})),
    **dict.fromkeys(ARITHMETIC, frozenset({"N"})),
    "begins_with": frozenset({"S", "B"}),
    "list_append": frozenset({"L"}),
    "size": TYPES - {"N", "BOOL", "NULL"},
}
_ACTION_TYPES = {"ADD": {"N", *SET_TYPES}, "DELETE": {*SET_TYPES}}
_LONG_TYPE_NAMES = {
    "S": "STRING",
    "N": "NUMBER",
    "B": "Binary",
    "BOOL": "BOOL",
    "NULL": "NULL",
    "L": "LIST",
    "M": "MAP",
}


def check_operands(operation: OperatorNode, values: Item) -> None:
    operator, operands = operation.operator, operation.operands
    _check_count(operator, len(operands))
    if operator not in UPDATE_FUNCTIONS and operator not in ARITHMETIC:
        _check_distinct(operation)
    if operator in _NEED_A_PATH and not isinstance(operands[0], Path):
        raise ValidationException(
            f"Operator or function requires a document path; operator or function: {operator}"
        )
    if operator in _OPERAND_TYPES:
        for operand in operands:
            kind = _known_type(operand, values)
            if kind and kind not in _OPERAND_TYPES[operator]:
                raise _incorrect_type(operator, kind)
    if operator == "attribute_type" and (kind := _known_type(operands[1], values)) != "S":
        # Observed: a path is refused, as having every type.
        raise _incorrect_type(operator, kind or "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}")
    if operator in CONTENT_CHECKED:
        check_contents(operation, values)


def check_contents(operation: OperatorNode, values: Item) -> None:
    """The part of `check_operands` that other values of the same types could still fail."""
    second = value_of(operation.operands[1], values)
    if second is None:
        return
    if operation.operator == "attribute_type":
        if second["S"] not in TYPES:
            raise ValidationException(
                f"Invalid attribute type name found; type: {second['S']}, "
                "valid types: {B,NULL,SS,BOOL,L,BS,N,NS,S,M}"
            )
    elif third := value_of(operation.operands[2], values):
        _check_bounds(second, third)


def check_action_operand(action: UpdateAction, values: Item) -> None:
    if action.operand is None or action.verb not in _ACTION_TYPES:
        return
    kind = _known_type(action.operand, values)
    if kind and kind not in _ACTION_TYPES[action.verb]:
        raise ValidationException(
            f"{_INCORRECT_TYPE}; operator: {action.verb}, operand type: {_LONG_TYPE_NAMES[kind]}, "
            "typeSet: ALLOWED_FOR_ADD_OPERAND"  # Observed: for DELETE too.
        )


def _check_count(operator: str, count: int) -> None:
    if count != _OPERAND_COUNTS.get(operator, count):
        raise ValidationException(
            "Incorrect number of operands for operator or function; "
            f"operator or function: {operator}, number of operands: {count}"
        )
    if operator == "IN" and count - 1 > MAX_IN_OPERANDS:
        raise ValidationException(
            f"The IN operator is provided with too many operands; number of operands: {count - 1}"
        )


def _check_distinct(operation: OperatorNode) -> None:
    """Observed for comparators and functions, and assumed for BETWEEN and IN."""
    first, *others = operation.operands
    if isinstance(first, Path) and any(
        isinstance(other, Path) and other.steps == first.steps for other in others
    ):
        raise ValidationException(
            "The first operand must be distinct from the remaining operands for this operator or "
            f"function; operator: {operation.operator}, first operand: {first}"
        )


def _check_bounds(low: Value, high: Value) -> None:
    ((low_kind, low_content),) = low.items()
    ((high_kind, high_content),) = high.items()
    if low_kind != high_kind:
        demand = "same data type for lower and upper bounds"
    elif comparable(low_kind, low_content) > comparable(high_kind, high_content):
        demand = "upper bound to be greater than or equal to lower bound"
    else:
        return
    raise ValidationException(
        f"The BETWEEN operator requires {demand}; "
        f"lower bound operand: AttributeValue: {{{low_kind}:{low_content}}}, "
        f"upper bound operand: AttributeValue: {{{high_kind}:{high_content}}}"
    )


def _known_type(node: Node, values: Item) -> str | None:
    if isinstance(node, OperatorNode):
        return "N" if node.operator == "size" else None
    value = value_of(node, values)
    return type_of(value) if value else None


def _incorrect_type(operator: str, kind: str) -> ValidationException:
    return ValidationException(
        f"{_INCORRECT_TYPE}; operator or function: {operator}, operand type: {kind}"
    )
