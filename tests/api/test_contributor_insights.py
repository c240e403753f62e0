"""Contributor Insights, and CloudWatch's reports of its rules."""

import json
import re
from datetime import datetime, timedelta

import pytest
from botocore.exceptions import ClientError

from thermodynamo.engine.metrics import top_keys
from thermodynamo.quantities.durations import MINUTE_US

TABLE = {"TableName": "orders"}
INDEX = {**TABLE, "IndexName": "by_status"}
DEFINITION = {
    **TABLE,
    "KeySchema": [
        {"AttributeName": "id", "KeyType": "HASH"},
        {"AttributeName": "line", "KeyType": "RANGE"},
    ],
    "AttributeDefinitions": [
        {"AttributeName": name, "AttributeType": kind}
        for name, kind in (("id", "S"), ("line", "N"), ("status", "S"))
    ],
    "BillingMode": "PAY_PER_REQUEST",
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by_status",
            "KeySchema": [{"AttributeName": "status", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        }
    ],
}


def key(id_, line=1):
    return {"id": {"S": id_}, "line": {"N": str(line)}}


def switch(server, owner, action="ENABLE", **mode):
    return server.client().update_contributor_insights(
        **owner, ContributorInsightsAction=action, **mode
    )


def rules(server, owner=TABLE):
    described = server.client().describe_contributor_insights(**owner)
    return {name.split("-")[1]: name for name in described.get("ContributorInsightsRuleList", ())}


def report(server, rule, **options):
    now = datetime.fromisoformat(server.advance(0)["now"])
    times = {"StartTime": now - timedelta(hours=1), "EndTime": now + timedelta(minutes=1)}
    return server.client("cloudwatch").get_insight_rule_report(
        RuleName=rule, Period=60, **times, **options
    )


def totals(server, rule, **options):
    found = report(server, rule, **options)["Contributors"]
    return {tuple(each["Keys"]): each["ApproximateAggregateValue"] for each in found}


def test_a_key_counts_three_times_its_writes_and_once_its_reads(server, client):
    client.create_table(**DEFINITION)
    client.put_item(**TABLE, Item=key("before"))
    for owner in (TABLE, INDEX):
        assert switch(server, owner)["ContributorInsightsStatus"] == "ENABLING"
    for line in (1, 2):
        client.put_item(**TABLE, Item=key("a", line) | {"status": {"S": "new"}})
    client.get_item(**TABLE, Key=key("a"), ConsistentRead=True)
    client.get_item(**TABLE, Key=key("b"))
    client.scan(**TABLE)
    client.execute_statement(Statement="INSERT INTO orders VALUE {'id': 'c', 'line': 1}")
    named = rules(server)
    assert re.fullmatch(r"DynamoDBContributorInsights-SKT-orders-\d{13}", named["SKT"])
    assert totals(server, named["PKC"]) == {("a",): 7, ("b",): 0.5}
    assert totals(server, named["SKC"]) == {("a", "1"): 4, ("a", "2"): 3, ("b", "1"): 0.5}
    assert totals(server, named["PKT"]) == {}
    assert totals(server, rules(server, INDEX)["PKC"]) == {("new",): 6}
    [point] = report(server, named["PKC"], Metrics=["MaxContributorValue"])["MetricDatapoints"]
    assert point["MaxContributorValue"] == 7

    for n in range(2):
        puts = [{"PutRequest": {"Item": key(f"{n}-{m}")}} for m in range(25)]
        client.batch_write_item(RequestItems={"orders": puts})
    assert len(totals(server, named["PKC"], MaxContributorCount=100)) == 25


def test_modes_keep_and_delete_rules(server, client):
    client.create_table(**DEFINITION)
    switch(server, TABLE)
    switch(server, INDEX)
    both = rules(server)
    server.advance(5)
    switch(server, TABLE, ContributorInsightsMode="THROTTLED_KEYS")
    assert rules(server) == {kind: both[kind] for kind in ("PKT", "SKT")}
    pages = server.client("cloudwatch").describe_insight_rules(MaxResults=3)
    rest = server.client("cloudwatch").describe_insight_rules(NextToken=pages["NextToken"])
    listed = [each["Name"] for each in pages["InsightRules"] + rest["InsightRules"]]
    assert listed == sorted([*rules(server).values(), *rules(server, INDEX).values()])
    first = client.list_contributor_insights(MaxResults=1)
    second = client.list_contributor_insights(NextToken=first["NextToken"])
    assert first["ContributorInsightsSummaries"][0]["ContributorInsightsMode"] == "THROTTLED_KEYS"
    assert [each["IndexName"] for each in second["ContributorInsightsSummaries"]] == ["by_status"]

    switch(server, TABLE, "DISABLE")
    assert client.describe_contributor_insights(**TABLE)["ContributorInsightsStatus"] == "DISABLED"
    with pytest.raises(ClientError, match="ResourceNotFound"):
        report(server, both["PKT"])
    client.update_table(
        **TABLE, GlobalSecondaryIndexUpdates=[{"Delete": {"IndexName": "by_status"}}]
    )
    server.advance(3600)
    assert client.list_contributor_insights()["ContributorInsightsSummaries"] == []
    with pytest.raises(ClientError, match="ResourceNotFound"):
        switch(server, INDEX)


def test_a_templates_switch_outlasts_a_restart_and_an_indexs_throttles_are_left_out(
    start_server, tmp_path
):
    on = {"ContributorInsightsSpecification": {"Enabled": True, "Mode": "THROTTLED_KEYS"}}
    slow = {"OnDemandThroughput": {"MaxWriteRequestUnits": 1}}
    index = DEFINITION["GlobalSecondaryIndexes"][0] | on | slow
    table = DEFINITION | on | {"GlobalSecondaryIndexes": [index]}
    resource = {"Type": "AWS::DynamoDB::Table", "Properties": table}
    (template := tmp_path / "t.json").write_text(json.dumps({"Resources": {"T": resource}}))
    options = ("--data", tmp_path / "data", "--clock", "manual", "--set", "index.buffer_units=5")
    start_server(*options, "--tables", template).stop()
    server = start_server(*options)
    assert list(rules(server, INDEX)) == ["PKT"]

    def put_until_throttled():
        for n in range(2000):
            server.client().put_item(**TABLE, Item=key("a", n) | {"status": {"S": "new"}})

    with pytest.raises(ClientError) as raised:
        put_until_throttled()
    assert "IndexWrite" in str(raised.value.response)
    assert totals(server, rules(server)["PKT"]) == totals(server, rules(server, INDEX)["PKT"]) == {}


def test_a_hot_key_is_found_among_many_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(top_keys, "MAX_BYTES", 20_000)
    history = top_keys.TopKeys()
    for minute in range(10):
        for n in range(5000):
            history.add("rule", ("hot" if n % 50 == 0 else str(n),), 1, minute * MINUTE_US)
    minutes = dict(history.read("rule", 0, 10))
    assert list(minutes) == [6, 7, 8, 9]
    assert {counts["hot",] for counts in minutes.values()} == {100}


def test_a_query_that_finds_nothing_counts_only_for_its_partition_key(server, client):
    client.create_table(**DEFINITION)
    switch(server, TABLE)
    values = {":id": {"S": "none"}}
    page = client.query(
        **TABLE, KeyConditionExpression="id = :id", ExpressionAttributeValues=values
    )
    assert page["Items"] == []
    named = rules(server)
    assert list(totals(server, named["PKC"])) == [("none",)]
    assert totals(server, named["SKC"]) == {}
