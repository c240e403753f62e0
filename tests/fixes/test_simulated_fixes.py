"""A simulation's fixes, put into the scenario, do what they say."""

from pathlib import Path

import pytest

from tests.support.fixes import advised, all_fixes, by_action, patched, play_with_fixes
from tests.support.scenarios import play

EXAMPLES = Path(__file__).parents[2] / "examples"


def puts(table, rate, values=None, duration="10m", **more):
    load = {"table": "ttt", "operation": "put", "values": values or {"id": "unique"}, "rate": rate}
    tables = {"ttt": {"key": ["id"], **table}}
    return {"duration": duration, "tables": tables, "traffic": {"w": load}, **more}


def test_too_little_capacity_is_named_though_a_partitions_cap_is_met_first():
    (finding,) = play_with_fixes(puts({"read": 5, "write": 1000}, "3000/s")).findings
    assert "asked for up to 3,000 write units a second, and had 1,000" in finding.message
    assert (finding.fixes[0]["action"], finding.fixes[0]["write"]) == ("raise-capacity", 3600)


def test_a_demand_is_set_against_the_capacity_of_its_own_time():
    lowered = [{"at": "10m", "update": "ttt", "write": 10}]
    rate = {"0s": "900/s", "5m": "100/s"}
    document = puts({"read": 5, "write": 1000}, rate, duration="20m", actions=lowered)
    (finding,) = play_with_fixes(document).findings
    assert "up to 100 write units a second, and had 10." in finding.message
    assert finding.fixes[0]["write"] == 120


def test_a_short_rush_in_a_long_run_is_not_averaged_away():
    rate = {"0s": "1/s", "1h": "500/s", "61m": "1/s"}
    (finding,) = play_with_fixes(puts({"read": 5, "write": 10}, rate, duration="10d")).findings
    assert "up to 500 write units a second" in finding.message
    assert finding.fixes[0]["write"] == 600  # Less would live on burst, which is a near miss.


def test_batches_are_not_taken_for_peaks():
    document = puts({"read": 5, "write": 5}, "15/s", duration="1m", model={"burst.seconds": 0})
    document["traffic"]["w"]["operation"] = "batch-write"
    assert play_with_fixes(document, exact=True).findings[0].fixes[0]["write"] == 18


def test_sorted_input_is_told_to_shuffle():
    values = {"id": {"runs": 10000}, "s": "increasing"}
    (finding,) = play_with_fixes(puts({"key": ["id", "s"]}, "3000/s", values)).findings
    assert "sorted by id, so they go to one key at a time" in finding.message
    assert (finding.code, finding.fixes[0]["action"]) == ("sorted-input", "shuffle")


def test_an_index_is_given_the_capacity_for_traffic_that_goes_on():
    indexes = {"gsi": {"key": ["g"], "read": 5, "write": 50}}
    table, values = {"read": 5, "write": 500, "indexes": indexes}, {"id": "unique", "g": "unique"}
    document = puts(table, "200/s", values, "30m")
    short, behind = play_with_fixes(document).findings
    assert play(patched(document, short.fixes[0]["patch"])).findings == []
    assert behind.fixes[0]["patch"] == short.fixes[0]["patch"]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"items": 10000, "items_per_invocation": 100}, "ends the chain after 16"),
        ({"items": 100000}, "times out after 3s"),
        ({"items": 1000000, "items_per_invocation": 20000}, "times out after 3s"),
        ({"items": 100, "concurrency": 0}, "concurrency is 0"),
    ],
)
def test_a_function_that_loses_its_work_is_told_how_to_finish(members, cause):
    function = {"table": "ttt", "values": {"id": "unique"}, **members}
    document = {"duration": "10m", "tables": {"ttt": {"key": ["id"]}}, "functions": {"f": function}}
    finding = play_with_fixes(document).findings[0]
    assert (finding.code, cause in finding.message) == ("lost-work", True)
    assert (
        play(patched(document, finding.fixes[0]["patch"])).functions["f"]["accepted"]
        == members["items"]
    )


