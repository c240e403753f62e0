"""Seeded runs with everything under way at once."""

import json
import random
from collections import Counter
from contextlib import closing, suppress

import pytest

from tests.capacity.test_index_queue import lasting
from tests.support.engine import Engine
from tests.support.load import kinds, passes, play, put
from tests.support.requests import (
    add_index,
    drop_index,
    index,
    item,
    plain,
    set_index_units,
    table,
    throughput,
)
from tests.support.scaling import scale
from tests.support.server import Refused
from thermodynamo.capacity.bucket import NANO, Bucket

SETTINGS = {
    "limits.scale": 0.002,
    "burst.seconds": 5,
    "split.after": 6,
    "partition.max_bytes": "6KB",
    "index.buffer_units": 30,
    "scaling.alarm_delay": 5,
    "scaling.apply_delay": 5,
    "on_demand.grows_after": 20,
    "ttl.sweep_every": 7,
}
TTL = {"TimeToLiveSpecification": {"Enabled": True, "AttributeName": "ends"}}


def rows(engine, space, start=b"", stop=None):
    return engine.db.store.run(lambda txn: list(txn.scan(space, start, stop)))


def items(engine, space):
    return sorted((plain(json.loads(body)) for _, body, _ in rows(engine, space)), key=key_of)


def key_of(each):
    return each["id"], each["at"]


def check_partitions(engine):
    """They cover the keys once, and their counts and queues are what the store holds."""
    orders = engine.db.catalog.tables["orders"]
    for space, resource in orders.resources().items():
        starts = [partition.start for partition in resource.partitions]
        assert starts[0] == bytes(8)
        assert starts == sorted(set(starts))
        assert sorted(each.number for each in resource.partitions) == list(range(len(starts)))
        counts, sizes = Counter(), Counter()
        for key, _, size in rows(engine, space):
            counts[resource.partitions.find(key)] += 1
            sizes[resource.partitions.find(key)] += size
        for each in resource.partitions:
            assert (each.items, each.size_bytes) == (counts[each], sizes[each])
    for each in orders.global_indexes():
        queued = Counter(
            int.from_bytes(key[:4]) for key, _, _ in rows(engine, each.record.queue_space)
        )
        queues = each.backlog.queues
        assert queued == {p.number: sum(run.entries for run in queues[p]) for p in queues}
        if not queued and not each.backfill:
            assert items(engine, each.space) == items(engine, orders.space)


@pytest.fixture
def honest_buckets(monkeypatch):
    """No bucket pays from an empty balance. It may be overdrawn by one request's index entries."""
    spend = Bucket.spend

    def checked(bucket, amount, now_us):
        assert not amount or bucket.balance(now_us) > -2 * NANO
        spend(bucket, amount, now_us)

    monkeypatch.setattr(Bucket, "spend", checked)


@pytest.mark.usefixtures("honest_buckets")
@pytest.mark.parametrize("seed", range(3, 7))
def test_invariants_hold_at_every_step(seed, tmp_path):
    draw, model = random.Random(seed), {}
    settings = SETTINGS | {
        "adaptive.enabled": seed % 3 > 0,
        "control.delays": "real" if seed % 4 == 3 else "none",
        "index.delay": seed % 2,
    }
    with closing(Engine(settings, tmp_path)) as engine:
        gsi = [index("by_tag", "tag at:N", (20, 3))]
        lsi = [index("by_score", "id score:N")] if seed % 5 == 4 else []
        engine.call("CreateTable", **table("id at:N", (20, 6), gsi=gsi, lsi=lsi))
        engine.advance(20)
        engine.call("UpdateTimeToLive", TableName="orders", **TTL)
        scale(engine, 3, 40)
        scale(engine, 3, 40, index="by_tag")

        def request(pattern, n):
            at = {"random": draw.randrange(40), "rising": n, "one": 0, "read": n % 40}[pattern]
            key = {"id": "a" if draw.random() < 0.8 else draw.choice("bcde"), "at": at}
            ends = engine.now_us // 10**6 + draw.choice([30, 10**6])
            new = key | {"tag": draw.choice("xxy"), "ends": ends, "pad": "x" * draw.randrange(400)}
            if pattern == "read":
                passes(engine, "GetItem", Key=item(**key), ConsistentRead=True)
            elif draw.random() < 0.1:
                if passes(engine, "DeleteItem", Key=item(**key)):
                    model.pop(key_of(key), None)
            elif put(engine, **new):
                model[key_of(key)] = new

        changes = [
            lambda: {"ProvisionedThroughput": throughput(20, draw.choice([3, 9, 2500]))},
            lambda: set_index_units("by_tag", 20, draw.choice([1, 9, 2500])),
            lambda: add_index(index("late", "tag", (20, 9))),
            lambda: {"BillingMode": "PAY_PER_REQUEST"},
        ]
        for step in range(300):
            if step % 25 == 0:
                pattern = draw.choice(["random", "random", "rising", "one", "read"])
            for n in range(7 if pattern == "read" else 3):
                request(pattern, 3 * step + n)
            roll = draw.random()
            if roll < 0.03:
                with suppress(Refused):
                    change = draw.choice(changes if step > 200 else changes[:3])()
                    engine.call("UpdateTable", TableName="orders", **change)
            elif roll < 0.06:
                engine.pause("by_tag", paused=draw.random() < 0.3)
            elif roll < 0.08:
                engine.advance(0)  # Commits the splits for size that the last write called for.
                before = without_heat(engine.state())
                engine.restart()
                assert without_heat(engine.state()) == before
            engine.advance(draw.choice([0.5, 1, 1]) if roll < 0.99 else 200)

            check_partitions(engine)
            found = {key_of(e): e for e in items(engine, engine.db.catalog.tables["orders"].space)}
            assert found.items() <= model.items()
            assert all(model[k]["ends"] <= engine.now_us / 10**6 for k in model.keys() - found)
        assert "split" in kinds(engine)
        engine.pause("by_tag", paused=False)
        engine.advance(3600)
        assert not any(i["backlog"]["entries"] for i in engine.state()["indexes"].values())
        check_partitions(engine)


