"""Turns problems into findings, each with its fixes and what a forecast says that they do."""

from collections.abc import Iterator

from msgspec.structs import replace

from thermodynamo.errors import ThermodynamoError
from thermodynamo.findings.finding import Finding, Fix, ranked
from thermodynamo.findings.messages import function_message, message
from thermodynamo.findings.problems import (
    FewPartitions,
    HotKey,
    IndexBacklog,
    Outlook,
    Overdrawn,
    Problem,
)
from thermodynamo.findings.rules import find_function_problem, find_problems
from thermodynamo.fixes import effects
from thermodynamo.fixes.backlog_fixes import backlog_fixes
from thermodynamo.fixes.capacity_changes import SetCapacity
from thermodynamo.fixes.function_fixes import function_fixes
from thermodynamo.fixes.proposals import Proposal, propose
from thermodynamo.fixes.trial import Trial
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Scenario, Source, Traffic
from thermodynamo.quantities.durations import NEVER_US


def advise(problem: Problem, trial: Trial) -> Finding:
    """`trial` has the traffic that caused the problem."""
    load, lag = problem.load, problem.lag if isinstance(problem, IndexBacklog) else None
    outlook, fixes, caveat = None, [], ""
    try:
        if load.when == "now" and not isinstance(problem, Overdrawn) and not (lag and lag.paused):
            outlook = trial.outlook(problem.index, problem.access)
        fixes = list(_fixes(problem, trial, outlook))
    except ThermodynamoError:
        caveat = " It would grow too many partitions for its fixes to be forecast."
    if lag and load.when == "lately":  # With no traffic, it catches up as soon as waiting says.
        waits = (Outlook(catches_up_in_s=f["seconds"]) for f in fixes if f["action"] == "wait")
        outlook = next(waits, None)
    crowding = load.crowding if isinstance(problem, HotKey | FewPartitions) else None
    return Finding(
        code=problem.code,
        severity=problem.severity,
        table=problem.table,
        index=problem.index,
        access=problem.access,
        partition=crowding.partition if crowding else None,
        key=problem.key.key if isinstance(problem, HotKey) and not problem.key.in_turn else None,
        since=lag.since if lag else load.since,
        message=message(problem, outlook, trial.scenario.settings) + caveat,
        fixes=fixes,
    )


def _fixes(problem: Problem, trial: Trial, outlook: Outlook | None) -> Iterator[Fix]:
    if isinstance(problem, IndexBacklog):
        yield from backlog_fixes(problem, trial)
    elif isinstance(problem, Overdrawn):
        yield effects.overdrawn_fix(problem)
    else:
        waiting = [Proposal("wait")] if outlook and outlook.recovers_in_s else []
        for proposal in [*propose(problem, trial), *waiting]:
            effect = trial.effect(problem.index, problem.access, *proposal.changes)
            yield effects.rate_fix(problem, proposal, effect, trial)


def simulated_findings(outcome: Outcome) -> list[Finding]:
    """The findings on a scenario that has been played, the most important first."""
    scenario = outcome.scenario
    found = [
        advise(problem, _trial_at_worst(problem, scenario))
        for table, evidence in outcome.evidence.items()
        for problem in find_problems(table, evidence, scenario.settings)
    ]
    for name, function in scenario.functions.items():
        if problem := find_function_problem(function, outcome.tallies[name], scenario.settings):
            found.append(
                Finding(
                    code=problem.code,
                    severity="error",
                    table=function.table,
                    message=function_message(problem),
                    fixes=list(function_fixes(problem, scenario)),
                )
            )
    return ranked(found)


def _trial_at_worst(problem: Problem, scenario: Scenario) -> Trial:
    """The problem's table, with the traffic of its worst moment held steady."""
    table, supply = problem.table, problem.peak.supply
    steady = replace(
        scenario,
        tables={table: scenario.tables[table]},
        traffic={
            name: _steady(scenario.sources[name], rate)
            for name, rate in problem.peak.rates.items()
            if scenario.sources[name].table == table
        },
        functions={},
        actions=(),
        expectations=(),
    )
    if isinstance(problem, IndexBacklog):
        return Trial(replace(steady, start_us=problem.lag.at_us), {table: problem.lag.model})
    if supply.ceiling.kind == "provisioned":  # An action may have changed it.
        steady = SetCapacity(table, problem.index, problem.access, int(supply.capacity)).apply(
            steady
        )
    return Trial(steady)


def _steady(source: Source, items_per_s: float) -> Traffic:
    rate = Rate([(0, items_per_s)])
    if isinstance(source, Traffic):
        return replace(source, rate=rate, start_us=0, end_us=NEVER_US, total_items=None)
    shared = {name: getattr(source, name) for name in Source.__struct_fields__}
    return replace(Traffic(**shared, rate=rate), start_us=0)
