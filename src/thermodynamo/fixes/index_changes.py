"""Changes to a global index, and the ways out of its backlog."""

from msgspec.structs import replace

from thermodynamo.capacity.table import TableModel
from thermodynamo.fixes.change import ScenarioChange, acted
from thermodynamo.forecast.workload.scenario import READS, IndexDeletion, Restore, Scenario, Traffic


class NarrowProjection(ScenarioChange, frozen=True):
    """Replaces an index with one whose entries cost one write unit each."""

    entry_units: float | None = None  # What one costs now. Without it, a write makes one entry.

    def apply(self, scenario: Scenario) -> Scenario:
        table = scenario.tables[self.table]
        indexes = tuple(
            replace(each, projection="INCLUDE") if each.name == self.index else each
            for each in table.definition.indexes
        )
        table = replace(
            table,
            definition=replace(table.definition, indexes=indexes),
            entry_bytes=table.entry_bytes | {self.index or "": 1024},
        )
        traffic = {name: self._cheaper(each) for name, each in scenario.traffic.items()}
        return replace(scenario, tables=scenario.tables | {self.table: table}, traffic=traffic)

    def _cheaper(self, traffic: Traffic) -> Traffic:
        measured = traffic.units or {}
        if traffic.table != self.table or traffic.index or self.index not in measured:
            return traffic
        units = measured[self.index]
        narrowed = units / (self.entry_units or max(1, units))
        return replace(traffic, units=measured | {self.index: narrowed})

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        """Makes each queued entry cost one unit. The index keeps its capacity and partitions."""
        model = model.fork()
        backlog = model.backlogs[self.index or ""]
        for partition in list(backlog.queues):
            for run in backlog.take(partition):
                backlog.add(partition, 1, run.queued_us, run.entries)
        return self.apply(scenario), model

    def members(self) -> dict[str, object]:
        return {"units_each": 1}


class MakeIndexesGlobal(ScenarioChange, frozen=True):
    """Replaces a new table's local indexes with global ones, each with the table's capacity."""

    def apply(self, scenario: Scenario) -> Scenario:
        table = scenario.tables[self.table]
        indexes = tuple(replace(each, local=False) for each in table.definition.indexes)
        added = {
            name: replace(table.resources[None], items=items, size_bytes=size_bytes)
            for name in table.local_indexes
            for items, size_bytes in [table.contents(name)]
        }
        definition = replace(table.definition, indexes=indexes)
        table = replace(
            table, definition=definition, resources=table.resources | added, local_contents={}
        )

        def shared(traffic: Traffic) -> Traffic:
            """Divides a write's measured units evenly among the table and its new indexes."""
            if traffic.table != self.table or not traffic.units or traffic.operation in READS:
                return traffic
            each = traffic.units[None] / (1 + len(added))
            return replace(traffic, units=traffic.units | dict.fromkeys((None, *added), each))

        traffic = {name: shared(each) for name, each in scenario.traffic.items()}
        return replace(scenario, tables=scenario.tables | {self.table: table}, traffic=traffic)


class RemoveIndex(ScenarioChange, frozen=True):
    """Deletes the index at time 0."""

    def apply(self, scenario: Scenario) -> Scenario:
        return acted(scenario, IndexDeletion(0, self.table, self.index or ""))


class RestoreTable(ScenarioChange, frozen=True):
    """Begins a point-in-time restore at time 0. The restored table takes over the traffic."""

    to: str  # The time restored to, as the owner would write it. It does not alter the forecast.

    def apply(self, scenario: Scenario) -> Scenario:
        return acted(scenario, Restore(0, self.table, 0))

    def members(self) -> dict[str, object]:
        return {"to": self.to}


class ResumeIndex(ScenarioChange, frozen=True):
    """Resumes a live index that was paused."""

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        model = model.fork()
        model.backlogs[self.index or ""].set_paused(False, scenario.start_us)
        model.governors[self.index].wake(scenario.start_us)
        return scenario, model


class DrainIndex(ScenarioChange, frozen=True):
    """Applies a live index's whole backlog free of charge."""

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        model = model.fork()
        model.backlogs[self.index or ""].clear()
        return scenario, model
