"""Words the changes that a search found, and what comes of them."""

from thermodynamo.fixes.capacity_changes import SetCapacity, SetOnDemandMaximum, SetQuota
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.consumer_changes import ConfigureConsumer
from thermodynamo.fixes.index_changes import MakeIndexesGlobal, NarrowProjection, RemoveIndex
from thermodynamo.fixes.search import redesigns
from thermodynamo.fixes.search.provisioning import PreWarm, RaiseCapacity, SwitchToOnDemand
from thermodynamo.fixes.search.replay import Harm
from thermodynamo.fixes.traffic_changes import (
    ConfigureFunction,
    ReadEventually,
    ScaleTraffic,
    ShardKey,
    Shuffle,
)
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import date_of, exact_duration, rough_duration
from thermodynamo.quantities.numbers import counted, dollars, figure
from thermodynamo.quantities.sizes import format_size


def instruction(change: ScenarioChange, scenario: Scenario, *, own_names: bool = True) -> str:
    """What the owner is to do, as a sentence without its full stop.

    Traffic is named only with `own_names`, which says that the owner wrote the scenario.
    """
    table = scenario.tables[change.table]
    name = f"{change.table}/{change.index}" if change.index else change.table
    attribute = table.key_names(change.index)[0]
    match change:
        case RaiseCapacity(access=access, units=units, window=window):
            scales = access in table.resources[change.index].scaling
            what = f"auto scaling's minimum {access}s" if scales else f"the {access} capacity"
            when = ""
            if window and window[0]:
                when += f" from {_moment(window[0], scenario)}"
            if window and window[1] < scenario.duration_us:
                when += f" until {_moment(window[1], scenario)}"
            if actions := change.scheduled_actions(scenario):
                when = f" in the scheduled action{'s' * (len(actions) > 1)} {', '.join(actions)}"
            return f"Raise {what} of {name} to {units:,}{when}"
        case PreWarm():
            access, units = change.warm(scenario)
            return (
                f"Pre-warm {name} to {units:,} {access} units, for {change.partitions} partitions"
            )
        case SwitchToOnDemand():
            return f"Make {name} on demand"
        case SetOnDemandMaximum(access=access, units=units):
            return f"Raise the on-demand maximum of {name} to {units:,} {access} units"
        case SetQuota(units=units):
            return f"Ask AWS for a quota of {units:,} units a table"
        case ShardKey(shards=shards):
            return f"Shard {attribute}, the partition key of {name}, {shards:,} ways"
        case Shuffle():
            return f"Write to {name} in random order of {attribute}"
        case ReadEventually():
            return f"Read {name} with eventual consistency"
        case ScaleTraffic(factor=factor):
            return f"Scan {name} at {factor:.0%} of the rate"
        case ConfigureFunction(function=function, settings=settings):
            return f"Give {function} " + ", ".join(f"{k}: {v}" for k, v in settings.items())
        case ConfigureConsumer(after=consumer):
            given = ", ".join(f"{key}: {value}" for key, value in change.members().items())
            return f"Give {consumer.name} {given}"
        case NarrowProjection():
            return f"Replace {name} with an index whose entries are 1KB or less"
        case MakeIndexesGlobal():
            return f"Give {name} global indexes in place of its local ones"
        case SetCapacity(access=access, units=units):
            return f"Set the {access} capacity of {name} to {units:,}"
        case RemoveIndex():
            return f"Delete {name}"
        case redesigns.CacheReads(source=source):
            reads = f"what {source} reads" if own_names else f"the reads of {name}"
            return f"Cache {reads} for {redesigns.CACHE_S}s"
        case redesigns.SparseIndex(value=value):
            return f"Leave {attribute} off the items where it is {value}, so that {name} skips them"
        case redesigns.ShrinkItems(sources=sources, size_bytes=size):
            whose = ", ".join(sources) if own_names else change.table
            return f"Cut the item size of {whose} to {format_size(size)}"
        case redesigns.PaceLoad(source=source):
            paced = change.apply(scenario).traffic[source]
            rate = paced.rate.points[-1][1]
            takes = rough_duration(paced.items_between(0, scenario.duration_us) / rate)
            return f"Pace {source} at {figure(rate)} a second, for {takes}"
        case redesigns.Retry(source=source):
            return f"Have {source} retry what is throttled, and resend what is left unprocessed"
    raise ValueError(f"{type(change).__name__} has no wording.")


def _moment(time_us: int, scenario: Scenario) -> str:
    if not scenario.dated:
        return exact_duration(time_us)
    date = date_of(scenario.start_us + time_us)
    return f"{date:%a} {date.day} {date:%b %H:%M} UTC"


def drawback(change: ScenarioChange) -> str | None:
    """What a change costs its owner that no replay shows."""
    match change:
        case ShardKey(shards=shards):
            return f"A read of one whole key must then gather {shards:,} shards"
        case PreWarm(by_luck=True):
            return "On AWS its busiest keys may still share a partition, until a split parts them"
        case ReadEventually():
            return "A read may then miss the latest write"
        case NarrowProjection():
            return "A query must then get any other attribute from the table"
        case MakeIndexesGlobal():
            return "A key's items then have no size limit, and the indexes no consistent reads"
        case RemoveIndex(index=index):
            return f"Every entry of {index} is destroyed, and nothing can query it any more"
        case redesigns.CacheReads():
            return (
                f"A read may be {redesigns.CACHE_S}s old, and the cache's own price is not counted"
            )
        case redesigns.SparseIndex(value=value):
            return f"The index can then no longer find the items that are {value}"
    return None


def effect(before: Harm, after: Harm, extra_usd: float, where: str = "") -> str:
    """What a fix does to the harm and the cost, as a sentence without its full stop.

    `where` names the table, if the scenario has trouble on others too.
    """
    on = f" on {where}" if where else ""
    if after.lost:
        are = "is" if after.lost == 1 else "are"
        said = f"{counted(after.lost, 'item')} {are} still lost{on}, instead of {before.lost:,}"
    elif before.lost or before.surplus:
        said = f"Nothing is lost{on}"
    elif after.throttled:
        said = f"{counted(after.throttled, 'throttle')}{on}, instead of {before.throttled:,}"
    elif after.lag_s:
        said = f"An index falls at most {rough_duration(after.lag_s)} behind{on}"
    else:
        said = f"Nothing is throttled or falls behind{on}"
    if before.surplus:
        said += (
            ", though the function still runs away" if after.surplus else ", and nothing runs away"
        )
    return priced(said, extra_usd)


def priced(said: str, extra_usd: float) -> str:
    """Adds to a sentence how much more or less the run costs."""
    if not round(extra_usd, 4):
        return f"{said}, at the same cost"
    return f"{said}, for {dollars(abs(extra_usd))} {'more' if extra_usd > 0 else 'less'}"
