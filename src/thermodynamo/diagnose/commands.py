"""The AWS CLI commands that make a fix's changes, quoted for a POSIX shell."""

import json
import shlex
from collections.abc import Iterable, Iterator

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.fixes.capacity_changes import (
    SetCapacity,
    SetOnDemandMaximum,
    SetQuota,
    SetWarmThroughput,
)
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.index_changes import RemoveIndex, RestoreTable

_QUOTA_CODES = {"read": "L-CF0CBE56", "write": "L-AB614373"}  # Documented, for one table.
_LONGEST_NAME = 255

# For UpdateTable: by member, then by global index, the values to set.
_Updates = dict[str, dict[str | None, dict[str, int]]]


def aws_commands(
    table: TableDescription, changes: Iterable[ScenarioChange], access: Access
) -> list[str]:
    """There are none for a change to the application. `access` says which quota is meant."""
    commands: list[str] = []
    updates: _Updates = {}
    for change in changes:
        commands += _own_commands(table, change, access)
        if update := _update(table, change):
            member, values = update
            updates.setdefault(member, {}).setdefault(change.index, {}).update(values)
    return [*(_update_table(table, *each) for each in updates.items()), *commands]


def stop_function_command(table: TableDescription) -> str:
    options = {"function-name": "FUNCTION", "reserved-concurrent-executions": 0}
    return _aws(table, "lambda put-function-concurrency", options)


def insights_command(table: TableDescription, index: str | None) -> str:
    """Turns on Contributor Insights for the table, or for one global index."""
    options: dict[str, object] = {"table-name": table.name}
    options |= {"index-name": index} if index else {}
    options["contributor-insights-action"] = "ENABLE"
    return _aws(table, "dynamodb update-contributor-insights", options)


def _aws(table: TableDescription, call: str, options: dict[str, object]) -> str:
    words = ["aws", *call.split()]
    for name, value in (options | ({"region": table.region} if table.region else {})).items():
        text = json.dumps(value, separators=(",", ":")) if isinstance(value, list) else str(value)
        # A table's name may begin with a dash, and would then be taken for an option.
        words += [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
    return shlex.join(words)


def _own_commands(table: TableDescription, change: ScenarioChange, access: Access) -> Iterator[str]:
    match change:
        case SetCapacity() if scaling := table.resources[change.index].scaling.get(change.access):
            kind, path = ("index", f"/index/{change.index}") if change.index else ("table", "")
            target: dict[str, object] = {
                "service-namespace": "dynamodb",
                "resource-id": f"table/{table.name}{path}",
                "scalable-dimension": f"dynamodb:{kind}:{change.access.title()}CapacityUnits",
                "min-capacity": change.units,
                "max-capacity": max(change.units, scaling.maximum),
            }
            yield _aws(table, "application-autoscaling register-scalable-target", target)
        case SetQuota():
            quota = {"service-code": "dynamodb", "quota-code": _QUOTA_CODES[access]}
            call = "service-quotas request-service-quota-increase"
            yield _aws(table, call, {**quota, "desired-value": change.units})
        case RemoveIndex():
            deletion = [{"Delete": {"IndexName": change.index}}]
            options = {"table-name": table.name, "global-secondary-index-updates": deletion}
            yield _aws(table, "dynamodb update-table", dict(options))
        case RestoreTable():
            restore: dict[str, object] = {
                "source-table-name": table.name,
                "target-table-name": f"{table.name[: _LONGEST_NAME - 9]}-restored",
                "restore-date-time": change.to,
            }
            yield _aws(table, "dynamodb restore-table-to-point-in-time", restore)


def _update(table: TableDescription, change: ScenarioChange) -> tuple[str, dict[str, int]] | None:
    """The member of UpdateTable that a change sets, and its values."""
    match change:
        case SetCapacity() if change.access not in table.resources[change.index].scaling:
            return "ProvisionedThroughput", {f"{change.access.title()}CapacityUnits": change.units}
        case SetOnDemandMaximum():
            return "OnDemandThroughput", {f"Max{change.access.title()}RequestUnits": change.units}
        case SetWarmThroughput():
            return "WarmThroughput", {f"{change.access.title()}UnitsPerSecond": change.units}
    return None


def _update_table(
    table: TableDescription, member: str, by_index: dict[str | None, dict[str, int]]
) -> str:
    """One call for the table and its indexes, since DynamoDB takes one update at a time."""
    options: dict[str, object] = {"table-name": table.name}
    indexes = []
    for index, values in by_index.items():
        if member == "ProvisionedThroughput":  # It must give both.
            now = table.resources[index].throughput
            had = {f"{a.title()}CapacityUnits": now.of(a).provisioned or 1 for a in ACCESSES}
            values = had | values
        if index:
            indexes.append({"Update": {"IndexName": index, member: values}})
        else:
            option = "".join(f"-{c.lower()}" if c.isupper() else c for c in member)[1:]
            options[option] = ",".join(f"{name}={units}" for name, units in values.items())
    if indexes:
        options["global-secondary-index-updates"] = indexes
    return _aws(table, "dynamodb update-table", options)
