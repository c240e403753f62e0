"""Changes to the capacity that a whole scenario gives a table: at its start, and by its actions."""

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.description import ResourceDescription, Scaling
from thermodynamo.capacity.partitions.partition_map import (
    READ_CAP_UNITS,
    WRITE_CAP_UNITS,
    partitions_holding,
)
from thermodynamo.capacity.scaling.schedules import Schedule
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.fixes.change import ScenarioChange, acted
from thermodynamo.forecast.workload.scenario import Change, Scenario

TimeWindow = tuple[int, int]  # Two times from the scenario's start.


def _with_resource(
    scenario: Scenario, change: ScenarioChange, resource: ResourceDescription
) -> Scenario:
    table = scenario.tables[change.table]
    table = replace(table, resources=table.resources | {change.index: resource})
    return replace(scenario, tables=scenario.tables | {change.table: table})


def starting_partitions(scenario: Scenario, table: str, index: str | None) -> int:
    """How many partitions a table or an index starts with, from its throughput and its size."""
    resource = scenario.tables[table].resources[index]
    count = resource.throughput.warmed().partitions()
    return partitions_holding(resource.size_bytes, count, scenario.settings.partition_max_bytes)


class RaiseCapacity(ScenarioChange, frozen=True):
    """Keeps provisioned capacity, or auto scaling's minimum, at no less than this many units."""

    access: Access
    units: int
    window: TimeWindow | None = None  # If given, only for this long.
    sustained: float = 0  # The units a second that are still asked for when the scenario ends.
    # When it is needed. Under scheduled scaling, only the actions in force then are raised.
    trouble: tuple[TimeWindow, ...] = ()

    def scheduled_actions(self, scenario: Scenario) -> list[str]:
        """The scheduled actions that set the range whenever there is trouble, if they always do."""
        scaling = scenario.tables[self.table].resources[self.index].scaling.get(self.access)
        if not scaling or self.window or any(map(self._updates, scenario.actions)):
            return []
        runs, start_us = [], scenario.start_us
        for action in scaling.active_scheduled:
            schedule = Schedule.of(action, start_us)
            while schedule.next_us < start_us + scenario.duration_us:
                runs.append((schedule.next_us - start_us, action.name, action.minimum))
                schedule = schedule.after(schedule.next_us)
        names = set()
        for from_us, to_us in self.trouble:
            earlier = [(at_us, name) for at_us, name, least in runs if least and at_us <= from_us]
            if not earlier:
                return []
            names |= {max(earlier)[1], *(name for at, name, _ in runs if from_us < at < to_us)}
        return sorted(names)

    def _with_actions_raised(self, scenario: Scenario, names: list[str]) -> Scenario:
        resource = scenario.tables[self.table].resources[self.index]
        scaling = resource.scaling[self.access]
        lowest = min(
            [scaling.maximum, *(each.maximum for each in scaling.scheduled if each.maximum)]
        )
        maximum = max(self.units, scaling.maximum) if lowest < self.units else None
        scheduled = tuple(
            replace(
                each,
                minimum=each.minimum and max(each.minimum, self.units),
                maximum=max(each.maximum, self.units) if each.maximum else maximum,
            )
            if each.name in names
            else each
            for each in scaling.scheduled
        )
        raised = {self.access: replace(scaling, scheduled=scheduled)}
        return _with_resource(scenario, self, replace(resource, scaling=resource.scaling | raised))

    def apply(self, scenario: Scenario) -> Scenario:
        if names := self.scheduled_actions(scenario):
            return self._with_actions_raised(scenario, names)
        from_us, to_us = self.window or (0, scenario.duration_us + 1)
        before = scenario
        actions = tuple(
            replace(each, **{self.access: self._raised(getattr(each, self.access))})
            if self._updates(each) and from_us <= each.at_us < to_us
            else each
            for each in scenario.actions
        )
        scenario = replace(scenario, actions=actions)
        if from_us:
            scenario = self._updated(scenario, from_us, self._raised(self._at(before, from_us)))
        else:
            scenario = self._from_the_start(scenario)
        if to_us < scenario.duration_us:
            scenario = self._updated(scenario, to_us, self._at(before, to_us))
        return scenario

    def _updates(self, action: object) -> bool:
        return (
            isinstance(action, Change)
            and (action.table, action.index) == (self.table, self.index)
            and getattr(action, self.access) is not None
        )

    def _at(self, scenario: Scenario, time_us: int) -> int | Scaling:
        """What the owner has asked for by that time."""
        resource = scenario.tables[self.table].resources[self.index]
        capacity: int | Scaling = resource.scaling.get(
            self.access, resource.throughput.of(self.access).provisioned or 0
        )
        for action in scenario.actions:
            if self._updates(action) and action.at_us <= time_us:
                capacity = getattr(action, self.access)
        return capacity

    def _raised(self, capacity: int | Scaling) -> int | Scaling:
        if isinstance(capacity, int):
            return max(capacity, self.units)
        scheduled = tuple(
            replace(
                each,
                minimum=each.minimum and max(each.minimum, self.units),
                maximum=each.maximum and max(each.maximum, self.units),
            )
            for each in capacity.scheduled
        )
        minimum, maximum = max(capacity.minimum, self.units), max(capacity.maximum, self.units)
        return replace(capacity, minimum=minimum, maximum=maximum, scheduled=scheduled)

    def _from_the_start(self, scenario: Scenario) -> Scenario:
        resource = scenario.tables[self.table].resources[self.index]
        units = resource.throughput.of(self.access).provisioned
        if units is None:  # An action makes it provisioned.
            return scenario
        throughput = resource.throughput.changed(self.access, provisioned=max(units, self.units))
        resource = replace(resource, throughput=throughput)
        if scaling := resource.scaling.get(self.access):
            raised = self._raised(scaling)
            assert isinstance(raised, Scaling)
            resource = replace(resource, scaling=resource.scaling | {self.access: raised})
        return _with_resource(scenario, self, resource)

    def _updated(self, scenario: Scenario, at_us: int, capacity: int | Scaling) -> Scenario:
        """Adds an action that sets the capacity, joined to any other update at that moment."""
        where = (at_us, self.table, self.index)
        update, others = Change(*where), []
        for each in scenario.actions:
            if isinstance(each, Change) and (each.at_us, each.table, each.index) == where:
                update = each
            else:
                others.append(each)
        update = replace(update, **{self.access: capacity})
        return acted(replace(scenario, actions=tuple(others)), update)

    def members(self) -> dict[str, object]:
        return {self.access: self.units}


