import logging

from msgspec import json

from tests.support.requests import set_index_units
from tests.support.server import run_command, target
from thermodynamo.api.control import control
from thermodynamo.api.operations import execute
from thermodynamo.cli.server.demo_shop import ORDERS, SPEED, Shop
from thermodynamo.explain.explanation import Explanation


def state(shop):
    return control.state(shop.db, "orders", shop.db.catch_up(shop.clock.now_us()))


def backlog(shop):
    return state(shop)["indexes"]["by_status"]["backlog"]["entries"]


def call(shop, operation, **request):
    body = json.encode({"TableName": "orders", **request})
    execute(shop.db, target(operation), body, shop.clock.now_us()).result()


def refusals_in(shop, real_seconds):
    before = state(shop)["write"]["throttled"]
    shop.play(real_seconds * SPEED)
    return state(shop)["write"]["throttled"] - before


def test_the_story_goes_as_told_and_the_levers_help():
    shop = Shop()
    assert refusals_in(shop, 7) == 0
    assert backlog(shop) > 1000
    assert refusals_in(shop, 3) > 0
    assert state(shop)["indexes"]["by_status"]["hot_keys"][0]["key"] == {"status": {"S": "NEW"}}
    shop.play(11 * SPEED)
    happened = [(event["kind"], event["index"]) for event in state(shop)["events"]]
    assert happened[:2] == [("back-pressure-on", "by_status"), ("split", "by_status")]

    shop.play(30 * SPEED)
    assert refusals_in(shop, 1) > 0
    control.drain(shop.db, "orders", "by_status", shop.clock.now_us())
    assert refusals_in(shop, 5) == 0
    assert backlog(shop) > 500

    call(shop, "UpdateTable", **set_index_units("by_status", 10, 40))
    assert refusals_in(shop, 15) == 0
    assert backlog(shop) == 0
    # By now it has written each order several times over.
    assert state(shop)["write"]["consumed"] > 5 * ORDERS >= 5 * state(shop)["items"]


def test_the_recommended_fix_leaves_the_table_healthy():
    shop = Shop()

    def explained():
        return Explanation(shop.db, "orders", shop.db.catch_up(shop.clock.now_us())).finish()

    shop.play(40 * SPEED)
    fix = explained()["findings"][0].fixes[0]
    assert (fix["action"], fix["per_second"]) == ("raise-capacity", 16)
    call(shop, "UpdateTable", **set_index_units("by_status", 10, fix["write"]))
    shop.play(15 * SPEED)
    assert (explained()["findings"], backlog(shop)) == ([], 0)


def test_a_paused_index_holds_no_more_than_its_buffer_and_a_deleted_table_stops_nothing(caplog):
    shop = Shop()
    control.set_paused(shop.db, "orders", "by_status", True, shop.clock.now_us())
    shop.play(200)
    assert backlog(shop) == 1500
    call(shop, "DeleteTable")
    before_us = shop.clock.now_us()
    shop.play(10)
    assert shop.clock.now_us() - before_us == 10_000_000
    assert all(record.levelno < logging.ERROR for record in caplog.records)


def test_the_command_prints_the_dashboards_address_and_stops_cleanly(start_server):
    demo = start_server(command=("demo", "--port", "0"))
    assert b"<title>Thermodynamo" in demo.http("GET", "/")[1]
    assert demo.control("GET", "health")["clock"] == f"{SPEED}x"
    assert list(demo.state()["indexes"]) == ["by_status"]
    second = run_command("demo", "--port", str(demo.port))
    assert second.returncode == 2
    assert "already in use" in second.stderr
    assert (demo.stop(), demo.log()) == (0, "")
