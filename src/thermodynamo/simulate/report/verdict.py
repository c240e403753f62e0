"""What failed in a run, when, and for how long."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from thermodynamo.simulate.report.wording import clock, subject_name
from thermodynamo.simulate.result import Result

Spell = tuple[float, float]  # From and until, in seconds.

_CALM_SAMPLES = 3  # A shorter lull does not end a spell.
_NOTABLE_LAG_S = 5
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


def spells(result: Result, path: str) -> list[Spell]:
    """When a running total was growing."""
    found: list[Spell] = []
    last = 0
    for sample, (before, after) in enumerate(pairwise(result.series[path])):
        if after > before:
            goes_on = found and sample - last <= _CALM_SAMPLES
            since = found.pop()[0] if goes_on else result.seconds[sample]
            found.append((since, result.seconds[sample + 1]))
            last = sample
    return found


def _trouble(result: Result, severity: str, path: str, what: str, detail: str) -> _Trouble:
    found = spells(result, path)
    if not found:  # It was over by the first sample.
        return _Trouble(severity, 0, f"{what} at the start.", f"{detail}, at the start.")
    seconds = sum(until - since for since, until in found)
    duration_s = result.seconds[-1]
    since, until = clock(found[0][0], duration_s), clock(found[-1][1], duration_s)
    when = f"from {since} to {'the end' if found[-1][1] == duration_s else until}"
    length = clock(seconds, duration_s)
    if len(found) > 1:
        length += f" in {len(found):,} spells"
    return _Trouble(severity, seconds, f"{what} for {length}, {when}.", f"{detail}, {when}.")


def _of_traffic(result: Result) -> Iterator[_Trouble]:
    for name, tally in result.traffic.items():
        if failed := tally["failed"]:
            share = failed / max(tally["offered"], failed)
            percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
            detail = f"{name} gave up on {failed:,} of {tally['offered']:,} items ({percent})"
            yield _trouble(result, "error", f"traffic/{name}/failed", f"{name} failed", detail)
        elif tally["throttled"]:
            detail = f"{name} lost nothing, but had {tally['throttled']:,} of its attempts refused"
            path = f"traffic/{name}/throttled"
            yield _trouble(result, "warning", path, f"{name} was throttled", detail)


def _of_functions(result: Result) -> Iterator[_Trouble]:
    for name, tally in result.functions.items():
        path, items = f"functions/{name}", result.scenario.functions[name].items
        wrote = f"{name} wrote {tally['accepted']:,} items where {items:,} were meant, and"
        if tally["errors"]:
            detail = f"{wrote} {tally['errors']:,} of {tally['invocations']:,} invocations failed"
            yield _trouble(result, "error", f"{path}/errors", f"{name} failed", detail)
        elif tally["dropped"]:
            detail = f"{wrote} Lambda dropped {tally['dropped']:,} of its events"
            yield _trouble(result, "error", f"{path}/dropped", f"{name} lost events", detail)
        elif tally["throttled"]:
            detail = f"{wrote} had {tally['throttled']:,} of its attempts refused"
            yield _trouble(result, "warning", f"{path}/throttled", f"{name} was throttled", detail)
        elif tally["deferred"]:
            detail = f"{wrote} its events waited for concurrency"
            yield _trouble(result, "warning", f"{path}/deferred", f"{name} was held back", detail)


def _of_indexes(result: Result) -> Iterator[_Trouble]:
    for path, lags in result.series.items():
        if path.endswith("/backlog/lag_seconds") and (worst := max(lags)) >= _NOTABLE_LAG_S:
            name = subject_name(path.removesuffix("/backlog/lag_seconds"))
            at = clock(result.seconds[lags.index(worst)], result.seconds[-1])
            detail = (
                f"Index {name} was {clock(worst, result.seconds[-1])} behind its table at {at}."
            )
            yield _Trouble("warning", 0, detail, detail)
