"""Trouble that shows in the shape of the traffic: a runaway function, conflicts, and throttles
that nothing accounts for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.diagnose.episodes import LATEST_MINUTES, runs_of
from thermodynamo.diagnose.finding import Diagnosed
from thermodynamo.diagnose.history import TableHistory
from thermodynamo.findings.finding import fix
from thermodynamo.quantities.durations import format_time
from thermodynamo.quantities.numbers import counted, figure

_SURGE = 10  # Times the usual writes.
_LEAST_UNITS = 500  # A second. A smaller surge is not worth an alarm.
# A step or a ramp, with retries on top, gathers speed for fewer minutes than this.
_GROWING_MINUTES, _GROWTH, _LEAST_RISE = 5, 1.3, 0.05
# Attempts for each write that passes. An SDK makes about ten, so the first is beyond any likely
# overload. The second is enough if they went on rising, as when Lambda retries its invocations.
_STORM, _RISING_STORM = 100, 30
_RETRIES, _VAST = 10, 10_000  # Fewer still are enough at this many times the usual writes.
_CONFLICT_SHARE, _LEAST_CONFLICTS = 0.002, 0.1  # Of the writes; and a second.


class Runaway(NamedTuple):
    finding: Diagnosed
    usual_units_per_s: float


def _span(history: TableHistory, run: list[int]) -> tuple[str, str | None]:
    since, until = (format_time(history.time_us(each)) for each in (run[0], run[-1] + 1))
    return since, None if run[-1] >= history.minutes - LATEST_MINUTES else until


def find_runaway(history: TableHistory, is_throttling: bool) -> Runaway | None:
    """The latest surge of writes that kept multiplying, or that throttling did not slow down."""
    asked, consumed = history.asked(None, WRITE), history.lanes[None, WRITE].consumed
    if not any(asked):
        return None
    usual = median(sorted(asked)[: max(1, len(asked) // 25)])
    least = max(_LEAST_UNITS, _SURGE * usual)
    for run in reversed(runs_of([m for m, units in enumerate(asked) if units > least])):
        lead = asked[max(0, run[0] - 4 * _GROWING_MINUTES) : run[-1] + 1]
        peak, growing = max(lead), _growing_minutes(lead)
        before = median(asked[max(0, run[0] - 60) : run[0]] or [usual])
        held = [m for m in run if asked[m] > 2 * consumed[m]]
        # Attempts also rise when fewer pass, which says nothing.
        rose = any(
            asked[m] >= _GROWTH * asked[held[1]] and consumed[m] >= consumed[held[1]]
            for m in held[2:]
        )
        tries = median([asked[m] / consumed[m] for m in run if consumed[m]] or [0])
        is_vast = rose and tries >= _RETRIES and peak >= _VAST * max(before, _RETRIES)
        is_storm = is_vast or tries >= (_RISING_STORM if rose else _STORM)
        if peak >= _SURGE * before and (is_storm or growing >= _GROWING_MINUTES):
            evidence = [
                f"Attempted writes went from {figure(before)} to {figure(peak)} units a second.",
                f"About {figure(tries)} were attempted for each that passed, without let-up."
                if is_storm
                else f"They multiplied in each of {growing} minutes in a row.",
            ]
            return Runaway(_runaway(history, run, evidence, is_throttling), before)
    return None


def _growing_minutes(rates: Sequence[float]) -> int:
    """The most minutes in a row in which a rate rose, each time by more than the last."""
    most = count = 0
    last_rise = 0.0
    for before, after in pairwise(rates):
        rise = after - before
        count = (
            0 if rise <= _LEAST_RISE * before else count + 1 if rise >= _GROWTH * last_rise else 1
        )
        most, last_rise = max(most, count), rise
    return most


def _runaway(
    history: TableHistory, run: list[int], evidence: list[str], is_throttling: bool
) -> Diagnosed:
    (since, until), name = _span(history, run), history.table.name
    when = f"From {since} to {until}" if until else f"Since {since}"
    return Diagnosed(
        code="runaway-function",
        severity="error" if is_throttling and not until else "warning",
        table=name,
        access=WRITE,
        since=since,
        until=until,
        message=f"{when} the writes to {name} {'looked' if until else 'look'} like a function "
        "that invokes itself, or is triggered by its own writes.",
        evidence=evidence,
        alternative={
            "code": "table-capacity",
            "message": "A large load that was meant would look the same. Lambda's Invocations and "
            "ConcurrentExecutions for that time would tell.",
        },
        fixes=[],
    )


def unseen_index_findings(history: TableHistory) -> Iterator[Diagnosed]:
    """Requests that were throttled when no limit of the table was, if an index was not saved."""
    unseen = [name for name in history.indexes if not history.lanes[name, WRITE].has_throttles]
    for access in ACCESSES if unseen else ():
        requests = history.throttled_requests(access)
        events = [each.throttled for each in history.lanes.values() if each.access == access]
        minutes = [m for m, rate in enumerate(requests) if rate and not any(e[m] for e in events)]
        if not minutes:
            continue
        since, until = _span(history, runs_of(minutes)[-1])
        yield Diagnosed(
            code="index-capacity",
            severity="warning" if until else "error",
            table=history.table.name,
            index=None if unseen[1:] else unseen[0],
            access=access,
            since=since,
            until=until,
            message=f"{counted(history.total(requests, minutes), access)} were throttled by no "
            f"limit of the table, so by {' or '.join(unseen)}, whose metrics are missing.",
            evidence=["CloudWatch counts ThrottledRequests, but no throttle event on the table."],
            alternative={
                "code": "index-hot-key",
                "message": "The index's own metrics would tell. `thermodynamo collect` saves them.",
            },
            fixes=[],
        )


def conflict_findings(history: TableHistory) -> Iterator[Diagnosed]:
    """One for the conflicts that are under way, and one for all those that are over."""
    lane = history.lanes[None, WRITE]
    minutes = [
        minute
        for minute, rate in enumerate(history.conflicts)
        if rate >= max(_LEAST_CONFLICTS, _CONFLICT_SHARE * lane.consumed[minute] / lane.units_each)
    ]
    for under_way in (True, False):
        runs = [run for run in runs_of(minutes) if (_span(history, run)[1] is None) == under_way]
        if not runs:
            continue
        counts = [round(history.total(history.conflicts, run)) for run in runs]
        since, until = _span(history, runs[-1])
        when = f"most lately from {since} to {until}" if until else f"since {since}"
        units = sum(history.total(lane.consumed, run) for run in runs)
        effect = "not played, since CloudWatch does not say which items; more capacity won't help"
        yield Diagnosed(
            code="transaction-conflicts",
            severity="error" if under_way else "warning",
            table=history.table.name,
            access=WRITE,
            since=since,
            until=until,
            message=f"{counted(sum(counts), 'write')} to {history.table.name} failed on an item "
            f"that a transaction held, {when}. SDKs do not retry those.",
            evidence=[
                f"CloudWatch counts TransactionConflict {sum(counts):,}, while the table consumed "
                f"{counted(units, 'write unit')}."
            ],
            episodes=[
                dict(zip(("since", "until", "conflicts"), (*_span(history, run), n), strict=True))
                for run, n in zip(runs, counts, strict=True)
            ],
            fixes=[fix("spread-transactions", effect)],
        )
