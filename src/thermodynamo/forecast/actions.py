"""Carries out a scenario's actions, each after the delay that AWS would take."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.delays import Delay
from thermodynamo.capacity.description import Scaling, TableDescription
from thermodynamo.capacity.scaling import quotas
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.scaling.target_tracking import Scaler
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.events import EventLog
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import (
    Action,
    Change,
    IndexDeletion,
    Restore,
    Scenario,
    Stop,
)
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US, format_duration, rough_duration

Step = tuple[int, Callable[[int], None]]  # When, from the start, and what to do, given the time.


class ActionRunner:
    """Turns the actions into `steps`, which the forecast calls when their time has come."""

    def __init__(self, scenario: Scenario, world: World, events: EventLog, bill: Bill) -> None:
        self._scenario = scenario
        self._world = world
        self._events = events
        self._bill = bill

    def begin(self, new_tables: Iterable[TableDescription]) -> None:
        """Gives each new table its auto scaling."""
        now_us = self._scenario.start_us
        for table in new_tables:
            model, rows = self._world.model(table.name), self._world.rows(table.name)
            for index, described in table.resources.items():
                for access, scaling in described.scaling.items():
                    model.set_scaler(index, access, Scaler.of(scaling, now_us), now_us, rows)

    def steps(self) -> list[Step]:
        steps = [step for action in self._scenario.actions for step in self._steps_of(action)]
        return sorted(steps, key=lambda step: step[0])

    def _steps_of(self, action: Action) -> Iterator[Step]:
        settings = self._scenario.settings
        match action:
            case Stop():
                yield action.at_us, partial(self._stop, action)
            case Change():
                yield action.at_us, partial(self._change, action)
            case IndexDeletion():
                yield action.at_us + Delay.DELETE_INDEX.us(settings), partial(self._delete, action)
            case Restore():
                delay_us = settings.control_restore_us * settings.real_delays
                yield action.to_us, lambda _now_us: self._world.mark(action.table)
                yield action.at_us, partial(self._begin_restore, action)
                yield action.at_us + delay_us, partial(self._finish_restore, action)

    def _stop(self, action: Stop, now_us: int) -> None:
        self._world.stop(action.source)
        kind = "traffic" if action.source in self._scenario.traffic else "functions"
        self._events.add(now_us, "action", f"{kind}/{action.source}", "It is stopped.")

    def _change(self, action: Change, now_us: int) -> None:
        model, rows = self._world.model(action.table), self._world.rows(action.table)
        governor, given = model.governors[action.index], _given(action)
        current = throughput = least = governor.coming
        for access, capacity in given.items():
            if isinstance(capacity, int):
                throughput = throughput.changed(access, provisioned=capacity)
            units = capacity if isinstance(capacity, int) else capacity.minimum
            least = least.changed(access, provisioned=units)
        for access, units in action.warm.items():
            throughput = throughput.changed(access, warm=units)
        for access, units in action.maximum.items():
            throughput = throughput.changed(access, maximum=units)
        path = resource_path(action.table, action.index)
        if refusal := self._refusal(governor, throughput, least, now_us):
            self._events.add(now_us, "action", path, refusal)
            return
        for access, capacity in given.items():
            scaler = None if isinstance(capacity, int) else Scaler.of(capacity, now_us)
            model.set_scaler(action.index, access, scaler, now_us, rows)
            to = f"{capacity:,}" if isinstance(capacity, int) else "auto scaling"
            self._events.add(now_us, "action", path, f"Its {access} capacity is set to {to}.")
        if throughput != current:
            model.request(action.index, throughput, now_us, rows)

    def _refusal(
        self, governor: Governor, after: Throughput, least: Throughput, now_us: int
    ) -> str | None:
        """Why DynamoDB refuses an update. `least` also has auto scaling's new minimums."""
        match None if after == governor.coming else quotas.deny_update(governor, after, now_us):
            case quotas.UpdateUnderWay(done_us):
                wait = rough_duration((done_us - now_us) / SECOND_US)
                return f"An update is refused: the one before it takes another {wait}."
            case quotas.NoDecreaseLeft(next_us=next_us):
                wait = format_duration((next_us - now_us) / SECOND_US)
                return f"A decrease is refused: the next is in {wait}."
        scenario = self._scenario
        account = (g for t in scenario.tables for g in self._world.model(t).governors.values())
        if over := quotas.deny_total(
            account, {None: governor.coming}, {None: least}, scenario.settings
        ):
            return (
                f"An update is refused: it would make {over.units:,} {over.access} units in all, "
                f"and quota.account_units is {over.quota:,}."
            )
        return None

    def _delete(self, action: IndexDeletion, now_us: int) -> None:
        self._world.delete_index(action.table, action.index)
        self._events.add(
            now_us, "action", resource_path(action.table, action.index), "It is deleted."
        )

    def _begin_restore(self, action: Restore, now_us: int) -> None:
        to = format_duration(action.to_us / SECOND_US)
        self._events.add(
            now_us, "action", resource_path(action.table), f"A restore to {to} begins."
        )

    def _finish_restore(self, action: Restore, now_us: int) -> None:
        world = self._world
        old = world.model(action.table)
        world.restore(action.table, self._scenario.start_us + action.to_us)
        new = world.model(action.table)
        new.outbox.events.extend(old.outbox.events)
        self._events.listen(action.table)
        for name, governor in new.governors.items():
            _carry_over(old.governors[name], governor)
            for access, scaler in old.governors[name].agenda.scalers.items():
                scaler.minutes, scaler.pending = [], None
                new.set_scaler(name, access, scaler, now_us, world.rows(action.table))
        self._bill.add_restore(action.table)
        cause = "The restored table is ready, and takes over its traffic and its scaling."
        self._events.add(now_us, "action", resource_path(action.table), cause)


def _given(spec: Change) -> dict[Access, int | Scaling]:
    pairs = zip(ACCESSES, (spec.read, spec.write), strict=True)
    return {access: capacity for access, capacity in pairs if capacity is not None}


def _carry_over(old: Governor, new: Governor) -> None:
    """Under one name, totals count from the start of the run."""
    new.resource.throttles = old.resource.throttles
    for access, lane in new.resource.lanes.items():
        before = old.resource.lanes[access]
        lane.consumed, lane.throttled = before.consumed, before.throttled
        new.agenda.consumed[access] = lane.consumed
