"""Partitions split for heat and for size, or say why they can't."""

import random
from contextlib import closing

import pytest

from tests.support.engine import Engine
from tests.support.load import kinds, obstacles, passes, play, put
from tests.support.requests import add_index, index, item, read_all, table, values
from tests.support.server import Refused

QUICK = {"limits.scale": 0.01, "split.after": 60}
ONE_PARTITION = (3000, 1000)


def scattered(n):
    return random.Random(n).randrange(10**9)


def created(key="id at:N", settings=(), folder=None, **members):
    engine = Engine(QUICK | dict(settings), folder)
    engine.call("CreateTable", **table(key, ONE_PARTITION, **members))
    return engine


def test_an_sdk_sees_random_keys_double_and_ordered_keys_and_one_item_stay(start_server):
    server = start_server("--in-memory", "--clock", "manual", "--set", "limits.scale=0.01")
    client = server.client()
    # Ten units each, so that one call a second fills a partition.
    keys = {
        "random": lambda n: [scattered(6 * n + each) for each in range(6)],
        "rising": lambda n: [2 * n, 2 * n + 1],
        "falling": lambda n: [-2 * n, -2 * n - 1],
        "single": lambda n: [0, 1 + n % 50],
    }
    for name in keys:
        client.create_table(**table("id at:N", name=name))

    def pad(name, at):
        return "x" if name == "single" and at else "x" * 9500

    def second(n):
        server.advance(1)
        asked = {
            name: [
                {"PutRequest": {"Item": item(id="a", at=at, pad=pad(name, at))}} for at in key(n)
            ]
            for name, key in keys.items()
        }
        try:
            left = client.batch_write_item(RequestItems=asked)["UnprocessedItems"]
        except client.exceptions.ThrottlingException:
            left = asked
        return left

    def minute(first):
        before = {name: server.state(name)["write"]["consumed"] for name in keys}
        left = [second(n) for n in range(first, first + 60)]
        rates = {n: (server.state(n)["write"]["consumed"] - before[n]) / 60 for n in keys}
        return rates, sum(len(each.get("single", ())) for each in left)

    rates, refused = minute(0)
    assert rates == pytest.approx(dict.fromkeys(keys, 10), rel=0.03)
    assert refused > 0
    for n in range(60, 1160):
        second(n)
    rates, refused = minute(1160)
    assert rates.pop("random") >= 20
    assert rates == pytest.approx({"rising": 10, "falling": 10, "single": 11}, rel=0.03)
    assert refused == 0
    assert obstacles(server.state("rising")) == {"increasing-sort-key"}
    assert obstacles(server.state("falling")) == {"decreasing-sort-key"}
    assert server.state("single")["events"][0]["kind"] == "isolation"


def test_random_sort_keys_double_within_25_minutes_by_default():
    engine = Engine({"limits.scale": 0.01})
    engine.call("CreateTable", **table("id at:N"))

    def attempt(n):
        return put(engine, id="a", at=scattered(n))

    assert play(engine, 480, 30, attempt) == pytest.approx(10, abs=0.1)
    play(engine, 720, 30, attempt)
    assert play(engine, 30, 30, attempt) >= 25


@pytest.mark.parametrize(("rate", "step"), [(11, 0.1), (30, 1)])
@pytest.mark.parametrize(
    ("key", "at", "obstacle"),
    [
        ("id at:N", lambda n: n - 500, "increasing-sort-key"),
        ("id at:N", lambda n: 500 - n, "decreasing-sort-key"),
        (
            "id at",
            lambda n: f"2026-01-01T00:{n // 600:02}:{n // 10 % 60:02}Z",
            "increasing-sort-key",
        ),
        ("id at:N", lambda n: 7, "one-item"),
    ],
)
def test_no_split_where_none_can_help(key, at, obstacle, rate, step):
    engine = created(key)
    assert play(engine, 130, rate, lambda n: put(engine, id="a", at=at(n)), step) < 10.1
    state = engine.state()
    assert (len(state["partitions"]), obstacles(state)) == (1, {obstacle})
    assert [(e["kind"], e["key"]) for e in state["events"]] == [("split-refused", item(id="a"))]
    engine.advance(30)
    assert engine.state()["partitions"][0]["split"] is None


