"""The three grammars, by recursive descent. Only syntax is judged here.

    projection  = path {"," path}
    update      = section {section}
    section     = SET path "=" set_value {"," ...} | REMOVE path {"," ...}
                | (ADD | DELETE) path placeholder {"," ...}
    set_value   = operand [("+" | "-") operand] | "(" set_value ")"
    condition   = conjunction {OR conjunction}
    conjunction = negation {AND negation}
    negation    = NOT negation | predicate
    predicate   = operand comparator operand | operand BETWEEN operand AND operand
                | operand IN operands | function | "(" condition ")"
    operand     = path | placeholder | function | "(" operand ")"
    function    = word operands
    operands    = "(" operand {"," operand} ")"
    path        = name {"." name | "[" index "]"}

Four kilobytes can nest deeper than Python's stack, so a rule that can recur is a generator: it
yields the rule that it wants and is sent that rule's node.
"""

from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar, cast

from thermodynamo.expressions.tokens import END, Token, syntax_error, tokenize
from thermodynamo.expressions.tree import (
    ARITHMETIC,
    COMPARATORS,
    PREDICATES,
    Node,
    OperatorNode,
    Path,
    PathStep,
    Placeholder,
    UpdateAction,
    Verb,
)
from thermodynamo.items.errors import ValidationException

_Rule = Generator[Any, Node, Node]
_T = TypeVar("_T")


class Parser:
    """Reads one expression. An alias that `names` lacks is left for the checks to report."""

    def __init__(self, text: str, names: Mapping[str, str]) -> None:
        self._text = text
        self._names = names
        self._tokens = tokenize(text)
        self._position = 0
        self._last_group = (0, 0)

    def condition(self) -> Node:
        tree = _run(self._condition())
        self._expect(END)
        return tree

    def projection(self) -> list[Path]:
        paths = self._separated(self._path)
        self._expect(END)
        return paths

    def update(self) -> list[list[UpdateAction]]:
        """The actions, section by section."""
        sections = [self._section()]
        while self._next != END:
            sections.append(self._section())
        return sections

    def _section(self) -> list[UpdateAction]:
        verb = cast(Verb, self._expect("SET", "REMOVE", "ADD", "DELETE").kind)
        return self._separated(lambda: self._action(verb))

    def _action(self, verb: Verb) -> UpdateAction:
        path = self._path()
        if verb == "REMOVE":
            return UpdateAction(verb, path)
        if verb == "SET":
            self._expect("=")
            return UpdateAction(verb, path, _run(self._set_value()))
        return UpdateAction(verb, path, Placeholder(self._expect("placeholder").text))

    def _set_value(self) -> _Rule:
        left = yield self._group(self._set_value) if self._next == "(" else self._operand()
        if self._next not in ARITHMETIC or _is_one_of(left, ARITHMETIC):
            return left
        operator = self._expect(*ARITHMETIC).kind
        return OperatorNode(operator, (left, (yield self._operand())))

    def _condition(self) -> _Rule:
        return self._chain("OR", lambda: self._chain("AND", self._negation))

    def _chain(self, operator: str, rule: Callable[[], _Rule]) -> _Rule:
        operands = [(yield rule())]
        while self._accept(operator):
            operands.append((yield rule()))
        return OperatorNode(operator, tuple(operands)) if len(operands) > 1 else operands[0]

    def _negation(self) -> _Rule:
        if self._accept("NOT"):
            return OperatorNode("NOT", ((yield self._negation()),))
        return (yield self._predicate())

    def _predicate(self) -> _Rule:
        opens_group = self._tokens[self._position - 1].kind == "("
        left = yield self._group(self._condition) if self._next == "(" else self._operand()
        if _is_one_of(left, PREDICATES):
            return left
        if self._next in COMPARATORS:
            operator = self._expect(*COMPARATORS).kind
            return OperatorNode(operator, (left, (yield self._operand())))
        if self._accept("BETWEEN"):
            low = yield self._operand()
            self._expect("AND")
            return OperatorNode("BETWEEN", (left, low, (yield self._operand())))
        if self._accept("IN"):
            return (yield self._operands("IN", left))
        # A group that seemed to hold a condition may hold only an operand, as in `(a) = b`.
        if isinstance(left, OperatorNode) or (opens_group and self._next == ")"):
            return left
        raise self._unexpected()

    def _operand(self) -> _Rule:
        if self._next == "(":
            return (yield self._group(self._operand))
        if self._next == "placeholder":
            return Placeholder(self._expect("placeholder").text)
        if self._next == "word" and self._tokens[self._position + 1].kind == "(":
            return (yield self._operands(self._expect("word").text))
        return self._path()

    def _operands(self, operator: str, *before: Node) -> _Rule:
        self._expect("(")
        operands = [*before, (yield self._operand())]
        while self._accept(","):
            operands.append((yield self._operand()))
        self._expect(")")
        return OperatorNode(operator, tuple(operands))

    def _group(self, rule: Callable[[], _Rule]) -> _Rule:
        start = self._position
        self._expect("(")
        inner = yield rule()
        self._expect(")")
        # Observed: reported as soon as the outer pair closes, ahead of a later syntax error.
        if self._last_group == (start + 1, self._position - 1):
            raise ValidationException("The expression has redundant parentheses;")
        self._last_group = (start, self._position)
        return inner

    def _path(self) -> Path:
        steps: list[PathStep] = []
        written = []
        while not steps or self._accept("."):
            name = self._expect("word", "alias").text
            written.append(name)
            steps.append(self._names.get(name, name))
            while self._accept("["):
                steps.append(int(self._expect("index").text))
                self._expect("]")
        return Path(tuple(steps), tuple(written))

    def _separated(self, rule: Callable[[], _T]) -> list[_T]:
        found = [rule()]
        while self._accept(","):
            found.append(rule())
        return found

    @property
    def _next(self) -> str:
        return self._tokens[self._position].kind

    def _accept(self, kind: str) -> bool:
        found = self._next == kind
        self._position += found
        return found

    def _expect(self, *kinds: str) -> Token:
        if self._next not in kinds:
            raise self._unexpected()
        self._position += 1
        return self._tokens[self._position - 1]

    def _unexpected(self) -> ValidationException:
        return syntax_error(self._text, self._tokens, self._position)


def _is_one_of(node: Node, operators: frozenset[str]) -> bool:
    return isinstance(node, OperatorNode) and node.operator in operators


def _run(rule: _Rule) -> Node:
    """Runs a rule, and those that it yields, on a stack of our own."""
    stack = [rule]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return cast(Node, result)
