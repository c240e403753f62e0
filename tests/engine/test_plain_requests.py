"""The shortcuts for plain requests give the same log, and the same metrics, as the long way."""

from random import Random

import pytest
from msgspec import json

from tests.support.engine import Engine
from tests.support.requests import index, item, table, values
from tests.support.server import target
from thermodynamo.api.control.faults import add_fault
from thermodynamo.api.operations import execute
from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.briefs import brief_of
from thermodynamo.engine.requests.metrics import add_samples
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


def with_faults(seed):
    engine = Engine({"burst.seconds": 0})
    by_shop = index("by_shop", "shop", (9, 9))
    by_rank = index("by_rank", "id rank:N", None, "KEYS_ONLY")
    engine.call("CreateTable", **table("id n:N", (9, 12), gsi=[by_shop], lsi=[by_rank]))
    for fault in ({"error": "InternalServerError"}, {"latency": 0.01}):
        add_fault(engine.db, json.encode({"share": 0.05, "seed": seed, **fault}))
    return engine


def run_any(draw, engine, after_us):
    operation, request = any_request(draw)
    body = json.encode({"TableName": "orders", **request})
    return execute(engine.db, target(operation), body, engine.db.catch_up(engine.now_us + after_us))


@pytest.mark.parametrize("seed", range(3))
def test_a_brief_holds_all_that_a_summary_does(seed):
    draw, engine, shapes = Random(seed), with_faults(seed), ActionShapes()
    db, in_brief = engine.db, set()
    for n in range(600):
        record = run_any(draw, engine, n * 50_000)
        ((_, logged),) = db.requests.after(db.requests.last_id - 1)
        expected, expected_bytes = summarize(record, shapes)
        assert logged == expected
        brief, size_bytes = brief_of(record, shapes)
        if brief:
            in_brief.add(record.operation)
            assert size_bytes == expected_bytes
    assert in_brief == {"PutItem", "UpdateItem", "DeleteItem", "GetItem", "Query"}


@pytest.mark.parametrize("seed", range(3))
def test_like_requests_that_are_only_counted_give_the_same_metrics(seed):
    draw, engine, one_by_one = Random(seed), with_faults(seed), MetricHistory()
    one_by_one.repeat = lambda likeness, now_us: False
    engine.db.history.clear()
    for n in range(900):
        record = run_any(draw, engine, n * 200_000)
        add_samples(one_by_one, record)
        if draw.random() < 0.01 or n == 899:
            counts = engine.db.history.counts
            for key, series in one_by_one.counts.items():
                assert list(counts[key].read(0, 2**62)) == list(series.read(0, 2**62))
                assert counts[key].samples_ever == series.samples_ever
