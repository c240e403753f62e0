"""Findings on a function that wrote more than it was meant to, or less."""

from math import ceil

from thermodynamo.capacity.settings import Settings
from thermodynamo.findings.finding import Finding, Fix, fix
from thermodynamo.forecast.workload import lambda_rules as rules
from thermodynamo.forecast.workload.scenario import Function
from thermodynamo.forecast.world import Tally
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import figure

_AMPLIFIED = 1.5  # A function that begins this many times its links has run away.
_LONGEST_S = 900
_ROOM = 2  # A share is sized to take at most one part in this many of its time-out.


def function_findings(function: Function, tally: Tally, settings: Settings) -> list[Finding]:
    name, links, begun = function.name, function.links, round(tally.invocations - tally.retries)
    needs_s = function.share_of(0) / function.top_speed(settings)
    timeout_s, code = function.timeout_us / SECOND_US, "lost-work"
    meant = f"{name} was to write {function.items:,} items"
    if begun >= _AMPLIFIED * links:
        code, fixes = "runaway-function", _restraints(function)
        message = (
            f"{meant} in {links:,} invocations. It wrote {tally.accepted:,.0f} in "
            f"{tally.invocations:,.0f}. Each link invokes the next before its own writes, so "
            "whenever Lambda retries one that failed, another chain begins."
        )
    elif needs_s > timeout_s and round(tally.errors):
        message = (
            f"{meant}, but no invocation can finish. At {figure(function.top_speed(settings))} "
            f"items a second, its {function.share_of(0):,} take {rough_duration(needs_s)}, and it "
            f"times out after {rough_duration(timeout_s)}."
        )
        fixes = [_resized("raise-timeout", function, settings)]
    elif round(tally.dropped) and begun < links and rules.is_loop(begun, settings):
        message = (
            f"{meant} in {links:,} invocations, and wrote {tally.accepted:,.0f}. Lambda takes a "
            f"function that invokes itself for a loop, and ends the chain after {begun:,}."
        )
        allowed = "lets the chain run to its end, with nothing to stop one that runs away"
        fixes = [
            _resized("fewer-invocations", function, settings),
            fix("allow-recursion", allowed, recursion_limit="off"),
        ]
    elif round(tally.dropped) and not function.concurrency:
        message = f"{meant}, but its concurrency is 0, so Lambda drops its events."
        fixes = [fix("raise-concurrency", "lets it run", concurrency=1)]
    else:  # Any other failure is a table's or an index's doing, and is told there.
        return []
    return [
        Finding(code=code, severity="error", table=function.table, message=message, fixes=fixes)
    ]


def _restraints(function: Function) -> list[Fix]:
    most = f"at most {function.links:,} invocations that write {function.items:,} items"
    tries = (function.async_retries + 1) * function.links
    return [
        fix("stop-on-error", f"leaves Lambda nothing to retry: {most}", on_error="stop"),
        fix(
            "invoke-after-writes",
            f"leaves one chain, of at most {tries:,} invocations",
            invoke_next="after-writes",
        ),
    ]


def _resized(action: str, function: Function, settings: Settings) -> Fix:
    """Shares that fit both in a time-out and in a chain that Lambda lets run."""
    speed, limit = function.top_speed(settings), settings.lambda_recursion_limit
    share = max(function.share_of(0), ceil(function.items / limit) if limit else 1)
    share = min(share, int(speed * _LONGEST_S / _ROOM))
    links = ceil(function.items / share)
    details: dict[str, object] = {}
    if share != function.share_of(0):
        details["items_per_invocation"] = share
    if _ROOM * share / speed > function.timeout_us / SECOND_US:
        details["timeout"] = f"{_LONGEST_S}s"  # Only the time that it takes is paid for.
    if rules.is_loop(links - 1, settings):
        details["recursion_limit"] = "off"
    if function.retries == "none":
        details["retries"] = "boto3"  # Or one refused item fails the whole invocation.
    effect = (
        f"writes all {function.items:,} items in {links:,} invocation{'s' * (links > 1)}, if "
        f"{function.table} keeps up"
    )
    return fix(action, effect, **details)
