"""Where operations differ over one fault, as ExtendDB and the Parity Suite measured it on AWS."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import item, table, values
from tests.support.server import Refused

ORDERS = {"TableName": "orders"}
AT_A = ORDERS | {"Key": item(id="a")}
STORED = item(id="a", text="x" * 2500)
NO_NUMBER = "The parameter cannot be converted to a numeric value"
COLLECTION = "One or more parameter values were invalid: Input collection "


@pytest.fixture
def engine():
    engine = Engine()
    engine.call("CreateTable", **table())
    engine.call("PutItem", **ORDERS, Item=STORED)
    return engine


def refusal(engine, operation, **request):
    with pytest.raises(Refused, match="ValidationException") as refused:
        engine.call(operation, **request)
    return refused.value.body["message"]


@pytest.mark.parametrize(
    ("value", "older"),
    [
        ({"N": ""}, NO_NUMBER),
        ({"N": "x"}, f"{NO_NUMBER}: x"),
        ({"SS": ["y", "x", "y"]}, f"{COLLECTION}[y, x, y] contains duplicates."),
        ({"BS": ["AQ==", "AQ=="]}, f"{COLLECTION}[AQ==, AQ==]of type BS contains duplicates."),
        ({"NS": ["3", "3"]}, "Input collection contains duplicates"),
    ],
)
def test_batch_writes_and_transactions_keep_the_older_sentences(engine, value, older):
    puts = {"orders": [{"PutRequest": {"Item": item(id="b") | {"v": value}}}]}
    assert refusal(engine, "BatchWriteItem", RequestItems=puts) == older
    get = {"Get": ORDERS | {"Key": {"id": value}}}
    assert refusal(engine, "TransactGetItems", TransactItems=[get]) == older
    update = AT_A | {"UpdateExpression": "SET v = :v", "ExpressionAttributeValues": {":v": value}}
    assert refusal(engine, "TransactWriteItems", TransactItems=[{"Update": update}]) == (
        f"ExpressionAttributeValues contains invalid value: {older} for key :v"
    )


def test_a_transaction_ignores_names_and_values_without_an_expression(engine):
    names = {"ExpressionAttributeNames": {"#n": "n"}}
    read = engine.call("TransactGetItems", TransactItems=[{"Get": AT_A | names}])
    assert read["Responses"] == [{"Item": STORED}]
    delete = AT_A | names | {"ExpressionAttributeValues": values(v=1)}
    assert "only be specified when using expressions" in refusal(engine, "DeleteItem", **delete)
    engine.call("TransactWriteItems", TransactItems=[{"Delete": delete}])
    assert engine.call("GetItem", **AT_A) == {}


def test_only_a_transaction_checks_the_update_before_the_condition(engine):
    update = AT_A | {"UpdateExpression": "SET", "ConditionExpression": "NOT"}
    assert "Invalid ConditionExpression" in refusal(engine, "UpdateItem", **update)
    assert "Invalid UpdateExpression" in refusal(
        engine, "TransactWriteItems", TransactItems=[{"Update": update}]
    )


@pytest.mark.parametrize(
    ("members", "end"),
    [
        ({"KeyConditionExpression": "id = :v AND", "FilterExpression": "n = :w"}, "value: :w"),
        ({"KeyConditionExpression": "id = :v AND id = :v"}, "one condition per key"),
        ({"KeyConditionExpression": "id = :v AND  "}, 'near: "AND  "'),
        ({"KeyConditionExpression": "  = id"}, 'near: "  = id"'),
        ({"KeyConditionExpression": " OR ".join(["id = :v"] * 200)}, "operator count: 399"),
    ],
)
def test_which_fault_a_query_reports(engine, members, end):
    given = {"ExpressionAttributeValues": values(v="a", unused=1)}
    assert refusal(engine, "Query", **ORDERS, **given, **members).endswith(end)


@pytest.mark.parametrize(
    ("text", "value", "end"),
    [
        ("SET n = list_append(:v, :v) + n", [], "this way in an expression; function: list_append"),
        ("SET n = if_not_exists(n, list_append(:v, :v))", [], "function: list_append"),
        ("ADD n :v", True, "operand type: BOOL, typeSet: ALLOWED_FOR_ADD_OPERAND"),
        ("DELETE n :v", 1, "operand type: NUMBER, typeSet: ALLOWED_FOR_ADD_OPERAND"),
    ],
)
def test_operands_that_an_update_refuses(engine, text, value, end):
    update = {"UpdateExpression": text, "ExpressionAttributeValues": values(v=value)}
    assert refusal(engine, "UpdateItem", **AT_A, **update).endswith(end)


def test_an_update_that_fails_on_its_item_is_charged_by_that_item(engine):
    before = engine.state()["write"]["consumed"]
    update = {"UpdateExpression": "SET n = id + id"}
    assert "incorrect data type" in refusal(engine, "UpdateItem", **AT_A, **update)
    assert engine.state()["write"]["consumed"] - before == 3
    assert engine.call("GetItem", **AT_A) == {"Item": STORED}


def test_a_batch_write_gives_empty_metrics_without_a_local_index(engine):
    deletes = {"orders": [{"DeleteRequest": {"Key": item(id="a")}}]}
    reply = engine.call("BatchWriteItem", RequestItems=deletes, ReturnItemCollectionMetrics="SIZE")
    assert reply["ItemCollectionMetrics"] == {}


@pytest.mark.parametrize(
    ("operation", "length", "rules"),
    [
        ("DescribeTable", 2, ["satisfy regular"]),
        ("UpdateTable", 128, ["have length less", "satisfy regular"]),
        ("Scan", 2, ["have length greater"]),
        ("Scan", 128, ["satisfy regular"]),
    ],
)
def test_only_calls_that_manage_a_table_count_its_name_in_utf16(engine, operation, length, rules):
    found = refusal(engine, operation, TableName="🔥" * length).split("Member must ")[1:]
    assert all(each.startswith(rule) for each, rule in zip(found, rules, strict=True))
