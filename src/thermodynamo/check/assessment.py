"""One table's limits and costs, and the rates that they are held against."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.prices import MONTH_S, Prices, billed_bytes
from thermodynamo.capacity.throughput import ON_DEMAND_WARM_UNITS
from thermodynamo.check.forecasts import Forecasts
from thermodynamo.check.limits import DesignLimit
from thermodynamo.check.sampling.crowds import Crowds
from thermodynamo.check.sampling.sample import Sample
from thermodynamo.check.scheduled import at_scheduled_highest
from thermodynamo.fixes.pricing import MonthlyCost, monthly_cost
from thermodynamo.quantities.numbers import figure

_ORIGINS = {
    "stated": "the stated {}",
    "declared": "the {} that the table's capacity allows",
    "new-table": "the {} that a new on-demand table takes",
}


class TargetRate(NamedTuple):
    """The items a second that a design is held against, and where that figure comes from."""

    rate: float
    origin: Literal["stated", "declared", "new-table"]

    @property
    def binding(self) -> bool:
        """Whether someone asked for it, so that to miss it is an error."""
        return self.origin != "new-table"

    def spelled(self, access: Access) -> str:
        return _ORIGINS[self.origin].format(f"{figure(self.rate)} {access}s a second")


class Assessment:
    def __init__(
        self,
        sample: Sample,
        stated: dict[Access, float],
        forecasts: Forecasts,
        index_reads: Mapping[str, float] = {},
    ) -> None:
        self.sample, self.table, self.stated = sample, sample.table, stated
        self.forecasts, self.index_reads = forecasts, index_reads
        self.highest = at_scheduled_highest(self.table, sample.now_us)
        self.writes = [self._limit(index, WRITE) for index in self.table.resources]
        self.reads = [self._limit(index, READ) for index in sample.profiles]
        # An index that cannot keep up holds back its table's writes, but never its reads.
        self.tightest = {WRITE: min(self.writes, key=lambda each: each.rate), READ: self.reads[0]}
        # Those that are held against a rate.
        self.held = [*self.writes, *(e for e in self.reads if e.index in (None, *index_reads))]

    def _limit(self, index: str | None, access: Access) -> DesignLimit:
        sample = self.sample
        units_each, crowds = sample.units_each(index, access), Crowds(sample, index, access)
        return DesignLimit(self.highest, sample.settings, index, access, units_each, crowds)

    def own(self, access: Access) -> DesignLimit:
        return self.limits(access)[0]

    def limits(self, access: Access) -> list[DesignLimit]:
        """Those that the table's own traffic must pass, the table's first."""
        return self.writes if access == WRITE else self.reads[:1]

    def met_with(self, limit: DesignLimit) -> list[DesignLimit]:
        """All that the requests which meet this limit must pass."""
        return self.writes if limit.access == WRITE else [limit]

    def stated_rate(self, limit: DesignLimit) -> float | None:
        if limit.access == READ and limit.index:
            return self.index_reads.get(limit.index)
        return self.stated.get(limit.access)

    def target(self, limit: DesignLimit) -> TargetRate:
        rate = self.stated_rate(limit)
        if rate is None and not self._local_units(limit):
            return self.declared_rate(limit.access)
        return TargetRate(rate or 0, "stated")

    def asked_units(self, limit: DesignLimit) -> float:
        """What its capacity must give each second."""
        return self.target(limit).rate * limit.units_each + self._local_units(limit)

    def _local_units(self, limit: DesignLimit) -> float:
        """Reads of local indexes take their table's read units."""
        local = (e for e in self.reads[1:] if e.owner is None and limit is self.reads[0])
        return sum((self.stated_rate(each) or 0) * each.units_each for each in local)

    def declared_rate(self, access: Access) -> TargetRate:
        """What the table's own capacity is meant for."""
        own = self.own(access)
        if own.is_declared:
            return TargetRate(own.capacity_rate, "declared")
        warm = own.allowance.warm
        rate = min(own.capacity_rate, warm * own.settings.limits_scale / own.units_each)
        return TargetRate(rate, "declared" if warm > ON_DEMAND_WARM_UNITS[access] else "new-table")

    def cost(self, limits: Sequence[DesignLimit]) -> MonthlyCost | None:
        """At the stated rates, if there are any."""
        costs = [
            monthly_cost(self.table, e.access, (self.stated_rate(e) or 0) * e.units_each)
            for e in limits
        ]
        is_stated = self.stated or self.index_reads
        return MonthlyCost(*map(sum, zip(*costs, strict=True))) if is_stated else None


def monthly_storage_usd(table: TableDescription) -> float:
    """For what a table and its indexes hold now, in every replica, as if it had the free GBs."""
    prices = Prices().of(table)
    stored = sum(billed_bytes(*table.contents(each)) for each in (None, *table.indexes))
    paid_bytes = stored * prices.paid_share(stored) * (1 + len(table.replicas))
    return prices.storage_usd(paid_bytes, MONTH_S)
