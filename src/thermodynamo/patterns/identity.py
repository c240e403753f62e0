"""Finds the access pattern that one action of a request belongs to."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from thermodynamo.engine.requests.logged import ActionKind, ItemAction
from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import KeySchema, ScalarType
from thermodynamo.patterns.templates import ANY, template_of

_MOST_TEMPLATES = 60  # Of one attribute. With more, some of its labels must be values.

Attribute = tuple[str, str]  # A table's name, and that of one of its key attributes.
KeyValue = tuple[str, ScalarType, str, bytes]  # An attribute, its type, its value and its bytes.


class KeyPart(Struct, frozen=True, gc=False):
    """What a pattern asks of its partition key, or of its sort key."""

    attribute: str  # Those of a key with several are joined by `+`.
    operator: str
    template: str

    def condition(self, value: str) -> str:
        """As a key condition, with this text for its value."""
        if self.operator == "begins_with":
            return f"begins_with({self.attribute}, {value})"
        return f"{self.attribute} {self.operator} {value}" + " AND ?" * (self.operator == "BETWEEN")


class PatternId(Struct, frozen=True, gc=False):
    operation: str
    kind: ActionKind
    table: str
    index: str | None
    key: tuple[KeyPart, ...]
    filter: str | None  # Of a Query or a Scan, or else the statement of a SELECT that runs as one.


class TooManyTemplates(Exception):
    """An attribute's templates were made coarser, so the requests are to be grouped again."""


class KeyTemplates:
    """The templates that one pass over some requests has found for each key attribute."""

    def __init__(self, coarseness: Counter[Attribute]) -> None:
        """`coarseness` is raised in place, for the next pass to start from."""
        # For each template, its only value so far, or None if it has several.
        self.only_values: dict[Attribute, dict[str, str | None]] = defaultdict(dict)
        self.may_start_again = True  # If not, a template too many becomes a plain placeholder.
        self._coarseness = coarseness

    def of(self, table: str, value: KeyValue) -> str:
        name, kind, text, _ = value
        attribute = table, name
        known = self.only_values[attribute]
        template = template_of(text, self._coarseness.get(attribute, 0)) if kind == "S" else ANY
        if template not in known and len(known) >= _MOST_TEMPLATES:
            if self.may_start_again:
                self._coarseness[attribute] += 1
                raise TooManyTemplates
            template = ANY
        if known.setdefault(template, text) != text:
            known[template] = None
        return template


def identify(
    operation: str, table: str, action: ItemAction, templates: KeyTemplates
) -> tuple[PatternId, list[KeyValue]]:
    """An action's pattern, and the value that it gave to each part of the pattern's key."""
    shape = action.shape
    values = list(key_values(shape.schema, action.row))
    operators, filter_text, is_page = ["=", "="], None, shape.kind in ("query", "scan")
    if is_page:
        del values[1:]  # The sort key in a query's row is that of an item that it found.
        if action.sort_conditions:
            values.append(_asked_sort_key(action))
            operators[1] = action.sort_conditions[-1].operator
        expressions = dict(shape.expressions)
        filter_text = expressions.get("filter") or expressions.get("statement")
    found = [templates.of(table, value) for value in values]
    key = tuple(map(KeyPart, [value[0] for value in values], operators, found))
    return PatternId(operation, shape.kind, table, shape.index, key, filter_text), values


def key_values(schema: KeySchema, row: bytes) -> Iterator[KeyValue]:
    """A row's partition key and then any sort key. One of several attributes becomes a string."""
    end = key_bytes.HASH_BYTES
    for part in (schema.partition, schema.sort):
        if not part or end >= len(row):
            return
        name, kind, start = part[0].name, part[0].type, end
        text, end = key_bytes.decode(kind, row, start)
        for attribute in part[1:]:
            more, end = key_bytes.decode(attribute.type, row, end)
            name, kind, text = f"{name}+{attribute.name}", "S", f"{text}#{more}"
        yield name, kind, text, row[start:end]


def _asked_sort_key(action: ItemAction) -> KeyValue:
    """The value, or the lower bound, in a Query's condition on its sort key."""
    sort = action.shape.schema.sort
    text = "#".join(text for each in action.sort_conditions for text in each.values[0].values())
    kind = sort[0].type if len(sort) == 1 else "S"
    return "+".join(each.name for each in sort), kind, text, text.encode()
