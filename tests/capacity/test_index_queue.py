"""An index falls behind, blocks its table, and catches up."""

import json
import random
from contextlib import closing, suppress

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, plain, read_all, set_index_units, table, values
from tests.support.server import Refused

INDEXES = {
    "by_tag": index("by_tag", "tag", (3000, 1)),
    "by_rank": index("by_rank", "tag score:N", (3000, 2000), ["note"]),
}
SETTINGS = {"limits.scale": 0.005, "burst.seconds": 2, "index.buffer_units": 8}


def backlog(engine, name="by_tag"):
    return engine.state()["indexes"][name]["backlog"]


def create(engine):
    local = index("by_score", "id score:N", projection="KEYS_ONLY")
    engine.call("CreateTable", **table("id at:N", (3000, 20), gsi=INDEXES.values(), lsi=[local]))


def contents(engine, **request):
    """Read straight from the store, so that looking spends no capacity and moves no clock."""
    found = engine.db.catalog.tables["orders"]
    space = found.indexes[request["index"]].space if request else found.space
    rows = engine.db.store.run(lambda txn: list(txn.scan(space)))
    return sorted(sorted(plain(json.loads(body)).items()) for _, body, _ in rows)


def entries(model, needs, keeps=None):
    return sorted(
        sorted((name, value) for name, value in each.items() if keeps is None or name in keeps)
        for each in model.values()
        if needs <= each.keys()
    )


def assert_indexes_follow(engine, model):
    state = engine.state()
    keys = {"id", "at", "score"}
    expected = {
        "by_tag": entries(model, {"tag"}),
        "by_rank": entries(model, {"tag", "score"}, keys | {"tag", "note"}),
    }
    for name, each in state["indexes"].items():
        assert each["items"] == len(contents(engine, index=name))
        if not each["backlog"]["entries"]:
            assert contents(engine, index=name) == expected[name]
    assert contents(engine, index="by_score") == entries(model, {"score"}, keys)
    assert state["local_indexes"]["by_score"]["items"] == len(entries(model, {"score"}))


def random_write(draw, engine, model):
    """Raises before it changes `model` if the write is refused."""
    key = {"id": draw.choice("abcdef"), "at": draw.randrange(3)}
    row = tuple(key.values())
    options = {
        "tag": draw.choice("xyz"),
        "score": draw.randrange(3),
        "note": "n" * draw.choice([1, 2, 2500]),
    }
    some = {name: value for name, value in options.items() if draw.random() < 0.8}
    name = draw.choice(list(options))
    target = {"TableName": "orders", "Key": item(**key)}
    match draw.choice(["put", "put", "set", "remove", "delete", "batch"]):
        case "put":
            engine.call("PutItem", TableName="orders", Item=item(**key, **some))
            model[row] = key | some
        case "set":
            change = {
                "UpdateExpression": f"SET {name} = :v",
                "ExpressionAttributeValues": values(v=options[name]),
            }
            engine.call("UpdateItem", **target, **change)
            model[row] = model.get(row, key) | {name: options[name]}
        case "remove":
            engine.call(
                "UpdateItem",
                **target,
                UpdateExpression=f"REMOVE {name}",
                ConditionExpression="attribute_exists(id)",
            )
            model[row].pop(name, None)
        case "delete":
            engine.call("DeleteItem", **target)
            model.pop(row, None)
        case "batch":
            batch = [key | some | {"at": at} for at in range(3)]
            puts = [{"PutRequest": {"Item": item(**each)}} for each in batch]
            left = engine.call("BatchWriteItem", RequestItems={"orders": puts})["UnprocessedItems"]
            for each, put in zip(batch, puts, strict=True):
                if put not in left.get("orders", ()):
                    model[each["id"], each["at"]] = each


def lasting(state):
    """A state without its measures of recent demand, which a restart forgets."""
    if isinstance(state, list):
        return list(map(lasting, state))
    if not isinstance(state, dict):
        return state
    recent = ("demand", "peak", "hot_keys", "throttling", "pushing_back")
    return {name: lasting(value) for name, value in state.items() if name not in recent}


