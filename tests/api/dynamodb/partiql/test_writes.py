"""Statements that write, by themselves, in batches and in transactions."""

import pytest
from botocore.exceptions import ClientError

from tests.support.engine import Engine
from tests.support.requests import index, item, plain, read_all, table
from tests.support.server import Refused

A = {"id": "a", "n": 1, "l": [1, 2], "ss": {"x", "y"}}
ALL_OLD = {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


@pytest.fixture
def orders(server):
    server.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    server.call("PutItem", TableName="orders", Item=item(**A))
    return server


def stored(server):
    return sorted(map(plain, read_all(server)), key=lambda each: each["id"])


def statements(*texts, **members):
    return [{"Statement": text, **members} for text in texts]


# fmt: off
WRITES = [
    ("INSERT INTO orders VALUE {'id': 'b', 'm': {'l': [true, null, <<1>>]}}", [], [A, {"id": "b", "m": {"l": [True, None, {1}]}}]),
    ("UPDATE orders SET n = n + 2, k = 5 - n REMOVE l[0] SET z = 'z' WHERE id = 'a'", [], [A | {"n": 3, "k": 4, "l": [2], "z": "z"}]),
    ("UPDATE orders SET l = list_append(l, [3]) WHERE id = 'a' RETURNING MODIFIED NEW *", [{"l": [1, 2, 3]}], [A | {"l": [1, 2, 3]}]),
    ("UPDATE orders SET ss = set_delete(ss, <<'x'>>), t = SET_ADD(t, <<1>>) WHERE id = 'a' RETURNING ALL OLD *", [A], [A | {"ss": {"y"}, "t": {1}}]),
    ("FROM orders WHERE id = 'a' AND n = 1 SET k = 1 RETURNING MODIFIED OLD *", [], [A | {"k": 1}]),
    ("DELETE FROM orders WHERE 'a' = id AND n = 1 RETURNING ALL OLD *", [A], []),
    ("DELETE FROM orders WHERE id = 'b' AND n = 1 RETURNING ALL OLD *", [], [A]),
]
REFUSALS = [
    ("INSERT INTO orders VALUE {'id': 'a'}", "DuplicateItemException"),
    ("INSERT INTO orders VALUE {'n': 1}", "Key attribute should be present in the item: Key id"),
    ("INSERT INTO orders VALUE {'id': 'b', 'tag': 1}", "Type mismatch for Index Key tag"),
    ("UPDATE orders SET n = 2 WHERE id = 'b'", "ConditionalCheckFailedException"),
    ("UPDATE orders SET n = 2 WHERE id = 'b' AND id IS MISSING", "ConditionalCheckFailedException"),
    ("UPDATE orders SET id = 'b' WHERE id = 'a'", "Cannot update attribute id"),
    ("UPDATE orders SET n = 2 REMOVE n WHERE id = 'a'", "Two document paths overlap"),
    ("UPDATE orders SET n = set_add(n, <<1>>) WHERE id = 'a'", "incorrect data type"),
    ("DELETE FROM orders WHERE id = 'a' AND n = 2", "ConditionalCheckFailedException"),
    ("DELETE FROM orders WHERE id = 'a' OR id = 'b'", "mandatory equality on all key attributes"),
    ("DELETE FROM orders WHERE id = 'a' AND id = 'b'", "Multiple conditions on same key id"),
    ("EXISTS(SELECT * FROM orders WHERE id = 'a' AND n = 1)", "EXISTS can only be used in"),
]
TRANSACTION_REFUSALS = [
    ("SELECT * FROM orders WHERE id = 'a'", "does not support both read and write"),
    ("DELETE FROM orders WHERE id = 'z'", "multiple operations on one item"),
    ("DELETE FROM", r"TransactStatements\[1\]: Statement wasn't well formed"),
    ("DELETE FROM orders WHERE id = 'a' RETURNING ALL OLD *", "RETURNING clause is not supported"),
    ("EXISTS(SELECT * FROM orders WHERE id = 'a')", "single item read with additional condition"),
    ("EXISTS(SELECT * FROM orders WHERE id = 'b' AND n IS MISSING)", "None, ConditionalCheckFailed"),
    ("INSERT INTO orders VALUE {'id': 'a'}", "None, DuplicateItem"),
    ("DELETE FROM orders WHERE id = 1", "None, ValidationError"),
    ("DELETE FROM absent WHERE id = 1", "None, ResourceNotFound"),
]
# fmt: on


@pytest.mark.parametrize(("text", "returned", "after"), WRITES)
def test_writes(orders, client, text, returned, after):
    assert list(map(plain, client.execute_statement(Statement=text)["Items"])) == returned
    assert stored(orders) == after


def test_a_refused_write_changes_nothing(orders, client):
    for text, message in REFUSALS:
        with pytest.raises(ClientError, match=message):
            client.execute_statement(Statement=text)
    assert stored(orders) == [A]


def test_a_failed_condition_can_show_the_item(orders, client):
    with pytest.raises(ClientError) as failed:
        client.execute_statement(Statement="DELETE FROM orders WHERE id = 'a' AND n = 2", **ALL_OLD)
    assert plain(failed.value.response["Item"]) == A


def test_an_insert_costs_what_a_put_does(orders, client):
    detail, pad = {"ReturnConsumedCapacity": "INDEXES"}, "x" * 3000
    put = client.put_item(TableName="orders", Item=item(id="b", tag="t", pad=pad), **detail)
    text = "INSERT INTO orders VALUE {'id': 'c', 'tag': 't', 'pad': ?}"
    inserted = client.execute_statement(Statement=text, Parameters=[{"S": pad}], **detail)
    assert inserted["ConsumedCapacity"] == put["ConsumedCapacity"]


def test_a_batch_answers_each_statement(orders, client):
    batch = statements(
        "INSERT INTO orders VALUE {'id': 'b'}",
        "UPDATE orders SET n = 2 WHERE id = 'a' AND n = 0",
        "DELETE FROM absent WHERE id = 'a'",
        "nonsense",
        **ALL_OLD,
    )
    done, failed, *unrun = client.batch_execute_statement(Statements=batch)["Responses"]
    assert done == {"TableName": "orders"}
    assert (failed["TableName"], failed["Error"]["Code"]) == ("orders", "ConditionalCheckFailed")
    assert plain(failed["Error"]["Item"]) == A
    assert [(*each, each["Error"]["Code"]) for each in unrun] == [
        ("Error", "ResourceNotFound"),
        ("Error", "ValidationError"),
    ]


def test_a_batch_reads_whole_keys(orders, client):
    batch = statements("SELECT n FROM orders WHERE id = 'a' AND id IN ['a']", ConsistentRead=True)
    batch += statements("SELECT * FROM orders WHERE id = 'b'", "SELECT * FROM orders WHERE n = 1")
    answer = client.batch_execute_statement(Statements=batch, ReturnConsumedCapacity="TOTAL")
    found, missing, refused = answer["Responses"]
    assert (found["Item"], missing) == (item(n=1), {"TableName": "orders"})
    assert "must specify the primary key" in refused["Error"]["Message"]
    assert answer["ConsumedCapacity"] == [{"TableName": "orders", "CapacityUnits": 1.5}]
    for others, message in [
        (batch[:1], "contains duplicates"),
        (statements("DELETE FROM orders WHERE id = 'c'"), "Read and write requests together"),
        (batch * 8, "less than or equal to 25"),
    ]:
        with pytest.raises(ClientError, match=message):
            client.batch_execute_statement(Statements=batch + others)


def test_a_transaction_applies_once_for_its_token(orders, client):
    request = {"ClientRequestToken": f"once{orders.port}", "ReturnConsumedCapacity": "TOTAL"}
    client.execute_statement(Statement="INSERT INTO orders VALUE {'id': 'b', 'n': 0}")
    batch = statements(
        "EXISTS(SELECT * FROM orders WHERE id = 'a' AND n = 1)",
        "UPDATE orders SET n = n + 1 WHERE id = 'b'",
    )
    first, again = (client.execute_transaction(TransactStatements=batch, **request) for _ in "12")
    assert (first["Responses"], first["ConsumedCapacity"][0]["WriteCapacityUnits"]) == ([], 4)
    assert "WriteCapacityUnits" not in again["ConsumedCapacity"][0]
    with pytest.raises(ClientError, match="IdempotentParameterMismatchException"):
        client.execute_transaction(TransactStatements=batch[1:], **request)
    reads = statements(*(f"SELECT n FROM orders WHERE id = '{key}'" for key in "bc"))
    found = client.execute_transaction(TransactStatements=reads)["Responses"]
    assert found == [{"Item": item(n=1)}, {}]


def test_a_refused_transaction_changes_nothing(orders, client):
    for text, message in TRANSACTION_REFUSALS:
        batch = statements("INSERT INTO orders VALUE {'id': 'z'}", text)
        with pytest.raises(ClientError, match=message):
            client.execute_transaction(TransactStatements=batch)
    assert stored(orders) == [A]


def test_statements_are_throttled():
    engine = Engine()
    engine.call("CreateTable", **table(units=(1, 1)))
    text = "INSERT INTO orders VALUE {'id': ?, 'pad': ?}"
    batch = [{"Statement": text, "Parameters": [{"S": k}, {"S": "x" * 300_000}]} for k in "abcd"]
    first, *_, last = engine.call("BatchExecuteStatement", Statements=batch)["Responses"]
    assert (first.get("Error"), last["Error"]["Code"]) == (None, "ProvisionedThroughputExceeded")
    with pytest.raises(Refused, match="ProvisionedThroughputExceededException"):
        engine.call("ExecuteStatement", **batch[-1])
    with pytest.raises(Refused, match=r"\[ProvisionedThroughputExceeded\]"):
        engine.call("ExecuteTransaction", TransactStatements=batch[-1:])
