"""Each finding, caused through boto3: it comes first, and its first fix does what it predicts."""

import json
import random
from base64 import b64encode
from contextlib import closing
from itertools import count

import pytest
from botocore.exceptions import ClientError

from tests.support import scaling
from tests.support.requests import index, item, set_index_units, table, throughput
from tests.support.server import Server

KEYS = [
    ("S", lambda shard: f"hot{shard}", {"S": "hot0"}),
    ("N", lambda shard: shard - 7, {"N": "-7"}),
    ("B", lambda shard: b"\xff\x00%c" % shard, {"B": b64encode(b"\xff\x00\x00").decode()}),
]


@pytest.fixture(scope="module")
def _server():
    quick = ["limits.scale=0.01", "split.after=30", "burst.seconds=5", "index.buffer_units=200"]
    options = [word for each in quick for word in ("--set", each)]
    with closing(Server("--in-memory", "--clock", "manual", *options)) as server:
        yield server


class App:
    """Writes to `orders`, on a server whose partitions take 10 units a second."""

    def __init__(self, server):
        self.server, self.client, self._numbers = server, server.client(), count()

    def create(self, *arguments, **members):
        self.client.create_table(**table(*arguments, **members))

    def update(self, **members):
        self.client.update_table(TableName="orders", **members)

    def write(self, seconds, rate, attributes):
        """Returns how many passed, a second. `attributes` is given the write's number."""
        passed = 0
        for _ in range(round(seconds)):
            self.server.advance(1)
            for first in range(0, rate, 25):
                items = [attributes(next(self._numbers)) for _ in range(min(25, rate - first))]
                passed += self._batch([{"PutRequest": {"Item": item(**each)}} for each in items])
        return passed / round(seconds)

    def _batch(self, puts):
        try:
            answer = self.client.batch_write_item(RequestItems={"orders": puts})
        except ClientError as error:
            if "Thro" not in error.response["Error"]["Code"]:
                raise
            return 0
        return len(puts) - len(answer["UnprocessedItems"].get("orders", ()))

    def first(self, code, action, **expected):
        finding = self.server.control("GET", "tables/orders/findings")["findings"][0]
        assert (finding["code"], finding["fixes"][0]["action"]) == (code, action), finding
        assert finding | {"severity": "error"} | expected == finding
        return finding["fixes"][0]


@pytest.fixture
def app(_server):
    _server.control("POST", "reset")
    return App(_server)


def scattered(n):
    return random.Random(n).randrange(10**9)


def spread(n):
    return {"id": f"id{n}", "group": f"group{n}"}


def about(predicted):
    return pytest.approx(predicted, rel=0.1)


def test_table_capacity(app):
    app.create("id", (5, 3))
    assert app.write(20, 8, spread) < 4
    fix = app.first("table-capacity", "raise-capacity", index=None, key=None)
    assert (fix["write"], fix["per_second"]) == (10, 8)
    assert fix["extra_monthly_cost_usd"] == round(7 * 0.00065 * 730, 2)
    assert json.loads(app.server.command("explain", "orders", "--json")) == app.server.control(
        "GET", "tables/orders/findings"
    )
    app.update(ProvisionedThroughput=throughput(5, fix["write"]))
    assert app.write(20, 8, spread) == about(fix["per_second"])
    assert app.server.control("GET", "tables/orders/findings")["findings"] == []


def test_index_capacity(app):
    app.create("id", (5, 100), gsi=[index("by_group", "group", (5, 2))])
    app.write(45, 8, spread)
    assert app.write(10, 8, spread) == about(2)
    fix = app.first("index-capacity", "raise-capacity", index="by_group", key=None)
    app.update(**set_index_units("by_group", 5, fix["write"]))
    assert fix["per_second"] == 8
    assert app.write(20, 8, spread) == about(fix["per_second"])


def test_index_backlog(app):
    app.create("id", (5, 100), gsi=[index("by_group", "group", (5, 1))])
    app.write(25, 8, spread)
    app.server.advance(15)
    fix = app.first("index-backlog", "raise-capacity", index="by_group", severity="warning")
    before = app.server.state()["indexes"]["by_group"]["backlog"]["eta_seconds"]
    assert fix["seconds"] < before / 2
    app.update(**set_index_units("by_group", 5, fix["write"]))
    waited = 0
    while app.server.state()["indexes"]["by_group"]["backlog"]["entries"]:
        app.server.advance(1)
        waited += 1
    assert waited == about(fix["seconds"])


def shard_and_measure(app, fix, attributes):
    assert (fix["shards"], fix["per_second"]) == (3, 24)

    def sharded(n):
        return attributes(n, n % fix["shards"])

    app.write(fix["seconds"], 24, sharded)
    assert app.write(20, 24, sharded) == about(fix["per_second"])


@pytest.mark.parametrize(("kind", "value", "key"), KEYS, ids="SNB")
def test_hot_key(app, kind, value, key):
    app.create(f"id:{kind} at:N", (5, 100))

    def attributes(n, shard=0):
        return {"id": value(shard), "at": scattered(n)}

    assert app.write(15, 24, attributes) == about(10)
    fix = app.first("hot-key", "shard-key", key={"id": key}, partition="p0")
    shard_and_measure(app, fix, attributes)


def test_index_hot_key(app):
    app.create("id", gsi=[index("by_status", "status")], WarmThroughput=warm(16_000))

    def attributes(n, shard=0):
        return {"id": f"id{n}", "status": f"NEW{shard}"}

    app.write(20, 24, attributes)
    assert app.write(10, 24, attributes) == about(10)
    fix = app.first("index-hot-key", "shard-key", index="by_status", key=item(status="NEW0"))
    shard_and_measure(app, fix, attributes)


def test_increasing_sort_key(app):
    app.create("id at:N")

    def attributes(n, shard=0):
        return {"id": f"day{shard}", "at": n}

    assert app.write(15, 24, attributes) == about(10)
    fix = app.first("increasing-sort-key", "shard-key", key=item(id="day0"))
    shard_and_measure(app, fix, attributes)


def test_lsi_blocks_split(app):
    app.create("id at:N", lsi=[index("by_size", "id size:N")])

    def attributes(n, shard=0):
        return {"id": f"customer{shard}", "at": scattered(n)}

    assert app.write(15, 24, attributes) == about(10)
    fix = app.first("lsi-blocks-split", "shard-key", key=item(id="customer0"))
    shard_and_measure(app, fix, attributes)


def warm(write_units):
    return {"ReadUnitsPerSecond": 12_000, "WriteUnitsPerSecond": write_units}


def test_on_demand_ramp(app):
    app.create("id")
    assert app.write(10, 75, spread) == about(40)
    fix = app.first("on-demand-ramp", "pre-warm", key=None)
    app.update(WarmThroughput=warm(fix["write"]))
    assert fix["per_second"] == 75
    assert app.write(10, 75, spread) == about(fix["per_second"])


def test_autoscaling_lag(app):
    app.create("id", (5, 2))
    scaler = app.server.client("application-autoscaling")
    scaler.register_scalable_target(**scaling.target(), MinCapacity=2, MaxCapacity=100)
    scaler.put_scaling_policy(**scaling.policy())
    assert app.write(30, 9, spread) < 3
    fix = app.first("autoscaling-lag", "raise-capacity", key=None)
    scaler.register_scalable_target(**scaling.target(), MinCapacity=fix["write"], MaxCapacity=100)
    assert fix["per_second"] == 9
    assert app.write(20, 9, spread) == about(fix["per_second"])
