"""What a table pays for and does not use: an index that nobody reads, and idle capacity."""

from collections.abc import Iterator
from math import ceil, inf
from statistics import fmean, median

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.diagnose.commands import aws_commands
from thermodynamo.diagnose.finding import Diagnosed
from thermodynamo.diagnose.history import LaneHistory, TableHistory
from thermodynamo.diagnose.incident import Incident
from thermodynamo.findings.finding import Fix, fix
from thermodynamo.fixes.capacity_changes import SetCapacity
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.index_changes import RemoveIndex
from thermodynamo.fixes.pricing import Price, monthly_cost
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, dollars, figure

_FEWEST_MINUTES = 3 * 60  # To say anything.
_ADVISING_MINUTES = 24 * 60  # To give a command: less would miss a nightly job.
_ROOM = 1.5  # Times the busiest minute.
_IDLE = 0.5  # Capacity is idle if that is less than this share of it.
_LEAST_USD = 5


def waste_findings(history: TableHistory, incident: Incident) -> Iterator[Diagnosed]:
    if history.minutes < _FEWEST_MINUTES:
        return
    unread = [
        index
        for index in history.indexes
        if history.collected.statuses[index].status == "ACTIVE"
        if (lane := history.lanes[index, READ]).is_measured and not any(history.asked(index, READ))
    ]
    for index in unread:
        yield _unused_index(history, index, incident)
    for lane in () if history.table.on_demand else history.lanes.values():
        if lane.index not in unread and (found := _unused_capacity(history, lane, incident)):
            yield found


def _span(history: TableHistory) -> str:
    return rough_duration((history.end_us - history.start_us) / SECOND_US)


def _fix(
    history: TableHistory,
    incident: Incident,
    action: str,
    said: str,
    change: ScenarioChange,
    usd: float,
) -> list[Fix]:
    if history.minutes < _ADVISING_MINUTES:
        return []
    price, (command,) = Price(-usd), aws_commands(history.table, [change], WRITE)
    members = {**change.members(), **price.members()}
    said = said.format(f"{dollars(usd)} less a month")
    return [fix(action, said, **members, command=command, patch=incident.patch([change]))]


def _unused_index(history: TableHistory, index: str, incident: Incident) -> Diagnosed:
    table, writes = history.table, history.lanes[index, WRITE]
    usd = monthly_cost(table, WRITE, fmean(writes.consumed)).on_demand
    if not table.on_demand:
        lanes = (writes, history.lanes[index, READ])
        usual = ((each.access, median(n for n in each.least if n < inf)) for each in lanes)
        usd = sum(monthly_cost(table, *each).provisioned for each in usual)
    said = "costs {}, and frees its storage; first make sure that no rarer job reads it"
    change = RemoveIndex(table.name, index)
    return Diagnosed(
        code="unread-index",
        severity="note",
        table=table.name,
        index=index,
        message=f"Nothing has read {index} in {_span(history)}. It costs {dollars(usd)} a month, "
        "storage aside, and can throttle the table's writes.",
        evidence=[f"Its ConsumedReadCapacityUnits is 0 in all {history.minutes:,} minutes."],
        fixes=_fix(history, incident, "delete-index", said, change, usd),
    )


def _unused_capacity(
    history: TableHistory, lane: LaneHistory, incident: Incident
) -> Diagnosed | None:
    """Provisioned units, or auto scaling's minimum, far above the busiest minute."""
    table, access, peak = history.table, lane.access, lane.peaks[-1]
    has = table.resources[lane.index].throughput.of(access).provisioned or 0
    has, enough = lane.scaling.minimum if lane.scaling else has, max(1, ceil(_ROOM * peak))
    pushed = [each for each in history.lanes.values() if each.access == access == WRITE]
    if not lane.is_measured or enough > _IDLE * has:
        return None
    if any(any(each.throttled) for each in (lane, *pushed)):  # Then consumption is not demand.
        return None
    usd = monthly_cost(table, access, has - enough).provisioned
    if usd < _LEAST_USD:
        return None
    said = f"keeps {_ROOM:g} times its busiest minute, for {{}}; a minute hides shorter spikes"
    change = SetCapacity(table.name, lane.index, access, enough)
    return Diagnosed(
        code="unused-capacity",
        severity="note",
        table=table.name,
        index=lane.index,
        access=access,
        message=f"{lane.index or table.name} has {'at least ' * bool(lane.scaling)}"
        f"{counted(has, f'{access} unit')}, and in {_span(history)} never used more than "
        f"{figure(peak)}. The idle ones cost {dollars(usd)} a month.",
        evidence=[f"Its mean was {counted(fmean(lane.consumed), 'unit')} a second."],
        fixes=_fix(history, incident, "lower-capacity", said, change, usd),
    )
