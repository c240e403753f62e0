"""From a real server, through `collect`, to advice that is then followed."""

import json
import shlex
from contextlib import closing
from itertools import count

import pytest

from tests.support.server import Server
from thermodynamo.cli.main import main

SCALE = ("--set", "limits.scale=0.01")  # A partition takes 10 write units a second.


class Shop:
    """A table with one index, whose items cost 10 write units each."""

    def __init__(self, server, table_units, index_units):
        self.server, self.numbers = server, count()
        key = {name: [{"AttributeName": name, "KeyType": "HASH"}] for name in ("id", "status")}
        index = {"IndexName": "by_status", "KeySchema": key["status"]}
        server.call(
            "CreateTable",
            TableName="orders",
            KeySchema=key["id"],
            AttributeDefinitions=[{"AttributeName": n, "AttributeType": "S"} for n in key],
            ProvisionedThroughput=units(table_units),
            GlobalSecondaryIndexes=[
                index
                | {"Projection": {"ProjectionType": "ALL"}}
                | {"ProvisionedThroughput": units(index_units)}
            ],
        )
        server.call(
            "UpdateContributorInsights", TableName="orders", ContributorInsightsAction="ENABLE"
        )
        server.advance(300)

    def add_small_items(self, items):
        for number in range(items):
            item = {name: {"S": f"small-{number}"} for name in ("id", "status")}
            self.server.call("PutItem", TableName="orders", Item=item)

    def write(self, minutes, each_5s, key=None):
        """Returns how many were throttled."""
        statuses = []
        for _ in range(minutes * 12):
            for number in (next(self.numbers) for _ in range(each_5s)):
                values = {"id": key or f"{number}", "status": f"{number}", "pad": "x" * 10_000}
                item = {name: {"S": value} for name, value in values.items()}
                body = json.dumps({"TableName": "orders", "Item": item})
                target = {"X-Amz-Target": "DynamoDB_20120810.PutItem"}
                statuses.append(self.server.http("POST", "/", body, target)[0].status)
            self.server.advance(5)
        return statuses.count(400)


def units(write):
    return {"ReadCapacityUnits": 5, "WriteCapacityUnits": write}


@pytest.fixture
def diagnose(tmp_path, capsys):
    def run(server, *options):
        file = str(tmp_path / "orders.json")
        assert main(["collect", "orders", "-o", file, "--endpoint", server.url]) == 0
        capsys.readouterr()
        main(["diagnose", file, "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


def test_a_backlog_is_measured_blind_and_the_command_ends_it(diagnose):
    with closing(
        Server("--in-memory", "--clock", "manual", "--set", "index.buffer_units=600")
    ) as server:
        shop = Shop(server, 50, 1)
        assert shop.write(1, 0) == 0
        assert diagnose(server)["summary"].startswith("orders is healthy.")
        assert shop.write(6, 3) > 0
        cause, backlog = diagnose(server)["findings"]
        assert (cause["code"], backlog["code"]) == ("index-capacity", "index-backlog")
        low, high = backlog["estimates"]["backlog_units"]
        assert low <= 600 <= high <= 1200

        words = shlex.split(cause["fixes"][0]["command"])
        assert words[:5] == ["aws", "dynamodb", "update-table", "--table-name", "orders"]
        updates = json.loads(words[words.index("--global-secondary-index-updates") + 1])
        server.call("UpdateTable", TableName="orders", GlobalSecondaryIndexUpdates=updates)
        server.advance(5)
        assert shop.write(4, 3) == 0
        assert diagnose(server)["summary"].startswith("orders is healthy now")


def test_contributor_insights_names_the_hot_key(diagnose):
    with closing(Server("--in-memory", "--clock", "manual", *SCALE)) as server:
        assert Shop(server, 100, 100).write(3, 4, key="it's hot") > 0
        first = diagnose(server, *SCALE)["findings"][0]
        assert (first["code"], first["key"]) == ("hot-key", {"id": {"S": "it's hot"}})


def test_writes_cost_what_they_do_now_and_not_what_the_mean_item_would(diagnose):
    with closing(
        Server("--in-memory", "--clock", "manual", "--set", "index.buffer_units=600")
    ) as server:
        shop = Shop(server, 50, 1)
        shop.add_small_items(100)
        server.advance(600)
        assert shop.write(6, 3) > 0
        cause, backlog = diagnose(server)["findings"]
        low, high = backlog["estimates"]["backlog_entries"]
        assert low <= 60 <= high <= 120
        assert "all 0.6 writes a second" in cause["fixes"][0]["effect"]


def test_a_throttled_scan_counts_for_all_that_it_would_have_read(diagnose):
    with closing(Server("--in-memory", "--clock", "manual")) as server:
        shop = Shop(server, 500, 500)
        shop.write(1, 2)
        scan = json.dumps({"TableName": "orders", "ConsistentRead": True})  # 59 read units.
        for _ in range(8 * 12):
            server.http("POST", "/", scan, {"X-Amz-Target": "DynamoDB_20120810.Scan"})
            server.advance(5)
        first = diagnose(server)["findings"][0]
        assert (first["code"], first["access"]) == ("table-capacity", "read")
        assert first["estimates"]["demand_units_per_second"][1] == pytest.approx(59 / 5, rel=0.1)
