"""What is done at a time, and what is expected."""

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.files.mistakes import unknown
from thermodynamo.files.scenarios.capacity import read_capacity
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.outcome.paths import series_paths
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import (
    Action,
    Change,
    Expectation,
    IndexDeletion,
    Restore,
    Scenario,
    Stop,
)
from thermodynamo.quantities.durations import exact_duration

_VERBS = {"stop": (), "update": ("read", "write"), "delete": (), "restore": ("to",)}
_BOUND = 10**18


def read_actions(node: YamlNode, scenario: Scenario) -> tuple[Action, ...]:
    entries = _at_most(node, limits.ACTIONS, "actions")
    pairs = sorted(((_action(each, scenario), each) for each in entries), key=lambda p: p[0].at_us)
    actions = tuple(action for action, _ in pairs)
    for position, (action, entry) in enumerate(pairs):
        for earlier in actions[:position]:
            _check_order(entry, earlier, action, scenario)
        if isinstance(action, IndexDeletion):
            _check_unread(entry, action, actions, scenario)
    return actions


def read_expectations(node: YamlNode, scenario: Scenario) -> tuple[Expectation, ...]:
    paths = series_paths(scenario)
    entries = _at_most(node, limits.EXPECTATIONS, "expectations")
    return tuple(_expectation(each, paths, scenario) for each in entries)


def _at_most(node: YamlNode, limit: int, noun: str) -> list[YamlNode]:
    entries = node.items()
    if len(entries) > limit:
        raise entries[limit].mistake(f"A scenario may have at most {limit} {noun}.")
    return entries


def _time_us(node: YamlNode, scenario: Scenario) -> int:
    return node.duration_us(0, scenario.duration_us, "the scenario's duration")


def _action(node: YamlNode, scenario: Scenario) -> Action:
    verb = node.fields("at", *_VERBS, "read", "write", "to").one_of(_VERBS)
    fields = node.fields("at", verb, *_VERBS[verb])
    at_us, target = _time_us(fields["at"], scenario), fields[verb]
    match verb:
        case "stop":
            names = [*scenario.traffic, *scenario.functions]
            return Stop(at_us, target.choice("traffic or function", names))
        case "restore":
            to_us = fields["to"].duration_us(0, at_us, "when the restore begins")
            return Restore(at_us, target.choice("table", scenario.tables), to_us)
        case "delete":
            table, index = _resource(target, scenario)
            if index is None:
                raise target.must_be("a global index, as TABLE/INDEX")
            return IndexDeletion(at_us, table, index)
    return _change(fields, at_us, scenario)


def _resource(node: YamlNode, scenario: Scenario) -> tuple[str, str | None]:
    """A table, and perhaps one of its global indexes."""
    table, slash, index = node.text().partition("/")
    if table not in scenario.tables:
        raise node.mistake(unknown("table", table, scenario.tables))
    if not slash:
        return table, None
    indexes = scenario.tables[table].indexes
    if index not in indexes:
        raise node.mistake(unknown("index", index, indexes))
    if indexes[index].local:
        raise node.mistake(f"{index} is a local index, which can't be updated or deleted.")
    return table, index


def _change(fields: Fields, at_us: int, scenario: Scenario) -> Change:
    target = fields["update"]
    table, index = _resource(target, scenario)
    if scenario.tables[table].on_demand:
        raise target.mistake(f"{table} is on demand, so it has no capacity to update.")
    read, write = (
        read_capacity(fields[access], scenario.settings) if access in fields else None
        for access in ACCESSES
    )
    if read is None and write is None:
        raise target.mistake("An update needs `read`, `write` or both.")
    return Change(at_us, table, index, read, write)


def _check_order(node: YamlNode, earlier: Action, action: Action, scenario: Scenario) -> None:
    match earlier, action:
        case IndexDeletion(at_us, table, index), Change() | IndexDeletion() as later:
            if (table, index) == (later.table, later.index):
                raise node.mistake(
                    f"{table}/{index} is already deleted, at {exact_duration(at_us)}."
                )
        case Restore(at_us, table), Restore() as again:
            settings = scenario.settings
            ready_us = at_us + (settings.control_restore_us if settings.real_delays else 0)
            if table == again.table and again.at_us < ready_us:
                raise node.mistake(
                    f"The restore of {table} at {exact_duration(at_us)} is not ready until "
                    f"{exact_duration(ready_us)} (control.restore_takes)."
                )


def _check_unread(
    node: YamlNode, deletion: IndexDeletion, actions: tuple[Action, ...], scenario: Scenario
) -> None:
    stopped = {
        each.source for each in actions if isinstance(each, Stop) and each.at_us <= deletion.at_us
    }
    for name, traffic in scenario.traffic.items():
        reads_it = (traffic.table, traffic.index) == (deletion.table, deletion.index)
        goes_on = min(traffic.end_us, scenario.duration_us) > deletion.at_us
        if reads_it and goes_on and name not in stopped:
            raise node.mistake(
                f"{name} reads {deletion.index} after this deletes it. "
                f"End {name} by {exact_duration(deletion.at_us)}, with `until` or `stop`."
            )


def _expectation(node: YamlNode, paths: list[str], scenario: Scenario) -> Expectation:
    fields = node.fields("value", "at", "between", "min", "max")
    path = fields["value"].choice("value", paths)
    minimum, maximum = (
        fields[name].number(-_BOUND, _BOUND) if name in fields else None for name in ("min", "max")
    )
    if minimum is None and maximum is None:
        raise node.mistake("An expectation needs `min`, `max` or both.")
    if minimum is not None and maximum is not None and minimum > maximum:
        raise fields["max"].must_be(f"at least min, which is {fields['min'].text()}")
    since_us, at_us = None, _time_us(fields["at"], scenario) if "at" in fields else None
    if between := fields.get("between"):
        if at_us is not None:
            raise between.mistake("An expectation takes `at` or `between`, not both.")
        times_us = [_time_us(each, scenario) for each in between.items()]
        if len(times_us) != 2 or times_us[0] >= times_us[1]:
            raise between.mistake("between needs a time and a later one, like [10m, 1h].")
        since_us, at_us = times_us
    return Expectation(path=path, at_us=at_us, since_us=since_us, minimum=minimum, maximum=maximum)
