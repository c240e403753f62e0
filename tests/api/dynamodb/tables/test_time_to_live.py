from datetime import datetime

import pytest

from tests.support.requests import index, item, read_all, table, values
from tests.support.server import Refused

YEAR = 366 * 86_400


def set_ttl(server, enabled=True, attribute="ends"):
    specification = {"Enabled": enabled, "AttributeName": attribute}
    server.call("UpdateTimeToLive", TableName="orders", TimeToLiveSpecification=specification)
    return server.call("DescribeTimeToLive", TableName="orders")["TimeToLiveDescription"]


def left(server, **request):
    return sorted(each["id"]["S"] for each in read_all(server, **request))


@pytest.fixture
def now(server):
    server.call("CreateTable", **table(gsi=[index("by_tag", "tag")]))
    return int(datetime.fromisoformat(server.advance(0)["now"]).timestamp())


def test_an_expired_item_is_readable_until_it_is_swept_for_free(server, now):
    def put(name, ends):
        server.call("PutItem", TableName="orders", Item=item(id=name, tag="t", ends=ends))

    put("before ttl", now - 5)
    assert set_ttl(server) == {"TimeToLiveStatus": "ENABLED", "AttributeName": "ends"}
    kept = {"ancient": now - 6 * YEAR, "milliseconds": now * 1000, "negative": -1, "text": str(now)}
    for name, ends in {"old": now - 4 * YEAR, "later": now + 100, "renewed": now, **kept}.items():
        put(name, ends)
    renewal = {
        "UpdateExpression": "SET ends = :t",
        "ExpressionAttributeValues": values(t=now + YEAR),
    }
    server.call("UpdateItem", TableName="orders", Key=item(id="renewed"), **renewal)
    consumed = server.state()["write"]["consumed"]

    server.advance(59)
    assert len(left(server)) == 8
    server.advance(1)
    assert left(server) == sorted([*kept, "later", "renewed"])
    server.advance(60)
    assert left(server) == sorted([*kept, "renewed"])
    server.advance(YEAR)
    assert left(server) == left(server, IndexName="by_tag") == sorted(kept)
    assert (server.state()["items"], server.state()["write"]["consumed"]) == (4, consumed)


def test_it_changes_once_an_hour_and_nothing_expires_while_it_is_off(server, now):
    with pytest.raises(Refused, match="already disabled"):
        set_ttl(server, False)
    set_ttl(server)
    server.call("PutItem", TableName="orders", Item=item(id="a", ends=now + 4000))
    for arguments, message in [
        ((True,), "already enabled"),
        ((False, "other"), "different AttributeName"),
        ((False,), "multiple times"),
    ]:
        with pytest.raises(Refused, match=message):
            set_ttl(server, *arguments)
    server.advance(3600)
    assert set_ttl(server, False) == {"TimeToLiveStatus": "DISABLED"}
    server.advance(3600)
    assert left(server) == ["a"]
