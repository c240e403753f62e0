"""What `explain` says of a live table: a verdict, its findings, and the headroom that is left."""

from thermodynamo.api.control.control import find_table
from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.state import State, burst_units
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.table import Table
from thermodynamo.explain.live import LiveTable, Watch
from thermodynamo.explain.replication import ReplicaWatch
from thermodynamo.explain.workload import present_scenario
from thermodynamo.findings.finding import Finding, ranked
from thermodynamo.findings.problems import Problem
from thermodynamo.findings.rules import find_problems
from thermodynamo.quantities.durations import format_time
from thermodynamo.quantities.numbers import counted

_FEW_PARTITIONS = 256  # A table with no more is judged in a few milliseconds.


class Explanation:
    """It copies what it needs from the table when it is made, which is quick. So `finish`, which
    forecasts, may run on another thread while the table goes on serving."""

    def __init__(self, db: Engine, table_name: str, now_us: int) -> None:
        table = find_table(db, table_name)
        self._table, self._now_us = LiveTable.of(table, now_us), now_us
        self._reported = list(table.reported)
        self._hindrance = _hindrance(db, table, now_us)
        is_large = sum(len(each.partitions) for each in table.model.resources()) > _FEW_PARTITIONS
        self.is_slow = is_large or bool(_problems(self._table, _watches(self._table, now_us)))
        self._frozen = table.model.frozen() if self.is_slow else None
        self._replicas = [ReplicaWatch(db, each, now_us) for each in table.members() if table.peers]
        if self._frozen is None and any(each.is_slow for each in self._replicas):
            self.is_slow, self._frozen = True, table.model.frozen()

    def finish(self) -> State:
        """The answer, as the control API gives it. Unless it `is_slow`, call this at once."""
        table = self._table._replace(model=self._frozen.thaw()) if self._frozen else self._table
        if own := next((each for each in self._replicas if each.table_id == table.name), None):
            table = table._replace(replicating_s=own.replicating_s())
        watches = _watches(table, self._now_us)
        problems = _problems(table, watches)
        of_replicas = ranked(found for each in self._replicas for found in each.findings())
        advised = _advised(table, watches, problems) if problems else []
        return {
            "table": table.name,
            "now": format_time(self._now_us),
            "summary": _summary(table, [*self._reported, *problems, *of_replicas], self._hindrance),
            "findings": self._reported + ranked(advised + of_replicas),
            "headroom": [_headroom(each, access) for each in watches for access in (WRITE, READ)],
        }


def _advised(table: LiveTable, watches: list[Watch], problems: list[Problem]) -> list[Finding]:
    from thermodynamo.fixes.advice import advise  # The forecast would slow a server's start.
    from thermodynamo.fixes.trial import Trial

    trial = Trial(present_scenario(table, watches), {table.name: table.model})
    return ranked(advise(problem, trial) for problem in problems)


def warned(table: Table, now_us: int) -> bool:
    """Whether a table has a finding that is more than a note. It forecasts nothing."""
    live = LiveTable.of(table, now_us)
    return any(each.severity != "note" for each in _problems(live, _watches(live, now_us)))


def _watches(table: LiveTable, now_us: int) -> list[Watch]:
    return [Watch(table, index, now_us) for index in table.model.governors]


def _problems(table: LiveTable, watches: list[Watch]) -> list[Problem]:
    return find_problems(table.name, [each.evidence for each in watches], table.model.base.settings)


def _hindrance(db: Engine, table: Table, now_us: int) -> str | None:
    """What fails or delays its requests, whatever its capacity."""
    if table.record.ready_us > now_us:
        return "is CREATING, so it takes no reads or writes yet."
    faults = [each for each in db.faults.active if not each.table or table.is_called(each.table)]
    if faults:
        return f"has {counted(len(faults), 'fault')} injected: see `thermodynamo fault list`."
    return None


def _summary(table: LiveTable, findings: list[Finding | Problem], hindrance: str | None) -> str:
    throttled = sorted({f"{f.access}s" for f in findings if f.severity == "error" and f.access})
    also = f" It {hindrance}" if hindrance else ""
    if throttled:
        return f"{table.name} is throttling {' and '.join(throttled)}.{also}"
    summary = f"{table.name} {hindrance or 'is healthy.'}"
    if any(each.severity != "note" for each in findings):
        summary = f"{table.name} needs attention.{also}"
    if not table.model.base.settings.enforced:
        return f"{summary} This server runs with --capacity off, so it throttles nothing."
    streaks = (each for resource in table.model.resources() for each in resource.streaks.items())
    if last := max(((streak.last_us, str(reason)) for reason, streak in streaks), default=None):
        summary += f" It last throttled a request at {format_time(last[0])}, with {last[1]}."
    return summary


def _headroom(watch: Watch, access: Access) -> State:
    """How far the traffic could grow now, in the shape that it has, or evenly if there is none."""
    resource, (rates, _) = watch.resource, watch.demands[access].steady()
    busiest, demand = max(rates, key=rates.__getitem__, default=None), sum(rates.values())
    spread = demand / rates[busiest] if busiest and demand else len(resource.partitions)
    by_partitions = spread * resource.partition_limit(access, watch.is_consistent(access, rates))
    capacity = resource.capacity(access)
    limit = min(capacity, by_partitions)
    return {
        "index": watch.index,
        "access": access,
        "demand": round(demand, 3),
        "limit": round(limit, 3),
        "spare": round(max(0, limit - demand), 3),
        "limited_by": "capacity" if round(capacity - by_partitions, 2) <= 0 else "partitions",
        "busiest_partition": busiest and busiest.name,
        "burst": round(burst_units(resource, access, watch.now_us), 3),
    }
