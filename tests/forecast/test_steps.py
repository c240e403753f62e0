"""Steps end where something changes, however long the run, and a run's partitions are limited."""

import pytest

from tests.support.scenarios import play, random_scenario, read
from thermodynamo.errors import ThermodynamoError
from thermodynamo.forecast.flows.pacing import Pacer
from thermodynamo.forecast.flows.table import FlowTable
from thermodynamo.forecast.outcome.episodes import calm_for, on_first
from thermodynamo.forecast.run import forecast
from thermodynamo.simulate.report.event_rows import event_rows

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
    assert len(steps) < 300
    ask = Pacer.step_end_us
    monkeypatch.setattr(
        Pacer, "step_end_us", lambda me, now_us: min(ask(me, now_us), me._model.event_us)
    )
    short = play(puts("3d", table, rate))
    assert long.traffic["w"] == pytest.approx(short.traffic["w"], rel=0.002)
    assert long.cost_usd == pytest.approx(short.cost_usd, rel=0.002)
    for path in ("tables/ttt/write/capacity", "tables/ttt/partitions"):
        assert sum(long.series[path]) == pytest.approx(sum(short.series[path]), rel=0.01)


def spans(result, kind):
    found = (each for each in result.episodes if each.kind == kind)
    return [n / 1e6 for each in found for n in (each.start_us, each.end_us)]


@pytest.mark.parametrize("duration", ["4d", "30d"])
def test_a_short_spike_is_timed_exactly_in_a_run_of_any_length(duration):
    rate = {"0s": "100/s", "3d9h4m": "3000/s", "3d9h4m20s": "100/s"}
    result = play(puts(duration, {"read": 5, "write": 500}, rate, values={"id": {"uniform": 999}}))
    assert spans(result, "failing") == pytest.approx([291_840, 291_860], abs=1)
    assert result.failed == pytest.approx(20 * (3000 - 1000) - 1000, rel=0.001)


def test_throttling_begins_when_burst_runs_out():
    rate = {"0s": "400/s", "2d": "900/s", "2d10m": "400/s"}
    result = play(puts("7d", {"read": 5, "write": 500}, rate))
    assert spans(result, "failing") == pytest.approx([172_800 + 150_000 / 400, 173_400], abs=1)


@pytest.mark.parametrize("points", [{"0s": 0, "1d": 900, "2d": 0}, {"0s": 900, "1h": 0}])
def test_a_ramps_peak_is_its_true_maximum(points):
    ramp = {"ramp": {time: f"{rate}/s" for time, rate in points.items()}}
    (table,) = forecast(read(puts("7d", {}, ramp))).evidence["ttt"]
    assert table.loads["write"].peak.units_per_s == pytest.approx(900, rel=0.001)


def test_throttling_on_a_ramp_begins_and_ends_where_arithmetic_says():
    ramp = {"ramp": {"0s": "0/s", "10000s": "200/s", "20000s": "0/s"}}
    result = play(puts("7d", {"read": 5, "write": 100}, ramp))
    burst_lasts_s = (2 * 30_000 / 0.02) ** 0.5
    assert spans(result, "failing") == pytest.approx([5000 + burst_lasts_s, 15_000], abs=5)


