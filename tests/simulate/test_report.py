import json
import re
from html.parser import HTMLParser

import pytest
from msgspec import structs

from tests.support.scenarios import play
from thermodynamo.cli.main import main
from thermodynamo.cli.terminal.text import printable
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.forecast.outcome.events import ScenarioEvent
from thermodynamo.simulate.report.charts import Charts
from thermodynamo.simulate.report.event_rows import event_rows
from thermodynamo.simulate.report.heat_map import heat_shapes
from thermodynamo.simulate.report.page import render_page
from thermodynamo.simulate.report.summary import RunSummary
from thermodynamo.simulate.result import simulate

STARVED_INDEX = """
duration: 5m
model: {burst.starts_full: false, index.buffer_units: 900}
tables:
  orders:
    key: [id]
    read: 5
    write: 200
    indexes: {by_status: {key: [status], read: 5, write: 10}}
  idle: {key: [id]}
traffic:
  checkout: {table: orders, operation: put, values: {id: unique, status: unique}, rate: 100/s}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "starved.yaml"
    path.write_text(STARVED_INDEX)
    return simulate(read_scenario(path))


def peaks(charts):
    return {chart.title: {line.label: line.peak for line in chart.lines} for chart in charts}


def test_totals_are_charted_as_rates(starved):
    assert peaks(Charts(RunSummary(starved)).of_sources())["checkout"]["offered"] == "peak 100"


def test_back_pressure_is_the_indexs_throttling_in_cloudwatch_and_idle_things_are_left_out(starved):
    table, index = sorted(Charts(RunSummary(starved)).of_resources(), key=lambda p: p.usage.name)
    assert (table.usage.name, index.usage.name) == ("orders", "orders/by_status")
    assert list(peaks(table.reported)) == ["Write capacity"]
    assert list(peaks(index.reported)) == ["Write capacity", "Throttled writes"]
    assert (table.usage.condition, index.usage.condition) == ("blocked", "throttled")
    assert "Back-pressure" in peaks(table.hidden)
    assert {"Backlog", "Lag", "Partitions"} <= set(peaks(index.hidden))


def test_the_page_needs_nothing_else_and_begins_with_the_verdict(starved):
    html = render_page(RunSummary(starved), printable)
    page = Page(html)
    assert not page.tags & {"link", "img", "iframe"}
    assert {value[0] for name, value in page.attributes if name in ("href", "src")} == {"#"}
    assert not re.search(r"url\(|@import", html)
    assert "Permission is hereby granted" in html
    order = ["checkout failed for", "What breaks first", "Tables and indexes", "What CloudWatch"]
    assert sorted(order, key=page.text.index) == order


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=f()>",
        "<!--<script>",
        "'a' & \"b\" {{ 7 }}",
        "a\nb\x1b[2J\x9b\u202e",
        "[bold]:smile:[red]",
    ],
)
def test_users_text_stays_text(text, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "600")
    attribute, value, name = (f"{kind}{text}" for kind in ("attribute", "value", "file"))
    source = {"table": "orders", "operation": "put", "rate": "5000/s"}
    scenario = {
        "duration": "20s",
        "tables": {"orders": {"key": [attribute]}},
        "traffic": {"hot": {**source, "values": {attribute: {"weights": {value: 1}}}}},
    }
    path, report = tmp_path / f"{name}.yaml", tmp_path / f"{name}.html"
    path.write_text(json.dumps(scenario))
    assert main(["simulate", str(path), "--report", str(report), "--verbose"]) == 0
    page = Page(report.read_text())
    assert "img" not in page.tags
    for shown in (capsys.readouterr().out, page.text):
        assert shown.replace("\n", "").isprintable()
        assert printable(name) in shown
        assert printable(attribute) in shown
        assert printable(json.dumps(value, ensure_ascii=False)) in shown


def test_separate_episodes_are_not_told_as_one():
    rate = {"0s": "3000/s", "10s": "0/s", "280s": "3000/s"}
    puts = {"table": "orders", "operation": "put", "values": {"id": "constant"}, "rate": rate}
    result = play({"duration": "5m", "tables": {"orders": {"key": ["id"]}}, "traffic": {"w": puts}})
    assert (
        RunSummary(result).verdict.headline == "w failed for 30s in 2 episodes, from 0s to the end."
    )


def test_alike_events_are_told_once_and_actions_are_kept(starved):
    events = [ScenarioEvent(n, "split", "tables/orders", f"Split {n}.") for n in range(100)]
    events += [ScenarioEvent(100 + n, "failing-on", f"traffic/t{n}", "Fails.") for n in range(10)]
    events.append(ScenarioEvent(200, "action", "traffic/checkout", "It is stopped."))
    told, left_out = event_rows(structs.replace(starved, events=events), 4)
    assert [each.subject for each in told] == ["orders", "t0", "t1", "checkout"]
    assert (told[0].sequel, left_out) == ("99 more like it, the last at 1m39s: Split 99.", 8)


def test_one_partition_that_is_hot_for_one_sample_shows():
    heat = [[0.0] * 64 for _ in range(2001)]
    heat[1001][63] = 1.0
    assert heat_shapes(range(2001), heat)[5] == "M1000,47H1008V48H1000z"
