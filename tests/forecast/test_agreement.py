"""Flows against the real engine, on the same scenarios. `make sweep` tries many more."""

import os

import pytest

from tests.support.scenarios import lagging_scenario, play, random_scenario

SEEDS = range(int(os.environ.get("SEEDS", "8")))


def partitions(result):
    table = result.tables["things"]
    return [len(each["partitions"]) for each in (table, *table["indexes"].values())]


def worst_lag_s(result):
    return max((each.worst_lag_us for each in result.episodes), default=0) / 1e6


def seconds_in(result, kind):
    episodes = (each for each in result.episodes if each.kind == kind)
    return sum((each.end_us or result.played_us) - each.start_us for each in episodes) / 1e6


def codes(result):
    return {each.code for each in result.findings if each.severity == "error"}


@pytest.mark.parametrize("make", [random_scenario, lagging_scenario])
@pytest.mark.parametrize("seed", SEEDS)
def test_flow_and_exact_agree(seed, make):
    document = make(seed)
    flow, exact = play(document), play(document, exact=True)
    sources = {**flow.traffic, **flow.functions}
    truths = {**exact.traffic, **exact.functions}
    offered = sum(each["offered"] for each in truths.values())
    for count in ("accepted", "failed"):
        errors = [abs(sources[n].get(count, 0) - truths[n].get(count, 0)) for n in truths]
        assert sum(errors) <= 0.05 * offered, (count, sources, truths)
    assert partitions(flow) == pytest.approx(partitions(exact), abs=1)
    assert worst_lag_s(flow) == pytest.approx(worst_lag_s(exact), rel=0.05, abs=3)
    assert flow.cost_usd["dynamodb"] == pytest.approx(exact.cost_usd["dynamodb"], rel=0.05)
    for kind in ("failing", "behind"):  # Chance can add a short episode, or join two.
        assert seconds_in(flow, kind) == pytest.approx(seconds_in(exact, kind), rel=0.05, abs=45)
    assert codes(flow) == codes(exact)


@pytest.mark.parametrize("exact", [False, True])
def test_a_seed_repeats(exact):
    document = {**random_scenario(0), "duration": "5m"}
    first, again = (play(document, exact=exact, seed=7).as_json() for _ in range(2))
    assert first == again
