"""The statements that name one item: writes, EXISTS, and a SELECT in a batch or a transaction."""

from msgspec import Raw, Struct

from thermodynamo.engine.items.write_kinds import (
    check_new_item,
    check_write,
    delete_write,
    put_write,
    update_write,
)
from thermodynamo.engine.items.writes import Write
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.engine.tables.table import Table
from thermodynamo.expressions import Condition, compile_condition
from thermodynamo.expressions.partiql import (
    DeleteStatement,
    ExistsStatement,
    InsertStatement,
    SelectStatement,
    UpdateStatement,
)
from thermodynamo.expressions.partiql.branches import conjuncts, equalities, key_comparison
from thermodynamo.expressions.tree import Node, OperatorNode, Path
from thermodynamo.items.definitions import KeyAttribute
from thermodynamo.items.errors import KeyMismatch, ValidationException
from thermodynamo.items.values import TOO_DEEP, Item, TooDeep, Value, type_of

Writing = InsertStatement | UpdateStatement | DeleteStatement | ExistsStatement


def check_key_type(attribute: KeyAttribute, value: Value) -> None:
    kind = type_of(value)
    if kind not in ("S", "N", "B"):
        raise KeyMismatch(
            f"Key value must be of type S, N, or B. Key name: {attribute.name}, Key type: {kind}"
        )
    if kind != attribute.type:
        raise KeyMismatch(
            "Key attribute's data type should match its data type in table's schema: "
            f"Key {attribute.name}"
        )


class IncompleteSelect(ValidationException):
    """A SELECT in a batch or a transaction that does not name one item by its key."""


def key_to_read(table: Table, select: SelectStatement, operation: str) -> Item:
    """Observed: there may be no index, and no condition but the key's, which may be repeated."""
    found = [equalities(clause, table.key_names) for clause in conjuncts(select.where)]
    key = {each[0].name: each[0].values[0] for each in found if each}
    only_key = all(len(each) == 1 and each[0].values[0] == key[each[0].name] for each in found)
    if select.index or not only_key or len(key) < len(table.key_names):
        raise IncompleteSelect(
            f"Select statements within {operation} must specify the primary key in the where "
            "clause."
        )
    return key


class ItemWrite(Struct, frozen=True):
    """A statement as the put, update, delete or condition check that it runs as, yet unchecked."""

    table: Table
    statement: Writing
    subject: Item  # The item to insert, or as much of the key as the WHERE clause gives.
    condition: Condition | None

    def check_key(self) -> None:
        """Refuses a bad key in PartiQL's own words. Observed: a transaction skips this."""
        if not isinstance(self.statement, InsertStatement) and len(self.subject) < len(
            self.table.key_names
        ):
            raise KeyMismatch(
                "Where clause does not contain a mandatory equality on all key attributes"
            )
        check_key_types(self.table, self.subject)

    def build(self) -> Write:
        """Raises what PutItem, UpdateItem or DeleteItem would, before it reads the item."""
        table, statement = self.table, self.statement
        if isinstance(statement, InsertStatement):
            try:
                return put_write(table, check_new_item(self.subject), self.condition)
            except TooDeep:
                raise ValidationException(TOO_DEEP) from None
        if isinstance(statement, UpdateStatement):
            return update_write(table, self.subject, statement.update, self.condition)
        make = delete_write if isinstance(statement, DeleteStatement) else check_write
        return make(table, self.subject, self.condition)


def item_write(table: Table, statement: Writing) -> ItemWrite:
    key_path = (Path((table.key.partition[0].name,)),)
    present = OperatorNode("attribute_exists", key_path)
    absent = OperatorNode("attribute_not_exists", key_path)
    if isinstance(statement, InsertStatement):
        return ItemWrite(table, statement, statement.item, compile_condition(absent))

    key, others = _split(table, statement)
    if isinstance(statement, ExistsStatement) and (not others or len(key) < len(table.key_names)):
        raise ValidationException(
            "EXISTS() must contain a single item read with additional condition"
        )
    holds = OperatorNode("AND", (present, *others))
    if isinstance(statement, DeleteStatement):
        # Documented: with no item there is nothing to test, and the statement succeeds.
        condition = compile_condition(OperatorNode("OR", (absent, holds))) if others else None
        return ItemWrite(table, statement, key, condition)
    return ItemWrite(table, statement, key, compile_condition(holds))


def returned(statement: Writing, change: ItemChange) -> Item | Raw | None:
    """What RETURNING shows. Observed: where that is nothing, there is no item at all."""
    if not isinstance(statement, UpdateStatement | DeleteStatement) or statement.returning is None:
        return None
    version = change.new if statement.returning.endswith("NEW") else change.old
    if version is None:
        return None
    if isinstance(statement, UpdateStatement) and statement.returning.startswith("MODIFIED"):
        return statement.update.touched(version.item) or None
    return Raw(version.body)


def _split(
    table: Table, statement: UpdateStatement | DeleteStatement | ExistsStatement
) -> tuple[Item, list[Node]]:
    """As much of the key as the clause gives, and its other conditions."""
    key: Item = {}
    others = []
    for clause in conjuncts(statement.where):
        comparison = key_comparison(clause, table.key_names)
        if comparison is None or comparison.operator != "=":
            others.append(clause)
        elif key.setdefault(comparison.name, comparison.values[0]) != comparison.values[0]:
            if isinstance(statement, ExistsStatement):  # Observed: the check is made, and fails.
                others.append(clause)
                continue
            raise ValidationException(
                f"Multiple conditions on same key {comparison.name}. Only single item "
                "Update/Insert/Delete are supported"
            )
    return key, others


def check_key_types(table: Table, item: Item) -> None:
    for attribute in table.key.attributes:
        if attribute.name not in item:
            raise KeyMismatch(f"Key attribute should be present in the item: Key {attribute.name}")
    for attribute in reversed(table.key.attributes):  # Observed: the sort key comes first.
        check_key_type(attribute, item[attribute.name])
