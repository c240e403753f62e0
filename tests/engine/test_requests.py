"""The record of a request agrees with the capacity model and with the response."""

from random import Random

import pytest
from msgspec import json

from tests.support.engine import Engine
from tests.support.requests import index, item, table, values
from tests.support.server import target
from thermodynamo.api.control.faults import add_fault
from thermodynamo.api.operations import execute
from thermodynamo.capacity.access import READ, WRITE


@pytest.fixture
def engine():
    engine = Engine({"burst.seconds": 0})
    by_shop = index("by_shop", "shop", (20, 1000))
    engine.call("CreateTable", **table("id n:N", (20, 20), gsi=[by_shop]))
    return engine


def run(engine, operation, **request):
    now_us = engine.db.catch_up(engine.now_us)
    return execute(engine.db, target(operation), json.encode(request), now_us)


def test_a_query_records_what_it_read_and_what_its_filter_kept(engine):
    for n in range(5):
        run(engine, "PutItem", TableName="orders", Item=item(id="a", n=n, shop="s", odd=n % 2))
    record = run(
        engine,
        "Query",
        TableName="orders",
        IndexName="by_shop",
        KeyConditionExpression="shop = :shop",
        FilterExpression="odd = :one",
        ExpressionAttributeValues=values(shop="s", one=1),
    )
    [read] = record.reads
    assert (record.operation, record.request.filter_expression) == ("Query", "odd = :one")
    assert (read.table.name, read.index.name, read.units) == ("orders", "by_shop", 0.5)
    assert (read.items, record.returned, record.error) == (5, 2, None)


def test_a_failed_request_has_a_record_too(engine):
    put = {"TableName": "orders", "Item": item(id="a", n=1)}
    record = run(engine, "PutItem", **put, ConditionExpression="attribute_exists(id)")
    assert [(each.succeeded, each.units) for each in record.writes] == [(False, 1)]
    with pytest.raises(type(record.error), match="conditional request failed"):
        record.result()

    fault = add_fault(engine.db, json.encode({"error": "InternalServerError", "latency": "2s"}))
    record = run(engine, "PutItem", **put)
    assert (record.error.status, record.fault_ids, record.delay_us) == (500, (fault.id,), 2_000_000)
    assert ([each.table_name for each in record.injected], record.writes) == (["orders"], [])


def test_records_add_up_to_what_the_model_counted(engine):
    draw, records = Random(1), []
    engine.db.listeners.append(records.append)
    for _ in range(400):
        keys = [item(id="a", n=n) for n in draw.sample(range(9), 3)]
        items = [
            key | item(shop=draw.choice("xy"), text="x" * draw.randrange(5000)) for key in keys
        ]
        name = {"TableName": "orders"}
        requests = {
            "PutItem": name | {"Item": items[0]},
            "GetItem": name | {"Key": keys[0]},
            "Scan": name,
            "BatchGetItem": {"RequestItems": {"orders": {"Keys": keys}}},
            "BatchWriteItem": {
                "RequestItems": {"orders": [{"PutRequest": {"Item": i}} for i in items]}
            },
            "TransactGetItems": {"TransactItems": [{"Get": name | {"Key": key}} for key in keys]},
            "TransactWriteItems": {"TransactItems": [{"Put": name | {"Item": i}} for i in items]},
        }
        operation = draw.choice(list(requests))
        run(engine, operation, **requests[operation])
        engine.advance(0.05)

    reads = [each for record in records for each in record.reads]
    writes = [each for record in records for each in record.writes]
    applied = [each for each in writes if not each.throttles]
    model = engine.db.catalog.require("orders").model
    own, by_shop = (each.lanes for each in model.resources())
    assert sum(each.units for each in reads if each.charged) == own[READ].consumed > 0
    assert sum(each.units for each in applied) == own[WRITE].consumed > 0
    assert sum(e.units for each in applied for e in each.entries) == by_shop[WRITE].consumed > 0
    assert sum(len(each.throttles) for each in reads + writes) == model.throttles().total() > 0
