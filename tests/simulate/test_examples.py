from pathlib import Path

import pytest

from thermodynamo.files.scenarios import read_scenario
from thermodynamo.simulate.result import simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
RUNAWAY = ["runaway-function", "index-hot-key", "index-backlog"]

# The findings of severity `error` that each must lead with.
ERRORS = {
    "adaptive-capacity": [],
    "bulk-load": [],
    "flash-sale": ["autoscaling-lag"],
    "hot-counter": ["hot-key"],
    "invisible-process": RUNAWAY,
    "invisible-process-fixed": [],
    "invisible-process-today": RUNAWAY,
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_example_meets_its_expectations(path):
    result = simulate(read_scenario(path))
    assert result.outcomes
    assert [each for each in result.outcomes if not each.holds] == []
    errors = [each.code for each in result.findings if each.severity == "error"]
    assert errors[: len(ERRORS[path.stem]) or None] == ERRORS[path.stem]
    assert 200 <= len(result.seconds) <= 2000


def test_without_adaptive_capacity_the_busy_partition_is_held_to_its_share():
    path = EXAMPLES / "adaptive-capacity.yaml"
    result = simulate(read_scenario(path, {"adaptive.enabled": "false"}))
    # Its 30,000 units of burst last 600 seconds, and then it loses 50 a second.
    assert result.traffic["uneven"]["throttled"] == pytest.approx(50 * 1200, rel=0.02)
    assert not result.holds
