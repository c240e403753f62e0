"""Which problems the evidence on a table and its global indexes shows, and how severe each is.

Nothing here forecasts, so it is cheap enough to ask of a live table every second.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import Any, TypeVar

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.findings.finding import Severity
from thermodynamo.findings.problems import (
    FewPartitions,
    FunctionProblem,
    HotKey,
    IndexBacklog,
    OnDemandLimit,
    Overdrawn,
    Problem,
    ScalingLag,
    ShortCapacity,
    UnevenShare,
)
from thermodynamo.forecast.outcome.evidence import Evidence, Lag, Peak
from thermodynamo.forecast.workload import lambda_rules
from thermodynamo.forecast.workload.scenario import Function
from thermodynamo.forecast.world import SourceTally
from thermodynamo.quantities.durations import SECOND_US

_NOTICEABLE_LAG_S = 1
_RUNAWAY = 1.5  # A function that begins this many times its links has run away.
_ALL = frozenset(Cause)
_CAPS = frozenset({Cause.KEY_RANGE})
_CAPACITY = _ALL - _CAPS

_P = TypeVar("_P", bound=Problem)


def find_problems(table: str, evidence: list[Evidence], settings: Settings) -> list[Problem]:
    """Lists the problems of a table and its global indexes.

    `evidence` has the table's own first, and then each global index's.
    """
    return [
        problem
        for seen in evidence
        for access in (WRITE, READ)
        for problem in _Rules(table, seen, evidence[0], access, settings).problems()
    ]


class _Rules:
    """The rules, as they apply to the reads or the writes of one table or index."""

    def __init__(
        self, table: str, seen: Evidence, base: Evidence, access: Access, settings: Settings
    ) -> None:
        self._table, self._seen, self._base, self._access = table, seen, base, access
        self._load = load = seen.loads[access]
        self._short = load.shortage or load.peak
        lag = seen.lag if access == WRITE else None
        self._lag = lag if lag and _is_noticeable(lag, settings) else None
        # A paused index falls behind, and throttles writes, whatever its limits are.
        self._paused = lag is not None and lag.paused
        self._lagging = self._lag is not None and not self._paused

    def problems(self) -> list[Problem]:
        found = list(self._causes())
        if self._lag is not None:
            found.append(self._backlog(self._lag))
        failing = bool(self._load.failing)
        # Any bucket that is kept busy is empty for a moment.
        overdrawn = self._load.overdrawn_s > (0 if failing else 1)
        if overdrawn and all(each.severity != "error" for each in found):
            found.append(self._problem(Overdrawn, _ALL, "error" if failing else "warning"))
        return found

    def _causes(self) -> Iterator[Problem]:
        load, limit = self._load, self._capacity_limit()
        crowded = load.crowding is not None and self._met_cap()
        if limit in (ShortCapacity, ScalingLag) and self._capacity_brings_partitions():
            crowded = False
        # Where both capacity and a partition's cap have throttled, each problem counts its own.
        both = limit is not None and (load.hottest is not None or crowded)
        caps, capacity = (_CAPS, _CAPACITY) if both else (_ALL, _ALL)
        splits = self._seen.heat_splits
        if load.hottest is not None:
            severity: Severity | None = None if self._met_cap() else "note"
            figures = {"key": load.hottest, "heat_splits": splits, "reachable": self._reachable()}
            yield self._problem(HotKey, caps, severity, None, **figures)
        if limit is not None:
            peak = self._short if limit in (ShortCapacity, ScalingLag) else None
            yield self._problem(limit, capacity, peak=peak)
        if crowded and load.hottest is None:
            yield self._problem(FewPartitions, caps, heat_splits=splits)

    def _capacity_limit(self) -> type[Problem] | None:
        """The limit on the whole table or index that its demand is above, if there is one."""
        load, supply = self._load, self._short.supply
        ceiling, hot = supply.ceiling, load.hottest
        wasted = hot.units_per_s - hot.partitions * load.partition_cap if hot else 0
        if load.obstacle and 0 < load.peak.units_per_s - ceiling.units_per_s <= wasted:
            return None  # The key's cap is met first, and its fix gives the capacity then needed.
        if supply.on_demand:
            above = load.peak.units_per_s > ceiling.units_per_s
            return OnDemandLimit if above and (self._met(_CAPACITY) or load.on_burst) else None
        # Capacity that is short comes with too few partitions, whose caps may be met before it is.
        if load.shortage and (self._met(_CAPACITY if hot else _ALL) or load.on_burst):
            scales = load.shortage.units_per_s <= ceiling.units_per_s
            return ScalingLag if scales else ShortCapacity
        uneven = self._met(_CAPACITY) and load.evenly_units_per_s > supply.capacity
        return UnevenShare if uneven else None

    def _capacity_brings_partitions(self) -> bool:
        """Whether the fix for short capacity is also the fix for its crowded partitions."""
        short, load = self._short, self._load
        raised = Throughput().changed(self._access, warm=ceil(short.units_per_s))
        at_peak = short.units_per_s >= 0.9 * load.peak.units_per_s
        return at_peak and load.obstacle != "scan" and raised.partitions() > short.supply.partitions

    def _reachable(self) -> float:
        """The share of an index's write demand that its table has the capacity to pass on to it."""
        writes = self._base.loads[WRITE].peak
        if self._seen.index is None or self._access == READ or not writes.units_per_s:
            return 1
        return min(1, writes.supply.ceiling.units_per_s / writes.units_per_s)

    def _backlog(self, lag: Lag) -> Problem:
        severity: Severity = "warning" if lag.entries else "note"
        return self._problem(IndexBacklog, _ALL, "error" if lag.blocking else severity, lag=lag)

    def _throttled(self, causes: frozenset[Cause]) -> int:
        return sum(self._load.throttles[cause] for cause in causes)

    def _met(self, causes: frozenset[Cause]) -> bool:
        return self._lagging or (self._throttled(causes) > 0 and not self._paused)

    def _met_cap(self) -> bool:
        """Whether a partition's cap did harm, rather than capacity running out before it."""
        reaches_cap = self._short.supply.ceiling.units_per_s > self._load.partition_cap
        return (self._lagging and reaches_cap) or (self._throttled(_CAPS) > 0 and not self._paused)

    def _problem(
        self,
        kind: type[_P],
        blamed: frozenset[Cause],
        severity: Severity | None = None,
        peak: Peak | None = None,
        **figures: Any,
    ) -> _P:
        """Makes a problem of one kind, and counts against it the throttles whose cause is in
        `blamed`.
        """
        load = self._load
        if self._paused and kind is not IndexBacklog:
            blamed = frozenset()
        if severity is None and load.when == "lately":
            severity = "note"
        return kind(
            table=self._table,
            index=self._seen.index,
            access=self._access,
            severity=severity or ("error" if blamed & load.failing else "warning"),
            load=load,
            peak=peak or load.peak,
            throttled=self._throttled(blamed),
            **figures,
        )


