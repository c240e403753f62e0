"""What the item operations refuse, in which words and in which order, and what they forgive."""

import json

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, table, values
from tests.support.server import Refused
from thermodynamo.engine.arns import table_arn

KEY = item(id="a", sk=1)
STORED = KEY | item(tag="x", due=5, n=1, big="é" * 1025)

INVALID = "One or more parameter values were invalid: "
COUNTED = "1 validation error detected: "
SCALARS = (
    "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: "
)
ATTEMPTED = "The update expression attempted to update the secondary index key "
NO_TYPE = "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes"
TOO_LONG = "Attribute name is too large, must be less than 65536 bytes"
OUT_OF_RANGE = "The provided starting key does not match the range key predicate"
FAILED = "The conditional request failed"
FAILING = {"ConditionExpression": "attribute_not_exists(id)"}


@pytest.fixture
def engine():
    engine = Engine({"limits.scale": 1000})
    indexes = {
        "gsi": [index("by_tag", "tag", projection="KEYS_ONLY")],
        "lsi": [index("by_due", "id due:N", projection=["seen"])],
    }
    engine.call("CreateTable", **table("id sk:N", **indexes))
    engine.call("PutItem", TableName="orders", Item=STORED)
    return engine


def refusal(engine, operation, **request):
    with pytest.raises(Refused) as refused:
        engine.call(operation, **{"TableName": "orders"} | request)
    assert engine.call("Scan", TableName="orders")["Items"] == [STORED]
    return refused.value


def given(**plain):
    return {"ExpressionAttributeValues": values(**plain)} if plain else {}


def update(text, **plain):
    return {"Key": KEY, "UpdateExpression": text} | given(**plain)


def query(text="id = :k", **plain):
    return {"KeyConditionExpression": text} | given(k="a", **plain)


def after(partition, sort):
    return {"ExclusiveStartKey": item(id=partition, sk=sort)}


def mismatch(found):
    return f"{INVALID}Type mismatch for Index Key tag Expected: S Actual: {found} IndexName: by_tag"


