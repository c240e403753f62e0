"""Carries out a scenario's actions, each after the delay that AWS would take."""

from collections.abc import Callable, Iterator
from functools import partial

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.delays import Delay
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.throughput import Throughput, lowers
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.story import Story
from thermodynamo.forecast.workload.scenario import (
    Action,
    Change,
    DeleteIndex,
    IndexSpec,
    Restore,
    Scaling,
    Scenario,
    Stop,
    TableSpec,
)
from thermodynamo.forecast.workload.setup import scaler_for
from thermodynamo.forecast.world import START_US, World
from thermodynamo.quantities.durations import SECOND_US, format_duration, rough_duration

Step = tuple[int, Callable[[int], None]]  # When, from the start, and what to do, given the time.


class Director:
    def __init__(self, scenario: Scenario, world: World, story: Story, bill: Bill) -> None:
        self._scenario = scenario
        self._world = world
        self._story = story
        self._bill = bill

    def begin(self) -> None:
        for table in self._scenario.tables.values():
            governors = self._world.model(table.name).governors
            for name in governors:
                for access, capacity in _given(table.indexes[name] if name else table).items():
                    if scaler := scaler_for(capacity, START_US):
                        rows = self._world.rows(table.name)
                        governors[name].set_scaler(access, scaler, START_US, rows)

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
            case DeleteIndex():
                yield action.at_us + Delay.DELETE_INDEX.us(settings), partial(self._delete, action)
            case Restore():
                delay_us = settings.control_restore_us * settings.real_delays
                yield action.to_us, lambda _now_us: self._world.mark(action.table)
                yield action.at_us, partial(self._begin_restore, action)
                yield action.at_us + delay_us, partial(self._finish_restore, action)

    def _stop(self, action: Stop, now_us: int) -> None:
        self._world.stop(action.source)
        kind = "traffic" if action.source in self._scenario.traffic else "functions"
        self._story.add(now_us, "action", f"{kind}/{action.source}", "It is stopped.")

    def _change(self, action: Change, now_us: int) -> None:
        governor, rows = (
            self._world.model(action.table).governors[action.index],
            self._world.rows(action.table),
        )
        current = throughput = _coming(governor)
        given = _given(action)
        for access, capacity in given.items():
            if isinstance(capacity, int):
                throughput = throughput.changed(access, provisioned=capacity)
        path = _path(action.table, action.index)
        if refusal := self._refusal(governor, given, throughput, now_us):
            self._story.add(now_us, "action", path, refusal)
            return
        for access, capacity in given.items():
            governor.set_scaler(access, scaler_for(capacity, now_us), now_us, rows)
            units = f"{capacity:,}" if isinstance(capacity, int) else "auto scaling"
            self._story.add(now_us, "action", path, f"Its {access} capacity is set to {units}.")
        if throughput != current:
            governor.request(throughput, now_us, rows)

    def _refusal(
        self, governor: Governor, given: dict[Access, int | Scaling], after: Throughput, now_us: int
    ) -> str | None:
        agenda, resource, settings = governor.agenda, governor.resource, self._scenario.settings
        if agenda.change is not None and after != agenda.change:
            wait = rough_duration((agenda.change_us - now_us) / SECOND_US)
            return f"An update is refused: the one before it takes another {wait}."
        allowed_us = resource.history.next_decrease_us(now_us)
        if lowers(_coming(governor), after) and allowed_us > now_us:
            wait = format_duration((allowed_us - now_us) / SECOND_US)
            return f"A decrease is refused: the next is in {wait}."
        everyone = [
            g for t in self._scenario.tables for g in self._world.model(t).governors.values()
        ]
        for access, capacity in given.items():
            least = capacity if isinstance(capacity, int) else capacity.minimum
            added = least - (_coming(governor).of(access).provisioned or 0)
            total = added + sum(_coming(each).of(access).provisioned or 0 for each in everyone)
            if added > 0 and total > settings.quota_account_units and settings.enforced:
                return (
                    f"An update is refused: it would make {total:,} {access} units in all, and "
                    f"quota.account_units is {settings.quota_account_units:,}."
                )
        return None

    def _delete(self, action: DeleteIndex, now_us: int) -> None:
        self._bill.keep_index(action.table, action.index)
        self._world.delete_index(action.table, action.index)
        self._story.add(now_us, "action", _path(action.table, action.index), "It is deleted.")

    def _begin_restore(self, action: Restore, now_us: int) -> None:
        to = format_duration(action.to_us / SECOND_US)
        self._story.add(now_us, "action", _path(action.table), f"A restore to {to} begins.")

    def _finish_restore(self, action: Restore, now_us: int) -> None:
        world = self._world
        old = world.model(action.table)
        world.restore(action.table, START_US + action.to_us)
        new = world.model(action.table)
        new.outbox.events.extend(old.outbox.events)
        self._story.listen(action.table)
        for name, governor in new.governors.items():
            _carry_over(old.governors[name], governor)
            for access, scaler in old.governors[name].agenda.scalers.items():
                scaler.minutes, scaler.pending = [], None
                governor.set_scaler(access, scaler, now_us, world.rows(action.table))
        self._bill.add_restore(action.table)
        cause = "The restored table is ready, and takes over its traffic and its scaling."
        self._story.add(now_us, "action", _path(action.table), cause)


def _coming(governor: Governor) -> Throughput:
    return governor.agenda.change or governor.resource.throughput


def _given(spec: TableSpec | IndexSpec | Change) -> dict[Access, int | Scaling]:
    pairs = zip(ACCESSES, (spec.read, spec.write), strict=True)
    return {access: capacity for access, capacity in pairs if capacity is not None}


def _carry_over(old: Governor, new: Governor) -> None:
    """Under one name, totals count from the start of the run."""
    new.resource.throttles = old.resource.throttles
    for access, lane in new.resource.lanes.items():
        before = old.resource.lanes[access]
        lane.consumed, lane.throttled = before.consumed, before.throttled
        new.agenda.consumed[access] = lane.consumed


def _path(table: str, index: str | None = None) -> str:
    return f"tables/{table}" + (f"/indexes/{index}" if index else "")
