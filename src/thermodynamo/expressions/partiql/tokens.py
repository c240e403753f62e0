"""Cuts a statement into tokens."""

import re
from functools import cache
from os.path import dirname, join
from typing import Literal, NamedTuple

from thermodynamo.items.errors import ValidationException

TokenKind = Literal["name", "quoted", "keyword", "string", "number", "symbol", "end"]

INT32 = range(-(2**31), 2**31)

_TOKEN = re.compile(
    r"""(?P<space>\s++|--[^\n]*+|/\*.*?\*/)
      | (?P<name>@?[A-Za-z_$][A-Za-z0-9_$]*+)
      | (?P<quoted>"(?:[^"]|"")*+")
      | (?P<string>'(?:[^']|'')*+')
      | (?P<number>(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)
      | (?P<symbol><<|>>|<=|>=|<>|!=|\|\||/(?!\*)|[-+*%=<>()\[\]{},.:;?])""",
    re.VERBOSE | re.DOTALL,
)
_EXPONENT = re.compile(r"[+-]?[0-9]*+(?:\.([0-9]*+))?[eE]([+-]?)([0-9]++)")


class PartiqlToken(NamedTuple):
    kind: TokenKind
    text: str  # A keyword's is in capitals, and a string's or a name's is without its quotes.
    line: int
    column: int
    length: int

    @property
    def place(self) -> str:
        """As AWS's messages show it."""
        return f"{self.line}:{self.column}:{self.length}"

    @property
    def word(self) -> str:
        """What the grammar can match it by. Nothing in quotes is part of the grammar."""
        return self.text.upper() if self.kind in ("name", "keyword", "symbol") else ""


def malformed(detail: str = "") -> ValidationException:
    """Observed: there is no detail if the text can't even be cut into tokens."""
    return ValidationException(f"Statement wasn't well formed, can't be processed: {detail}")


def tokenize(statement: str) -> list[PartiqlToken]:
    tokens, offset, line, line_start = [], 0, 1, 0
    while offset < len(statement):
        match = _TOKEN.match(statement, offset)
        if match is None:
            raise malformed()
        written = match[0]
        if match.lastgroup != "space":
            kind, text = _classify(match.lastgroup, written)
            tokens.append(PartiqlToken(kind, text, line, offset - line_start + 1, len(written)))
        if "\n" in written:
            line += written.count("\n")
            line_start = offset + written.rindex("\n") + 1
        offset = match.end()
    return [*tokens, PartiqlToken("end", "", line, offset - line_start + 1, 0)]


def _classify(group: str | None, written: str) -> tuple[TokenKind, str]:
    match group:
        case "name" if written.upper() in _keywords():
            return "keyword", written.upper()
        case "name":
            return "name", written.removeprefix("@")
        case "quoted":
            return "quoted", written[1:-1].replace('""', '"')
        case "string":
            return "string", written[1:-1].replace("''", "'")
        case "number" if scale_of(written) is None:
            raise malformed()
        case "number":
            return "number", written
        case _:
            return "symbol", "<>" if written == "!=" else written


def scale_of(number: str) -> int | None:
    """The digits after the point less the exponent, or 0 if there is no exponent.

    Observed: AWS can't read a number unless both fit 32 bits, and then this gives None.
    """
    match = _EXPONENT.fullmatch(number)
    if match is None:
        return 0
    fraction, sign, digits = match.groups("")
    exponent = int(sign + (digits.lstrip("0")[:11] or "0"))  # Eleven digits are too many already.
    scale = len(fraction) - exponent
    return scale if exponent in INT32 and scale in INT32 else None


@cache
def _keywords() -> frozenset[str]:
    """Observed: SQL-92's words and PartiQL's own, not those that expressions reserve."""
    with open(join(dirname(__file__), "keywords.txt"), encoding="ascii") as file:
        return frozenset(file.read().split())
