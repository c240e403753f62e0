"""Streams that share items, as flows and on the engine, against arithmetic and each other."""

import os
from math import exp
from random import Random

import pytest

from tests.support.scenarios import read
from thermodynamo.forecast.run import forecast

SEEDS = range(int(os.environ.get("SEEDS", "4")))
either_way = pytest.mark.parametrize("exact", [False, True])


def stream(operation, rate, values, **more):
    return {"table": "things", "operation": operation, "rate": f"{rate}/s", "values": values} | more


def scenario(duration, table, *streams, model=None):
    traffic = {f"s{n}": each for n, each in enumerate(streams)}
    tables = {"things": {"key": ["id"], **table}}
    return read({"duration": duration, "model": model or {}, "tables": tables, "traffic": traffic})


def ended(played, exact):
    """The table (None) and each global index at the end."""
    model = forecast(played, exact=exact).models["things"]
    return {each.index_name: each for each in model.resources()}


def written(resource):
    return resource.lanes["write"].consumed


def near(value, rel=0.05):
    return pytest.approx(value, rel=rel)


def only(text):
    return {"weights": {text: 1}}


@either_way
def test_puts_and_deletes_together_decide_which_items_exist(exact):
    ids = {"id": {"uniform": 600}}
    carts = scenario("60s", {}, stream("put", 30, ids), stream("delete", 10, ids))
    assert ended(carts, exact)[None].items == near(600 * 0.75 * (1 - exp(-4)))


@either_way
def test_a_smaller_range_of_keys_lies_within_a_larger(exact):
    puts = stream("put", 50, {"id": {"uniform": 100}}, until="20s")
    deletes = stream("delete", 50, {"id": {"zipf": 30}}, **{"from": "20s"})
    assert ended(scenario("40s", {}, puts, deletes), exact)[None].items == 70


@either_way
def test_an_item_that_changes_status_costs_its_index_two_writes(exact):
    ids = {"id": {"uniform": 50}}
    table = {"indexes": {"by_status": {"key": ["status", "id"]}}}
    place = stream("put", 10, ids | {"status": only("NEW")})
    pay = stream("update", 10, ids | {"status": only("PAID")})
    end = ended(scenario("60s", table, place, pay), exact)
    assert end[None].items == end["by_status"].items == 50
    assert written(end["by_status"]) == near(50 + 1150 * 1.5)


@either_way
def test_an_entry_is_deleted_from_the_partition_of_its_old_key(exact):
    ids = {"id": {"uniform": 20}}
    table = {"indexes": {"by_status": {"key": ["status"], "partitions": 16}}}
    place = stream("put", 20, ids | {"status": only("NEW")}, until="10s")
    pay = stream("update", 20, ids | {"status": only("PAID")}, **{"from": "10s"})
    index = ended(scenario("20s", table, place, pay), exact)["by_status"]
    assert [each.items for each in index.partitions if each.items] == [20]


@either_way
@pytest.mark.parametrize(
    ("changes", "charged"),
    [(None, {"all", "names", "views"}), (["views"], {"all", "views"}), (["other"], {"all"})],
)
def test_an_update_costs_the_indexes_that_project_what_it_changes(changes, charged, exact):
    projections = {"all": "all", "keys": "keys", "names": ["name"], "views": ["views"]}
    table = {"indexes": {n: {"key": ["email"], "projection": p} for n, p in projections.items()}}
    ids = {"id": {"uniform": 5}}
    signup = stream("put", 10, ids | {"email": "unique"}, per_item=["email"], until="10s")
    login = stream("update", 10, ids, **{"from": "10s"}) | ({"changes": changes} if changes else {})
    end = ended(scenario("20s", table, signup, login), exact)
    assert written(end[None]) == near(200)
    expected = {n: (5 if n == "keys" else 100) + 100 * (n in charged) for n in projections}
    assert {name: written(end[name]) for name in projections} == pytest.approx(expected, abs=2)


@either_way
def test_a_write_costs_the_larger_of_the_old_item_and_the_new(exact):
    ids = {"id": {"uniform": 10}}
    large, deletes = stream("put", 10, ids, item_size="4KB"), stream("delete", 10, ids)
    assert written(ended(scenario("60s", {}, large, deletes), exact)[None]) == near(600 * (4 + 2.5))


@either_way
def test_writes_find_the_items_that_a_table_starts_with(exact):
    table = {"items": 1000, "size": "2000KB", "indexes": {"by_email": {"key": ["email"]}}}
    end = ended(scenario("20s", table, stream("delete", 50, {"id": {"uniform": 100}})), exact)
    assert end[None].items == end["by_email"].items == pytest.approx(900, abs=1)
    assert written(end[None]) == near(900 + 100 * 2)
    assert written(end["by_email"]) == near(100 * 2)


