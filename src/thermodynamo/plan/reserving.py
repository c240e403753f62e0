"""How much reserved capacity would pay, for the capacity that a forecast had provisioned."""

from collections import defaultdict

from msgspec import Struct

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.description import INFREQUENT_ACCESS
from thermodynamo.capacity.prices import MONTH_S, RESERVED_BLOCK_UNITS, Prices, priced_region
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import Change

_TERMS_YEARS = (1, 3)


class Reservation(Struct, frozen=True):
    years: int
    region: str
    read_units: int
    write_units: int
    upfront_usd: float
    monthly_saving_usd: float  # With the upfront payment spread over the term.


def reservations(outcome: Outcome) -> list[Reservation]:
    """The best for each region and term, from an outcome with a timeline. Documented: it covers
    all of a region's provisioned Standard tables together, but no replicated writes."""
    scenario = outcome.scenario
    switched = {e.table for e in scenario.actions if isinstance(e, Change) and e.on_demand}
    series: dict[tuple[str, Access], list[list[float]]] = defaultdict(list)
    prices: dict[str, Prices] = {}
    for name, table in scenario.tables.items():
        if table.on_demand or table.table_class == INFREQUENT_ACCESS or name in switched:
            continue
        region = table.region or priced_region(table)
        prices[region] = scenario.prices.of(table)
        for index in table.resources:
            for access in (each for each in ACCESSES if each == READ or not table.replicas):
                path = f"{resource_path(name, index)}/{access}/capacity"
                series[region, access].append(outcome.series[path])
    found = []
    for region, own in prices.items():
        for years in _TERMS_YEARS:
            best = {a: _best(series[region, a], own, a, years) for a in ACCESSES}
            upfront_usd = sum(own.reserved_usd(a, best[a][0], years)[0] for a in ACCESSES)
            if saving_usd := round(best[READ][1] + best[WRITE][1], 2):
                units = best[READ][0], best[WRITE][0]
                found.append(Reservation(years, region, *units, round(upfront_usd, 2), saving_usd))
    return found


def _best(
    series: list[list[float]], prices: Prices, access: Access, years: int
) -> tuple[int, float]:
    """The units to reserve, a block at a time while each pays, and what they save in a month."""
    totals, block = [sum(each) for each in zip(*series, strict=True)], RESERVED_BLOCK_UNITS
    block_usd = prices.reserved_usd(access, block, years)[1]
    units, saving_usd = 0, 0.0
    while totals:
        used = sum(min(block, each - units) for each in totals if each > units) / len(totals)
        if (more_usd := prices.provisioned_usd(access, used, MONTH_S) - block_usd) <= 0:
            break
        units, saving_usd = units + block, saving_usd + more_usd
    return units, saving_usd
