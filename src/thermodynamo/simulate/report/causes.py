"""What broke first in a run and why, and why an outage outlived its cause."""

from bisect import bisect_right

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import BORROWED
from thermodynamo.forecast.outcome.drains import Drain, Limits
from thermodynamo.forecast.outcome.episodes import Episode
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, figure
from thermodynamo.simulate.report.times import Times
from thermodynamo.simulate.report.usage import NOTABLE_LAG_US
from thermodynamo.simulate.result import Result

_OF_FUNCTIONS = {
    "failing": "invocations of {} began to fail",
    "dropping": "Lambda began to drop the events of {}",
}
_AT_LIMIT = {
    Cause.PROVISIONED: "had {} and no burst left",
    Cause.MAX_ON_DEMAND: "had a maximum of {} and no burst left",
    Cause.ACCOUNT: "the quota allows {}",
    Cause.KEY_RANGE: "one partition was at its cap",
}
_LIMITS = {
    "provisioned": "its write capacity ({})",
    BORROWED: "the table's read capacity, which it borrows ({})",
    "maximum": "its on-demand maximum ({})",
    "quota": "the quota ({})",
    "partitions": "what the partitions with a queue can write ({})",
}
_ALL_OF_IT = 0.95  # This share of burst capacity, or of a partition's cap, counts as the whole.
_LEAST_AFTERMATH_S = 5 * MINUTE_US / SECOND_US


def first_break(result: Result, times: Times) -> list[str]:
    """When the first thing broke and at which limit, then the chief finding that explains it."""
    broken = [
        each
        for each in result.episodes
        if each.reason
        or each.worst_lag_us >= NOTABLE_LAG_US
        or (each.source in result.scenario.functions and each.kind in _OF_FUNCTIONS)
    ]
    if not broken:
        return [each.message for each in result.findings[:1] if each.severity != "note"]
    first = min(broken, key=lambda each: (each.start_us, each.source is not None))
    access = first.reason.access if first.reason else WRITE
    findings = [
        each.message
        for each in result.findings
        if each.table == first.table
        and each.access in (None, access)
        and (each.index == first.index or first.source or each.code == "runaway-function")
    ]
    return [f"At {times.at(first.start_us / SECOND_US)}, {_what(result, first)}.", *findings[:1]]


def _what(result: Result, episode: Episode) -> str:
    if episode.source:
        return _OF_FUNCTIONS[episode.kind].format(episode.source)
    name = f"{episode.table}/{episode.index}" if episode.index else episode.table
    access = episode.reason.access if episode.reason else WRITE
    what = f"{name} began to " + (f"throttle {access}s" if episode.reason else "fall behind")
    trace = result.peaks.traces.get(f"{resource_path(episode.table, episode.index)}/{access}")
    if trace is None:
        return what
    at = min(bisect_right(trace.seconds, episode.start_us / SECOND_US), len(trace.seconds) - 1)
    demand, capacity = trace.values("demand")[at], trace.values("capacity")[at]
    has_burst = trace.values("burst_spent")[at] < _ALL_OF_IT
    cause = episode.reason.cause if episode.reason else None
    if cause is None and demand > capacity and not has_burst:
        cause = _capacity_cause(result, episode)
    if cause is None and trace.values("busiest_partition")[at] >= _ALL_OF_IT:
        cause = Cause.KEY_RANGE
    if cause is Cause.PROVISIONED and episode.index and access == WRITE and has_burst:
        return what  # It is short of the read capacity that it borrows from its table.
    if cause is None or (cause is not Cause.KEY_RANGE and demand <= capacity):
        return what
    asked = f"it was asked for {counted(demand, f'{access} unit')} a second"
    return f"{what}: {asked}, and {_AT_LIMIT[cause].format(figure(capacity))}"