@pytest.mark.parametrize("seed", range(12))
def test_random_play_agrees_with_a_dictionary(seed, tmp_path):
    draw, model, refusals = random.Random(seed), {}, set()
    with closing(Engine(SETTINGS | {"adaptive.enabled": seed % 3 > 0}, tmp_path)) as engine:
        create(engine)
        for _ in range(400):
            roll, name = draw.random(), draw.choice(list(INDEXES))
            if roll < 0.68:
                before = [backlog(engine, each) for each in INDEXES]
                try:
                    random_write(draw, engine, model)
                except Refused as refused:
                    assert [backlog(engine, each) for each in INDEXES] == before
                    refusals.update(
                        r["reason"][:5] for r in refused.body.get("ThrottlingReasons", ())
                    )
            elif roll < 0.88:
                engine.advance(draw.choice([0.001, 0.3, 0.3, 1, 1, 5]))
            elif roll < 0.93:
                engine.pause(name, paused=draw.random() < 0.4)
            elif roll < 0.94:
                engine.drain(name)
            elif roll < 0.96:
                units = set_index_units(name, 3000, draw.choice([1, 1, 2, 2000, 5000]))
                with suppress(Refused):
                    engine.call("UpdateTable", TableName="orders", **units)
            else:
                before = lasting(engine.state())
                engine.restart()
                assert lasting(engine.state()) == before
            assert contents(engine) == entries(model, set())
            assert engine.state()["items"] == len(model)
            assert_indexes_follow(engine, model)

        assert refusals == {"Table", "Index"}
        for name in INDEXES:
            engine.pause(name, paused=False)
        engine.advance(max(backlog(engine, name)["eta_seconds"] for name in INDEXES))
        assert [backlog(engine, name)["entries"] for name in INDEXES] == [0, 0]
        assert_indexes_follow(engine, model)


def behind(seed, folder=None):
    """An index with several partitions, whose queue is long, uneven and of mixed sizes."""
    draw = random.Random(seed)
    engine = Engine({"limits.scale": 0.01, "burst.seconds": 0}, folder)
    by_tag = index("by_tag", "tag", (12_000, draw.choice([4, 15, 25, 4000])))
    engine.call("CreateTable", **table("id", (1, 40_000), gsi=[by_tag]))
    engine.pause("by_tag")
    for n in range(150):
        engine.advance(0.5)
        tag = "hot" if n > 100 else str(draw.randrange(20))
        engine.call(
            "PutItem",
            TableName="orders",
            Item=item(id=str(n), tag=tag, pad="x" * draw.choice([1, 3000])),
        )
    engine.pause("by_tag", paused=False)
    return engine


@pytest.mark.parametrize("seed", range(6))
def test_the_time_to_catch_up_is_exact(seed):
    engine = behind(seed)
    engine.advance(backlog(engine)["eta_seconds"] - 0.002)
    assert backlog(engine)["entries"] > 0
    engine.advance(0.002)
    assert backlog(engine) | {"entries": 0, "units": 0, "eta_seconds": 0} == backlog(engine)


@pytest.mark.parametrize("seed", range(6))
def test_one_long_advance_equals_many_short_ones(seed):
    one, many = behind(seed), behind(seed)
    one.advance(7)
    for _ in range(700):
        many.advance(0.01)
    assert backlog(one)["entries"] > 0
    assert one.state() == many.state()
    assert contents(one, index="by_tag") == contents(many, index="by_tag")


def test_a_hot_index_partition_does_not_hold_up_the_others():
    engine = Engine({"limits.scale": 0.01})
    engine.call(
        "CreateTable", **table("id", (1, 40_000), gsi=[index("by_tag", "tag", (1, 40_000))])
    )
    for n in range(50):
        engine.call("PutItem", TableName="orders", Item=item(id=str(n), tag="hot"))
    engine.call("PutItem", TableName="orders", Item=item(id="last", tag="cold"))
    assert backlog(engine) | {"entries": 40, "drain_per_second": 10} == backlog(engine)
    assert item(id="last", tag="cold") in read_all(engine, IndexName="by_tag")


def test_a_queue_and_a_pause_are_let_go_by_a_server_with_capacity_off(tmp_path):
    with closing(behind(0, tmp_path)) as engine:
        engine.pause("by_tag")
        engine.restart(enforced=False)
        assert backlog(engine) | {"entries": 0, "paused": False} == backlog(engine)
        assert contents(engine, index="by_tag") == contents(engine)
