"""A simulation's findings are told in the past, and their fixes hold when it is played again."""

import pytest

from tests.support.fixes import advised

SCENARIO = """
duration: 20m
model: {{burst.seconds: 0}}
tables:
  orders: {table}
traffic:
  load: {{table: orders, operation: put, item_size: 2KB, values: {values}, rate: 1500/s}}
"""


@pytest.fixture
def played(tmp_path):
    def play(table, values):
        path = tmp_path / "scenario.yaml"
        path.write_text(SCENARIO.format(table=table, values=values))
        return advised(path)

    return play


def test_too_little_capacity(played):
    (finding,) = played("{key: [id], read: 5, write: 600}", "{id: unique}").findings
    assert finding.message.startswith("orders throttled 1,4")
    assert finding.message.endswith(
        "It was asked for up to 3,000 write units a second, and had 600."
    )
    fix = finding.fixes[0]
    again = played(f"{{key: [id], read: 5, write: {fix['write']}}}", "{id: unique}")
    assert again.traffic["load"]["accepted"] / 1200 == pytest.approx(fix["per_second"], rel=0.1)


def test_a_key_that_no_split_could_help(played):
    (finding,) = played("{key: [id, at]}", "{id: constant, at: increasing}").findings
    assert (finding.code, finding.fixes[0]["action"]) == ("increasing-sort-key", "shard-key")
    assert "That key asked for up to 3,000 units a second" in finding.message
    assert "No split could help: the sort key only rises" in finding.message
