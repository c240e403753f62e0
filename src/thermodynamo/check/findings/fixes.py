"""Chooses the changes that would let a design take a rate, and forecasts it with them."""

from math import ceil

from thermodynamo.capacity.access import READ
from thermodynamo.check.findings.problems import PlayedFix
from thermodynamo.check.forecasts import Forecasts
from thermodynamo.check.limits import Limit
from thermodynamo.check.sampling.crowds import Crowd
from thermodynamo.fixes import capacity_changes as changes
from thermodynamo.fixes.change import ScenarioChange, changed
from thermodynamo.fixes.traffic_changes import ShardKey
from thermodynamo.forecast.workload.scenario import Scenario

_MOST_CEILINGS = 4  # That one rate can meet in turn.
_SHARD_TRIES = 4
_ENOUGH = 0.99


def more_capacity(forecasts: Forecasts, limit: Limit, rate: float) -> PlayedFix:
    return _played(forecasts, limit, rate, _raising(limit, rate))


def capacity_at_once(forecasts: Forecasts, limit: Limit, rate: float) -> PlayedFix:
    """A higher auto scaling minimum or, on demand, warm throughput."""
    lane, units = (limit.table.name, limit.index, limit.access), limit.units_for(rate)
    if limit.table.on_demand:
        warming = changes.SetWarmThroughput(*lane, _full_size(limit, units))
        return _played(forecasts, limit, rate, [warming])
    return _played(forecasts, limit, rate, [changes.SetCapacity(*lane, units)])


def sharding(forecasts: Forecasts, limit: Limit, crowd: Crowd, rate: float) -> PlayedFix:
    """As many shards as the rate fills partitions, or more if a forecast finds it too few."""
    raising = _raising(limit, rate)
    after = _after(limit, raising)
    shards = max(2, ceil(round(rate / after.rate_with(crowd.share), 6)))
    for _ in range(_SHARD_TRIES):
        both = [ShardKey(limit.table.name, limit.index, shards), *raising]
        climb = forecasts.climb([limit], rate, both)
        if climb is None or climb.rate >= _ENOUGH * rate:
            break
        shards *= 2
    return PlayedFix(both, rate, after, climb)


def _played(
    forecasts: Forecasts, limit: Limit, rate: float, made: list[ScenarioChange]
) -> PlayedFix:
    after = _after(limit, made)
    return PlayedFix(made, rate, after, forecasts.climb([limit], min(rate, after.rate), made))


def _after(limit: Limit, made: list[ScenarioChange]) -> Limit:
    name = limit.table.name
    before = Scenario(name=name, duration_us=0, settings=limit.settings, tables={name: limit.table})
    after, _ = changed(before, made)
    return limit.under(after.tables[name], after.settings)


def _raising(limit: Limit, rate: float) -> list[ScenarioChange]:
    """Raises each ceiling that the rate meets, the lowest first."""
    made: list[ScenarioChange] = []
    units = limit.units_for(rate)
    while (after := _after(limit, made)).ceiling.units_per_s < units and len(made) < _MOST_CEILINGS:
        made.append(_raised(after, units))
    # The model serves whatever is provisioned, but DynamoDB would refuse to provision this much.
    if (after.allowance.provisioned or 0) > after.settings.quota_table_units:
        made.append(changes.SetQuota(limit.table.name, limit.index, units))
    return made


def _raised(limit: Limit, units: int) -> ScenarioChange:
    table = limit.table
    lane = (table.name, limit.index, limit.access)
    match limit.ceiling.kind:
        case "quota":
            quota = _full_size(limit, units) if table.on_demand else units
            return changes.SetQuota(table.name, limit.index, quota)
        case "scaling-maximum":
            return changes.SetScalingMaximum(*lane, units)
        case "on-demand-maximum":
            return changes.SetOnDemandMaximum(*lane, units)
        case "table-reads":
            return changes.SetTableReads(table.name, None, READ, units * (len(table.resources) - 1))
        case "partitions":
            return changes.SetWarmThroughput(*lane, _full_size(limit, units))
    return changes.SetCapacity(*lane, units)


def _full_size(limit: Limit, units: int) -> int:
    """Warm throughput and the on-demand quota are given as if `limits.scale` were 1."""
    return ceil(units / limit.settings.limits_scale)
