"""Carries out an `update`: of capacity, billing mode, warm throughput or an on-demand maximum."""

from collections.abc import Iterator

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.description import Scaling
from thermodynamo.capacity.scaling import quotas
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.scaling.target_tracking import Scaler
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.events import EventLog
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import Change, IndexCreation, Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US, format_duration, rough_duration

_Throughputs = dict[str | None, Throughput]  # By index; None is the table's.


class Updates:
    """Makes the updates that the server would, and notes in an event why it refuses any other."""

    def __init__(self, scenario: Scenario, world: World, events: EventLog, bill: Bill) -> None:
        self._scenario, self._world, self._events, self._bill = scenario, world, events, bill

    def make(self, action: Change, now_us: int) -> None:
        governors = self._world.model(action.table).governors
        path = resource_path(action.table, action.index)
        if action.index not in governors:
            self._events.add(now_us, "action", path, "An update is refused: it does not exist.")
            return
        # A switch of billing mode is of the table and all its global indexes at once.
        switched = governors if action.on_demand is not None else ()
        changes = {name: Change(action.at_us, action.table, name) for name in switched}
        changes |= {e.index: e for e in (action, *action.indexes) if e.index in governors}
        after = {n: _asked(each, governors[n], action.on_demand) for n, each in changes.items()}
        on_demand = (
            governors[None].coming.on_demand if action.on_demand is None else action.on_demand
        )
        if refusal := next(self._refusals(action.table, changes, after, on_demand, now_us), None):
            self._events.add(now_us, "action", path, refusal)
            return
        if on_demand != governors[None].coming.on_demand:
            mode = "on demand" if on_demand else "provisioned"
            self._events.add(now_us, "action", path, f"Its switch to {mode} begins.")
        for name, change in changes.items():
            self._begin(change, after[name], now_us)

    def _begin(self, change: Change, after: Throughput, now_us: int) -> None:
        model, rows = self._world.model(change.table), self._world.rows(change.table)
        governor, said = model.governors[change.index], []
        current = governor.coming
        for access, capacity in given_capacity(change).items():
            scaler = None if isinstance(capacity, int) else Scaler.of(capacity, now_us)
            model.set_scaler(change.index, access, scaler, now_us, rows)
            to = f"{capacity:,}" if isinstance(capacity, int) else "auto scaling"
            said.append(f"Its {access} capacity is set to {to}.")
        for access, maximum in change.maximum.items():
            to = f"set to {maximum:,}" if maximum else "removed"
            said.append(f"Its on-demand {access} maximum is {to}.")
        for access, units in change.warm.items():
            planned = (each.units for each in governor.agenda.warmings if each.access == access)
            warm = max([governor.resource.throughput.of(access).warm, *planned])
            if units > warm:
                self._bill.add_prewarming(change.table, change.index, access, units - warm)
                said.append(f"Its warm {access} throughput begins to rise to {units:,}.")
            else:
                said.append(f"Its warm {access} throughput is already {warm:,}, and never falls.")
        for cause in said:
            self._events.add(now_us, "action", resource_path(change.table, change.index), cause)
        if after.cold() != current.cold():
            model.request(change.index, after, now_us, rows)
        elif change.warm:  # This leaves alone any update that is under way.
            warmer = governor.resource.throughput
            for access, units in change.warm.items():
                warmer = warmer.changed(access, warm=units)
            model.request(change.index, warmer, now_us, rows)

    def _refusals(
        self,
        table: str,
        changes: dict[str | None, Change],
        after: _Throughputs,
        on_demand: bool,
        now_us: int,
    ) -> Iterator[str]:
        governors, least = self._world.model(table).governors, dict(after)
        for name, change in changes.items():
            lacking = [after[name].of(access).provisioned is None for access in ACCESSES]
            if lacking != [on_demand] * 2 or (change.maximum and not on_demand):
                yield "An update is refused: it does not suit the table's billing mode."
            if after[name].cold() != governors[name].coming.cold():
                yield from _denials(governors[name], after[name], now_us)
            for access, capacity in given_capacity(change).items():
                if isinstance(capacity, Scaling):
                    least[name] = least[name].changed(access, provisioned=capacity.minimum)
        if over := self.over_quota({name: governors[name].coming for name in changes}, least):
            yield f"An update is refused: {over}"

    def over_quota(self, before: _Throughputs, after: _Throughputs) -> str | None:
        """How a change to one table would pass the account's quota, if it would."""
        scenario = self._scenario
        account = (g for t in scenario.tables for g in self._world.model(t).governors.values())
        if over := quotas.deny_total(account, before, after, scenario.settings):
            return (
                f"it would make {over.units:,} {over.access} units in all, "
                f"and quota.account_units is {over.quota:,}."
            )
        return None


def given_capacity(action: Change | IndexCreation) -> dict[Access, int | Scaling]:
    pairs = zip(ACCESSES, (action.read, action.write), strict=True)
    return {access: capacity for access, capacity in pairs if capacity is not None}


def with_units(throughput: Throughput, action: Change | IndexCreation) -> Throughput:
    """With the units that an action gives. Auto scaling that has none starts at its minimum."""
    for access, capacity in given_capacity(action).items():
        if isinstance(capacity, int):
            throughput = throughput.changed(access, provisioned=capacity)
        elif throughput.of(access).provisioned is None:
            throughput = throughput.changed(access, provisioned=capacity.minimum)
    return throughput


def _asked(change: Change, governor: Governor, on_demand: bool | None) -> Throughput:
    coming = governor.coming
    throughput = with_units(coming if on_demand is None else coming.in_mode(on_demand), change)
    for access, units in change.warm.items():
        throughput = throughput.changed(access, warm=units)
    for access, maximum in change.maximum.items():
        throughput = throughput.changed(access, maximum=maximum)
    return throughput


def _denials(governor: Governor, after: Throughput, now_us: int) -> Iterator[str]:
    match quotas.deny_update(governor, after, now_us):
        case quotas.UpdateUnderWay(done_us):
            wait = rough_duration((done_us - now_us) / SECOND_US)
            yield f"An update is refused: the one before it takes another {wait}."
        case quotas.NoSwitchLeft():
            yield "A switch to on demand is refused: there may be only four in 24 hours."
        case quotas.NoDecreaseLeft(next_us=next_us):
            wait = format_duration((next_us - now_us) / SECOND_US)
            yield f"A decrease is refused: the next is in {wait}."
