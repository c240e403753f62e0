"""The ways out of an index's backlog, each with the time that a forecast finds for it."""

from collections.abc import Iterator

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.settings import Settings
from thermodynamo.findings.finding import Fix
from thermodynamo.findings.problems import IndexBacklog
from thermodynamo.fixes import effects
from thermodynamo.fixes.capacity_changes import SetCapacity, SetTableReads
from thermodynamo.fixes.index_changes import DrainIndex, RemoveIndex, RestoreTable, ResumeIndex
from thermodynamo.fixes.proposals import Changes, Proposal, narrowing, within_quota
from thermodynamo.fixes.trial import Trial
from thermodynamo.quantities.durations import SECOND_US

_WORTH_DOING = 0.9  # A fix must take at least a tenth off the time.
_SOON_S = 60  # More capacity than clears a backlog in this long is not worth asking for.


def backlog_fixes(problem: IndexBacklog, trial: Trial) -> Iterator[Fix]:
    """`trial` starts from the table as it was with that backlog."""
    lag, index, where = problem.lag, problem.name, (problem.table, problem.index)
    resumed: Changes = (ResumeIndex(*where),) if lag.paused else ()
    as_is_s = best_s = trial.drain_s(index, *resumed)
    if lag.paused:
        yield effects.drain_fix(problem, Proposal("resume"), as_is_s)
    if not lag.entries:
        return
    raises = []
    for changes in backlog_raises(problem, trial.scenario.settings):
        if (seconds := trial.drain_s(index, *resumed, *changes)) < _WORTH_DOING * best_s:
            raises.append(effects.drain_fix(problem, Proposal("raise-capacity", changes), seconds))
            best_s = seconds
    yield from reversed(raises)
    if not lag.paused:
        capped = not (raises or trial.table.on_demand) and as_is_s > _SOON_S
        yield effects.drain_fix(problem, Proposal("wait"), as_is_s, capped=capped)
    for proposal in narrowing(problem, trial, lag.units / lag.entries):
        if (seconds := trial.drain_s(index, *resumed, *proposal.changes)) < _WORTH_DOING * as_is_s:
            yield effects.drain_fix(problem, proposal, seconds)
    if problem.load.when != "in-run":
        seconds = trial.drain_s(index, DrainIndex(*where))
        yield effects.drain_fix(problem, Proposal("drain"), seconds)
    if not lag.blocking:
        return
    removed = Proposal("delete-index", (RemoveIndex(*where),))
    yield effects.rate_fix(problem, removed, trial.effect(index, WRITE, *removed.changes), trial)
    if lag.restore_to is not None:
        restored = RestoreTable(*where, lag.restore_to)
        patience_us = trial.scenario.settings.control_restore_us + SECOND_US
        seconds = trial.drain_s(index, *resumed, restored, patience_us=patience_us)
        if seconds < _WORTH_DOING * as_is_s:
            yield effects.drain_fix(problem, Proposal("restore", (restored,)), seconds)


def backlog_raises(problem: IndexBacklog, settings: Settings) -> Iterator[Changes]:
    """More write capacity for the index, and then more reads for a table that it borrows from."""
    model, load = problem.lag.model, problem.load
    backlog = model.backlogs[problem.name]
    provisioned = backlog.index.throughput.write.provisioned
    if provisioned is None:
        return
    arriving = 0 if load.when == "lately" else load.peak.units_per_s
    wanted = max(arriving + backlog.units / _SOON_S, 2 * provisioned)
    # Past this, the partition with the longest queue is at its cap.
    partitions = backlog.units / (max(backlog.units_in.values()) or 1)
    if not settings.adaptive_enabled:
        partitions = len(backlog.index.partitions)
    units = within_quota(min(wanted, partitions * backlog.index.partition_cap(WRITE)), settings)
    raised: Changes = ()
    # With no writes coming, auto scaling would lower it to its minimum.
    scaling = model.describe()[problem.index].scaling.get(WRITE)
    if units > (scaling.minimum if scaling else provisioned):
        raised = (SetCapacity(problem.table, problem.index, WRITE, units),)
        yield raised
    if backlog.index.borrowed_units_per_s is not None:
        reads = within_quota(units * len(model.backlogs), settings)
        yield SetTableReads(problem.table, None, READ, reads), *raised
