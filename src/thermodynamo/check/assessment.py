"""One table's limits and costs, and the rates that they are held against."""

from math import ceil
from typing import Literal, NamedTuple

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.prices import MONTH_S, Prices
from thermodynamo.capacity.throughput import ON_DEMAND_WARM_UNITS
from thermodynamo.check.limits import Limit
from thermodynamo.check.sample import Sample
from thermodynamo.findings.finding import Finding, Fix, Severity
from thermodynamo.quantities.numbers import figure

_WHOSE = {
    "stated": "the stated {} {}s a second",
    "declared": "the {} {}s a second that the table's capacity allows",
    "new-table": "the {} {}s a second that a new on-demand table takes",
}


class Target(NamedTuple):
    access: Access
    rate: float
    origin: Literal["stated", "declared", "new-table"]

    @property
    def binding(self) -> bool:
        """Whether someone asked for it, so that to miss it is an error."""
        return self.origin != "new-table"

    def __str__(self) -> str:
        return _WHOSE[self.origin].format(figure(self.rate), self.access)


class Cost(NamedTuple):
    """US dollars a month, for requests. Provisioned units are just those that the rates need."""

    on_demand: float
    provisioned: float


class Assessment:
    def __init__(self, sample: Sample, stated: dict[Access, float]) -> None:
        self.sample, self.design, self.stated = sample, sample.design, stated
        design = self.design
        self.writes = [Limit(sample, each, WRITE) for each in (design.base, *design.global_indexes)]
        self.reads = [Limit(sample, each, READ) for each in design.parts]
        # An index that cannot keep up holds back its table's writes, but never its reads.
        self.tightest = {WRITE: min(self.writes, key=lambda each: each.rate), READ: self.reads[0]}
        self.targets = {access: self._target(access) for access in ACCESSES}

    def own(self, access: Access) -> Limit:
        return (self.writes if access == WRITE else self.reads)[0]

    def limits(self, access: Access) -> list[Limit]:
        """Those that the table's own traffic must pass."""
        return self.writes if access == WRITE else self.reads[:1]

    def _target(self, access: Access) -> Target:
        if access in self.stated:
            return Target(access, self.stated[access], "stated")
        return self.capacity_target(access)

    def capacity_target(self, access: Access) -> Target:
        own = self.own(access)
        if own.declared():
            return Target(access, own.capacity_rate, "declared")
        warm = own.part.resource.throughput.of(access).warm
        rate = min(own.capacity_rate, warm * own.settings.limits_scale / own.units_each)
        return Target(
            access, rate, "declared" if warm > ON_DEMAND_WARM_UNITS[access] else "new-table"
        )

    def seconds_to(self, access: Access, rate: float) -> tuple[float, float]:
        """How long a new table needs for its splits, and for its auto scaling."""
        limits = self.limits(access)
        return (
            max(each.splitting_seconds(rate) for each in limits),
            max(each.scaling_seconds(rate) for each in limits),
        )

    def cost(self, limits: list[Limit] | None = None) -> Cost | None:
        """At the stated rates, of some limits' parts or of all."""
        if not self.stated:
            return None
        costs = [
            monthly_cost(each.access, self.stated.get(each.access, 0) * each.units_each)
            for each in (*self.writes, self.reads[0])
            if limits is None or each in limits
        ]
        return Cost(sum(each.on_demand for each in costs), sum(e.provisioned for e in costs))

    def finding(
        self,
        code: str,
        severity: Severity,
        message: str,
        fixes: list[Fix] | None = None,
        limit: Limit | None = None,
        key: object = None,
    ) -> Finding:
        return Finding(
            code=code,
            severity=severity,
            table=self.design.name,
            index=limit.part.index_name if limit else None,
            access=limit.access if limit else None,
            key=key,
            message=message,
            fixes=fixes or [],
        )


def monthly_cost(access: Access, units_per_s: float) -> Cost:
    prices = Prices()
    return Cost(
        prices.on_demand_usd(access, units_per_s * MONTH_S),
        prices.provisioned_usd(access, ceil(round(units_per_s, 6)), MONTH_S),
    )
