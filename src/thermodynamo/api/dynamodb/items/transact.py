"""TransactWriteItems and TransactGetItems."""

from typing import Annotated

from msgspec import Meta, Struct

from thermodynamo.api.dynamodb.items.consumed_capacity import capacity_of_tables
from thermodynamo.api.dynamodb.items.request_expressions import expressions_of
from thermodynamo.api.dynamodb.items.write_item import all_collection_metrics, condition_failed
from thermodynamo.api.shapes import (
    Attributes,
    CapacityDetail,
    MetricsDetail,
    OnConditionFailure,
    Response,
    Shape,
    TableName,
)
from thermodynamo.engine import transactions
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.indexes.index_entries import Version
from thermodynamo.engine.items import tokens
from thermodynamo.engine.items.reads import check_paths, present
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
from thermodynamo.engine.transactions import MAX_ACTIONS, CancellationReason, ItemRef, or_mismatch
from thermodynamo.expressions import Expressions
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.keys import key_of_request
from thermodynamo.items.values import Item, check_item, check_value

ClientRequestToken = Annotated[str, Meta(min_length=1, max_length=36)]
_ACTIONS = Meta(min_length=1, max_length=MAX_ACTIONS)


class _Action(Shape, kw_only=True):
    table_name: TableName
    condition_expression: str | None = None
    expression_attribute_names: dict[str, str] | None = None
    expression_attribute_values: Attributes | None = None
    return_values_on_condition_check_failure: OnConditionFailure | None = None


class Put(_Action, kw_only=True):
    item: Attributes


class Delete(_Action, kw_only=True):
    key: Attributes


class Update(_Action, kw_only=True):
    key: Attributes
    update_expression: str


class ConditionCheck(_Action, kw_only=True):
    key: Attributes
    condition_expression: str


class TransactWriteItem(Shape, kw_only=True):
    condition_check: ConditionCheck | None = None
    put: Put | None = None
    delete: Delete | None = None
    update: Update | None = None


class TransactWriteItems(Shape, kw_only=True):
    client_request_token: ClientRequestToken | None = None
    transact_items: Annotated[list[TransactWriteItem], _ACTIONS]
    return_consumed_capacity: CapacityDetail | None = None
    return_item_collection_metrics: MetricsDetail | None = None


class Get(Shape, kw_only=True):
    table_name: TableName
    key: Attributes
    projection_expression: str | None = None
    expression_attribute_names: dict[str, str] | None = None


class TransactGetItem(Shape, kw_only=True):
    get: Get


class TransactGetItems(Shape, kw_only=True):
    transact_items: Annotated[list[TransactGetItem], _ACTIONS]
    return_consumed_capacity: CapacityDetail | None = None


class _Checked(Struct):
    """An action, checked as far as it can be without its table."""

    action: _Action
    subject: Version | Item  # The item to put, or the key.
    expressions: Expressions
    size_bytes: int


def transact_write_items(db: Engine, request: TransactWriteItems, now_us: int) -> Response:
    checked = [_check(each) for each in request.transact_items]
    transactions.check_size(sum(each.size_bytes for each in checked))
    names = [each.action.table_name for each in checked]
    tables = [db.catalog.for_items(name) for name in names]
    writes = [or_mismatch(_write, *pair) for pair in zip(tables, checked, strict=True)]
    transactions.note_parts(db, writes, [each.action for each in checked])

    def reason(position: int, change: ItemChange) -> CancellationReason:
        returns = checked[position].action.return_values_on_condition_check_failure
        return condition_reason(change, returns)

    detail, metrics_detail = (
        request.return_consumed_capacity,
        request.return_item_collection_metrics,
    )
    token = tokens.token_for(
        request.client_request_token, request.transact_items, detail, metrics_detail
    )
    # Observed: of several keys that do not fit their tables, only the first is given as a reason.
    transactions.write_all(db, writes, token, reason, now_us, first_error_only=True)
    capacity = capacity_of_tables(db.record, names, detail)
    return capacity | all_collection_metrics(db, names, metrics_detail)


def condition_reason(change: ItemChange, returns: str | None) -> CancellationReason:
    error = condition_failed(change, returns)
    return {"Code": "ConditionalCheckFailed", "Message": error.message, **error.members}


def _check(given: TransactWriteItem) -> _Checked:
    actions = [a for a in (given.condition_check, given.put, given.delete, given.update) if a]
    if not actions:
        raise ValidationException(
            "Invalid Request: TransactWriteRequest should contain Delete or Put or Update request"
        )
    action, *others = actions
    if others:
        raise ValidationException(
            "TransactItems can only contain one of Check, Put, Update or Delete"
        )
    expressions = expressions_of(action, in_transaction=True)
    values = (action.expression_attribute_values or {}).values()
    values_bytes = sum(check_value(value, 0) for value in values)
    if isinstance(action, Put):
        new = check_new_item(action.item)
        return _Checked(action, new, expressions, new.size_bytes + values_bytes)
    return _Checked(action, action.key, expressions, check_item(action.key) + values_bytes)


def _write(table: Table, checked: _Checked) -> Write:
    subject, condition = checked.subject, checked.expressions.condition
    if isinstance(subject, Version):
        return put_write(table, subject, condition)
    if isinstance(checked.action, Update):
        return update_write(table, subject, checked.expressions.update, condition)
    make = delete_write if isinstance(checked.action, Delete) else check_write
    return make(table, subject, condition)


def transact_get_items(db: Engine, request: TransactGetItems, now_us: int) -> Response:
    gets = [each.get for each in request.transact_items]
    projections = []
    for get in gets:
        check_item(get.key)
        projections.append(expressions_of(get, in_transaction=True).projection)
    tables = [db.catalog.for_items(get.table_name) for get in gets]
    for table, projection in zip(tables, projections, strict=True):
        check_paths(table, projection)
    targets = [or_mismatch(_target, t, get.key) for t, get in zip(tables, gets, strict=True)]
    transactions.note_parts(db, targets, gets)
    rows = transactions.read_all(db, targets, now_us)
    transactions.check_response_size(sum(row[2] for row in rows if row))
    responses = []
    for row, projection in zip(rows, projections, strict=True):
        # Observed: unlike GetItem, it leaves out an item of which the projection keeps nothing.
        found = row and present(row, projection)
        responses.append({"Item": found} if found else {})
    names, detail = [get.table_name for get in gets], request.return_consumed_capacity
    return {"Responses": responses} | capacity_of_tables(db.record, names, detail)


def _target(table: Table, key: Item) -> ItemRef:
    return table, key_of_request(table.key, key)
