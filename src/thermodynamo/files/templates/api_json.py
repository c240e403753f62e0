"""CreateTable's request, DescribeTable's answer, and NoSQL Workbench's models."""

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.throughput import ON_DEMAND_WARM_UNITS
from thermodynamo.files.templates.drafts import Draft, Scaled
from thermodynamo.files.templates.values import Block

_WRAPPERS = ("Table", "TableDescription")


def is_table(document: Block) -> bool:
    return "KeySchema" in document or any(
        isinstance(inner := document.get(name), Block) and "KeySchema" in inner
        for name in _WRAPPERS
    )


def read_request(document: Block) -> Draft:
    table = next((document.block(name) for name in _WRAPPERS if name in document), document)
    if summary := table.block("BillingModeSummary"):
        table.take(summary, BillingMode="BillingMode")
    elif table.block("ProvisionedThroughput").whole("WriteCapacityUnits") == 0:
        table.setdefault("BillingMode", "PAY_PER_REQUEST")
    if summary := table.block("TableClassSummary"):
        table.take(summary, TableClass="TableClass")
    for owner in (table, *table.blocks("GlobalSecondaryIndexes")):
        _keep_raised_warmth(owner, table.get("BillingMode") == "PAY_PER_REQUEST")
    if "TableStatus" in table:
        _drop_unused_attributes(table)
    notes = [] if table.get("TableName") else ["It has no TableName, so it takes its file's name."]
    return Draft(table.place.path.stem, table.place, table, notes=notes)


def _drop_unused_attributes(table: Block) -> None:
    """A description may define an attribute that no key has, which CreateTable would refuse."""
    indexes = (*table.blocks("GlobalSecondaryIndexes"), *table.blocks("LocalSecondaryIndexes"))
    keys = [each for owner in (table, *indexes) for each in owner.blocks("KeySchema")]
    used = {each.text("AttributeName") for each in keys}
    table["AttributeDefinitions"] = [
        each for each in table.blocks("AttributeDefinitions") if each.text("AttributeName") in used
    ]


def _keep_raised_warmth(owner: Block, on_demand: bool) -> None:
    """A description also gives the warm throughput that a table has anyway."""
    warm, units = owner.block("WarmThroughput"), owner.block("ProvisionedThroughput")
    for access in ACCESSES if "Status" in warm else ():
        member = f"{access.title()}UnitsPerSecond"
        provisioned = units.whole(f"{access.title()}CapacityUnits") or 0
        if (warm.whole(member) or 0) <= (
            ON_DEMAND_WARM_UNITS[access] if on_demand else provisioned
        ):
            warm.pop(member, None)


def read_model(document: Block) -> list[Draft]:
    return [_modelled(table) for table in document.blocks("DataModel")]


def _modelled(table: Block) -> Draft:
    draft = Draft(table.required("TableName"), table.place, table)
    capacity = table.block("ProvisionedCapacitySettings")
    if not capacity and table.get("BillingMode") != "PAY_PER_REQUEST":
        table["BillingMode"] = "PAY_PER_REQUEST"
        draft.notes.append("The model gives it no capacity, so it is on demand.")
    attributes: dict[tuple[str, str], Block] = {}
    for owner in (table, *table.blocks("GlobalSecondaryIndexes")):
        owner["KeySchema"], key = [], owner.block("KeyAttributes")
        owner.spellings["KeySchema"] = "KeyAttributes"
        for member, kind in (("PartitionKey", "HASH"), ("SortKey", "RANGE")):
            parts = key.blocks(member) if isinstance(key.get(member), list) else [key.block(member)]
            for part in filter(None, parts):
                attributes[part.required("AttributeName"), part.required("AttributeType")] = part
                owner["KeySchema"].append(part.like([*part.items(), ("KeyType", kind)]))
        if table.get("BillingMode") == "PAY_PER_REQUEST":
            continue
        # Workbench gives an index its table's settings.
        own = owner.block("ProvisionedCapacitySettings") or capacity
        owner.take(own, ProvisionedThroughput="ProvisionedThroughput")
        for access in ACCESSES:
            if scaling := own.block(f"AutoScaling{access.title()}"):
                index = None if owner is table else owner.required("IndexName")
                policy = scaling.block("ScalingPolicyConfiguration") or None
                draft.scaled.append(
                    Scaled(index, access, scaling.block("ScalableTargetRequest"), policy)
                )
    table["AttributeDefinitions"] = list(attributes.values())
    return draft
