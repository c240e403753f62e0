import json
import random
import re
from html.parser import HTMLParser

import pytest
from msgspec import structs

from tests.support.scenarios import play
from thermodynamo.cli.main import main
from thermodynamo.cli.terminal.text import printable
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.forecast.outcome.events import ScenarioEvent
from thermodynamo.simulate.report import plot
from thermodynamo.simulate.report.charts import Charts
from thermodynamo.simulate.report.event_rows import event_rows
from thermodynamo.simulate.report.heat_map import heat_shapes
from thermodynamo.simulate.report.page import render_page
from thermodynamo.simulate.report.time_axis import WIDTH, TimeAxis
from thermodynamo.simulate.report.verdict import verdict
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
    charted = peaks(Charts(starved, TimeAxis(300, [])).of_sources())
    assert charted["checkout"]["offered"] == "100"


def test_back_pressure_is_the_indexs_throttling_in_cloudwatch_and_idle_things_are_left_out(starved):
    (table, index), others = Charts(starved, TimeAxis(300, [])).of_resources()
    assert (table.name, index.name, others) == ("orders", "orders/by_status", [])
    assert list(peaks(table.reported)) == ["Write capacity"]
    assert list(peaks(index.reported)) == ["Write capacity", "Throttle events"]
    assert "Back-pressure" in peaks(table.hidden)
    assert {"Backlog", "Lag", "Partitions"} <= set(peaks(index.hidden))


def test_the_page_needs_nothing_else(starved):
    html = render_page(starved, printable)
    page = Page(html)
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert {value[0] for name, value in page.attributes if name in ("href", "src")} == {"#"}
    assert not re.search(r"url\(|@import|https?:", html)
    assert page.text.index("checkout failed for") < page.text.index("What CloudWatch")


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=f()>",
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
    assert main(["simulate", str(path), "--report", str(report)]) == 0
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
    assert verdict(result, 5).headline == "w failed for 30s in 2 episodes, from 0s to the end."


def test_alike_events_are_told_once_and_actions_are_kept(starved):
    events = [ScenarioEvent(n, "split", "tables/orders", f"Split {n}.") for n in range(100)]
    events += [ScenarioEvent(100 + n, "failing-on", f"traffic/t{n}", "Fails.") for n in range(10)]
    events.append(ScenarioEvent(200, "action", "traffic/checkout", "It is stopped."))
    told, left_out = event_rows(structs.replace(starved, events=events), 4)
    assert [each.subject for each in told] == ["orders", "t0", "t1", "checkout"]
    assert (told[0].sequel, left_out) == ("99 more like it, the last at 1m39s: Split 99.", 8)


def test_a_trickle_can_be_told_from_zero_beside_a_burst():
    scale = plot.rate_scale([[10_000] * 5 + [0] * 50 + [2] * 45])
    assert 0 <= scale.y(10_000) < scale.y(2) < scale.y(0) - 15


@pytest.mark.parametrize("seed", range(30))
def test_a_line_stays_in_its_frame_and_keeps_its_one_spike(seed):
    chance = random.Random(seed)
    duration_s = chance.choice([1, 7, 600, 5400, 172_800, 2_592_000])
    axis = TimeAxis(duration_s, [chance.uniform(0, duration_s)] * 20)
    xs = [axis.x(duration_s * n / 1999) for n in range(2000)]
    assert (xs[0], xs[-1], xs) == (0, WIDTH, sorted(xs))
    level = 10 ** chance.uniform(-4, 6)
    values = [level * chance.random() for _ in xs[1:]]
    values[chance.randrange(1999)] = spike = level * 10 ** chance.uniform(0, 6)
    for scale in (plot.rate_scale([values]), plot.linear_scale(spike)):
        ys = [float(point.split(",")[1]) for point in plot.trace(xs, values, scale).split()]
        assert 0 <= scale.y(spike) == min(ys) <= max(ys) <= plot.HEIGHT
        assert len(ys) <= WIDTH + 4


def test_one_partition_that_is_hot_for_one_sample_shows():
    heat = [[0.0] * 64 for _ in range(2001)]
    heat[1001][63] = 1.0
    assert heat_shapes([n / 4 for n in range(2001)], heat)[5] == "M248,94H252V96H248z"
