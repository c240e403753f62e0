"""Peaks and margins, against arithmetic."""

from random import Random

import pytest

from tests.support.scenarios import read
from thermodynamo.forecast.outcome.trace import Trace
from thermodynamo.forecast.run import forecast

WRITES = "tables/orders/write"


def peaks_of(duration, rate, write=500, exact=False, key="unique"):
    puts = {"table": "orders", "operation": "put", "values": {"id": key}, "rate": rate}
    table = {"key": ["id"], **({"read": 5, "write": write} if write else {})}
    scenario = read({"duration": duration, "tables": {"orders": table}, "traffic": {"app": puts}})
    return forecast(scenario, timeline=True, exact=exact).peaks


@pytest.mark.parametrize("duration", ["4d", "30d"])
def test_a_spike_shorter_than_a_sample_keeps_its_height_and_time(duration):
    peaks = peaks_of(duration, {"0s": "1/s", "3d9h4m": "900/s", "3d9h4m20s": "1/s"})
    assert peaks.traces["traffic/app"].peak("offered") == (pytest.approx(900), 291_840)
    assert peaks.traces[WRITES].peak("consumed")[0] == pytest.approx(900, abs=1)
    assert peaks.margins[WRITES].lowest_burst == pytest.approx(150_000 - 20 * 400, rel=0.005)


def test_a_ramp_peaks_at_its_top_and_not_at_a_steps_mean():
    peaks = peaks_of("3h", {"ramp": {"0s": "0/s", "1h": "400/s", "2h": "0/s"}})
    assert peaks.traces[WRITES].peak("demand") == (pytest.approx(400), 3600)
    assert peaks.traces[WRITES].peak("consumed")[0] == pytest.approx(400, rel=0.005)
    assert peaks.margins[WRITES].lowest_burst is None


@pytest.mark.parametrize("exact", [False, True])
def test_a_near_miss_says_how_long_its_burst_would_have_lasted(exact):
    peaks = peaks_of("10m", {"0s": "4/s", "1m": "9/s", "7m": "4/s"}, write=5, exact=exact)
    margin = peaks.margins[WRITES]
    assert (margin.demand, margin.capacity, margin.at_s) == (9, 5, 60)
    assert (margin.lowest_burst, margin.full_burst) == (pytest.approx(60, abs=3), 1500)
    assert margin.seconds_left == pytest.approx(15, abs=1)


def test_one_key_is_measured_against_a_partitions_cap():
    peaks = peaks_of("10m", "950/s", write=None, key="constant")
    assert peaks.traces[WRITES].peak("busiest_partition")[0] == pytest.approx(0.95, abs=0.002)


@pytest.mark.parametrize("seed", range(10))
def test_merging_steps_loses_no_maximum(seed):
    random, trace = Random(seed), Trace(("n",), 1000, 10)
    values = [random.random() for _ in range(1000)]
    for second, value in enumerate(values):
        trace.add((second, second + 1, value, value))
    assert trace.peak("n") == (max(values), values.index(max(values)))
    assert len(trace.seconds) < 600
    found = trace.maxima("n", list(range(0, 1001, 100)))
    assert found[1:] == [max(values[n : n + 100]) for n in range(0, 1000, 100)]


@pytest.mark.parametrize("seed", range(12))
def test_peak_demand_is_the_highest_rate_however_the_steps_fall(seed):
    random = Random(seed)
    rates = {
        f"{n}s": random.randint(1, 3000) for n in [0, *sorted(random.sample(range(1, 900), 4))]
    }
    points = {at: f"{rate}/s" for at, rate in rates.items()}
    peaks = peaks_of("20m", {"ramp": points} if seed % 2 else points)
    assert peaks.traces[WRITES].peak("demand")[0] == pytest.approx(max(rates.values()), abs=0.5)
    assert peaks.traces["traffic/app"].peak("offered")[0] == pytest.approx(
        max(rates.values()), abs=0.5
    )
