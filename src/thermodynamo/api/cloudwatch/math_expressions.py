"""Parses and evaluates the metric math of one GetMetricData request."""

import math
import operator
import re
from collections import deque
from collections.abc import Callable

from thermodynamo.api.cloudwatch.math_functions import FILLERS, FUNCTIONS, call
from thermodynamo.api.cloudwatch.math_values import (
    MathError,
    MathValue,
    MetricWindow,
    TimeSeries,
    combine,
)
from thermodynamo.items.errors import ValidationException

MAX_DEPTH = 100
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"""{_NUMBER}|\w+|"[^"]*"|'[^']*'|[=!<>]=|&&|\|\||\S""")

_POWER = 6
_OPERATORS: dict[str, tuple[int, Callable[[float, float], float]]] = {
    **dict.fromkeys(("OR", "||"), (1, lambda left, right: bool(left or right))),
    **dict.fromkeys(("AND", "&&"), (2, lambda left, right: bool(left and right))),
    "==": (3, operator.eq),
    "!=": (3, operator.ne),
    "<": (3, operator.lt),
    "<=": (3, operator.le),
    ">": (3, operator.gt),
    ">=": (3, operator.ge),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "*": (5, operator.mul),
    "/": (5, operator.truediv),
    "^": (_POWER, math.pow),
}


class Formulas:
    def __init__(
        self,
        window: MetricWindow,
        metrics: dict[str, TimeSeries],
        expressions: dict[str, tuple[str, int | None]],
    ) -> None:
        """Takes metrics and expressions by id. An expression is its text, and any period."""
        self.window = window
        self.metrics = metrics
        self.depth = 0
        self._expressions = expressions
        self._values: dict[str, MathValue] = dict(metrics)
        self._begun: set[str] = set()

    def lines(self, query_id: str) -> TimeSeries | list[TimeSeries]:
        value = self.value(query_id)
        if isinstance(value, float | str):
            raise _in_expression(query_id, "The result must be a time series or an array of them")
        return value

    def value(self, query_id: str) -> MathValue:
        if query_id in self._values:
            return self._values[query_id]
        if query_id not in self._expressions:
            raise MathError(f"ID '{query_id}' not found")
        if query_id in self._begun:
            raise MathError(f"Circular dependency on '{query_id}'")
        self._begun.add(query_id)
        text, period_s = self._expressions[query_id]
        period_s = period_s or max((each.period_s for each in self.metrics.values()), default=60)
        try:
            self._values[query_id] = _Reader(self, text, period_s).read()
        except MathError as error:
            raise _in_expression(query_id, str(error)) from None
        return self._values[query_id]


def _in_expression(query_id: str, problem: str) -> ValidationException:
    return ValidationException(f"Error in expression '{query_id}': {problem}")


class _Reader:
    def __init__(self, formulas: Formulas, text: str, period_s: int) -> None:
        self._formulas = formulas
        self._window = formulas.window
        self._period_s = period_s
        self._tokens: deque[str] = deque([*_TOKEN.findall(text), ""])
        self._window.spend(len(self._tokens))

    def read(self) -> MathValue:
        if self._tokens[0].upper() == "SELECT" and self._tokens[1].isalpha():
            raise MathError("Metrics Insights queries are not supported by Thermodynamo")
        value = self._expression(0)
        self._expect("")
        return value

    def _take(self, token: str) -> bool:
        found = self._tokens[0] == token
        if found:
            self._tokens.popleft()
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise _unexpected(self._tokens[0])

    def _expression(self, least_rank: int) -> MathValue:
        self._formulas.depth += 1
        if self._formulas.depth > MAX_DEPTH:
            raise MathError(f"Expressions are nested over {MAX_DEPTH} deep")
        value = self._operand()
        while self._tokens[0] in _OPERATORS and _OPERATORS[self._tokens[0]][0] >= least_rank:
            rank, function = _OPERATORS[self._tokens.popleft()]
            right = self._expression(rank if rank == _POWER else rank + 1)
            value = combine(self._window, function, value, right)
        self._formulas.depth -= 1
        return value

    def _operand(self) -> MathValue:
        token = self._tokens.popleft()
        if token == "-":
            return combine(self._window, operator.sub, 0.0, self._expression(_POWER))
        if token == "(":
            value = self._expression(0)
            self._expect(")")
            return value
        if token == "[":
            return self._array()
        if re.fullmatch(_NUMBER, token):
            return float(token)
        if token in FILLERS:
            return token
        if token[1:] and token[0] in "\"'":
            return token[1:-1]
        if not token.isidentifier():
            raise _unexpected(token)
        return self._call(token) if self._take("(") else self._formulas.value(token)

    def _members(self, closing: str) -> list[MathValue]:
        members: list[MathValue] = []
        while not self._take(closing):
            if members:
                self._expect(",")
            members.append(self._expression(0))
        return members

    def _array(self) -> list[TimeSeries]:
        lines: list[TimeSeries] = []
        for member in self._members("]"):
            if isinstance(member, float | str):
                raise MathError("An array holds only time series")
            lines += member if isinstance(member, list) else [member]
            self._window.spend(len(member))
        return lines

    def _call(self, name: str) -> MathValue:
        if name not in FUNCTIONS:
            raise MathError(
                f"The function {name} is not supported by Thermodynamo, which has "
                + ", ".join(sorted(FUNCTIONS))
            )
        match name, self._members(")"):
            case "METRICS", []:
                return self._metrics("")
            case "METRICS", [str() as part]:
                return self._metrics(part)
            case _, arguments:
                return call(self._window, name, arguments, self._period_s)

    def _metrics(self, part_of_id: str) -> list[TimeSeries]:
        metrics = self._formulas.metrics
        self._window.spend(len(metrics))
        return [line for query_id, line in metrics.items() if part_of_id in query_id]


def _unexpected(token: str) -> MathError:
    return MathError(f"Invalid syntax at {repr(token) if token else 'its end'}")
