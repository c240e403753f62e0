import json
from datetime import datetime, timedelta

import pytest

from tests.support.requests import index, item, read_all, table
from thermodynamo import __version__


def now(server):
    return datetime.fromisoformat(server.control("GET", "health")["now"])


def test_health_and_the_manual_clock(server):
    health, before = server.control("GET", "health"), now(server)
    assert (health["status"], health["version"]) == ("ok", __version__)
    server.advance(600)
    assert now(server) - before == timedelta(minutes=10)


def test_a_tables_state(server):
    server.call(
        "CreateTable", **table("customer", (100, 400), gsi=[index("by_status", "status", (5, 5))])
    )
    server.control("POST", "tables/orders/indexes/by_status/pause")
    for customer in ("c17", "c17", "c17", "c2"):
        server.call("PutItem", TableName="orders", Item=item(customer=customer, status="NEW"))
    server.advance(12)
    assert server.control("GET", "tables") == {"tables": ["orders"]}
    state = server.state()
    assert (state["name"], state["billing_mode"], state["items"], state["bytes"]) == (
        "orders",
        "PROVISIONED",
        2,
        39,
    )
    assert state["write"] == {
        "capacity": 400,
        "burst": 120_000,
        "maximum": None,
        "consumed": 4,
        "throttled": 0,
        "demand": 0,
        "throttling": False,
        "auto_scaling": None,
    }
    assert [(each["id"], each["items"], each["write"]["peak"]) for each in state["partitions"]] == [
        ("p0", 2, 4)
    ]
    assert state["hot_keys"][0] == {
        "key": item(customer="c17"),
        "access": "write",
        "share": 0.75,
        "partition": "p0",
    }
    by_status = state["indexes"]["by_status"]
    assert by_status.keys() - state.keys() == {"backlog", "backfill"}
    assert by_status["backlog"] == {
        "entries": 2,
        "units": 2,
        "lag_seconds": 12,
        "drain_per_second": 0,
        "drain_units_per_second": 0,
        "eta_seconds": None,
        "blocking_writes": False,
        "pushing_back": False,
        "too_old": False,
        "paused": True,
    }


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("GET", "tables/order", None, 404, "There is no table 'order'. The tables are orders."),
        ("POST", "tables/orders/indexes/absent/drain", None, 404, "has no index 'absent'"),
        ("POST", "tables/orders/indexes/by_due/pause", None, 400, "is a local index"),
        ("GET", "clock/advance", None, 404, "no call 'GET /_thermo/clock/advance'"),
        ("POST", "clock/advance", "{}", 400, "missing required field `seconds`"),
        ("POST", "clock/advance", '{"seconds": -1}', 400, "cannot go back"),
        ("POST", "clock/advance", '{"seconds": 1e15}', 400, "past the year 3000"),
        ("POST", "clock/advance", '{"seconds": 1e308}', 400, "Send a body like"),
    ],
)
def test_a_bad_call_says_why(server, method, path, body, status, message):
    server.call("CreateTable", **table("id at", lsi=[index("by_due", "id due")]))
    response, answer = server.http(method, f"/_thermo/{path}", body)
    assert response.status == status
    assert message in json.loads(answer)["error"]


def test_only_an_in_memory_server_can_be_reset(start_server, tmp_path):
    for where, status, left in [
        (["--in-memory"], 200, []),
        (["--data", tmp_path], 403, ["orders"]),
    ]:
        server = start_server(*where)
        server.call("CreateTable", **table())
        assert server.http("POST", "/_thermo/reset")[0].status == status
        assert server.call("ListTables")["TableNames"] == left


def test_a_reset_forgets_transaction_tokens(start_server):
    server = start_server("--in-memory")
    put = {"Put": {"TableName": "orders", "Item": item(id="a")}}
    for _ in range(2):
        server.call("CreateTable", **table())
        server.call("TransactWriteItems", TransactItems=[put], ClientRequestToken="same")
        assert read_all(server) == [item(id="a")]
        server.control("POST", "reset")


def test_a_reset_brings_back_the_declared_tables_and_their_items(start_server, tmp_path):
    template, items = tmp_path / "table.json", tmp_path / "items.csv"
    template.write_text(json.dumps(table("id", (1, 1), gsi=[index("by_tag", "tag", (1, 1))])))
    items.write_text("id,tag\n" + "".join(f"k{n},t\n" for n in range(1200)))
    options = ("--clock", "manual", "--tables", template, "--seed-items", f"orders={items}")
    server = start_server("--in-memory", *options)
    at_start = server.state()
    template.unlink()
    items.unlink()
    for _ in range(2):
        server.call("DeleteItem", TableName="orders", Key=item(id="k0"))
        server.call("UpdateTable", TableName="orders", BillingMode="PAY_PER_REQUEST")
        server.call("CreateTable", **table(name="other"))
        server.control("POST", "reset")
        assert server.call("ListTables")["TableNames"] == ["orders"]
        assert server.state() == at_start
    assert server.call("GetItem", TableName="orders", Key=item(id="k0")) == {
        "Item": item(id="k0", tag="t")
    }


@pytest.mark.parametrize("kill", [False, True])
def test_a_restart_keeps_the_data_the_queue_and_the_time(start_server, tmp_path, kill):
    first = start_server(cwd=tmp_path)
    first.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    first.control("POST", "tables/orders/indexes/by_tag/pause")
    first.call("PutItem", TableName="orders", Item=item(id="a", tag="t"))
    advanced = datetime.fromisoformat(first.advance(86_400)["now"])
    assert first.stop(kill) == (-9 if kill else 0)

    second = start_server(cwd=tmp_path)
    assert advanced <= now(second) < advanced + timedelta(hours=1)
    assert second.call("GetItem", TableName="orders", Key=item(id="a")) == {
        "Item": item(id="a", tag="t")
    }
    assert second.call("Scan", TableName="orders", IndexName="by_tag")["Count"] == 0
    second.control("POST", "tables/orders/indexes/by_tag/resume")
    assert second.call("Scan", TableName="orders", IndexName="by_tag")["Count"] == 1


def test_with_capacity_off_nothing_is_throttled_or_queued_but_all_is_counted(start_server):
    server = start_server("--in-memory", "--capacity", "off", "--clock", "manual")
    server.call("CreateTable", **table("id", (1, 1), gsi=[index("by_tag", "tag", (1, 1))]))
    for n in range(10):
        server.call("PutItem", TableName="orders", Item=item(id=str(n), tag="t", pad="x" * 307_000))
    by_tag = server.state()["indexes"]["by_tag"]
    assert (by_tag["items"], by_tag["write"]["consumed"], server.log()) == (10, 3000, "")
    assert server.http("POST", "/_thermo/tables/orders/indexes/by_tag/pause")[0].status == 400
