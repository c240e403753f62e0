"""A live table's other levers, and the cases in which the obvious cause is the wrong one."""

import random
from datetime import datetime
from unittest import mock

import pytest
from msgspec import to_builtins

from tests.support.engine import Engine
from tests.support.load import passes, play, put
from tests.support.requests import drop_index, index, item, set_index_units, table, throughput
from tests.support.scaling import scale
from thermodynamo.api.control.faults import add_fault
from thermodynamo.capacity.partitions.heat import HotKeys
from thermodynamo.explain.explanation import Explanation

QUICK = {"limits.scale": 0.01, "split.after": 60, "burst.seconds": 5, "index.buffer_units": 200}


def created(*arguments, settings=(), **members):
    engine = Engine(QUICK | dict(settings))
    engine.call("CreateTable", **table(*arguments, **members))
    return engine


def explained(engine):
    return to_builtins(Explanation(engine.db, "orders", engine.db.catch_up(engine.now_us)).finish())


def verdicts(engine):
    return [(each["code"], each["severity"]) for each in explained(engine)["findings"]]


def fixes(engine, code):
    (finding,) = (each for each in explained(engine)["findings"] if each["code"] == code)
    return {fix["action"]: fix for fix in finding["fixes"]}


def spread(engine, **attributes):
    return lambda n: put(engine, id=f"id{n}", group=f"group{n}", **attributes)


def eta(engine):
    return engine.state()["indexes"]["by_group"]["backlog"]["eta_seconds"]


def test_a_table_that_is_not_ready_or_has_faults_is_not_called_healthy():
    engine = created(settings={"control.delays": "real"})
    assert explained(engine)["summary"].startswith("orders is CREATING, so it takes no reads")
    engine.advance(10)
    add_fault(engine.db, b'{"table": "other", "error": "InternalServerError"}')
    assert explained(engine)["summary"] == "orders is healthy."
    add_fault(engine.db, b'{"error": "InternalServerError"}')
    assert explained(engine)["summary"].startswith("orders has 1 fault injected: see")


def test_headroom_is_what_can_be_added_without_a_throttle():
    engine = created("id", (5, 100))
    assert explained(engine)["summary"] == "orders is healthy."
    play(engine, 12, 4, spread(engine))
    writes, reads = explained(engine)["headroom"]
    assert (writes["demand"], writes["spare"], writes["limited_by"]) == (4, 6, "partitions")
    assert (reads["spare"], reads["limited_by"]) == (5, "capacity")
    assert play(engine, 12, 10, spread(engine)) == 10
    assert verdicts(engine) == []
    assert play(engine, 12, 11, spread(engine)) == 10


def test_a_finding_warns_then_stands_then_fades():
    engine = created("id", (5, 2), settings={"burst.seconds": 60})
    play(engine, 10, 6, spread(engine))
    (finding,) = explained(engine)["findings"]
    assert finding["severity"] == "warning"
    assert "will throttle writes in 20s" in finding["message"]
    assert play(engine, 19, 6, spread(engine)) == 6
    assert play(engine, 10, 6, spread(engine)) < 3
    (finding,) = explained(engine)["findings"]
    assert (finding["severity"], finding["since"]) == ("error", "2026-01-01T00:00:30Z")
    engine.advance(20)
    (finding,) = explained(engine)["findings"]
    assert (finding["severity"], "was asked for" in finding["message"]) == ("note", True)
    engine.advance(60)
    assert verdicts(engine) == []
    assert "last throttled a request at 2026-01-01T00:00:39Z" in explained(engine)["summary"]


@pytest.mark.parametrize(("step", "seconds"), [(0.1, 12.3), (0.1, 4.7), (1, 3), (5, 20)])
def test_demand_is_measured_however_the_clock_moves(step, seconds):
    engine = created("id", (5, 100), settings={"limits.scale": 1})
    play(engine, seconds, 40, spread(engine), step)
    assert explained(engine)["headroom"][0]["demand"] == pytest.approx(40, rel=0.03)


def test_capacity_is_not_blamed_where_a_key_keeps_it_from_being_used():
    engine = created("id", gsi=[index("by_group", "group")], settings={"quota.table_units": 2000})
    play(engine, 20, 24, lambda n: put(engine, id=f"{n}", group="one"))
    about_index = [each["code"] for each in explained(engine)["findings"] if each["index"]]
    assert about_index == ["index-hot-key", "index-backlog"]


