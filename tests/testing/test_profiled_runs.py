"""`profile --baseline` on two runs of a user's tests."""

import re

from thermodynamo.cli.main import main

SUITE = """
import pytest

@pytest.fixture
def client(dynamo):
    client = dynamo.client()
    client.create_table(
        TableName="orders", BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}])
    yield client
    client.scan(TableName="orders")

def test_it(client):
    client.put_item(TableName="orders", Item={"pk": {"S": "STATS"}, "text": {"S": "x" * SIZE}})
"""


def test_a_baseline_fails_a_dearer_call_and_a_new_scan_but_not_a_fixtures(
    run_pytest, tmp_path, monkeypatch, capsys
):
    def run(*arguments):
        return main(["profile", *arguments]), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    scan = '    client.scan(TableName="orders")\n'
    for name, text in (
        ("old", SUITE.replace("SIZE", "10")),
        ("new", SUITE.replace("SIZE", "2500") + scan),
    ):
        assert "1 passed" in run_pytest({"test_shop.py": text}, f"--dynamo-record={name}")
    status, out, _ = run("new", "--baseline", "old", "--format", "github")
    assert status == 1
    assert "::error file=test_shop.py,line=16,title=scan in orders::A new scan." in out
    assert re.search("^::error file=test_shop.py,line=15,.*costs 200%25 more", out, re.MULTILINE)
    out = run("new", "--baseline", "old", "--format", "markdown")[1]
    assert re.search(r"\| dearer \(\+200%\) \|.*\| 1 → 3 \|.*test_shop.py:15", out)
    assert run("new", "--baseline", "old", "--ignore", "scan:orders", "--ignore", "dearer")[0] == 0
    assert [run(*each)[0] for each in (["new"], ["new", "--baseline", "new"])] == [0, 0]
    assert run("old", "--baseline", "new")[0] == 0
