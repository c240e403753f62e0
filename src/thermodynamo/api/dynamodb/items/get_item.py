"""GetItem."""

from thermodynamo.api.dynamodb.items.consumed_capacity import CAPACITY_WANTED, capacity_of_table
from thermodynamo.api.dynamodb.items.request_expressions import expressions_of
from thermodynamo.api.shapes import (
    AttributeNames,
    Attributes,
    CapacityDetail,
    Response,
    Shape,
    TableName,
)
from thermodynamo.capacity.access import READ
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.faults.injection import inject
from thermodynamo.engine.faults.rules import FaultTarget
from thermodynamo.engine.items.reads import check_paths, present, read_item
from thermodynamo.items.keys import key_of_request
from thermodynamo.items.values import check_item


class GetItem(Shape, kw_only=True):
    table_name: TableName
    return_consumed_capacity: CapacityDetail | None = None
    attributes_to_get: AttributeNames | None = None
    key: Attributes
    consistent_read: bool | None = None
    projection_expression: str | None = None
    expression_attribute_names: dict[str, str] | None = None


def get_item(db: Engine, request: GetItem, now_us: int) -> Response:
    check_item(request.key)
    projection = expressions_of(request).projection
    table = db.catalog.for_items(request.table_name)
    key = key_of_request(table.key, request.key)
    if projection:
        check_paths(table, projection)
    if db.faults.active:
        inject(db.faults, db.record, [FaultTarget(table, key)], READ)
    row = read_item(db, table, key, bool(request.consistent_read), now_us)
    response: Response = {} if row is None else {"Item": present(row, projection)}
    if (detail := request.return_consumed_capacity) in CAPACITY_WANTED:
        response["ConsumedCapacity"] = capacity_of_table(db.record, request.table_name, detail)
    return response