def test_a_spike_after_a_trickle_is_seen_though_no_time_has_passed():
    engine = created("id")
    play(engine, 30, 1, spread(engine))
    assert sum(put(engine, id="hot") for _ in range(30)) <= 10
    assert verdicts(engine) == [("hot-key", "error")]
    assert "wait" not in fixes(engine, "hot-key")


def test_a_key_that_has_just_become_hot_is_not_diluted_by_earlier_traffic():
    engine = created("id", WarmThroughput={"WriteUnitsPerSecond": 16_000})
    play(engine, 60, 40, spread(engine))
    play(engine, 16, 48, lambda n: put(engine, id="hot"))
    assert fixes(engine, "hot-key")["shard-key"]["shards"] == 6


@pytest.mark.parametrize("seed", range(5))
def test_the_latest_share_holds_through_fades_and_crowds_of_keys(seed):
    draw, hot = random.Random(seed), HotKeys()
    for n in range(draw.randrange(9000, 15000)):
        key = b"old" if n < 6000 and n % 2 else b"new" if n % 4 == 0 else draw.randbytes(2)
        hot.add(key, 1, n * 10_000)
    assert hot.latest(1) == [(b"new", pytest.approx(0.25, abs=0.02))]


def test_one_large_write_is_paid_off_when_the_finding_says():
    engine = created("id", (1, 1), settings={"limits.scale": 1})
    assert put(engine, id="large", pad="x" * 300_000)
    engine.advance(70)
    assert not put(engine, id="small")
    engine.advance(fixes(engine, "table-capacity")["wait"]["seconds"] - 2)
    assert not put(engine, id="small")
    engine.advance(2)
    assert put(engine, id="small")


def seconds_until_all_pass(engine, rate, attempt):
    waited = 0
    while play(engine, 5, rate, attempt) < 0.97 * rate:
        waited += 5
        assert waited < 3000
    return waited


@pytest.mark.parametrize("after", [20, 70])
def test_splits_make_room_when_the_finding_says(after):
    engine = created("id at:N", (5, 100))

    def attempt(n):
        return put(engine, id="hot", at=random.Random(n).randrange(10**9))

    play(engine, after, 26, attempt)
    wait = fixes(engine, "hot-key")["wait"]
    assert seconds_until_all_pass(engine, 26, attempt) == pytest.approx(wait["seconds"], rel=0.1)


@pytest.mark.parametrize("after", [25, 200])
def test_auto_scaling_arrives_when_the_finding_says(after):
    engine = created("id", (5, 2))
    scale(engine, 2, 100)
    play(engine, after, 7, spread(engine))
    wait = fixes(engine, "autoscaling-lag")["wait"]
    waited = seconds_until_all_pass(engine, 7, spread(engine))
    assert waited == pytest.approx(wait["seconds"], rel=0.1)


def test_auto_scaling_that_the_accounts_quota_stops_is_said_to_fail():
    engine = created("id", (2, 2), settings={"quota.account_units": 20})
    engine.call("CreateTable", **table("id", (2, 18)) | {"TableName": "others"})
    scale(engine, 2, 100)
    play(engine, 400, 7, spread(engine))
    (finding,) = explained(engine)["findings"]
    assert "the account's quota of 20 write units has no room" in finding["message"]
    assert "by itself" not in finding["message"]
    assert finding["fixes"] == []


def test_auto_scaling_that_cannot_get_there_is_too_little_capacity():
    engine = created("id", (5, 2))
    scale(engine, 2, 4)
    play(engine, 20, 7, spread(engine))
    assert "maximum" in fixes(engine, "table-capacity")["raise-capacity"]["effect"]


def test_capacity_comes_before_a_key_that_it_keeps_from_the_cap():
    engine = created("id", (5, 2), settings={"burst.seconds": 0})
    play(engine, 20, 24, lambda n: put(engine, id="hot"))
    assert verdicts(engine) == [("table-capacity", "error"), ("hot-key", "note")]
    fix = fixes(engine, "table-capacity")["raise-capacity"]
    engine.call(
        "UpdateTable", TableName="orders", ProvisionedThroughput=throughput(5, fix["write"])
    )
    assert play(engine, 20, 24, lambda n: put(engine, id="hot")) == fix["per_second"] == 10


