"""What steady traffic costs in a month, and the words for a fix's price."""

from math import ceil
from typing import NamedTuple

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.prices import MONTH_S, Prices
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.workload.scenario import READS
from thermodynamo.quantities.numbers import dollars


class MonthlyCost(NamedTuple):
    """US dollars a month, for requests. Provisioned units are just those that the rates need."""

    on_demand: float
    provisioned: float


class Price(NamedTuple):
    """What a fix adds to the bill, in US dollars. A saving is negative."""

    monthly_usd: float = 0
    once_usd: float = 0

    def members(self) -> dict[str, float]:
        return {
            "extra_monthly_cost_usd": round(self.monthly_usd, 2),
            "one_time_cost_usd": round(self.once_usd, 2),
        }

    def spelled(self) -> str:
        monthly, once = self.members().values()
        parts = [f"{dollars(abs(monthly))} {'more' if monthly > 0 else 'less'} a month"]
        parts = parts * bool(monthly) + [f"{dollars(once)} once"] * (once > 0)
        return f"for {' and '.join(parts)}" if parts else "at no extra cost"


def monthly_cost(table: TableDescription, access: Access, units_per_s: float) -> MonthlyCost:
    """What a steady rate of reads or writes costs for a month.

    It uses the prices of the table's region and class. Each replica takes every write too.
    """
    prices = Prices().of(table)
    seconds = MONTH_S * (1 + len(table.replicas) * (access == WRITE))
    return MonthlyCost(
        prices.on_demand_usd(access, units_per_s * seconds),
        prices.provisioned_usd(access, ceil(round(units_per_s, 6)), seconds),
    )


def charged_once_usd(outcome: Outcome) -> float:
    parts = outcome.cost_parts_usd["dynamodb"]
    return parts.get("prewarming", 0) + parts["restore"]


def settled_monthly_usd(outcome: Outcome) -> float:
    """A month's cost of reads and writes at the forecast's final capacity or, on demand, at its
    final rates. On demand, traffic with no measured `units` counts as free."""
    ((name, table),) = outcome.scenario.tables.items()
    governors = outcome.models[name].governors
    if not table.on_demand:
        return sum(
            monthly_cost(table, access, each.resource.capacity(access)).provisioned
            for each in governors.values()
            for access in ACCESSES
        )
    return sum(
        monthly_cost(table, READ if each.operation in READS else WRITE, units).on_demand
        * outcome.last_rates[each.name].accepted
        for each in outcome.scenario.traffic.values()
        for index, units in (each.units or {}).items()
        if index in governors
    )
