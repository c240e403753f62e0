import pytest

from tests.support.requests import add_index, index, item, set_index_units, table, throughput
from tests.support.server import Refused

BY_TAG = index("by_tag", "tag", (3, 4), ["note"])


def test_a_table_is_described_as_it_was_created(client):
    request = table("id at:N", (1, 2), gsi=[BY_TAG], lsi=[index("by_due", "id due:B")])
    assert client.create_table(**request)["TableDescription"]["TableStatus"] == "CREATING"
    client.put_item(TableName="orders", Item=item(id="a", at=1, tag="t", other="o"))
    described = client.describe_table(TableName="orders")["Table"]
    for member in ("TableName", "KeySchema", "AttributeDefinitions"):
        assert described[member] == request[member]
    assert described["ProvisionedThroughput"] == throughput(1, 2) | {"NumberOfDecreasesToday": 0}
    assert (described["TableStatus"], described["ItemCount"], described["TableSizeBytes"]) == (
        "ACTIVE",
        1,
        17,
    )
    (by_tag,), (by_due,) = described["GlobalSecondaryIndexes"], described["LocalSecondaryIndexes"]
    assert by_tag["Projection"] == BY_TAG["Projection"]
    assert (by_tag["IndexStatus"], by_tag["IndexSizeBytes"], by_due["ItemCount"]) == (
        "ACTIVE",
        11,
        0,
    )
    assert client.describe_table(TableName=described["TableArn"])["Table"] == described


def test_the_reply_has_only_the_warm_throughput_that_was_asked_for(server):
    warm = {"ReadUnitsPerSecond": 20_000}
    indexes = [index("one", "one") | {"WarmThroughput": warm}, index("two", "two")]
    created = server.call("CreateTable", **table(gsi=indexes, WarmThroughput={}))
    owners = (created["TableDescription"], *created["TableDescription"]["GlobalSecondaryIndexes"])
    shown = [each.get("WarmThroughput") for each in owners]
    assert shown == [None, warm | {"Status": "UPDATING"}, None]


def test_a_deleted_table_leaves_nothing_to_its_successor(client):
    for _ in range(2):
        client.create_table(**table("id", (5, 5), gsi=[BY_TAG]))
        with pytest.raises(client.exceptions.ResourceInUseException):
            client.create_table(**table())
        assert client.scan(TableName="orders", IndexName="by_tag")["Items"] == []
        client.put_item(TableName="orders", Item=item(id="a", tag="t"))
        assert (
            client.delete_table(TableName="orders")["TableDescription"]["TableStatus"] == "DELETING"
        )
    with pytest.raises(
        client.exceptions.ResourceNotFoundException, match="Table: orders not found"
    ):
        client.describe_table(TableName="orders")


def test_tables_are_listed_in_pages(client):
    for name in ("ccc", "aaa", "bbb"):
        client.create_table(**table(name=name))
    pages = client.get_paginator("list_tables").paginate(PaginationConfig={"PageSize": 2})
    assert [page["TableNames"] for page in pages] == [["aaa", "bbb"], ["ccc"]]


def test_capacity_and_billing_mode_change(server, client):
    client.create_table(**table("id", (5, 5), gsi=[BY_TAG]))

    def update(**change):
        client.update_table(TableName="orders", **change)
        state = server.state()
        return (
            state["billing_mode"],
            state["write"]["capacity"],
            state["indexes"]["by_tag"]["write"]["capacity"],
        )

    assert update(ProvisionedThroughput=throughput(9, 2)) == ("PROVISIONED", 2, 4)
    assert (
        client.describe_table(TableName="orders")["Table"]["ProvisionedThroughput"][
            "NumberOfDecreasesToday"
        ]
        == 1
    )
    assert update(**set_index_units("by_tag", 3, 40)) == ("PROVISIONED", 2, 40)
    assert update(BillingMode="PAY_PER_REQUEST") == ("PAY_PER_REQUEST", 4_000_000, 4_000_000)
    back = {"BillingMode": "PROVISIONED", "ProvisionedThroughput": throughput(1, 1)}
    with pytest.raises(client.exceptions.ClientError, match="must be specified for index: by_tag"):
        update(**back)
    assert update(**back, **set_index_units("by_tag", 2, 2)) == ("PROVISIONED", 1, 2)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (
            table(BillingMode="PROVISIONED"),
            "must both be specified when BillingMode is PROVISIONED",
        ),
        (table("id", (1, 0)), "Value '0' at 'provisionedThroughput.writeCapacityUnits' failed"),
        (
            table("id", (1, 40_001)),
            "LimitExceededException: The requested WriteCapacityUnits, 40001",
        ),
        (table("id", (1, 1), gsi=[index("by_tag", "tag")]), "is not specified for index: by_tag"),
        (table(gsi=[BY_TAG]), "should not be specified for index: by_tag"),
        (table(gsi=[index("same", "a"), index("same", "b")]), "Duplicate index name: same"),
        (table(lsi=[index("by_due", "id due")]), "Table KeySchema does not have a range key"),
        (table("id at", lsi=[index("by_due", "other due")]), "same leading hash key"),
        (table("id at") | {"KeySchema": table()["KeySchema"]}, "does not exactly match"),
    ],
)
def test_bad_tables(server, request_, message):
    with pytest.raises(Refused, match=message):
        server.call("CreateTable", **request_)
    assert server.call("ListTables") == {"TableNames": []}


def test_the_reply_to_creating_says_less_than_a_description(server):
    created = server.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))["TableDescription"]
    assert created["BillingModeSummary"] == {"BillingMode": "PAY_PER_REQUEST"}
    assert "WarmThroughput" not in created | created["GlobalSecondaryIndexes"][0]
    described = server.call("DescribeTable", TableName="orders")["Table"]
    assert "LastUpdateToPayPerRequestDateTime" in described["BillingModeSummary"]
    assert described["WarmThroughput"] == described["GlobalSecondaryIndexes"][0]["WarmThroughput"]
    warm = {"ReadUnitsPerSecond": 13_000, "WriteUnitsPerSecond": 5000}
    created = server.call("CreateTable", **table(name="warm", WarmThroughput=warm))
    assert created["TableDescription"]["WarmThroughput"] == warm | {"Status": "UPDATING"}


def test_an_indexs_key_names_are_limited_in_bytes(server):
    longest, too_long = "é" * 127 + "e", "é" * 128
    server.call("CreateTable", **table(gsi=[index("fits", longest)]))
    for operation, request in (
        ("CreateTable", table(name="other", gsi=[index("long", too_long)])),
        ("CreateTable", table("id at", name="other", lsi=[index("long", f"id {too_long}")])),
        ("UpdateTable", {"TableName": "orders", **add_index(index("long", f"id {too_long}"))}),
    ):
        with pytest.raises(Refused, match="limit of 255 bytes for index: long"):
            server.call(operation, **request)
