"""The capacity that would clear an index's backlog soon."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.settings import Settings
from thermodynamo.findings.problems import IndexBacklog
from thermodynamo.fixes.capacity_changes import SetCapacity, SetTableReads
from thermodynamo.fixes.change import ScenarioChange

SOON_S = 60  # More capacity than clears a backlog in this long is not worth asking for.


def within_quota(units_per_s: float, settings: Settings) -> int:
    return min(ceil(round(units_per_s, 6)), settings.quota_table_units)


def backlog_raises(
    problem: IndexBacklog, settings: Settings
) -> Iterator[tuple[ScenarioChange, ...]]:
    """More write capacity for the index, and then more reads for a table that it borrows from."""
    model, load = problem.lag.model, problem.load
    backlog = model.backlogs[problem.name]
    provisioned = backlog.index.throughput.write.provisioned
    if provisioned is None:
        return
    arriving = 0 if load.when == "lately" else load.peak.units_per_s
    wanted = max(arriving + backlog.units / SOON_S, 2 * provisioned)
    # Past this, the partition with the longest queue is at its cap.
    partitions = backlog.units / (max(backlog.units_in.values()) or 1)
    if not settings.adaptive_enabled:
        partitions = len(backlog.index.partitions)
    units = within_quota(min(wanted, partitions * backlog.index.partition_cap(WRITE)), settings)
    raised: tuple[ScenarioChange, ...] = ()
    # With no writes coming, auto scaling would lower it to its minimum.
    scaling = model.describe()[problem.index].scaling.get(WRITE)
    if units > (scaling.minimum if scaling else provisioned):
        raised = (SetCapacity(problem.table, problem.index, WRITE, units),)
        yield raised
    if backlog.index.borrowed_units_per_s is not None:
        reads = within_quota(units * len(model.backlogs), settings)
        yield SetTableReads(problem.table, None, READ, reads), *raised
