import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, read_all, table, values
from tests.support.server import Refused
from thermodynamo.engine.tables.records import TOKEN_SPACE


def action(kind, key="a", **members):
    subject = "Item" if kind == "Put" else "Key"
    return {kind: {"TableName": "orders", subject: item(id=key)} | members}


def add(key, amount, **members):
    change = {"UpdateExpression": "ADD paid :n", "ExpressionAttributeValues": values(n=amount)}
    return action("Update", key, **change | members)


def reasons(server, operation, actions):
    with pytest.raises(Refused, match="TransactionCanceledException") as cancelled:
        server.call(operation, TransactItems=actions)
    found = cancelled.value.body["CancellationReasons"]
    assert cancelled.value.message.endswith(f"[{', '.join(each['Code'] for each in found)}]")
    return found


@pytest.fixture
def orders(server):
    server.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    for key in "ab":
        server.call("PutItem", TableName="orders", Item=item(id=key, paid=1))
    return server


def test_all_four_actions_apply_together_at_twice_the_cost(orders, client):
    actions = [
        add("a", 2),
        action("Delete", "b"),
        action("Put", Item=item(id="c", tag="t")),
        action("ConditionCheck", "d", ConditionExpression="attribute_not_exists(id)"),
    ]
    (used,) = client.transact_write_items(TransactItems=actions, ReturnConsumedCapacity="INDEXES")[
        "ConsumedCapacity"
    ]
    assert (used["WriteCapacityUnits"], used["Table"]["WriteCapacityUnits"]) == (9, 8)

    gets = [
        action("Get", "a", ProjectionExpression="paid"),
        action("Get", "b"),
        action("Get", "c"),
        action("Get", "d"),
    ]
    read = client.transact_get_items(TransactItems=gets, ReturnConsumedCapacity="TOTAL")
    assert read["Responses"] == [{"Item": item(paid=3)}, {}, {"Item": item(id="c", tag="t")}, {}]
    assert read["ConsumedCapacity"] == [
        {"TableName": "orders", "CapacityUnits": 8, "ReadCapacityUnits": 8}
    ]


def test_a_cancellation_gives_each_reason_changes_nothing_and_is_paid_for(orders):
    before = read_all(orders)
    found = reasons(
        orders,
        "TransactWriteItems",
        [
            action("Put", Item=item(id="c", tag="t")),
            action(
                "Delete",
                ConditionExpression="attribute_not_exists(id)",
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            ),
            action("Update", "b", UpdateExpression="SET x = y"),
        ],
    )
    assert found == [
        {"Code": "None"},
        {
            "Code": "ConditionalCheckFailed",
            "Message": "The conditional request failed",
            "Item": item(id="a", paid=1),
        },
        {
            "Code": "ValidationError",
            "Message": "The provided expression refers to an attribute that does not exist in the item",
        },
    ]
    state = orders.state()
    assert (read_all(orders), state["items"], state["write"]["consumed"]) == (before, 2, 8)
    assert state["indexes"]["by_tag"]["items"] == 0


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([add("a", 1), action("Delete")], "multiple operations on one item"),
        ([add("a", 1), action("Delete", "")], "cannot contain an empty string value"),
        ([add("a", 1), add("b", "", UpdateExpression="SET tag = :n")], "secondary index key"),
        ([action("Put") | action("Delete")], "can only contain one of"),
        (
            [action("ConditionCheck")],
            "Value null at 'transactItems.1.member.conditionCheck.conditionExpression'",
        ),
        ([add(str(n), 1) for n in range(101)], "less than or equal to 100"),
        (
            [action("Put", Item=item(id=str(n), pad="x" * 400_000)) for n in range(11)],
            "cannot exceed 4MB",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_transaction_is_refused_whole(orders, actions, message):
    before = read_all(orders)
    with pytest.raises(Refused, match=f"ValidationException: .*{message}"):
        orders.call("TransactWriteItems", TransactItems=actions)
    assert read_all(orders) == before


def test_a_token_holds_for_ten_minutes_and_a_repeat_costs_reads(orders):
    def pay(amount):
        request = {"TransactItems": [add("a", amount)], "ReturnConsumedCapacity": "TOTAL"}
        (used,) = orders.call("TransactWriteItems", ClientRequestToken="once", **request)[
            "ConsumedCapacity"
        ]
        paid = orders.call("GetItem", TableName="orders", Key=item(id="a"))["Item"]["paid"]["N"]
        return paid, used.get("WriteCapacityUnits"), used.get("ReadCapacityUnits")

    assert pay(10) == ("11", 2, None)
    orders.advance(600)
    assert pay(10) == ("11", None, 2)
    with pytest.raises(Refused, match="IdempotentParameterMismatchException"):
        pay(20)
    orders.advance(1)
    assert pay(20) == ("31", 2, None)
    assert pay(20) == ("31", None, 2)


def test_expired_tokens_are_forgotten():
    engine = Engine()
    engine.call("CreateTable", **table())
    for n in range(100):
        engine.advance(100)
        engine.call("TransactWriteItems", TransactItems=[add("a", 1)], ClientRequestToken=str(n))
    assert engine.db.store.run(lambda txn: txn.measure(TOKEN_SPACE))[0] == 2 * 7


@pytest.mark.parametrize(
    ("units", "code"), [((1, 1), "ProvisionedThroughputExceeded"), (None, "ThrottlingError")]
)
def test_a_transaction_is_admitted_whole_and_a_throttled_one_is_free(units, code):
    engine = Engine({"limits.scale": 0.001})
    engine.call("CreateTable", **table("id", units))
    engine.call("CreateTable", **table(name="other"))
    elsewhere = {"TableName": "other", "Key": item(id="a")}
    engine.call("TransactWriteItems", TransactItems=[add(str(n), 1) for n in range(100)])
    engine.call("TransactGetItems", TransactItems=[action("Get", str(n)) for n in range(100)])
    for operation, kind in (("TransactWriteItems", "Delete"), ("TransactGetItems", "Get")):
        found = reasons(engine, operation, [{kind: elsewhere}, action(kind, "0")])
        assert [each["Code"] for each in found] == ["None", code]
    consumed = [
        engine.state(name)[access]["consumed"]
        for name in ("orders", "other")
        for access in ("write", "read")
    ]
    assert consumed == [200, 200, 0, 0]
