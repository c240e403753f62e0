"""What `explain` says of a live table: a verdict, its findings, and the headroom that is left."""

from thermodynamo.api.control.control import find_table
from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.state import State, burst_units
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.table import Table
from thermodynamo.explain.live import Watch
from thermodynamo.findings.finding import Finding, ranked
from thermodynamo.findings.tables import table_findings
from thermodynamo.quantities.durations import format_time


def explain(db: Engine, table_name: str, now_us: int) -> State:
    table = find_table(db, table_name)
    watches = [Watch(table, index, now_us) for index in table.model.governors]
    findings = [*table.reported, *ranked(_findings(table, watches))]
    return {
        "table": table.name,
        "now": format_time(now_us),
        "summary": _summary(table, findings),
        "findings": findings,
        "headroom": [_headroom(watch, access) for watch in watches for access in (WRITE, READ)],
    }


def warned(table: Table, now_us: int) -> bool:
    watches = [Watch(table, index, now_us) for index in table.model.governors]
    return any(each.severity != "note" for each in _findings(table, watches))


def _findings(table: Table, watches: list[Watch]) -> list[Finding]:
    return table_findings(table.name, [w.evidence() for w in watches], table.resource.settings)


def _summary(table: Table, findings: list[Finding]) -> str:
    refused = sorted({f"{f.access}s" for f in findings if f.severity == "error" and f.access})
    if refused:
        return f"{table.name} is refusing {' and '.join(refused)}."
    warned = any(each.severity != "note" for each in findings)
    summary = f"{table.name} {'needs attention' if warned else 'is healthy'}."
    if not table.resource.settings.enforced:
        return f"{summary} This server runs with --capacity off, so it refuses nothing."
    streaks = (each for resource in table.model.resources() for each in resource.streaks.items())
    if last := max(((streak.last_us, str(reason)) for reason, streak in streaks), default=None):
        summary += f" It last refused a request at {format_time(last[0])}, with {last[1]}."
    return summary


def _headroom(watch: Watch, access: Access) -> State:
    resource = watch.resource
    rates, _ = watch.demands[access].steady()
    cap, _ = watch.cap(access, rates)
    count, demand = len(resource.partitions), sum(rates.values())
    capacity = resource.capacity(access)
    if not resource.settings.adaptive_enabled and not resource.throughput.on_demand:
        cap = min(cap, capacity / count)
    busiest = max(rates, key=rates.__getitem__, default=None)
    # The traffic is taken to grow in the shape that it has, or evenly if there is none.
    by_partition = cap * demand / rates[busiest] if busiest and demand else cap * count
    limit = min(capacity, by_partition)
    return {
        "index": watch.index,
        "access": access,
        "demand": round(demand, 3),
        "limit": round(limit, 3),
        "spare": round(max(0, limit - demand), 3),
        "limited_by": "capacity" if capacity <= by_partition else "partitions",
        "busiest_partition": busiest and busiest.name,
        "burst": round(burst_units(resource, access, watch.now_us), 3),
    }