def _capacity_cause(result: Result, episode: Episode) -> Cause | None:
    """Which kind of capacity an index had. On demand, its partitions are the usual limit."""
    seen = next(each for each in result.evidence[episode.table] if each.index == episode.index)
    supply = (seen.loads[WRITE].shortage or seen.loads[WRITE].peak).supply
    if not supply.on_demand:
        return Cause.PROVISIONED
    return Cause.MAX_ON_DEMAND if supply.ceiling.kind == "on-demand-maximum" else None


def aftermath(result: Result, times: Times) -> list[str]:
    """Why writes were throttled long after a backlog stopped growing, for the longest such case.

    It tells how large the backlog was, what held its drain rate down, and what ended it.
    """
    cases = []
    for each in result.episodes:
        path = resource_path(each.table, each.index)
        drain = result.peaks.drains.get(f"{path}/backlog")
        if drain and each.reason and each.reason.access == WRITE:
            end_s = min(drain.until_s, (each.end_us or result.played_us) / SECOND_US)
            since_s = max(drain.at_s, each.start_us / SECOND_US, _overload_end_s(result, path))
            if end_s - since_s >= _LEAST_AFTERMATH_S and drain.entries_left < drain.entries:
                cases.append((end_s - since_s, since_s, each, drain))
    if not cases:
        return []
    length_s, since_s, episode, drain = max(cases, key=lambda each: each[0])
    began_s = min(each.start_us for *_, each, its in cases if its is drain) / SECOND_US
    rate = (drain.entries - drain.entries_left) / (drain.until_s - drain.at_s)
    limits = drain.held_s.most_common(1)[0][0]
    return [
        f"The backlog of {episode.table}/{episode.index} outlived its cause. It reached "
        f"{counted(drain.entries, 'entry', 'entries')} at {times.at(drain.at_s)}, and throttled "
        f"the table's writes for {times.length(since_s + length_s - began_s)}, though the "
        f"overload was over by {times.at(since_s)}.",
        f"It shrank by only {counted(rate, 'entry', 'entries')} a second, held back by "
        f"{_spelled(limits)}.{_scaled_in(result, episode, drain, limits)}",
        _ending(result, times, episode, drain, rate),
    ]


def _overload_end_s(result: Result, path: str) -> float:
    """When an index was last asked for more than it could then write."""
    trace, drain = (
        result.peaks.traces.get(f"{path}/{WRITE}"),
        result.peaks.drains[f"{path}/backlog"],
    )
    if trace is None or not drain.held_s:
        return drain.until_s
    rate = min(units for _, units in drain.held_s.most_common(1)[0][0] or [("", 0.0)])
    demands = zip(trace.seconds, trace.values("demand"), strict=True)
    return max((at for at, units in demands if units >= rate and at <= drain.until_s), default=0)


def _spelled(limits: Limits) -> str:
    return " and by ".join(_LIMITS[name].format(counted(units, "unit")) for name, units in limits)


def _scaled_in(result: Result, episode: Episode, drain: Drain, limits: Limits) -> str:
    path = resource_path(episode.table, episode.index)
    scaled = any(
        (each.kind, each.subject) == ("scaling", path) and each.seconds >= drain.at_s
        for each in result.events
    )
    if not scaled or dict(limits).get("provisioned", drain.capacity) >= drain.capacity:
        return ""
    return (
        f" Auto scaling had cut the index from {figure(drain.capacity)}: it sees only the writes "
        "that get through, and not the backlog."
    )


def _ending(result: Result, times: Times, episode: Episode, drain: Drain, rate: float) -> str:
    until = times.at(drain.until_s)
    if not drain.entries_left:
        return f"It caught up at {until}."
    left = f"{counted(drain.entries_left, 'entry', 'entries')} left"
    left += f", or {rough_duration(drain.entries_left / rate)} more at that rate"
    if drain.until_s >= times.duration_s:
        return f"The run ended with {left}."
    kept = episode.index in result.models[episode.table].backlogs
    return f"{'A restore' if kept else 'Deleting the index'} ended it at {until}, with {left}."
