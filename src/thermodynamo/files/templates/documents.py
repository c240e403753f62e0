"""Parses JSON and YAML into Blocks. Scalars stay text, so `N`, `no` and `007` are not converted."""

import json
import re
from pathlib import Path
from typing import Any

from thermodynamo.files.mistakes import mistake, quoted
from thermodynamo.files.templates.reading import DEPTH, VALUES, TemplateReading
from thermodynamo.files.templates.values import Block, FileLine

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+(?:"(?P<key>\s*:)?)?|[][{},]', re.DOTALL)
_JSON_START = re.compile(r'\s*(\[|\{\s*["}])')


def load(path: Path, reading: TemplateReading) -> Any:
    text = reading.text_of(path)
    if not text.strip():
        return None
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix not in (".yml", ".yaml") and text.lstrip()[0] in "{["):
        return from_json(path, text)
    return _from_yaml(path, text, reading)


def from_json(path: Path, text: str, *, typed: bool = False) -> Any:
    """Parses JSON into Blocks. Numbers stay text, unless `typed` makes them floats."""
    lines = iter(_object_lines(path, text))

    def block(pairs: list[tuple[str, Any]]) -> Block:
        first, *rest = (FileLine(path, line) for line in next(lines))
        made = Block(first, pairs)
        made.places = {key: place for (key, _), place in zip(pairs, rest, strict=True)}
        return made

    number = float if typed else str
    try:
        return json.loads(
            text, object_pairs_hook=block, parse_int=number, parse_float=number, strict=False
        )
    except json.JSONDecodeError as error:
        cause = f"This is not valid JSON: {error.msg.removesuffix(' at')}, at column {error.colno}."
        raise mistake(path, error.lineno, cause) from None


def from_variable(name: str, text: str, *, typed: bool = False) -> Any:
    """A --var's value: a mapping or a list if it is written as one in JSON, and otherwise text."""
    if not _JSON_START.match(text):
        return text
    return from_json(Path(f"--var {name}"), text, typed=typed)


def _object_lines(path: Path, text: str) -> list[list[int]]:
    """The lines of each object and its keys, in the order that `json` builds them."""
    closed: list[list[int]] = []
    opened: list[list[int]] = []
    line, counted, values = 1, 0, 0
    for token in _JSON_TOKEN.finditer(text):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        values += token[0] in "{[,"
        if token[0] in "{[":
            opened.append([line])
        elif opened and token[0] == "}":
            closed.append(opened.pop())
        elif opened and token[0] == "]":
            opened.pop()
        elif opened and token["key"]:
            opened[-1].append(line)
        if len(opened) > DEPTH:
            raise mistake(path, line, f"Nesting may be at most {DEPTH} deep.")
        if values > VALUES:
            raise mistake(path, line, f"A template may hold at most {VALUES:,} values.")
    return closed


def _from_yaml(path: Path, text: str, reading: TemplateReading) -> Any:
    import yaml

    from thermodynamo.files.yaml_nodes import MERGE, NULL, compose

    def place(node: yaml.Node) -> FileLine:
        return FileLine(path, node.start_mark.line + 1)

    def mapping(node: yaml.Node) -> Block:
        block = Block(place(node))
        merged: list[yaml.Node] = []
        for key, value in node.value:
            if key.tag == MERGE:
                merged += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif not isinstance(key, yaml.ScalarNode):
                raise place(key).mistake("A key must be text. Fill in any {{ placeholder }} first.")
            else:
                if key.value in block:
                    reading.notes.append(
                        f"{quoted(key.value)} is on lines {block.at(key.value).line} and "
                        f"{place(key).line} of {path.name}. The last counts, as on AWS."
                    )
                block[key.value], block.places[key.value] = convert(value), place(key)
        for each in merged:
            if not isinstance(each, yaml.MappingNode):
                raise place(each).mistake("Only a mapping can be merged with <<.")
            for name, value in (source := mapping(each)).items():
                block.setdefault(name, value)
                block.places.setdefault(name, source.at(name))
        return block

    def convert(node: yaml.Node) -> Any:
        value = None if node.tag == NULL else node.value
        if isinstance(node, yaml.MappingNode):
            value = mapping(node)
        elif isinstance(node, yaml.SequenceNode):
            value = [convert(each) for each in node.value]
        elif node.tag.endswith(":bool") and node.value.lower() in ("true", "false"):
            value = node.value.lower()  # So that `True` equals "true" in a condition, as on AWS.
        if not node.tag.startswith("!") or node.tag == "!":
            return value
        name = node.tag[1:]  # CloudFormation's short form of a function.
        return Block(
            place(node), [(name if name in ("Ref", "Condition") else f"Fn::{name}", value)]
        )

    root = compose(path, text.encode(), DEPTH, VALUES)
    return None if root is None else convert(root)
