"""What is recorded as time passes, its bounds, and the math on it."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engine import Engine
from tests.support.requests import index, item, table, throughput
from tests.support.server import Refused
from thermodynamo.api.cloudwatch.math_expressions import Formulas
from thermodynamo.api.cloudwatch.math_values import MetricWindow, TimeSeries
from thermodynamo.engine.metrics import history
from thermodynamo.items.errors import ValidationException

DAY_S = 86_400


def totals(engine, name, index="", operation="", table="orders"):
    found = engine.db.history.read((name, table, index, operation), 0, 2**40, engine.now_us)
    return [summary.total for _, summary in sorted(found.items())]


@pytest.mark.parametrize("steps", [[239.999999], [6] * 39 + [5.999999]])
def test_a_backlog_is_recorded_however_the_clock_moves(steps):
    engine = Engine({"burst.seconds": 0})
    engine.call("CreateTable", **table("id", (1, 500), gsi=[index("by_s", "s", (1, 1))]))
    for n in range(150):
        engine.call("PutItem", TableName="orders", Item=item(id=str(n), s="NEW"))
    for seconds in steps:
        engine.advance(seconds)
    assert totals(engine, "IndexBacklogEntries", "by_s") == [89, 29, 0, 0]
    assert totals(engine, "IndexLag", "by_s") == pytest.approx([60, 120, 0, 0])
    assert totals(engine, "ProvisionedWriteCapacityUnits") == [500]


def test_a_batch_is_a_throttled_request_only_if_none_of_it_passes():
    engine = Engine({"burst.seconds": 0})
    engine.call("CreateTable", **table("id", (1, 2)))
    puts = {"orders": [{"PutRequest": {"Item": item(id=str(n))}} for n in range(5)]}
    engine.call("BatchWriteItem", RequestItems=puts)
    with pytest.raises(Refused):
        engine.call("BatchWriteItem", RequestItems=puts)
    assert totals(engine, "WriteThrottleEvents") == [8]
    assert totals(engine, "WriteProvisionedThroughputThrottleEvents") == [8]
    assert totals(engine, "ThrottledRequests", operation="BatchWriteItem") == [1]
    assert totals(engine, "UserErrors", table="") == []


def test_history_stops_growing():
    engine, sizes = Engine(), []
    engine.call("CreateTable", **table())
    for _ in range(40 * 4):
        engine.call("PutItem", TableName="orders", Item=item(id="a"))
        engine.advance(DAY_S / 4)
        sizes.append(engine.db.history.points())
    assert max(sizes[16 * 4 :]) == sizes[16 * 4] > sizes[0]
    for n in range(3 * history.DELETED_KEPT):
        engine.call("CreateTable", **table(name=f"test{n}"))
        engine.call("DeleteTable", TableName=f"test{n}")
    assert len(engine.db.history.levels) <= 2 * history.DELETED_KEPT


def evaluate(text):
    metrics = {"a": TimeSeries({0: 4.0, 120: 8.0}, 60), "b": TimeSeries({0: 2.0, 60: 5.0}, 60)}
    return Formulas(MetricWindow(0, 240), metrics, {"e": (text, None)}).lines("e")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * 2 ^ 2", [12, 20, 8, None]),
        ("a / b", [2, 0, None, None]),
        ("-a - 1 - 1", [-6, None, -10, None]),
        ("FILL(a, 0)", [4, 0, 8, 0]),
        ("FILL(a, REPEAT)", [4, 4, 8, 8]),
        ("FILL(a, LINEAR)", [4, 6, 8, None]),
        ("AVG([a, b])", [3, 2.5, 4, None]),
        ("a / MAX(a)", [0.5, None, 1, None]),
        ("IF(a > 5 || b == 5, a, b)", [2, 0, 8, None]),
        ("IF(a < 5, a, b)", [4, None, 0, None]),
        ("IF(a < 5, 1, b)", [1, None, 0, None]),
        ("IF(a < 5, a)", [4, None, None, None]),
        ("RATE(a) * 60", [None, None, 2, None]),
    ],
)
def test_math(text, expected):
    assert [evaluate(text).points.get(time_s) for time_s in range(0, 240, 60)] == expected


@pytest.mark.parametrize("text", ["e", "c", "SUM(a)", "a +", "FILL(a)", "(" * 2000, "a b"])
def test_bad_math_is_refused(text):
    with pytest.raises(ValidationException, match="Error in expression 'e'"):
        evaluate(text)


@given(st.lists(st.sampled_from([*"ab0()[],+-/^<'", "1e999", "FILL(", "IF(", "SUM(", "REPEAT"])))
def test_any_expression_gives_time_series_or_a_refusal(tokens):
    with suppress(ValidationException):
        assert isinstance(evaluate(" ".join(tokens)), TimeSeries | list)


def test_splits_expiries_and_failures_are_counted():
    engine = Engine()
    engine.call("CreateTable", **table("id", (5, 5)))
    expiry = {"Enabled": True, "AttributeName": "until"}
    engine.call("UpdateTimeToLive", TableName="orders", TimeToLiveSpecification=expiry)
    put = {"TableName": "orders", "Item": item(id="a", until=engine.now_us // 10**6 + 90)}
    engine.call("PutItem", **put)
    for condition in ("attribute_not_exists(id)", "nonsense("):
        with pytest.raises(Refused):
            engine.call("PutItem", **put, ConditionExpression=condition)
    engine.advance(60)
    engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=throughput(5, 3500))
    engine.advance(3 * DAY_S)
    assert totals(engine, "PartitionCount")[:3] == [1, 4, 4]
    assert totals(engine, "PartitionSplits") == [3]
    assert totals(engine, "TimeToLiveDeletedItemCount") == [1]
    assert totals(engine, "ConditionalCheckFailedRequests") == [1]
    assert totals(engine, "UserErrors", table="") == [1]
    assert sum(totals(engine, "ConsumedWriteCapacityUnits")) == 2
