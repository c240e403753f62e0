"""A patch fits the user's own file, however it is written, and `--apply` keeps that file's text."""

import json

import pytest
import yaml

from tests.support.fixes import advised, all_fixes, patched
from thermodynamo.cli.main import main
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.simulate.result import simulate

SHARED = """\
# Two shops.
duration: 20m
tables:
  busy: &table  # The first.
    key: [id]
    read: &scaled {min: 5, max: 50}
    write: *scaled
    partitions: 1
  quiet: *table
  other: {<<: *table, read: 7}
traffic:
  orders: &orders {table: busy, operation: put, values: {id: unique}, rate: 2000/s}
  browsing: {<<: *orders, table: quiet, rate: 1/s}  # Never throttled.
  more: {<<: *orders, table: other, rate: 300/s}
actions:
  - {at: 600s, update: busy, write: 10}
  - {at: 300s, stop: browsing}  # It closes early.
"""

NAMING_FILES = """\
duration: 20m
tables:
  orders: {from: data/template.yaml}
traffic:
  place:
    table: orders
    operation: put
    values: {id: {sample: data/items.csv}}
    rate: {csv: data/rates.csv, values: rate}
  look: {table: orders, operation: get, values: {id: constant}, rate: {csv: data/rates.csv, values: rate, times: 4}}
"""

UNEVEN = """\
duration: 20m
tables: {orders: {key: [id], read: 5, write: 400, partitions: 2}}
traffic: {w: {table: orders, operation: put, values: {id: {by_partition: [3, 1]}}, rate: 3000/s}}
"""

TEMPLATE = """\
Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      ProvisionedThroughput: {ReadCapacityUnits: 5, WriteCapacityUnits: 50}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "data/template.yaml").write_text(TEMPLATE)
    (tmp_path / "data/items.csv").write_text("id\n" + "hot\n" * 9 + "cold\n")
    rows = "".join(f"2026-11-09T00:0{n}:00Z,2000\n" for n in range(10))
    (tmp_path / "data/rates.csv").write_text("time,rate\n" + rows)
    return tmp_path


def saved(folder, text):
    (folder / "plan.yaml").write_text(text)
    return folder / "plan.yaml"


@pytest.mark.parametrize("text", [SHARED, NAMING_FILES, UNEVEN], ids=["anchors", "files", "uneven"])
def test_each_patch_and_the_mended_file_give_the_stated_outcome(folder, text, capsys):
    mended = folder / "out/mended.yaml"
    assert main(["simulate", str(saved(folder, text)), "--json", "--apply", str(mended)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["remedy"]["outcome"]["failed"] == 0 < result["outcome"]["failed"]
    assert simulate(read_scenario(mended)).totals == result["remedy"]["outcome"]
    for fix in (each for finding in result["findings"] for each in finding["fixes"]):
        assert len(json.dumps(fix["patch"])) < 500  # No file's rows are written out.
        document = patched(yaml.safe_load(text), fix["patch"])
        again = read_scenario(saved(folder, yaml.safe_dump(document, sort_keys=False)))
        assert simulate(again).totals == fix["outcome"], fix


def test_apply_keeps_comments_and_leaves_what_shares_an_anchor_alone(folder):
    path, mended = saved(folder, SHARED), folder / "mended.yaml"
    main(["simulate", str(path), "--apply", str(mended)])
    for comment in (
        "# Two shops.",
        "# The first.",
        "# Never throttled.",
        "at: 300s, stop: browsing}",
        "# It closes early.",
    ):
        assert comment in mended.read_text()
    assert read_scenario(mended).tables["quiet"] == read_scenario(path).tables["quiet"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--apply plan.yaml", "would overwrite the scenario or its data"),
        ("--apply data/rates.csv", "would overwrite the scenario or its data"),
        ("--apply new.yaml --no-fixes", "--apply needs the remedy"),
        ("--apply new.yaml --report new.yaml", "need different files"),
        ("--apply missing/new.yaml", "Cannot write the scenario"),
    ],
)
def test_apply_refuses_before_the_run(folder, arguments, cause, monkeypatch, capsys):
    monkeypatch.chdir(saved(folder, NAMING_FILES).parent)
    assert main(["simulate", "plan.yaml", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert ((folder / "plan.yaml").read_text(), (folder / "new.yaml").exists()) == (
        NAMING_FILES,
        False,
    )


def test_no_fixes_keeps_the_findings_and_the_outcome(folder, capsys):
    main(["simulate", str(saved(folder, UNEVEN)), "--json", "--no-fixes"])
    result = json.loads(capsys.readouterr().out)
    assert (result["remedy"], {len(each["fixes"]) for each in result["findings"]}) == (None, {0})
    assert result["outcome"]["failed"] == result["traffic"]["w"]["failed"] > 0


def test_a_table_from_a_template_can_be_made_on_demand(folder):
    fixes = all_fixes(
        advised(
            saved(
                folder,
                NAMING_FILES.replace("times: 4", "times: 0.01").replace(
                    "{sample: data/items.csv}", "unique"
                ),
            )
        )
    )
    assert {"tables": {"orders": {"billing": "on-demand"}}} in [each["patch"] for each in fixes]


def test_worker_processes_change_nothing(folder):
    alone, shared = (advised(saved(folder, UNEVEN), processes) for processes in (1, 2))
    assert (all_fixes(alone), alone.remedy) == (all_fixes(shared), shared.remedy)
