"""Adding an index, switching billing mode, pre-warming and on-demand maximums, as actions."""

import os
from random import Random

import pytest

from tests.support.scenarios import event_times, play, random_scenario, read
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast

both = pytest.mark.parametrize("exact", [False, True])
SMALL = {"limits.scale": 0.01}  # A partition takes 10 writes a second.
CREATE = {"at": "1m", "create": "things/by_other"}


def scenario(table, *actions, rate=None, other="unique", **more):
    values = {"pk": "unique"} | ({"ipk": other} if "indexes" in table else {})
    load = {"table": "things", "operation": "put", "values": values, "rate": rate}
    return {
        "duration": "20m",
        "model": SMALL,
        "tables": {"things": {"key": ["pk"], **table}},
        "traffic": {"load": load} if rate else {},
        "actions": list(actions),
        **more,
    }


def indexed(index=(), **table):
    return {"indexes": {"by_other": {"key": ["ipk"], **dict(index)}}, **table}


def run(document, exact=False):
    return forecast(read(document), exact=exact)


def causes(outcome):
    return " ".join(each.cause for each in outcome.events)


@both
@pytest.mark.parametrize(("values", "seconds"), [("unique", 600), ("constant", 2400)])
def test_a_backfill_goes_as_fast_as_its_busiest_partition(exact, values, seconds):
    document = scenario(indexed(items=24_000), CREATE | {"values": {"ipk": values}}, duration="1h")
    outcome = run(document, exact)
    assert outcome.backfills[0].finished_s == pytest.approx(60 + 40 + seconds, abs=2)
    index = outcome.models["things"].governors["by_other"]
    assert (index.resource.items, index.building) == (24_000, False)
    assert outcome.cost_parts_usd["dynamodb"]["on_demand"] == 0


def test_a_counted_backfill_agrees_with_the_engines_of_real_items():
    rate = {"0s": "20/s", "5m": "2/s"}
    document = scenario(
        indexed(), CREATE | {"at": "5m"}, rate=rate, other={"weights": {"a": 9, "b": 1}}
    )
    document["model"] = SMALL | {"split.enabled": False}
    flows, exact = (run(document, each) for each in (False, True))
    assert flows.backfills[0].finished_s == pytest.approx(exact.backfills[0].finished_s, rel=0.05)
    assert flows.backfills[0].finished_s > 300 + 505
    for outcome in (flows, exact):
        table, index = outcome.models["things"].resources()
        assert index.items == pytest.approx(table.items, rel=0.01)


@both
def test_a_large_index_splits_as_it_fills_and_speeds_up(exact):
    document = scenario(indexed(size="160GB"), CREATE, model={}, duration="12h")
    outcome = run(document, exact)
    # 40GB through 4 partitions, 40GB through 8 and 80GB through 16, at 1,000 items a second each.
    assert outcome.backfills[0].finished_s == pytest.approx(100 + 20 * 1024**2 / 1000, rel=0.02)
    table, index = outcome.models["things"].resources()
    assert (index.items, index.size_bytes) == pytest.approx((table.items, table.size_bytes))


def test_a_skewed_new_index_pushes_back_on_writes_only_once_it_is_created():
    document = scenario(indexed(items=9000), CREATE | {"at": "2m"}, rate="20/s", other="constant")
    document |= {
        "duration": "4m",
        "model": SMALL | {"index.buffer_units": 100, "split.enabled": False},
    }
    flows, exact = (play(document, exact=each) for each in (False, True))
    assert flows.failed == pytest.approx(exact.failed, rel=0.05)
    assert flows.failed == pytest.approx(120 * 10 - 100, rel=0.05)
    assert 120 < event_times(flows, "back-pressure-on")[0] < 140
    assert flows.as_json()["backfills"][0]["finished_s"] is None


@both
def test_a_backfill_leaves_out_what_ttl_has_deleted(exact):
    outcome = run(scenario(indexed(items=24_000, ttl="40m"), CREATE), exact)
    table, index = outcome.models["things"].resources()
    assert (table.items, index.items) == pytest.approx((12_000, 12_000), rel=0.05)


def test_one_index_is_created_at_a_time_and_none_is_read_early():
    table = indexed(items=10**6)
    table["indexes"]["second"] = {"key": ["more"]}
    document = scenario(table, CREATE, {"at": "2m", "create": "things/second"})
    assert "refused: by_other is still being created" in causes(run(document))
    query = {"table": "things", "operation": "query", "index": "by_other", "rate": "1/s"}
    document["traffic"] = {"look": query | {"values": {"ipk": "unique"}, "from": "15m"}}
    with pytest.raises(
        ThermodynamoError, match="look reads by_other from 15m, before its backfill"
    ):
        run(document)


@both
def test_a_restore_keeps_the_starting_items_and_builds_a_new_index(exact):
    restore = {"at": "2m", "restore": "things", "to": "30s"}
    document = scenario(
        indexed(size="100GB"), CREATE, restore, model={"control.restore_takes": "1m"}
    )
    outcome = run(document | {"duration": "5m"}, exact)
    for each in outcome.models["things"].resources():
        assert (each.items, len(each.partitions)) == (pytest.approx(100 * 1024**2), 16)
    assert outcome.cost_parts_usd["dynamodb"]["restore"] == pytest.approx(200 * 1124 / 1024 * 0.15)