# fmt: off
REFUSALS = [
    # Paths into keys.
    ("GetItem", {"Key": KEY, "ProjectionExpression": "id.x"}, SCALARS + "Key: id"),
    ("GetItem", {"Key": KEY, "ProjectionExpression": "tag[0]"}, SCALARS + "IndexKey: tag"),
    ("BatchGetItem", {"RequestItems": {"orders": {"Keys": [KEY], "ProjectionExpression": "sk.x"}}}, SCALARS + "Key: sk"),
    ("TransactGetItems", {"TransactItems": [{"Get": {"TableName": "orders", "Key": KEY, "ProjectionExpression": "sk.x"}}]}, SCALARS + "Key: sk"),
    ("Scan", {"FilterExpression": "attribute_exists(id.x)"}, SCALARS + "Key: id"),
    ("Query", query() | {"ProjectionExpression": "due.x"}, SCALARS + "IndexKey: due"),
    ("PutItem", {"Item": KEY, "ConditionExpression": "attribute_exists(id[0])"}, SCALARS + "Key: id"),
    ("DeleteItem", {"Key": KEY, "ConditionExpression": "attribute_not_exists(id[0])"}, SCALARS + "Key: id"),
    ("UpdateItem", update("SET tag.x = :v", v=1), SCALARS + "IndexKey: tag"),
    ("UpdateItem", update("SET n = due[1]"), SCALARS + "IndexKey: due"),
    ("UpdateItem", update("REMOVE id.x"), INVALID + "Cannot update attribute id. This attribute is part of the key"),
    # An index key's type is checked before the condition if the request shows it, and else after.
    ("UpdateItem", update("SET tag = :v", v=None) | FAILING, mismatch("NULL")),
    ("UpdateItem", update("SET tag = absent + :v", v=1) | FAILING, mismatch("N")),
    ("UpdateItem", update("SET tag = list_append(:v, :v)", v=[]) | FAILING, mismatch("L")),
    ("UpdateItem", update("DELETE tag :v", v={"x"}) | FAILING, mismatch("SS")),
    ("UpdateItem", {"Key": KEY, "AttributeUpdates": {"tag": {"Value": {"N": "1"}}}}, mismatch("N")),
    ("UpdateItem", update("SET tag = n") | FAILING, FAILED),
    ("UpdateItem", update("SET tag = :v", v="") | FAILING, FAILED),
    ("UpdateItem", update("SET tag = n"), ATTEMPTED + "to unsupported type"),
    ("UpdateItem", update("SET tag = if_not_exists(absent, :v)", v=1), ATTEMPTED + "to unsupported type"),
    ("UpdateItem", update("SET tag = big"), ATTEMPTED + "beyond allowed size limits"),
    ("PutItem", {"Item": KEY | item(tag="🌵" * 513)}, INVALID + "Size limit exceeded for Index Key tag Actual Size: 2052 bytes Max Size: 2048 bytes IndexName: by_tag"),
    # What an index lacks.
    ("Scan", {"IndexName": "by_tag", "ProjectionExpression": "n, id, big.x"}, INVALID + "Global secondary index by_tag does not project [big, n]"),
    ("Scan", {"IndexName": "by_tag", "AttributesToGet": ["n"]}, INVALID + "Global secondary index by_tag does not project [n]"),
    ("Query", query("tag = :k") | {"IndexName": "by_tag", "ProjectionExpression": "n"}, INVALID + "Global secondary index by_tag does not project [n]"),
    ("Query", query("tag = :k") | {"IndexName": "by_tag", "FilterExpression": "n = :k"}, INVALID + "Secondary index by_tag does not project one or more filter attributes: [n]"),
    ("Query", query() | {"IndexName": "by_due", "FilterExpression": "n = seen", "Select": "ALL_ATTRIBUTES"}, INVALID + "Secondary index by_due does not project one or more filter attributes: [n]"),
    # Where a page may start.
    ("Query", query("other_id = :k") | {"ExclusiveStartKey": {}}, "The provided starting key is invalid"),
    ("Scan", {"ExclusiveStartKey": item(id="a")}, "The provided starting key is invalid: The provided key element does not match the schema"),
    ("Scan", {"IndexName": "by_tag", "ExclusiveStartKey": KEY}, "The provided starting key is invalid"),
    ("Query", query() | {"ExclusiveStartKey": {"id": {}}}, "The provided starting key is invalid: " + NO_TYPE),
    ("Query", query("id = :k AND sk > :n", n=1) | after("a", 1), OUT_OF_RANGE),
    ("Query", query("id = :k AND sk <= :n", n=1) | after("a", 1), OUT_OF_RANGE),
    ("Query", query("id = :k AND sk >= :n", n=1) | after("a", 1) | {"ScanIndexForward": False}, OUT_OF_RANGE),
    ("Query", query("id = :k AND sk > :n", n=1) | after("b", 0), OUT_OF_RANGE),
    ("Query", query("id = :k AND sk > :n", n=1) | after("b", 2), "The query can return at most one row and cannot be restarted"),
    ("Query", query("id = :k AND sk = :n", n=1) | after("a", 1), "The provided exclusive start key is invalid"),
    ("Query", query() | after("b", 1), "The provided starting key is outside query boundaries based on provided conditions"),
    ("Scan", {"Segment": 2, "TotalSegments": 2}, "The Segment parameter is zero-based and must be less than parameter TotalSegments"),
    ("Scan", {"Segment": 2, "Select": "ALL_PROJECTED_ATTRIBUTES"}, COUNTED + "ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName"),
    # Names and values.
    ("Scan", {"FilterExpression": "n = :v"} | given(v=json.loads("[" * 32 + "1" + "]" * 32)), "Nesting Levels have exceeded supported limits: Attributes in the item have nested levels beyond supported limit"),
    ("PutItem", {"Item": KEY | {"": {"S": "x"}}}, COUNTED + "Empty attribute name"),
    ("PutItem", {"Item": KEY | {"é" * 32_768: {"S": "x"}}}, COUNTED + TOO_LONG),
    ("GetItem", {"Key": KEY, "AttributesToGet": ["x" * 65_536]}, TOO_LONG),
    ("GetItem", {"Key": KEY, "ProjectionExpression": "#n", "ExpressionAttributeNames": {"#n": "x" * 65_536}}, TOO_LONG + " for key #n"),
    ("UpdateItem", update("SET n = :v") | {"ExpressionAttributeValues": {":v": {}}}, f"ExpressionAttributeValues contains invalid value: {NO_TYPE} for key :v"),
    ("Scan", {"ProjectionExpression": "n"} | given(v=1), "ExpressionAttributeValues can only be specified when using expressions"),
    # A single write counts what is wrong with its request, and other operations do not.
    ("PutItem", {"Item": KEY | {"x": {"SS": []}}}, COUNTED + INVALID + "An string set  may not be empty"),
    ("PutItem", {"Item": KEY | {"x": {"BS": []}}}, COUNTED + INVALID + "Binary sets should not be empty"),
    ("PutItem", {"Item": KEY | {"x": {"NULL": False}}}, COUNTED + INVALID + "Null attribute value types must have the value of true"),
    ("PutItem", {"Item": KEY | item(x="x" * 409_600)}, "Item size has exceeded the maximum allowed size"),
    ("PutItem", {"Item": KEY | {"x": {}}}, NO_TYPE),
    ("DeleteItem", {"Key": KEY, "Expected": {}} | FAILING, COUNTED + "Can not use both expression and non-expression parameters in the same request: Non-expression parameters: {Expected} Expression parameters: {ConditionExpression}"),
    ("UpdateItem", update(""), COUNTED + "Invalid UpdateExpression: The expression can not be empty;"),
    ("UpdateItem", update("REMOVE n", v=1), COUNTED + "Value provided in ExpressionAttributeValues unused in expressions: keys: {:v}"),
    ("GetItem", {"Key": {"id": {"SS": []}}}, INVALID + "An string set  may not be empty"),
    ("UpdateItem", {"Key": KEY, "ReturnValues": "ALL"}, COUNTED + "Failed to satisfy constraint: Member must satisfy enum value set: [ALL_OLD, UPDATED_OLD, ALL_NEW, UPDATED_NEW, NONE]"),
    ("Scan", {"AttributesToGet": []}, COUNTED + "Value at 'AttributesToGet' failed to satisfy constraint: Member must have length greater than or equal to 1"),
    # JSON of the wrong type.
    ("PutItem", {"Item": {"id": {"S": 1.5}}}, "DECIMAL_VALUE cannot be converted to String"),
    ("PutItem", {"Item": {"id": {"SS": [True]}}}, "TRUE_VALUE cannot be converted to String"),
    ("PutItem", {"Item": {"id": {"B": 1}}}, "only base-64-encoded strings are convertible to bytes"),
    ("Scan", {"Limit": "5"}, "STRING_VALUE cannot be converted to Integer"),
    ("Scan", {"Limit": 0.5}, COUNTED + "Value at 'Limit' failed to satisfy constraint: Member must have value greater than or equal to 1"),
    # Batches.
    ("BatchGetItem", {"RequestItems": {"absent": {"Keys": [KEY, {"sk": {"N": "1.0"}, "id": {"S": "a"}}]}}}, "Provided list of item keys contains duplicates"),
    ("BatchWriteItem", {}, COUNTED + "Value null at 'requestItems' failed to satisfy constraint: Member must not be null"),
    ("BatchWriteItem", {"RequestItems": {"orders": []}}, COUNTED + "Value '{orders=[]}' at 'requestItems' failed to satisfy constraint: Map value must satisfy constraint: [Member must have length less than or equal to 25, Member must have length greater than or equal to 1]"),
    ("BatchGetItem", {"RequestItems": {name: {"Keys": [KEY]} for name in ("orders", table_arn("orders"))}}, "Provided list of item keys contains duplicates"),
]
# fmt: on


