"""Statements with their parameters in place, checked as far as they can be without a table."""

from msgspec import Struct

from thermodynamo.expressions import update
from thermodynamo.expressions.checks import check_paths_apart
from thermodynamo.expressions.evaluation import Evaluator
from thermodynamo.expressions.projection import Projection, compile_projection
from thermodynamo.expressions.tree import Node, Path
from thermodynamo.items.values import Item


class Columns(Struct, frozen=True):
    """Observed: unlike a projection, a SELECT lifts what a path names to the top of its item."""

    attributes: tuple[str, ...]  # The top-level names that it reads, in the statement's order.
    by_name: dict[str, Evaluator]
    paths: tuple[Path, ...]

    def as_projection(self) -> Projection:
        """The same paths as a projection, which keeps their nesting. Raises if two overlap."""
        check_paths_apart(self.paths[::-1])  # Observed: the later path is named first.
        return compile_projection(self.paths)

    def apply(self, item: Item) -> Item:
        return {name: value for name, read in self.by_name.items() if (value := read(item, {}))}


class SelectStatement(Struct, frozen=True):
    table: str
    index: str | None
    where: Node | None
    columns: Columns | None
    order: tuple[tuple[Path, bool], ...]  # Each key, and whether it descends.


class ExistsStatement(Struct, frozen=True):
    table: str
    where: Node | None


class InsertStatement(Struct, frozen=True):
    table: str
    item: Item  # Yet to be checked as a whole.


class UpdateStatement(Struct, frozen=True):
    table: str
    where: Node | None
    update: update.Update
    returning: str | None


class DeleteStatement(Struct, frozen=True):
    table: str
    where: Node | None
    returning: str | None


Statement = SelectStatement | ExistsStatement | InsertStatement | UpdateStatement | DeleteStatement
