"""What the server gives the dashboard. The page itself is tested in a browser."""

import pytest

from tests.support.requests import index, item, table
from tests.support.server import Refused


@pytest.mark.parametrize("path", ["/", "/?from=probe"])
@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_the_page_is_at_the_root_locked_down(server, method, path):
    response, _ = server.http(method, path)
    assert (response.status, response.headers.get_content_type()) == (200, "text/html")
    policy = response.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


@pytest.mark.parametrize("name", ["../assets.py", "..%2Fassets.py", "", "nothing.js"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.http("GET", f"/_thermo/page/{name}")[0].status == 404


def test_the_overview_puts_the_worst_table_first(start_server):
    server = start_server("--in-memory", "--clock", "manual", "--set", "index.buffer_units=5")
    assert server.control("GET", "overview")["table"] is None

    def put(name, kilobytes):
        order = item(id="a", status="NEW", note="x" * 1000 * kilobytes)
        server.call("PutItem", TableName=name, Item=order)

    for name in ("ok-", "behind", "paused", "throttling", "blocked"):
        gsi = [] if name == "throttling" else [index("by_status", "status", (1, 1))]
        server.call("CreateTable", **table(units=(1, 5 if gsi else 1), name=name, gsi=gsi))
    server.control("POST", "tables/paused/indexes/by_status/pause")
    for name in ("behind", "throttling", "blocked"):
        put(name, 350)
    put("blocked", 10)
    with pytest.raises(Refused):
        put("blocked", 1)
    server.call("PutItem", TableName="behind", Item=item(id="b", status="NEW"))
    with pytest.raises(Refused):
        put("throttling", 1)

    overview = server.control("GET", "overview")
    conditions = ["blocked", "throttling", "paused", "behind", "ok"]
    assert [(t["name"].rstrip("-"), t["condition"]) for t in overview["tables"]] == [
        (each, each) for each in conditions
    ]
    assert overview["table"] == server.state("blocked")
    assert server.control("GET", "overview/paused")["table"] == server.state("paused")
    assert server.control("GET", "overview/gone")["table"]["name"] == "blocked"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("tables/orders/history?minutes=1441", b"minutes is from 1 to 1440"),
        ("requests?only=slow", b"only is one of throttled, failed, scans"),
        ("patterns?index=a", b"takes table, not 'index'"),
    ],
)
def test_a_bad_parameter_is_named(server, call, cause):
    response, body = server.http("GET", f"/_thermo/{call}")
    assert response.status == 400
    assert cause in body
