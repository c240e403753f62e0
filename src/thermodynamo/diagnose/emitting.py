"""Writes a diagnosis's scenario, and plays it for the report and for each fix's `outcome`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import yaml

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.findings.finding import Fix
from thermodynamo.fixes.search.replay import replay
from thermodynamo.forecast.workload.scenario import Scenario

_HEADING = """\
# From `thermodynamo diagnose`. The rates are what was consumed and what was throttled, retries
# included, so they are the most that can have been wanted. The keys are made up.
"""


def scenario_file(scenario: Scenario, path: Path) -> ScenarioFile:
    """The scenario as a file at that path would hold it. Nothing is written."""
    document = scenario_document(scenario)
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    return ScenarioFile(path, (_HEADING + text).encode(), document, {})


def add_outcomes(
    fixes: Iterable[Fix], file: ScenarioFile, on_progress: Callable[[float], None]
) -> dict[str, float]:
    """Gives each fix what `simulate` gives for the file with its patch, and returns that for the
    file as it is."""
    as_is = replay(file.read({}), 0).totals()
    patched = [each for each in fixes if "patch" in each]
    for done, each in enumerate(patched, 1):
        with suppress(ThermodynamoError):  # A scenario may not ask for more than the quotas.
            patch = each["patch"]
            each["outcome"] = replay(file.read(patch), 0).totals() if patch else as_is
        on_progress(done / len(patched))
    return as_is
