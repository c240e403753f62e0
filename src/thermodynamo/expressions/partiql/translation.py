"""From a statement's syntax and its parameters to the trees that expressions also become."""

import re
from collections.abc import Sequence

from thermodynamo.expressions.checks import check_condition, check_projection, check_update
from thermodynamo.expressions.evaluation import evaluator
from thermodynamo.expressions.partiql.literals import (
    LITERALS,
    WRONG_COUNT,
    literal_item,
    literal_value,
)
from thermodynamo.expressions.partiql.parser import parse
from thermodynamo.expressions.partiql.statements import (
    Columns,
    DeleteStatement,
    ExistsStatement,
    InsertStatement,
    SelectStatement,
    Statement,
    UpdateStatement,
)
from thermodynamo.expressions.partiql.syntax import Assignment, Syntax, Term
from thermodynamo.expressions.partiql.terms import TESTED_TYPES
from thermodynamo.expressions.tree import (
    ARITHMETIC,
    COMPARATORS,
    CONDITION_FUNCTIONS,
    CONNECTIVES,
    UPDATE_FUNCTIONS,
    Constant,
    Node,
    OperatorNode,
    Path,
    UpdateAction,
    Verb,
)
from thermodynamo.expressions.update import compile_update
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import SET_TYPES, Value, type_of

_TABLE_NAME = re.compile(r"[a-zA-Z0-9_.-]{3,255}|arn:.+")
_EMPTY_STEP = "Path component cannot be an empty string"
_SET_FUNCTIONS: dict[str, Verb] = {"set_add": "ADD", "set_delete": "DELETE"}
_TESTS = CONDITION_FUNCTIONS.keys() - {"size"}


def read_statement(text: str, parameters: Sequence[Value]) -> Statement:
    """Takes parameters that have passed `check_parameters`."""
    syntax = parse(text)
    statement = _translate(syntax, parameters)
    if syntax.parameter_count != len(parameters):
        raise ValidationException(WRONG_COUNT)
    return statement


def _translate(syntax: Syntax, parameters: Sequence[Value]) -> Statement:
    """Observed: faults are found in this order, and a missing parameter where it is needed."""
    if syntax.aliased:
        raise ValidationException("Aliasing is not supported")
    table, index = _source(syntax)
    columns = _columns(syntax.columns) if syntax.verb == "SELECT" else None
    translator = _Translator(parameters)
    where = None
    if syntax.where is not None:
        where = translator.condition(syntax.where)
        check_condition(where, {}, {}, count_all=False)
    _check_returning(syntax)
    match syntax.verb:
        case "SELECT":
            order = tuple((_path(each.key), each.descending) for each in syntax.order)
            return SelectStatement(table, index, where, columns, order)
        case "EXISTS":
            return ExistsStatement(table, where)
        case "INSERT":
            assert syntax.item is not None
            return InsertStatement(table, literal_item(syntax.item, parameters))
        case "UPDATE":
            actions = [translator.action(each) for each in syntax.assignments]
            # Unlike an expression, a statement may repeat SET and REMOVE.
            verbs = dict.fromkeys(action.verb for action in actions)
            check_update([[a for a in actions if a.verb == verb] for verb in verbs], {}, {})
            return UpdateStatement(table, where, compile_update(actions), syntax.returning)
        case "DELETE":
            return DeleteStatement(table, where, syntax.returning)


def _source(syntax: Syntax) -> tuple[str, str | None]:
    table, *rest = syntax.source
    if rest and syntax.verb == "INSERT":
        raise ValidationException("FROM clause may only contain a single table name")
    if "" in syntax.source and syntax.verb != "INSERT":
        raise ValidationException(_EMPTY_STEP)
    if len(rest) > 1:
        raise ValidationException("A path may contain at most 2 components in the FROM clause")
    if not all(map(_TABLE_NAME.fullmatch, syntax.source)):
        raise ValidationException(
            "Table name should be within the length [3, 255] and only contain "
            "'a-z', 'A-Z', '0-9', '-', '_', '.'."
        )
    if rest and syntax.verb == "EXISTS":
        raise ValidationException("Operations on indices are not supported in transactions")
    if rest and syntax.verb != "SELECT":
        raise ValidationException("This operation is not supported on an index")
    return table, rest[0] if rest else None


def _check_returning(syntax: Syntax) -> None:
    if syntax.returning and syntax.verb == "INSERT":
        raise ValidationException("RETURNING clause is not supported in INSERT statements.")
    if syntax.verb == "DELETE" and syntax.returning not in (None, "ALL OLD"):
        raise ValidationException(
            f"Invalid returning clause: RETURNING {syntax.returning} *. "
            "Only RETURNING ALL OLD * is allowed in DELETE statements."
        )


def _columns(terms: Sequence[Term]) -> Columns | None:
    paths: dict[str, Path] = {}
    for term in terms:
        path = _path(term)
        check_projection([path], {})
        name = ""
        for step in path.steps:  # Assumed: an element is named as in `tags[0]`.
            name = step if isinstance(step, str) else f"{name}[{step}]"
        if name in paths:
            raise ValidationException(f"Duplicate identifiers in select clause: {name}")
        paths[name] = path
    if not paths:
        return None
    attributes = tuple(dict.fromkeys(path.attribute for path in paths.values()))
    by_name = {name: evaluator(path) for name, path in paths.items()}
    return Columns(attributes, by_name, tuple(paths.values()))


