"""ExecuteStatement."""

from typing import Annotated, Any

from msgspec import Meta

from thermodynamo.api.dynamodb.items.consumed_capacity import CAPACITY_WANTED, capacity_of_table
from thermodynamo.api.dynamodb.items.write_item import condition_failed
from thermodynamo.api.dynamodb.partiql import select_pages
from thermodynamo.api.dynamodb.partiql.select_plan import plan_select
from thermodynamo.api.dynamodb.partiql.single_item import Writing, item_write, returned
from thermodynamo.api.shapes import Attributes, CapacityDetail, OnConditionFailure, Response, Shape
from thermodynamo.api.validation import counted
from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.faults.injection import inject
from thermodynamo.engine.faults.rules import FaultTarget
from thermodynamo.engine.items.writes import perform
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.expressions.partiql import (
    DeleteStatement,
    ExistsStatement,
    InsertStatement,
    SelectStatement,
    UpdateStatement,
    check_parameters,
    read_statement,
)
from thermodynamo.expressions.partiql.parser import EXISTS_OUT_OF_PLACE
from thermodynamo.items.errors import ApiError, DuplicateItemException, ValidationException
from thermodynamo.items.values import wrong_json_type

_MAX_LIMIT = 2**31 - 1


class ParameterizedStatement(Shape, kw_only=True):
    statement: Annotated[str, Meta(min_length=1, max_length=8192)]
    parameters: Annotated[list[Attributes], Meta(min_length=1)] | None = None
    return_values_on_condition_check_failure: OnConditionFailure | None = None


class ExecuteStatement(ParameterizedStatement, kw_only=True):
    consistent_read: bool | None = None
    next_token: Annotated[str, Meta(min_length=1, max_length=32768)] | None = None
    return_consumed_capacity: CapacityDetail | None = None
    limit: Any = None  # No type takes all that AWS does: see `_limit`.


def execute_statement(db: Engine, request: ExecuteStatement, now_us: int) -> Response:
    limit = _limit(request.limit)
    statement = read_outside_transaction(request)
    if isinstance(statement, SelectStatement):
        response = _select(db, request, statement, limit, now_us)
    else:
        response = _write(db, request, statement, now_us)
    if (detail := request.return_consumed_capacity) in CAPACITY_WANTED:
        response["ConsumedCapacity"] = capacity_of_table(db.record, statement.table, detail)
    return response


def read_outside_transaction(
    given: ParameterizedStatement,
) -> SelectStatement | InsertStatement | UpdateStatement | DeleteStatement:
    check_parameters(given.parameters or ())
    statement = read_statement(given.statement, given.parameters or ())
    if isinstance(statement, ExistsStatement):
        raise ValidationException(EXISTS_OUT_OF_PLACE)
    return statement


def write_failed(given: ParameterizedStatement, statement: Writing, change: ItemChange) -> ApiError:
    if change.failure:
        return change.failure
    if isinstance(statement, ExistsStatement):  # Observed: it never gives the item back.
        return condition_failed(change, None)
    if isinstance(statement, InsertStatement):
        return DuplicateItemException("Duplicate primary key exists in table")
    return condition_failed(change, given.return_values_on_condition_check_failure)


def _limit(given: object) -> int:
    """Observed: any number will do. A fraction is dropped, and a huge one is no limit."""
    if given is None:
        return _MAX_LIMIT
    if isinstance(given, bool) or not isinstance(given, int | float):
        raise wrong_json_type(given, int)
    limit = int(max(-_MAX_LIMIT - 1, min(given, _MAX_LIMIT)))
    if limit < 1:
        raise counted(
            f"Value '{limit}' at 'limit' failed to satisfy constraint: Member must have value "
            "greater than or equal to 1"
        )
    return limit


def _select(
    db: Engine, request: ExecuteStatement, select: SelectStatement, limit: int, now_us: int
) -> Response:
    table = db.catalog.for_items(select.table)
    readings = plan_select(table, select, bool(request.consistent_read))
    digest = select_pages.request_digest(request.statement, request.parameters)
    cursor = None
    if request.next_token is not None:
        cursor = select_pages.read_token(request.next_token, digest, readings)
    if db.faults.active:
        inject(
            db.faults,
            db.record,
            [FaultTarget(table, each.range, each.index) for each in readings],
            READ,
        )
    page = select_pages.read_select_page(db, readings, cursor, limit, now_us)
    db.record.returned = len(page.items)
    response: Response = {"Items": page.items}
    if select.columns is not None:  # The readings have a projection, so the items are decoded.
        response["Items"] = [select.columns.apply(i) for i in page.items if isinstance(i, dict)]
    if page.cursor is not None:
        response["NextToken"] = select_pages.write_token(digest, page.cursor)
    if page.last_key is not None:
        response["LastEvaluatedKey"] = page.last_key
    return response


def _write(db: Engine, request: ExecuteStatement, statement: Writing, now_us: int) -> Response:
    asked = item_write(db.catalog.for_items(statement.table), statement)
    asked.check_key()
    write = asked.build()
    if db.faults.active:
        inject(db.faults, db.record, [FaultTarget(write.table, write.key)], WRITE)
    change = perform(db, write, now_us)
    if not change.succeeded:
        raise write_failed(request, statement, change)
    item = returned(statement, change)
    return {"Items": [] if item is None else [item]}
