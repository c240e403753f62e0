"""Words the effect that a forecast found for a fix, and gives the fix its form in JSON."""

from math import ceil
from typing import NamedTuple

from thermodynamo.capacity.reasons import Cause
from thermodynamo.findings.finding import Fix, fix
from thermodynamo.findings.problems import IndexBacklog, Problem, ScalingLag
from thermodynamo.fixes.capacity_changes import (
    SetCapacity,
    SetOnDemandMaximum,
    SetTableReads,
    SetWarmThroughput,
)
from thermodynamo.fixes.change import Changes, ScenarioChange
from thermodynamo.fixes.pricing import Price
from thermodynamo.fixes.proposals import Proposal
from thermodynamo.fixes.search.redesigns import CACHE_S
from thermodynamo.fixes.trial import Effect, Trial
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import counted, figure

# What is said around the rate, the time or the count that the forecast found.
_RATES = {
    "narrow-projection": "with a new index whose entries are 1KB or less, {}",
    "delete-index": "without the index, {}; every entry is lost, and nothing can query it",
    "cache-reads": f"with answers kept for {CACHE_S}s, {{}}; the cache's own price is not counted",
    "sparse-index": "{}; the index can then no longer find those items",
    "wait": "if the traffic stays as it is, {}",
}
_DRAINS = {
    "narrow-projection": "a new index whose entries are 1KB or less would clear this backlog {}",
    "drain": "applies the whole backlog {}, which AWS has no way to do",
    "restore": "gives a new table with no backlog {}, and loses every write since that time",
}
_LIMITS = {
    Cause.PROVISIONED: "the capacity of {}",
    Cause.KEY_RANGE: "a partition's cap in {}",
    Cause.ACCOUNT: "the quota on {}",
    Cause.MAX_ON_DEMAND: "the on-demand maximum of {}",
    None: "the pace of {}",
}
_FURTHER: dict[type, str] = {
    SetCapacity: "a capacity",
    SetOnDemandMaximum: "a maximum",
    SetWarmThroughput: "warm throughput",
}
_FURTHER_ACTIONS = dict(zip(_FURTHER, ("raise-capacity", "raise-maximum", "pre-warm"), strict=True))
_FULL_SIZE = {"pre-warm": "warm throughput", "raise-quota": "the quota"}


class PlayedFix(NamedTuple):
    """A fix, and the changes that were played for it."""

    fix: Fix
    changes: Changes = ()


def rate_fix(problem: Problem, proposal: Proposal, effect: Effect, trial: Trial) -> PlayedFix:
    """A fix after which so many requests a second pass."""
    action, settings = proposal.action, trial.scenario.settings
    per_second = effect.wanted if effect.is_complete else effect.per_second
    wanted = counted(effect.wanted, problem.access)
    takes = f"takes {figure(per_second)} of {wanted} a second"
    if effect.is_complete:
        takes = f"takes {'the' if figure(effect.wanted) == '1' else 'all'} {wanted} a second"
    if not effect.wanted:
        takes = f"the table takes {problem.access}s again"
    if effect.seconds:
        takes += f" after about {rough_duration(effect.seconds)}"
    remarks = [_RATES.get(action, "{}").format(takes)]
    if action == "shard-key":
        luck = "share one partition" if settings.split_enabled else "hash as in this forecast"
        remarks[0] += f", if the shards {luck}"
    for change in proposal.changes:
        if _is_further(change, proposal, problem):
            ((access, units),) = change.members().items()
            what = f"{_FURTHER[type(change)]} of {units:,} {access} units"
            remarks.append(f"{change.index or change.table} needs {what} too")
        elif isinstance(change, SetTableReads):
            remarks.append("the index borrows its table's reads")
        elif isinstance(change, SetCapacity):
            remarks += _on_capacity(problem, action, change, trial)
    if effect.limit and not effect.is_complete:
        limit = _LIMITS[effect.limit.cause].format(effect.limit.index or problem.table)
        if effect.limit.borrowed:
            limit = f"the read capacity that {effect.limit.index} borrows from {problem.table}"
        remarks.append(f"{limit} is then the limit")
    if action in _FULL_SIZE and (scale := settings.limits_scale) != 1:
        remarks.append(f"{_FULL_SIZE[action]} is in full-size units, before limits.scale={scale:g}")
    figures = {"seconds": ceil(effect.seconds), "per_second": round(per_second, 3)}
    return _fix(problem, proposal, "; ".join(remarks), trial, **figures)


def _on_capacity(problem: Problem, action: str, change: SetCapacity, trial: Trial) -> list[str]:
    """What else the owner must know about provisioning those units."""
    remarks = []
    if action != "raise-capacity":
        remarks.append(f"it needs {counted(change.units, f'{change.access} unit')} too")
    scaling = trial.table.resources[problem.index].scaling.get(change.access)
    if scaling and change.units > scaling.maximum:
        remarks.append("make that auto scaling's minimum and maximum")
    elif scaling or isinstance(problem, ScalingLag):
        remarks.append("make that auto scaling's minimum")
    if change.units == trial.scenario.settings.quota_table_units:
        remarks.append("quota.table_units allows no more")
    return remarks


def drain_fix(
    problem: IndexBacklog, proposal: Proposal, seconds: float, trial: Trial, *, capped: bool = False
) -> PlayedFix:
    """A fix after which a backlog empties. `capped` is whether more capacity would not help."""
    when = f"in {rough_duration(seconds)}" if seconds else "at once"
    said = _DRAINS.get(proposal.action, "clears the backlog {}, with no more writes").format(when)
    if not problem.lag.entries:
        said = "keeps it up to date, as its capacity allows"
    elif problem.lag.paused and proposal.action == "raise-capacity":
        said = f"once resumed, {said}"
    elif capped:
        said += "; more capacity would not help"
    return _fix(problem, proposal, said, trial, seconds=ceil(seconds))


def overdrawn_fix(problem: Problem) -> PlayedFix:
    seconds = problem.load.overdrawn_s
    said = f"it takes {problem.access}s again in {rough_duration(seconds)}"
    return PlayedFix(fix("wait", said, seconds=ceil(seconds), **Price().members()))


def _is_further(change: ScenarioChange, proposal: Proposal, problem: Problem) -> bool:
    """Whether a fix's own members have no place for it, so that it goes under `also`."""
    if type(change) is SetCapacity:
        return change.index != problem.index or proposal.action == "pre-warm"
    return type(change) in _FURTHER and change is not proposal.changes[0]


def _fix(
    problem: Problem, proposal: Proposal, said: str, trial: Trial, **figures: object
) -> PlayedFix:
    members: dict[str, object] = {}
    also: list[dict[str, object]] = []
    for change in proposal.changes:
        if _is_further(change, proposal, problem):
            action = _FURTHER_ACTIONS[type(change)]
            also.append({"action": action, "index": change.index, **change.members()})
        else:
            members |= change.members()
    if also:
        members["also"] = also
    price = trial.price(*proposal.changes) if proposal.changes else Price()
    if proposal.changes:
        result, mark, remarks = said.partition(";")
        is_free = price == Price() and all(map(trial.raises_minimum, proposal.changes))
        why = ", as auto scaling would go as high by itself" if is_free else ""
        said = f"{result}, {price.spelled()}{why}{mark}{remarks}"
    made = fix(proposal.action, said, **members, **figures, **price.members())
    return PlayedFix(made, proposal.changes)
