"""PutItem, UpdateItem and DeleteItem."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Raw

from thermodynamo.api.dynamodb.items.consumed_capacity import CAPACITY_WANTED, capacity_of_table
from thermodynamo.api.dynamodb.items.request_expressions import expressions_of
from thermodynamo.api.shapes import (
    UNNAMED,
    Attributes,
    CapacityDetail,
    ConditionalOperator,
    MetricsDetail,
    OnConditionFailure,
    Response,
    Shape,
    TableName,
)
from thermodynamo.api.validation import counted
from thermodynamo.capacity.access import WRITE
from thermodynamo.engine.arns import table_name_in
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.faults.injection import inject
from thermodynamo.engine.faults.rules import FaultTarget
from thermodynamo.engine.items.item_collections import size_if_at_least
from thermodynamo.engine.items.write_kinds import (
    check_new_item,
    delete_write,
    put_write,
    update_write,
)
from thermodynamo.engine.items.writes import Write, perform
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.expressions import AttributeValueUpdate, ExpectedAttributeValue, Update
from thermodynamo.items.errors import ConditionalCheckFailedException, ValidationException
from thermodynamo.items.keys import decode_part
from thermodynamo.items.values import ItemTooLarge, TypelessValue, check_item

_GIGABYTE = 1024**3

_UpdateReturns = Literal["ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW", "NONE"]


class _WriteItem(Shape, kw_only=True):
    table_name: TableName
    return_consumed_capacity: CapacityDetail | None = None
    return_values: Literal["ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"] | None = None
    return_item_collection_metrics: MetricsDetail | None = None
    return_values_on_condition_check_failure: OnConditionFailure | None = None
    conditional_operator: ConditionalOperator | None = None
    expected: dict[str, ExpectedAttributeValue] | None = None
    condition_expression: str | None = None
    expression_attribute_names: dict[str, str] | None = None
    expression_attribute_values: Attributes | None = None


class PutItem(_WriteItem, kw_only=True):
    item: Attributes


class DeleteItem(_WriteItem, kw_only=True):
    key: Attributes


class UpdateItem(_WriteItem, kw_only=True):
    first_violation_only = True

    return_values: Annotated[_UpdateReturns, UNNAMED] | None = None
    key: Attributes
    update_expression: str | None = None
    attribute_updates: dict[str, AttributeValueUpdate] | None = None


def put_item(db: Engine, request: PutItem, now_us: int) -> Response:
    try:
        new = check_new_item(request.item)
        _check_returns_old(request)
        condition = expressions_of(request).condition
    except ValidationException as error:
        raise _reworded(error) from None
    table = db.catalog.for_items(request.table_name)
    return _answer(db, request, put_write(table, new, condition), None, now_us)


def delete_item(db: Engine, request: DeleteItem, now_us: int) -> Response:
    try:
        check_item(request.key)
        _check_returns_old(request)
        condition = expressions_of(request).condition
    except ValidationException as error:
        raise _reworded(error) from None
    table = db.catalog.for_items(request.table_name)
    return _answer(db, request, delete_write(table, request.key, condition), None, now_us)


def update_item(db: Engine, request: UpdateItem, now_us: int) -> Response:
    try:
        check_item(request.key)
        expressions = expressions_of(request)
    except ValidationException as error:
        raise _reworded(error) from None
    table = db.catalog.for_items(request.table_name)
    write = update_write(table, request.key, expressions.update, expressions.condition)
    return _answer(db, request, write, expressions.update, now_us)


def _reworded(error: ValidationException) -> ValidationException:
    """Puts "1 validation error detected: " before an error that was found without the table.

    Observed: these three operations do so for all but an item's size and a value's missing type.
    """
    return error if isinstance(error, ItemTooLarge | TypelessValue) else counted(error.message)


def _check_returns_old(request: _WriteItem) -> None:
    if request.return_values not in (None, "NONE", "ALL_OLD"):
        raise ValidationException("ReturnValues can only be ALL_OLD or NONE")


def _answer(
    db: Engine, request: _WriteItem, write: Write, update: Update | None, now_us: int
) -> Response:
    if db.faults.active:
        inject(db.faults, db.record, [FaultTarget(write.table, write.key)], WRITE)
    change = perform(db, write, now_us)
    if change.failure:
        raise change.failure
    if not change.condition_held:
        raise condition_failed(change, request.return_values_on_condition_check_failure)
    response: Response = {}
    if request.return_values and (returned := _returned(change, update, request.return_values)):
        response["Attributes"] = returned
    if (detail := request.return_consumed_capacity) in CAPACITY_WANTED:
        response["ConsumedCapacity"] = capacity_of_table(db.record, request.table_name, detail)
    if request.return_item_collection_metrics == "SIZE" and change.table.local_indexes():
        response["ItemCollectionMetrics"] = collection_metrics(db, change)
    return response


def condition_failed(change: ItemChange, returns: str | None) -> ConditionalCheckFailedException:
    item = {"Item": Raw(change.old.body)} if change.old and returns == "ALL_OLD" else {}
    return ConditionalCheckFailedException("The conditional request failed", **item)


def _returned(change: ItemChange, update: Update | None, return_values: str) -> Any:
    version = change.new if return_values.endswith("NEW") else change.old
    if version is None or return_values == "NONE":
        return None
    if return_values.startswith("ALL"):
        return Raw(version.body)
    return update and update.touched(version.item)


def all_collection_metrics(db: Engine, names: Iterable[str], detail: str | None) -> Response:
    """`ItemCollectionMetrics` for a batch or a transaction, under the table names that it gave."""
    if detail != "SIZE":
        return {}
    given = {table_name_in(name): name for name in names}
    metrics: dict[str, dict[bytes, Response]] = {}
    for change in db.record.writes:
        if change.table.local_indexes() and not change.throttles:
            of_table = metrics.setdefault(given[change.table.name], {})
            of_table[change.key.collection] = collection_metrics(db, change)
    listed = {name: list(each.values()) for name, each in metrics.items()}
    return {"ItemCollectionMetrics": listed} if listed else {}


def collection_metrics(db: Engine, change: ItemChange) -> Response:
    """The whole gigabytes between which an item's collection lies, local indexes included."""
    table, collection = change.table, change.key.collection
    size_bytes = db.store.run(
        lambda txn: size_if_at_least(txn, table, change.partition, collection, _GIGABYTE)
    )
    gigabytes = float(size_bytes // _GIGABYTE)
    return {
        "ItemCollectionKey": decode_part(table.key.partition, collection)[0],
        "SizeEstimateRangeGB": [gigabytes, gigabytes + 1],
    }
