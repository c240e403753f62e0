"""A live table's present traffic, as a scenario that a forecast can play on the table's model."""

from typing import Any

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.partitions.heat import PEAK_WINDOW_S
from thermodynamo.explain.demand import LiveDemand
from thermodynamo.explain.live import LiveTable, Watch
from thermodynamo.forecast.workload.observed import observed_keys
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Operation, Scenario, Traffic

_TRICKLE = 1e-9  # Too little to cost anything.


def present_scenario(table: LiveTable, watches: list[Watch]) -> Scenario:
    """`watches` is the table's, and then each global index's."""
    traffic = [*_writes(table, watches), *(each for w in watches for each in _reads(table, w))]
    return Scenario(
        name=table.name,
        duration_us=0,
        start_us=watches[0].now_us,
        settings=table.model.base.settings,
        tables={table.name: table.description},
        traffic={each.name: each for each in traffic},
    )


def _writes(table: LiveTable, watches: list[Watch]) -> list[Traffic]:
    """One stream, which costs each index what it has lately cost it for each of the table's."""
    base, *indexes = watches
    rates, units_each = base.rates[WRITE], base.evidence.loads[WRITE].peak.units_each
    if not rates and any(each.rates[WRITE] for each in indexes):  # An index throttled lately.
        rates, units_each = LiveDemand(base.resource, WRITE, base.now_us, PEAK_WINDOW_S).peak()
    per_s = sum(rates.values()) / units_each
    steady, steady_each = base.demands[WRITE].steady()
    units = {base.index: units_each}
    observed = {base.index: observed_keys(base.resource, WRITE, rates)} if per_s else {}
    for watch in indexes:
        asked, backlog = watch.rates[WRITE], table.model.backlogs[watch.index or ""]
        if asked and per_s:
            units[watch.index] = sum(asked.values()) / (sum(steady.values()) / steady_each or per_s)
            observed[watch.index] = observed_keys(watch.resource, WRITE, asked)
        elif backlog.units:  # Its keys still say how its backlog is divided at a split.
            units[watch.index] = _TRICKLE
            observed[watch.index] = observed_keys(watch.resource, WRITE, backlog.units_in)
    if not observed:
        return []
    return [_traffic(table, "writes", "put", per_s or _TRICKLE, units=units, observed=observed)]


def _reads(table: LiveTable, watch: Watch) -> list[Traffic]:
    load, index = watch.evidence.loads[READ], watch.index
    if not load.peak.units_per_s:
        return []
    operation: Operation = "scan" if load.obstacle == "scan" else "query"
    return [
        _traffic(
            table,
            f"reads/{index or ''}",
            operation,
            load.peak.units_per_s / load.peak.units_each,
            index=index,
            consistent=load.consistent,
            units={index: load.peak.units_each},
            observed={index: observed_keys(watch.resource, READ, watch.rates[READ])},
        )
    ]


def _traffic(
    table: LiveTable, name: str, operation: Operation, per_s: float, **more: Any
) -> Traffic:
    base = table.model.base
    return Traffic(
        name=name,
        table=table.name,
        operation=operation,
        item_bytes=base.size_bytes // base.items if base.items else 1,
        values={},
        rate=Rate([(0, per_s)]),
        **more,
    )
