"""A server goes on answering while it forecasts, and loads the forecast only when asked."""

import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from urllib.request import urlopen

import pytest
from botocore.exceptions import ClientError

import thermodynamo
from tests.support.engine import Engine
from tests.support.load import play, put
from tests.support.requests import index, table
from thermodynamo.capacity.state import table_state
from thermodynamo.explain.explanation import Explanation


def test_requests_are_answered_during_a_forecast(monkeypatch):
    begun, allowed, finish = Event(), Event(), Explanation.finish

    def held(explanation):
        begun.set()
        assert allowed.wait(30)
        return finish(explanation)

    monkeypatch.setattr(Explanation, "finish", held)
    with thermodynamo.Database(settings={"burst.seconds": 0}) as db, ThreadPoolExecutor() as pool:
        client = db.client()
        client.create_table(**table("id", (1, 1)))
        client.put_item(TableName="orders", Item={"id": {"S": "x"}, "pad": {"S": "x" * 300_000}})
        with pytest.raises(ClientError):
            client.put_item(TableName="orders", Item={"id": {"S": "y"}})
        findings = pool.submit(fetch, f"{db.serve()}/_thermo/tables/orders/findings")
        assert begun.wait(30)
        assert fetch(f"{db.serve()}/_thermo/health")["status"] == "ok"
        client.delete_table(TableName="orders")
        allowed.set()
        assert findings.result()["findings"][0]["code"] == "table-capacity"


def test_a_frozen_model_is_as_it_was_however_the_table_goes_on():
    engine = Engine({"limits.scale": 0.01, "burst.seconds": 0, "split.after": 20})
    engine.call("CreateTable", **table("id", (5, 3000), gsi=[index("by_group", "group", (5, 2))]))
    model = engine.db.catalog.tables["orders"].model

    def write(n):
        return put(engine, id=f"{n}", group=f"{n % 3}")

    def seen(copy):
        state = table_state("orders", copy, lambda index, key: key, now_us)
        return state, [each.sample.hits for r in copy.resources() for each in r.partitions]

    play(engine, 10, 40, write)
    now_us, frozen, whole = engine.now_us, model.frozen(), pickle.loads(pickle.dumps(model))
    play(engine, 60, 40, write)
    assert len(model.base.partitions) > len(whole.base.partitions)
    first = frozen.thaw()
    assert seen(first) == seen(whole)
    lane = next(iter(first.base.partitions)).lanes["write"]
    assert lane.limits == (*first.base.shared_limits("write"), *lane.buckets.values())
    first.backlogs["by_group"].clear()
    lane.demand.add(99, now_us)
    assert seen(frozen.thaw()) == seen(whole)


def fetch(url):
    with urlopen(url, timeout=30) as response:
        return json.load(response)


def test_neither_serving_nor_a_warning_loads_the_forecast():
    code = """if True:
        import sys, thermodynamo.cli.server.serve, thermodynamo.wire.service
        print([each for each in sys.modules if ".forecast" in each or ".explain" in each])
        import thermodynamo.explain.explanation
        print([each for each in sys.modules if ".flows" in each or ".fixes" in each])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n[]\n"


def test_the_blocking_gauge_stays_on_under_steady_back_pressure(start_server):
    settings = ["--set", "index.buffer_units=20", "--set", "burst.seconds=0"]
    server = start_server("--in-memory", "--clock", "manual", *settings)
    server.call("CreateTable", **table("id", (5, 500), gsi=[index("by_group", "group", (5, 5))]))

    def write(n):
        return put(server, id=f"{n}", group=f"{n}")

    play(server, 5, 12, write)
    looks = []
    for n in range(100):
        server.advance(0.09)
        with urlopen(f"{server.url}/metrics") as response:
            looks += re.findall(r"^\w*backlog_blocking\S* (\S+)$", response.read().decode(), re.M)
        write(1000 + n)
    assert looks == ["1.0"] * 100
