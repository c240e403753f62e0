"""Changes to a global index, and the ways out of its backlog."""

from msgspec.structs import replace

from thermodynamo.capacity.table import TableModel
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.forecast.workload.scenario import Action, DeleteIndex, Restore, Scenario


class NarrowProjection(ScenarioChange, frozen=True):
    """Replaces an index with one whose entries cost one write unit each."""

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
        return replace(scenario, tables=scenario.tables | {self.table: table})

    def members(self) -> dict[str, object]:
        return {"units_each": 1}


class RemoveIndex(ScenarioChange, frozen=True):
    """Deletes the index at time 0."""

    def apply(self, scenario: Scenario) -> Scenario:
        return _at_start(scenario, DeleteIndex(0, self.table, self.index or ""))


class RestoreTable(ScenarioChange, frozen=True):
    """Begins a point-in-time restore at time 0. The restored table takes over the traffic."""

    to: str  # The time restored to, as the owner would write it. It does not alter the forecast.

    def apply(self, scenario: Scenario) -> Scenario:
        return _at_start(scenario, Restore(0, self.table, 0))

    def members(self) -> dict[str, object]:
        return {"to": self.to}


class ResumeIndex(ScenarioChange, frozen=True):
    """Resumes a live index that was paused."""

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        return scenario, model


class DrainIndex(ScenarioChange, frozen=True):
    """Applies a live index's whole backlog free of charge."""

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        model = model.fork()
        model.backlogs[self.index or ""].clear()
        return scenario, model


def _at_start(scenario: Scenario, action: Action) -> Scenario:
    return replace(scenario, actions=(action, *scenario.actions))
