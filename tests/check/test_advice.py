"""check's fixes, applied to the scenario that it writes, and read rates for indexes."""

import pytest

from tests.support.designs import assessed, checked, day, one_of, rows, timestamp, unique, verdicts
from tests.support.requests import index, table
from thermodynamo.check.emitting import save_scenario
from thermodynamo.check.report import report
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.fixes.search.replay import replay

BY_STATUS = table("id", gsi=[index("by_status", "status created")])
LOCAL = table("pk sk", lsi=[index("near", "pk other", projection="KEYS_ONLY")])
NEW = {"id": unique, "status": "NEW", "created": timestamp}


def mostly_done(n, random):
    return "DONE" if n % 10 else f"open-{n % 7}"


def advised(assessments, path):
    """The first finding's fixes, each of which `simulate` has confirmed, and the scenario's file."""
    save_scenario(path, assessments)
    file, _ = ScenarioFile.open(path)
    fixes = {each["action"]: each for each in report(assessments)["findings"][0]["fixes"]}
    for each in fixes.values():
        assert replay(file.read(each["patch"]), 0).totals() == pytest.approx(each["outcome"], 1e-3)
    return fixes, file


@pytest.mark.parametrize(
    ("request_", "attributes", "rates", "actions"),
    [
        (BY_STATUS, NEW | {"status": mostly_done}, {"write": 2000}, ["shard-key", "sparse-index"]),
        (table("pk sk"), {"pk": day, "sk": unique}, {"write": 2000}, ["shard-key"]),
        (table(), {"id": "settings"}, {"write": 1, "read": 12_000}, ["cache-reads"]),
        (
            table("id", (5, 3000), gsi=[index("by_status", "status created", (5, 50))]),
            NEW,
            {},
            ["shard-key"],
        ),
        (
            table("id", (5, 100)),
            {"id": unique, "body": "x" * 4000},
            {"write": 50},
            ["raise-capacity", "switch-to-on-demand", "shrink-items"],
        ),
    ],
)
def test_each_fix_loses_nothing_when_simulated(request_, attributes, rates, actions, tmp_path):
    it = assessed(request_, rows(400, **attributes), **rates)
    fixes, _ = advised([it], tmp_path / "next.yaml")
    assert {name: each["outcome"]["failed"] for name, each in fixes.items()} == dict.fromkeys(
        actions, 0
    )


def test_global_indexes_are_offered_only_where_a_split_then_helps(tmp_path):
    def actions(sort):
        items = rows(200, pk="all", sk=sort, other=sort)
        return list(advised([assessed(LOCAL, items, write=1500)], tmp_path / "next.yaml")[0])

    assert actions(unique) == ["shard-key", "use-global-index"]
    assert actions(timestamp)[0] == "shard-key"


def test_an_outcome_counts_the_other_tables_too(tmp_path):
    both = [assessed(table("id", (5, 5), name=name), write=20) for name in ("orders", "users")]
    fixes, _ = advised(both, tmp_path / "next.yaml")
    assert fixes["raise-capacity"]["outcome"]["failed"] == pytest.approx(15 * 7100, rel=0.01)


def test_the_shards_hold_however_they_hash(tmp_path):
    it = assessed(BY_STATUS, rows(100, **NEW), write=5000)
    fixes, file = advised([it], tmp_path / "next.yaml")
    mended = file.read(fixes["shard-key"]["patch"] | {"duration": "10m"})
    assert sum(replay(mended, seed).totals()["failed"] > 0 for seed in range(20)) <= 1


@pytest.mark.parametrize(("status", "rate"), [("NEW", 500), (one_of(20), 3000)])
def test_a_design_that_meets_its_rate_gets_no_advice(status, rate):
    _, findings = checked(BY_STATUS, rows(**NEW | {"status": status}), write=rate, fixes=True)
    assert [each["fixes"] for each in findings] == [[]] * (status == "NEW")


def test_warm_throughput_is_not_promised_to_help_one_key():
    _, (finding,) = checked(table("pk sk"), rows(99, pk="all", sk=unique), write=5000, fixes=True)
    assert [each["action"] for each in finding["fixes"]] == ["shard-key"]


def test_keys_that_just_fill_their_partitions_are_pointed_out():
    _, (finding,) = checked(BY_STATUS, rows(**NEW | {"status": one_of(3)}), write=3000, fixes=True)
    assert (finding["severity"], finding["fixes"]) == ("note", [])
    assert "still throttled" in finding["message"]


def test_reads_of_an_index_meet_its_own_capacity(tmp_path):
    request = table("id", (5, 5), gsi=[index("by_shop", "shop", (100, 5))])
    assert checked(request, write=1, index_reads={"by_shop": 200})[1] == []
    it = assessed(request, write=1, index_reads={"by_shop": 400})
    result = report([it], fixes=False)
    (finding,) = result["findings"]
    assert (finding["code"], finding["access"]) == ("index-capacity", "read")
    cost = result["tables"]["orders"]["indexes"]["by_shop"]["monthly_cost_usd"]
    assert cost["provisioned"] == round((200 * 0.00013 + 0.00065) * 730, 2)
    fix = advised([it], tmp_path / "next.yaml")[0]["raise-capacity"]
    assert (fix["read"], fix["outcome"]["failed"]) == (240, 0)


def test_reads_of_an_index_meet_its_hot_key():
    request = table("id", gsi=[index("by_status", "status")])
    _, findings = checked(request, rows(99, **NEW), write=1, index_reads={"by_status": 10_000})
    assert verdicts(findings)[0] == ("index-hot-key", "error")
    assert findings[0]["access"] == "read"


def test_reads_of_a_local_index_share_the_tables_capacity(tmp_path):
    request = table("pk sk", (100, 50), lsi=[index("near", "pk other")])
    assert verdicts(checked(request, read=100, index_reads={"near": 100})[1]) == []
    it = assessed(request, read=100, index_reads={"near": 300})
    fix = advised([it], tmp_path / "next.yaml")[0]["raise-capacity"]
    assert (fix["read"], fix["outcome"]["failed"]) == (240, 0)