@pytest.mark.parametrize(
    ("hot", "neighbour"),
    [
        (lambda n: {"id": "a", "at": 50}, lambda n: {"id": "a", "at": 1 + 2 * (n % 49)}),
        (lambda n: {"id": "a", "at": 50}, lambda n: {"id": str(n), "at": 0}),
        (lambda n: {"id": "a", "at": n}, lambda n: {"id": str(n), "at": 0}),
    ],
)
def test_neighbours_of_a_hot_item_or_a_rising_key_recover(hot, neighbour):
    engine = created()

    def counting(neighbours):
        def attempt(n):
            passed = put(engine, **(hot if n % 7 else neighbour)(n))
            return passed and (n % 7 == 0) == neighbours

        return attempt

    assert play(engine, 50, 21, counting(True)) < 2.5
    play(engine, 250, 21, counting(True))
    assert play(engine, 20, 21, counting(True)) == 3
    assert play(engine, 20, 21, counting(False)) == 10
    assert obstacles(engine.state()) <= {"one-item", "increasing-sort-key"}


def test_traffic_that_has_left_a_key_behind_is_not_blamed_on_its_sort_key():
    engine = created()
    play(engine, 65, 11, lambda n: put(engine, id="ab"[n > 400], at=scattered(n)))
    assert obstacles(engine.state()) == {"moving-traffic"}


def test_a_local_index_keeps_a_collection_whole_but_not_its_neighbours():
    engine = created(lsi=[index("by_score", "id score:N")])

    def attempt(n):
        return put(engine, id="a" if n % 5 else str(n), at=scattered(n))

    play(engine, 180, 20, attempt)
    assert kinds(engine) == ["isolation", "split-refused"]
    assert obstacles(engine.state()) == {"one-item-collection"}
    assert play(engine, 10, 20, attempt) == 14


@pytest.mark.parametrize(
    ("key", "obstacle"),
    [("tag", "one-index-key"), ("tag at:N", "increasing-sort-key"), ("tag score:N", None)],
)
def test_an_index_splits_under_its_queue_and_loses_nothing(key, obstacle):
    engine = Engine(QUICK)
    engine.call("CreateTable", **table("id", (1, 8000), gsi=[index("by_tag", key, ONE_PARTITION)]))
    play(engine, 120, 15, lambda n: put(engine, id=str(n), tag="t", at=n, score=scattered(n)))
    by_tag = engine.state()["indexes"]["by_tag"]
    assert by_tag["backlog"]["entries"] > 100
    assert obstacles(by_tag) == {obstacle} - {None}
    assert len(by_tag["partitions"]) == (1 if obstacle else 2)
    engine.advance(by_tag["backlog"]["eta_seconds"])
    assert engine.state()["indexes"]["by_tag"]["items"] == 1800


def test_reads_of_items_split_a_partition():
    engine = created(settings={"limits.scale": 0.004})

    def attempt(n):
        return passes(engine, "GetItem", Key=item(id="a", at=scattered(n)), ConsistentRead=True)

    assert play(engine, 80, 20, attempt) < 12.2
    play(engine, 25, 20, attempt)
    assert play(engine, 20, 20, attempt) > 19
    assert "read cap" in engine.state()["events"][0]["cause"]


def filled_collection():
    engine = created()
    play(engine, 40, 1, lambda n: put(engine, id="a", at=n, pad="x" * 1000))
    return engine


def test_queries_of_a_whole_collection_split_it_in_the_middle():
    engine = filled_collection()
    query = {"KeyConditionExpression": "id = :a", "ExpressionAttributeValues": values(a="a")}

    def attempt(n):
        return passes(engine, "Query", ConsistentRead=True, **query)

    assert play(engine, 80, 5, attempt) < 3.1
    play(engine, 30, 5, attempt)
    assert kinds(engine) == ["split"]
    assert play(engine, 20, 5, attempt) > 4.5
    engine.advance(5)
    assert len(read_all(engine, "Query", **query)) == 40


def test_queries_that_find_nothing_heat_the_place_where_they_look():
    engine = created(settings={"limits.scale": 0.002})
    query = {
        "KeyConditionExpression": "id = :a AND #at > :n",
        "ExpressionAttributeNames": {"#at": "at"},
    }

    def attempt(n):
        return passes(engine, "Query", **query, ExpressionAttributeValues=values(a="a", n=n))

    play(engine, 70, 20, attempt)
    assert obstacles(engine.state()) == {"increasing-sort-key"}


def test_a_scan_is_not_blamed_on_the_few_items_read_beside_it():
    engine = filled_collection()

    def attempt(n):
        passes(engine, "GetItem", Key=item(id="a", at=3))
        return passes(engine, "Scan", ConsistentRead=True)

    play(engine, 110, 4, attempt)
    assert (kinds(engine), obstacles(engine.state())) == (["split-refused"], {"scan"})


