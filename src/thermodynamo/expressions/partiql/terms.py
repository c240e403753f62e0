"""Parses the terms within a statement: conditions, paths, calls and literals."""

from thermodynamo.expressions.partiql.syntax import Term, TermKind
from thermodynamo.expressions.partiql.tokens import PartiqlToken, malformed, tokenize
from thermodynamo.expressions.tree import PathStep
from thermodynamo.items.errors import ValidationException

# Ours: every later stage recurs over a term, with a few stack frames for each level.
MAX_NESTING = 128

_OR, _AND, _NOT, _EQUALITY, _ORDERING, _SUM, _PRODUCT, _SIGN = range(1, 9)
_PRECEDENCE = {
    "OR": _OR,
    "AND": _AND,
    **dict.fromkeys(("=", "<>", "IS", "IN"), _EQUALITY),
    **dict.fromkeys(("<", "<=", ">", ">=", "BETWEEN", "LIKE"), _ORDERING),
    **dict.fromkeys(("+", "-", "||"), _SUM),
    **dict.fromkeys(("*", "/", "%"), _PRODUCT),
}
_CLOSERS = {")": "RIGHT_PAREN", "]": "RIGHT_BRACKET", ">>": "RIGHT_DOUBLE_ANGLE_BRACKET"}
_CLAUSE_WORDS = frozenset({"SELECT", "FROM", "WHERE", "SET", "REMOVE", "VALUE", "VALUES"})
# The types that IS can test for, as `attribute_type` names them.
TESTED_TYPES = {
    "MISSING": "MISSING",
    "NULL": "NULL",
    "BOOL": "BOOL",
    "BOOLEAN": "BOOL",
    "BLOB": "B",
    "STRING": "S",
    "NUMERIC": "N",
    "STRUCT": "M",
    "TUPLE": "M",
    "LIST": "L",
}
_ONE_SPELLING = (
    "Any",
    "Bag",
    "Clob",
    "Date",
    "Float",
    "Real",
    "Sexp",
    "Symbol",
    "Time",
    "Timestamp",
)
# The grammar's other types, each with its name in AWS's refusal. Observed for ten of them.
_OTHER_TYPES = {
    spelling: f"{name}Type"
    for name, spellings in {
        "Smallint": ("SMALLINT", "INT2", "INTEGER2"),
        "Integer4": ("INT4", "INTEGER4"),
        "Integer8": ("BIGINT", "INT8", "INTEGER8"),
        "Integer": ("INT", "INTEGER"),
        "Decimal": ("DECIMAL", "DEC"),
        "DoublePrecision": ("DOUBLE PRECISION",),
        "CharacterVarying": ("CHARACTER VARYING", "VARCHAR"),
        "Character": ("CHARACTER", "CHAR"),
        "TimeWithTimeZone": ("TIME WITH TIME ZONE",),
        **{name: (name.upper(),) for name in _ONE_SPELLING},
    }.items()
    for spelling in spellings
}


