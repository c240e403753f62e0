"""Words a design's problems, and the effects of their fixes."""

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.ceiling import Kind
from thermodynamo.capacity.partitions.split_points import OBSTACLES
from thermodynamo.capacity.units import read_units
from thermodynamo.check.assessment import Assessment, TargetRate, monthly_cost
from thermodynamo.check.findings import problems
from thermodynamo.check.findings.problems import DesignProblem, PlayedFix
from thermodynamo.check.limits import Limit
from thermodynamo.check.sampling.crowds import Crowd
from thermodynamo.check.sampling.profile import TIME_MARK
from thermodynamo.findings.finding import Finding, Fix, fix
from thermodynamo.findings.wording import spelled_key
from thermodynamo.fixes import capacity_changes as changes
from thermodynamo.fixes.traffic_changes import ShardKey
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import figure
from thermodynamo.quantities.sizes import format_size

CEILINGS: dict[Kind, str] = {
    "provisioned": "provisioned capacity",
    "scaling-maximum": "auto scaling maximum",
    "on-demand-maximum": "on-demand maximum",
    "quota": "account quota",
    "partitions": "number of partitions",
    "table-reads": "borrowed read capacity",
}
_TARGETS = {
    "stated": "the stated {} {}s a second",
    "declared": "the {} {}s a second that the table's capacity allows",
    "new-table": "the {} {}s a second that a new on-demand table takes",
}
_ACTIONS: dict[type, str] = {
    changes.SetQuota: "raise-quota",
    changes.SetOnDemandMaximum: "raise-maximum",
    changes.SetWarmThroughput: "pre-warm",
}
_FEW_VALUES = 50
_LONG_WAIT_S = 300

_Words = tuple[str, list[Fix]]  # A message, and the fixes that follow it.


def worded(it: Assessment, problem: DesignProblem) -> Finding:
    limit, key = problem.limit, None
    access = limit.access if limit else None
    match problem:
        case problems.StuckKey():
            (message, fixes), key = _stuck_key(problem), problem.crowd.key
        case problems.SlowKey():
            (message, fixes), key = _slow_key(problem), problem.crowd.key
        case problems.Shortfall():
            message, fixes = _shortfall(it, problem)
        case problems.SlowStart():
            message, fixes = _slow_start(problem)
        case problems.LowMinimum():
            message, fixes = _low_minimum(problem)
        case problems.CostlyProjection():
            (message, fixes), access = _projection(it, problem), WRITE
        case problems.LargeCollection():
            (message, fixes), key = _collections(it, problem), problem.key
        case problems.WholeCollections():
            message, fixes = _collections(it, None)
        case _:
            unread = f"{it.table.name} could not be read whole, so its figures may be wrong."
            message, fixes = " ".join([unread, *it.sample.declared.gaps]), []
    return Finding(
        code=problem.code,
        severity=problem.severity,
        table=it.table.name,
        index=limit.index if limit else None,
        access=access,
        key=key,
        message=message,
        fixes=fixes,
    )


def spelled_wait(seconds: float) -> str:
    """A long wait is given to the minute, since chance decides when each split comes."""
    return rough_duration(seconds if seconds < _LONG_WAIT_S else 60 * round(seconds / 60))


def _target(limit: Limit, target: TargetRate) -> str:
    return _TARGETS[target.origin].format(figure(target.rate), limit.access)


def _held_to(limit: Limit, rate: float, target: TargetRate) -> str:
    return f"That {'is short of' if rate < target.rate else 'covers'} {_target(limit, target)}."


def _stuck_key(problem: problems.StuckKey) -> _Words:
    limit, crowd, target = problem.limit, problem.crowd, problem.target
    message = (
        f"{_who(limit, crowd)} {_why(limit, crowd)} A partition gives {figure(limit.cap)} "
        f"{limit.access} units a second, so {limit.table.name} stops at {figure(limit.key_rate)} "
        f"{limit.access}s a second, whatever its capacity. "
        f"{_held_to(limit, limit.key_rate, target)}"
    )
    if limit.key_rate < target.rate and target.binding and problem.severity != "error":
        message += " A larger sample would settle whether it really is."
    fixes = [_sharding(problem.fix)]
    if crowd.obstacle == "one-item-collection":
        effect = "lets DynamoDB split one key's items, unless their sort key only rises"
        fixes.append(fix("use-global-index", effect))
    return message, fixes


