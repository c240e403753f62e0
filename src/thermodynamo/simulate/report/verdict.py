"""What failed in a run or nearly did, when, and for how long."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from thermodynamo.capacity.access import WRITE
from thermodynamo.findings.messages import busy_keys
from thermodynamo.forecast.outcome.episodes import EpisodeKind
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.quantities.numbers import counted, figure
from thermodynamo.simulate.report.times import Times
from thermodynamo.simulate.report.usage import NOTABLE_LAG_US, LaneUsage, ResourceUsage
from thermodynamo.simulate.result import Result

_SEVERITIES = ("error", "warning")


class Verdict(Struct):
    severity: str  # `error`, `warning` or `fine`.
    headline: str
    details: list[str]  # The worst is first.


class _Trouble(NamedTuple):
    severity: str
    seconds: float
    headline: str
    detail: str


def verdict(result: Result, times: Times, usages: list[ResourceUsage]) -> Verdict:
    found = sorted(
        (
            each
            for troubles in (_of_traffic, _of_functions, _of_indexes, _of_consumers)
            for each in troubles(result, times)
        ),
        key=lambda each: (_SEVERITIES.index(each.severity), -each.seconds),
    )
    details = [each.detail for each in found if each.detail != found[0].headline]
    near = sorted(
        ((each, use) for each in usages for use in each.uses if use.condition == "near-miss"),
        key=lambda each: (each[1].seconds_from_throttling or float("inf"), each[1].headroom),
    )
    severity, headline = "fine", "Nothing was throttled or lost."
    if found:
        severity, headline = found[0].severity, found[0].headline
    elif near:
        severity = "warning"
        headline = f"Nothing was throttled or lost, but {_how_near(*near[0], times)}."
    elif result.findings and result.findings[0].severity in _SEVERITIES:
        severity, headline = "warning", "Nothing was throttled, but see the findings."
    details += _milestones(result, times)
    details += [_near_miss(result, each, use, times) for each, use in near]
    if missed := sum(not each.holds for each in result.outcomes):
        return Verdict("error", f"{counted(missed, 'expectation')} failed. {headline}", details)
    return Verdict(severity, headline, details)


def _how_near(usage: ResourceUsage, use: LaneUsage, times: Times) -> str:
    if use.seconds_from_throttling is None or use.headroom_of == "partition":
        limit = "a partition's cap" if use.headroom_of == "partition" else "its capacity"
        return f"{usage.name} reached {1 - use.headroom:.0%} of {limit} for {use.access}s"
    if use.seconds_from_throttling < 1:
        return f"{usage.name} spent all of its {use.access} burst"
    trouble = "falling behind" if usage.index and use.access == WRITE else "throttling"
    return f"{usage.name} came within {times.length(use.seconds_from_throttling)} of {trouble}"


def _near_miss(result: Result, usage: ResourceUsage, use: LaneUsage, times: Times) -> str:
    if use.lowest_burst is None or use.headroom_of == "partition":
        said = f"Near miss: {_how_near(usage, use, times)}, at {times.at(use.headroom_at_seconds)}."
        loads = (
            e.loads[use.access] for e in result.evidence[usage.table] if e.index == usage.index
        )
        keys = busy_keys(next(loads)) if use.headroom_of == "partition" else ""
        return f"{said} {keys}." if keys else said
    if (use.seconds_from_throttling or 0) < 1:
        reasons = (e.reason for e in result.episodes if e.table == usage.table and e.reason)
        shielded = usage.index and use.access == WRITE and any(e.access == WRITE for e in reasons)
        return (
            f"{usage.name} had nothing to spare: it was asked for more than its "
            f"{figure(use.capacity)} {use.access} units, and its burst was gone by "
            f"{times.at(use.lowest_burst_at_seconds or 0)}."
        ) + " It kept up only because writes to its table were throttled." * bool(shielded)
    return (
        f"Near miss: {usage.name} was asked for more than its {figure(use.capacity)} {use.access} "
        f"units. Its burst fell to {figure(use.lowest_burst)} of {figure(use.full_burst or 0)} at "
        f"{times.at(use.lowest_burst_at_seconds or 0)}, enough for another "
        f"{times.length(use.seconds_from_throttling or 0)}."
    )


def spans(result: Result, source: str, kind: EpisodeKind) -> list[tuple[float, float]]:
    """When each of a source's episodes began and ended, in seconds."""
    return [
        (each.start_us / SECOND_US, (each.end_us or result.played_us) / SECOND_US)
        for each in result.episodes
        if each.source == source and each.kind == kind
    ]


