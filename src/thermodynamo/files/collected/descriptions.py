"""Reads the replies that describe a table, and its auto scaling, as a template's are read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from thermodynamo.capacity.access import Access
from thermodynamo.files.collected.replies import SavedReply
from thermodynamo.files.collected.table import ResourceStatus, ScalingActivity
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.api_json import read_request
from thermodynamo.files.templates.reading import DEPTH, TemplateReading
from thermodynamo.files.templates.requests import declare
from thermodynamo.files.templates.scaling import ScalingResource, attach_scaling, scaled_by
from thermodynamo.files.templates.values import Block
from thermodynamo.quantities.durations import date_of

_UNITS_SET = re.compile(r"capacity units to ([0-9]{1,12})")


def table_block(replies: Sequence[SavedReply]) -> tuple[SavedReply, Block]:
    """The table that DescribeTable gave. If it was described several times, the last counts."""
    found = [(each, _block(each)) for each in replies if each.call == "DescribeTable"]
    tables = [(each, block.block("Table") or block) for each, block in found]
    if not tables:
        raise replies[0].mistake(
            "The table's description is missing. Add the output of "
            "`aws dynamodb describe-table --table-name TABLE`."
        )
    name = tables[0][1].required("TableName")
    for each, table in tables:
        if (other := table.required("TableName")) != name:
            raise each.mistake(
                f"This describes another table, {quoted(other)}, and {tables[0][0].place.path} "
                f"describes {quoted(name)}. Give the files of one table."
            )
    return tables[-1]


def declared_table(table: Block, replies: Sequence[SavedReply]) -> DeclaredTable:
    draft = read_request(table.like(table.items()))
    for ttl in _members(replies, "TimeToLiveDescription"):
        enabled = ttl.text("TimeToLiveStatus") in ("ENABLED", "ENABLING")
        draft.properties["TimeToLiveSpecification"] = ttl.like([*ttl.items(), ("Enabled", enabled)])
    for backups in _members(replies, "ContinuousBackupsDescription"):
        recovery = backups.block("PointInTimeRecoveryDescription")
        enabled = recovery.text("PointInTimeRecoveryStatus") == "ENABLED"
        recovery["PointInTimeRecoveryEnabled"] = enabled
        draft.properties["PointInTimeRecoverySpecification"] = recovery
    resources = {
        (each.kind, *map(each.properties.text, ("ResourceId", "ScalableDimension", name))): each
        for name, each in _scaling_resources(replies)
        if _scaled_part(each.properties, table)
    }
    reading = TemplateReading(table.place.path, {}, lambda path: None)
    attach_scaling([draft], list(resources.values()), reading)
    return declare(draft)


def recovery_is_off(replies: Sequence[SavedReply]) -> bool:
    """Whether the last DescribeContinuousBackups says that point-in-time recovery is disabled."""
    said = [
        each.block("PointInTimeRecoveryDescription").text("PointInTimeRecoveryStatus")
        for each in _members(replies, "ContinuousBackupsDescription")
    ]
    return said[-1:] == ["DISABLED"]


def _scaling_resources(replies: Sequence[SavedReply]) -> Iterator[tuple[str, ScalingResource]]:
    """Each target, policy and scheduled action, with the member that tells it from its kind."""
    for each in _members(replies, "ScalableTargets"):
        yield "ResourceId", ScalingResource("target", each, [])
    for each in _members(replies, "ScalingPolicies"):
        yield "PolicyName", ScalingResource("policy", each, [])
    for each in _members(replies, "ScheduledActions"):
        yield "ScheduledActionName", ScalingResource("scheduled action", each, [])


def _scaled_part(resource: Block, table: Block) -> tuple[str | None, Access] | None:
    """The index and access that it scales. None for another table's, or a deleted index's."""
    scaled = scaled_by(resource)
    if scaled is None or scaled[0] != table.required("TableName"):
        return None
    return scaled[1:] if scaled[1] in _owners(table) else None


def _owners(table: Block) -> dict[str | None, Block]:
    indexes = table.blocks("GlobalSecondaryIndexes")
    return {None: table} | {each.required("IndexName"): each for each in indexes}


def statuses(table: Block, reply: SavedReply) -> dict[str | None, ResourceStatus]:
    found = {}
    for index, owner in _owners(table).items():
        capacity = owner.block("ProvisionedThroughput")
        found[index] = ResourceStatus(
            owner.text("TableStatus" if index is None else "IndexStatus") or "ACTIVE",
            owner.switch("Backfilling"),
            capacity.whole("NumberOfDecreasesToday") or 0,
            time_in(capacity, "LastIncreaseDateTime", reply),
            time_in(capacity, "LastDecreaseDateTime", reply),
        )
    return found


def activities(table: Block, replies: Sequence[SavedReply]) -> tuple[ScalingActivity, ...]:
    found = {}
    for reply in replies:
        for each in _members([reply], "ScalingActivities"):
            if part := _scaled_part(each, table):
                units = _UNITS_SET.search(each.text("Description") or "")
                activity = ScalingActivity(
                    *part,
                    reply.time_us(each.get("StartTime")),
                    time_in(each, "EndTime", reply),
                    int(units[1]) if units else None,
                    *(each.text(name) or "" for name in ("StatusCode", "Cause", "StatusMessage")),
                )
                found[each.text("ActivityId") or activity] = activity
    return tuple(sorted(found.values(), key=lambda each: each.start_us))


def time_in(owner: Block, member: str, reply: SavedReply) -> int | None:
    return reply.time_us(owner[member]) if owner.get(member) else None


def _members(replies: Sequence[SavedReply], member: str) -> Iterator[Block]:
    """The mapping, or each of the list of mappings, that the replies have as this member."""
    for reply in replies:
        if member in reply.body:
            block = _block(reply)
            is_list = isinstance(block[member], list)
            yield from block.blocks(member) if is_list else [block.block(member)]


def _block(reply: SavedReply) -> Block:
    """A reply as the readers of templates take it, with its times in ISO 8601."""

    def convert(name: str, value: Any, depth: int) -> Any:
        if depth > DEPTH:
            raise reply.mistake(f"Nesting may be at most {DEPTH} deep.")
        if isinstance(value, dict):
            return Block(reply.place, [(k, convert(k, v, depth + 1)) for k, v in value.items()])
        if isinstance(value, list):
            return [convert(name, each, depth + 1) for each in value]
        if name.endswith("Time") and type(value) in (int, float):
            return date_of(reply.time_us(value)).isoformat()
        return value

    block: Block = convert("", reply.body, 0)
    return block
