"""A run's events, with each long run of alike ones told as one."""

from typing import NamedTuple

from thermodynamo.forecast.outcome.events import ScenarioEvent
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.simulate.report.times import Times
from thermodynamo.simulate.report.wording import subject_name
from thermodynamo.simulate.result import Result

_LONG_RUN = 3
_PAUSE_SHARE = 1 / 40  # Of the duration. A longer pause ends a run, unless there are too many.
_LEAST_PAUSE_S = 600


class EventRow(NamedTuple):
    time: str
    subject: str
    cause: str
    sequel: str  # What is said of the rest of its run.
    letter: str  # An action's mark on the charts.


def action_letters(result: Result) -> dict[float, str]:
    """By time, as actions at one time share a mark."""
    times = sorted({each.seconds for each in result.events if each.kind == "action"})
    return {time: chr(ord("A") + n % 26) + str(n // 26 or "") for n, time in enumerate(times)}


def event_rows(result: Result, most: int) -> tuple[list[EventRow], int]:
    """In order of time, and the number of events that did not fit."""
    duration_s = result.played_us / SECOND_US
    runs = _runs(result.events, max(_LEAST_PAUSE_S, duration_s * _PAUSE_SHARE))
    if len(runs) > most:
        runs = _runs(result.events, duration_s)
    runs.sort(key=lambda run: run[0].kind != "action")
    order = {id(each): position for position, each in enumerate(result.events)}
    shown = sorted(runs[:most], key=lambda run: order[id(run[0])])
    letters = action_letters(result)
    return [_row(run, letters, Times(result)) for run in shown], sum(map(_count, runs[most:]))


def _count(run: list[ScenarioEvent]) -> int:
    return sum(1 + each.skipped for each in run)


def _runs(events: list[ScenarioEvent], pause_s: float) -> list[list[ScenarioEvent]]:
    runs: list[list[ScenarioEvent]] = []
    latest: dict[tuple[str, str], list[ScenarioEvent]] = {}
    for event in events:
        run = latest.get((event.kind, event.subject))
        apart = run and not event.skipped and event.seconds - run[-1].seconds > pause_s
        if run is None or event.kind == "action" or apart:
            run = latest[event.kind, event.subject] = []
            runs.append(run)
        run.append(event)
    told = [[run] if _count(run) >= _LONG_RUN else [[each] for each in run] for run in runs]
    return sorted((run for each in told for run in each), key=lambda run: run[0].seconds)


def _row(run: list[ScenarioEvent], letters: dict[float, str], times: Times) -> EventRow:
    first, last, sequel = run[0], run[-1], ""
    if len(run) > 1:
        sequel = f"{_count(run) - 1:,} more like it, the last at {times.at(last.seconds)}"
        sequel += "." if last.cause == first.cause else f": {last.cause}"
    letter = letters[first.seconds] if first.kind == "action" else ""
    time = times.at(first.seconds)
    return EventRow(time, subject_name(first.subject), first.cause, sequel, letter)
