"""What the terminal, the page and the JSON say of a run."""

import pytest
import yaml

from tests.support.scenarios import read
from thermodynamo.cli.main import main
from thermodynamo.cli.predict.simulate_view import print_summary
from thermodynamo.simulate.report.remedy import patch_lines
from thermodynamo.simulate.report.summary import RunSummary
from thermodynamo.simulate.result import simulate


def shop(duration, rate, **more):
    puts = {"table": "orders", "operation": "put", "values": {"id": "unique"}, "rate": rate}
    tables = {"orders": {"key": ["id"], "read": 5, "write": 500}}
    return {"duration": duration, "tables": tables, "traffic": {"checkout": puts}, **more}


def told(document):
    return RunSummary(simulate(read(document)))


def test_a_near_miss_says_how_near():
    summary = told(shop("1h", {"0s": "400/s", "30m": "900/s", "36m": "400/s"}))
    assert summary.verdict.severity == "warning"
    assert summary.verdict.headline.endswith("but orders came within 15s of throttling.")
    assert "6,000 of 150,000 at 36m" in summary.verdict.details[0]
    (usage,) = summary.as_json()["usage"]
    assert usage["condition"] == "near-miss"
    assert usage["monthly_cost_usd"] == pytest.approx(730 * usage["cost_usd"], abs=0.01)
    assert (usage["uses"][0]["headroom"], usage["uses"][0]["peak_consumed"]) == (-0.8, 900)


def test_a_table_with_room_is_fine():
    summary = told(shop("1h", "400/s"))
    assert (summary.verdict.severity, summary.verdict.details) == ("fine", [])
    assert summary.usages[0].uses[0].headroom == 0.2


def test_a_short_spike_is_told_with_its_date_length_and_height():
    rate = {"0s": "100/s", "3d9h4m": "3000/s", "3d9h4m20s": "100/s"}
    document = shop("7d", rate, start="2026-11-09T00:00:00Z")
    document["traffic"]["checkout"]["values"]["id"] = {"uniform": 100_000}
    summary = told(document)
    assert summary.verdict.headline == "checkout failed for 20s, from Thu 12 Nov 09:04 to 09:04:20."
    assert summary.first_break[0].startswith(
        "At Thu 12 Nov 09:04, orders began to throttle writes: it was asked for 3,000"
    )
    result = summary.as_json()
    assert result["peaks"]["traffic/checkout/offered"] == {"value": 3000, "seconds": 291_840}
    maxima = result["timeline"]["maxima"]["traffic/checkout/offered"]
    assert [
        (at, n) for at, n in zip(result["timeline"]["seconds"], maxima, strict=True) if n > 100
    ] == [(292_200, 3000)]
    (failing,) = (each for each in result["episodes"] if each["kind"] == "failing")
    assert (failing["start_seconds"], failing["end_seconds"]) == (291_840, 291_860)


def flooded(*actions, duration="4h"):
    """Ten seconds of 400 writes a second, for an index that takes 2, and is allowed 10s of lag."""
    document = shop(duration, {"0s": "400/s", "10s": "1/s"}, actions=list(actions))
    document["model"] = {
        "index.buffer_units": "unlimited",
        "index.max_lag": "10s",
        "burst.seconds": 0,
    }
    document["tables"]["orders"]["indexes"] = {"by_day": {"key": ["day"], "read": 1, "write": 2}}
    document["traffic"]["checkout"]["values"]["day"] = "unique"
    return " ".join(told(document).aftermath)


@pytest.mark.parametrize(
    ("actions", "duration", "ending"),
    [
        ([], "4h", "It caught up at 33m"),
        ([], "20m", "entries left, or 13m20s more at that rate."),
        (
            [{"at": "20m", "delete": "orders/by_day"}],
            "1h",
            "Deleting the index ended it at 20m",
        ),
    ],
)
def test_a_backlog_that_outlives_its_cause_is_explained(actions, duration, ending):
    said = flooded(*actions, duration=duration)
    assert "It reached 3,97" in said
    assert "only 2 entries a second, held back by its write capacity (2 units)." in said
    assert ending in said


def test_a_backlog_whose_cause_goes_on_has_no_aftermath():
    document = shop("1h", "400/s")
    document["tables"]["orders"]["indexes"] = {"by_day": {"key": ["day"], "read": 1, "write": 2}}
    document["traffic"]["checkout"]["values"]["day"] = "unique"
    assert told(document).aftermath == []


def test_many_tables_fit_one_screen_with_the_trouble_first(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    document = shop("20s", "1/s")
    table, puts = document["tables"].pop("orders"), document["traffic"].pop("checkout")
    for n in range(20):
        document["tables"][f"table{n}"] = table
        rate = {17: "3000/s", 9: "480/s"}.get(n, "1/s")
        document["traffic"][f"puts{n}"] = {**puts, "table": f"table{n}", "rate": rate}
    print_summary(told(document), verbose=False)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 40
    assert [line.split()[0] for line in lines if " write " in line and "$" in line][:2] == [
        "table17",
        "table9",
    ]


def test_a_patch_is_shown_as_the_files_own_lines():
    index = {"write": {"min": 8, "max": 9, "target": "70%"}, "key": ["a: b", "x\ny\u202e"]}
    patch = {"tables": {"indexes": {"indexes": {"no": index}}}, "actions": [{"at": "1m"}]}
    lines = patch_lines(patch, {})
    assert yaml.safe_load("\n".join(lines)) == patch
    assert "        write: {min: 8, max: 9, target: 70%}" in lines
    assert all(line.isprintable() for line in lines)


def test_a_loads_finish_and_a_consumers_loss_are_in_the_verdict():
    document = shop("1h", "100/s")
    load = {"table": "orders", "operation": "put", "values": {"id": "unique"}, "rate": "100/s"}
    document["traffic"]["copy"] = {**load, "items": 60_000, "workers": 8}
    document["consumers"] = {"audit": {"table": "orders", "record_time": "100ms"}}
    verdict = told(document).verdict
    assert verdict.headline.startswith("audit fell 5")
    assert "at this rate loses records from 26h" in verdict.headline
    assert "copy finishes at 10m." in verdict.details


def test_an_entry_that_changes_is_given_whole():
    orders = {"key": ["id"], "read": 5, "write": 5}
    document = {"tables": {"orders": orders, "audit": orders, "other": orders}}
    patch = {"tables": {"orders": {"read": None, "write": None}, "audit": {"write": 9}}}
    assert patch_lines(patch, document)[1:] == [
        "tables:",
        "  orders:",
        "    key: [id]",
        "  audit:",
        "    key: [id]",
        "    read: 5",
        "    write: 9",
    ]


def pasted(document, lines):
    """As the first line says: each entry, or list, replaces the file's of that name."""
    for key, value in yaml.safe_load("\n".join(lines)).items():
        document[key] = document.get(key, {}) | value if isinstance(value, dict) else value
    return document


@pytest.mark.parametrize("rate", ["2000/s", {"0s": "1/s", "50m": "3000/s", "50m20s": "1/s"}])
def test_the_remedy_on_a_narrow_screen_can_be_pasted(rate, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    path, document = tmp_path / "shop.yaml", shop("1h", rate)
    path.write_text(yaml.safe_dump(document))
    main(["simulate", str(path)])
    lines = capsys.readouterr().out.splitlines()
    first = next(n for n, line in enumerate(lines) if line.startswith("# Each entry"))
    assert "Failed: " in " ".join(lines[first - 2 : first])
    assert simulate(read(pasted(document, lines[first : lines.index("", first)]))).failed == 0
