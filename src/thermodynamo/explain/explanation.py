"""What `explain` says of a live table: a verdict, its findings, and the headroom that is left."""

from thermodynamo.api.control.control import find_table
from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.state import State, burst_units
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.table import Table
from thermodynamo.explain.live import Watch
from thermodynamo.explain.workload import present_scenario
from thermodynamo.findings.finding import Finding, ranked
from thermodynamo.findings.problems import Problem
from thermodynamo.findings.rules import find_problems
from thermodynamo.quantities.durations import format_time


class Explanation:
    """It takes all that it needs from the table when it is made, which is quick. So `finish`,
    which forecasts, may run on another thread while the table goes on serving."""

    def __init__(self, db: Engine, table_name: str, now_us: int) -> None:
        table = find_table(db, table_name)
        watches = _watches(table, now_us)
        self._problems = _problems(table, watches)
        self._reported = list(table.reported)
        self.summary = _summary(table, [*self._reported, *self._problems])
        self._answer: State = {
            "table": table.name,
            "now": format_time(now_us),
            "summary": self.summary,
            "findings": self._reported,
            "headroom": [_headroom(each, access) for each in watches for access in (WRITE, READ)],
        }
        if self._problems:
            self._scenario, self._model = present_scenario(table, watches), table.model.fork()
            for watch in watches:
                if watch.evidence.lag:
                    watch.evidence.lag.model = self._model

    @property
    def needs_forecast(self) -> bool:
        return bool(self._problems)

    def finish(self) -> State:
        """The answer, as the control API gives it."""
        if not self._problems:
            return self._answer
        from thermodynamo.fixes.advice import advise  # The forecast would slow a server's start.
        from thermodynamo.fixes.trial import Trial

        trial = Trial(self._scenario, {self._scenario.name: self._model})
        found = ranked(advise(problem, trial) for problem in self._problems)
        return self._answer | {"findings": [*self._reported, *found]}


def warned(table: Table, now_us: int) -> bool:
    """Whether a table has a finding that is more than a note. It forecasts nothing."""
    return any(each.severity != "note" for each in _problems(table, _watches(table, now_us)))


def _watches(table: Table, now_us: int) -> list[Watch]:
    return [Watch(table, index, now_us) for index in table.model.governors]


def _problems(table: Table, watches: list[Watch]) -> list[Problem]:
    return find_problems(table.name, [each.evidence for each in watches], table.resource.settings)


def _summary(table: Table, findings: list[Finding | Problem]) -> str:
    throttled = sorted({f"{f.access}s" for f in findings if f.severity == "error" and f.access})
    if throttled:
        return f"{table.name} is throttling {' and '.join(throttled)}."
    warned = any(each.severity != "note" for each in findings)
    summary = f"{table.name} {'needs attention' if warned else 'is healthy'}."
    if not table.resource.settings.enforced:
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
