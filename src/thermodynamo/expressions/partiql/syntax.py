"""A statement as it is written. The grammar takes more than DynamoDB runs, as AWS's does."""

from typing import Literal

from msgspec import Struct

from thermodynamo.expressions.partiql.tokens import PartiqlToken
from thermodynamo.expressions.tree import PathStep

# Those that AWS's messages name are spelled as they are there.
TermKind = Literal[
    "Lit", "Missing", "Parameter", "Path", "List", "Bag", "Struct", "IsType", "Call", "Operator"
]


class Term(Struct, frozen=True):
    kind: TermKind
    token: PartiqlToken  # Where a message about it points.
    name: str = ""  # An operator, a function, a type, or a literal's text.
    parts: tuple["Term", ...] = ()  # A tuple's are its names and values by turns.
    steps: tuple[PathStep, ...] = ()  # A path's.
    position: int = 0  # A parameter's.
    height: int = 0


class Assignment(Struct, frozen=True):
    target: Term
    source: Term | None  # None for REMOVE.


class Ordering(Struct, frozen=True):
    key: Term
    descending: bool


class Syntax(Struct, frozen=True):
    verb: Literal["SELECT", "EXISTS", "INSERT", "UPDATE", "DELETE"]
    source: tuple[str, ...]  # The table, and perhaps an index.
    where: Term | None = None
    columns: tuple[Term, ...] = ()  # None of them for `*`.
    order: tuple[Ordering, ...] = ()
    item: Term | None = None
    assignments: tuple[Assignment, ...] = ()
    returning: str | None = None  # Such as "ALL OLD".
    aliased: bool = False
    parameter_count: int = 0
