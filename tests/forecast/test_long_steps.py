"""Steps that cover many minutes of a changing rate give what a step for each minute does."""

import os
from itertools import pairwise
from math import cos, tau
from random import Random

import pytest

from tests.support.scenarios import read
from thermodynamo.capacity.splits import Splitter
from thermodynamo.forecast.flows.table import FlowTable
from thermodynamo.forecast.run import forecast

MINUTES = 180
SPLITS = ("split", "isolation", "split-refused")
SCALED = {"min": 50, "max": 3000}
SHAPES = {
    "on-demand": ({}, {}, {"uniform": 1000}),
    "scaled": ({"read": SCALED, "write": SCALED}, {"read": 5, "write": SCALED}, {"zipf": 300}),
    "short": ({"read": 5000, "write": 1000}, {"read": 5, "write": 3000}, {"uniform": 1000}),
    "hot-index": ({}, {}, {"weights": {"PENDING": 1}}),
}


def wavering(random, peak):
    wave = (0.7 - 0.3 * cos(minute / MINUTES * tau) for minute in range(MINUTES))
    return {f"{n}m": f"{peak * w * random.uniform(0.96, 1.04):.1f}/s" for n, w in enumerate(wave)}


def shop(shape, seed):
    table, index, status = SHAPES[shape]
    random, key = Random(seed), {"id": {"uniform": 10**9}}
    values = {"id": "unique", "status": status, "at": "increasing"}
    traffic = {
        "put": {"operation": "put", "values": values, "rate": wavering(random, 1400)},
        "get": {"operation": "get", "values": key, "rate": wavering(random, 3000)},
    }
    indexes = {"by_status": {"key": ["status", "at"], **index}}
    return {
        "duration": f"{MINUTES}m",
        "tables": {"ttt": {"key": ["id"], **table, "indexes": indexes}},
        "traffic": {name: {"table": "ttt", **each} for name, each in traffic.items()},
    }


def failing(outcome):
    found = [each for each in outcome.episodes if each.kind == "failing"]
    return [n / 1e6 for each in found for n in (each.start_us, each.end_us or outcome.played_us)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "8")) // 8))
def test_they_give_what_a_step_for_each_minute_does(shape, seed, monkeypatch):
    scenario, spans, step = read(shop(shape, seed)), [], FlowTable.step
    monkeypatch.setattr(FlowTable, "step", lambda me, span: (spans.append(span), step(me, span)))
    long = forecast(scenario, timeline=True)
    assert sum(end - start for start, end in spans if end - start > 60e6) > MINUTES * 60e6 / 5
    monkeypatch.setattr("thermodynamo.forecast.flows.long_steps._MANY_POINTS", 10**9)
    short = forecast(scenario, timeline=True)

    assert long.traffic["put"] == pytest.approx(short.traffic["put"], rel=0.005)
    assert long.cost_usd == pytest.approx(short.cost_usd, rel=0.005)
    assert failing(long) == pytest.approx(failing(short), abs=3)
    assert [e.kind for e in long.events] == [e.kind for e in short.events]
    for path in ("traffic/put/offered", "traffic/put/accepted", "tables/ttt/read/consumed"):
        ours, theirs = ([b - a for a, b in pairwise(o.series[path][::6])] for o in (long, short))
        assert ours == pytest.approx(theirs, rel=0.01)
    for path, margin in short.peaks.margins.items():
        assert long.peaks.margins[path].demand == pytest.approx(margin.demand, rel=0.001)
        for name in ("demand", "consumed"):
            most = short.peaks.traces[path].peak(name)[0]
            assert long.peaks.traces[path].peak(name)[0] == pytest.approx(most, rel=0.01)
    for ours, theirs in zip(long.evidence["ttt"], short.evidence["ttt"], strict=True):
        for access, load in theirs.loads.items():
            assert ours.loads[access].peak.units_per_s == pytest.approx(load.peak.units_per_s)


def crowded(peak, seed):
    """Reads of one item that waver around its partition's cap, on a table with capacity to spare."""
    rate, values = wavering(Random(seed), peak), {"id": "constant"}
    reads = {"table": "ttt", "operation": "get", "values": values, "rate": rate, "retries": "js-v3"}
    return read(
        {
            "duration": f"{MINUTES}m",
            "tables": {"ttt": {"key": ["id"], "read": 12000, "write": 5}},
            "traffic": {"get": reads},
        }
    )


def counted(scenario, monkeypatch):
    spans, step = [], FlowTable.step
    with monkeypatch.context() as patch:
        patch.setattr(FlowTable, "step", lambda me, span: (spans.append(span), step(me, span)))
        return forecast(scenario), len(spans)


def test_reviews_that_are_taken_after_a_step_decide_at_the_same_moment(monkeypatch):
    scenario = crowded(11500, 0)
    late, steps = counted(scenario, monkeypatch)
    monkeypatch.setattr(Splitter, "lead_us", lambda *_: 0)
    in_turn, more_steps = counted(scenario, monkeypatch)
    ours, theirs = ([e for e in o.events if e.kind in SPLITS] for o in (late, in_turn))
    assert ours == theirs != []
    assert steps < more_steps * 0.8


def test_throttling_that_comes_and_goes_by_the_minute_is_foreseen(monkeypatch):
    scenario = crowded(12300, 1)
    foreseen, steps = counted(scenario, monkeypatch)
    monkeypatch.setattr("thermodynamo.forecast.flows.long_steps._MANY_POINTS", 10**9)
    measured, more_steps = counted(scenario, monkeypatch)
    assert measured.traffic["get"]["failed"] > 10_000
    for count in ("accepted", "failed"):
        expected = measured.traffic["get"][count]
        assert foreseen.traffic["get"][count] == pytest.approx(expected, rel=0.03)
    began = [each.episodes[0].start_us / 1e6 for each in (foreseen, measured)]
    assert began[0] == pytest.approx(began[1], abs=1)
    assert steps < more_steps / 2
