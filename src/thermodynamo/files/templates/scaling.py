"""Application Auto Scaling's resources, matched to the tables that they scale."""

import re

from thermodynamo.capacity.access import Access
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.drafts import Draft, Scaled
from thermodynamo.files.templates.reading import Reading, unless_unknown
from thermodynamo.files.templates.values import Block

_RESOURCE_ID = re.compile(r"table/([^/]+)(?:/index/([^/]+))?")
POLICY = "TargetTrackingScalingPolicyConfiguration"


def attach_scaling(
    drafts: list[Draft], targets: list[Block], policies: list[Block], reading: Reading
) -> None:
    """Each block has ResourceId and ScalableDimension, and the rest as in CloudFormation."""
    tracked = {}
    for policy in policies:
        with unless_unknown(reading.gaps, "That scaling policy is left out."):
            if (address := _address(policy)) and policy.block(POLICY):
                tracked[address] = policy.block(POLICY)
    by_name = {draft.name: draft for draft in drafts}
    for target in targets:
        with unless_unknown(reading.gaps, "That auto scaling is left out."):
            if not (address := _address(target)):
                continue
            match = _RESOURCE_ID.fullmatch(address[0])
            if match and match[1] in by_name:
                access: Access = "read" if address[1].endswith("ReadCapacityUnits") else "write"
                by_name[match[1]].scaled.append(
                    Scaled(match[2], access, target, tracked.get(address))
                )
            else:
                reading.notes.append(f"{quoted(address[0])} is scaled, but not declared here.")


def scales_another_service(dimension: object) -> bool:
    return isinstance(dimension, str) and not dimension.startswith("dynamodb:")


def _address(resource: Block) -> tuple[str, str] | None:
    dimension = resource.text("ScalableDimension") or ""
    if scales_another_service(dimension):
        return None
    return resource.required("ResourceId"), dimension
