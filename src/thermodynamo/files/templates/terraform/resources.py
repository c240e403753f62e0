"""The AWS provider's resources for Terraform, in the shape of CloudFormation's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates import documents, scaling
from thermodynamo.files.templates.drafts import Draft
from thermodynamo.files.templates.reading import Reading, unless_unknown
from thermodynamo.files.templates.terraform.hcl_expressions import Scope
from thermodynamo.files.templates.terraform.hcl_syntax import parse
from thermodynamo.files.templates.terraform.modules import (
    INDEX,
    POLICY,
    TABLE,
    TARGET,
    Folders,
    Module,
)
from thermodynamo.files.templates.values import Block, Unknown

_ADDRESS = {"ResourceId": "resource_id", "ScalableDimension": "scalable_dimension"}


def read_folder(path: Path, reading: Reading) -> list[Draft]:
    """Given a file, reads its folder, as Terraform would. A .tfvars file's values also apply."""
    if not path.is_dir():
        reading.text_of(path)  # Its siblings must not hide that it isn't there.
    folder = path if path.is_dir() else path.parent
    module = Module(Folders(folder, reading), folder, _inputs(folder, path, reading))
    drafts = []
    for name, given, doubt in module.resources(TABLE):
        drafts.append(Draft(name, given.place, _table(given)))
        if doubt:
            drafts[-1].notes.append(
                f"Its number of copies can't be resolved: {doubt}. One is read."
            )
    by_name = {draft.name: draft.properties for draft in drafts}
    for given in _certain(module, INDEX, reading):
        with unless_unknown(reading.gaps, "That index is left out."):
            if table := by_name.get(given.required("table_name")):
                _add_index(table, given)
            else:
                reading.notes.append(
                    f"The table {quoted(given['table_name'])} is not declared here."
                )
    targets = [
        _renamed(given, MinCapacity="min_capacity", MaxCapacity="max_capacity", **_ADDRESS)
        for given in _certain(module, TARGET, reading)
    ]
    policies = []
    for given in _certain(module, POLICY, reading):
        policies.append(policy := _renamed(given, **_ADDRESS))
        tracking = "target_tracking_scaling_policy_configuration"
        policy[scaling.POLICY] = _nested(given, tracking, TargetValue="target_value")
    scaling.attach_scaling(drafts, targets, policies, reading)
    return drafts


def _inputs(folder: Path, given: Path, reading: Reading) -> dict[str, Callable[[], Any]]:
    paths = [folder / "terraform.tfvars", folder / "terraform.tfvars.json"]
    paths += sorted([*folder.glob("*.auto.tfvars"), *folder.glob("*.auto.tfvars.json")])
    paths += [given] if given.suffix == ".tfvars" else []
    scope = Scope(reading, lambda steps: (Unknown("a .tfvars file can't refer to anything"), []))
    inputs: dict[str, Callable[[], Any]] = {}
    for path in filter(Path.is_file, paths):
        if path.suffix == ".tfvars":
            attributes = parse(path, reading.text_of(path)).attributes
            inputs |= {name: partial(scope.value, tree) for name, (tree, _) in attributes.items()}
        elif isinstance(
            values := documents.from_json(path, reading.text_of(path), typed=True), Block
        ):
            inputs |= {name: partial(values.get, name) for name in values}
    return inputs


def _certain(module: Module, kind: str, reading: Reading) -> list[Block]:
    found = []
    for name, given, doubt in module.resources(kind):
        if doubt is None:
            found.append(given)
        elif not scaling.scales_another_service(given.get("scalable_dimension")):
            reading.gaps.append(f"The {kind} {quoted(name)} is left out: {doubt}.")
    return found


def _renamed(given: Block, **keys: str) -> Block:
    return Block(given.place).take(given, **keys)


def _nested(owner: Block, name: str, **keys: str) -> Block | Unknown | None:
    """A block that may be given once."""
    value = owner.get(name)
    first = next(iter(value), None) if isinstance(value, list) else value
    if isinstance(first, dict):
        return _renamed(
            first if isinstance(first, Block) else Block(owner.at(name), first.items()), **keys
        )
    return first if isinstance(first, Unknown) else None


