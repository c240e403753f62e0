"""An expression's text as tokens, and AWS's way of pointing at a bad one."""

import re
from typing import NamedTuple

from thermodynamo.items.errors import ValidationException

END = "<EOF>"
KEYWORDS = frozenset({"AND", "OR", "NOT", "BETWEEN", "IN", "SET", "REMOVE", "ADD", "DELETE"})

# Observed: a name can't begin with an underscore, and a stray character is a token of its own.
_TOKEN = re.compile(
    r"(?P<word>[A-Za-z][A-Za-z0-9_]*)"
    r"|(?P<alias>#[A-Za-z0-9_]+)"
    r"|(?P<placeholder>:[A-Za-z0-9_]+)"
    r"|(?P<index>0|[1-9][0-9]*)"
    r"|<>|<=|>=|[^ \t\r\n]"
)


class Token(NamedTuple):
    kind: str  # A group's name above, a keyword in capitals, or else the text itself.
    text: str
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or match[0]
        if kind == "word" and match[0].upper() in KEYWORDS:
            kind = match[0].upper()
        tokens.append(Token(kind, match[0], *match.span()))
    return [*tokens, Token(END, END, len(text), len(text))]


def syntax_error(text: str, tokens: list[Token], position: int) -> ValidationException:
    """Observed: `near` runs from the token before the bad one to the token after it.

    Where there is no such token, it runs to that end of the text, spaces included.
    """
    start = tokens[position - 1].start if position else 0
    near = text[start : tokens[min(position + 1, len(tokens) - 1)].end]
    return ValidationException(f'Syntax error; token: "{tokens[position].text}", near: "{near}"')