def _path(term: Term) -> Path:
    if term.kind != "Path":
        raise ValidationException(f"Unexpected path component at {term.token.place}")
    if "" in term.steps:
        raise ValidationException(_EMPTY_STEP)
    return Path(term.steps)


def _is_test(term: Term) -> bool:
    return term.kind == "IsType" or (term.kind == "Call" and term.name in _TESTS)


def _unsupported(term: Term, where: str) -> ValidationException:
    if term.kind == "Call" and term.name not in CONDITION_FUNCTIONS:
        return ValidationException(f"Unrecognized function: {term.name} at {term.token.place}")
    name = "IS" if term.kind == "IsType" else term.name.replace("LIKE", "like")
    return ValidationException(f"Unsupported operator in {where} Expression. Operator: {name}")


class _Translator:
    def __init__(self, parameters: Sequence[Value]) -> None:
        self._parameters = parameters

    def condition(self, term: Term) -> Node:
        name, parts = term.name, term.parts
        if term.kind in LITERALS or term.kind == "Path":
            raise ValidationException("WHERE clause must be a condition")
        if term.kind == "IsType":
            return self._type_test(term)
        if term.kind == "Call":
            if name not in CONDITION_FUNCTIONS:
                for part in parts:  # Observed: an argument's fault comes before the name's.
                    self._operand(part)
                raise _unsupported(term, "Condition")
        elif name in CONNECTIVES:
            return OperatorNode(name, tuple([self.condition(part) for part in parts]))
        elif name == "IN":
            return self._membership(*parts)
        elif name in ("=", "<>") and any(map(_is_test, parts)):
            return self._compared_test(term)
        elif name not in COMPARATORS and name != "BETWEEN":
            raise _unsupported(term, "Condition")
        return OperatorNode(name, tuple([self._operand(part) for part in parts]))

    def _type_test(self, term: Term) -> Node:
        (tested,) = term.parts
        if tested.kind == "Parameter":
            raise ValidationException(
                "The left hand side argument to IS must be a Variable Reference, Literal, or Path"
            )
        subject, kind = self._operand(tested), TESTED_TYPES.get(term.name)
        if kind is None:
            raise ValidationException(
                f"Unsupported data type for IS operator: {term.name}. Supported data types are "
                "[MISSING, NULL, BOOLEAN, BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST] at "
                f"{tested.token.place}"
            )
        if kind == "MISSING":
            return OperatorNode("attribute_not_exists", (subject,))
        return OperatorNode("attribute_type", (subject, Constant({"S": kind})))

    def _membership(self, subject: Term, choices: Term) -> Node:
        if subject.kind in LITERALS or choices.kind not in ("List", "Bag") or not choices.parts:
            raise ValidationException(
                "IN operator must have a left hand argument of type Variable Reference and right "
                "hand argument of type Seq with at least one member"
            )
        return OperatorNode(
            "IN", tuple([self._operand(each) for each in (subject, *choices.parts)])
        )

    def _compared_test(self, term: Term) -> Node:
        """Observed: `attribute_exists(a) = true` is the test itself."""
        test, other = term.parts if _is_test(term.parts[0]) else reversed(term.parts)
        truth = self._operand(other)
        if not isinstance(truth, Constant) or "BOOL" not in truth.value:
            raise _unsupported(test, "Condition")
        holds = self.condition(test)
        return holds if truth.value["BOOL"] == (term.name == "=") else OperatorNode("NOT", (holds,))

    def _operand(self, term: Term) -> Node:
        if term.kind == "Missing":
            raise ValidationException("MISSING must be compared using IS operator")
        if term.kind == "Path":
            return _path(term)
        if term.kind in LITERALS:
            return Constant(literal_value(term, self._parameters))
        if (term.kind, term.name) != ("Call", "size"):
            raise _unsupported(term, "Condition")
        return OperatorNode("size", tuple([self._operand(part) for part in term.parts]))

    def action(self, assignment: Assignment) -> UpdateAction:
        path, source = _path(assignment.target), assignment.source
        if source is None:
            return UpdateAction("REMOVE", path)
        if source.kind == "Call" and source.name in _SET_FUNCTIONS:
            return UpdateAction(_SET_FUNCTIONS[source.name], path, self._set_members(path, source))
        return UpdateAction("SET", path, self._assigned(source))

    def _set_members(self, path: Path, call: Term) -> Node:
        function, place = call.name.upper(), call.token.place
        if len(call.parts) != 2:
            raise ValidationException(f"{function} must have exactly two arguments at {place}")
        first, second = call.parts
        if first.steps != path.steps:
            raise ValidationException(
                f"The first argument to {function} must equal the assignment value at {place}"
            )
        members = self._assigned(second)
        if not isinstance(members, Constant) or type_of(members.value) not in SET_TYPES:
            # Observed: it points at the first argument.
            raise ValidationException(
                f"The second argument to {function} must be a value with type SET at "
                f"{first.token.place}"
            )
        return members

    def _assigned(self, term: Term) -> Node:
        if term.kind == "Path":
            return _path(term)
        if term.kind in LITERALS:
            return Constant(literal_value(term, self._parameters))
        if term.kind == "IsType":
            raise ValidationException("IS operator is not supported in update expressions")
        is_sum = term.name in ARITHMETIC
        # Observed: a condition's function is refused as in an expression, by `check_update`.
        is_function = term.kind == "Call" and term.name in UPDATE_FUNCTIONS | CONDITION_FUNCTIONS
        if not is_sum and not is_function:
            raise _unsupported(term, "Update")
        return OperatorNode(term.name, tuple([self._assigned(part) for part in term.parts]))
