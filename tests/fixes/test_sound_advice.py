"""A fix counts all that it costs, has no needless part, and leaves no near miss."""

import os
import signal

import pytest

from tests.fixes.test_simulated_fixes import puts
from tests.support.fixes import by_action, patched, play_with_fixes
from tests.support.scenarios import play
from thermodynamo.errors import ThermodynamoError
from thermodynamo.fixes.search.wording import priced
from thermodynamo.simulate.report.remedy import advice
from thermodynamo.simulate.report.usage import usages
from thermodynamo.simulate.workers import ProcessPool


def test_a_sharded_keys_queries_ask_every_shard():
    values = {"id": "unique", "status": "constant", "at": "increasing"}
    document = puts({"indexes": {"gsi": {"key": ["status", "at"]}}}, "5000/s", values)
    poll = {"table": "ttt", "index": "gsi", "operation": "query", "rate": "20/s"}
    document["traffic"]["poll"] = poll | {"values": {"status": "constant"}}
    fix = by_action(play_with_fixes(document))["shard-key"]
    assert fix["shards"] <= 20
    after = play(patched(document, fix["patch"]))
    assert after.traffic["poll"]["accepted"] == 20 * 600 * fix["shards"]


@pytest.mark.parametrize(("operation", "key"), [("query", ["id", "s"]), ("get", ["id"])])
def test_a_hot_read_is_not_sharded(operation, key):
    document = puts({"key": key}, "6000/s", {"id": "constant"})
    document["traffic"]["w"] |= {"operation": operation, "consistent": True}
    assert by_action(play_with_fixes(document)).keys() == {"read-eventually", "cache-reads"}


def test_a_cache_is_put_first_where_no_remedy_helps():
    document = puts({}, "20000/s", {"id": "constant"})
    document["traffic"]["w"]["operation"] = "get"
    result = play_with_fixes(document)
    assert result.remedy["patch"] == {}
    assert advice(result, document).changes == ["Cache what w reads for 1s."]


def test_partitions_come_before_new_keys():
    document = puts({}, "3000/s", {"id": {"zipf": 100}})
    document["traffic"]["w"] |= {"operation": "get", "item_size": "48KB"}
    remedy = play_with_fixes(document).remedy
    assert (list(remedy["patch"]), remedy["outcome"]["failed"]) == (["tables"], 0)


def with_load(document, items):
    load = {"table": "ttt", "operation": "batch-write", "values": {"id": "unique"}, "from": "1m"}
    document["traffic"]["load"] = load | {"items": items, "workers": 16}
    return document


def test_nothing_is_sized_for_a_loads_unthrottled_rate():
    document = with_load(puts({"read": 5, "write": 100}, "50/s"), 100_000)
    document["traffic"]["w"]["retries"] = "boto3"
    result = play_with_fixes(document)
    assert result.totals["failed"] > 0 == result.remedy["outcome"]["failed"]
    assert result.remedy["outcome"]["cost_usd"] < 1
    assert play(patched(document, result.remedy["patch"])).traffic["load"]["accepted"] == 100_000


def test_a_load_is_paced_to_what_other_traffic_leaves():
    document = with_load(puts({"read": 5, "write": 1000}, "500/s"), 100_000)
    fix = by_action(play_with_fixes(document))["pace-load"]
    assert fix["patch"] == {"traffic": {"load": {"rate": "330/s"}}}
    assert (fix["outcome"]["throttled"], fix["extra_cost_usd"]) == (0, 0)


def test_live_traffic_is_not_paced_and_its_remedy_is_no_near_miss():
    rate = {"0s": "50/s", "5m": "600/s", "8m": "0/s"}
    document = puts({"read": 5, "write": 100}, rate, duration="20m")
    result = play_with_fixes(document)
    assert "pace-load" not in by_action(result)
    (usage,) = usages(play(patched(document, result.remedy["patch"])))
    assert usage.condition == "fine"


def test_only_the_scheduled_action_in_force_is_raised():
    scheduled = {
        "open": {"schedule": "cron(45 7 ? * * *)", "min": 100},
        "shut": {"schedule": "cron(0 9 ? * * *)", "min": 10},
    }
    table = {"read": 5, "write": {"min": 10, "max": 900, "scheduled": scheduled}}
    rate = {"0s": "5/s", "1h": "600/s", "80m": "5/s"}
    document = puts(table, rate, duration="3h", start="2026-11-09T07:00:00Z")
    fix = by_action(play_with_fixes(document))["raise-capacity"]
    write = patched(document, fix["patch"])["tables"]["ttt"]["write"]
    assert [each["min"] for each in (write, *write["scheduled"].values())] == [10, 720, 10]
    assert fix["outcome"]["failed"] == 0


def test_a_dated_scenarios_schedule_is_given_in_dates():
    rate = {"0s": "5/s", "1h": "600/s", "80m": "5/s"}
    document = puts({"read": 5, "write": 10}, rate, duration="3h", start="2026-11-09T07:00:00Z")
    (change,) = by_action(play_with_fixes(document))["schedule-capacity"]["changes"]
    assert change.endswith("from Mon 9 Nov 07:45 UTC until Mon 9 Nov 08:25 UTC")


def test_a_saving_of_under_a_cent_is_not_the_same_cost():
    assert priced("Fine", 0.0019 - 0.0033) == "Fine, for $0.0014 less"


def die(_):
    os.kill(os.getpid(), signal.SIGTERM)


def test_a_killed_worker_is_an_error():
    with ProcessPool(die, 2) as workers, pytest.raises(ThermodynamoError, match="was killed"):
        list(workers.results([1, 2]))
