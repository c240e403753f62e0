from tests.support.every_request import create_orders, key
from thermodynamo.engine.requests.log import RequestLog
from thermodynamo.engine.requests.logged import LoggedRequest


def test_each_router_shows_the_requests_of_all(routers):
    create_orders(routers[0].client())
    for number, router in enumerate(routers):
        router.client().put_item(TableName="orders", Item=key("a", str(number)))
        router.control("GET", "health")  # A router sends what it has gathered before such a call.
    for router in routers:
        _, *puts = router.control("GET", "requests?table=orders")["requests"]
        assert [each["key"] for each in puts] == [key("a", "0"), key("a", "1")]


def test_a_journal_that_is_replayed_again_adds_no_request_twice():
    log = RequestLog()
    for router, number in [(7, 1), (8, 1), (7, 2), (7, 1), (8, 1), (7, 2), (8, 2)]:
        log.add_relayed(router, number, LoggedRequest(0, "GetItem", []), 200)
    assert log.last_id == 4
