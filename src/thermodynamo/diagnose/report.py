"""The simulator's report of a real table's trouble, replayed, with the diagnosis's findings."""

from collections.abc import Callable

from msgspec.structs import replace

from thermodynamo.diagnose.diagnosis import Diagnosis
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.simulate.report.page import render_page
from thermodynamo.simulate.report.summary import Summary
from thermodynamo.simulate.result import simulate


def report_page(
    found: Diagnosis,
    file: ScenarioFile,
    printable: Callable[[str], str],
    on_progress: Callable[[float], None],
) -> str:
    scenario = file.read({})
    scenario = replace(scenario, name=f"{next(iter(scenario.tables))}, replayed")
    result = simulate(scenario, on_progress=on_progress)
    return render_page(Summary(result, file.document), printable)
