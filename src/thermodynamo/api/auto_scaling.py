"""Application Auto Scaling, for DynamoDB's tables and global indexes."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, field, structs
from xxhash import xxh3_128_hexdigest

from thermodynamo.api.shapes import Response, Shape
from thermodynamo.api.times import timestamp
from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.scaling.target_tracking import Activity, Policy, Scaler
from thermodynamo.engine.arns import ACCOUNT, REGION, derived_uuid
from thermodynamo.engine.catalog.stored_rows import StoredRows
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.table import Table
from thermodynamo.items.errors import (
    InvalidNextTokenException,
    ObjectNotFoundException,
    ValidationException,
    not_supported,
)

_MAX_RESULTS = 50
_ALARMS = ("AlarmHigh", "AlarmLow", "ProvisionedCapacityHigh", "ProvisionedCapacityLow")
_SUSPENSIONS = (
    "DynamicScalingInSuspended",
    "DynamicScalingOutSuspended",
    "ScheduledScalingSuspended",
)
_ROLE_ARN = (
    f"arn:aws:iam::{ACCOUNT}:role/aws-service-role/dynamodb.application-autoscaling.amazonaws.com/"
    "AWSServiceRoleForApplicationAutoScaling_DynamoDBTable"
)

_Text = Annotated[str, Meta(min_length=1, max_length=1600)]
_Seconds = Annotated[int, Meta(ge=0, le=2**31 - 1)]
_Dimension = Literal[
    "dynamodb:table:ReadCapacityUnits",
    "dynamodb:table:WriteCapacityUnits",
    "dynamodb:index:ReadCapacityUnits",
    "dynamodb:index:WriteCapacityUnits",
]


class _OneTarget(Shape, kw_only=True):
    service_namespace: Literal["dynamodb"]
    resource_id: _Text
    scalable_dimension: _Dimension


class RegisterScalableTarget(_OneTarget, kw_only=True):
    min_capacity: int | None = None
    max_capacity: int | None = None
    role_arn: _Text | None = field(default=None, name="RoleARN")
    suspended_state: dict[str, bool] | None = None
    tags: Any = None


class PredefinedMetricSpecification(Shape, kw_only=True):
    predefined_metric_type: str


class TargetTracking(Shape, kw_only=True):
    target_value: float
    predefined_metric_specification: PredefinedMetricSpecification | None = None
    scale_out_cooldown: _Seconds | None = None
    scale_in_cooldown: _Seconds | None = None
    disable_scale_in: bool | None = None


class DeleteScalingPolicy(_OneTarget, kw_only=True):
    policy_name: Annotated[str, Meta(min_length=1, max_length=256)]


class PutScalingPolicy(DeleteScalingPolicy, kw_only=True):
    policy_type: str | None = None
    target_tracking_scaling_policy_configuration: TargetTracking | None = None


class _Listing(Shape, kw_only=True):
    service_namespace: Literal["dynamodb"]
    resource_id: _Text | None = None
    resource_ids: list[_Text] | None = None
    policy_names: list[_Text] | None = None
    scalable_dimension: _Dimension | None = None
    max_results: Annotated[int, Meta(ge=1, le=_MAX_RESULTS)] | None = None
    next_token: str | None = None


class _Target(NamedTuple):
    table: Table
    governor: Governor
    access: Access

    @property
    def scaler(self) -> Scaler | None:
        return self.governor.agenda.scalers.get(self.access)

    @property
    def resource_id(self) -> str:
        index_name = self.governor.resource.index_name
        return f"table/{self.table.name}" + (f"/index/{index_name}" if index_name else "")

    @property
    def dimension(self) -> str:
        kind = "table" if self.governor.resource.index_name is None else "index"
        return f"dynamodb:{kind}:{self.access.title()}CapacityUnits"

    @property
    def metric(self) -> str:
        return f"DynamoDB{self.access.title()}CapacityUtilization"

    def identity(self) -> Response:
        return {
            "ServiceNamespace": "dynamodb",
            "ResourceId": self.resource_id,
            "ScalableDimension": self.dimension,
        }

    def name(self, detail: object) -> str:
        """A name that is unique to this scalable target, to derive its ARNs from."""
        return f"{self.resource_id} {self.table.space} {self.access} {detail}"

    def set(self, db: Engine, scaler: Scaler | None, now_us: int) -> None:
        index, rows = self.governor.resource.index_name, StoredRows(db.store, self.table)
        self.table.model.set_scaler(index, self.access, scaler, now_us, rows)


def _targets_of(table: Table | None) -> list[_Target]:
    if table is None:
        return []
    return [_Target(table, each, a) for each in table.model.governors.values() for a in ACCESSES]


def _find(db: Engine, request: _OneTarget) -> _Target | None:
    table = db.catalog.find(request.resource_id.removeprefix("table/").partition("/")[0])
    wanted = (request.resource_id, request.scalable_dimension)
    return next((t for t in _targets_of(table) if (t.resource_id, t.dimension) == wanted), None)


def _registered(db: Engine, request: _OneTarget) -> tuple[_Target, Scaler]:
    target = _find(db, request)
    if target is None or target.scaler is None:
        raise ObjectNotFoundException(f"No scalable target registered for {_described(request)}")
    return target, target.scaler


def _described(request: _OneTarget) -> str:
    return (
        f"service namespace: dynamodb, resource ID: {request.resource_id}, scalable dimension: "
        f"{request.scalable_dimension}"
    )


def register_scalable_target(db: Engine, request: RegisterScalableTarget, now_us: int) -> Response:
    target = _find(db, request)
    if target is None:
        raise ValidationException(
            f"DynamoDB table or global index does not exist: {_described(request)}"
        )
    if target.governor.resource.throughput.on_demand:
        raise ValidationException(
            "Validation failed for scalable target. Reason: PAY_PER_REQUEST table mode is not "
            "scalable."
        )
    if request.tags:
        raise not_supported("Tagging a scalable target")
    low, high, known = request.min_capacity, request.max_capacity, target.scaler
    if known is not None:
        low, high = known.minimum if low is None else low, known.maximum if high is None else high
    if low is None or high is None:
        raise ValidationException("MinCapacity and MaxCapacity are required for a new target")
    if low < 1:
        raise ValidationException("Minimum capacity cannot be less than 1")
    if high < low:
        raise ValidationException("Maximum capacity cannot be less than minimum capacity")
    if low > db.settings.quota_table_units:
        raise ValidationException(
            f"Minimum capacity cannot be above the quota of {db.settings.quota_table_units}"
        )
    scaler = structs.replace(known or Scaler(low, high, now_us), minimum=low, maximum=high)
    states = {name: name in scaler.suspended for name in _SUSPENSIONS}
    states |= request.suspended_state or {}
    scaler.suspended = frozenset(name for name in _SUSPENSIONS if states[name])
    scaler.role_arn = request.role_arn or scaler.role_arn
    scaler.pending = None  # It was decided under the old range.
    target.set(db, scaler, now_us)
    return {"ScalableTargetARN": _target_arn(target, scaler)}


def deregister_scalable_target(db: Engine, request: _OneTarget, now_us: int) -> Response:
    _registered(db, request)[0].set(db, None, now_us)
    return {}


def put_scaling_policy(db: Engine, request: PutScalingPolicy, now_us: int) -> Response:
    target, scaler = _registered(db, request)
    given, current = request.target_tracking_scaling_policy_configuration, scaler.policy
    kind = request.policy_type or (current and "TargetTrackingScaling")
    if given is None or kind != "TargetTrackingScaling":
        raise ValidationException(
            "DynamoDB takes only a policy of type TargetTrackingScaling, with its "
            "TargetTrackingScalingPolicyConfiguration"
        )
    metric = given.predefined_metric_specification
    if metric is None or metric.predefined_metric_type != target.metric:
        raise ValidationException(
            f"Scalable dimension {target.dimension} only supports the following predefined metric "
            f"types: {target.metric}"
        )
    if not 20 <= given.target_value <= 90:
        raise ValidationException(
            f"For predefined metric type {target.metric}, target value must be between '20.0' and "
            f"'90.0', but was '{given.target_value}'."
        )
    if current is not None and current.name != request.policy_name:
        raise ValidationException(
            "Only one TargetTrackingScaling policy for a given metric specification is allowed."
        )
    scaler.policy = Policy(
        request.policy_name,
        given.target_value,
        current.created_us if current else now_us,
        given.scale_out_cooldown,
        given.scale_in_cooldown,
        given.disable_scale_in,
    )
    target.set(db, scaler, now_us)
    return _policy_arns(target, scaler.policy)


def delete_scaling_policy(db: Engine, request: DeleteScalingPolicy, now_us: int) -> Response:
    target = _find(db, request)
    scaler = target.scaler if target else None
    if not (target and scaler and scaler.policy and scaler.policy.name == request.policy_name):
        raise ObjectNotFoundException(
            f"No scaling policy found for {_described(request)}, policy name: {request.policy_name}"
        )
    scaler.policy, scaler.pending, scaler.minutes = None, None, []
    target.set(db, scaler, now_us)
    return {}


def describe_scalable_targets(db: Engine, request: _Listing, now_us: int) -> Response:
    found = [
        {
            **target.identity(),
            "MinCapacity": scaler.minimum,
            "MaxCapacity": scaler.maximum,
            "RoleARN": scaler.role_arn or _ROLE_ARN,
            "CreationTime": timestamp(scaler.registered_us),
            "SuspendedState": {name: name in scaler.suspended for name in _SUSPENSIONS},
            "ScalableTargetARN": _target_arn(target, scaler),
        }
        for target, scaler in _selected(db, request)
    ]
    return _page("ScalableTargets", found, request)


def describe_scaling_policies(db: Engine, request: _Listing, now_us: int) -> Response:
    found = [
        {
            **target.identity(),
            **_policy_arns(target, policy),
            "PolicyName": policy.name,
            "PolicyType": "TargetTrackingScaling",
            "CreationTime": timestamp(policy.created_us),
            "TargetTrackingScalingPolicyConfiguration": TargetTracking(
                target_value=policy.target_percent,
                predefined_metric_specification=PredefinedMetricSpecification(
                    predefined_metric_type=target.metric
                ),
                scale_out_cooldown=policy.out_cooldown_s,
                scale_in_cooldown=policy.in_cooldown_s,
                disable_scale_in=policy.disable_in,
            ),
        }
        for target, scaler in _selected(db, request)
        if (policy := scaler.policy) and policy.name in (request.policy_names or [policy.name])
    ]
    return _page("ScalingPolicies", found, request)


def describe_scaling_activities(db: Engine, request: _Listing, now_us: int) -> Response:
    found = [
        _activity(target, activity, now_us)
        for target, scaler in _selected(db, request)
        for activity in (*scaler.activities, scaler.pending)
        if activity is not None and activity.start_us <= now_us
    ]
    newest_first = sorted(found, key=lambda each: each["StartTime"])[::-1]
    return _page("ScalingActivities", newest_first, request)


def _selected(db: Engine, request: _Listing) -> Iterator[tuple[_Target, Scaler]]:
    ids = [request.resource_id] if request.resource_id else request.resource_ids
    for _, table in sorted(db.catalog.tables.items()):
        for target in _targets_of(table):
            named = not ids or target.resource_id in ids
            if target.scaler and named and request.scalable_dimension in (None, target.dimension):
                yield target, target.scaler


def _page(member: str, found: list[Response], request: _Listing) -> Response:
    token = request.next_token or "0"
    if not (token.isascii() and token.isdigit() and len(token) < 10):
        raise InvalidNextTokenException("The next token supplied was invalid")
    stop = int(token) + (request.max_results or _MAX_RESULTS)
    return {member: found[int(token) : stop]} | ({"NextToken": str(stop)} if found[stop:] else {})


def _target_arn(target: _Target, scaler: Scaler) -> str:
    digits = xxh3_128_hexdigest(target.name(scaler.registered_us).encode())
    return f"arn:aws:application-autoscaling:{REGION}:{ACCOUNT}:scalable-target/0d26{digits}"


def _alarm_name(target: _Target, alarm: str) -> str:
    return f"TargetTracking-{target.resource_id}-{alarm}-{derived_uuid(target.name(alarm))}"


def _policy_arns(target: _Target, policy: Policy) -> Response:
    names = [_alarm_name(target, alarm) for alarm in _ALARMS]
    return {
        "PolicyARN": f"arn:aws:autoscaling:{REGION}:{ACCOUNT}:scalingPolicy:"
        f"{derived_uuid(target.name(policy.created_us))}:resource/dynamodb/{target.resource_id}"
        f":policyName/{policy.name}",
        "Alarms": [
            {"AlarmName": name, "AlarmARN": f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:{name}"}
            for name in names
        ],
    }


def _activity(target: _Target, activity: Activity, now_us: int) -> Response:
    change = f"{target.access} capacity units to {activity.units}"
    cause = "minimum or maximum capacity was changed"
    if activity.alarm is not None:
        alarm = _alarm_name(target, activity.alarm)
        cause = f"monitor alarm {alarm} in state ALARM triggered policy {activity.policy_name}"
    described: Response = {
        **target.identity(),
        "ActivityId": derived_uuid(target.name((activity.start_us, activity.units))),
        "Description": f"Setting {change}.",
        "Cause": cause,
        "StartTime": timestamp(activity.start_us),
        "StatusCode": "InProgress",
    }
    if activity.end_us > now_us:
        return described
    status, message = (
        "Successful",
        f"Successfully set {change}. Change successfully fulfilled by dynamodb.",
    )
    if activity.failure is not None:
        status, message = "Failed", f"Failed to set {change}. Reason: {activity.failure}."
    return described | {
        "EndTime": timestamp(activity.end_us),
        "StatusCode": status,
        "StatusMessage": message,
    }
