"""The rates that a table or an index sustains, by the capacity model, and how soon it does."""

from math import ceil, inf
from typing import Literal, NamedTuple

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.scaling.target_tracking import Policy, Scaler
from thermodynamo.check.crowds import Crowd, Crowds
from thermodynamo.check.design import Part
from thermodynamo.check.sample import Sample
from thermodynamo.findings import what_if
from thermodynamo.quantities.durations import SECOND_US

Cause = Literal[
    "key",
    "provisioned",
    "scaling-maximum",
    "on-demand-maximum",
    "quota",
    "partitions",
    "table-reads",
]


class Ceiling(NamedTuple):
    units_per_s: float
    cause: Cause


class Limit:
    """Of one access to one part. Its rates are items a second: for writes, the table's items."""

    def __init__(self, sample: Sample, part: Part, access: Access) -> None:
        self.sample, self.part, self.access = sample, part, access
        self.settings = settings = sample.design.settings
        per_item = sample.units_per_write if access == WRITE else sample.units_per_read
        self.units_each = per_item(part)
        self.crowds = Crowds(sample, part.index_name, access)
        self.worst = self.crowds.stuck[0] if self.crowds.stuck else None
        self.cap = what_if.key_cap(access, False, settings)
        self.ceiling = min(self._ceilings())
        self.capacity_rate = self._rate(self.ceiling.units_per_s)
        if not settings.adaptive_enabled and self.ceiling.cause != "quota":
            self.cap = min(self.cap, self.ceiling.units_per_s / self._grown_partitions())
        self.key_rate = self.rate_with(self.worst.share) if self.worst else inf
        self.rate = min(self.capacity_rate, self.key_rate)
        self.cause: Cause = "key" if self.key_rate < self.capacity_rate else self.ceiling.cause

    def _rate(self, units_per_s: float) -> float:
        return round(units_per_s / self.units_each, 6) if self.units_each else inf

    def rate_with(self, share: float) -> float:
        """The rate at which a key with this share fills a partition."""
        return self._rate(self.cap / share)

    def units_on(self, crowd: Crowd, rate: float) -> float:
        return rate * self.units_each * crowd.share

    def declared(self) -> Ceiling | None:
        """The most units that the template allows."""
        part, access = self.part, self.access
        if scaling := part.scaled(access):
            return Ceiling(scaling.maximum, "scaling-maximum")
        if units := part.starting_units(access):
            return Ceiling(units, "provisioned")
        maximum = part.resource.throughput.of(access).maximum
        return Ceiling(maximum, "on-demand-maximum") if maximum else None

    def _ceilings(self) -> list[Ceiling]:
        part, settings, design = self.part, self.settings, self.sample.design
        ceilings = [declared] if (declared := self.declared()) else []
        if part.resource.throughput.on_demand:
            ceilings.append(Ceiling(what_if.on_demand_quota(settings), "quota"))
        elif declared and declared.units_per_s > settings.quota_table_units:
            ceilings.append(Ceiling(settings.quota_table_units, "quota"))
        most = self._grown_partitions() * self.cap
        may_grow = settings.split_enabled or part.resource.throughput.on_demand
        if not may_grow and most < min(ceilings).units_per_s:
            ceilings.append(Ceiling(most, "partitions"))
        if settings.index_reads_base_table and self.access == WRITE and part.index:
            lent = design.base.starting_units(READ) or design.base.resource.capacity(READ)
            ceilings.append(Ceiling(lent / max(1, len(design.global_indexes)), "table-reads"))
        return ceilings

    def _grown_partitions(self) -> int:
        """Those that its capacity alone gives it."""
        count, declared = len(self.part.resource.partitions), self.declared()
        if declared is None or self.part.resource.throughput.on_demand:
            return count
        return what_if.partitions_with(self.access, declared.units_per_s, count)

    def splitting_seconds(self, rate: float) -> float:
        """From a new table, until its busiest partition has been halved often enough."""
        if not self.units_each:
            return 0
        top = self.crowds.keys[0].share if self.crowds.keys else 0
        busiest = top + (1 - top) / self._grown_partitions()
        halvings = what_if.doublings(round(rate * self.units_each * busiest, 3), self.cap)
        if not self.settings.split_enabled:
            return halvings * self.settings.on_demand_growth_us / SECOND_US
        return halvings * what_if.doubling_seconds(self.settings)

    def scaling_seconds(self, rate: float) -> float:
        """From a new table whose burst is spent, until auto scaling has the units."""
        scaling, start = self.part.scaled(self.access), self.part.starting_units(self.access)
        wanted = min(ceil(rate * self.units_each), self.ceiling.units_per_s) if rate < inf else 0
        if not (scaling and scaling.target_percent and start) or wanted <= start:
            return 0
        policy = Policy("declared", scaling.target_percent, 0)
        scaler = Scaler(scaling.minimum, scaling.maximum, 0, policy)
        return what_if.scaling_seconds(scaler, start, wanted, 0, self.settings, 0) or 0