def test_an_on_demand_maximum_is_not_called_the_quota():
    engine = created("id", OnDemandThroughput={"MaxWriteRequestUnits": 3})
    play(engine, 20, 9, spread(engine))
    (fix,) = fixes(engine, "table-capacity").values()
    assert fix["action"] == "raise-maximum"
    engine.call(
        "UpdateTable", TableName="orders", OnDemandThroughput={"MaxWriteRequestUnits": fix["write"]}
    )
    assert play(engine, 20, 9, spread(engine)) == pytest.approx(fix["per_second"], rel=0.1)


def test_an_even_share_is_raised_for_the_busiest_partition():
    engine = created("id", (12_000, 8), settings={"adaptive.enabled": False})
    assert play(engine, 20, 6, lambda n: put(engine, id="one")) < 3
    fix = fixes(engine, "table-capacity")["raise-capacity"]
    units = throughput(12_000, fix["write"])
    engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=units)
    assert play(engine, 20, 6, lambda n: put(engine, id="one")) == fix["per_second"] == 6


def test_eventual_reads_of_a_hot_key_give_what_is_predicted():
    engine = created("id")

    def read(consistent):
        return lambda n: passes(engine, "GetItem", Key=item(id="hot"), ConsistentRead=consistent)

    assert play(engine, 12, 120, read(True)) == 30
    fix = fixes(engine, "hot-key")["read-eventually"]
    assert play(engine, 12, 120, read(False)) == fix["per_second"] == 90
    found = fixes(engine, "hot-key")
    assert list(found) == ["cache-reads"]
    assert found["cache-reads"]["extra_monthly_cost_usd"] < 0


@pytest.mark.parametrize("units", [None, (5, 9)], ids=["on demand", "provisioned"])
def test_a_paused_index_is_blamed_on_the_pause(units):
    engine = created("id", units, gsi=[index("by_group", "group", units)])
    engine.pause("by_group")
    assert verdicts(engine) == [("index-backlog", "note")]
    assert play(engine, 40, 8, spread(engine)) == 5
    assert verdicts(engine) == [("index-backlog", "error")]
    first = next(iter(fixes(engine, "index-backlog").values()))
    engine.pause("by_group", False)
    assert (first["action"], first["seconds"]) == ("resume", pytest.approx(eta(engine), abs=1))


def seconds_until_caught_up(engine, step):
    waited, backlog = 0, engine.db.catalog.tables["orders"].model.backlogs["by_group"]
    while backlog.entries:
        engine.advance(step)
        waited += step
    return waited


