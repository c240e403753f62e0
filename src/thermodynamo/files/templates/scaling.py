"""Application Auto Scaling's resources: matched to the tables that they scale, and then read."""

import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import structs

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import Scaling, ScheduledAction
from thermodynamo.capacity.scaling.schedules import check_action
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.drafts import Draft, ScaledCapacity
from thermodynamo.files.templates.reading import TemplateReading, unless_unknown
from thermodynamo.files.templates.values import Block

POLICY = "TargetTrackingScalingPolicyConfiguration"
_RESOURCE_ID = re.compile(r"table/([^/]+)(?:/index/([^/]+))?")
_DIMENSION = re.compile(r"dynamodb:(?:table|index):(Read|Write)CapacityUnits")


class ScalingResource(NamedTuple):
    kind: Literal["target", "policy", "scheduled action"]
    properties: Block  # ResourceId, ScalableDimension, and the rest as in CloudFormation.
    notes: list[str]  # On its members that are left out.


def attach_scaling(
    drafts: list[Draft], resources: list[ScalingResource], reading: TemplateReading
) -> None:
    groups: dict[tuple[str, Access], list[ScalingResource]] = {}
    for each in resources:
        with unless_unknown(reading.gaps, f"That auto scaling {each.kind} is left out."):
            if address := _address(each.properties):
                groups.setdefault(address, []).append(each)
    by_name = {draft.name: draft for draft in drafts}
    for (resource_id, access), group in groups.items():
        match = _RESOURCE_ID.fullmatch(resource_id)
        if match and match[1] in by_name:
            _attach(by_name[match[1]], match[2], access, group, reading.gaps)
        else:
            reading.notes.append(f"{quoted(resource_id)} is scaled, but not declared here.")


def scales_another_service(dimension: object) -> bool:
    return isinstance(dimension, str) and not dimension.startswith("dynamodb:")


def scaled_by(resource: Block) -> tuple[str, str | None, Access] | None:
    """The table, index and access that a resource concerns, or None for another service's."""
    address = _address(resource)
    match = _RESOURCE_ID.fullmatch(address[0]) if address else None
    return (match[1], match[2], address[1]) if address and match else None


def _address(resource: Block) -> tuple[str, Access] | None:
    dimension = resource.text("ScalableDimension") or ""
    if scales_another_service(dimension):
        return None
    if not (match := _DIMENSION.fullmatch(dimension)):
        raise resource.must_be("ScalableDimension", "like dynamodb:table:WriteCapacityUnits")
    return resource.required("ResourceId"), "read" if match[1] == "Read" else "write"


def _attach(
    draft: Draft, index: str | None, access: Access, group: list[ScalingResource], gaps: list[str]
) -> None:
    targets, policies, actions = (
        [each.properties for each in group if each.kind == kind]
        for kind in ("target", "policy", "scheduled action")
    )
    policies = [each for each in policies if each.get(POLICY)]
    draft.notes += [note for each in group for note in each.notes]
    what = _scaled_part(index, access)
    if not targets:
        draft.notes.append(f"Auto scaling of {what} is left out, as it has no scalable target.")
        return
    if len(targets) > 1 or len(policies) > 1:
        draft.notes.append(f"Auto scaling of {what} is declared more than once. The last counts.")
    if actions:
        targets[-1]["ScheduledActions"] = actions
    tracking = None
    with unless_unknown(gaps, "That scaling policy is left out."):
        if policies:
            tracking = policies[-1].block(POLICY).take(policies[-1], PolicyName="PolicyName")
    draft.scaled.append(ScaledCapacity(index, access, targets[-1], tracking))


def _scaled_part(index: str | None, access: Access) -> str:
    return f"its {access}s" if index is None else f"the {access}s of {quoted(index)}"


def add_scaling(
    table: DeclaredTable, scaled: ScaledCapacity, notes: list[str], gaps: list[str]
) -> None:
    index, access, limits, policy = scaled
    if table.description.on_demand:
        notes.append("Its auto scaling is ignored, as the table is on demand.")
        return
    if index is not None and index not in table.description.resources:
        raise limits.place.mistake(f"{table.name} has no global index {quoted(index)} to scale.")
    low, high = limits.whole("MinCapacity"), limits.whole("MaxCapacity")
    if low is None or low < 1:
        raise limits.must_be("MinCapacity", "at least 1")
    if high is None or high < low:
        raise limits.must_be("MaxCapacity", f"at least the minimum, {low:,}")
    scaling = Scaling(low, high, None)
    if policy is not None:
        with unless_unknown(gaps, "That scaling policy is left out."):
            scaling = _with_policy(scaling, policy)
    with unless_unknown(gaps):
        state = limits.block("SuspendedState")
        scaling = structs.replace(scaling, suspended=frozenset(filter(state.switch, state)))
    with unless_unknown(notes, "Those scheduled actions are left out."):
        actions = tuple(map(_scheduled, limits.blocks("ScheduledActions")))
        scaling = structs.replace(scaling, scheduled=actions)
    table.description = table.description.with_scaling(index, access, scaling)


def _with_policy(scaling: Scaling, policy: Block) -> Scaling:
    target = policy.number("TargetValue")
    if not (target and 20 <= target <= 90):
        raise policy.must_be("TargetValue", "from 20 to 90")
    name = policy.get("PolicyName")
    return structs.replace(
        scaling,
        target_percent=target,
        out_cooldown_s=_cooldown_s(policy, "ScaleOutCooldown"),
        in_cooldown_s=_cooldown_s(policy, "ScaleInCooldown"),
        disable_in=policy.switch("DisableScaleIn"),
        policy_name=name if isinstance(name, str) else None,
    )


def _cooldown_s(policy: Block, member: str) -> int | None:
    seconds = policy.whole(member)
    if seconds is not None and seconds < 0:
        raise policy.must_be(member, "at least 0")
    return seconds


def _scheduled(given: Block) -> ScheduledAction:
    limits = given.block("ScalableTargetAction")
    action = ScheduledAction(
        name=given.required("ScheduledActionName"),
        schedule=given.required("Schedule"),
        timezone=given.text("Timezone") or None,
        start=_time(given, "StartTime"),
        end=_time(given, "EndTime"),
        minimum=limits.whole("MinCapacity"),
        maximum=limits.whole("MaxCapacity"),
    )
    try:
        check_action(action)
    except ThermodynamoError as error:
        raise given.place.mistake(f"{quoted(action.name)} can't be scheduled. {error}") from None
    return action


def _time(owner: Block, member: str) -> datetime | None:
    if not (text := owner.text(member)):
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise owner.must_be(member, "a time such as 2026-11-27T08:00:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
