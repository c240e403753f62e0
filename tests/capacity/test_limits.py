"""Who gets throttled, and when."""

from collections import Counter
from itertools import count

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, table, throughput
from tests.support.server import Refused

ARN = "arn:aws:dynamodb:us-east-1:123456789012:table/orders"
KB = "x" * 1000


def attempt(engine, operation="PutItem", **request):
    """The reason that a request was throttled for, or None."""
    try:
        engine.call(operation, TableName="orders", **request)
    except Refused as refused:
        reasons = refused.body.get("ThrottlingReasons") or refused.body["throttlingReasons"]
        return reasons[0]["reason"]
    return None


def passing(engine, operation="PutItem", **request):
    """How many pass before the first throttle, at one instant."""
    return next(n for n in count() if attempt(engine, operation, **request))


def created(request, **settings):
    engine = Engine({name.replace("_", ".", 1): value for name, value in settings.items()})
    engine.call("CreateTable", **request)
    return engine


@pytest.mark.parametrize("units", [None, (1, 2000), (40_000, 40_000)])
def test_one_partition_key_sustains_a_thousand_units_a_second_and_no_more(units):
    engine = created(table("id at:N", units))
    outcomes = []
    for tick in range(1200):  # Twice the cap, for six seconds.
        engine.advance(0.005)
        outcomes.append(attempt(engine, Item=item(id="hot", at=tick, pad=KB * 10)))
    assert Counter(outcomes[200:]) == {None: 500, "TableWriteKeyRangeThroughputExceeded": 500}
    assert (
        engine.state()["hot_keys"][0] | {"key": item(id="hot"), "share": 1}
        == engine.state()["hot_keys"][0]
    )


def test_a_partition_serves_3000_consistent_read_units_or_4500_in_all():
    engine = created(table())
    engine.call("PutItem", TableName="orders", Item=item(id="a", pad=KB * 40))
    get = {"operation": "GetItem", "Key": item(id="a")}
    assert passing(engine, **get, ConsistentRead=True) == 300
    assert passing(engine, **get) == 300
    engine.advance(1)
    assert passing(engine, **get) == 900


def four_partitions(**settings):
    """A 400 WCU table that once had 4,000, and a key on each of its partitions."""
    engine = created(table("id", (100, 4000)), **settings)
    for n in range(40):
        engine.call("PutItem", TableName="orders", Item=item(id=str(n)))
    engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=throughput(100, 400))
    firsts = [
        engine.call("Scan", TableName="orders", Segment=n, TotalSegments=4)["Items"][0]
        for n in range(4)
    ]
    return engine, firsts


def uneven_load(engine, keys, seconds):
    """50, 50, 50 and 150 units a second, in writes of 25. Returns each key's accepted units."""
    accepted = [0] * 4
    for _ in range(seconds * 2):
        engine.advance(0.5)
        for n in (0, 1, 2, 3, 3, 3):
            accepted[n] += 0 if attempt(engine, Item=keys[n] | item(pad=KB * 25)) else 25
    return [units / seconds for units in accepted]


def test_a_hot_partition_borrows_what_the_others_leave():
    engine, keys = four_partitions()
    assert uneven_load(engine, keys, 900) == [50, 50, 50, 150]
    assert engine.state()["write"]["throttled"] == 0


def test_without_adaptive_capacity_it_is_held_to_its_share_once_its_burst_is_spent():
    engine, keys = four_partitions(adaptive_enabled=False)
    assert uneven_load(engine, keys, 595) == [50, 50, 50, 150]
    uneven_load(engine, keys, 10)
    assert uneven_load(engine, keys, 100) == [50, 50, 50, 100]
    throttled = [each["write"]["throttled"] > 0 for each in engine.state()["partitions"]]
    assert throttled == [False, False, False, True]


@pytest.mark.parametrize(
    ("settings", "at_first", "after_an_hour"),
    [({}, 600, 600), ({"burst_seconds": 0}, 2, 2), ({"burst_starts_full": False}, 2, 600)],
)
def test_burst(settings, at_first, after_an_hour):
    engine = created(table("id", (1, 2)), **settings)
    assert passing(engine, Item=item(id="a")) == at_first
    engine.advance(1)
    assert passing(engine, Item=item(id="a")) == 2
    engine.advance(3600)
    assert passing(engine, Item=item(id="a")) == after_an_hour


def test_a_large_write_overdraws_and_later_ones_wait():
    engine = created(table("id", (1, 1)))
    assert attempt(engine, Item=item(id="a", pad="x" * 409_000)) is None
    engine.advance(100)
    assert attempt(engine, Item=item(id="b")) == "TableWriteProvisionedThroughputExceeded"
    assert attempt(engine, "GetItem", Key=item(id="a")) is None
    engine.advance(0.001)
    assert attempt(engine, Item=item(id="b")) is None


