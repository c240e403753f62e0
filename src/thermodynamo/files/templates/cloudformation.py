"""CloudFormation and SAM, which is also what CDK writes and what serverless.yml holds."""

import re
from typing import Any

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.drafts import Draft, Scaled
from thermodynamo.files.templates.intrinsics import TABLE_TYPES, Stack
from thermodynamo.files.templates.reading import Reading, unless_unknown
from thermodynamo.files.templates.scaling import POLICY, attach_scaling, scales_another_service
from thermodynamo.files.templates.values import Block, Unknown, as_text, first_unknown

_TARGET = "AWS::ApplicationAutoScaling::ScalableTarget"
_POLICY = "AWS::ApplicationAutoScaling::ScalingPolicy"
# Only these call for a Type, as serverless.yml may amend its generated resources without one.
_OURS = {"KeySchema", "ScalableDimension", "ScalingTargetId"}
_NESTED = ("AWS::CloudFormation::Stack", "AWS::Serverless::Application")


def read_stack(
    template: Block, reading: Reading, pseudo: dict[str, Any] | None = None
) -> list[Draft]:
    stack = Stack(template, reading, pseudo or {})
    _gather(template.block("Resources"), stack, reading)
    drafts: list[Draft] = []
    targets: dict[str, Block] = {}
    policies: list[Block] = []
    for name, resource in stack.resources.items():
        kind = resource.get("Type")
        properties = resource.get("Properties")
        if not isinstance(kind, str) and isinstance(properties, Block) and _OURS & set(properties):
            resource.required("Type")
        if kind in _NESTED:
            reading.notes.append(f"The nested stack {quoted(name)} is not read; give its file.")
        if kind not in (*TABLE_TYPES, _TARGET, _POLICY):
            continue
        holds = stack.condition(resource["Condition"]) if "Condition" in resource else True
        if holds is False:
            if kind in TABLE_TYPES:
                reading.notes.append(f"{quoted(name)} is left out, as its condition is false.")
            continue
        resolved = resource.like([("Properties", stack.resolve(resource.get("Properties")))])
        if kind in TABLE_TYPES:
            draft = Draft(name, stack.resources.at(name), resolved.block("Properties"))
            if isinstance(holds, Unknown):
                draft.notes.append(f"Its condition can't be resolved: {holds}. It is included.")
            if kind == "AWS::Serverless::SimpleTable":
                _expand_simple(draft.properties)
            elif kind == "AWS::DynamoDB::GlobalTable":
                _localize(draft, stack.resolve(Block(draft.place, [("Ref", "AWS::Region")])))
            drafts.append(draft)
        elif isinstance(holds, Unknown):
            properties = resolved.block("Properties")
            if kind == _POLICY or not scales_another_service(properties.get("ScalableDimension")):
                gap = f"{quoted(name)} is left out, as its condition is unknown: {holds}."
                reading.gaps.append(gap)
        elif kind == _TARGET:
            targets[name] = resolved.block("Properties")
        else:
            policies.append(resolved.block("Properties"))
            target = resource.block("Properties").get("ScalingTargetId")
            policies[-1]["ScalingTargetId"] = target.get("Ref") if isinstance(target, Block) else ""
    for policy in policies:
        if target := targets.get(str(policy["ScalingTargetId"])):
            policy.take(target, ResourceId="ResourceId", ScalableDimension="ScalableDimension")
    attach_scaling(drafts, list(targets.values()), policies, reading)
    return drafts


def _gather(resources: Block, stack: Stack, reading: Reading) -> None:
    for name, resource in resources.items():
        if name.startswith("Fn::ForEach::"):
            if not (isinstance(resource, list) and len(resource) == 3):
                raise resources.must_be(name, "a list of a name, a collection and resources")
            loop = Block(resources.at(name), [(name, stack.resolve(resource[1]))])
            with unless_unknown(reading.notes, "Its resources are left out."):
                for item in loop.texts(name):
                    body = loop.like([(name, _filled(resource[2], resource[0], item, reading))])
                    _gather(body.block(name), stack, reading)
        elif name == "Fn::Transform":
            reading.notes.append("What Fn::Transform adds to the resources is not read.")
        elif isinstance(resource, Block):
            stack.resources[name], stack.resources.places[name] = resource, resources.at(name)
        elif unknown := first_unknown(resource):
            reading.notes.append(f"The resource {quoted(name)} is not read: {unknown}.")


def _filled(value: Any, name: Any, item: str, reading: Reading) -> Any:
    """One turn of Fn::ForEach."""
    if isinstance(value, str):
        reading.spend([item] * value.count(f"{{{name}}}"))
        bare = re.sub("[^a-zA-Z0-9]", "", item)
        reading.spend(value)
        return value.replace(f"${{{name}}}", item).replace(f"&{{{name}}}", bare)
    reading.spend()
    if isinstance(value, list):
        return [_filled(each, name, item, reading) for each in value]
    if not isinstance(value, Block):
        return value
    if value == {"Ref": name}:
        return item
    block = Block(value.place)
    for key, each in value.items():
        filled = _filled(key, name, item, reading)
        block[filled], block.places[filled] = _filled(each, name, item, reading), value.at(key)
    return block


def _expand_simple(table: Block) -> None:
    key = table.block("PrimaryKey")
    kind = key.choice("Type", "String", "Number", "Binary", default="String")
    name = key.required("Name") if key else "id"
    element = key.like({"AttributeName": name, "AttributeType": kind[0], "KeyType": "HASH"}.items())
    table["KeySchema"] = table["AttributeDefinitions"] = [element]
    table["BillingMode"] = (
        "PROVISIONED" if table.get("ProvisionedThroughput") else "PAY_PER_REQUEST"
    )


def _localize(draft: Draft, region: Any) -> None:
    """Makes a global table the plain table that one of its regions sees."""
    table = draft.properties
    replicas = table.blocks("Replicas") or [Block(table.place)]
    replica = next((each for each in replicas if each.get("Region") == region), replicas[0])
    if len(replicas) > 1:
        where = replica.get("Region")
        which = "the first" if isinstance(where, Unknown) else quoted(as_text(where))
        draft.notes.append(f"Of its {len(replicas)} replicas, only {which} is read.")
    options = ("PointInTimeRecoverySpecification", "TableClass", "DeletionProtectionEnabled")
    table.take(replica, **{name: name for name in options})
    _localize_capacity(draft, None, table, replica)
    local = {each.text("IndexName"): each for each in replica.blocks("GlobalSecondaryIndexes")}
    for index in table.blocks("GlobalSecondaryIndexes"):
        name = index.required("IndexName")
        _localize_capacity(draft, name, index, local.get(name, Block(index.place)))


def _localize_capacity(draft: Draft, index: str | None, shared: Block, replica: Block) -> None:
    units = shared["ProvisionedThroughput"] = Block(shared.place)
    most = shared["OnDemandThroughput"] = Block(shared.place)
    for access, owner in zip(ACCESSES, (replica, shared), strict=True):
        word = access.title()
        settings = owner.block(f"{word}ProvisionedThroughputSettings")
        member, maximum = f"{word}CapacityUnits", f"Max{word}RequestUnits"
        units.take(settings, **{member: member})
        most.take(owner.block(f"{word}OnDemandThroughputSettings"), **{maximum: maximum})
        if limits := settings.block(f"{word}CapacityAutoScalingSettings"):
            draft.scaled.append(Scaled(index, access, limits, limits.block(POLICY) or None))
            if units[member] is None:
                units.take(limits, **{member: "MinCapacity"})
