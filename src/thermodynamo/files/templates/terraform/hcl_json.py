"""Terraform's JSON syntax (.tf.json), as the blocks that its native syntax would give."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates import documents
from thermodynamo.files.templates.terraform.hcl_syntax import Body, parse
from thermodynamo.files.templates.terraform.resources import OUR_TYPES
from thermodynamo.files.templates.values import Block, FileLine, as_text

# The number of labels that each kind of block has.
_TOP_BLOCKS = {"resource": 2, "variable": 1, "module": 1, "output": 1, "provider": 1, "locals": 0}
_INNER_BLOCKS = {"dynamic": 1, "content": 0}
_INTERPOLATION = re.compile(r"((?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*+\})")


def parse_json(path: Path, text: str) -> Body:
    document = documents.from_json(path, text, typed=True)
    if not isinstance(document, Block):
        raise FileLine(path, 1).mistake("A .tf.json file must hold one object.")
    file = Body(document.place)
    for kind, label_count in _TOP_BLOCKS.items():
        file.blocks += _bodies(kind, [], label_count, document.get(kind))
    return file


def _bodies(kind: str, labels: list[str], count: int, value: Any) -> Iterator[Body]:
    """Yields the blocks of one kind. Each label is a level of objects, or of lists of them."""
    if kind == "resource" and labels and not labels[0].startswith(OUR_TYPES):
        return
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, Block) and len(labels) == count:
            yield _body(kind, labels, each)
        elif isinstance(each, Block):
            for label, inner in each.items():
                yield from _bodies(kind, [*labels, label], count, inner)


def _body(kind: str, labels: list[str], members: Block) -> Body:
    """One block. Its nested blocks are read as attributes, since JSON spells the two alike."""
    body = Body(members.place, kind, labels)
    for name, value in members.items():
        if name in _INNER_BLOCKS and kind in ("resource", *_INNER_BLOCKS):
            body.blocks += _bodies(name, [], _INNER_BLOCKS[name], value)
        elif name != "//":  # A comment.
            is_bare = (kind, name) in (("variable", "type"), ("dynamic", "iterator"))
            source = value if is_bare else _native(value, literal=kind == "variable")
            try:
                tree, _ = parse(members.place.path, f"value = {source}\n").attributes["value"]
            except ThermodynamoError:
                raise members.at(name).mistake(f"{quoted(name)} is not a valid value.") from None
            for each in tree.iter_subtrees():
                each.meta.line = members.at(name).line
            body.attributes[name] = (tree, members.at(name))
    return body


def _native(value: Any, *, literal: bool) -> str:
    """A value in the native syntax. In a `literal`, as a variable's default is, ${ is only text."""
    if isinstance(value, dict):
        pairs = ((_native(each, literal=literal) for each in pair) for pair in value.items())
        return "{" + ", ".join(map(" = ".join, pairs)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_native(each, literal=literal) for each in value) + "]"
    if not isinstance(value, str):
        return "null" if value is None else as_text(value)
    parts = [value.replace("${", "$${")] if literal else _INTERPOLATION.split(value)
    parts[::2] = [json.dumps(text, ensure_ascii=False)[1:-1] for text in parts[::2]]
    return '"' + "".join(parts) + '"'
