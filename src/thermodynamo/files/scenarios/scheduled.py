"""Reads and writes the `scheduled` key of a capacity's auto scaling."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from thermodynamo.capacity.description import SCHEDULED_SUSPENDED, Scaling, ScheduledAction
from thermodynamo.capacity.scaling.schedules import MAX_SCHEDULED_ACTIONS, check_action
from thermodynamo.capacity.settings import Settings
from thermodynamo.files.yaml_fields import YamlNode
from thermodynamo.quantities.durations import date_of


def with_scheduled(scaling: Scaling, node: YamlNode | None, settings: Settings) -> Scaling:
    """Adds the actions under `scheduled`. One that it has is changed, or dropped by `false`."""
    if node is None:
        return scaling
    actions = {action.name: action for action in scaling.active_scheduled}
    for name, entry in node.entries().items():
        if entry.is_mapping:
            actions[name] = _action(entry, actions.get(name), settings)
        elif name in actions and not entry.switch():
            del actions[name]
        else:
            raise entry.must_be("like {schedule: 'cron(0 8 * * ? *)', min: 900}")
        if len(actions) > MAX_SCHEDULED_ACTIONS:
            raise entry.mistake(f"There may be at most {MAX_SCHEDULED_ACTIONS} scheduled actions.")
    suspended = scaling.suspended - {SCHEDULED_SUSPENDED}
    return replace(scaling, scheduled=tuple(actions.values()), suspended=suspended)


def _action(node: YamlNode, before: ScheduledAction | None, settings: Settings) -> ScheduledAction:
    def date(node: YamlNode) -> datetime | None:
        return date_of(node.date_us())

    def minimum(node: YamlNode) -> int | None:
        return node.whole(1, settings.quota_table_units, "quota.table_units")

    fields = node.fields("schedule", "timezone", "start", "end", "min", "max")
    before = before or ScheduledAction(name=node.name, schedule=fields["schedule"].text())
    action = ScheduledAction(
        name=node.name,
        schedule=fields.read("schedule", YamlNode.text, before.schedule),
        timezone=fields.read("timezone", YamlNode.text, before.timezone),
        start=fields.read("start", date, before.start),
        end=fields.read("end", date, before.end),
        minimum=fields.read("min", minimum, before.minimum),
        maximum=fields.read("max", lambda each: each.whole(1, 10**9), before.maximum),
    )
    with node.blamed():
        check_action(action)
    return action


def scheduled_document(scaling: Scaling) -> dict[str, Any] | None:
    """The value of `scheduled`, or None if no action would run."""
    document = {}
    for action in scaling.active_scheduled:
        members = {
            "schedule": action.schedule,
            "timezone": action.timezone,
            "start": action.start and action.start.isoformat(),
            "end": action.end and action.end.isoformat(),
            "min": action.minimum,
            "max": action.maximum,
        }
        document[action.name] = {key: value for key, value in members.items() if value}
    return document or None
