"""Rates from CloudWatch's JSON, multiplied, and standing at their own dates."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from msgspec.structs import replace

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.quantities.durations import MINUTE_US, format_time

TEN = datetime(2026, 3, 1, 10, tzinfo=UTC)


def at(minute):
    return (TEN + timedelta(minutes=minute)).isoformat()


def result(points, id="w", label="ConsumedWriteCapacityUnits", status="Complete"):
    times, values = [at(minute) for minute in points], list(points.values())
    return {"Id": id, "Label": label, "Timestamps": times, "Values": values, "StatusCode": status}


def page(*results, **more):
    return json.dumps({"MetricDataResults": results, "Messages": [], **more}, indent=4) + "\n"


def statistics(points, statistic="Sum"):
    points = [
        {"Timestamp": at(m), statistic: value, "Unit": "Count"} for m, value in points.items()
    ]
    return json.dumps({"Label": "ConsumedWriteCapacityUnits", "Datapoints": points}, indent=4)


def csv(*times):
    return "time,rate\n" + "".join(f"{time},10\n" for time in times)


POINTS = {3: 60.0, 1: 1200.0, 0: 600.0}
NEWER, OLDER = result({3: 60.0}, status="PartialData"), result({1: 1200.0, 0: 600.0})
OTHER = result({0: 1, 1: 1}, "r", "Reads")


@pytest.fixture
def read(tmp_path):
    def read(files, *streams, top=""):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        lines = [f"  t{n}: {{table: orders, operation: put, values: {{id: unique}}, {each}}}" for n, each in enumerate(streams)]  # fmt: skip
        head = ["duration: 1h", "tables: {orders: {key: [id]}}", "traffic:"]
        (tmp_path / "run.yaml").write_text("\n".join([*head, *lines, top]))
        return read_scenario(tmp_path / "run.yaml")

    return read


def minutes(scenario, name="t0", count=5):
    between = scenario.traffic[name].items_between
    return [between(m * MINUTE_US, (m + 1) * MINUTE_US) for m in range(count)]


@pytest.mark.parametrize(("text", "options"), [
    (page(result(POINTS)), ""),
    ("\ufeff" + page(result(POINTS)).replace("\n", "\r\n"), ""),
    (page(NEWER, NextToken="x") + page(OLDER), ""),
    (f"[{page(NEWER, NextToken='x')},{page(OLDER)}]", ""),
    (page(NEWER, OTHER, OLDER), "series: W"),
    (page(OTHER, result(POINTS)), "series: ConsumedWriteCapacityUnits"),
    (page(result({0: 10, 1: 20, 3: 1}, "e1")), "values: rate"),
    (page(result(POINTS) | {"Timestamps": [TEN.timestamp() + 60 * m for m in POINTS]}), ""),
    (page(result(POINTS)).replace("T10", "T11").replace("+00", "+01"), ""),
    (statistics(POINTS), ""),
    (statistics({0: 600, 1: 1200}) + statistics({1: 1200, 3: 60}), ""),
], ids=range(11))  # fmt: skip
def test_one_series_however_it_was_fetched(read, text, options):
    scenario = read({"m.json": text}, f"rate: {{metrics: m.json, times: 10, {options}}}")
    assert minutes(scenario) == [6000, 12000, 0, 600, 0]
    assert (scenario.dated, format_time(scenario.start_us)) == (True, "2026-03-01T10:00:00Z")


def test_a_period_keeps_sparse_peaks_from_being_averaged(read):
    files = {"m.json": page(result({0: 600, 4: 60}))}
    assert minutes(read(files, "rate: {metrics: m.json, period: 1m}")) == [600, 0, 0, 0, 60]


def test_thirty_days_of_minutes_fit(read):
    files = {"m.json": page(result(dict.fromkeys(range(43_200), 60)))}
    rate = read(files, "rate: {metrics: m.json}").traffic["t0"].rate
    assert rate.total(50_000 * MINUTE_US) == 43_200 * 60


@pytest.mark.parametrize(("text", "options", "place", "cause"), [
    (statistics(POINTS, "Average"), "", "m.json:6", "statistic is Average"),
    (page(result(POINTS, label="Writes Maximum")), "", "m.json:4", "Fetch the Sum"),
    (page(result(POINTS))[:200], "", "m.json:7", "cut off"),
    (page(NEWER, NextToken="x"), "", "m.json:4", "PartialData"),
    (page(result({}, status="Forbidden")), "", "m.json:4", "Forbidden"),
    (page(result({})), "", "m.json:4", "no data points"),
    (page(result({0: 1})), "", "m.json:4", "`period: 1m`"),
    (page(result({0: 1, 1: -1})), "", "m.json:8", "at least 0"),
    (page(OLDER, result({1: 5})), "", "m.json:7", "two values for 2026-03-01T10:01:00Z"),
    (page(OLDER | {"Values": [1]}), "", "m.json:4", "2 Timestamps but 1 Values"),
    (page(OLDER | {"Timestamps": ["noon", "x"]}), "", "m.json:7", "'noon' is not a time"),
    (page(OLDER, OTHER), "", "run.yaml:4", "`series:` 'w' or 'ConsumedWriteCapacityUnits'; 'r'"),
    (page(OLDER, OTHER), "series: Read", "run.yaml:4", "Did you mean Reads?"),
    (page(result(POINTS, "e1")), "", "run.yaml:4", "`values: rate`"),
    (page(OLDER), "period: 5m", "run.yaml:4", "spacing, 1m"),
    (page(OLDER), "times: -1", "run.yaml:4", "times must be a number"),
    (page(result({0: 1e9, 1: 1})), "times: 100", "run.yaml:4", "the limit is"),
    ('{"Table": {}}', "", "m.json:1", "no MetricDataResults"),
    ("[" * 100_000, "", "m.json:1", "This is not"),
    ("", "", "m.json:1", "no series"),
    (csv("0s", "1m"), "", "m.json:1", "not valid JSON"),
], ids=range(21))  # fmt: skip
def test_bad_metrics_get_their_line_and_cause(read, text, options, place, cause):
    with pytest.raises(ThermodynamoError, match=f"{place}: .*{re.escape(cause)}"):
        read({"m.json": text}, f"rate: {{metrics: m.json, {options}}}")


FILES = {"m.json": page(OLDER), "late.csv": csv(at(2), at(3)), "plain.csv": csv("09:00", "09:01")}
STREAMS = ("rate: {metrics: m.json}", "rate: {csv: late.csv, times: 2}", "rate: {csv: plain.csv}")


def test_files_stand_at_their_own_dates(read):
    scenario = read(FILES, *STREAMS, "from: 1m, rate: {csv: late.csv}")
    assert [minutes(scenario, name) for name in scenario.traffic] == [
        [600, 1200, 0, 0, 0],
        [0, 0, 1200, 1200, 0],
        [600, 600, 0, 0, 0],
        [0, 600, 600, 0, 0],
    ]
    assert not read(FILES, STREAMS[2]).dated


@pytest.mark.parametrize(("start", "expected"), [
    ("2026-03-01T09:58:00Z", [0, 0, 600, 1200, 0]),
    ("2026-03-01 11:00:30+01:00", [900, 600, 0, 0, 0]),
])  # fmt: skip
def test_start_is_the_date_of_time_0(read, start, expected):
    assert minutes(read(FILES, STREAMS[0], top=f"start: {start}")) == expected


@pytest.mark.parametrize(("times", "top", "message"), [
    ((at(0), at(1)), "start: 2026-03-01T10:02:00Z", "run.yaml:4: .* outside the run"),
    ((at(0), at(1)), "start: 2026-03-01T09:00:00Z", "run.yaml:4: .* outside the run"),
    ((at(0), at(1)), "start: 01/03/2026", "run.yaml:5: start must be a date"),
    (("01/03/2026 10:00", "01/03/2026 10:01"), "start: 2026-03-01", "a.csv:2: .* month first"),
    (("2026-03-01 10:00 CST", "2026-03-01 10:01 CST"), "start: 2026-03-01", "a.csv:2: .* zone"),
])  # fmt: skip
def test_dates_that_cannot_be_placed(read, times, top, message):
    with pytest.raises(ThermodynamoError, match=message):
        read({"a.csv": csv(*times)}, "rate: {csv: a.csv}", top=top)


def test_a_files_rate_is_written_as_it_was_spelled(read, tmp_path):
    scenario = read(FILES, *STREAMS, "from: 0s, rate: {csv: late.csv, column: rate}")
    tripled = {n: replace(each, rate=each.rate.times(3)) for n, each in scenario.traffic.items()}
    document = scenario_document(replace(scenario, traffic=tripled))
    assert document["traffic"]["t1"]["rate"] == {"csv": "late.csv", "times": 6}
    (tmp_path / "copy.yaml").write_text(yaml.safe_dump(document))
    copy = read_scenario(tmp_path / "copy.yaml")
    assert (copy.dated, copy.start_us) == (True, scenario.start_us)
    for name in tripled:
        assert minutes(copy, name) == [3 * items for items in minutes(scenario, name)]
