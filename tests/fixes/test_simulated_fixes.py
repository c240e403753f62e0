"""A simulation's first fix, put into the scenario, does what it says."""

from copy import deepcopy
from math import ceil
from random import Random

import pytest

from tests.support.scenarios import play, series_at


def puts(table, rate, values=None, duration="10m", **more):
    load = {"table": "ttt", "operation": "put", "values": values or {"id": "unique"}, "rate": rate}
    tables = {"ttt": {"key": ["id"], **table}}
    return {"duration": duration, "tables": tables, "traffic": {"w": load}, **more}


def applied(document, finding):
    document, fix = deepcopy(document), finding.fixes[0]
    spec = document["tables"]["ttt"]
    spec = spec["indexes"][finding.index] if finding.index else spec
    values, attribute = document["traffic"]["w"]["values"], spec["key"][0]
    if "write" in fix and fix["action"] != "pre-warm":
        spec["write"] = fix["write"]
    if "partitions" in fix:
        spec["partitions"] = fix["partitions"]
    if fix["action"] == "shard-key":
        values[attribute] = {"uniform": fix["shards"]}
    if fix["action"] == "shuffle":
        values[attribute] = "unique"
    return document


def random_trouble(seed):
    pick = Random(seed).choice
    write = pick([None, 100, 1000, 5000, {"min": 100, "max": 20000}, {"min": 100, "max": 500}])
    keys = ["unique", "unique", "constant", {"uniform": 8}, {"uniform": 30}, {"runs": 10000}]
    table = {"read": 5, "write": write} if write else {}
    return puts(table, f"{pick([700, 2500, 3000, 7000])}/s", {"id": pick(keys)})


@pytest.mark.parametrize("seed", range(20))
def test_the_first_fix_takes_what_it_says(seed):
    document = random_trouble(seed)
    result = play(document)
    if not result.traffic["w"]["failed"]:
        assert [each for each in result.findings if each.severity == "error"] == []
        return
    fix, cured = result.findings[0].fixes[0], applied(document, result.findings[0])
    result = play({**cured, "duration": "1h"})
    asked = result.traffic["w"]["offered"] / 3600

    def taken(from_s, to_s):
        before, after = (series_at(result, "traffic/w/accepted", at) for at in (from_s, to_s))
        return (after - before) / (to_s - from_s)

    from_s = ceil(fix["seconds"] / 2) * 2  # The timeline has a sample every other second.
    assert taken(from_s, from_s + 300) == pytest.approx(fix["per_second"], rel=0.02)
    if from_s and fix["action"] != "shard-key":  # Chance decides where a split parts shards.
        assert taken(from_s - 60, from_s - 2) < 0.99 * fix["per_second"]
    assert taken(3000, 3600) == pytest.approx(asked, rel=0.02)


def test_too_little_capacity_is_named_though_a_partitions_cap_is_met_first():
    (finding,) = play(puts({"read": 5, "write": 1000}, "3000/s")).findings
    assert "asked for up to 3,000 write units a second, and had 1,000" in finding.message
    assert (finding.fixes[0]["action"], finding.fixes[0]["write"]) == ("raise-capacity", 3000)


def test_a_demand_is_set_against_the_capacity_of_its_own_time():
    lowered = [{"at": "10m", "update": "ttt", "write": 10}]
    rate = {"0s": "900/s", "5m": "100/s"}
    document = puts({"read": 5, "write": 1000}, rate, duration="20m", actions=lowered)
    (finding,) = play(document).findings
    assert "up to 100 write units a second, and had 10." in finding.message
    assert finding.fixes[0]["write"] == 100


def test_a_short_rush_in_a_long_run_is_not_averaged_away():
    rate = {"0s": "1/s", "1h": "500/s", "61m": "1/s"}
    (finding,) = play(puts({"read": 5, "write": 10}, rate, duration="10d")).findings
    assert finding.fixes[0]["write"] == 500


def test_batches_are_not_taken_for_peaks():
    document = puts({"read": 5, "write": 5}, "15/s", duration="1m", model={"burst.seconds": 0})
    document["traffic"]["w"]["operation"] = "batch-write"
    assert play(document, exact=True).findings[0].fixes[0]["write"] == 15


def test_sorted_input_is_told_to_shuffle():
    values = {"id": {"runs": 10000}, "s": "increasing"}
    (finding,) = play(puts({"key": ["id", "s"]}, "3000/s", values)).findings
    assert "sorted by id, so they go to one key at a time" in finding.message
    assert (finding.code, finding.fixes[0]["action"]) == ("sorted-input", "shuffle")


def test_an_index_is_given_the_capacity_for_traffic_that_goes_on():
    indexes = {"gsi": {"key": ["g"], "read": 5, "write": 50}}
    table, values = {"read": 5, "write": 500, "indexes": indexes}, {"id": "unique", "g": "unique"}
    document = puts(table, "200/s", values, "30m")
    short, behind = play(document).findings
    assert play(applied(document, short)).findings == []
    assert behind.fixes[0]["effect"].endswith("with no more writes")


def test_a_backlog_needs_the_writes_that_auto_scaling_would_take_away_and_its_tables_reads():
    scaled = {"min": 50, "max": 10000}
    indexes = {"gsi": {"key": ["g"], "read": 5, "write": scaled}}
    model = {"index.reads_base_table": True, "index.buffer_units": "unlimited"}
    table, rate = (
        {"read": scaled, "write": 3000, "indexes": indexes},
        {"0s": "3000/s", "20m": "0/s"},
    )
    document = puts(table, rate, {"id": "unique", "g": "constant"}, "21m", model=model)
    fix = next(each for each in play(document).findings if each.code == "index-backlog").fixes[0]
    document["duration"] = "2h"
    document["actions"] = [
        {"at": "20m", "update": "ttt", "read": scaled | {"min": fix["table_read"]}},
        {"at": "20m", "update": "ttt/gsi", "write": scaled | {"min": fix["write"]}},
    ]
    (behind,) = (each for each in play(document).episodes if each.kind == "behind")
    assert behind.end_us / 1e6 - 1200 == pytest.approx(fix["seconds"], rel=0.05)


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
    finding = play(document).findings[0]
    assert (finding.code, cause in finding.message) == ("lost-work", True)
    function |= {k: v for k, v in finding.fixes[0].items() if k not in ("action", "effect")}
    assert play(document).functions["f"]["accepted"] == members["items"]
