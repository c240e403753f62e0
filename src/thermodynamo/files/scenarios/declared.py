"""A table that a template declares, as the simulator describes one."""

import logging
import os
from typing import Any, Literal

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.partitions.partition_map import ON_DEMAND_PARTITIONS, partitions_for
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.scenarios.data_files import no_such_file
from thermodynamo.files.scenarios.nodes import Fields
from thermodynamo.forecast.workload.key_values import TEXT_BYTES
from thermodynamo.forecast.workload.scenario import Capacity, IndexSpec, Scaling, TableSpec


def read_declared(fields: Fields) -> DeclaredTable:
    """The table that a scenario's `from`, `table` and `vars` stand for."""
    from thermodynamo.files.templates import read_tables  # It loads the engine.

    node = fields["from"]
    path = node.path.parent / node.text("a template's name")
    if not os.path.exists(path):
        raise no_such_file(node)
    overrides = {name: each.text() for name, each in fields.optional("vars").entries().items()}
    tables = {table.name: table for table in read_tables(path, overrides, node.origin.on_input)}
    if "table" in fields:
        table = tables[fields["table"].choice("table", tables)]
    elif fields.owner.name in tables or len(tables) == 1:
        table = tables.get(fields.owner.name) or tables.popitem()[1]
    else:
        raise node.mistake(f"It declares {', '.join(tables)}. Choose one with `table: NAME`.")
    if table.gaps:
        raise node.mistake(f"{table.gaps[0]} Give the value under `vars`.")
    if lost := left_out(table):
        raise node.mistake(f"A scenario can't have {lost[0]}. Describe the table here instead.")
    for note in table.all_notes():
        logging.getLogger("thermodynamo").warning("%s: %s", table.name, note)
    return table


def left_out(table: DeclaredTable) -> list[str]:
    """What bears on its capacity, and `table_spec` has no place for."""
    lost = []
    for owner in (table.request, *table.request.get("GlobalSecondaryIndexes", ())):
        name = owner.get("IndexName", table.name)
        if len(owner["KeySchema"]) > len(_key(owner)):
            lost.append(f"{name}'s key of several attributes")
        if "OnDemandThroughput" in owner:
            lost.append(f"{name}'s maximum on-demand throughput")
    return lost


def table_spec(table: DeclaredTable, name: str | None = None) -> TableSpec:
    """A key of several attributes is cut to the first of its partition key and of its sort key."""
    request = table.request
    indexes = {
        index["IndexName"]: IndexSpec(
            name=index["IndexName"],
            key=_key(index),
            projection=_projection(index, request),
            local=local,
            **({} if local else _provision(table, index["IndexName"], index)),
        )
        for member, local in (("GlobalSecondaryIndexes", False), ("LocalSecondaryIndexes", True))
        for index in request.get(member, ())
    }
    return TableSpec(
        name=name or table.name,
        key=_key(request),
        indexes=indexes,
        **_provision(table, None, request),
    )


def _key(owner: dict[str, Any]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for element in owner["KeySchema"]:
        first.setdefault(element["KeyType"], element["AttributeName"])
    return tuple(first.values())


def _projection(index: dict[str, Any], request: dict[str, Any]) -> Literal["all", "keys"] | int:
    projection = index["Projection"]
    if projection["ProjectionType"] != "INCLUDE":
        return "all" if projection["ProjectionType"] == "ALL" else "keys"
    # A template gives no sizes, so each included attribute counts as much as a key does.
    names = {*_key(request), *_key(index), *projection["NonKeyAttributes"]}
    return sum(len(name.encode()) + TEXT_BYTES for name in names)


def _provision(table: DeclaredTable, index: str | None, owner: dict[str, Any]) -> dict[str, Any]:
    provisioned, warm = owner.get("ProvisionedThroughput", {}), owner.get("WarmThroughput", {})
    found: dict[str, Any] = {}
    starting, most = [], []
    for access in ACCESSES:
        units = provisioned.get(f"{access.title()}CapacityUnits")
        capacity = found[access] = _capacity(table, index, access, units)
        starting.append(capacity.starting_units if isinstance(capacity, Scaling) else capacity or 0)
        most.append(max(starting[-1], units or 0, warm.get(f"{access.title()}UnitsPerSecond", 0)))
    # Auto scaling may start below the declared capacity, whose partitions stay.
    least = partitions_for(*starting) if provisioned else ON_DEMAND_PARTITIONS
    if partitions_for(*most) > least:
        found["partitions"] = partitions_for(*most)
    return found


def _capacity(
    table: DeclaredTable, index: str | None, access: Access, units: int | None
) -> Capacity:
    scaling = table.scaling.get((index, access))
    if units is None or scaling is None:
        return units
    start = min(max(units, scaling.minimum), scaling.maximum)
    if scaling.target_percent is None:
        return start
    return Scaling(
        scaling.minimum,
        scaling.maximum,
        scaling.target_percent,
        start=start,
        out_cooldown_s=scaling.out_cooldown_s,
        in_cooldown_s=scaling.in_cooldown_s,
        disable_in=scaling.disable_in,
        suspended=scaling.suspended,
    )
