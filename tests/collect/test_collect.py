"""`collect` against our own server, through the calls that AWS would answer."""

import json
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest

from tests.support.programs import require
from thermodynamo.cli.main import main
from thermodynamo.collect.window import read_window
from thermodynamo.files.collected import read_collected
from thermodynamo.files.collected.replies import is_collected
from thermodynamo.files.collected.table import KeyRule
from thermodynamo.quantities.durations import DAY_US, MINUTE_US, date_us, format_time

ACCESSED, THROTTLED = KeyRule(None, False, False), KeyRule(None, True, False)


@pytest.fixture
def collect(tmp_path):
    def run(server, *options):
        file = tmp_path / "orders.json"
        assert main(["collect", "orders", "-o", str(file), "--endpoint", server.url, *options]) == 0
        return read_collected([file])

    return run


def now_us(server):
    return date_us(datetime.fromisoformat(server.control("GET", "health")["now"]))


def test_it_saves_what_the_table_did(incident, collect, tmp_path, capsys):
    file = tmp_path / "orders.json"
    file.touch(0o644)
    table = collect(incident)
    assert file.stat().st_mode & 0o777 == 0o600
    assert is_collected(file)
    assert "--mask-keys" in capsys.readouterr().out
    assert (table.gaps, table.notes, table.declared.notes) == ((), (), [])
    assert (table.description.ttl_attribute, table.description.recovery_days) == ("expires", 7)
    scaling = table.description.resources["by_status"].scaling["write"]
    assert (scaling.minimum, scaling.maximum, scaling.target_percent) == (8, 90, 60)
    assert [(each.name, each.start.year) for each in scaling.scheduled] == [("sale", 2096)]
    assert [(each.index, each.units) for each in table.activities] == [("by_status", 8)]
    assert table.metric("ProvisionedWriteCapacityUnits", "by_status").level_at(table.end_us) == 8

    assert incident.written > 0 < incident.throttled
    assert table.metric("ConsumedWriteCapacityUnits").total() == 100 * incident.written
    assert table.metric("WriteThrottleEvents").total() == incident.throttled
    assert table.metric("SuccessfulRequestLatency", None, "PutItem").total() == incident.written
    assert {rule: [(k.values, k.total) for k in keys] for rule, keys in table.keys.items()} == {
        ACCESSED: [(("ann@example.com",), 300 * incident.written)],
        THROTTLED: [(("ann@example.com",), incident.throttled)],
    }
    assert format_time(table.taken_us) == format_time(now_us(incident))
    assert table.end_us - table.start_us == 13 * MINUTE_US


def test_since_and_until_count_back_from_the_servers_time(incident, collect):
    table = collect(incident, "--since", "4m", "--until", "5m")
    assert table.end_us == (now_us(incident) // MINUTE_US - 5) * MINUTE_US
    assert table.end_us - table.start_us == 4 * MINUTE_US
    assert table.metric("WriteThrottleEvents").total() == 0


def test_masked_keys_are_nowhere_in_the_file_and_still_match(incident, collect, tmp_path):
    table = collect(incident, "--mask-keys")
    assert "example.com" not in (tmp_path / "orders.json").read_text()
    assert table.keys_masked
    assert table.keys[ACCESSED][0].values == table.keys[THROTTLED][0].values == ("key-1",)


def test_it_pages_and_backs_off_and_its_policy_lists_just_its_calls(
    incident, gate, collect, capsys, monkeypatch
):
    waits = []
    monkeypatch.setattr("botocore.endpoint.time.sleep", waits.append)
    gate.errors = {name: ["ThrottlingException"] * 3 for name in ("DescribeTable", "GetMetricData")}
    gate.page_points = 10
    assert collect(gate) == collect(incident)
    assert len(waits) == 6
    assert gate.calls.count("GetMetricData") > 8

    capsys.readouterr()
    assert main(["collect", "orders", "--policy"]) == 0
    allowed = [
        a for each in json.loads(capsys.readouterr().out)["Statement"] for a in each["Action"]
    ]
    assert sorted(action.partition(":")[2] for action in allowed) == sorted(set(gate.calls))
    assert all(call.startswith(("Describe", "GetMetric", "GetInsight")) for call in gate.calls)


def test_a_denied_call_leaves_a_named_gap(gate, collect, capsys):
    denied = ["DescribeScalingPolicies", "GetInsightRuleReport"]
    gate.errors = {name: ["AccessDeniedException"] * 9 for name in denied}
    table = collect(gate)
    assert [(gap.call, gap.cause) for gap in table.gaps] == [
        (name, "AccessDeniedException: Not now.") for name in denied
    ]
    assert table.metric("WriteThrottleEvents").total() > 0
    assert "--policy" in capsys.readouterr().out


@pytest.mark.parametrize(("options", "cause"), [
    (["missing"], "There is no table missing in us-east-1"),
    (["orders", "--since", "yesterday"], "--since takes a duration"),
    (["orders", "--since", "2199-01-01"], "not before the end"),
    (["orders", "--until", "500d"], "455 days"),
    (["orders", "--profile", "nobody"], "(nobody) could not be found"),
    (["or ders"], "neither a table's name nor its ARN"),
])  # fmt: skip
def test_a_run_that_fails_says_why_and_keeps_the_earlier_file(
    incident, tmp_path, capsys, options, cause
):
    (file := tmp_path / "kept.json").write_text("earlier")
    assert main(["collect", *options, "-o", str(file), "--endpoint", incident.url]) == 2
    assert cause in capsys.readouterr().err
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_each_age_takes_the_finest_period_that_is_kept():
    now = 20_000 * DAY_US + 754_321_000
    window = read_window("999d", None, now)
    spans = list(window.metric_spans())
    assert [span.period_s for span in spans] == [60, 300, 3600]
    for span, days in zip(spans, (15, 63, 455), strict=True):
        assert days - 0.1 < (now - span.start_us) / DAY_US < days
    assert [span.end_us for span in spans[1:]] == [span.start_us for span in spans[:-1]]
    reports = list(window.key_spans())
    assert all(span.end_us - span.start_us <= DAY_US for span in reports)
    assert [span.end_us for span in reports[1:]] == [span.start_us for span in reports[:-1]]


def test_the_printed_commands_give_the_same_table(incident, collect, tmp_path, capsys):
    require("aws", "sudo apt-get install awscli")
    until = format_time(now_us(incident) // MINUTE_US * MINUTE_US)
    times = ["--since", "10m", "--until", until]
    options = ["--commands", "--index", "by_status", "--endpoint", incident.url, *times]
    assert main(["collect", "orders", *options]) == 0
    script = capsys.readouterr().out
    done = subprocess.run(["sh"], input=script, cwd=tmp_path, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    [folder] = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    theirs, ours = read_collected([folder]), collect(incident, *times)
    assert theirs.description == ours.description
    assert replace(theirs, declared=ours.declared, taken_us=ours.taken_us) == ours
