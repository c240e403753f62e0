"""The finding on a consumer that falls behind, and what comes of following its fixes."""

import pytest

from tests.support.fixes import by_action, patched, play_with_fixes
from tests.support.scenarios import play


def scenario(key="unique", rate="400/s", write=500, **consumer):
    writes = {"table": "things", "operation": "put", "values": {"pk": key}, "rate": rate}
    return {
        "duration": "1h",
        "tables": {"things": {"key": ["pk"], "read": 1, "write": write}},
        "traffic": {"writes": writes},
        "consumers": {"reader": {"table": "things", **consumer}},
    }


@pytest.mark.parametrize(
    ("document", "severity", "patches"),
    [
        (
            scenario(batch_time="1s"),
            "error",
            {
                "raise-parallelization": {"parallelization": 5},
                "raise-batch-size": {"batch_size": 500},
            },
        ),
        (
            scenario("constant", record_time="10ms"),
            "error",
            {"speed-up-consumer": {"record_time": "2ms"}},
        ),
        (
            scenario(record_time="1ms", **{"from": "10m"}),
            "warning",
            {"start-consumer": {"from": None}},
        ),
    ],
)
def test_each_fix_lets_it_keep_up(document, severity, patches):
    result = play_with_fixes(document)
    assert [(each.code, each.severity) for each in result.findings] == [("consumer-lag", severity)]
    fixes = by_action(result)
    assert {name: fix["patch"]["consumers"]["reader"] for name, fix in fixes.items()} == patches
    for fix in fixes.values():
        after = play(patched(document, fix["patch"]))
        assert (after.findings, after.totals) == ([], fix["outcome"])
    assert (result.remedy is not None) == (severity == "error")


def test_a_remedy_does_not_move_the_loss_from_the_table_to_its_stream():
    document = scenario(write=50, batch_time="1s")
    result = play_with_fixes(document)
    assert [each.code for each in result.findings if each.severity == "error"] == ["table-capacity"]
    assert play(patched(document, result.remedy["patch"])).findings == []