def test_auto_scalings_minimum_is_raised_with_its_maximum():
    rate = {
        "ramp": {"0s": "500/s", "30m": "500/s", "31m": "8000/s", "60m": "8000/s", "61m": "500/s"}
    }
    result = play_with_fixes(
        puts({"read": 5, "write": {"min": 750, "max": 5000}}, rate, None, "2h")
    )
    fix = all_fixes(result)[0]
    assert fix["patch"]["tables"]["ttt"]["write"] == {"min": fix["write"], "max": fix["write"]}
    assert 8000 <= fix["write"] <= 9600
    assert fix["extra_cost_usd"] == pytest.approx(
        fix["outcome"]["cost_usd"] - result.cost_usd["total"]
    )
    assert fix["effect"] == f"Nothing is lost, for ${fix['extra_cost_usd']:.2f} more"
    assert result.remedy["outcome"] == min(
        (f["outcome"] for f in all_fixes(result)), key=lambda o: o["cost_usd"]
    )


def test_a_fix_has_headroom_and_is_not_much_more_than_works():
    def document(times):
        rate = {"0s": f"{400 * times}/s", "1h": f"{2500 * times}/s", "62m": f"{400 * times}/s"}
        return puts({"read": 5, "write": 600}, rate, duration="3h")

    patch = by_action(play_with_fixes(document(1)))["raise-capacity"]["patch"]
    assert play(patched(document(1.15), patch)).totals["throttled"] == 0
    assert play(patched(document(1.6), patch)).totals["failed"] > 0


def test_on_demand_is_the_remedy_where_it_is_the_cheaper_cure():
    rate = {"0s": "10/s", "1d": "3000/s", "1d20s": "10/s"}
    result = play_with_fixes(puts({"read": 5, "write": 500}, rate, duration="3d"))
    assert result.remedy["patch"] == {"tables": {"ttt": {"read": None, "write": None}}}
    assert (result.remedy["outcome"]["failed"], result.remedy["extra_cost_usd"] < 0) == (0, True)


def test_nothing_lost_needs_no_remedy():
    assert play_with_fixes(puts({}, "10/s")).as_json()["remedy"] is None


def test_shards_hold_however_they_hash():
    indexes = {"by_status": {"key": ["status", "at"], "partitions": 8}}
    values = {"id": "unique", "status": {"uniform": 5}, "at": "increasing"}
    document = puts({"partitions": 8, "indexes": indexes}, "5000/s", values, "2m")
    result = play_with_fixes(document)
    assert list(by_action(result)) == [
        "shard-key"
    ]  # More partitions would part five keys only by luck.
    cured = patched(document, result.remedy["patch"])
    assert sum(bool(play(cured, seed=seed).totals["failed"]) for seed in range(40)) <= 2
    assert by_action(result)["shard-key"]["shards"] <= 12


def test_warm_throughput_is_not_offered_for_one_key():
    values = {"id": "constant", "s": "unique"}
    result = play_with_fixes(puts({"key": ["id", "s"], "partitions": 8}, "5000/s", values))
    assert list(by_action(result)) == ["shard-key"]
    assert result.remedy["outcome"]["failed"] == 0


def test_a_remedy_stays_within_the_quota_and_a_higher_one_is_a_fix():
    document = puts({"read": 5, "write": 100}, "900/s", model={"quota.table_units": 500})
    result = play_with_fixes(document)
    assert "model" not in result.remedy["patch"]
    assert 0 < result.remedy["outcome"]["failed"] < result.totals["failed"]
    assert by_action(result)["raise-quota"]["outcome"]["failed"] == 0


def test_an_index_is_deleted_only_if_nothing_gentler_will_do():
    def fixes(**model):
        indexes = {"gsi": {"key": ["g"], "read": 5, "write": 50}}
        table, values = (
            {"read": 5, "write": 500, "indexes": indexes},
            {"id": "unique", "g": "increasing"},
        )
        document = puts(table, "400/s", values, "20m", model=model)
        document["traffic"]["w"]["units"] = {"table": 1, "gsi": 4}
        return by_action(play_with_fixes(document))

    assert not fixes().keys() & {"delete-index", "restore"}
    assert (
        "Every entry of gsi is destroyed"
        in fixes(**{"quota.table_units": 600})["delete-index"]["effect"]
    )