def _slow_key(problem: problems.SlowKey) -> _Words:
    limit, climb = problem.limit, problem.climb
    at_first = limit.rate_with(problem.crowd.share)
    message = (
        f"{_who(limit, problem.crowd)} It starts on one partition, which holds {limit.table.name} "
        f"to {figure(at_first)} {limit.access}s a second. "
        f"{_held_to(limit, at_first, problem.target)} DynamoDB can split it by its sort key"
    )
    if climb and climb.seconds:
        wait = spelled_wait(climb.seconds)
        message += f", and gives {figure(climb.rate)} after about {wait} of throttling"
    return f"{message}.", [_sharding(problem.fix)]


def _who(limit: Limit, crowd: Crowd) -> str:
    distinct = limit.crowds.profile.distinct.count
    names = " and ".join(each.name for each in limit.key.partition)
    share = "All" if crowd.share == 1 else f"{crowd.share:.{0 if crowd.share >= 0.1 else 1}%} of"
    have = f"{limit.access}s to {limit.name} have"
    if crowd.period:
        return (
            f"{names} holds a date, so however evenly a sample is spread, at any moment "
            f"{share.lower()} {have} {spelled_key(crowd.key)}, where {TIME_MARK} is the current "
            f"{crowd.period}."
        )
    few = f", one of only {distinct} values of {names}" if 1 < distinct <= _FEW_VALUES else ""
    return f"{share} {have} {spelled_key(crowd.key)}{few}."


def _why(limit: Limit, crowd: Crowd) -> str:
    match crowd.obstacle:
        case "date-key":
            return f"Each {crowd.period} starts again on one partition, so no split lasts."
        case "splits-off" | None:
            return "Splits for heat are turned off."
        case "increasing-sort-key":
            names = " and ".join(each.name for each in limit.key.sort)
            return f"No split can help: {names} {crowd.evidence}, so new keys all go to one end."
        case "one-index-key" if limit.key.sort:
            return "No split can help: they have the same sort key too."
        case obstacle:
            return f"No split can help: {OBSTACLES[obstacle]}."


def _takes(played: PlayedFix) -> str:
    """The rate that the forecast found with a fix, and the wait for it."""
    after, climb = played.after, played.climb
    if climb is None:
        return (
            f"is sized for {figure(played.wanted)} {after.access}s a second, too many to forecast"
        )
    wait = f" after about {spelled_wait(climb.seconds)} of throttling" if climb.seconds else ""
    return f"takes {figure(climb.rate)} {after.access}s a second{wait}"


def _sharding(played: PlayedFix) -> Fix:
    (change, *raising), after, effect = played.changes, played.after, _takes(played)
    assert isinstance(change, ShardKey)
    shards = change.shards
    if raising:
        effect += f", given {after.units_for(played.wanted):,} {after.access} units"
    if after.access == READ:
        effect += f", from {shards:,} copies that each write must reach"
        return fix("shard-key", effect, shards=shards)
    added_units = (shards - 1) * read_units(0, consistent=False)
    effect += (
        f"; reading a whole key then takes {shards:,} requests in place of one, and up to "
        f"{figure(added_units)} more read units"
    )
    return fix("shard-key", effect, shards=shards, added_read_units=added_units)


def _capacity_fix(played: PlayedFix, action: str, before: str = "", after: str = "") -> Fix:
    (change, *others), effect = played.changes, before + _takes(played)
    if played.after.key_rate < played.wanted:
        effect += ", where a key stops it"
    if others:
        effect += f", once its quota and other limits allow {played.after.ceiling[0]:,.0f} units"
    return fix(_ACTIONS.get(type(change), action), effect + after, **change.members())


