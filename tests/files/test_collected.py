"""Reading what was saved of a table with the AWS CLI."""

import json

import pytest

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.collected import read_collected
from thermodynamo.files.collected.table import KeyRule
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US, format_time

START_S = 1_772_359_200
START_US = START_S * SECOND_US
WRITES = "ConsumedWriteCapacityUnits"
KEY = {"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}]}
UNITS = {"ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}}
INDEX = {"IndexName": "by_status", "Projection": {"ProjectionType": "ALL"}, **KEY, **UNITS}
TABLE = {
    "Table": {
        "TableName": "orders",
        "CreationDateTime": START_S,
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "GlobalSecondaryIndexes": [INDEX],
        **KEY,
        **UNITS,
    }
}


def at(minute):
    return format_time(START_US + minute * MINUTE_US)


def data(label, points, status="Complete"):
    series = {"Timestamps": list(map(at, points)), "Values": list(points.values())}
    return {"MetricDataResults": [{"Id": "m", "Label": label, **series, "StatusCode": status}]}


def statistics(label, points, statistic="Sum"):
    listed = [{"Timestamp": at(minute), statistic: value} for minute, value in points.items()]
    return {"Label": label, "Datapoints": listed}


@pytest.fixture
def read(tmp_path):
    def run(encoding="utf-8", **files):
        for name, content in {"table": TABLE, **files}.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=4)
            (tmp_path / f"{name}.json").write_text(text, encoding, newline="\r\n")
        return read_collected([tmp_path])

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cloudwatchs_own_labels_are_read_in_any_encoding(read, encoding):
    table = read(
        encoding,
        writes=statistics(WRITES, {5: 600, 0: 300, 10: 0}),
        by_status=statistics(WRITES, {0: 30, 5: 60}),
        events=data("by_status WriteThrottleEvents", {5: 7}),
        throttled_batch_get_item=statistics("ThrottledRequests", {5: 3}),
    )
    assert table.metric(WRITES).per_second(START_US, table.end_us, 5 * MINUTE_US) == [1, 2, 0]
    assert table.metric(WRITES, "by_status").total() == 90
    assert table.metric("ThrottledRequests", None, "BatchGetItem").total() == 3
    events = table.metric("WriteThrottleEvents", "by_status")
    assert list(events) == [(START_US + 5 * MINUTE_US, 5 * MINUTE_US, 7)]
    assert sum("does not say whose it is" in note for note in table.notes) == 2
    assert [gap.call for gap in table.gaps] == [
        "DescribeScalableTargets",
        "DescribeScalingPolicies",
    ]


def test_pages_and_periods_join_in_any_order_and_the_finer_period_counts(read):
    table = read(
        a=data(f"orders {WRITES} Sum 60", {10: 60}),
        b=data(f"orders {WRITES} Sum 300", {0: 600, 10: 999}),
        c=data(f"orders {WRITES} Sum 60", {11: 180}, "PartialData"),
    )
    rates = table.metric(WRITES).per_second(table.start_us, table.end_us, MINUTE_US)
    assert rates == [2] * 5 + [0] * 5 + [1, 3]


def test_scaling_of_other_tables_is_passed_over(read):
    def target(resource, most):
        address = {"ResourceId": resource, "ScalableDimension": "dynamodb:table:ReadCapacityUnits"}
        return {**address, "MinCapacity": 1, "MaxCapacity": most, "CreationTime": START_S}

    table = read(s={"ScalableTargets": [target("table/orders", 9), target("table/users", 7)]})
    assert table.description.resources[None].scaling["read"].maximum == 9


def test_a_report_of_keys_is_known_by_its_files_name(read):
    points = [{"Timestamp": at(0), "ApproximateValue": 4}]
    report = {
        "KeyLabels": ["PartitionKey"],
        "Contributors": [{"Keys": ["new"], "Datapoints": points}],
    }
    table = read(**{"DynamoDBContributorInsights-PKT-orders-by_status-1772359200000": report})
    assert [(key.values, key.total) for key in table.keys[KeyRule("by_status", True, False)]] == [
        (("new",), 4)
    ]


@pytest.mark.parametrize(("until_s", "events", "end_minute"), [
    (130, {}, 2), (130, {1: 5, 2: 1}, 2), (130, {2: 1}, 3), (300, {}, 3), (3000, {}, 50),
])  # fmt: skip
def test_minutes_that_are_not_whole_yet_are_left_out(read, until_s, events, end_minute):
    until = format_time(START_US + until_s * SECOND_US)
    run = {"Format": 1, "Time": until, "Since": at(0), "Until": until, "Replies": 0}
    table = read(
        run={"Collected": run},
        writes=data(f"orders {WRITES} Sum 60", {0: 60, 1: 60, 2: 10}),
        events=data("orders WriteThrottleEvents Sum 60", events),
    )
    assert table.end_us == START_US + end_minute * MINUTE_US


HEADER = {"Collected": {"Format": 1, "Time": at(0), "Since": at(0), "Until": at(1), "Replies": 2}}


@pytest.mark.parametrize(("content", "cause"), [
    (json.dumps(data(WRITES, {0: 1, 1: 2}))[:-30], "cut off"),
    ([HEADER, TABLE], "cut off: it has 1 of its 2 replies"),
    (data(WRITES, {0: 1}, "PartialData"), "cut off: its last page"),
    (data(f"users {WRITES} Sum 60", {0: 1}), "another table"),
    (data(WRITES, {-9000: 1}), "ends before orders was created"),
    (data(f"users/by_status {WRITES} Sum 60", {0: 1}), "another table"),
    ({"Table": TABLE["Table"] | {"TableName": "users"}}, "another table"),
    ({"Contributors": [], "RuleName": "DynamoDBContributorInsights-PKC-users-1"}, "another table"),
    (data(f"orders {WRITES} Average 60", {0: 1}), "is Average. Fetch its Sum"),
    (statistics(WRITES, {0: 1}, "Maximum"), "is Maximum. Fetch its Sum"),
    (statistics("ProvisionedReadCapacityUnits", {0: 1}), "is Sum. Fetch its Average"),
    ([data(WRITES, {0: 1, 1: 1}), data(WRITES, {0: 2, 1: 2})], "two values"),
    (data(WRITES, {0: -1}), "Expected `float` >= 0"),
    ("", "empty"),
    ("DATAPOINTS\t1.0", "--output json"),
    ({"Items": []}, "neither a file from"),
], ids=range(16))  # fmt: skip
def test_bad_files_get_their_name_and_cause(read, content, cause):
    with pytest.raises(ThermodynamoError, match=r"z\.json:\d+: ") as raised:
        read(z=content)
    assert cause in str(raised.value)
