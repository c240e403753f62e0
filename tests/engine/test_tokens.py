"""The repeat of a committed transaction is answered as a success, and applies nothing."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import item, read_all, table, values
from tests.support.server import Refused
from thermodynamo.engine.tables.records import TOKEN_SPACE

UPDATE = {
    "TableName": "orders",
    "Key": item(id="a"),
    "UpdateExpression": "SET paid = paid + :n",
    "ExpressionAttributeValues": values(n=1),
}
STATEMENT = {"Statement": "UPDATE orders SET paid = paid + 1 WHERE id = 'a'"}
REQUESTS = {
    "TransactWriteItems": {"TransactItems": [{"Update": UPDATE}]},
    "ExecuteTransaction": {"TransactStatements": [STATEMENT]},
}
each_operation = pytest.mark.parametrize("operation", REQUESTS)


def pay(target, operation, token="once", **members):
    return target.call(operation, ClientRequestToken=token, **REQUESTS[operation] | members)


def paid_once(target, operation):
    target.call("CreateTable", **table(units=(1, 100)))
    target.call("PutItem", TableName="orders", Item=item(id="a", paid=0))
    pay(target, operation)
    return target


@each_operation
def test_a_repeat_is_not_throttled_and_runs_up_no_debt(operation):
    engine = paid_once(Engine(), operation)
    for _ in range(500):
        pay(engine, operation)
    with pytest.raises(Refused, match="ProvisionedThroughputExceeded"):
        read_all(engine)
    engine.advance(3)
    assert read_all(engine) == [item(id="a", paid=1)]


@each_operation
def test_an_injected_fault_does_not_cancel_a_repeat(start_server, operation):
    server = paid_once(start_server("--in-memory"), operation)
    for error in ("ThrottlingException", "TransactionConflictException"):
        server.control("POST", "faults", error=error, operation=operation, count=1)
        pay(server, operation)
        with pytest.raises(Refused, match="TransactionCanceledException"):
            pay(server, operation, token="new")
    assert server.call("GetItem", TableName="orders", Key=item(id="a"))["Item"]["paid"]["N"] == "1"


def test_a_repeat_is_not_cancelled_because_its_table_has_gone():
    engine = paid_once(Engine(), "ExecuteTransaction")
    engine.call("DeleteTable", TableName="orders")
    assert pay(engine, "ExecuteTransaction") == {"Responses": []}


@pytest.mark.parametrize(
    ("operation", "members"),
    [
        ("TransactWriteItems", {"ReturnConsumedCapacity": "TOTAL"}),
        ("TransactWriteItems", {"ReturnItemCollectionMetrics": "SIZE"}),
        ("ExecuteTransaction", {"ReturnConsumedCapacity": "TOTAL"}),
    ],
)
def test_a_repeat_with_other_return_members_is_a_mismatch(operation, members):
    engine = paid_once(Engine(), operation)
    with pytest.raises(Refused, match="IdempotentParameterMismatchException"):
        pay(engine, operation, **members)


@pytest.mark.parametrize(
    ("operation", "digest"),
    [
        ("TransactWriteItems", "a9f9489f69ff768df1ac9d1514d21274"),
        ("ExecuteTransaction", "de4568774422c5fe081f6cb01a6d67ef"),
    ],
)
def test_a_token_stored_in_format_1_still_holds(operation, digest):
    engine = paid_once(Engine(), operation)
    stored = engine.now_us.to_bytes(8) + bytes.fromhex(digest)
    engine.db.store.run(lambda txn: txn.put(TOKEN_SPACE, b"\x01old", stored))
    pay(engine, operation, token="old", ReturnConsumedCapacity="TOTAL")
    engine.advance(5)
    assert read_all(engine) == [item(id="a", paid=1)]
