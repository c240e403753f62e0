import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import run_command
from thermodynamo.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENARIO = """
duration: 60s
model: {burst.starts_full: false}
tables:
  orders: {key: [id], read: 5, write: 5}
traffic:
  checkout: {table: orders, operation: put, values: {id: unique}, rate: {0s: 5/s, 20s: 20/s, 40s: 0/s}}
"""


@pytest.fixture
def simulate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")
    Path("rush.yaml").write_text(SCENARIO)

    def run(*arguments):
        return main(["simulate", *arguments]), *capsys.readouterr()

    return run


def test_the_verdict_comes_first_and_the_cost_last(simulate):
    status, out, err = simulate("rush.yaml", "--verbose")
    assert (status, err) == (0, "")
    assert out.startswith("checkout failed for 20s, from 20s to 40s.")
    order = ["What breaks first", "Headroom", "Findings", "Events", "The run costs"]
    assert sorted(order, key=out.index) == order


def test_a_failed_expectation_is_status_1_and_still_gets_its_report(simulate):
    Path("rush.yaml").write_text(
        SCENARIO + "expect: [{value: traffic/checkout/offered, max: 499.5}]"
    )
    status, out, _ = simulate("rush.yaml", "--report", "out.html")
    assert (status, out[:21]) == (1, "1 expectation failed.")
    assert "FAILED  traffic/checkout/offered at the end: 500 (expected at most 499.5)" in out
    assert "1 expectation failed." in Path("out.html").read_text()


def test_json_is_all_that_an_exact_run_prints(simulate):
    done = run_command("simulate", "rush.yaml", "--json", "--exact", "--report", "out.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["traffic"]["checkout"]["throttled"] > 0
    assert "request by request" in Path("out.html").read_text()


def test_a_function_that_may_never_run_is_not_called_fine(simulate):
    function = "{table: orders, values: {id: unique}, items: 10, concurrency: 0}"
    Path("rush.yaml").write_text(
        f"{SCENARIO.split('traffic:')[0]}functions: {{loader: {function}}}"
    )
    assert simulate("rush.yaml")[1].startswith("loader lost events at the start.")


def test_set_wins_over_the_file(simulate):
    _, out, _ = simulate("rush.yaml", "--set", "burst.starts_full=true", "--seed", "7")
    assert out.startswith("Nothing was throttled or lost, but orders came within 1m20s")
    assert "seed 7" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Missing argument"),
        ("elsewhere/rush.yaml", "Cannot read it"),
        ("invisible-proces", "Did you mean invisible-process?"),
        ("--print-example invisible", "Did you mean invisible-process?"),
        ("rush.yaml --seed x", "--seed"),
        ("rush.yaml --set burst", "--set takes NAME=VALUE"),
        ("rush.yaml --report nowhere/out.html", "No such file or directory"),
        ("rush.yaml --report .", "not a file"),
        ("rush.yaml --report rush.yaml/out.html", "Not a directory"),
        (f"rush.yaml --report {'n' * 300}", "too long"),
    ],
)
def test_bad_input_is_refused_before_the_run(simulate, monkeypatch, arguments, message):
    monkeypatch.delattr("thermodynamo.simulate.result.simulate")
    status, out, err = simulate(*arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert os.listdir() == ["rush.yaml"]


@pytest.mark.parametrize(
    "report", ["in/plan.yaml", "in/../in/rates.csv", "in/items.csv", "soft", "hard"]
)
def test_a_report_never_overwrites_what_the_run_reads(simulate, report):
    source = "{table: orders, operation: put, values: {id: {sample: items.csv}}, rate: {csv: rates.csv, values: rate}}"
    files = {
        Path("in/plan.yaml"): f"{SCENARIO}  more: {source}",
        Path("in/rates.csv"): "time,n\n0,1\n10,2\n",
        Path("in/items.csv"): "id\na\n",
    }
    Path("in").mkdir()
    for path, text in files.items():
        path.write_text(text)
    Path("soft").symlink_to("in/rates.csv")
    Path("hard").hardlink_to("in/plan.yaml")
    status, out, err = simulate("in/plan.yaml", "--report", report)
    assert (status, out) == (2, "")
    assert "would overwrite" in err
    assert {path: path.read_text() for path in files} == files


@pytest.mark.parametrize(
    "report", ["main.tf", "terraform.tfvars", "serverless.yml", "tables.yml", "export/a.json"]
)
def test_nor_what_its_templates_and_exports_lead_to(simulate, report):
    files = {
        "plan.yaml": "duration: 1s\ntables: {one: {from: .}, two: {from: serverless.yml}}\n"
        "traffic: {t: {table: one, operation: put, rate: 1/s, values: {id: {sample: export}}}}",
        "main.tf": 'resource "aws_dynamodb_table" "one" {\nname = "one"\nhash_key = "id"\n'
        'billing_mode = "PAY_PER_REQUEST"\nattribute {\nname = "id"\ntype = "S"\n}\n}\n',
        "terraform.tfvars": "unused = 1\n",
        "serverless.yml": "service: shop\nresources: ${file(tables.yml)}",
        "tables.yml": "Resources: {Two: {Type: AWS::Serverless::SimpleTable}}",
        "export/a.json": '{"id": "a"}',
    }
    Path("export").mkdir()
    for name, text in files.items():
        Path(name).write_text(text)
    status, _, err = simulate("plan.yaml", "--report", report)
    assert (status, Path(report).read_text()) == (2, files[report])
    assert "would overwrite" in err


def test_a_report_replaces_an_earlier_one(simulate):
    Path("out.html").write_text("earlier")
    assert simulate("rush.yaml", "--report", "out.html")[0] == 0
    assert Path("out.html").read_text().startswith("<!doctype html>")
    assert sorted(os.listdir()) == ["out.html", "rush.yaml"]


@pytest.mark.parametrize("name", ["adaptive-capacity", "examples/adaptive-capacity.yaml"])
def test_an_example_runs_from_any_folder_unless_there_is_such_a_file(simulate, name):
    assert list(json.loads(simulate(name, "--json")[1])["traffic"]) == ["uneven"]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(SCENARIO)
    assert list(json.loads(simulate(name, "--json")[1])["traffic"]) == ["checkout"]


def test_each_example_is_listed_and_can_be_printed(simulate):
    listed = [
        line.split()[0] for line in simulate("--list-examples")[1].splitlines() if line[0] != " "
    ]
    assert sorted(listed) == sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
    for name in listed:
        assert simulate("--print-example", name) == (0, (EXAMPLES / f"{name}.yaml").read_text(), "")


def test_the_entry_point_imports_nothing_heavy():
    code = "import sys, thermodynamo.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"thermodynamo.simulate", "yaml", "jinja2", "rich"} & set(loaded)


def test_no_line_ends_in_spaces(simulate):
    _, out, _ = simulate("rush.yaml", "--verbose")
    assert "Findings" in out
    assert [line for line in out.splitlines() if line.endswith(" ")] == []
