"""Rules on keys that put more on one partition than it gives."""

from collections.abc import Iterator

from thermodynamo.capacity.access import READ
from thermodynamo.capacity.ceiling import ceiling
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.findings.fixes import sharding
from thermodynamo.check.findings.problems import DesignProblem, SlowKey, StuckKey
from thermodynamo.check.limits import Limit
from thermodynamo.check.sampling.crowds import Crowd
from thermodynamo.findings.finding import Severity

_NEARLY_ALL = 0.9
_TABLE_CODES = {
    "increasing-sort-key": "increasing-sort-key",
    "one-item-collection": "lsi-blocks-split",
}


def key_problems(it: Assessment) -> Iterator[DesignProblem]:
    yield from filter(None, (_problem(it, limit) for limit in it.writes))
    # Reads fall on the same keys, so they are named apart only when they add something.
    if (reads := it.own(READ)).worst and _surely_fails(it, reads, reads.worst):
        yield _stuck(it, reads, reads.worst, "error")


def _surely_fails(it: Assessment, limit: Limit, crowd: Crowd) -> bool:
    target = it.targets[limit.access]
    return target.binding and limit.rate_with(crowd.sure_share) < target.rate


def _problem(it: Assessment, limit: Limit) -> DesignProblem | None:
    target, worst = it.targets[limit.access], limit.worst
    if worst and limit.key_rate < target.rate:
        return _stuck(it, limit, worst, "error" if _surely_fails(it, limit, worst) else "warning")
    # However modest today's rate, such a key leaves little room to grow.
    unplanned = target.origin != "stated" and worst and worst.share > 1 / ON_DEMAND_PARTITIONS
    if worst and (worst.share >= _NEARLY_ALL or unplanned):
        return _stuck(it, limit, worst, "warning")
    top = limit.crowds.keys[0] if limit.crowds.keys else None
    if top and limit.rate_with(top.share) < target.rate:
        return _slow_to_split(it, limit, top)
    on_demand = ceiling(Resource(None, Throughput(), limit.settings, 0), limit.access, None)
    if worst and limit.cap / worst.share < on_demand.units_per_s:
        return _stuck(it, limit, worst, "note")
    if top and top.share >= _NEARLY_ALL:
        return _slow_to_split(it, limit, top)
    return None


def _stuck(it: Assessment, limit: Limit, crowd: Crowd, severity: Severity) -> StuckKey:
    target = it.targets[limit.access]
    # With nothing to fix today, the shards are for the day when capacity is the only limit.
    rates = (target.rate, limit.capacity_rate, 2 * limit.key_rate)
    wanted = next(each for each in rates if each > limit.key_rate)
    fix = sharding(it.forecasts, limit, crowd, wanted)
    return StuckKey(_code(limit, crowd), severity, limit, target, fix, crowd)


def _slow_to_split(it: Assessment, limit: Limit, crowd: Crowd) -> SlowKey:
    target, at_first = it.targets[limit.access], limit.rate_with(crowd.share)
    fails = at_first < target.rate
    wanted = target.rate if fails else 2 * at_first
    serious = fails and (target.binding or crowd.share >= _NEARLY_ALL)
    fix = sharding(it.forecasts, limit, crowd, wanted)
    # Given the capacity that the fix has, so that only splits are waited for.
    climb = it.forecasts.climb([limit], min(wanted, fix.after.rate), fix.changes[1:])
    severity: Severity = "warning" if serious else "note"
    return SlowKey(_code(limit, crowd), severity, limit, target, fix, crowd, climb)


def _code(limit: Limit, crowd: Crowd) -> str:
    if crowd.period:
        return "date-key"
    return "index-hot-key" if limit.index else _TABLE_CODES.get(crowd.obstacle or "", "hot-key")