def test_partitions_double_as_capacity_grows_and_never_merge():
    engine = created(table("id", (100, 3200)))
    for n in range(200):
        engine.call("PutItem", TableName="orders", Item=item(id=f"{n:03}"))
    for units, expected in [(3600, 4), (6000, 8), (5000, 8), (17_000, 32), (1, 32)]:
        engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=throughput(100, units))
        partitions = engine.state()["partitions"]
        assert [(each["items"], each["bytes"] / 5) for each in partitions] == [
            (engine.call("Scan", TableName="orders", Segment=n, TotalSegments=expected)["Count"],)
            * 2
            for n in range(expected)
        ]


@pytest.mark.parametrize(
    ("units", "partitions"), [(None, 4), ((3000, 1000), 1), ((3001, 1), 2), ((1, 2500), 3)]
)
def test_a_new_table_has_the_partitions_that_its_capacity_calls_for(units, partitions):
    assert len(created(table("id", units)).state()["partitions"]) == partitions


def test_limits_scale_leaves_provisioned_units_alone():
    engine = created(table("id", (1, 4000)), limits_scale=0.01)
    assert passing(engine, Item=item(id="a")) == 10
    assert (engine.state()["write"]["capacity"], len(engine.state()["partitions"])) == (4000, 4)


@pytest.mark.parametrize(
    ("request_", "settings", "wire_type", "message", "member", "reason"),
    [
        (table("id", (1, 1)), {}, "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException", "The level of configured provisioned throughput for the table was exceeded.", "ThrottlingReasons", "TableWriteProvisionedThroughputExceeded"),
        (table(), {}, "com.amazon.coral.availability#ThrottlingException", "Throughput exceeds the current capacity of your table or index.", "throttlingReasons", "TableWriteKeyRangeThroughputExceeded"),
        (table(), {"quota_table_units": 10}, "com.amazonaws.dynamodb.v20120810#RequestLimitExceeded", "Throughput exceeds the current throughput limit for your account.", "ThrottlingReasons", "TableWriteAccountLimitExceeded"),
        (table("id", (1, 900), gsi=[index("by_tag", "tag", (1, 1))]), {"index_buffer_units": 5}, "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException", "The level of configured provisioned throughput for one or more global secondary indexes", "ThrottlingReasons", "IndexWriteProvisionedThroughputExceeded"),
        (table(gsi=[index("by_tag", "tag")]), {"index_buffer_units": 5}, "com.amazon.coral.availability#ThrottlingException", "Throughput exceeds the current capacity for one or more global secondary indexes.", "throttlingReasons", "IndexWriteKeyRangeThroughputExceeded"),
    ],
)  # fmt: skip
def test_throttles_are_sent_as_aws_sends_them(
    request_, settings, wire_type, message, member, reason
):
    engine = created(request_, **settings)
    ids = (str(n) if reason.startswith("Index") else "same" for n in range(2000))
    with pytest.raises(Refused) as refused:
        [engine.call("PutItem", TableName="orders", Item=item(id=each, tag="t")) for each in ids]
    body = refused.value.body
    assert (refused.value.status, body["__type"]) == (400, wire_type)
    assert body["message"].startswith(message)
    resource = f"{ARN}/index/by_tag" if reason.startswith("Index") else ARN
    assert body[member] == [{"reason": reason, "resource": resource}]
    assert engine.state()["throttles"] == {reason: 1}


def test_reads_of_an_index_spend_its_capacity_alone():
    engine = created(table("id", (1, 1), gsi=[index("by_tag", "tag", (1, 1))]), burst_seconds=0)
    assert passing(engine, "Scan", IndexName="by_tag") == 2
    assert engine.state()["throttles"] == {"IndexReadProvisionedThroughputExceeded": 1}
    assert attempt(engine, "Scan") is None
    assert attempt(engine, Item=item(id="a", tag="t")) is None


def test_a_batch_returns_what_it_could_not_do_and_throws_only_if_it_did_nothing():
    engine = created(table("id", (1, 3)), burst_seconds=0)
    writes = [{"PutRequest": {"Item": item(id=name)}} for name in "abcde"]
    left = engine.call("BatchWriteItem", RequestItems={"orders": writes})["UnprocessedItems"]
    assert left == {"orders": writes[3:]}
    with pytest.raises(Refused, match="ProvisionedThroughputExceededException"):
        engine.call("BatchWriteItem", RequestItems=left)

    asked = {"Keys": [item(id=name) for name in "abc"], "ProjectionExpression": "id"}
    answer = engine.call("BatchGetItem", RequestItems={"orders": asked})
    assert answer["Responses"] == {"orders": asked["Keys"][:2]}
    assert answer["UnprocessedKeys"] == {"orders": asked | {"Keys": asked["Keys"][2:]}}
    with pytest.raises(Refused, match="ProvisionedThroughputExceededException"):
        engine.call("BatchGetItem", RequestItems=answer["UnprocessedKeys"])


def test_a_request_that_fails_validation_is_free():
    engine = created(table("id", (1, 1)))
    with pytest.raises(Refused, match="ValidationException"):
        engine.call(
            "UpdateItem", TableName="orders", Key=item(id="a"), UpdateExpression="SET id = b"
        )
    assert engine.state()["write"] | {"consumed": 0, "burst": 300} == engine.state()["write"]