def find_function_problem(
    function: Function, tally: SourceTally, settings: Settings
) -> FunctionProblem | None:
    """Finds whether a simulated Lambda function ran away, timed out or never finished its chain.

    Returns None if it did its work, or failed only because its table throttled it.
    """
    links, speed = round(tally.invocations - tally.retries), function.top_speed(settings)
    problem = partial(
        FunctionProblem,
        function=function,
        invocations=tally.invocations,
        links=links,
        written=tally.accepted,
        top_speed=speed,
    )
    if links >= _RUNAWAY * function.links:
        return problem(kind="runaway")
    if round(tally.errors) and function.share_of(0) / speed > function.timeout_us / SECOND_US:
        return problem(kind="timeout")
    if round(tally.dropped) and links < function.links and lambda_rules.is_loop(links, settings):
        return problem(kind="loop-detected")
    if round(tally.dropped) and not function.concurrency:
        return problem(kind="no-concurrency")
    return None


def _is_noticeable(lag: Lag, settings: Settings) -> bool:
    late_s = max(lag.seconds, lag.drain_s)  # On a manual clock, a long backlog may have no age yet.
    expected_s = settings.index_delay_us / SECOND_US + _NOTICEABLE_LAG_S
    return lag.paused or lag.blocking or late_s > expected_s
