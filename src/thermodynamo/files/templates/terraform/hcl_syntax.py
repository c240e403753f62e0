"""Terraform's files as attributes and blocks, whose expressions are yet to be evaluated."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import hcl2
from lark import Token, Tree, UnexpectedInput

from thermodynamo.files.mistakes import mistake, quoted
from thermodynamo.files.templates.values import FileLine

Expression = Tree[Token]


@dataclass
class Body:
    """An HCL file or block: its attributes, not yet evaluated, and its nested blocks."""

    place: FileLine
    kind: str = ""
    labels: list[str] = field(default_factory=list)
    attributes: dict[str, tuple[Expression, FileLine]] = field(default_factory=dict)
    blocks: list["Body"] = field(default_factory=list)


def parse(path: Path, text: str) -> Body:
    try:
        tree = hcl2.parses_to_tree(text)
    except UnexpectedInput as error:
        last = text.count("\n") + 1
        token = getattr(error, "token", None)
        if error.line < 1 or (token is not None and token.type == "$END"):
            raise mistake(path, last, "This is not valid HCL: it ends too soon.") from None
        cause = f"This is not valid HCL, at column {error.column}."
        raise mistake(path, min(error.line, last), cause) from None
    return _body(Body(FileLine(path, 1)), parts(tree)[0])


def _body(body: Body, tree: Expression) -> Body:
    for each in parts(tree):
        place, (first, *rest) = FileLine(body.place.path, each.meta.line), parts(each)
        name = spelling(first)
        if each.data == "block":
            labels = [spelling(label).strip('"') for label in rest[:-1]]
            body.blocks.append(_body(Body(place, name, labels), rest[-1]))
        elif name in body.attributes:
            line = body.attributes[name][1].line
            raise place.mistake(f"{quoted(name)} is given twice; the first is on line {line}.")
        else:
            body.attributes[name] = (rest[0], place)
    return body


def parts(tree: Expression) -> list[Expression]:
    """A syntax tree's children, without punctuation and comments."""
    return [c for c in tree.children if isinstance(c, Tree) and c.data != "new_line_or_comment"]


def has_token(tree: Expression, text: str) -> bool:
    return any(isinstance(child, Token) and child == text for child in tree.children)


def spelling(tree: Expression) -> str:
    return "".join(spelling(c) if isinstance(c, Tree) else c for c in tree.children)


def bare(tree: Expression) -> Expression:
    """An expression without the `expr_term` nodes that the grammar wraps it in."""
    return bare(parts(tree)[0]) if tree.data == "expr_term" else tree


def unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)

    return re.sub(r"\\(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)", character, text)