@pytest.mark.parametrize(
    ("operation", "request_", "message"),
    REFUSALS,
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_refusal(engine, operation, request_, message):
    assert refusal(engine, operation, **request_).message == message


@pytest.mark.parametrize(
    "request_",
    [
        {"Limit": 1.5},
        {"Limit": 2**70},
        {"Limit": 1e300},
        {"Segment": 0.9, "TotalSegments": 1.0},
        dict.fromkeys(("Limit", "IndexName", "Select", "ScanFilter", "ExclusiveStartKey")),
        {"Unheard": {"of": [1]}},
    ],
)
def test_what_dynamodb_forgives(engine, request_):
    assert engine.call("Scan", TableName="orders", **request_)["Items"] == [STORED]


def test_names_and_index_keys_may_be_at_their_limits(engine):
    longest = KEY | {"x" * 65_535: {"S": ""}} | item(tag="🌵" * 512)
    engine.call("PutItem", TableName="orders", Item=longest)
    assert engine.call("GetItem", TableName="orders", Key=KEY)["Item"] == longest


def test_a_table_named_by_its_arn_is_answered_for_by_its_arn(engine):
    arn, cost = table_arn("orders"), {"ReturnConsumedCapacity": "TOTAL"}
    scanned = engine.call("Scan", TableName=arn, **cost)
    read = engine.call("BatchGetItem", RequestItems={arn: {"Keys": [KEY]}}, **cost)
    written = engine.call(
        "BatchWriteItem",
        RequestItems={arn: [{"DeleteRequest": {"Key": KEY}}]},
        ReturnItemCollectionMetrics="SIZE",
        **cost,
    )
    assert (read["Responses"], list(written["ItemCollectionMetrics"])) == ({arn: [STORED]}, [arn])
    used = [scanned["ConsumedCapacity"], *read["ConsumedCapacity"], *written["ConsumedCapacity"]]
    assert [each["TableName"] for each in used] == [arn] * 3


@pytest.mark.parametrize(
    ("operation", "make_request"),
    [
        ("Scan", lambda: {"TableName": "x" * 1_000_000}),
        ("Scan", lambda: {"Select": "x" * 1_000_000}),
        ("Scan", lambda: {"ScanFilter": {"x" * 1_000_000: {}}}),
        ("BatchGetItem", lambda: {"RequestItems": {"!": {"Keys": [STORED] * 100}}}),
        ("BatchWriteItem", lambda: {"RequestItems": {"orders": [{}] * 1_000_000}}),
        ("TransactWriteItems", lambda: {"TransactItems": [{"Put": {"Item": STORED}}] * 1000}),
    ],
)
def test_a_huge_bad_request_gets_a_short_answer(engine, operation, make_request):
    refused = refusal(engine, operation, **make_request())
    assert refused.name == "ValidationException"
    assert len(refused.message) < 20_000


def test_only_the_first_misfit_is_a_transactions_reason(engine):
    actions = [
        {"ConditionCheck": {"TableName": "orders", "Key": item(id="b", sk=1), "ConditionExpression": "attribute_exists(id)"}},
        {"Update": {"TableName": "orders"} | update("SET tag = :v", v=1)},
        {"Delete": {"TableName": "orders", "Key": item(id=1)}},
    ]  # fmt: skip
    reasons = refusal(engine, "TransactWriteItems", TransactItems=actions).body[
        "CancellationReasons"
    ]
    assert [each.get("Message") for each in reasons] == [None, mismatch("N"), None]


def test_a_put_too_large_with_its_local_entries_cancels_a_transaction(engine):
    put = {"TableName": "orders", "Item": KEY | item(due=1, seen="x" * 210_000)}
    refused = refusal(engine, "TransactWriteItems", TransactItems=[{"Put": put}])
    assert refused.body["CancellationReasons"] == [
        {"Code": "ValidationError", "Message": "Item size has exceeded the maximum allowed size"}
    ]


def test_a_transaction_reads_four_megabytes_at_most(engine):
    keys = [item(id="b", sk=n) for n in range(11)]
    for key in keys:
        engine.call("PutItem", TableName="orders", Item=key | item(pad="x" * 400_000))
    gets = [{"Get": {"TableName": "orders", "Key": key}} for key in keys]
    assert len(engine.call("TransactGetItems", TransactItems=gets[:10])["Responses"]) == 10
    with pytest.raises(Refused, match="ValidationException: Payload in response is too large"):
        engine.call("TransactGetItems", TransactItems=gets)
