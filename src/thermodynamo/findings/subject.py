"""The reads or the writes of one table or index, with what every kind of finding asks of them."""

from copy import copy
from math import ceil

from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.reasons import Cause, Reason
from thermodynamo.capacity.settings import Settings
from thermodynamo.findings import what_if
from thermodynamo.findings.finding import Finding, Fix, Severity, fix
from thermodynamo.forecast.outcome.evidence import Evidence
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, figure

_NOTICEABLE_LAG_S = 1

CAPS = (Cause.KEY_RANGE,)
CAPACITY = (Cause.PROVISIONED, Cause.ACCOUNT, Cause.MAX_ON_DEMAND)


class Subject:
    def __init__(
        self, table: str, seen: Evidence, base: Evidence, access: Access, settings: Settings
    ) -> None:
        self.table = table
        self.seen = seen
        self.base = base
        self.access = access
        self.settings = settings
        self.name = seen.index or table
        self.load = seen.loads[access]
        self.cap = what_if.key_cap(access, self.load.consistent, settings)
        self.capacity_code = "table-capacity" if seen.index is None else "index-capacity"
        # A live key is named only if its partition is past its cap.
        hot, crowding = self.load.hottest, self.load.crowding
        self.hot = hot if hot and (seen.live or hot.units_per_s > self.cap * 1.001) else None
        self.obstacle = crowding.obstacle if crowding else seen.obstacle
        if self.hot and not seen.live:
            self.obstacle = seen.indivisible or self.obstacle
        arrears = seen.arrears if access == WRITE else None
        self.paused = arrears is not None and arrears.paused
        self.blamed: tuple[Cause, ...] = tuple(Cause)  # The refusals that a finding may claim.
        self.behind = False
        if arrears is not None:
            # On a manual clock, a long queue may have no age yet.
            late_s = max(seen.lag_seconds, what_if.drain_seconds(arrears, settings))
            expected_s = settings.index_delay_us / SECOND_US + _NOTICEABLE_LAG_S
            self.behind = self.paused or arrears.blocking or late_s > expected_s

    def blaming(self, causes: tuple[Cause, ...]) -> "Subject":
        """The same, for one of two findings that have a live table's refusals between them."""
        narrowed = copy(self)
        narrowed.blamed = causes
        return narrowed

    def at_pinch(self) -> "Subject":
        """The same, at the time when a simulated demand was highest above capacity."""
        pinched = copy(self)
        if self.load.pinch is not None:
            pinched.load = replace(
                self.load.pinch, failed=self.load.failed, hottest=self.load.hottest
            )
        return pinched

    def room(self, least: int) -> tuple[int, float]:
        """The fewest partitions, doubling from `least`, that pass a simulated demand's keys as
        well as any within the quota do, and the units a second that they pass."""
        most = what_if.partitions_with(self.access, self.settings.quota_table_units, least)
        counts = [least << n for n in range(what_if.doublings(most, least) + 1)]
        given = {n: what_if.through_caps(self.load, n, self.cap) for n in counts}
        return next((n, given[n]) for n in counts if given[n] >= 0.999 * given[most])

    def refused(self, *causes: Cause) -> int:
        return sum(self.seen.throttles[reason] for reason in self._reasons(causes or self.blamed))

    def _reasons(self, causes: tuple[Cause, ...]) -> list[Reason]:
        return [Reason(self.seen.index is not None, self.access, cause) for cause in causes]

    def met_cap(self) -> bool:
        """Whether a partition's cap did harm, rather than capacity running out before it."""
        held_back = self.behind and self.ceiling() > self.cap
        return (held_back or self.refused(Cause.KEY_RANGE) > 0) and not self.paused

    def ceiling(self, of: Evidence | None = None) -> float:
        """The most that its capacity can become by itself."""
        seen = of or self.seen
        load, quota = seen.loads[self.access], what_if.on_demand_quota(self.settings)
        if seen.on_demand:
            return min(quota, load.allowance.maximum or quota)
        return load.scaling_maximum or load.capacity

    def within_key_cap(self) -> float:
        """The demand, less what a key that no split can help asks for in vain."""
        hot = self.hot if self.obstacle else None
        excess = max(0, hot.units_per_s - hot.partitions * self.cap) if hot else 0
        return self.load.units_per_s - excess

    def provisionable(self, units_per_s: float) -> int:
        return min(ceil(round(units_per_s, 6)), self.settings.quota_table_units)

    def tense(self, present: str, past: str) -> str:
        return present if self.load.current else past

    def asked(self) -> str:
        was = self.tense("is asked for", "was asked for up to")
        return f"{self.name} {was} {counted(self.load.units_per_s, f'{self.access} unit')} a second"

    def refusals(self) -> str:
        """A sentence on a live table's refusals, if there are any to lay at this door."""
        if self.load.since is None or self.paused or not self.refused():
            return ""
        whose = "of the table's " if self.seen.index and self.access == WRITE else ""
        count = self.refused()
        noun = self.access + "s" * (count > 1 or bool(whose))
        return f" {self.name} has refused {count:,} {whose}{noun} since {self.load.since}."

    def taking(
        self, action: str, units_per_s: float, effect: str = "takes {}", **details: object
    ) -> Fix:
        """A fix after which so many units a second pass. The rate goes in the effect's braces."""
        given = min(units_per_s, self.load.units_per_s)
        per_second = given / self.load.units_each
        wanted = self.load.units_per_s / self.load.units_each
        part = f"{figure(per_second)} of"
        if figure(per_second) == figure(wanted):
            part = "the" if figure(wanted) == "1" else "all"
        effect = effect.format(f"{part} {counted(wanted, self.access)} a second")
        return fix(action, effect, **details, per_second=round(per_second, 3))

    def unscaled(self, what: str) -> str:
        """A remark for a fix's figure that is in AWS's units, where the finding's are not."""
        scale = self.settings.limits_scale
        return f"; {what} is in full-size units, before limits.scale={scale:g}" * (scale != 1)

    def waiting(self, seconds: float, for_what: str) -> Fix:
        effect = f"{for_what} in about {rough_duration(seconds)}, if the traffic stays as it is"
        return fix("wait", effect, seconds=ceil(seconds))

    def severity(self, harmed: bool = True) -> Severity:
        if not harmed or (self.seen.live and not self.load.current):
            return "note"
        refusing = self.refused() and self.load.failed and not self.paused
        if self.seen.live and self.seen.lately.isdisjoint(self._reasons(self.blamed)):
            refusing = False
        return "error" if refusing else "warning"

    def finding(
        self,
        code: str,
        message: str,
        fixes: list[Fix],
        severity: Severity | None = None,
        *,
        key: object = None,
        partition: str | None = None,
        since: str | None = None,
    ) -> Finding:
        return Finding(
            code=code,
            severity=severity or self.severity(),
            table=self.table,
            index=self.seen.index,
            access=self.access,
            partition=partition,
            key=key,
            since=since or self.load.since or (self.seen.behind_since if self.behind else None),
            message=message,
            fixes=fixes,
        )