@pytest.mark.parametrize("seed", range(12))
def test_a_backlog_clears_when_its_fix_says(seed):
    draw = random.Random(seed)
    settings = {
        "index.buffer_units": "unlimited",
        "adaptive.enabled": draw.random() < 0.7,
        "index.reads_base_table": draw.random() < 0.3,
        "burst.seconds": draw.choice([0, 20]),
    }
    reads, groups = draw.choice([5, 12_000]), draw.choice([1, 3, 1000])
    by_group = index("by_group", "group", (reads, draw.choice([1, 4, 15])))
    engine = created("id", (3, 16_000), gsi=[by_group], settings=settings)
    pad = "x" * draw.choice([1, 2500])
    play(engine, 30, 30, lambda n: put(engine, id=f"{n}", group=f"{n % groups}", pad=pad))
    found = explained(engine)["findings"]
    offered = next(each["fixes"] for each in found if each["code"] == "index-backlog")
    fix = offered[0] if seed % 3 else next(each for each in offered if each["action"] == "wait")
    if "write" in fix:
        units = set_index_units("by_group", reads, fix["write"])
        engine.call("UpdateTable", TableName="orders", **units)
    if "table_read" in fix:
        units = throughput(fix["table_read"], 16_000)
        engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=units)
    waited = seconds_until_caught_up(engine, max(1, fix["seconds"] // 100))
    assert fix["seconds"] == pytest.approx(waited, rel=0.05, abs=1)


def test_fixes_for_an_index_that_throttled_lately_are_for_the_traffic_that_it_had():
    engine = created("id", (5, 100), gsi=[index("by_group", "group", (5, 1))])
    play(engine, 40, 9, spread(engine))
    engine.advance(20)
    assert fixes(engine, "index-capacity")["raise-capacity"]["per_second"] == 9
    engine.pause("by_group")
    play(engine, 10, 9, spread(engine))
    engine.advance(70)
    assert list(fixes(engine, "index-backlog")) == ["resume", "raise-capacity", "drain"]


def test_a_scan_is_paced_to_what_a_partition_gives():
    engine = created("id", (12_000, 900), settings={"burst.seconds": 300})
    play(engine, 40, 2, spread(engine, pad="x" * 3900))

    def scan(n):
        return passes(engine, "Scan", ConsistentRead=True, Limit=5)

    play(engine, 15, 12, scan)
    rate = fixes(engine, "table-capacity")["slow-down"]["per_second"]
    assert 4 <= rate < 12
    assert play(engine, 20, rate, scan, step=0.1) == pytest.approx(rate, rel=0.05)


def test_a_higher_quota_gives_what_is_predicted():
    engine = created("id", settings={"quota.table_units": 1000})
    assert play(engine, 12, 20, spread(engine), step=0.1) < 12
    fix = fixes(engine, "table-capacity")["raise-quota"]
    raised = created("id", settings={"quota.table_units": fix["units"]})
    passed = play(raised, 20, 20, spread(raised), step=0.1)
    assert passed == pytest.approx(fix["per_second"], rel=0.05)


def test_a_narrower_index_takes_what_is_predicted():
    def loaded(projection):
        by_group = index("by_group", "group", (5, 2), projection)
        engine = created("id", (5, 4000), gsi=[by_group], settings={"index.buffer_units": 20})
        play(engine, 30, 3, spread(engine, pad="x" * 2500))
        return engine

    fix = fixes(loaded("ALL"), "index-capacity")["narrow-projection"]
    narrow = loaded("KEYS_ONLY")
    assert "narrow-projection" not in fixes(narrow, "index-capacity")
    narrow.call("UpdateTable", TableName="orders", **set_index_units("by_group", 5, fix["write"]))
    assert play(narrow, 20, 3, spread(narrow, pad="x" * 2500)) == fix["per_second"] == 3


def test_an_index_is_not_given_up_for_a_short_backlog():
    engine = created("id", (5, 100), gsi=[index("by_group", "group", (5, 1))])
    play(engine, 60, 9, spread(engine))
    assert list(fixes(engine, "index-backlog")) == ["raise-capacity", "wait", "drain"]


def test_a_fix_raises_the_table_too_if_that_is_the_next_limit():
    engine = created("id", (5, 4), gsi=[index("by_group", "group", (5, 1))])
    play(engine, 90, 9, spread(engine))
    fix = fixes(engine, "table-capacity")["raise-capacity"]
    (also,) = fix["also"]
    units = {"ReadCapacityUnits": 5, "WriteCapacityUnits": fix["write"]}
    index_units = set_index_units(also["index"], 5, also["write"])
    engine.call("UpdateTable", TableName="orders", ProvisionedThroughput=units, **index_units)
    play(engine, fix["seconds"] + 1, 9, spread(engine))
    assert play(engine, 20, 9, spread(engine)) == fix["per_second"] == 9


def test_a_sparse_index_and_smaller_items_take_what_is_predicted():
    engine = created("id", gsi=[index("by_group", "group")], settings={"index.buffer_units": 20})

    def write(hot):
        return lambda n: put(engine, id=f"{n}", **(hot if n % 5 else {"group": f"{n}"}))

    assert play(engine, 30, 20, write({"group": "done"})) < 15
    fix = fixes(engine, "index-hot-key")["sparse-index"]
    play(engine, fix["seconds"] + 1, 20, write({}))
    assert play(engine, 10, 20, write({})) == fix["per_second"] == 20

    engine = created("id", (5, 8), settings={"limits.scale": 1})
    assert play(engine, 30, 3, spread(engine, pad="x" * 4500)) < 2.5
    fix = fixes(engine, "table-capacity")["shrink-items"]
    smaller = spread(engine, pad="x" * (fix["units_each"] * 1024 - 100))
    play(engine, fix["seconds"] + 1, 3, smaller)
    assert play(engine, 10, 3, smaller) == fix["per_second"] == 3


@pytest.mark.parametrize("recovery", [False, True])
def test_a_restore_is_offered_only_with_recovery_and_goes_back_to_before_the_queue(recovery):
    settings = {"limits.scale": 0.001, "index.buffer_units": 1500, "control.restore_takes": "1m"}
    by_group = index("by_group", "group", (5, 1))
    engine = created("id", (5, 30_000), gsi=[by_group], settings=settings)
    engine.call(
        "UpdateContinuousBackups",
        TableName="orders",
        PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": recovery},
    )
    play(engine, 30, 1, spread(engine))
    play(engine, 250, 9, lambda n: put(engine, id=f"later{n}", group="hot"))
    levers = fixes(engine, "index-backlog")
    assert ("restore" in levers) == recovery
    if recovery:
        engine.call(
            "RestoreTableToPointInTime",
            SourceTableName="orders",
            TargetTableName="restored",
            RestoreDateTime=datetime.fromisoformat(levers["restore"]["to"]).timestamp(),
        )
        assert engine.state("restored")["indexes"]["by_group"]["items"] == 30
    assert "every entry is lost" in levers["delete-index"]["effect"]
    engine.call("UpdateTable", TableName="orders", **drop_index("by_group"))
    assert play(engine, 5, 9, spread(engine)) == pytest.approx(9, rel=0.1)


@pytest.mark.parametrize("seed", range(56))
def test_a_table_that_has_just_throttled_a_request_is_never_called_well(seed):
    draw = random.Random(seed)
    settings = {
        "burst.seconds": draw.choice([0, 5, 300]),
        "adaptive.enabled": draw.random() < 0.8,
        "split.enabled": draw.random() < 0.8,
        "index.buffer_units": draw.choice([0, 30, 300]),
        "index.max_lag": draw.choice(["unlimited", 5]),
        "index.reads_base_table": draw.random() < 0.2,
    }
    provisioned = draw.random() < 0.7

    def units():
        return (
            (draw.choice([1, 20, 12_000]), draw.choice([1, 8, 30, 4000])) if provisioned else None
        )

    gsi = [index("by_group", "group at:N", units())] * draw.randrange(2)
    engine = created("id at:N", units(), gsi=gsi, settings=settings)
    for _ in range(12):
        keys, pad = draw.choice([1, 3, 1000]), "x" * draw.choice([1, 1, 3000, 40_000])
        engine.advance(draw.choice([0, 0.3, 1, 1, 1, 8, 70]))
        reading, passed = draw.random() < 0.3, True
        for n in range(draw.choice([1, 8, 40])):
            key = f"{draw.randrange(keys)}"
            if reading:
                passed = passes(engine, "GetItem", Key=item(id=key, at=n), ConsistentRead=True)
            else:
                passed = put(engine, id=key, at=n, group=key, pad=pad)
        with mock.patch("thermodynamo.explain.explanation._advised", return_value=[]):
            assert passed or explained(engine)["summary"].startswith("orders is throttling")
    if seed % 8 == 3:  # Forecasts take longer than all the rest.
        errors = [each for each in explained(engine)["findings"] if each["severity"] == "error"]
        assert not errors or any(each["fixes"] for each in errors), errors


def test_a_queue_is_explained_after_a_restart(tmp_path):
    engine = Engine(QUICK, tmp_path)
    engine.call("CreateTable", **table("id", (5, 100), gsi=[index("by_group", "group", (5, 1))]))
    play(engine, 10, 9, spread(engine))
    engine.restart()
    assert verdicts(engine) == [("index-backlog", "warning")]
    assert fixes(engine, "index-backlog")["wait"]["seconds"] == pytest.approx(eta(engine), abs=1)
    engine.close()


def test_a_queue_in_one_partition_is_set_against_that_partitions_demand():
    engine = created("id", gsi=[index("by_group", "group")])
    play(engine, 20, 19, lambda n: put(engine, id=f"id{n}", group="hot"))
    play(engine, 12, 16, spread(engine))
    (finding,) = (each for each in explained(engine)["findings"] if each["code"] == "index-backlog")
    seconds = int(finding["message"].partition("catches up by itself in ")[2].removesuffix("s."))
    play(engine, seconds - 4, 16, lambda n: put(engine, id=f"more{n}", group=f"group{n}"))
    assert eta(engine)
    play(engine, 8, 16, lambda n: put(engine, id=f"last{n}", group=f"group{n}"))
    assert not eta(engine)