@pytest.mark.parametrize("warm", [1000, 8000], ids=["one partition", "several"])
def test_a_backlog_begins_fills_and_empties_when_arithmetic_says(warm):
    index = {"by_g": {"key": ["g"], "read": 5, "write": 100, "partitions": warm // 1000}}
    table = {"read": 5, "write": 500, "indexes": index}
    result = play(puts("7d", table, "200/s", {"index.buffer_units": 2000}, until="1h"))
    assert spans(result, "behind") == pytest.approx([300, 3620], abs=1)
    assert spans(result, "failing") == pytest.approx([320, 3600], abs=1)
    assert max(each.worst_lag_us for each in result.episodes) == pytest.approx(20e6, rel=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_a_timeline_changes_nothing(seed):
    scenario = read(random_scenario(seed))
    plain, sampled = forecast(scenario), forecast(scenario, timeline=True)
    for name in ("tallies", "episodes", "events", "cost_usd", "tables"):
        assert getattr(plain, name) == getattr(sampled, name)
    assert (plain.seconds, len(sampled.seconds)) == ([], 601)


def test_tables_played_apart_give_what_they_do_together():
    document = puts("20m", {"read": 5, "write": 100}, "300/s")
    document["tables"]["other"] = {"key": ["id"], "indexes": {"by_g": {"key": ["g"]}}}
    values = {"id": "unique", "g": "constant"}
    more = {"table": "other", "operation": "put", "values": values, "rate": "1200/s", "from": "5m"}
    document["traffic"] = {"first": more, **document["traffic"]}
    paths = ("cost_usd/total", "traffic/w/failed", "tables/other/items")
    document["expect"] = [{"value": path, "min": 0} for path in paths]
    scenario = read(document)
    apart, together = (forecast(scenario, timeline=True, stop=s) for s in (None, lambda *_: False))
    assert list(apart.traffic) == list(together.traffic)
    assert apart.failed == pytest.approx(together.failed, rel=0.001)
    assert apart.cost_usd == pytest.approx(together.cost_usd, rel=0.001)
    assert apart.costs.month_usd == pytest.approx(together.costs.month_usd, rel=0.001)
    actual = [each.actual for each in together.outcomes]
    assert [each.actual for each in apart.outcomes] == pytest.approx(actual, rel=0.001)
    assert spans_from(apart) == pytest.approx(spans_from(together), abs=1.5e6)
    assert apart.series.keys() == together.series.keys()
    assert apart.series["cost_usd/total"][-1] == pytest.approx(apart.cost_usd["total"], abs=1e-5)
    assert apart.peaks.traces.keys() == together.peaks.traces.keys()


def spans_from(outcome):
    return [each.start_us for each in outcome.episodes]


def test_200_tables_each_take_only_their_own_steps(monkeypatch):
    steps, step = [], FlowTable.step
    monkeypatch.setattr(FlowTable, "step", lambda *given: steps.append(step(*given)))
    numbers, put = range(200), {"operation": "put", "rate": "10/s", "values": {"id": "unique"}}
    tables = {f"table{n}": {"key": ["id"], "read": 5, "write": 20} for n in numbers}
    traffic = {f"w{n}": {**put, "table": f"table{n}", "from": f"{n}s"} for n in numbers}
    outcome = forecast(read({"duration": "1h", "tables": tables, "traffic": traffic}))
    assert [each["accepted"] for each in outcome.traffic.values()] == [
        10 * (3600 - n) for n in numbers
    ]
    assert len(steps) < 200 * 10


def test_a_table_has_at_most_50_sources():
    document = puts("1m", {}, "1/s")
    document["traffic"] = {f"w{n}": document["traffic"]["w"] for n in range(51)}
    with pytest.raises(ThermodynamoError, match=r"at most 50 entries .* ttt has more"):
        read(document)


def test_auto_scaling_on_a_ramp_is_as_with_a_step_for_each_minute(monkeypatch):
    table = {"read": 5, "write": {"min": 3000, "max": 9000}}
    scenario = read(puts("8h", table, {"ramp": {"0s": "2000/s", "8h": "2600/s"}}))
    long = forecast(scenario)
    monkeypatch.setattr(Pacer, "_in_range_s", lambda _: [0])
    short = forecast(scenario)
    ours, theirs = ([e for e in each.events if e.kind == "scaling"] for each in (long, short))
    assert ours == theirs
    assert len(ours) > 50
    assert long.cost_usd == pytest.approx(short.cost_usd, rel=0.01)


def test_a_forecast_stops_once_its_question_is_answered():
    scenario = read(puts("30d", {"read": 5, "write": SCALED}, "100/s"))
    first, settled = (forecast(scenario, stop=s) for s in (on_first("failing"), calm_for(10**9)))
    assert first.played_us == pytest.approx(3000 / 90 * 1e6, abs=2e6)
    assert first.last_rates["w"].accepted == pytest.approx(10, rel=0.01)
    assert settled.played_us < scenario.duration_us / 10
    assert settled.failed == forecast(scenario).failed


def test_measured_units_replace_those_that_size_implies():
    table = {"indexes": {"by_g": {"key": ["g"]}}}
    document = puts("100s", table, "100/s", units={"table": 2.5, "by_g": 0.05})
    state = play(document).tables["ttt"]
    assert state["write"]["consumed"] == pytest.approx(25_000)
    assert state["indexes"]["by_g"]["write"]["consumed"] == 500
    with pytest.raises(ThermodynamoError, match="`units` of w"):
        play(document, exact=True)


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
    (episode,), _ = event_rows(result, 40)
    assert splits > len(result.events)
    assert episode.sequel.startswith(f"{splits - 1:,} more like it")
