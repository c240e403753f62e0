"""`explain`, a table's state and the dashboard's verdict tell one story."""

import json
from itertools import count

import pytest

from tests.explain.test_live import created, eta, explained, fixes, spread, verdicts
from tests.support.load import play, put
from tests.support.requests import index, set_index_units
from thermodynamo.api.control.overview import overview
from thermodynamo.explain.explanation import warned

FULL_SIZE = {"limits.scale": 1, "burst.seconds": 300}


def condition(engine):
    return overview(engine.db, None, warned, engine.now_us)["tables"][0]["condition"]


@pytest.mark.parametrize(
    "capacity", [{"units": (5, 5)}, {"OnDemandThroughput": {"MaxWriteRequestUnits": 5}}]
)
def test_burst_that_is_running_out_is_a_warning_everywhere(capacity):
    engine = created("id", settings=FULL_SIZE, **capacity)
    attempt = spread(engine, pad="x" * 102_000)
    play(engine, 12, 1, attempt)
    (finding,) = explained(engine)["findings"]
    assert (finding["code"], finding["severity"]) == ("table-capacity", "warning")
    assert "will throttle writes in 4s" in finding["message"]
    assert engine.state()["write"]["burst"] == 1500 - 12 * 100 + 11 * 5
    assert condition(engine) == "strained"
    assert [play(engine, 4, 1, attempt), play(engine, 1, 1, attempt)] == [1, 0]
    engine.advance(70)
    assert (verdicts(engine), condition(engine)) == ([], "ok")


def test_a_table_that_is_overdrawn_is_not_called_healthy():
    engine = created("id", (1, 1), settings={"limits.scale": 1})
    assert [put(engine, id="large", pad="x" * 300_000), put(engine, id="small")] == [True, False]
    engine.advance(30)
    assert ("table-capacity", "warning") in verdicts(engine)
    assert condition(engine) == "strained"


def blocked():
    engine = created("id", (5, 100), gsi=[index("by_group", "group", (5, 2))])
    play(engine, 40, 9, spread(engine))
    return engine


def test_a_buffer_that_admits_a_write_for_each_that_leaves_is_blocked():
    engine = blocked()
    engine.advance(1)
    assert put(engine, id="lucky", group="lucky")
    assert condition(engine) == "blocked"
    assert engine.state()["indexes"]["by_group"]["backlog"]["pushing_back"]
    assert ("index-backlog", "error") in verdicts(engine)


@pytest.mark.parametrize("drained_first", [False, True])
def test_a_full_buffer_is_not_called_blocked_until_it_throttles_a_write(drained_first):
    engine = created("id", (5, 16_000), gsi=[index("by_group", "group", (5, 1))])
    write = spread(engine, pad="x" * 9000)
    if drained_first:
        play(engine, 9, 4, write)
        engine.drain("by_group")
    numbers = count(1000)
    while not engine.state()["indexes"]["by_group"]["backlog"]["blocking_writes"]:
        engine.advance(0.25)
        write(next(numbers))
    assert condition(engine) == "behind"
    assert not write(next(numbers))
    assert condition(engine) == "blocked"


def test_a_drained_index_no_longer_blocks():
    engine = blocked()
    engine.drain("by_group")
    assert put(engine, id="next", group="next", pad="x" * 10_000)
    engine.advance(2)
    assert put(engine, id="last", group="last", pad="x" * 10_000)
    assert condition(engine) == "behind"
    assert {severity for _, severity in verdicts(engine)} == {"warning"}
    assert "delete-index" not in fixes(engine, "index-backlog")
    play(engine, 40, 9, spread(engine))
    assert condition(engine) == "blocked"


def test_an_index_that_is_catching_up_no_longer_blocks():
    engine = blocked()
    engine.call("UpdateTable", TableName="orders", **set_index_units("by_group", 5, 100))
    engine.advance(6)
    assert condition(engine) == "throttling"
    assert ("index-backlog", "warning") in verdicts(engine)


def test_capacity_that_brings_its_partitions_is_the_one_finding():
    engine = created("id", (5, 5), settings=FULL_SIZE)
    play(engine, 12, 25, spread(engine, pad="x" * 99_000))
    assert verdicts(engine) == [("table-capacity", "error")]


def test_two_findings_divide_the_refusals_between_them():
    engine = created("id", (5, 2), settings={"burst.seconds": 30})
    refused = 12 * (24 - play(engine, 12, 24, lambda n: put(engine, id="hot")))
    messages = [each["message"] for each in explained(engine)["findings"]]
    claimed = [int(each.partition("has throttled ")[2].split()[0]) for each in messages]
    assert (len(claimed), sum(claimed)) == (2, round(refused))


def test_warming_comes_with_the_maximum_that_it_needs_and_names_its_scale():
    settings = {"burst.seconds": 0}
    engine = created("id", settings=settings, OnDemandThroughput={"MaxWriteRequestUnits": 60})
    play(engine, 12, 120, spread(engine))
    fix = fixes(engine, "on-demand-ramp")["pre-warm"]
    assert "limits.scale=0.01" in fix["effect"]
    warm = {"WriteUnitsPerSecond": fix["write"]}
    engine.call("UpdateTable", TableName="orders", WarmThroughput=warm)
    assert play(engine, 10, 120, spread(engine)) == 60
    (also,) = fix["also"]
    maximum = {"MaxWriteRequestUnits": also["write"]}
    engine.call("UpdateTable", TableName="orders", OnDemandThroughput=maximum)
    assert play(engine, 10, 120, spread(engine)) == pytest.approx(fix["per_second"], rel=0.01)


@pytest.mark.parametrize("entries", [1, 2, 5])
def test_a_short_queue_of_large_entries_takes_as_long_as_its_state_says(entries):
    settings = {"limits.scale": 1, "burst.seconds": 0}
    engine = created("id", (5, 500), gsi=[index("by_group", "group", (5, 5))], settings=settings)
    for n in range(entries + 1):
        assert put(engine, id=f"{n}", group="one", pad="x" * 10_000)
    assert eta(engine) == 2 * entries - 0.999
    assert fixes(engine, "index-backlog")["wait"]["seconds"] == 2 * entries
    assert "applies 5 units a second" in json.dumps(explained(engine))
    assert "never catches up" in json.dumps(explained(engine))


def test_one_of_a_thing_is_singular():
    engine = created("id", (1, 1), gsi=[index("by_group", "group", (1, 1))], settings=FULL_SIZE)
    play(engine, 12, 1, spread(engine, pad="x" * 20_000))
    said = json.dumps(explained(engine))
    assert "takes the 1 write a second" in said
    assert "has 1." in said
    assert " 1 writes" not in said
    assert " 1 units" not in said
