import operator
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engine import Engine
from tests.support.requests import index, item, plain, read_all, table, values
from tests.support.server import Refused
from tests.support.strategies import scalars
from thermodynamo.items.values import comparable

CONDITIONS = {
    "k = :a": operator.eq,
    "k < :a": operator.lt,
    "k <= :a": operator.le,
    "k > :a": operator.gt,
    "k >= :a": operator.ge,
    "k BETWEEN :a AND :b": lambda key, low, high: low <= key <= high,
    "begins_with(k, :a)": lambda key, prefix: key.startswith(prefix),
}


@given(st.data(), st.sampled_from("SNB"), st.sampled_from([None, "local", "global"]))
def test_any_page_size_in_either_direction_gives_each_match_once_in_order(data, kind, index_name):
    engine = Engine()
    indexes = {"gsi": [index("global", f"p k:{kind}")], "lsi": [index("local", f"p k:{kind}")]}
    engine.call(
        "CreateTable", **(table("p at:N", **indexes) if index_name else table(f"p k:{kind}"))
    )
    pool = data.draw(st.lists(scalars[kind], min_size=1, max_size=8, unique=True))
    keys = data.draw(st.lists(st.sampled_from(pool), max_size=14, unique=index_name is None))
    for at, key in enumerate(keys):
        for partition in ("ours", "theirs"):
            engine.call(
                "PutItem", TableName="orders", Item=item(p=partition, at=at) | {"k": {kind: key}}
            )

    text = data.draw(st.sampled_from([c for c in CONDITIONS if kind != "N" or "begins" not in c]))
    bounds = [data.draw(st.sampled_from(pool)) for _ in range(text.count(":"))]
    bounds.sort(key=lambda bound: comparable(kind, bound))
    paging = {"IndexName": index_name, "Limit": data.draw(st.integers(1, 6))}
    request = {
        "KeyConditionExpression": f"p = :p AND {text}",
        "ExpressionAttributeValues": values(p="ours")
        | {n: {kind: b} for n, b in zip((":a", ":b"), bounds, strict=False)},
    }
    forward = read_all(engine, "Query", **request, **paging)
    matching = [
        at
        for at, key in enumerate(keys)
        if CONDITIONS[text](*(comparable(kind, v) for v in (key, *bounds)))
    ]
    assert sorted(int(each["at"]["N"]) for each in forward) == matching
    order = [comparable(kind, each["k"][kind]) for each in forward]
    assert order == sorted(order)
    assert read_all(engine, "Query", **request, **paging, ScanIndexForward=False) == forward[::-1]

    total = data.draw(st.integers(1, 5))
    segments = [read_all(engine, Segment=n, TotalSegments=total, **paging) for n in range(total)]
    scanned = [each for segment in segments for each in segment]
    assert scanned == read_all(engine, IndexName=index_name)
    assert len({str(each) for each in scanned}) == len(scanned) == 2 * len(keys)


@pytest.fixture
def orders(client):
    by_tag = index("by_tag", "tag", projection="KEYS_ONLY")
    by_due = index("by_due", "id due:N", projection=["seen"])
    client.create_table(**table("id at:N", gsi=[by_tag], lsi=[by_due]))
    for at in range(10):
        sparse = {"tag": "even", "due": -at} if at % 2 == 0 else {}
        client.put_item(
            TableName="orders", Item=item(id="a", at=at, seen=at, pad="x" * 1000, **sparse)
        )

    def query(condition="id = :k", key="a", given=None, **request):
        return client.query(
            TableName="orders",
            KeyConditionExpression=condition,
            ExpressionAttributeValues=values(k=key, **given or {}),
            ReturnConsumedCapacity="INDEXES",
            **request,
        )

    return query


def test_filters_projections_and_counts_save_no_capacity(orders):
    filtered = orders(FilterExpression="seen > :n", given={"n": 7}, ProjectionExpression="seen")
    assert (filtered["Items"], filtered["ScannedCount"]) == ([item(seen=8), item(seen=9)], 10)
    counted = orders(Select="COUNT", ConsistentRead=True)
    assert (counted["Count"], "Items" in counted) == (10, False)
    assert [each["ConsumedCapacity"]["CapacityUnits"] for each in (filtered, counted)] == [1.5, 3]


