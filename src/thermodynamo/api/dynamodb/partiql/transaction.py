"""ExecuteTransaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple

from msgspec import Meta

from thermodynamo.api.dynamodb.items.consumed_capacity import capacity_of_tables
from thermodynamo.api.dynamodb.items.transact import ClientRequestToken
from thermodynamo.api.dynamodb.partiql.single_item import Writing, item_write, key_to_read
from thermodynamo.api.dynamodb.partiql.statement import ParameterizedStatement, write_failed
from thermodynamo.api.shapes import CapacityDetail, Response, Shape
from thermodynamo.engine import transactions
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.items import tokens
from thermodynamo.engine.items.reads import present
from thermodynamo.engine.items.writes import Write
from thermodynamo.engine.requests.record import ItemChange
from thermodynamo.engine.transactions import MAX_ACTIONS, CancellationReason, ItemRef
from thermodynamo.expressions import Projection
from thermodynamo.expressions.partiql import (
    DeleteStatement,
    SelectStatement,
    UpdateStatement,
    check_parameters,
    read_statement,
)
from thermodynamo.items.errors import (
    ApiError,
    EmptyKey,
    KeyMismatch,
    ResourceNotFoundException,
    ValidationException,
)
from thermodynamo.items.keys import key_of_request
from thermodynamo.items.values import ItemTooLarge, text_bytes


class ExecuteTransaction(Shape, kw_only=True):
    transact_statements: Annotated[
        list[ParameterizedStatement], Meta(min_length=1, max_length=MAX_ACTIONS)
    ]
    client_request_token: ClientRequestToken | None = None
    return_consumed_capacity: CapacityDetail | None = None


class _ReadStatement(NamedTuple):
    statement: SelectStatement
    target: ItemRef | ApiError
    projection: Projection | None


class _WriteStatement(NamedTuple):
    statement: Writing
    write: Write | ApiError


def execute_transaction(db: Engine, request: ExecuteTransaction, now_us: int) -> Response:
    """Observed: statements are checked one by one, and the first that is malformed is the error.

    A missing table or a key that does not fit is kept until all have passed, and then cancels.
    """
    given = request.transact_statements
    # Observed: the error for a bad parameter does not name its statement.
    transactions.check_size(
        sum(text_bytes(each.statement) + check_parameters(each.parameters or ()) for each in given)
    )
    reads: list[_ReadStatement] = []
    writes: list[_WriteStatement] = []
    for position, each in enumerate(given):
        with _blaming(position):
            statement = read_statement(each.statement, each.parameters or ())
            if isinstance(statement, SelectStatement):
                projection = statement.columns.as_projection() if statement.columns else None
                reads.append(_ReadStatement(statement, _target(db, statement), projection))
            else:
                writes.append(_WriteStatement(statement, _write(db, statement)))
        if reads and writes:
            raise ValidationException(
                "ExecuteTransaction API does not support both read and write operations in the "
                "same request."
            )
    actions = [*(each.target for each in reads), *(each.write for each in writes)]
    transactions.note_parts(db, actions, given)
    if reads:
        return _read_all(db, reads, request.return_consumed_capacity, now_us)
    return {"Responses": []} | _write_all(db, request, writes, now_us)


@contextmanager
def _blaming(position: int) -> Iterator[None]:
    try:
        yield
    except ValidationException as error:
        raise ValidationException(
            f"Validation failed in TransactStatements[{position}]: {error.message}"
        ) from None


def _target(db: Engine, select: SelectStatement) -> ItemRef | ApiError:
    try:
        table = db.catalog.for_items(select.table)
        if select.index is not None:
            raise ValidationException("Reads on indices are not supported within transactions.")
        return table, key_of_request(table.key, key_to_read(table, select, "ExecuteTransaction"))
    except (ResourceNotFoundException, KeyMismatch) as error:
        return error


def _write(db: Engine, statement: Writing) -> Write | ApiError:
    try:
        table = db.catalog.for_items(statement.table)
    except ResourceNotFoundException as error:
        return error
    if isinstance(statement, UpdateStatement | DeleteStatement) and statement.returning:
        raise ValidationException("RETURNING clause is not supported in ExecuteTransaction.")
    asked = item_write(table, statement)
    try:
        return asked.build()
    except (EmptyKey, ItemTooLarge):  # Assumed: as in TransactWriteItems, these fail the request.
        raise
    except ValidationException as error:
        return error


def _read_all(db: Engine, reads: list[_ReadStatement], detail: str | None, now_us: int) -> Response:
    rows = transactions.read_all(db, [each.target for each in reads], now_us)
    transactions.check_size(sum(row[2] for row in rows if row))
    # Observed: paths keep their nesting here, and an item that has none of them comes back empty.
    responses = [
        {"Item": present(row, each.projection)} if row else {}
        for each, row in zip(reads, rows, strict=True)
    ]
    names = [each.statement.table for each in reads]
    return {"Responses": responses} | capacity_of_tables(db.record, names, detail)


def _write_all(
    db: Engine, request: ExecuteTransaction, writes: list[_WriteStatement], now_us: int
) -> Response:
    given, detail = request.transact_statements, request.return_consumed_capacity

    def reason(position: int, change: ItemChange) -> CancellationReason:
        error = write_failed(given[position], writes[position].statement, change)
        code = type(error).__name__.removesuffix("Exception")
        return {"Code": code, "Message": error.message, **error.members}

    names, actions = [each.statement.table for each in writes], [each.write for each in writes]
    token = tokens.token_for(request.client_request_token, given, detail)
    transactions.write_all(db, actions, token, reason, now_us)
    return capacity_of_tables(db.record, names, detail)