class TermParser:
    def __init__(self, statement: str) -> None:
        self._tokens = tokenize(statement)
        self._next = 0
        self._nesting = 0
        self.parameter_count = 0

    def peek(self, ahead: int = 0) -> PartiqlToken:
        return self._tokens[min(self._next + ahead, len(self._tokens) - 1)]

    def take(self) -> PartiqlToken:
        token = self.peek()
        self._next += 1
        return token

    def accept(self, *words: str) -> bool:
        """Takes the next tokens if they are these."""
        found = all(self.peek(ahead).word == word for ahead, word in enumerate(words))
        self._next += len(words) if found else 0
        return found

    def expect(self, word: str, detail: str = "") -> None:
        if not self.accept(word):
            raise malformed(detail or f"Expected {word}")

    def at_end(self) -> bool:
        return self.peek().kind == "end"

    def term(self, above: int = 0) -> Term:
        """Reads up to the first operator that binds no tighter than `above`."""
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise _too_deep()
        left = self._prefixed()
        while True:
            negated = self.peek().word == "NOT" and self.peek(1).word in ("IN", "BETWEEN", "LIKE")
            precedence = _PRECEDENCE.get(self.peek(negated).word, 0)
            if precedence <= above:
                break
            self._next += negated
            left = self._infix(left, self.take(), precedence)
            left = _negation(left) if negated else left
        self._nesting -= 1
        return left

    def simple_path(self) -> Term:
        if self.peek().kind not in ("name", "quoted"):
            raise malformed("Expected identifier for simple path")
        return self._path(self.take())

    def _infix(self, left: Term, token: PartiqlToken, precedence: int) -> Term:
        operator = token.word
        if self.at_end():
            raise malformed("Missing right-hand side expression of infix operator")
        if operator == "IS":
            negated = self.accept("NOT")
            test = _compound("IsType", token, [left], self._type())
            return _negation(test) if negated else test
        if operator == "IN" and self.accept("("):
            parts = [left, _compound("List", token, self._terms_until(")"))]
        else:
            parts = [left, self.term(precedence)]
        if operator == "BETWEEN":
            self.expect("AND", "Expected AND keyword")
            if self.at_end():
                raise malformed("Expected expression after AND")
            parts.append(self.term(precedence))
        if operator in ("AND", "OR"):  # A long chain is one level, however it is bracketed.
            parts = [each for part in parts for each in _chained(part, operator)]
        return _compound("Operator", token, parts, operator)

    def _type(self) -> str:
        """A key of `TESTED_TYPES`, or the name by which another type is refused."""
        for spelling in (*TESTED_TYPES, *_OTHER_TYPES):
            if self.accept(*spelling.split()):
                if self.accept("("):  # A length or a precision.
                    self._terms_until(")")
                return _OTHER_TYPES.get(spelling, spelling)
        raise malformed("Expected type name")

    def _prefixed(self) -> Term:
        token = self.take()
        word = token.word
        if word == "NOT":
            return _compound("Operator", token, [self.term(_NOT)], word)
        if word in ("+", "-"):
            operand = self.term(_SIGN)
            if operand.kind != "Lit" or operand.token.kind != "number":
                return _compound("Operator", token, [operand], word)
            if word == "+":
                return operand
            flipped = operand.name[1:] if operand.name[0] == "-" else f"-{operand.name}"
            return Term("Lit", operand.token, flipped)
        if word == "(":
            first = self.term()
            if self.accept(","):
                return _compound("List", token, [first, *self._terms_until(")")])
            self.expect(")", "Expected RIGHT_PAREN")
            return first
        if word == "[":
            return _compound("List", token, self._terms_until("]"))
        if word == "<<":
            return _compound("Bag", token, self._terms_until(">>"))
        if word == "{":
            return _compound("Struct", token, self._members())
        if token.kind in ("name", "keyword") and self.peek().word == "(" and _callable(word):
            self.take()
            arguments = [] if self.accept("*", ")") else self._terms_until(")")
            return _compound("Call", token, arguments, word.lower())
        return self._leaf(token)

    def _leaf(self, token: PartiqlToken) -> Term:
        word = token.word
        if token.kind in ("string", "number") or word in ("TRUE", "FALSE", "NULL"):
            return Term("Lit", token, token.text)
        if token.kind in ("name", "quoted"):
            return self._path(token)
        if word == "MISSING":
            return Term("Missing", token)
        if word == "?":
            self.parameter_count += 1
            return Term("Parameter", token, position=self.parameter_count - 1)
        if word == "FROM":  # Observed: AWS takes it for the start of an update.
            raise malformed("Expected data manipulation")
        if word == "SELECT":
            raise ValidationException(f"Unsupported token in expression: SELECT at {token.place}")
        if word in _PRECEDENCE:
            raise malformed("Unexpected operator")
        is_keyword = token.kind == "keyword" and word not in ("ASC", "DESC")
        raise malformed("Unexpected keyword" if is_keyword else "Unexpected term")

    def _path(self, first: PartiqlToken) -> Term:
        steps: list[PathStep] = [first.text]
        while True:
            if self.accept("."):
                if self.peek().kind not in ("name", "quoted"):
                    raise malformed("Invalid path dot component")
                steps.append(self.take().text)
            elif self.accept("["):
                steps.append(_subscript(self.take()))
                self.expect("]", "Expected RIGHT_BRACKET")
            else:
                return Term("Path", first, steps=tuple(steps))

    def _terms_until(self, closer: str) -> list[Term]:
        terms: list[Term] = []
        while not self.accept(closer):
            if terms:
                self.expect(",", f"Expected {_CLOSERS[closer]}")
            terms.append(self.term())
        return terms

    def _members(self) -> list[Term]:
        parts: list[Term] = []
        while not self.accept("}"):
            if parts:
                self.expect(",", "Expected RIGHT_CURLY")
            parts.append(self.term())
            self.expect(":", "Expected COLON")
            parts.append(self.term())
        return parts


def _callable(word: str) -> bool:
    return word not in _PRECEDENCE and word not in _CLAUSE_WORDS


def _subscript(token: PartiqlToken) -> PathStep:
    if token.kind == "string":
        return token.text
    if token.kind != "number" or not token.text.isdigit() or len(token.text) > 19:
        raise ValidationException(f"Unexpected path component at {token.place}")
    return int(token.text)


def _chained(term: Term, operator: str) -> tuple[Term, ...]:
    return term.parts if (term.kind, term.name) == ("Operator", operator) else (term,)


def _negation(term: Term) -> Term:
    return _compound("Operator", term.token, [term], "NOT")


def _compound(kind: TermKind, token: PartiqlToken, parts: list[Term], name: str = "") -> Term:
    height = 1 + max((part.height for part in parts), default=0)
    if height > MAX_NESTING:
        raise _too_deep()
    return Term(kind, token, name, tuple(parts), height=height)


def _too_deep() -> ValidationException:
    return malformed(f"Expression is nested more than {MAX_NESTING} levels deep")