def _trouble(
    result: Result, times: Times, name: str, kind: EpisodeKind, what: str, detail: str
) -> _Trouble:
    found, what = spans(result, name, kind), f"{name} {what}"
    severity = "error" if kind in ("failing", "dropping") else "warning"
    if not found:  # It was over before the first step.
        return _Trouble(severity, 0, f"{what} at the start.", f"{detail}.")
    seconds = sum(round(until) - round(since) or until - since for since, until in found)
    length, when = times.length(seconds), times.span(found[0][0], found[-1][1])
    if len(found) > 1:
        length += f" in {len(found):,} episodes"
    return _Trouble(severity, seconds, f"{what} for {length}, {when}.", f"{detail}.")


def _of_traffic(result: Result, times: Times) -> Iterator[_Trouble]:
    for name, tally in result.traffic.items():
        if not (failed := tally["failed"]) and not tally["throttled"]:
            continue
        trace = result.peaks.traces[f"traffic/{name}"]
        (peak, at_s), usual = trace.peak("offered"), tally["offered"] / times.duration_s
        peaked = f". It peaked at {figure(peak)} a second, at {times.at(at_s)}" * (peak > 2 * usual)
        if failed:
            share = failed / max(tally["offered"], failed)
            percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
            detail = f"{name} gave up on {failed:,} of {tally['offered']:,} items ({percent})"
            if conflicts := tally["conflicts"]:
                detail += f", {conflicts:,} of them because a transaction held the same item"
            yield _trouble(result, times, name, "failing", "failed", detail + peaked)
        else:
            detail = f"{name} lost nothing, but had {tally['throttled']:,} attempts throttled"
            yield _trouble(result, times, name, "throttling", "was throttled", detail + peaked)


def _of_functions(result: Result, times: Times) -> Iterator[_Trouble]:
    for name, tally in result.functions.items():
        items = result.scenario.functions[name].items
        meant = f" where {items:,} were meant" * (tally["accepted"] != items)
        wrote = f"{name} wrote {tally['accepted']:,} items{meant}, and"
        if tally["errors"]:
            detail = f"{wrote} {tally['errors']:,} of {tally['invocations']:,} invocations failed"
            yield _trouble(result, times, name, "failing", "failed", detail)
        elif tally["dropped"]:
            detail = f"{wrote} Lambda dropped {tally['dropped']:,} of its events"
            yield _trouble(result, times, name, "dropping", "lost events", detail)
        elif tally["throttled"]:
            detail = f"{wrote} had {tally['throttled']:,} of its attempts throttled"
            yield _trouble(result, times, name, "throttling", "was throttled", detail)
        elif tally["deferred"]:
            detail = f"{wrote} its events waited for concurrency"
            yield _trouble(result, times, name, "saturated", "was held back", detail)


def _of_indexes(result: Result, times: Times) -> Iterator[_Trouble]:
    behind = [each for each in result.episodes if each.worst_lag_us >= NOTABLE_LAG_US]
    behind.sort(key=lambda each: each.worst_lag_us)
    for name, worst in {f"{each.table}/{each.index}": each for each in behind}.items():
        lag = times.length(worst.worst_lag_us / SECOND_US)
        at = times.at(worst.worst_at_us / SECOND_US)
        detail = f"Index {name} was {lag} behind its table at {at}."
        yield _Trouble("warning", 0, detail, detail)


def _of_consumers(result: Result, times: Times) -> Iterator[_Trouble]:
    for name, reader in result.readers.items():
        age, loss_s = times.length(reader.peak_age_us / SECOND_US), reader.first_loss_s()
        behind = f"{name} fell {age} behind its stream"
        if lost := round(reader.lost):
            said = f"{name} lost {counted(lost, 'stream record')}, from {times.at(loss_s or 0)}."
            yield _Trouble("error", 0, said, said)
        elif loss_s is not None:
            said = f"{behind}, and at this rate loses records from {times.at(loss_s)}."
            yield _Trouble("warning", 0, said, said)
        elif reader.peak_age_us > reader.behind_us:
            yield _Trouble("warning", 0, f"{behind}.", f"{behind}.")


def _milestones(result: Result, times: Times) -> Iterator[str]:
    """When each load and each backfill finishes."""
    for name, tally in result.traffic.items():
        if "finish_seconds" in tally:
            load, finish_s = result.scenario.traffic[name], tally["finish_seconds"]
            took = times.length(finish_s - load.start_us / SECOND_US)
            if left := tally["remaining"]:
                yield (
                    f"{name} has {counted(left, 'item')} left at the end. At its speed so far it "
                    f"takes {took} in all."
                )
            else:
                since = f", after {took}" * bool(load.start_us or times.start_s)
                yield f"{name} finishes at {times.at(finish_s)}{since}."
        elif "remaining" in tally:
            left_over = counted(tally["remaining"], "item")
            yield f"{name} never finishes: it has {left_over} left, and sends no more."
    yield from (each.in_words() for each in result.backfills)
