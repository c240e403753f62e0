"""Fixes and remedies of random scenarios that lose writes. `make sweep` tries a hundred."""

import os
from itertools import count
from random import Random

import pytest

from tests.support.fixes import all_fixes, patched, play_with_fixes
from tests.support.scenarios import play, random_scenario, read
from thermodynamo.forecast.run import forecast

SWEEPING = "SEEDS" in os.environ


def full_size_scenario(seed):
    """Up to three streams that together stay within AWS's default quotas."""
    random = Random(seed)
    pick, on_demand = random.choice, random.random() < 0.3

    def capacity():
        if on_demand:
            return pick([{}, {}, {"write": {"max_on_demand": 1500}}, {"partitions": 8}])
        scaled = {"min": pick([50, 500]), "max": pick([800, 20000])}
        return {"read": pick([50, 3000]), "write": pick([100, 1000, 5000, scaled, scaled])}

    def values(name):
        if name.endswith("sk"):
            return pick(["unique", "increasing", {"uniform": 50}])
        pools = [{"uniform": 5}, {"uniform": 10**6}, {"zipf": 1000}, {"weights": {"a": 8, "b": 2}}]
        return pick(["unique", "unique", "unique", "constant", {"runs": 10000}, *pools])

    table = {"key": pick([["pk"], ["pk", "sk"]]), **capacity()}
    if index_key := pick([None, ["ipk"], ["ipk", "isk"]]):
        index = {"key": index_key, "projection": pick(["all", "keys"]), **capacity()}
        table["indexes"] = {"by_other": index}

    def traffic():
        operation = pick(["put", "put", "put", "update", "batch-write", "get"])
        names = table["key"] + (index_key or []) * (operation != "get")
        low, high = (f"{random.randint(*between)}/s" for between in ((10, 300), (600, 2500)))
        rush = {"0s": low, "20m": high, pick(["21m", "30m"]): low}
        return {
            "table": "things",
            "operation": operation,
            "item_size": pick(["300B", "1KB", "2KB"]),
            "values": {name: values(name) for name in names},
            "rate": pick([high, rush, rush, {"ramp": {"0s": low, "30m": high}}]),
            "retries": pick(["none", "boto3", "js-v2", "js-v3", "java"]),
        }

    document = {
        "duration": pick(["40m", "1h"]),
        "model": {"burst.seconds": pick([0, 300, 300])},
        "tables": {"things": table},
        "traffic": {f"load{n}": traffic() for n in range(pick([1, 1, 2]))},
    }
    if not on_demand and random.random() < 0.2:
        document["actions"] = [{"at": "10m", "update": "things", "write": pick([50, 2000])}]
    return document


def losing_writes(make, seed):
    for attempt in count():
        document = make(1000 * seed + attempt)
        result = forecast(read(document))
        writes = [
            n
            for n, each in document["traffic"].items()
            if each["operation"] not in ("get", "query")
        ]
        if any(result.traffic[each]["failed"] for each in writes):
            return document
    raise AssertionError


def remedied(document, seed):
    """Checks each fix, and returns the document with its remedy."""
    result = play_with_fixes(document, seed=seed)
    assert all_fixes(result)
    outcomes = {}
    for fix in [result.remedy, *all_fixes(result)]:
        if (patch := repr(fix["patch"])) not in outcomes:
            outcomes[patch] = play(patched(document, fix["patch"]), seed=seed)
        assert outcomes[patch].totals == fix["outcome"], fix
        assert fix["outcome"]["failed"] <= result.totals["failed"], fix
    again = outcomes[repr(result.remedy["patch"])]
    assert (again.totals["failed"], again.totals.get("unwritten", 0)) == (0, 0), result.remedy
    for name, before in result.traffic.items():
        was, now = (each.scenario.traffic[name] for each in (result, again))
        gathered = 1  # A read of a key that the remedy shards asks every shard.
        if was.operation in ("get", "query") and was.rate != now.rate:
            gathered = max(getattr(each, "shards", 1) for each in now.values.values())
        offered = again.traffic[name]["offered"] / gathered
        assert offered == pytest.approx(before["offered"], abs=25)
    assert again.scenario.tables["things"].definition == result.scenario.tables["things"].definition
    return patched(document, result.remedy["patch"])


@pytest.mark.parametrize("seed", range(100 if SWEEPING else 2))
def test_every_fix_gives_its_outcome_and_the_remedy_loses_nothing(seed):
    remedied(losing_writes(full_size_scenario, seed), seed)


@pytest.mark.parametrize("seed", range(20 if SWEEPING else 1))
def test_the_engine_confirms_the_remedy_of_a_small_scenario(seed):
    exact = play(remedied(losing_writes(random_scenario, seed), seed), exact=True, seed=seed)
    offered = sum(each["offered"] for each in exact.traffic.values())
    assert exact.totals["failed"] <= 0.005 * offered  # Chance alone can overfill one second.
