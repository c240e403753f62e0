"""A live table's present traffic, as a scenario that a forecast can play on the table's model."""

from typing import Any

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.engine.tables.table import Table
from thermodynamo.explain.live import Watch
from thermodynamo.forecast.workload.observed import observed_keys
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Operation, Scenario, Traffic

_TRICKLE = 1e-9  # Too little to cost anything.


def present_scenario(table: Table, watches: list[Watch]) -> Scenario:
    """`watches` is the table's, and then each global index's."""
    traffic = [*_writes(table, watches), *(each for w in watches for each in _reads(table, w))]
    return Scenario(
        name=table.name,
        duration_us=0,
        start_us=watches[0].now_us,
        settings=table.resource.settings,
        tables={table.name: table.description()},
        traffic={each.name: each for each in traffic},
    )


def _writes(table: Table, watches: list[Watch]) -> list[Traffic]:
    """One stream, which costs each index what it has lately cost it for each of the table's."""
    base = watches[0]
    peak = base.evidence.loads[WRITE].peak
    steady, steady_each = base.demands[WRITE].steady()
    steady_per_s = sum(steady.values()) / steady_each
    per_s = peak.units_per_s / peak.units_each
    units, observed = {base.index: peak.units_each}, {}
    if per_s:
        observed[base.index] = observed_keys(base.resource, WRITE, base.rates[WRITE])
    for watch in watches[1:]:
        rates, backlog = watch.rates[WRITE], table.model.backlogs[watch.index or ""]
        if rates and per_s:
            units[watch.index] = sum(rates.values()) / (steady_per_s or per_s)
            observed[watch.index] = observed_keys(watch.resource, WRITE, rates)
        elif backlog.units:  # Its keys still say how its backlog is divided at a split.
            units[watch.index] = _TRICKLE
            observed[watch.index] = observed_keys(watch.resource, WRITE, backlog.units_in)
    return [
        _traffic(table, "writes", "put", per_s or _TRICKLE, units=units, observed=observed)
    ] * bool(observed)


def _reads(table: Table, watch: Watch) -> list[Traffic]:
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


def _traffic(table: Table, name: str, operation: Operation, per_s: float, **more: Any) -> Traffic:
    base = table.resource
    return Traffic(
        name=name,
        table=table.name,
        operation=operation,
        item_bytes=base.size_bytes // base.items if base.items else 1,
        values={},
        rate=Rate([(0, per_s)]),
        **more,
    )
