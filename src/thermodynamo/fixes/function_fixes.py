"""The fixes for a simulated function, each with what the function does in a forecast with it."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.settings import Settings
from thermodynamo.findings.finding import Fix
from thermodynamo.findings.problems import FunctionProblem
from thermodynamo.fixes import effects
from thermodynamo.fixes.probes import Finishing
from thermodynamo.fixes.proposals import Proposal
from thermodynamo.fixes.traffic_changes import ConfigureFunction
from thermodynamo.fixes.trial import play
from thermodynamo.forecast.workload import lambda_rules
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import SECOND_US

_LONGEST_S = 900  # Documented: Lambda's longest time-out.
_ROOM = 2  # An invocation's items are sized to take at most one part in this many of its time-out.


def function_fixes(problem: FunctionProblem, scenario: Scenario) -> Iterator[Fix]:
    function = problem.function
    for action, settings in _proposals(problem, scenario.settings).items():
        change = ConfigureFunction(function.table, None, function.name, settings)
        outcome = play(scenario, change, probe=Finishing(function.name, scenario))
        tally = outcome.tallies[function.name]
        yield effects.function_fix(problem, Proposal(action, (change,)), tally)


def _proposals(problem: FunctionProblem, settings: Settings) -> dict[str, dict[str, object]]:
    match problem.kind:
        case "runaway":
            return {
                "stop-on-error": {"on_error": "stop"},
                "invoke-after-writes": {"invoke_next": "after-writes"},
            }
        case "timeout":
            return {"raise-timeout": _resized(problem, settings)}
        case "loop-detected":
            return {
                "fewer-invocations": _resized(problem, settings),
                "allow-recursion": {"recursion_limit": "off"},
            }
    return {"raise-concurrency": {"concurrency": 1}}


def _resized(problem: FunctionProblem, settings: Settings) -> dict[str, object]:
    """Invocations that fit both in a time-out and in a chain that Lambda lets run."""
    function, speed, limit = problem.function, problem.top_speed, settings.lambda_recursion_limit
    share = max(function.share_of(0), ceil(function.items / limit) if limit else 1)
    share = min(share, int(speed * _LONGEST_S / _ROOM))
    changed: dict[str, object] = {}
    if share != function.share_of(0):
        changed["items_per_invocation"] = share
    if _ROOM * share / speed > function.timeout_us / SECOND_US:
        changed["timeout"] = f"{_LONGEST_S}s"  # Only the time that it takes is paid for.
    if lambda_rules.is_loop(ceil(function.items / share) - 1, settings):
        changed["recursion_limit"] = "off"
    if function.retries == "none":
        changed["retries"] = "boto3"  # Or one throttled item fails the whole invocation.
    return changed