def test_indexes_are_sparse_and_hold_what_they_project(orders):
    in_global = orders("tag = :k", "even", IndexName="by_tag")
    assert sorted(map(str, in_global["Items"])) == [
        str(item(id="a", at=at, tag="even")) for at in range(0, 10, 2)
    ]
    assert in_global["ConsumedCapacity"]["GlobalSecondaryIndexes"] == {
        "by_tag": {"CapacityUnits": 0.5}
    }
    in_local = orders(IndexName="by_due", Limit=1)
    assert plain(in_local["Items"][0]) == {"id": "a", "at": 8, "due": -8, "seen": 8}
    assert plain(in_local["LastEvaluatedKey"]) == {"id": "a", "at": 8, "due": -8}


def test_a_local_index_fetches_what_it_lacks_and_pays_for_each_item(orders):
    fetched = orders(IndexName="by_due", ProjectionExpression="tag")
    assert fetched["Items"] == [item(tag="even")] * 5
    used = fetched["ConsumedCapacity"]
    assert (used["Table"]["CapacityUnits"], used["CapacityUnits"]) == (2.5, 3)


@pytest.mark.parametrize(
    "request_",
    [
        {"IndexName": "by_tag"},
        {"IndexName": "by_due"},
        {"IndexName": "by_due", "Select": "ALL_ATTRIBUTES"},
    ],
)
@pytest.mark.usefixtures("orders")
def test_to_a_scans_filter_what_an_index_lacks_is_missing(client, request_):
    page = client.scan(
        TableName="orders", ScanFilter={"pad": {"ComparisonOperator": "NOT_NULL"}}, **request_
    )
    assert (page["Count"], page["ScannedCount"]) == (0, 5)


@pytest.mark.parametrize(
    ("condition", "forward", "limit", "has_last_key"),
    [
        ("sk = :n", True, 1, False),
        ("sk = :n", False, 1, False),
        ("sk <= :n", True, 3, False),
        ("sk <= :n", False, 3, True),
        ("sk >= :n", False, 3, False),
        ("sk >= :n", True, 3, True),
        ("sk < :n", True, 2, True),
    ],
)
def test_a_full_page_has_a_last_key_unless_it_ends_on_the_ranges_bound(
    condition, forward, limit, has_last_key
):
    engine = Engine()
    engine.call("CreateTable", **table("id sk:N"))
    for n in range(-4, 1):
        engine.call("PutItem", TableName="orders", Item=item(id="a", sk=n))
    page = engine.call(
        "Query",
        TableName="orders",
        KeyConditionExpression=f"id = :k AND {condition}",
        ExpressionAttributeValues=values(k="a", n=-2),
        ScanIndexForward=forward,
        Limit=limit,
    )
    assert (page["Count"], "LastEvaluatedKey" in page) == (limit, has_last_key)


def test_a_query_of_a_table_without_a_sort_key_is_one_page():
    engine = Engine()
    engine.call("CreateTable", **table())
    engine.call("PutItem", TableName="orders", Item=item(id="a"))
    request = {
        "TableName": "orders",
        "KeyConditionExpression": "id = :k",
        "ExpressionAttributeValues": values(k="a"),
    }
    assert "LastEvaluatedKey" not in engine.call("Query", **request, Limit=1)
    with pytest.raises(Refused, match="The provided exclusive start key is invalid"):
        engine.call("Query", **request, ExclusiveStartKey=item(id="a"))


def test_a_page_ends_with_the_item_that_passes_a_megabyte(server, client):
    client.create_table(**table())
    for n in range(7):
        client.put_item(TableName="orders", Item=item(id=str(n), pad="x" * 300_000))
    pages = list(
        client.get_paginator("scan").paginate(TableName="orders", ReturnConsumedCapacity="TOTAL")
    )
    assert [(page["Count"], page["ConsumedCapacity"]["CapacityUnits"]) for page in pages] == [
        (4, 147),
        (3, 111),
    ]
    assert sum(each["read"]["consumed"] for each in server.state()["partitions"]) == 258


@pytest.mark.parametrize(
    ("count", "request_", "units"),
    [
        (0, {}, 2),
        (1, {}, 2),
        (25, {}, 2),
        (25, {"ConsistentRead": True}, 4),
        (25, {"IndexName": "by_tag"}, 2),
        (25, {"Limit": 1}, 0.5),
        (25, {"Segment": 1, "TotalSegments": 2}, 1),
    ],
)
def test_a_scan_pays_for_each_partition_that_it_reaches(count, request_, units):
    engine = Engine()
    engine.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    for n in range(count):
        engine.call("PutItem", TableName="orders", Item=item(id=str(n), tag=str(n)))
    page = engine.call("Scan", TableName="orders", ReturnConsumedCapacity="TOTAL", **request_)
    assert page["ConsumedCapacity"]["CapacityUnits"] == units


