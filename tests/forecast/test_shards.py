"""Keys that a scenario shards."""

import pytest

from tests.support.scenarios import read
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast


def scenario(values, rate="30/s"):
    load = {"table": "things", "operation": "put", "values": {"pk": values}, "rate": rate}
    return read(
        {
            "duration": "20s",
            "model": {"limits.scale": 0.01},
            "tables": {"things": {"key": ["pk"]}},
            "traffic": {"load": load},
        }
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("values", [{"uniform": 2}, {"weights": {"a": 1, "b": 1}}])
def test_each_value_has_its_shards(values, exact):
    outcome = forecast(scenario({**values, "shards": 4}, "9/s"), exact=exact)
    assert outcome.models["things"].base.items == 8


@pytest.mark.parametrize("values", [{"uniform": 1}, {"runs": 1000}])
def test_the_seed_moves_the_shards_alike_in_flows_and_in_the_engine(values):
    sharded = scenario({**values, "shards": 3})
    flow, exact = (
        [forecast(sharded, seed=seed, exact=exact).tallies["load"].accepted for seed in range(4)]
        for exact in (False, True)
    )
    assert max(flow) > 1.2 * min(flow)
    assert flow == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("values", [{"uniform": 1}, {"zipf": 9}, {"weights": {"a": 1}}])
def test_shards_are_written_back(values):
    sharded = scenario({**values, "shards": 8})
    assert read(scenario_document(sharded)).traffic["load"].values == sharded.traffic["load"].values
