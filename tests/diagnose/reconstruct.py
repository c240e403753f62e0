"""Makes the bundled reconstruction: `python -m tests.diagnose.reconstruct` writes it again."""

from pathlib import Path

from msgspec.structs import replace

from tests.diagnose.observing import observe
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.quantities.durations import MINUTE_US

EXAMPLES = Path(__file__).parents[2] / "examples"
BUNDLED = EXAMPLES / "invisible-process.collected.jsonl"


def at_hour_30(**options):
    """What AWS would show of `invisible-process` then, with counts that are five hours old."""
    scenario = read_scenario(EXAMPLES / "invisible-process.yaml")
    tables = {"records": replace(scenario.tables["records"], recovery_days=35)}  # It was restored.
    options = {"counts_age_minutes": 300, "until_us": 30 * 60 * MINUTE_US, **options}
    return observe(replace(scenario, tables=tables), **options)


if __name__ == "__main__":
    BUNDLED.write_text(at_hour_30()[0])
