"""What failed in a run, when, and for how long."""

from collections.abc import Iterator
from typing import NamedTuple

from thermodynamo.forecast.outcome.episodes import EpisodeKind
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.simulate.report.wording import clock
from thermodynamo.simulate.result import Result

_NOTABLE_LAG_US = 5 * SECOND_US
_SEVERITIES = ("error", "warning")


class Verdict(NamedTuple):
    severity: str
    headline: str
    troubles: list[str]


class _Trouble(NamedTuple):
    severity: str
    seconds: float
    headline: str
    detail: str


def verdict(result: Result, most: int) -> Verdict:
    found = sorted(
        (*_of_traffic(result), *_of_functions(result), *_of_indexes(result)),
        key=lambda each: (_SEVERITIES.index(each.severity), -each.seconds),
    )
    details = [each.detail for each in found[:most] if each.detail != found[0].headline]
    if len(found) > most:
        details.append(f"And {len(found) - most} more.")
    severity, headline = "fine", "Nothing was throttled or lost."
    if found:
        severity, headline = found[0].severity, found[0].headline
    elif result.findings and result.findings[0].severity in _SEVERITIES:
        severity, headline = "warning", "Nothing was throttled, but see the findings."
    if missed := sum(not each.holds for each in result.outcomes):
        count = f"{missed} expectation{'s' * (missed > 1)}"
        return Verdict("error", f"{count} failed. {headline}", details)
    return Verdict(severity, headline, details)


def spans(result: Result, source: str, kind: EpisodeKind) -> list[tuple[float, float]]:
    """When each of a source's episodes began and ended, in seconds."""
    return [
        (each.start_us / SECOND_US, (each.end_us or result.played_us) / SECOND_US)
        for each in result.episodes
        if (each.source, each.kind) == (source, kind)
    ]


def _trouble(result: Result, name: str, kind: EpisodeKind, what: str, detail: str) -> _Trouble:
    found, what = spans(result, name, kind), f"{name} {what}"
    severity = "error" if kind in ("failing", "dropping") else "warning"
    if not found:  # It was over before the first step.
        return _Trouble(severity, 0, f"{what} at the start.", f"{detail}, at the start.")
    seconds = sum(until - since for since, until in found)
    duration_s = result.seconds[-1]
    since, until = clock(found[0][0], duration_s), clock(found[-1][1], duration_s)
    when = f"from {since} to {'the end' if found[-1][1] == duration_s else until}"
    length = clock(seconds, duration_s)
    if len(found) > 1:
        length += f" in {len(found):,} episodes"
    return _Trouble(severity, seconds, f"{what} for {length}, {when}.", f"{detail}, {when}.")


def _of_traffic(result: Result) -> Iterator[_Trouble]:
    for name, tally in result.traffic.items():
        if failed := tally["failed"]:
            share = failed / max(tally["offered"], failed)
            percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
            detail = f"{name} gave up on {failed:,} of {tally['offered']:,} items ({percent})"
            yield _trouble(result, name, "failing", "failed", detail)
        elif tally["throttled"]:
            detail = (
                f"{name} lost nothing, but had {tally['throttled']:,} of its attempts throttled"
            )
            yield _trouble(result, name, "throttling", "was throttled", detail)


def _of_functions(result: Result) -> Iterator[_Trouble]:
    for name, tally in result.functions.items():
        items = result.scenario.functions[name].items
        wrote = f"{name} wrote {tally['accepted']:,} items where {items:,} were meant, and"
        if tally["errors"]:
            detail = f"{wrote} {tally['errors']:,} of {tally['invocations']:,} invocations failed"
            yield _trouble(result, name, "failing", "failed", detail)
        elif tally["dropped"]:
            detail = f"{wrote} Lambda dropped {tally['dropped']:,} of its events"
            yield _trouble(result, name, "dropping", "lost events", detail)
        elif tally["throttled"]:
            detail = f"{wrote} had {tally['throttled']:,} of its attempts throttled"
            yield _trouble(result, name, "throttling", "was throttled", detail)
        elif tally["deferred"]:
            detail = f"{wrote} its events waited for concurrency"
            yield _trouble(result, name, "saturated", "was held back", detail)


def _of_indexes(result: Result) -> Iterator[_Trouble]:
    behind = [each for each in result.episodes if each.worst_lag_us >= _NOTABLE_LAG_US]
    behind.sort(key=lambda each: each.worst_lag_us)
    for name, worst in {f"{each.table}/{each.index}": each for each in behind}.items():
        times_us = (worst.worst_lag_us, worst.worst_at_us)
        lag, at = (clock(each / SECOND_US, result.seconds[-1]) for each in times_us)
        detail = f"Index {name} was {lag} behind its table at {at}."
        yield _Trouble("warning", 0, detail, detail)
