"""Scheduled actions, which set a scalable target's range at set times."""

from typing import Annotated

from msgspec import Meta

from thermodynamo.api.auto_scaling.lookup import (
    Listing,
    OneTarget,
    ScalableTarget,
    ScalingText,
    page,
    registered,
    selected,
    target_words,
)
from thermodynamo.api.auto_scaling.targets import check_quota
from thermodynamo.api.shapes import Response, Shape
from thermodynamo.api.times import Timestamp, timestamps, to_us
from thermodynamo.capacity.description import ScheduledAction
from thermodynamo.capacity.scaling.schedules import MAX_SCHEDULED_ACTIONS, Schedule, check_action
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError
from thermodynamo.items.errors import (
    LimitExceededException,
    ObjectNotFoundException,
    ValidationException,
)
from thermodynamo.quantities.durations import date_of, date_us

_Capacity = Annotated[int, Meta(le=2**31 - 1)]


class ScalableTargetAction(Shape, kw_only=True):
    min_capacity: _Capacity | None = None
    max_capacity: _Capacity | None = None


class DeleteScheduledAction(OneTarget, kw_only=True):
    scheduled_action_name: ScalingText


class PutScheduledAction(DeleteScheduledAction, kw_only=True):
    schedule: ScalingText | None = None
    timezone: ScalingText | None = None
    start_time: Timestamp | None = None
    end_time: Timestamp | None = None
    scalable_target_action: ScalableTargetAction | None = None


def put_scheduled_action(db: Engine, request: PutScheduledAction, now_us: int) -> Response:
    target, scaler = registered(db, request)
    schedules = {each.action.name: each for each in scaler.schedules}
    known = schedules.get(request.scheduled_action_name)
    action = _updated(known.action if known else None, request)
    try:
        check_action(action)
    except ThermodynamoError as error:
        raise ValidationException(str(error)) from None
    check_quota(db, action.minimum or 0)
    if known is None and len(schedules) >= MAX_SCHEDULED_ACTIONS:
        raise LimitExceededException(
            f"A scalable target may have at most {MAX_SCHEDULED_ACTIONS} scheduled actions"
        )
    if known is None or known.action != action:  # Putting it again does not restart its rate().
        schedules[action.name] = Schedule.of(action, now_us, known.created_us if known else None)
    scaler.set_schedules(schedules.values())
    target.save(db)
    return {}


def _updated(known: ScheduledAction | None, request: PutScheduledAction) -> ScheduledAction:
    """Documented: an update keeps what it leaves out, except for the start and end times."""
    known = known or ScheduledAction(name=request.scheduled_action_name, schedule="")
    limits = request.scalable_target_action
    start, end = (
        None if each is None else date_of(to_us(each))
        for each in (request.start_time, request.end_time)
    )
    return ScheduledAction(
        name=known.name,
        schedule=request.schedule or known.schedule,
        timezone=request.timezone or known.timezone,
        start=start,
        end=end,
        minimum=limits.min_capacity if limits else known.minimum,
        maximum=limits.max_capacity if limits else known.maximum,
    )


def delete_scheduled_action(db: Engine, request: DeleteScheduledAction, now_us: int) -> Response:
    (target, scaler), name = registered(db, request), request.scheduled_action_name
    others = [each for each in scaler.schedules if each.action.name != name]
    if len(others) == len(scaler.schedules):
        raise ObjectNotFoundException(
            f"No scheduled action found for {target_words(request)}, scheduled action name: {name}"
        )
    scaler.set_schedules(others)
    target.save(db)
    return {}


def describe_scheduled_actions(db: Engine, request: Listing, now_us: int) -> Response:
    names = request.scheduled_action_names
    found = [
        _described(target, schedule)
        for target, scaler in selected(db, request)
        for schedule in scaler.schedules
        if not names or schedule.action.name in names
    ]
    return page("ScheduledActions", found, request)


def _described(target: ScalableTarget, schedule: Schedule) -> Response:
    action = schedule.action
    start_us, end_us = (date_us(each) if each else None for each in (action.start, action.end))
    return {
        **target.identity(),
        "ScheduledActionName": action.name,
        "ScheduledActionARN": target.arn_of("scheduledAction", schedule.created_us)
        + f":scheduledActionName/{action.name}",
        "Schedule": action.schedule,
        **({"Timezone": action.timezone} if action.timezone else {}),
        **timestamps(StartTime=start_us, EndTime=end_us, CreationTime=schedule.created_us),
        "ScalableTargetAction": ScalableTargetAction(
            min_capacity=action.minimum, max_capacity=action.maximum
        ),
    }