class PreWarm(ScenarioChange, frozen=True):
    """Buys, before the start, the warm throughput that gives at least this many partitions."""

    access: Access
    partitions: int
    by_luck: bool = False  # Whether over 5% of hashings would still overload a partition.

    def warm(self, scenario: Scenario) -> tuple[Access, int]:
        """The warm throughput that gives its partitions: in writes, if reads would pass quota."""
        reads = self.partitions * READ_CAP_UNITS
        if self.access == READ and reads <= scenario.settings.quota_table_units:
            return READ, reads
        return WRITE, self.partitions * WRITE_CAP_UNITS

    def apply(self, scenario: Scenario) -> Scenario:
        resource = scenario.tables[self.table].resources[self.index]
        if starting_partitions(scenario, self.table, self.index) >= self.partitions:
            return scenario
        access, units = self.warm(scenario)
        had = resource.throughput.warmed().of(access).warm - resource.prewarmed.get(access, 0)
        resource = replace(
            resource,
            throughput=resource.throughput.changed(access, warm=units),
            prewarmed=resource.prewarmed | {access: units - had},
        )
        return _with_resource(scenario, self, resource)

    def members(self) -> dict[str, object]:
        return {"partitions": self.partitions}


class SwitchToOnDemand(ScenarioChange, frozen=True):
    """Makes a table and its indexes on demand from the start, with the partitions they had."""

    def apply(self, scenario: Scenario) -> Scenario:
        table, resources = scenario.tables[self.table], {}
        for name, resource in table.resources.items():
            throughput, had = Throughput(), resource.throughput.warmed()
            for access in ACCESSES:
                if had.of(access).warm > Throughput().warmed().of(access).warm:
                    throughput = throughput.changed(access, warm=had.of(access).warm)
            resources[name] = replace(resource, throughput=throughput, scaling={})
        actions = tuple(
            each
            for each in scenario.actions
            if not (isinstance(each, Change) and each.table == self.table)
            or not (each.read or each.write or each.on_demand is not None)
        )
        tables = scenario.tables | {self.table: replace(table, resources=resources)}
        return replace(scenario, tables=tables, actions=actions)