@pytest.mark.parametrize(
    ("settings", "rate", "partitions"),
    [
        ({}, 12, 2),
        ({}, 7, 1),
        ({"split.enabled": False}, 12, 1),
        ({"split.after": 90}, 12, 1),
    ],
)
def test_settings_and_the_threshold(settings, rate, partitions):
    engine = created(settings=settings)
    play(engine, 110, rate, lambda n: put(engine, id="a", at=scattered(n)))
    assert len(engine.state()["partitions"]) == partitions


SMALL = {"partition.max_bytes": "10KB", "limits.scale": 1000}


def sizes(state):
    return [partition["bytes"] for partition in state["partitions"]]


def fill(engine, count, key=lambda n: "a"):
    for n in range(count):
        assert put(engine, id=key(n), at=n, tag="t", pad="x" * 500)


def test_tables_and_indexes_split_for_size_even_inside_one_key():
    engine = created(settings=SMALL, gsi=[index("by_tag", "tag", ONE_PARTITION)])
    fill(engine, 100)
    engine.call("UpdateTable", TableName="orders", **add_index(index("late", "tag", (900, 900))))
    engine.advance(60)
    state = engine.state()
    for each in (state, *state["indexes"].values()):
        assert all(3000 < size <= 10_240 for size in sizes(each))
        assert each["items"] == 100
    assert set(kinds(engine)) == {"split"}
    for name in ("by_tag", "late"):
        assert sorted(read_all(engine, IndexName=name), key=str) == sorted(
            read_all(engine), key=str
        )


def test_an_item_larger_than_a_partition_is_reported_once():
    engine = created(settings=SMALL)
    for size in (11_000, 11_001, 20_000):
        put(engine, id="a", at=1, pad="x" * size)
        engine.advance(60)
    assert kinds(engine) == ["split-refused"]


def test_rows_that_came_by_no_request_are_split_too(tmp_path):
    with closing(created(settings={"limits.scale": 1000}, folder=tmp_path)) as engine:
        fill(engine, 60)
        engine.advance(3600)
        engine.restart(SMALL)
        backup = engine.call("CreateBackup", TableName="orders", BackupName="all")
        arn = backup["BackupDetails"]["BackupArn"]
        engine.call("RestoreTableFromBackup", TargetTableName="copy", BackupArn=arn)
        engine.advance(60)
        assert max(sizes(engine.state()) + sizes(engine.state("copy"))) <= 10_240


def test_a_table_with_a_local_index_splits_between_collections():
    engine = created(settings=SMALL, lsi=[index("by_score", "id score:N")])
    fill(engine, 120, lambda n: str(n % 12))
    counts = [partition["items"] for partition in engine.state()["partitions"]]
    assert counts == [10] * 12


def test_a_full_item_collection_takes_only_writes_that_do_not_grow_it():
    engine = created(settings=SMALL, lsi=[index("by_tag", "id tag")])
    fill(engine, 8)

    def more(at):
        return {"TableName": "orders", "Item": item(id="a", at=at, tag="t", pad="x" * 500)}

    with pytest.raises(Refused, match=r"\[None, ItemCollectionSizeLimitExceeded\]"):
        engine.call("TransactWriteItems", TransactItems=[{"Put": more(8)}, {"Put": more(9)}])
    engine.call("PutItem", **more(8))
    full = "ItemCollectionSizeLimitExceededException: Collection size exceeded."
    with pytest.raises(Refused, match=full):
        engine.call("PutItem", **more(9))
    batch = [{"PutRequest": {"Item": more(9)["Item"]}}]
    with pytest.raises(Refused, match=full):
        engine.call("BatchWriteItem", RequestItems={"orders": batch})
    insert = f"INSERT INTO orders VALUE {{'id': 'a', 'at': 9, 'pad': '{'x' * 2000}'}}"
    (answer,) = engine.call("BatchExecuteStatement", Statements=[{"Statement": insert}])[
        "Responses"
    ]
    assert answer["Error"]["Code"] == "ItemCollectionSizeLimitExceeded"
    assert put(engine, id="b", at=0, pad="x" * 2000)
    engine.call("PutItem", **more(0))
    swap = [{"Delete": {"TableName": "orders", "Key": item(id="a", at=0)}}, {"Put": more(9)}]
    engine.call("TransactWriteItems", TransactItems=swap)
