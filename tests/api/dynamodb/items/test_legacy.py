"""The parameters that came before expressions, through whole requests."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import item, plain, table, values
from tests.support.server import Refused

KEY = item(id="a", sk=1)


def condition(operator, *operands):
    listed = [item(v=each)["v"] for each in operands]
    return {"ComparisonOperator": operator, "AttributeValueList": listed}


def action(verb, *operand):
    return {"Action": verb} | (item(Value=operand[0]) if operand else {})


OURS = {"id": condition("EQ", "a")}


@pytest.fixture
def call():
    engine = Engine()
    engine.call("CreateTable", **table("id sk:N"))
    for sk, rest in enumerate([{"word": "ant", "n": 1}, {"word": "bee", "n": 2}, {}], 1):
        engine.call("PutItem", TableName="orders", Item=item(id="a", sk=sk, **rest))
    return lambda operation, **request: engine.call(operation, **{"TableName": "orders"} | request)


# fmt: off
READS = [
    ("Scan", {"ScanFilter": {}}, [1, 2, 3]),
    ("Scan", {"ScanFilter": {"word": condition("NE", "ant")}}, [2, 3]),
    ("Scan", {"ScanFilter": {"word": condition("NOT_CONTAINS", "an")}}, [2]),
    ("Scan", {"ScanFilter": {"word": {"ComparisonOperator": "NULL"}}}, [3]),
    ("Scan", {"ScanFilter": {"n": condition("GT", 1), "sk": condition("IN", 2, 3)}}, [2]),
    ("Scan", {"ScanFilter": {"n": condition("EQ", 1), "sk": condition("EQ", 3)}, "ConditionalOperator": "OR"}, [1, 3]),
    ("Query", {"KeyConditions": OURS | {"sk": condition("BETWEEN", 2, 9)}, "AttributesToGet": ["sk"]}, [2, 3]),
    ("Query", {"KeyConditions": OURS, "QueryFilter": {"word": condition("BEGINS_WITH", "b")}}, [2]),
    ("Query", {"KeyConditions": OURS, "ProjectionExpression": "sk"}, [1, 2, 3]),
    ("Query", {"KeyConditions": OURS, "FilterExpression": "n = :n", "ExpressionAttributeValues": values(n=2)}, [2]),
]

MIXED = "Non-expression parameters: {{{}}} Expression parameters: {{{}}}".format
REFUSALS = [
    ("Scan", {"ScanFilter": {"n": {}}}, "Value null at 'scanFilter.n.member.comparisonOperator' failed to satisfy constraint: Member must not be null"),
    ("Scan", {"ScanFilter": {"n": condition("eq", 1)}}, "Value 'eq' at 'scanFilter.n.member.comparisonOperator' failed to satisfy constraint: Member must satisfy enum value set: [IN, NULL, BETWEEN,"),
    ("DeleteItem", {"Key": KEY, "Expected": {"n": condition("LIKE", 1)}}, "Value 'LIKE' at 'expected.n.member.comparisonOperator'"),
    ("UpdateItem", {"Key": KEY, "AttributeUpdates": {"n": action("SET", 1)}}, "enum value set: [ADD, PUT, DELETE]"),
    ("UpdateItem", {"Key": KEY, "AttributeUpdates": {"sk": action("ADD", 1)}}, "Cannot update attribute sk"),
    ("UpdateItem", {"Key": KEY, "Expected": {}, "UpdateExpression": "REMOVE n"}, MIXED("Expected", "UpdateExpression")),
    ("Query", {"KeyConditions": OURS, "KeyConditionExpression": "id = n"}, MIXED("KeyConditions", "KeyConditionExpression")),
    ("Query", {"KeyConditions": OURS, "AttributesToGet": ["n"], "FilterExpression": "n = word"}, MIXED("AttributesToGet", "FilterExpression")),
    ("Query", {"KeyConditions": OURS, "QueryFilter": {"sk": condition("EQ", 1)}}, "QueryFilter can only contain non-primary key attributes"),
    ("Query", {"KeyConditions": {"id": condition("NULL")}, "TableName": "absent"}, "Requested resource not found"),
    ("Query", {"KeyConditions": {"n": condition("NULL")}}, "Query condition missed key schema element: id"),
    ("Query", {"KeyConditions": {"id": condition("IN", "a")}}, "Attempted conditional constraint is not an indexable operation"),
    ("Query", {"KeyConditions": OURS | {"sk": condition("NOT_CONTAINS", 1)}}, "Attempted conditional constraint is not an indexable operation"),
    ("Query", {"KeyConditions": {"id": condition("GT", "a")}}, "Query key condition not supported"),
]
# fmt: on


@pytest.mark.parametrize(("operation", "request_", "found"), READS)
def test_reads(call, operation, request_, found):
    assert [plain(each)["sk"] for each in call(operation, **request_)["Items"]] == found


@pytest.mark.parametrize(("operation", "request_", "message"), REFUSALS)
def test_refusal(call, operation, request_, message):
    with pytest.raises(Refused) as refused:
        call(operation, **request_)
    assert message in refused.value.message


def test_an_update_waits_for_what_is_expected(call):
    updates = {"n": action("ADD", 2), "word": action("DELETE"), "a.b": item(Value=True)}
    request = {"Key": KEY, "AttributeUpdates": updates, "ReturnValues": "UPDATED_NEW"}
    request["Expected"] = {"n": item(Value=1), "a.b": {"Exists": False}}
    assert plain(call("UpdateItem", **request)["Attributes"]) == {"n": 3, "a.b": True}
    with pytest.raises(Refused, match="ConditionalCheckFailedException"):
        call("UpdateItem", **request)
    assert call("GetItem", Key=KEY, AttributesToGet=["n", "word"])["Item"] == item(n=3)


@pytest.mark.parametrize(
    ("change", "creates"), [(action("DELETE"), False), (action("ADD", 1), True)]
)
def test_deleting_attributes_creates_no_item(call, change, creates):
    key = item(id="b", sk=1)
    call("UpdateItem", Key=key, AttributeUpdates={"n": change})
    assert ("Item" in call("GetItem", Key=key)) is creates
