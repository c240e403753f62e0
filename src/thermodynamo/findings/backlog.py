"""The finding on an index that is behind its table, and the ways out."""

from collections.abc import Iterator
from math import ceil, inf

from thermodynamo.findings import what_if
from thermodynamo.findings.finding import Finding, Fix, Severity, fix
from thermodynamo.findings.subject import Subject
from thermodynamo.forecast.outcome.evidence import Arrears
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, figure

_WORTH_DOING = 0.9  # A fix must take at least a tenth off the time.
_SOON_S = 60  # More capacity than clears a queue in this long is not worth asking for.


def backlog(it: Subject, arrears: Arrears) -> Finding:
    seen = it.seen
    size = f"{arrears.entries:,} {'entry' if arrears.entries == 1 else 'entries'}"
    size += f" and {rough_duration(seen.lag_seconds)} behind its table"
    severity: Severity = "error" if it.refused() and it.load.failed else "warning"
    if not seen.live:
        message = f"{it.name} fell up to {size}{', while it was paused' * arrears.paused}."
        if refused := it.refused():
            message += f" It refused {refused:,} of the table's writes, while reads went on."
    elif arrears.entries:
        severity = "error" if arrears.blocking else "warning"
        message = f"{it.name} is {size}, and has been behind since {seen.behind_since}."
        if arrears.blocking:
            message += " That is too far, so the table's writes are refused, while reads go on."
        message += f" {_outlook(it, arrears)}"
    else:
        severity, message = "note", f"{it.name} is paused, so later writes will queue for it."
    fixes = list(_ways_out(it, arrears))
    return it.finding("index-backlog", message, fixes, severity, since=seen.behind_since)


def _outlook(it: Subject, arrears: Arrears) -> str:
    if arrears.paused:
        return "It is paused, and applies nothing until it is resumed or drained."
    if not it.load.current:
        seconds = what_if.drain_seconds(arrears, it.settings)
        return f"It catches up by itself in {rough_duration(seconds)}."
    seconds, pace, asked = what_if.catching_up(arrears, it.load.units_per_s, it.settings)
    if seconds == inf:
        who = "It" if asked >= it.load.units_per_s * 0.999 else "One of its partitions"
        return (
            f"{who} applies {counted(pace, 'unit')} a second and is asked for {figure(asked)}, "
            "so at these rates it never catches up."
        )
    return f"It catches up by itself in {rough_duration(seconds)}."


def _ways_out(it: Subject, arrears: Arrears) -> Iterator[Fix]:
    settings, seen = it.settings, it.seen
    as_is = what_if.drain_seconds(arrears, settings)

    def clearing(action: str, seconds: float, how: str = "", **details: object) -> Fix:
        took = f"in {rough_duration(seconds)}" if seconds else "at once"
        effect = f"{how}clears {'the' if seen.live else 'that'} queue {took}, with no more writes"
        return fix(action, effect, **details, seconds=ceil(seconds))

    if arrears.paused:
        if not arrears.entries:
            yield fix("resume", "keeps it up to date, as its capacity allows", seconds=0)
            return
        yield clearing("resume", as_is)
    raises = list(_raises(it, arrears, as_is))
    for seconds, details in raises:
        yield clearing("raise-capacity", seconds, "once resumed, " * arrears.paused, **details)
    if not arrears.paused:
        waiting = clearing("wait", as_is)
        if not raises and not seen.on_demand and as_is > _SOON_S:
            waiting["effect"] += "; more capacity won't help, as its partitions are at their cap"
        yield waiting
    narrowed = what_if.drain_seconds(arrears, settings, units_each=1)
    if narrowed < _WORTH_DOING * as_is and not seen.keys_only:
        took = f"in {rough_duration(narrowed)}" if narrowed else "at once"
        effect = f"a new index with entries of 1KB or less would clear a queue this long {took}"
        yield fix("narrow-projection", effect, units_each=1, seconds=ceil(narrowed))
    if seen.live:
        yield fix("drain", "applies the whole queue now, which AWS has no way to do", seconds=0)
    if arrears.blocking or (it.refused() and not seen.live):
        yield fix("delete-index", "lets the table take writes again, without the index")
        if seen.restore_to is not None:
            seconds = settings.control_restore_us // SECOND_US if settings.real_delays else 0
            took = f"in about {rough_duration(seconds)}" if seconds else "at once"
            effect = f"gives a new table with no queue {took}, without the later writes"
            yield fix("restore", effect, to=seen.restore_to, seconds=seconds)


def _raises(it: Subject, arrears: Arrears, as_is: float) -> Iterator[tuple[float, dict[str, int]]]:
    """Each increase that is worth making, with how long the queue then takes."""
    settings, provisioned = it.settings, arrears.allowance.provisioned
    arriving = it.load.units_per_s if it.load.current or not it.seen.live else 0
    wanted = max(arriving + arrears.units / _SOON_S, 2 * (provisioned or 0))
    # Past this, the partition that owes most is at its cap.
    usable = arrears.partitions * it.cap
    if settings.adaptive_enabled:
        usable = it.cap * arrears.units / max(debt.units for debt in arrears.debts)
    units = it.provisionable(min(wanted, usable))
    best, write = as_is, {"write": units} if provisioned and units > provisioned else {}
    seconds = what_if.drain_seconds(arrears, settings, write_units=write.get("write"))
    raises = []
    if seconds < _WORTH_DOING * best:
        raises.append((best := seconds, write))
    if arrears.table_read_units is not None and not it.base.on_demand:
        reads = it.provisionable(units * arrears.indexes)
        seconds = what_if.drain_seconds(
            arrears,
            settings,
            write_units=write.get("write"),
            table_read_units=reads / arrears.indexes,
        )
        if seconds < _WORTH_DOING * best:
            raises.append((seconds, {"table_read": reads, **write}))
    yield from reversed(raises)