@pytest.mark.parametrize(("pad_bytes", "count"), [(1, 255), (4096, 128)])
@pytest.mark.parametrize("operation", ["Query", "Scan"])
def test_an_item_fetched_for_a_local_index_fills_its_page_by_4_kb(operation, pad_bytes, count):
    engine = Engine({"limits.scale": 1000})
    engine.call("CreateTable", **table("id sk:N", lsi=[index("by_n", "id n:N", None, "KEYS_ONLY")]))
    for n in range(300):
        engine.call("PutItem", TableName="orders", Item=item(id="a", sk=n, n=n, p="x" * pad_bytes))
    request = {"IndexName": "by_n", "Select": "ALL_ATTRIBUTES"}
    if operation == "Query":
        request |= {"KeyConditionExpression": "id = :k", "ExpressionAttributeValues": values(k="a")}
    assert engine.call(operation, TableName="orders", **request)["Count"] == count
    found = read_all(engine, operation, **request)
    assert [int(each["n"]["N"]) for each in found] == list(range(300))


@pytest.mark.parametrize(
    ("sort_condition", "sizes", "message"),
    [
        ("c = :c AND d = :d", (1024, 1024, 512, 512), None),
        ("c BETWEEN :c AND :d", (1, 1, 1000, 1024), None),
        ("c = :c AND d = :d", (2049, 1, 1025, 1), "Size of hashkey has exceeded"),
        ("c = :c AND d = :d", (1025, 1024, 1025, 1), "Aggregated size of all hash keys"),
        ("c = :c AND d < :d", (1, 1, 512, 513), "Aggregated size of all range keys"),
        ("c = :c AND d >= :d", (1, 1, 512, 513), "Aggregated size of all range keys"),
        ("c = :c AND begins_with(d, :d)", (1, 1, 512, 513), "Aggregated size of all range keys"),
        ("c BETWEEN :c AND :d", (1, 1, 1, 1025), "Aggregated size of all range keys"),
    ],
)
def test_a_querys_key_values_must_fit_in_a_key_together(sort_condition, sizes, message):
    engine, definition = Engine(), table(gsi=[index("wide", "a b c d")])
    definition["GlobalSecondaryIndexes"][0]["KeySchema"][1]["KeyType"] = "HASH"
    engine.call("CreateTable", **definition)
    given = {name: "x" * size for name, size in zip("abcd", sizes, strict=True)}
    request = {
        "IndexName": "wide",
        "KeyConditionExpression": f"a = :a AND b = :b AND {sort_condition}",
        "ExpressionAttributeValues": values(**given),
    }
    with pytest.raises(Refused, match=message) if message else nullcontext():
        assert read_all(engine, "Query", **request) == []


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"KeyConditionExpression": "tag = :k"}, "Query condition missed key schema element: id"),
        ({"KeyConditionExpression": "id > :k"}, "Query key condition not supported"),
        (
            {"KeyConditionExpression": "id = :k AND sk = :k"},
            "Condition parameter type does not match schema type",
        ),
        ({"IndexName": "absent"}, "The table does not have the specified index: absent"),
        (
            {"IndexName": "by_tag", "ConsistentRead": True},
            "Consistent reads are not supported on global",
        ),
        (
            {
                "IndexName": "by_tag",
                "KeyConditionExpression": "tag = :k",
                "Select": "ALL_ATTRIBUTES",
            },
            "because its projection type is not ALL",
        ),
        ({"FilterExpression": "attribute_exists(sk)"}, "Primary key attribute: sk"),
        ({"ExclusiveStartKey": item(id="a")}, "The provided starting key is invalid"),
        ({"ExclusiveStartKey": item(id="b", sk=1)}, "outside query boundaries"),
        ({"Limit": 0}, "Value at 'Limit' failed to satisfy constraint"),
    ],
)
def test_bad_queries(server, request_, message):
    server.call(
        "CreateTable", **table("id sk:N", gsi=[index("by_tag", "tag", projection="KEYS_ONLY")])
    )
    good = {"KeyConditionExpression": "id = :k", "ExpressionAttributeValues": values(k="a")}
    with pytest.raises(Refused, match=f"ValidationException: .*{message}"):
        server.call("Query", TableName="orders", **good | request_)
