"""Changes to the capacity of a table or a global index.

To a table that exists, each is an update at time 0, which takes as long as it would on AWS.
"""

from msgspec.structs import replace

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import ResourceDescription
from thermodynamo.capacity.table import TableModel
from thermodynamo.fixes.change import ScenarioChange, acted
from thermodynamo.forecast.workload.scenario import Change, Scenario


class _CapacityChange(ScenarioChange, frozen=True):
    def _edit(self, resource: ResourceDescription) -> ResourceDescription:
        raise NotImplementedError

    def apply(self, scenario: Scenario) -> Scenario:
        table = scenario.tables[self.table]
        resources = table.resources | {self.index: self._edit(table.resources[self.index])}
        tables = scenario.tables | {self.table: replace(table, resources=resources)}
        return replace(scenario, tables=tables)


class _Units(_CapacityChange, frozen=True):
    access: Access
    units: int

    def _with(self, resource: ResourceDescription, **allowance: int) -> ResourceDescription:
        return replace(resource, throughput=resource.throughput.changed(self.access, **allowance))

    def _update(self, action: Change, after: ResourceDescription) -> Change:
        raise NotImplementedError

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        agenda = model.governors[self.index].agenda
        # DynamoDB takes one update at a time.
        at_us = 0 if agenda.change is None else agenda.change_us - scenario.start_us
        after = self._edit(model.describe()[self.index])
        return acted(scenario, self._update(Change(at_us, self.table, self.index), after)), model

    def members(self) -> dict[str, object]:
        return {self.access: self.units}


class SetCapacity(_Units, frozen=True):
    """Provisions this many units. Under auto scaling they become its minimum."""

    def _edit(self, resource: ResourceDescription) -> ResourceDescription:
        if scaling := resource.scaling.get(self.access):
            scaling = replace(scaling, minimum=self.units, maximum=max(self.units, scaling.maximum))
            resource = replace(resource, scaling=resource.scaling | {self.access: scaling})
        return self._with(resource, provisioned=self.units)

    def _update(self, action: Change, after: ResourceDescription) -> Change:
        return replace(action, **{self.access: after.scaling.get(self.access, self.units)})


class SetTableReads(SetCapacity, frozen=True):
    """Provisions a table's reads for its indexes' sake, under `index.reads_base_table`."""

    def members(self) -> dict[str, object]:
        return {"table_read": self.units}


class SetOnDemandMaximum(_Units, frozen=True):
    def _edit(self, resource: ResourceDescription) -> ResourceDescription:
        return self._with(resource, maximum=self.units)

    def _update(self, action: Change, after: ResourceDescription) -> Change:
        return replace(action, maximum={self.access: self.units})


class SetWarmThroughput(_Units, frozen=True):
    """Its units are AWS's full-size ones, whatever `limits.scale` is."""

    def _edit(self, resource: ResourceDescription) -> ResourceDescription:
        return self._with(resource, warm=self.units)

    def _update(self, action: Change, after: ResourceDescription) -> Change:
        return replace(action, warm={self.access: self.units})


class SetQuota(ScenarioChange, frozen=True):
    """Sets `quota.table_units`, in AWS's full-size units."""

    units: int

    def apply(self, scenario: Scenario) -> Scenario:
        return replace(scenario, settings=replace(scenario.settings, quota_table_units=self.units))

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        scenario, model = self.apply(scenario), model.fork()
        for resource in model.resources():
            resource.settings = scenario.settings
            resource.set_throughput(resource.throughput, scenario.start_us)  # Refits the buckets.
        return scenario, model

    def members(self) -> dict[str, object]:
        return {"units": self.units}
