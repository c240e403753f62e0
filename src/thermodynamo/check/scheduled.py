"""Allows for scheduled actions that raise capacity, since a table's ceiling is their highest."""

from collections.abc import Iterator

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.scaling.schedules import Schedule
from thermodynamo.quantities.durations import NEVER_US


def at_scheduled_highest(table: TableDescription, now_us: int) -> TableDescription:
    """The table as it is while the scheduled actions that give it most capacity are in force."""
    resources = dict(table.resources)
    for index, resource in table.resources.items():
        for access, scaling in resource.scaling.items():
            due = [e for e in scaling.active_scheduled if Schedule.of(e, now_us).next_us < NEVER_US]
            maximum = max([scaling.maximum, *(each.maximum or 0 for each in due)])
            # With no policy to scale out, only a higher minimum adds capacity.
            minimum = min(maximum, max((each.minimum or 0 for each in due), default=0))
            throughput = resources[index].throughput
            if not (provisioned := throughput.of(access).provisioned):
                continue
            if not scaling.scales_out and minimum > provisioned:
                throughput = throughput.changed(access, provisioned=minimum)
            elif not scaling.scales_out or maximum == scaling.maximum:
                continue
            raised = {access: replace(scaling, maximum=maximum, scheduled=())}
            resources[index] = replace(
                resource, throughput=throughput, scaling=resources[index].scaling | raised
            )
    return replace(table, resources=resources)


def schedule_notes(table: TableDescription, highest: TableDescription) -> Iterator[str]:
    """Says which ceilings hold only while a scheduled action is in force."""
    for index in table.resources:
        for access in ACCESSES:
            usual, most = (
                scaling.maximum
                if (scaling := each.scaling.get(access)) and scaling.scales_out
                else each.throughput.of(access).provisioned
                for each in (table.resources[index], highest.resources[index])
            )
            if usual != most:
                yield (
                    f"The figures for {index or table.name} count on the {most:,} {access} units "
                    f"that a scheduled action allows. Until it runs, the most is {usual:,}."
                )
