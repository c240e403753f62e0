"""What the log keeps in brief reads back as it would have been logged in full."""

from random import Random

import pytest
from msgspec import json

from tests.support.engine import Engine
from tests.support.requests import index, item, table, values
from tests.support.server import target
from thermodynamo.api.control.faults import add_fault
from thermodynamo.api.operations import execute
from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.briefs import brief_of
from thermodynamo.engine.requests.summary import summarize


def any_request(draw):
    key, shop = item(id=draw.choice("ab"), n=draw.randrange(4)), draw.choice(["s", "t"])
    others = draw.choice(
        [{}, item(shop=shop), item(shop=shop, rank=draw.randrange(3), pad="x" * 999)]
    )
    if_there = draw.choice([{}, {}, {"ConditionExpression": "attribute_exists(id)"}])
    paging = draw.choice([{}, {"Limit": 1}, {"Select": "COUNT"}, {"ConsistentRead": True}])

    def query(condition, given, **more):
        asked = {"KeyConditionExpression": condition, "ExpressionAttributeValues": values(**given)}
        return "Query", asked | paging | more

    update = {"UpdateExpression": "SET shop = :s", "ExpressionAttributeValues": values(s=shop)}
    return draw.choice(
        [
            ("PutItem", {"Item": key | others, **if_there}),
            ("PutItem", {"Item": key | others}),
            ("UpdateItem", {"Key": key, **update, **if_there}),
            ("DeleteItem", {"Key": key, **if_there}),
            ("GetItem", {"Key": key, "ConsistentRead": draw.random() < 0.5}),
            ("Scan", paging),
            query("id = :a", {"a": "a"}),
            query("id = :a", {"a": "a"}, ExclusiveStartKey=key),
            query("id = :a AND n BETWEEN :low AND :high", {"a": "b", "low": 1, "high": 2}),
            query("id = :a", {"a": "a", "s": shop}, FilterExpression="shop = :s"),
            query("shop = :s", {"s": shop}, IndexName="by_shop"),
            query("id = :a", {"a": "a"}, IndexName="by_rank", ProjectionExpression="shop"),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_brief_holds_all_that_a_summary_does(seed):
    draw, engine, shapes = Random(seed), Engine({"burst.seconds": 0}), ActionShapes()
    by_shop, by_rank = (
        index("by_shop", "shop", (9, 9)),
        index("by_rank", "id rank:N", None, "KEYS_ONLY"),
    )
    engine.call("CreateTable", **table("id n:N", (9, 12), gsi=[by_shop], lsi=[by_rank]))
    db, in_brief = engine.db, set()
    for fault in ({"error": "InternalServerError"}, {"latency": 0.01}):
        add_fault(db, json.encode({"share": 0.05, "seed": seed, **fault}))
    for n in range(600):
        operation, request = any_request(draw)
        body = json.encode({"TableName": "orders", **request})
        record = execute(db, target(operation), body, db.catch_up(engine.now_us + n * 50_000))
        ((_, logged),) = db.requests.after(db.requests.last_id - 1)
        expected, expected_bytes = summarize(record, shapes)
        assert logged == expected
        brief, size_bytes = brief_of(record, shapes)
        if brief:
            in_brief.add(operation)
            assert size_bytes == expected_bytes
    assert in_brief == {"PutItem", "UpdateItem", "DeleteItem", "GetItem", "Query"}
