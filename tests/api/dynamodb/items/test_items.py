"""Reading and writing single items, and what each costs."""

from decimal import Decimal

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, plain, table, values
from tests.support.server import Refused


def test_all_ten_types_come_back_as_they_went_in(client):
    client.create_table(**table("id:B at:N"))
    key = item(id=b"\0\xff", at=Decimal("-3.1415926535897932384626433832795028841"))
    stored = key | item(
        s="ño🌵\0", yes=True, nothing=None, ss={"a"}, ns={1}, bs={b""}, l=[1, ["x"]], m={"a.b": {}}
    )
    client.put_item(TableName="orders", Item=stored)
    assert client.get_item(TableName="orders", Key=key)["Item"] == stored


def test_return_values_and_projections(client):
    client.create_table(**table())
    at = {"TableName": "orders", "Key": item(id="a")}
    assert "Item" not in client.get_item(**at)
    first = item(id="a", n=1, m={"x": 1, "y": 2})
    assert "Attributes" not in client.put_item(
        TableName="orders", Item=first, ReturnValues="ALL_OLD"
    )

    def add_one(returning):
        change = {"UpdateExpression": "ADD n :one", "ExpressionAttributeValues": values(one=1)}
        return plain(
            client.update_item(**at, **change, ReturnValues=returning).get("Attributes", {})
        )

    rest = {"id": "a", "m": {"x": 1, "y": 2}}
    assert [add_one(each) for each in ("NONE", "UPDATED_OLD", "UPDATED_NEW", "ALL_OLD", "ALL_NEW")] == [
        {}, {"n": 2}, {"n": 4}, rest | {"n": 4}, rest | {"n": 6}
    ]  # fmt: skip
    assert client.get_item(**at, ProjectionExpression="m.y, absent")["Item"] == item(m={"y": 2})
    assert client.delete_item(**at, ReturnValues="ALL_OLD")["Attributes"] == first | item(n=6)
    assert "Item" not in client.get_item(**at)


def test_a_failed_condition_changes_nothing_but_costs_the_existing_item(server, client):
    client.create_table(**table())
    old = item(id="a", pad="x" * 2500)
    client.put_item(TableName="orders", Item=old)
    with pytest.raises(client.exceptions.ConditionalCheckFailedException) as failed:
        client.put_item(
            TableName="orders",
            Item=item(id="a"),
            ConditionExpression="attribute_not_exists(id)",
            ReturnValuesOnConditionCheckFailure="ALL_OLD",
        )
    assert failed.value.response["Item"] == old
    assert server.state()["write"]["consumed"] == 6
    assert client.scan(TableName="orders")["Items"] == [old]


def units(call, **request):
    used = call(TableName="orders", ReturnConsumedCapacity="INDEXES", **request)["ConsumedCapacity"]
    parts = (
        {"table": used["Table"]}
        | used.get("GlobalSecondaryIndexes", {})
        | used.get("LocalSecondaryIndexes", {})
    )
    found = {name: part["CapacityUnits"] for name, part in parts.items()}
    assert sum(found.values()) == used["CapacityUnits"]
    return found


def test_units_follow_the_item_size(client):
    client.create_table(**table())

    def sized(size):
        return item(id="a", p="x" * (size - 4))

    assert units(client.put_item, Item=sized(1024)) == {"table": 1}
    assert units(client.put_item, Item=sized(4097)) == {"table": 5}
    assert units(client.get_item, Key=item(id="a"), ProjectionExpression="id") == {"table": 1}
    assert units(client.get_item, Key=item(id="a"), ConsistentRead=True) == {"table": 2}
    assert units(client.put_item, Item=sized(1025)) == {"table": 5}
    assert units(client.delete_item, Key=item(id="a")) == {"table": 2}
    assert units(client.delete_item, Key=item(id="a")) == {"table": 1}
    assert units(client.get_item, Key=item(id="a")) == {"table": 0.5}


def test_an_index_is_charged_for_what_changes_in_it(server, client):
    by_tag, by_due = index("by_tag", "tag", projection=["seen"]), index("by_due", "id due:N")
    client.create_table(**table("id at", gsi=[by_tag], lsi=[by_due]))

    def change(expression, **given):
        given = {"ExpressionAttributeValues": values(**given)} if given else {}
        return units(
            client.update_item, Key=item(id="a", at="1"), UpdateExpression=expression, **given
        )

    assert change("SET memo = :v", v=1) == {"table": 1}
    assert change("SET tag = :v", v="x") == {"table": 1, "by_tag": 1}
    assert change("SET memo = :v", v=2) == {"table": 1}
    assert change("SET seen = :v", v=2) == {"table": 1, "by_tag": 1}
    assert change("SET tag = :v", v="y") == {"table": 1, "by_tag": 2}
    assert change("SET due = :v REMOVE tag", v=1) == {"table": 1, "by_tag": 1, "by_due": 1}
    assert change("SET due = :v", v=1) == {"table": 1}
    state = server.state()
    assert (state["write"]["consumed"], state["indexes"]["by_tag"]["write"]["consumed"]) == (8, 5)