def without_heat(state):
    for each in (state, *state["indexes"].values()):
        for partition in each["partitions"]:
            del partition["split"]
    return lasting(state)


def under_way(seed, units):
    draw = random.Random(seed)
    settings = {"limits.scale": 0.002, "split.after": 120, "partition.max_bytes": "40KB"}
    engine = Engine(settings | {"index.buffer_units": 350, "burst.seconds": 5})
    by_tag = index("by_tag", "tag at:N", units and (5, 1))
    engine.call("CreateTable", **table("id at:N", units, gsi=[by_tag]))
    engine.call("UpdateTimeToLive", TableName="orders", **TTL)
    if units:
        scale(engine, 2, 4000)
        scale(engine, 1, 4000, index="by_tag")

    def attempt(n):
        ends = engine.now_us // 10**6 + draw.randrange(7200)
        at = draw.randrange(10**6)
        return put(engine, id=str(n % 50), at=at, tag="t", ends=ends, pad="x" * 100)

    play(engine, 130, 9, attempt)
    engine.call("UpdateTable", TableName="orders", **add_index(index("late", "tag", units)))
    return engine


@pytest.mark.parametrize(("seed", "units"), [(0, None), (1, (5, 4000))])
def test_an_hour_at_once_equals_an_hour_by_the_second(seed, units):
    one, many = under_way(seed, units), under_way(seed, units)
    earlier = len(kinds(one))
    assert one.state()["indexes"]["by_tag"]["backlog"]["entries"] > 100
    for seconds in (100, 3500):
        one.advance(seconds)
        for _ in range(seconds):
            many.advance(1)
        assert one.state() == many.state()
    later = one.state()["events"][earlier:]
    assert {"split", "back-pressure-off"} <= {event["kind"] for event in later}
    assert ("Auto scaling" if units else "Twice its peak") in str(later)
    for space in range(one.db.timeline.free_space):
        assert rows(one, space) == rows(many, space)
    check_partitions(one)


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_how_often_the_clock_is_looked_at_never_matters(seed):
    """The same random requests, with each wait taken at once and in pieces."""

    def states(pieces):
        draw = random.Random(seed)
        options = {
            "control.delays": draw.choice(["none", "none", "real"]),
            "adaptive.enabled": draw.random() < 0.7,
            "index.delay": draw.choice([0, 3]),
            "index.max_lag": draw.choice(["unlimited", 15]),
            "index.reads_base_table": draw.random() < 0.3,
        }
        engine = Engine(SETTINGS | options)
        gsi = [index("by_tag", "tag at:N", (5, 2))]
        engine.call("CreateTable", **table("id at:N", (5, 6), gsi=gsi))
        engine.advance(20)
        engine.call("UpdateTimeToLive", TableName="orders", **TTL)
        scale(engine, 3, 40)
        scale(engine, 1, 40, index="by_tag")
        changes = [
            {"ProvisionedThroughput": throughput(5, 2500)},
            set_index_units("by_tag", 5, 2500),
            add_index(index("late", "tag", (5, 1))),
            drop_index("late"),
        ]
        for _ in range(200):
            for _ in range(4):
                key = {"id": draw.choice("aaab"), "at": draw.randrange(30)}
                ends = engine.now_us // 10**6 + draw.choice([30, 10**6])
                put(engine, **key, tag=draw.choice("xy"), ends=ends, pad="x" * draw.randrange(400))
            if draw.random() < 0.08:
                passes(engine, "UpdateTable", **draw.choice(changes))
            seconds = draw.choice([0.5, 1, 1, 1, 4]) if draw.random() < 0.98 else 400
            for _ in range(pieces):
                engine.advance(seconds / pieces)
            yield engine.state()

    for at_once, in_pieces in zip(states(1), states(10), strict=True):
        assert at_once == in_pieces


def test_a_restart_keeps_policies_and_what_is_under_way(tmp_path):
    def run(folder):
        engine = Engine({"burst.seconds": 0, "index.buffer_units": 150}, folder)
        engine.call("CreateTable", **table("id", (5, 3), gsi=[index("by_tag", "tag", (1, 1))]))
        scale(engine, 1, 50)
        for minute in range(40):
            play(engine, 60, 2 * (minute < 3), lambda n: put(engine, id=str(n), tag="t"), step=1)
            if folder:
                engine.restart()
        with closing(engine):
            activities = engine.call("DescribeScalingActivities", ServiceNamespace="dynamodb")
            return without_heat(engine.state()), activities

    state, activities = run(tmp_path)
    assert len(activities["ScalingActivities"]) >= 2
    assert (state, activities) == run(None)


def test_the_event_log_keeps_the_latest():
    engine = Engine({"partition.max_bytes": 1024, "limits.scale": 1000})
    engine.call("CreateTable", **table())
    play(engine, 250, 1, lambda n: put(engine, id=str(n), pad="x" * 600))
    events = engine.state()["events"]
    assert (len(events), events[-1]["time"]) == (200, "2026-01-01T00:04:10Z")
