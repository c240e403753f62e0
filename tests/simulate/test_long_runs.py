"""Long steps change no result, and a run's partitions are limited."""

import pytest

from tests.support.scenarios import play
from thermodynamo.errors import ThermodynamoError
from thermodynamo.forecast.flows.steadiness import Steadiness
from thermodynamo.forecast.flows.table import FlowTable
from thermodynamo.simulate.report.episodes import episodes

SCALED = {"min": 10, "max": 3000}
INDEX = {"by_g": {"key": ["g"], "read": SCALED, "write": SCALED}}


def puts(duration, table, rate, model=(), **more):
    values = {"id": "unique"} | ({"g": {"uniform": 100}} if "indexes" in table else {})
    load = {"table": "ttt", "operation": "put", "values": values, "rate": rate, **more}
    tables = {"ttt": {"key": ["id"], **table}}
    return {"duration": duration, "model": dict(model), "tables": tables, "traffic": {"w": load}}


@pytest.mark.parametrize(
    ("table", "rate"),
    [
        ({}, {"0s": "300/s", "20h": "6000/s", "21h": "0/s", "40h": "50/s"}),
        ({"read": 5, "write": 100}, {"0s": "101/s", "30h": "20/s", "40h": "300/s"}),
        ({"read": SCALED, "write": SCALED, "indexes": INDEX}, {"0s": "200/s", "30h": "20/s"}),
    ],
    ids=["on-demand", "short", "scaled"],
)
def test_long_steps_give_what_short_ones_do(table, rate, monkeypatch):
    steps, step = [], FlowTable.step
    monkeypatch.setattr(FlowTable, "step", lambda *given: steps.append(step(*given)))
    long = play(puts("3d", table, rate))
    assert len(steps) < 1.6 * len(long.seconds)
    monkeypatch.setattr(Steadiness, "holds", lambda *given: False)
    short = play(puts("3d", table, rate))
    assert long.traffic["w"] == pytest.approx(short.traffic["w"], rel=0.002)
    assert long.cost_usd == pytest.approx(short.cost_usd, rel=0.002)
    for path in ("tables/ttt/write/capacity", "tables/ttt/partitions"):
        assert sum(long.series[path]) == pytest.approx(sum(short.series[path]), rel=0.01)


def test_a_long_runs_first_sample_is_not_taken_for_one_minutes_traffic():
    result = play(puts("4d", {}, "1000/s", until="1h"))
    assert max(result.series["tables/ttt/partitions"]) == 4


def test_too_many_partitions_are_foreseen():
    with pytest.raises(ThermodynamoError, match=r"at most 10,000 .* would write enough"):
        play(puts("30d", {}, "1000000000/s", item_size="400KB"))


def test_too_many_partitions_end_a_run(monkeypatch):
    monkeypatch.setattr("thermodynamo.forecast.workload.limits.PARTITIONS", 20)
    table = {"indexes": {"by_g": {"key": ["g"]}}}
    with pytest.raises(ThermodynamoError, match=r"at most 20 .* has grown to"):
        play(puts("1h", table, "1000/s", {"partition.max_bytes": "10MB"}))


def test_events_past_the_most_that_are_listed_are_still_counted():
    result = play(puts("30s", {}, "500/s", {"partition.max_bytes": "20KB"}))
    splits = result.series["tables/ttt/partitions"][-1] - 4
    (episode,), _ = episodes(result, 40)
    assert splits > len(result.events)
    assert episode.sequel.startswith(f"{splits - 1:,} more like it")