@pytest.mark.parametrize(
    ("operation", "request_", "message"),
    [
        ("GetItem", {"TableName": "absent", "Key": item(id="a")}, "ResourceNotFoundException: Requested resource not found"),
        ("GetItem", {"Key": item(id=1)}, "The provided key element does not match the schema"),
        ("GetItem", {"Key": item(id="a", more="b")}, "The provided key element does not match the schema"),
        ("GetItem", {}, "1 validation error detected: Value null at 'key' failed to satisfy constraint: Member must not be null"),
        ("GetItem", {"Key": []}, "SerializationException"),
        ("GetItem", {"TableName": "a b", "Key": {}}, "Value 'a b' at 'tableName' failed to satisfy constraint: Member must satisfy regular expression pattern"),
        ("PutItem", {"Item": item(other="a")}, "Missing the key id in the item"),
        ("PutItem", {"Item": item(id=1)}, "Type mismatch for key id expected: S actual: N"),
        ("PutItem", {"Item": item(id="")}, "cannot contain an empty string value. Key: id"),
        ("PutItem", {"Item": item(id="é" * 1025)}, "Size of hashkey has exceeded"),
        ("PutItem", {"Item": item(id="a", tag=1)}, "Type mismatch for Index Key tag Expected: S Actual: N IndexName: by_tag"),
        ("PutItem", {"Item": item(id="a", tag="")}, "IndexName: by_tag, IndexKey: tag"),
        ("PutItem", {"Item": item(id="a", p="x" * 409_597)}, "Item size has exceeded the maximum allowed size"),
        ("PutItem", {"Item": item(id="a"), "ReturnValues": "ALL_NEW"}, "ReturnValues can only be ALL_OLD or NONE"),
        ("UpdateItem", {"Key": item(id="a"), "UpdateExpression": "REMOVE id"}, "Cannot update attribute id. This attribute is part of the key"),
        ("UpdateItem", {"Key": item(id="a"), "UpdateExpression": "SET tag = :v", "ExpressionAttributeValues": values(v=1)}, "Type mismatch for Index Key tag"),
        ("BatchWriteItem", {"RequestItems": {"orders": [{"PutRequest": {"Item": item(id="a")}}, {"DeleteRequest": {"Key": item(id="a")}}]}}, "Provided list of item keys contains duplicates"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)  # fmt: skip
def test_a_bad_request_gets_dynamodbs_error_and_changes_nothing(
    server, operation, request_, message
):
    server.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    with pytest.raises(Refused) as refused:
        server.call(operation, **{"TableName": "orders"} | request_)
    assert refused.value.status == 400
    assert message in str(refused.value)
    assert server.call("Scan", TableName="orders")["Items"] == []


def test_batches_cover_several_tables_and_round_each_item(client):
    for name in ("one", "two"):
        client.create_table(**table(name=name))
    puts = [{"PutRequest": {"Item": item(id=each)}} for each in "abc"]
    written = client.batch_write_item(
        RequestItems={"one": puts, "two": [{"DeleteRequest": {"Key": item(id="a")}}]},
        ReturnConsumedCapacity="TOTAL",
    )
    assert [each["CapacityUnits"] for each in written["ConsumedCapacity"]] == [3, 1]
    keys = {"Keys": [item(id="a"), item(id="c")]}
    read = client.batch_get_item(
        RequestItems={"one": keys, "two": keys}, ReturnConsumedCapacity="TOTAL"
    )
    assert (read["Responses"], read["UnprocessedKeys"]) == ({"one": keys["Keys"], "two": []}, {})
    assert [each["CapacityUnits"] for each in read["ConsumedCapacity"]] == [1, 1]


def test_a_batch_reads_about_a_megabyte_from_one_partition(client):
    client.create_table(**table("id at:N"))
    keys = [item(id="a", at=n) for n in range(6)]
    for key in keys:
        client.put_item(TableName="orders", Item=key | item(pad="x" * 300_000))
    read = client.batch_get_item(RequestItems={"orders": {"Keys": keys}})
    assert (len(read["Responses"]["orders"]), read["UnprocessedKeys"]) == (
        4,
        {"orders": {"Keys": keys[4:]}},
    )


@pytest.mark.parametrize(
    ("text", "created"),
    [
        ("REMOVE a, b.c, d[0]", None),
        ("DELETE a :v", None),
        ("REMOVE a DELETE b :v", None),
        ("REMOVE a SET b = :v", item(id="a", b={"x"})),
        ("REMOVE a ADD b :v", item(id="a", b={"x"})),
    ],
)
@pytest.mark.parametrize("in_transaction", [False, True])
def test_only_an_update_that_adds_something_creates_an_item(text, created, in_transaction):
    engine = Engine()
    engine.call("CreateTable", **table())
    where = {"TableName": "orders", "Key": item(id="a")}
    update = where | {"UpdateExpression": text}
    if ":v" in text:
        update["ExpressionAttributeValues"] = values(v={"x"})
    if in_transaction:
        engine.call("TransactWriteItems", TransactItems=[{"Update": update}])
    else:
        engine.call("UpdateItem", **update)
    assert engine.call("GetItem", **where).get("Item") == created