@both
def test_the_bill_follows_a_switch_of_billing_mode_in_each_direction(exact):
    units = {"read": 100, "write": 100}
    there = {"at": "1m", "update": "things", "billing": "on-demand"}
    back = there | {"at": "6m", "billing": "provisioned", **units, "indexes": {"by_other": units}}
    prices = {"write_unit_hour": 36, "read_unit_hour": 0, "on_demand_million_writes": 10**6}
    document = scenario(
        indexed(units, **units), there, back, rate="4/s", duration="10m", prices=prices
    )
    outcome, on_demand_s = run(document, exact), 360 + 80 - (60 + 150)
    parts = outcome.cost_parts_usd["dynamodb"]
    assert parts["provisioned"] == pytest.approx(2 * (600 - on_demand_s))
    assert parts["on_demand"] == pytest.approx(2 * 4 * on_demand_s, rel=0.05)
    assert not any(each.throughput.on_demand for each in outcome.models["things"].resources())


def test_a_fifth_switch_to_on_demand_in_a_day_is_refused():
    units = {"read": 1, "write": 1}
    modes = [{"billing": "on-demand"}, {"billing": "provisioned", **units}]
    actions = [{"at": f"{5 * n}m", "update": "things", **modes[n % 2]} for n in range(9)]
    outcome = run(scenario(units, *actions, duration="1h"))
    assert [each.seconds for each in outcome.events if "refused" in each.cause] == [2400]
    assert not outcome.models["things"].base.throughput.on_demand


@both
def test_prewarming_takes_its_time_and_is_billed_once(exact):
    warm = {"at": "0s", "update": "things", "warm": {"write": 16_000}}
    document = scenario({}, warm, warm | {"at": "1m"}, rate={"7m": "100/s"}, duration="7m20s")
    outcome = run(document, exact)
    assert (event_times(outcome, "split"), outcome.failed) == ([390], pytest.approx(0, abs=20))
    assert outcome.cost_parts_usd["dynamodb"]["prewarming"] == pytest.approx(12_000 * 0.00065)


@both
def test_an_on_demand_maximum_holds_until_it_is_removed(exact):
    def limit(at, units):
        return {"at": at, "update": "things", "write": {"max_on_demand": units}}

    document = scenario({}, limit("1m", 5), limit("3m", "none"), rate="10/s", duration="4m")
    outcome = run(document | {"model": {"burst.seconds": 0}}, exact)
    assert outcome.failed == pytest.approx(5 * 120, rel=0.08)


def test_migrations_are_written_as_they_were_read():
    units = {"read": 5, "write": {"min": 1, "max": 9}}
    first = read(
        scenario(
            indexed(items=5),
            {
                "at": "0s",
                "update": "things",
                "read": {"max_on_demand": 5},
                "warm": {"read": 20_000},
            },
            {"at": "1s", "update": "things", "billing": "provisioned", **units},
            CREATE | {"at": "5m", "values": {"ipk": "constant"}, **units},
            {
                "at": "6m",
                "update": "things",
                "billing": "on-demand",
                "indexes": {"by_other": {"write": {"max_on_demand": "none"}}},
            },
        )
    )
    assert read(scenario_document(first)) == first
    assert "refused" not in causes(forecast(first))


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"update": "things", "write": 5}, "things is on demand, so it has no capacity"),
        ({"update": "things", "billing": "provisioned"}, "things needs `read` and `write`"),
        ({"update": "things", "billing": "provisioned", "read": 1, "write": 1}, "by_other needs"),
        ({"update": "things/by_other", "billing": "on-demand"}, "its table's billing mode"),
        ({"update": "things", "warm": {"write": 50_000}}, "quota.table_units is 40,000"),
        ({"create": "things"}, "create must be a global index"),
    ],
)
def test_a_migration_that_dynamodb_would_refuse_names_its_line(action, cause):
    with pytest.raises(ThermodynamoError, match=rf"scenario.yaml:\d+: .*{cause}"):
        read(scenario(indexed(), {"at": "1m", **action}))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "1"))))
def test_flows_and_exact_agree_on_a_random_migration_of_a_table_that_exists(seed):
    document, pick = random_scenario(seed), Random(seed).choice
    table = document["tables"]["things"]
    table["items"] = pick([500, 5000])
    units = {"read": 10, "write": pick([5, 50])}
    if "read" in table:
        change = {"billing": "on-demand"}
    else:
        provisioned = {"billing": "provisioned", **units}
        provisioned["indexes"] = dict.fromkeys(table.get("indexes", ()), units)
        change = pick([provisioned, {"warm": {"write": 8000}}, {"write": {"max_on_demand": 4}}])
    document["actions"] = [{"at": "2m", "update": "things", **change}]
    if "indexes" in table:
        document["actions"].append(CREATE | {"at": "30s"})
    flows, exact = (run(document, each) for each in (False, True))
    offered = sum(each.offered for each in exact.tallies.values())
    assert flows.failed == pytest.approx(exact.failed, abs=0.05 * offered)
    assert flows.cost_usd["dynamodb"] == pytest.approx(exact.cost_usd["dynamodb"], rel=0.05)
    for counted, real in zip(flows.backfills, exact.backfills, strict=True):
        assert (counted.finished_s or 600) == pytest.approx(real.finished_s or 600, rel=0.05)