def _shortfall(it: Assessment, problem: problems.Shortfall) -> _Words:
    limit = problem.limit
    units, (given, kind) = limit.units_for(problem.target.rate), limit.ceiling
    message = (
        f"{limit.name} needs {units:,} {limit.access} units for {_target(limit, problem.target)}, "
        f"but its {CEILINGS[kind]} gives {figure(given)}."
    )
    if limit.index:
        message += (
            f" Past {figure(limit.capacity_rate)} writes a second it falls behind, and then "
            f"DynamoDB throttles writes to {it.table.name}."
        )
    if limit.index and not it.sample.items:
        message += " A sample would show if few items are in it, or if its entries are small."
    more = monthly_cost(limit.table, limit.access, units - given).provisioned
    role = "as the auto scaling maximum, " * (kind == "scaling-maximum")
    price = f", for ${more:,.2f} more a month" * (kind == "provisioned")
    return message, [_capacity_fix(problem.fix, "raise-capacity", role, price)]


def _slow_start(problem: problems.SlowStart) -> _Words:
    limit, target = problem.limit, problem.target
    ready = f"{figure(limit.resource.capacity(limit.access))} {limit.access} units"
    wait = "auto scaling takes about {} to follow"
    if limit.table.on_demand:
        ready, wait = f"partitions for {ready} a second", "its splits take about {}"
    message = (
        f"{limit.name} starts with {ready}, and needs {limit.units_for(target.rate):,} for "
        f"{_target(limit, target)}. If that comes at once, "
        f"{wait.format(spelled_wait(problem.seconds))}."
    )
    return message, [_capacity_fix(problem.fix, "raise-minimum")]


def _low_minimum(problem: problems.LowMinimum) -> _Words:
    index, rate = problem.limit, problem.target.rate
    message = (
        f"{index.name} scales down to {index.scaled_minimum:,} write units, but needs "
        f"{index.units_for(rate):,} for the {figure(rate)} writes a second that {index.table.name} "
        "takes at its least. After a quiet time it falls behind until auto scaling follows."
    )
    return message, [_capacity_fix(problem.fix, "raise-minimum")]


def _projection(it: Assessment, problem: problems.CostlyProjection) -> _Words:
    whole, saved = it.sample.all_units_per_write(), problem.saved_units
    message = (
        f"What {problem.limit.name} projects makes it take {figure(problem.units)} of the "
        f"{figure(whole)} write units that an item costs. Its keys alone would take "
        f"{figure(problem.units - saved)}."
    )
    effect = f"an item costs {figure(whole - saved)} write units"
    if WRITE in it.stated:
        cost = monthly_cost(it.table, WRITE, saved * it.stated[WRITE])
        effect += (
            f", ${cost.on_demand if it.table.on_demand else cost.provisioned:,.2f} less a month"
        )
    effect += "; other attributes must then be read from the table"
    return message, [fix("narrow-projection", effect, write_units=round(whole - saved, 3))]


def _collections(it: Assessment, large: problems.LargeCollection | None) -> _Words:
    most, own = it.sample.settings.partition_max_bytes, it.own(WRITE)
    names = " and ".join(it.table.local_indexes)
    message = f"Because of {names}, one partition key's items stay in one partition"
    if large is None:
        message += (
            f": at most {format_size(most)}, and {figure(own.rate_with(1))} writes a second. "
            "A sample would show whether any key comes near."
        )
    else:
        message += (
            f", and writes are refused at {format_size(most)}. In the sample, "
            f"{spelled_key(large.key)} has {large.size_bytes:,} bytes, "
            f"{large.size_bytes / most:.0%} of that."
        )
    if large and large.full_in_s is not None:
        leave = "expire sooner" if it.table.ttl_attribute else "are deleted"
        message += (
            f" At {_target(own, it.targets[WRITE])} it is full in {rough_duration(large.full_in_s)}"
            f", unless items {leave}."
        )
    return message, [fix("use-global-index", f"lifts the limit of {format_size(most)} a key")]
