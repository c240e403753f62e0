"""A table's billing mode, capacity, class and pre-warming, and the patch that gives them to it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, WRITE, Access
from thermodynamo.capacity.description import (
    INFREQUENT_ACCESS,
    ResourceDescription,
    Scaling,
    TableDescription,
)
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.files.scenarios.patches import merged, scenario_patch
from thermodynamo.fixes.search.provisioning import PreWarm, starting_partitions
from thermodynamo.forecast.workload.scenario import Change, IndexCreation, Scenario
from thermodynamo.json_types import Json
from thermodynamo.plan.search import Provision
from thermodynamo.plan.starting_point import unconfigured

Lane = tuple[str | None, Access]  # The reads or the writes of the table (None) or a global index.


class Choice(Struct, frozen=True):
    """One table's configuration."""

    provisions: dict[Lane, Provision]  # Empty on demand.
    table_class: str | None
    partitions: dict[Lane, int] = {}  # Those to pre-warm for.
    warms_maximums: bool = False  # So that auto scaling never has to wait for partitions.


def configured(scenario: Scenario, choices: Mapping[str, Choice]) -> Scenario:
    """The scenario with these tables' configurations, in place of its own and its updates."""
    tables = {name: _table(scenario.tables[name], each) for name, each in choices.items()}
    actions = tuple(
        replace(each, read=None, write=None) if isinstance(each, IndexCreation) else each
        for each in scenario.actions
        if not isinstance(each, Change)
    )
    scenario = replace(scenario, tables=tables, actions=actions)
    for name, choice in choices.items():
        for (index, access), count in choice.partitions.items():
            scenario = _prewarmed(scenario, name, (index, access), count)
        for lane, each in choice.provisions.items() if choice.warms_maximums else ():
            scenario = _prewarmed(scenario, name, lane, partitions_serving(lane[1], each.maximum))
    return scenario


def partitions_serving(access: Access, units_per_s: int) -> int:
    return Throughput().changed(access, warm=units_per_s).partitions()


def _prewarmed(scenario: Scenario, table: str, lane: Lane, count: int) -> Scenario:
    """Documented: warm throughput can't be set below a new on-demand table's."""
    if count <= starting_partitions(scenario, table, lane[0]):
        return scenario
    return PreWarm(table, *lane, max(count, ON_DEMAND_PARTITIONS)).apply(scenario)


def _table(table: TableDescription, choice: Choice) -> TableDescription:
    resources = {name: unconfigured(each) for name, each in table.resources.items()}
    for (index, access), provision in choice.provisions.items():
        resources[index] = provision.given_to(resources[index], access)
    table = replace(table, resources=resources, table_class=choice.table_class)
    # Observed: a provisioned global table needs auto scaling of its writes, even with no range.
    for index, resource in resources.items() if table.replicas else ():
        if (units := resource.throughput.write.provisioned) and WRITE not in resource.scaling:
            table = table.with_scaling(index, WRITE, Scaling(units, units, 70.0))
    return table


def capacity_patch(before: Scenario, after: Scenario, document: Json) -> Json:
    """What turns the file of `before` into that of `after`. `document` is that file."""
    patch = scenario_patch(before, after, document)
    for name, given in document["tables"].items():
        old, new = before.tables[name], after.tables[name]
        more: Json = {}
        if "billing" in given and old.on_demand and not new.on_demand:
            more["billing"] = "provisioned"
        if "from" in given:
            more |= _overrides(given, old, new)
        if more:
            patch["tables"] = _joined(patch.get("tables"), {name: more})
    return patch


def _overrides(given: Json, old: TableDescription, new: TableDescription) -> Json:
    """Undoes what a table would otherwise keep of the file that it is taken `from`."""
    patch: Json = {}
    if old.table_class == INFREQUENT_ACCESS != new.table_class:
        patch["class"] = "standard"
    for index, resource in new.resources.items():
        own = merged({}, (given.get("indexes") or {}).get(index) or {}) if index else given
        for access in ACCESSES:
            if keys := _reset(own.get(access), old.resources[index], resource, access):
                patch = _joined(patch, {"indexes": {index: keys}} if index else keys)
    return patch


def _reset(own: Any, old: ResourceDescription, new: ResourceDescription, access: Access) -> Json:
    was, now = old.scaling.get(access), new.scaling.get(access)
    if new.throughput.on_demand:
        dropped = old.throughput.of(access).maximum and not new.throughput.of(access).maximum
        return {access: {"max_on_demand": "none"}} if dropped else {}
    if now is None or now == was:
        return {}
    keys: Json = {"start": new.throughput.of(access).provisioned}
    if was:
        keys |= {"scale_out": True, "scale_in": True} if was.suspended or was.disable_in else {}
        keys |= {"scale_out_cooldown": "0s"} if was.out_cooldown_s else {}
        keys |= {"scale_in_cooldown": "0s"} if was.in_cooldown_s else {}
        named = {*(own.get("scheduled") or () if isinstance(own, dict) else ())}
        named |= {each.name for each in now.scheduled}
        if dropped_names := [e.name for e in was.active_scheduled if e.name not in named]:
            keys["scheduled"] = dict.fromkeys(dropped_names, False)
    return {access: keys}


def _joined(patch: Any, more: Any) -> Any:
    """Two patches as one. Unlike `merged`, it keeps their nulls."""
    if not (isinstance(patch, dict) and isinstance(more, dict)):
        return more
    return patch | {name: _joined(patch.get(name), each) for name, each in more.items()}
