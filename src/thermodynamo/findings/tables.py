"""Which findings the evidence on a table and its global indexes calls for."""

from collections.abc import Callable, Iterator

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.settings import Settings
from thermodynamo.findings import capacity, partitions
from thermodynamo.findings.backlog import backlog
from thermodynamo.findings.finding import Finding
from thermodynamo.findings.subject import CAPACITY, CAPS, Subject
from thermodynamo.forecast.outcome.evidence import Evidence


def table_findings(name: str, evidence: list[Evidence], settings: Settings) -> list[Finding]:
    """`evidence` is the table's, then its indexes'."""
    return [
        finding
        for each in evidence
        for access in (WRITE, READ)
        for finding in _findings(Subject(name, each, evidence[0], access, settings))
    ]


def _findings(it: Subject) -> list[Finding]:
    found = list(_causes(it))
    # Any bucket that is kept busy is empty for a moment.
    overdrawn = it.load.overdrawn_s > (0 if it.load.failed else 1)
    if overdrawn and not any(each.severity == "error" for each in found):
        found.append(capacity.overdrawn(it))
    return found


def _causes(it: Subject) -> Iterator[Finding]:
    seen, load = it.seen, it.load
    # A paused index falls behind, and refuses writes, whatever its limits are.
    lagging = it.behind and not it.paused

    def met(*causes: Cause) -> bool:
        return lagging or (it.refused(*causes) > 0 and not it.paused)

    # Capacity that is short comes with too few partitions, whose caps may be met before it is.
    limits = (Cause.PROVISIONED,) if it.hot else (Cause.PROVISIONED, Cause.KEY_RANGE)
    on_burst = load.burst_lasts_s is not None
    short: Callable[[Subject], Finding] | None = None
    if it.within_key_cap() <= it.ceiling() < load.units_per_s:
        pass  # The key's cap is met first, and its fix gives the capacity that is then needed.
    elif seen.on_demand:
        if (met(*CAPACITY) or on_burst) and load.units_per_s > it.ceiling():
            short = capacity.on_demand_limit
    elif load.shortfall > 1 and (met(*limits) or on_burst):
        short = capacity.too_little
    elif met(Cause.PROVISIONED) and load.evenly_units_per_s > load.capacity:
        short = capacity.uneven

    # The fix for capacity gives partitions too, though not always enough.
    raised = short is capacity.too_little
    if seen.live:
        crowded = load.crowding is not None and it.met_cap()
        crowded &= not (raised and capacity.raising_is_enough(it))
    else:
        over_caps = lagging and seen.on_demand and load.units_per_s > it.cap
        crowded = over_caps or (it.refused(Cause.KEY_RANGE) > 0 and not it.paused)
        crowded &= not raised or it.at_pinch().load.units_per_s < 0.9 * load.units_per_s

    capped, limited = it, it.at_pinch() if raised else it
    if seen.live and short and (it.hot or crowded):
        capped, limited = it.blaming(CAPS), it.blaming(CAPACITY)
    if it.hot is not None:
        yield (partitions.sorted_input if it.hot.in_turn else partitions.hot_key)(capped, it.hot)
    if short:
        yield short(limited)
    if crowded and it.hot is None:
        yield partitions.too_few(capped)
    if it.behind and seen.arrears is not None:
        yield backlog(it, seen.arrears)
