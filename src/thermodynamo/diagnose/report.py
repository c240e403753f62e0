"""The simulator's report of a real table's trouble, replayed, with the diagnosis's findings."""

from collections.abc import Callable
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from thermodynamo.diagnose.finding import Diagnosed
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.findings.finding import Finding, Fix
from thermodynamo.simulate.report.summary import RunSummary
from thermodynamo.simulate.result import simulate

# Given a finding and one of its fixes as JSON, what to do, in words.
Speller = Callable[[dict[str, Any], Fix], str]


def replayed(
    findings: list[Diagnosed],
    file: ScenarioFile,
    spell: Speller,
    on_progress: Callable[[float], None],
) -> RunSummary:
    """The charts are the model's. The fixes must have their `outcome` on this file."""
    scenario = file.read({})
    scenario = replace(scenario, name=f"{next(iter(scenario.tables))}, replayed")
    result = simulate(scenario, on_progress=on_progress)
    told = [_for_page(each, spell) for each in findings]
    return RunSummary(replace(result, findings=told), file.document)


def _for_page(finding: Diagnosed, spell: Speller) -> Finding:
    fixes: list[Fix] = [
        fix
        | {
            "changes": [spell(to_builtins(finding), fix)],
            "effect": fix["effect"][0].upper() + fix["effect"][1:],
            "patch": fix["patch"] if "outcome" in fix else {},
        }
        for fix in finding.fixes
    ]
    return replace(finding, message=" ".join([finding.message, *finding.evidence]), fixes=fixes)
