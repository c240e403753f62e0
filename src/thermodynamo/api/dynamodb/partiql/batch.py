"""BatchExecuteStatement. Each statement succeeds or fails by itself."""

from typing import Annotated, ClassVar

from msgspec import Meta, Raw, Struct, json

from thermodynamo.api.dynamodb.items.consumed_capacity import capacity_of_tables
from thermodynamo.api.dynamodb.partiql.select_plan import index_for
from thermodynamo.api.dynamodb.partiql.single_item import (
    IncompleteSelect,
    Writing,
    check_key_types,
    item_write,
    key_to_read,
    returned,
)
from thermodynamo.api.dynamodb.partiql.statement import (
    ParameterizedStatement,
    read_outside_transaction,
    write_failed,
)
from thermodynamo.api.shapes import CapacityDetail, Response, Shape
from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.faults.injection import inject_per_item
from thermodynamo.engine.faults.rules import FaultTarget
from thermodynamo.engine.items.reads import read_item
from thermodynamo.engine.items.writes import Write, perform
from thermodynamo.engine.tables.table import Table
from thermodynamo.expressions.partiql import SelectStatement
from thermodynamo.items import errors
from thermodynamo.items.errors import ApiError, ValidationException
from thermodynamo.items.keys import RowKey, key_of_request

_CODES: dict[type[ApiError], str] = {
    errors.ConditionalCheckFailedException: "ConditionalCheckFailed",
    errors.DuplicateItemException: "DuplicateItem",
    errors.ItemCollectionSizeLimitExceededException: "ItemCollectionSizeLimitExceeded",
    errors.ProvisionedThroughputExceededException: "ProvisionedThroughputExceeded",
    errors.RequestLimitExceeded: "RequestLimitExceeded",
    errors.ResourceNotFoundException: "ResourceNotFound",
    errors.ThrottlingException: "ThrottlingError",
    errors.TransactionConflictException: "TransactionConflict",
    errors.ValidationException: "ValidationError",
}
# Any other error, such as JSON of the wrong type, fails the whole request.
_OF_ONE_STATEMENT = tuple(_CODES)


class BatchStatementRequest(ParameterizedStatement, kw_only=True):
    consistent_read: bool | None = None


class BatchExecuteStatement(Shape, kw_only=True):
    statements: Annotated[list[BatchStatementRequest], Meta(min_length=1, max_length=25)]
    return_consumed_capacity: CapacityDetail | None = None


class _Read(Struct):
    access: ClassVar[Access] = READ

    statement: SelectStatement
    table: Table
    key: RowKey


class _Write(Struct):
    access: ClassVar[Access] = WRITE

    statement: Writing
    table: Table
    key: RowKey
    write: Write


class _Failed(Struct):
    """A statement that failed before it reached its item.

    Observed: one that fails as PartiQL has no `access`, and so cannot make its batch a mix of reads
    and writes. One that fails as the operation that it runs as is answered with its table's name.
    """

    response: Response
    access: Access | None = None


def batch_execute_statement(db: Engine, request: BatchExecuteStatement, now_us: int) -> Response:
    planned = [_plan(db, given) for given in request.statements]
    accesses = {each.access for each in planned if each.access}
    if len(accesses) > 1:
        raise ValidationException(
            "Read and write requests together in the same batch is not supported."
        )
    targets = [(each.table, each.key) for each in planned if not isinstance(each, _Failed)]
    if len(set(targets)) < len(targets):
        raise ValidationException("Provided list of item keys contains duplicates")
    db.record.parts = {
        (plan.table, plan.key): given
        for given, plan in zip(request.statements, planned, strict=True)
        if not isinstance(plan, _Failed)
    }
    injected: dict[tuple[Table, RowKey], ApiError] = {}
    if db.faults.active and targets:
        aimed = [FaultTarget(*each) for each in targets]
        failures = inject_per_item(db.faults, db.record, aimed, accesses.pop())
        injected = {targets[position]: error for position, error in failures.items()}

    responses: list[Response] = []
    for given, plan in zip(request.statements, planned, strict=True):
        if isinstance(plan, _Failed):
            responses.append(plan.response)
            continue
        name, fault = plan.statement.table, injected.get((plan.table, plan.key))
        outcome = _failure(fault) if fault else _run(db, given, plan, now_us)
        responses.append({"TableName": name} | outcome)
    # Observed: a table on which every statement failed reports no capacity.
    paid = [each["TableName"] for each in responses if "Error" not in each]
    detail = request.return_consumed_capacity
    return {"Responses": responses} | capacity_of_tables(db.record, paid, detail)


def _plan(db: Engine, given: BatchStatementRequest) -> _Read | _Write | _Failed:
    try:
        statement = read_outside_transaction(given)
        if isinstance(statement, SelectStatement):
            return _plan_read(db, statement)
        asked = item_write(db.catalog.for_items(statement.table), statement)
        asked.check_key()
    except IncompleteSelect as error:
        return _Failed(_failure(error), READ)
    except _OF_ONE_STATEMENT as error:
        return _Failed(_failure(error))
    try:
        write = asked.build()
    except _OF_ONE_STATEMENT as error:
        return _Failed({"TableName": statement.table} | _failure(error), WRITE)
    return _Write(statement, write.table, write.key, write)


def _plan_read(db: Engine, select: SelectStatement) -> _Read | _Failed:
    if select.columns:
        select.columns.as_projection()  # Observed: paths may not overlap, though they are lifted.
    table = db.catalog.for_items(select.table)
    index_for(table, select)  # Observed: an index's own errors come first.
    key = key_to_read(table, select, "BatchExecuteStatement")
    check_key_types(table, key)
    try:
        return _Read(select, table, key_of_request(table.key, key))
    except ValidationException as error:
        return _Failed({"TableName": select.table} | _failure(error), READ)


def _run(db: Engine, given: BatchStatementRequest, plan: _Read | _Write, now_us: int) -> Response:
    try:
        if isinstance(plan, _Read):
            row = read_item(db, plan.table, plan.key, bool(given.consistent_read), now_us)
            columns = plan.statement.columns
            item = row and (columns.apply(json.decode(row[1])) if columns else Raw(row[1]))
        else:
            change = perform(db, plan.write, now_us)
            if not change.succeeded:
                raise write_failed(given, plan.statement, change)
            item = returned(plan.statement, change)
    except _OF_ONE_STATEMENT as error:
        return _failure(error)
    return {} if item is None else {"Item": item}


def _failure(error: ApiError) -> Response:
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    item = {"Item": error.members["Item"]} if "Item" in error.members else {}
    return {"Error": {"Code": code, "Message": error.message, **item}}
