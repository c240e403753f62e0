"""A forecast from a running engine's model says what that engine then does.

`make sweep` tries many more seeds.
"""

import os
from random import Random

import pytest

from tests.support.engine import Engine
from tests.support.load import play, put
from tests.support.requests import index, table
from tests.support.scaling import scale
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload.observed import observed_keys
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Scenario, Traffic

SEEDS = range(int(os.environ.get("SEEDS", "3")))
SETTINGS = {"limits.scale": 0.01, "control.delays": "real"}  # A partition takes 10 writes a second.


class Trial:
    """Steady writes to one table, with a forecast made part of the way through."""

    def __init__(self, seed, request, rate, attributes, settings=()):
        self.random, self.rate, self._attributes = Random(seed), rate, attributes
        self.engine = Engine(SETTINGS | dict(settings))
        self.engine.call("CreateTable", **request)
        self.engine.advance(20 + self.random.randrange(60))
        (self.table,) = self.engine.db.catalog.tables.values()

    def play(self, seconds):
        """Returns the writes that passed, a second."""

        def attempt(n):
            return put(self.engine, **self._attributes(n, str(self.random.random())))

        return play(self.engine, seconds, self.rate, attempt, step=0.25)

    def forecast(self, seconds):
        model, now_us = self.table.model, self.engine.now_us
        observed = {
            each.index_name: observed_keys(
                each, "write", {p: p.lanes["write"].demand.average(now_us) for p in each.partitions}
            )
            for each in model.resources()
        }
        writes = Traffic(
            name="w",
            table="orders",
            operation="put",
            item_bytes=50,
            values={},
            rate=Rate.steps([(0, self.rate)]),
            units=dict.fromkeys(observed, 1),
            observed=observed,
        )
        scenario = Scenario(
            name="live",
            start_us=now_us,
            duration_us=seconds * 10**6,
            settings=model.base.settings,
            tables={"orders": self.table.description()},
            traffic={"w": writes},
        )
        return forecast(scenario, models={"orders": model})

    def check(self, warm_s, seconds):
        """Returns the kinds of event that were foreseen, and then came."""
        self.play(warm_s + self.random.randrange(20))
        start_us, before = self.engine.now_us, self.engine.state()
        foreseen = self.forecast(seconds)
        assert self.engine.state() == before
        passed = self.play(seconds - 30) * (seconds - 30) + (at_last := self.play(30)) * 30
        assert foreseen.tallies["w"].accepted == pytest.approx(passed, rel=0.05)
        # A backlog holds whole entries, which shows in a short last step at so low a rate.
        assert foreseen.last_rates["w"].accepted == pytest.approx(at_last, rel=0.05, abs=0.25)
        said, did = (
            [(each.kind, (each.time_us - start_us) / 1e6) for each in model.outbox.events]
            for model in (foreseen.models["orders"], self.table.model)
        )
        assert said == [(kind, pytest.approx(at, rel=0.05, abs=1)) for kind, at in did]
        self.states = foreseen.tables["orders"], self.engine.state()
        return [kind for kind, at in did if at > 0]


@pytest.mark.parametrize("seed", SEEDS)
def test_auto_scaling_climbs_as_foreseen(seed):
    rate = 5 + seed % 4
    trial = Trial(
        seed, table("id", (5, 1)), rate, lambda n, text: {"id": text}, {"burst.seconds": 60}
    )
    scale(trial.engine, 1, 100)
    assert trial.check(15 + 40 * (seed % 4), 1200).count("scaling") >= 2
    said, did = (each["write"]["capacity"] for each in trial.states)
    assert said == pytest.approx(did, abs=1)


KEYS = {
    "many keys": (lambda n, text: {"id": text, "at": "a"}, "split"),
    "random sort keys": (lambda n, text: {"id": "a", "at": text}, "split"),
    "rising sort keys": (lambda n, text: {"id": "a", "at": f"{n:09}"}, "split-refused"),
    "one item": (lambda n, text: {"id": "a", "at": "a", "text": text}, "split-refused"),
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_hot_partition_splits_or_stays_whole_as_foreseen(seed, keys):
    attributes, kind = KEYS[keys]
    trial = Trial(seed, table("id at", (5, 1000)), 12, attributes, {"split.after": 120})
    assert trial.check(20, 240) == [kind]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_index_fills_its_buffer_as_foreseen(seed):
    request = table("id", (5, 100), gsi=[index("by_group", "group", (5, 2 + seed % 3))])
    settings = {"burst.seconds": 10, "index.buffer_units": 700}
    trial = Trial(seed, request, 8, lambda n, text: {"id": text, "group": text}, settings)
    assert trial.check(30, 400) == ["back-pressure-on"]
    said, did = (each["indexes"]["by_group"]["backlog"] for each in trial.states)
    for name in ("units", "lag_seconds", "eta_seconds", "pushing_back"):
        assert said[name] == pytest.approx(did[name], rel=0.05)