@either_way
def test_the_entries_that_an_index_starts_with_can_all_move_to_one_key(exact):
    table = {"items": 100, "indexes": {"by_status": {"key": ["status"], "partitions": 16}}}
    ids = {"id": {"uniform": 100}}
    place = stream("put", 0, ids | {"status": only("NEW")})
    pay = stream("update", 50, ids | {"status": only("PAID")})
    index = ended(scenario("20s", table, place, pay), exact)["by_status"]
    assert [index.items, max(each.items for each in index.partitions)] == near([100, 100])


@either_way
@pytest.mark.parametrize(
    ("ids", "items"), [("unique", 600), ({"uniform": 600}, 600 * (1 - exp(-1)))]
)
def test_ttl_deletes_items_and_their_entries_for_nothing(ids, items, exact):
    table = {"ttl": "1m", "indexes": {"by_email": {"key": ["email"]}}}
    puts = stream("put", 10, {"id": ids, "email": "unique"}, per_item=["email"])
    end = ended(scenario("3m", table, puts, model={"ttl.sweep_every": "1s"}), exact)
    assert [each.items for each in end.values()] == near([items, items])
    assert [written(each) for each in end.values()] == near([1800, 1800], 0.01)


@either_way
@pytest.mark.parametrize(("duration", "items"), [("30s", 500), ("70s", 0)])
def test_the_items_that_a_table_starts_with_expire_evenly(duration, items, exact):
    table = {"ttl": "1m", "items": 1000}
    idle = scenario(duration, table, model={"ttl.sweep_every": "1s"})
    assert ended(idle, exact)[None].items == near(items)


@pytest.mark.parametrize("ids", ["unique", {"zipf": 1000}])
def test_nothing_is_left_once_writes_have_stopped_for_longer_than_the_ttl(ids):
    puts = stream("put", 10, {"id": ids}, until="2d")
    assert ended(scenario("4d", {"ttl": "1d"}, puts), exact=False)[None].items == 0


def sharing_scenario(seed):
    """Two to four streams that write the same few hundred items, in two minutes."""
    random = Random(seed)
    pick = random.choice
    count, sorted_too = pick([200, 400]), random.random() < 0.3
    indexes = {
        "by_status": {"key": pick([["status"], ["status", "day"], ["status", "id"]])},
        "by_owner": {"key": ["owner"]},
    }
    for index in indexes.values():
        index["projection"] = pick(["all", "keys", ["note"]])
    table = {"key": ["id", "part"] if sorted_too else ["id"], "indexes": indexes}
    table |= pick([{}, {}, {"ttl": "45s"}, {"items": 1000}])
    kinds = {
        "status": [only("NEW"), only("PAID"), {"weights": {"NEW": 3, "PAID": 1}}],
        "owner": ["unique", {"uniform": 3}, {"zipf": 50}],
    } | ({"day": ["increasing", {"uniform": 2}]} if "day" in indexes["by_status"]["key"] else {})

    def writes(operation):
        values = {"id": pick([{"uniform": count}, {"uniform": count // 2}, {"zipf": count}])}
        values |= {"part": {"uniform": 2}} if sorted_too else {}
        more = {"item_size": pick(["500B", "1KB", "2500B"])} | pick([{}, {}, {"from": "40s"}])
        if operation != "delete":
            values |= {name: pick(each) for name, each in kinds.items() if random.random() < 0.7}
            more |= {"per_item": ["owner"]} if "owner" in values and pick([0, 1]) else {}
        if operation == "batch-write":  # A full batch of so few keys would hold some twice.
            more |= {"items_per_request": 3}
        if operation == "update":
            more |= pick([{}, {"changes": ["note"]}, {"changes": ["other"]}])
        return stream(operation, random.randint(6, 14), values, **more)

    others = ["put", "update", "update", "delete", "batch-write", "transact-write"]
    operations = ["put", *(pick(others) for _ in range(random.randint(1, 3)))]
    return scenario("2m", table, *map(writes, operations), model={"ttl.sweep_every": "1s"})


@pytest.mark.parametrize("seed", SEEDS)
def test_flows_agree_with_the_engine_on_streams_that_share_items(seed):
    flow, exact = (ended(sharing_scenario(seed), each) for each in (False, True))
    for name, truth in exact.items():
        # The engine's run is one draw, so a small count may be three standard deviations off.
        for count in (written, lambda each: each.items):
            chance = 3 * count(truth) ** 0.5
            assert count(flow[name]) == pytest.approx(count(truth), rel=0.05, abs=chance + 1), name