def _listed(owner: Block, name: str) -> list[Block]:
    """Blocks that may be repeated, which Terraform once also took as a list of maps."""
    if isinstance(values := owner.get(name), list):
        owner[name] = [Block(owner.at(name), v.items()) if type(v) is dict else v for v in values]
    return owner.blocks(name)


def _table(given: Block) -> Block:
    table = _renamed(
        given,
        TableName="name",
        BillingMode="billing_mode",
        TableClass="table_class",
        DeletionProtectionEnabled="deletion_protection_enabled",
    )
    table |= {"KeySchema": _key(given), **_capacity(given)}
    # They are a set to Terraform, so one may be repeated.
    attributes = {(a.required("name"), a.text("type")): a for a in _listed(given, "attribute")}
    table["AttributeDefinitions"] = [
        _renamed(each, AttributeName="name", AttributeType="type") for each in attributes.values()
    ]
    table["GlobalSecondaryIndexes"] = [
        _index(each) for each in _listed(given, "global_secondary_index")
    ]
    table["LocalSecondaryIndexes"] = [
        _index(each.take(given, hash_key="hash_key"))
        for each in _listed(given, "local_secondary_index")
    ]
    if given.get("stream_enabled") is not None:
        table["StreamSpecification"] = _renamed(
            given, StreamEnabled="stream_enabled", StreamViewType="stream_view_type"
        )
    table["TimeToLiveSpecification"] = _nested(
        given, "ttl", Enabled="enabled", AttributeName="attribute_name"
    )
    table["PointInTimeRecoverySpecification"] = _nested(
        given, "point_in_time_recovery", PointInTimeRecoveryEnabled="enabled"
    )
    return table


def _key(owner: Block) -> list[Block]:
    if elements := _listed(owner, "key_schema"):
        return [_renamed(e, AttributeName="attribute_name", KeyType="key_type") for e in elements]
    owner.required("hash_key")
    return [
        Block(owner.at(member), [("KeyType", kind)]).take(owner, AttributeName=member)
        for member, kind in (("hash_key", "HASH"), ("range_key", "RANGE"))
        if owner.text(member)
    ]


def _capacity(owner: Block) -> dict[str, Any]:
    return {
        "ProvisionedThroughput": _renamed(
            owner, ReadCapacityUnits="read_capacity", WriteCapacityUnits="write_capacity"
        ),
        "OnDemandThroughput": _nested(
            owner,
            "on_demand_throughput",
            MaxReadRequestUnits="max_read_request_units",
            MaxWriteRequestUnits="max_write_request_units",
        ),
        "WarmThroughput": _nested(
            owner,
            "warm_throughput",
            ReadUnitsPerSecond="read_units_per_second",
            WriteUnitsPerSecond="write_units_per_second",
        ),
    }


_PROJECTION = {"ProjectionType": "projection_type", "NonKeyAttributes": "non_key_attributes"}


def _index(given: Block) -> Block:
    index = _renamed(given, IndexName="name")
    index |= {
        "KeySchema": _key(given),
        "Projection": _renamed(given, **_PROJECTION),
        **_capacity(given),
    }
    return index


def _add_index(table: Block, given: Block) -> None:
    """One that is a resource of its own, and so gives its keys' types."""
    index = _index(given).take(given, IndexName="index_name")
    index["Projection"] = _nested(given, "projection", **_PROJECTION)
    index["ProvisionedThroughput"] = _nested(
        given,
        "provisioned_throughput",
        ReadCapacityUnits="read_capacity_units",
        WriteCapacityUnits="write_capacity_units",
    )
    defined = [each["AttributeName"] for each in table["AttributeDefinitions"]]
    table["AttributeDefinitions"] += [
        _renamed(each, AttributeName="attribute_name", AttributeType="attribute_type")
        for each in given.blocks("key_schema")
        if each.required("attribute_name") not in defined
    ]
    table["GlobalSecondaryIndexes"].append(index)