def test_a_runaway_is_stopped_and_not_fed():
    result = advised(EXAMPLES / "invisible-process-today.yaml")
    assert list(result.remedy["patch"]) == ["functions"]
    assert (result.remedy["outcome"]["failed"], result.remedy["outcome"]["unwritten"]) == (0, 0)
    assert all(each.fixes for each in result.findings)
    assert {tuple(fix["patch"]) for fix in all_fixes(result)} == {("functions",)}


def test_a_runaways_backlog_needs_the_tables_reads_and_the_indexs_writes():
    scaled = {"min": 50, "max": 10000}
    table = {
        "key": ["id"],
        "read": scaled,
        "write": 3000,
        "indexes": {"gsi": {"key": ["g"], "read": 5, "write": scaled}},
    }
    job = {
        "table": "ttt",
        "values": {"id": "unique", "g": "constant"},
        "items": 100000,
        "items_per_invocation": 10000,
    }
    document = {
        "duration": "2h",
        "model": {"index.reads_base_table": True, "index.buffer_units": "unlimited"},
        "tables": {"ttt": table},
        "functions": {
            "job": job | {"invoke_next": "before-writes", "timeout": "6s", "retries": "js-v2"}
        },
        "actions": [{"at": "10m", "stop": "job"}],
    }
    before = play_with_fixes(document)
    fix = next(each for each in before.findings if each.code == "index-backlog").fixes[0]
    assert min(fix["table_read"], fix["write"]) >= 1000
    after = play(patched(document, fix["patch"]))
    assert after.functions["job"]["accepted"] == pytest.approx(
        before.functions["job"]["accepted"], rel=0.01
    )
    assert [each.end_us is None for each in after.episodes if each.kind == "behind"] == [False]


def with_index(**index):
    return {
        "read": 5,
        "write": 900,
        "indexes": {"gsi": {"key": ["g"], "read": 5, "write": 200, **index}},
    }


STATUSES = {"id": "unique", "g": {"weights": {"DONE": 9, "OPEN": 1}}}


@pytest.mark.parametrize(
    ("action", "table", "traffic"),
    [
        (
            "cache-reads",
            {},
            {"operation": "get", "values": {"id": {"zipf": 1000}}, "rate": "80000/s"},
        ),
        ("sparse-index", with_index(), {"values": STATUSES, "rate": "500/s"}),
        (
            "narrow-projection",
            with_index(),
            {"values": STATUSES, "rate": "150/s", "item_size": "4KB"},
        ),
        ("shrink-items", {"read": 5, "write": 300}, {"rate": "100/s", "item_size": "8KB"}),
        (
            "pace-load",
            {"read": 5, "write": 100},
            {"operation": "batch-write", "rate": "900/s", "until": "1m"},
        ),
    ],
)
def test_what_an_expert_would_say(action, table, traffic):
    document = puts(table, "0/s", duration="20m")
    document["traffic"]["w"] |= traffic
    result = play_with_fixes(document)
    fix = by_action(result)[action]
    after = play(patched(document, fix["patch"]))
    assert (after.totals, after.totals["failed"]) == (fix["outcome"], 0)
    remedied = play(patched(document, result.remedy["patch"]))
    assert remedied.traffic["w"]["offered"] == result.traffic["w"]["offered"]
    assert remedied.scenario.tables["ttt"].definition == result.scenario.tables["ttt"].definition


def test_the_remedy_covers_more_tables_than_have_fixes(monkeypatch):
    monkeypatch.setattr("thermodynamo.simulate.remedies._TABLE_REPLAYS", 1)
    names = [f"table{n}" for n in range(6)]
    load = {"operation": "put", "values": {"id": "unique"}, "rate": "100/s"}
    document = {
        "duration": "1m",
        "tables": {name: {"key": ["id"], "read": 1, "write": 1} for name in names},
        "traffic": {name: load | {"table": name} for name in names},
    }
    result = play_with_fixes(document)
    assert (len(all_fixes(result)), result.remedy["outcome"]["failed"]) == (4, 0)
    assert play(patched(document, result.remedy["patch"])).totals == result.remedy["outcome"]
