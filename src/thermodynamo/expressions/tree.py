"""The one tree that expressions, the legacy parameters and statements are all turned into."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from thermodynamo.items.values import Item, Value

PathStep = str | int  # A map's member or a list's element.
Verb = Literal["SET", "REMOVE", "ADD", "DELETE"]

ORDERINGS = frozenset({"<", "<=", ">", ">="})
COMPARATORS = ORDERINGS | {"=", "<>"}
CONNECTIVES = frozenset({"AND", "OR", "NOT"})
ARITHMETIC = frozenset({"+", "-"})
# The operators that give a truth value and are not written as functions.
PREDICATES = COMPARATORS | CONNECTIVES | {"BETWEEN", "IN"}

# Each function, and how many operands it takes.
CONDITION_FUNCTIONS = {
    "attribute_exists": 1,
    "attribute_not_exists": 1,
    "attribute_type": 2,
    "begins_with": 2,
    "contains": 2,
    "size": 1,
}
UPDATE_FUNCTIONS = {"if_not_exists": 2, "list_append": 2}


class Path(Struct, frozen=True):
    steps: tuple[PathStep, ...]  # The first is a name.
    written: tuple[str, ...] = ()  # The names as an expression spelled them: `price`, `#n`.

    @property
    def attribute(self) -> str:
        return str(self.steps[0])

    def __str__(self) -> str:
        """As AWS's messages show a path: `[a, [0], b]`."""
        shown = (step if isinstance(step, str) else f"[{step}]" for step in self.steps)
        return f"[{', '.join(shown)}]"


class Placeholder(Struct, frozen=True):
    """A value that comes with each request, so that one tree can serve many."""

    key: str


class Constant(Struct, frozen=True):
    value: Value  # Already checked.


class OperatorNode(Struct, frozen=True):
    """An operator or a function. AND and OR take any number of operands."""

    operator: str
    operands: tuple["Node", ...]


Node = Path | Placeholder | Constant | OperatorNode


class UpdateAction(Struct, frozen=True):
    verb: Verb
    path: Path
    operand: Node | None = None  # None for REMOVE.


def walk(*roots: Node) -> list[Node]:
    """Every node from left to right, each operation after its operands, at any depth."""
    pending, found = list(roots), []
    while pending:
        node = pending.pop()
        found.append(node)
        if isinstance(node, OperatorNode):
            pending += node.operands
    found.reverse()
    return found


def value_of(node: Node, values: Item) -> Value | None:
    """A node's value, if that does not depend on the item."""
    if isinstance(node, Placeholder):
        return values[node.key]
    return node.value if isinstance(node, Constant) else None


def attributes_of(nodes: Iterable[Node]) -> tuple[frozenset[str], frozenset[str]]:
    """The attributes that the paths among `nodes` begin at, and those that they reach into."""
    paths = [node for node in nodes if isinstance(node, Path)]
    return (
        frozenset(path.attribute for path in paths),
        frozenset(path.attribute for path in paths if len(path.steps) > 1),
    )
