"""The flow model against the real engine, on the same scenarios."""

import os

import pytest

from tests.support.scenarios import play, random_scenario

SEEDS = range(int(os.environ.get("SEEDS", "12")))


def partitions(result):
    table = result.tables["things"]
    return [len(each["partitions"]) for each in (table, *table["indexes"].values())]


@pytest.mark.parametrize("seed", SEEDS)
def test_flow_and_exact_agree(seed):
    document = random_scenario(seed)
    flow, exact = play(document), play(document, exact=True)
    sources = {**flow.traffic, **flow.functions}
    truths = {**exact.traffic, **exact.functions}
    offered = sum(each["offered"] for each in truths.values())
    for count in ("accepted", "failed"):
        errors = [abs(sources[n].get(count, 0) - truths[n].get(count, 0)) for n in truths]
        assert sum(errors) <= 0.05 * offered, (count, sources, truths)
    assert partitions(flow) == pytest.approx(partitions(exact), abs=1)


@pytest.mark.parametrize("exact", [False, True])
def test_a_seed_repeats(exact):
    document = {**random_scenario(0), "duration": "5m"}
    first, again = (play(document, exact=exact, seed=7).as_json() for _ in range(2))
    assert first == again
