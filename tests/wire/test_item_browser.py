"""The control calls behind the dashboard's item browser."""

import json
from contextlib import closing

import pytest

from tests.support.requests import index, item, read_all, table, values
from tests.support.server import Server

ORDER = item(id="a", status="NEW")


@pytest.fixture(scope="module")
def _running():
    with closing(Server("--in-memory", "--clock", "manual")) as server:
        yield server


@pytest.fixture
def orders(_running):
    _running.control("POST", "reset")
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
    gsi = [index("by_status", "status", (1, 1))]
    _running.call("CreateTable", **table(units=(1, 1), gsi=gsi, StreamSpecification=stream))
    return _running


def browse(server, verb, **request):
    return server.control("POST", f"tables/orders/items/{verb}", **request)


def refusal(server, verb, body, status=400, **headers):
    text = body if isinstance(body, str) else json.dumps(body)
    response, answer = server.http("POST", f"/_thermo/tables/orders/items/{verb}", text, headers)
    assert response.status == status
    return answer.decode()


def test_it_leaves_no_trace_but_edits_reach_indexes_and_the_stream(orders):
    def traces():
        state = orders.state()
        both = (state, state["indexes"]["by_status"])
        heat = [(e["read"], e["write"], e["hot_keys"]) for e in both]
        heat += [(p["read"], p["write"]) for each in both for p in each["partitions"]]
        history = orders.control("GET", "tables/orders/history")
        return heat, history, orders.control("GET", "requests")

    before, paid = traces(), item(id="a", status="PAID", pad="x" * 300_000)
    orders.control("POST", "faults", error="InternalServerError")
    assert browse(orders, "edit", new=ORDER) == {"done": "created"}
    assert browse(orders, "edit", old=ORDER, new=paid) == {"done": "replaced"}
    assert browse(orders, "scan", IndexName="by_status")["items"] == [paid]
    asked = {"KeyConditionExpression": "id = :id", "ExpressionAttributeValues": values(id="a")}
    assert browse(orders, "query", **asked)["items"] == [paid]
    assert browse(orders, "edit", old=paid) == {"done": "deleted"}
    assert traces() == before

    orders.control("DELETE", "faults")
    arn = orders.call("DescribeTable", TableName="orders")["Table"]["LatestStreamArn"]
    (shard,) = orders.call("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"]
    start = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
    records = orders.call("GetRecords", **orders.call("GetShardIterator", **start))["Records"]
    assert [each["eventName"] for each in records] == ["INSERT", "MODIFY", "REMOVE"]


def test_an_edit_never_overwrites_what_its_maker_has_not_seen(orders):
    other = item(id="b")
    for each in (ORDER, other):
        browse(orders, "edit", new=each)
    stale = item(id="a", status="OLD")
    assert "changed after" in refusal(orders, "edit", {"old": stale, "new": item(id="a")})
    assert "changed after" in refusal(orders, "edit", {"old": stale})
    assert "deleted after" in refusal(orders, "edit", {"old": item(id="c"), "new": item(id="c")})
    assert "already" in refusal(orders, "edit", {"new": item(id="a")})
    assert "already" in refusal(orders, "edit", {"old": ORDER, "new": other})
    assert browse(orders, "edit", old=other, new=item(id="c")) == {"done": "created"}
    assert sorted(read_all(orders), key=str) == [ORDER, other, item(id="c")]


def test_pages_of_a_filtered_scan_are_bounded_and_miss_nothing(orders):
    for start in (0, 1000):
        items = [item(id=str(n), status="NEW", n=n % 100) for n in range(start, start + 1000)]
        orders.control("POST", "tables/orders/items", items=items)
    asked = {"FilterExpression": "n = :n", "ExpressionAttributeValues": values(n=7)}
    first = browse(orders, "scan", IndexName="by_status", **asked)
    last = browse(orders, "scan", IndexName="by_status", ExclusiveStartKey=first["next"], **asked)
    assert (first["read"], last["read"], last["next"]) == (1000, 1000, None)
    found = sorted(int(each["id"]["S"]) for each in first["items"] + last["items"])
    assert found == [*range(7, 2000, 100)]


@pytest.mark.parametrize(
    ("verb", "body", "cause"),
    [
        ("scan", "[", "Send a JSON object"),
        ("scan", {"Limit": 1}, "not 'Limit'"),
        ("scan", {"IndexName": "nothing"}, "does not have the specified index"),
        ("query", {}, "KeyConditionExpression"),
        ("edit", {}, "old item, the new one or both"),
        ("edit", {"new": {"id": "a"}}, "DynamoDB's JSON"),
        ("edit", {"new": {"id": {"S": "a"}, "n": {"N": 1.5}}}, "error"),
        ("edit", {"new": item(id="a", status=1)}, "Type mismatch for Index Key"),
        ("edit", {"old": item(status="NEW")}, "key"),
    ],
)
def test_bad_input_names_its_cause(orders, verb, body, cause):
    assert cause in refusal(orders, verb, body)
    assert orders.state()["items"] == 0


def test_another_sites_page_can_neither_read_nor_edit(orders):
    for verb, body in (("scan", {}), ("edit", {"new": ORDER})):
        assert "--cors" in refusal(orders, verb, body, 403, Origin="https://example.com")
        assert "--allow-host" in refusal(orders, verb, body, 403, Host="example.com")
    assert orders.state()["items"] == 0
