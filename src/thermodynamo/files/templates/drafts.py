"""From a table in the shape of CloudFormation's, which every format is put into, to a request."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from msgspec import json, structs

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.description import Scaling
from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.api.create_table import CreateTable, read_table
from thermodynamo.engine.api.shapes import decode
from thermodynamo.engine.arns import table_name_in
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.reading import unless_unknown
from thermodynamo.files.templates.values import Block, Place, as_text, is_scalar
from thermodynamo.items.errors import ApiError

_VIEWS = ("KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES")
_MEMBERS = {
    name.lower(): name
    for name in (
        "TableName",
        "KeySchema",
        "AttributeDefinitions",
        "BillingMode",
        "ProvisionedThroughput",
        "OnDemandThroughput",
        "WarmThroughput",
        "GlobalSecondaryIndexes",
        "LocalSecondaryIndexes",
        "StreamSpecification",
        "TimeToLiveSpecification",
        "PointInTimeRecoverySpecification",
    )
}
# An account's quotas are not the template's business.
_NO_QUOTAS = structs.replace(Settings(), quota_table_units=10**12)


class Scaled(NamedTuple):
    index_name: str | None
    access: Access
    limits: Block  # MinCapacity and MaxCapacity.
    policy: Block | None  # TargetValue.


@dataclass
class Draft:
    resource: str  # Its name in the template.
    place: Place
    properties: Block
    scaled: list[Scaled] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return table_name(self.properties.get("TableName"), self.resource)


def table_name(given: Any, resource: str) -> str:
    if is_scalar(given) and given != "":
        return table_name_in(as_text(given))
    name = re.sub(r"[^a-zA-Z0-9_.-]+", "-", resource)[:255]
    return name if len(name) >= 3 else f"{name}-table"


def declare(draft: Draft) -> DeclaredTable:
    given, notes = draft.properties, list(draft.notes)
    gaps: list[str] = []
    _check_spelling(given)
    with unless_unknown(notes, f"The table is called {draft.name}, after its resource."):
        given.text("TableName")
    mode = given.choice("BillingMode", "PROVISIONED", "PAY_PER_REQUEST", default="PROVISIONED")
    request: dict[str, Any] = {
        "TableName": draft.name,
        "KeySchema": _key(given),
        "AttributeDefinitions": [
            {
                "AttributeName": each.required("AttributeName"),
                "AttributeType": each.choice("AttributeType", "S", "N", "B"),
            }
            for each in given.blocks("AttributeDefinitions")
        ],
        "BillingMode": mode,
        **_capacity(given, mode, notes, gaps),
    }
    table = DeclaredTable(request=request, path=draft.place.path, lines={None: draft.place.line})
    for kind in ("GlobalSecondaryIndexes", "LocalSecondaryIndexes"):
        for each in given.blocks(kind):
            index = _index(each)
            if kind == "GlobalSecondaryIndexes":
                index |= _capacity(each, mode, notes, gaps)
            request.setdefault(kind, []).append(index)
            place = each.place if each.place.path == table.path else draft.place
            table.lines[index["IndexName"]] = place.line
    _add_options(table, given, notes)
    try:
        read_table(decode(CreateTable, json.encode(request)), _NO_QUOTAS)
    except (ApiError, UnicodeError) as error:
        raise draft.place.mistake(f"DynamoDB would refuse {quoted(draft.name)}: {error}") from None
    for scaled in draft.scaled:
        with unless_unknown(gaps, "That auto scaling is left out."):
            _add_scaling(table, scaled, notes)
    table.notes, table.gaps = list(dict.fromkeys(notes + gaps)), gaps
    return table


def _check_spelling(given: Block) -> None:
    """Members that we have no use for are ignored, but a slip in one of ours would lose it."""
    for key in given:
        if key not in _MEMBERS.values() and (
            near := get_close_matches(key[:99].lower(), _MEMBERS, 1, 0.9)
        ):
            raise given.at(key).mistake(
                f"A table has no {quoted(key)}. Did you mean {_MEMBERS[near[0]]}?"
            )


def _key(owner: Block) -> list[dict[str, str]]:
    if not (elements := owner.blocks("KeySchema")):
        raise owner.at("KeySchema").mistake(f"{owner.spelled('KeySchema')} is missing or empty.")
    return [
        {
            "AttributeName": each.required("AttributeName"),
            "KeyType": each.choice("KeyType", "HASH", "RANGE"),
        }
        for each in elements
    ]


def _index(given: Block) -> dict[str, Any]:
    projected = given.block("Projection")
    projection: dict[str, Any] = {
        "ProjectionType": projected.choice("ProjectionType", "ALL", "KEYS_ONLY", "INCLUDE")
    }
    if included := projected.texts("NonKeyAttributes"):
        projection["NonKeyAttributes"] = included
    name = given.required("IndexName")
    return {"IndexName": name, "KeySchema": _key(given), "Projection": projection}


def _capacity(owner: Block, mode: str, notes: list[str], gaps: list[str]) -> dict[str, Any]:
    def units(member: str, pattern: str) -> dict[str, int]:
        # DescribeTable writes 0 or -1 for none.
        names = (pattern.format(access.title()) for access in ACCESSES)
        pairs = ((name, owner.block(member).whole(name)) for name in names)
        return {name: count for name, count in pairs if count and count != -1}

    found = {}
    if mode == "PROVISIONED":
        found["ProvisionedThroughput"] = units("ProvisionedThroughput", "{}CapacityUnits")
        if len(found["ProvisionedThroughput"]) < len(ACCESSES):
            raise owner.at("ProvisionedThroughput").mistake(
                "A provisioned table, and each of its global indexes, needs read and write "
                "capacity of at least 1. Give both, or make the billing mode PAY_PER_REQUEST."
            )
    else:
        with unless_unknown(notes):
            if units("ProvisionedThroughput", "{}CapacityUnits"):
                notes.append("Its provisioned capacity is ignored, as the table is on demand.")
        with unless_unknown(gaps):
            found["OnDemandThroughput"] = units("OnDemandThroughput", "Max{}RequestUnits")
    with unless_unknown(gaps):
        found["WarmThroughput"] = units("WarmThroughput", "{}UnitsPerSecond")
    return {member: value for member, value in found.items() if value}


def _add_options(table: DeclaredTable, given: Block, notes: list[str]) -> None:
    with unless_unknown(notes):
        stream = given.block("StreamSpecification")
        if stream and stream.switch("StreamEnabled", default=True):
            view = stream.choice("StreamViewType", *_VIEWS)
            table.request["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": view}
    with unless_unknown(notes):
        if given.text("TableClass"):
            classes = ("STANDARD", "STANDARD_INFREQUENT_ACCESS")
            table.request["TableClass"] = given.choice("TableClass", *classes)
    with unless_unknown(notes):
        if given.switch("DeletionProtectionEnabled"):
            table.request["DeletionProtectionEnabled"] = True
    with unless_unknown(notes):
        expiry = given.block("TimeToLiveSpecification")
        if expiry.switch("Enabled"):
            table.ttl_attribute = expiry.required("AttributeName")
    with unless_unknown(notes):
        recovery = given.block("PointInTimeRecoverySpecification")
        table.point_in_time_recovery = recovery.switch("PointInTimeRecoveryEnabled")


def _add_scaling(table: DeclaredTable, scaled: Scaled, notes: list[str]) -> None:
    index, access, limits, policy = scaled
    if table.request["BillingMode"] != "PROVISIONED":
        notes.append("Its auto scaling is ignored, as the table is on demand.")
        return
    names = [each["IndexName"] for each in table.request.get("GlobalSecondaryIndexes", ())]
    if index is not None and index not in names:
        raise limits.place.mistake(f"{table.name} has no global index {quoted(index)} to scale.")
    low, high = limits.whole("MinCapacity"), limits.whole("MaxCapacity")
    if low is None or low < 1:
        raise limits.must_be("MinCapacity", "at least 1")
    if high is None or high < low:
        raise limits.must_be("MaxCapacity", f"at least the minimum, {low:,}")
    target = None if policy is None else policy.number("TargetValue")
    if policy is not None and not (target and 20 <= target <= 90):
        raise policy.must_be("TargetValue", "from 20 to 90")
    table.scaling[index, access] = Scaling(low, high, target)
