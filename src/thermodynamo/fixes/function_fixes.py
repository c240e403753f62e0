"""The settings that may cure a simulated function's problem, by the action that names them."""

from math import ceil

from thermodynamo.capacity.settings import Settings
from thermodynamo.findings.problems import FunctionProblem
from thermodynamo.forecast.workload import lambda_rules
from thermodynamo.quantities.durations import SECOND_US

LONGEST_S = 900  # Documented: Lambda's longest time-out.
_ROOM = 2  # An invocation's items are sized to take at most one part in this many of its time-out.


def function_proposals(
    problem: FunctionProblem, settings: Settings
) -> dict[str, dict[str, object]]:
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
    share = min(share, int(speed * LONGEST_S / _ROOM))
    changed: dict[str, object] = {}
    if share != function.share_of(0):
        changed["items_per_invocation"] = share
    if _ROOM * share / speed > function.timeout_us / SECOND_US:
        changed["timeout"] = f"{LONGEST_S}s"  # Only the time that it takes is paid for.
    if lambda_rules.is_loop(ceil(function.items / share) - 1, settings):
        changed["recursion_limit"] = "off"
    if function.retries == "none":
        changed["retries"] = "boto3"  # Or one throttled item fails the whole invocation.
    return changed
