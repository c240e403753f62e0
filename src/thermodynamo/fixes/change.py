"""A change to a scenario, which is what every fix is made of."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.capacity.table import TableModel
from thermodynamo.forecast.workload.scenario import Action, Scenario

Models = Mapping[str, TableModel]  # By table: the state that a table which exists starts from.
NO_MODELS: Models = MappingProxyType({})


class ScenarioChange(Struct, frozen=True):
    """Something that an owner could do about a table, a global index, or their traffic."""

    table: str
    index: str | None

    def apply(self, scenario: Scenario) -> Scenario:
        """The scenario as it would have been written with this change."""
        return scenario

    def apply_live(self, scenario: Scenario, model: TableModel) -> tuple[Scenario, TableModel]:
        """Makes the change at time 0, to a table that exists. `model` is left as it is."""
        return self.apply(scenario), model

    def members(self) -> dict[str, object]:
        """Its figures, as a fix's JSON has them."""
        return {}


Changes = tuple[ScenarioChange, ...]


def acted(scenario: Scenario, *actions: Action) -> Scenario:
    """The scenario with more actions."""
    in_order = sorted([*scenario.actions, *actions], key=lambda each: each.at_us)
    return replace(scenario, actions=tuple(in_order))


def changed(
    scenario: Scenario, changes: Iterable[ScenarioChange], models: Models = NO_MODELS
) -> tuple[Scenario, Models]:
    """A scenario after some changes, and the models that it then starts from."""
    after = dict(models)
    for change in changes:
        if change.table in after:
            scenario, after[change.table] = change.apply_live(scenario, after[change.table])
        else:
            scenario = change.apply(scenario)
    return scenario, after
