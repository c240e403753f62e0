"""The part of a history that a diagnosis is about, as a scenario, and each fix as a patch on it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import inf

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, WRITE
from thermodynamo.capacity.description import TableDescription
from thermodynamo.diagnose.episodes import ThrottlingEpisode, grown_to
from thermodynamo.diagnose.fitted import FittedTable
from thermodynamo.diagnose.history import TableHistory
from thermodynamo.diagnose.workload import collected_scenario
from thermodynamo.files.scenarios.patches import scenario_patch
from thermodynamo.fixes.capacity_changes import SetCapacity
from thermodynamo.fixes.change import ScenarioChange, acted
from thermodynamo.fixes.index_changes import RemoveIndex, RestoreTable
from thermodynamo.fixes.live_redesigns import LimitItemUnits, RelieveHottestKey
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import (
    READS,
    Change,
    IndexDeletion,
    Restore,
    Scenario,
    Traffic,
    Weights,
)
from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import MINUTE_US

_MARGIN_MINUTES = 30
_QUIET_MINUTES = 24 * 60  # How much of a history with no trouble is played.
_AHEAD_US = 60 * MINUTE_US  # Trouble that is under way is played on for this long.
_POINTS = 20_000  # Of all its rates together, to stay within the size of a scenario file.


class Incident:
    def __init__(self, fitted: FittedTable, episodes: list[ThrottlingEpisode]) -> None:
        """It covers the backlogs and episodes that are under way, or else the latest episode."""
        history = self._history = fitted.history
        firsts = [each.minutes[0] for each in episodes if each.under_way]
        firsts += [each.began for each in fitted.backlogs.values()]
        first, last = min(firsts, default=history.minutes - _QUIET_MINUTES), history.minutes
        if episodes and not firsts:
            first, last = episodes[-1].minutes[0], episodes[-1].minutes[-1] + _MARGIN_MINUTES
        for each in reversed(episodes):  # What led up to it.
            if each.minutes[0] < first <= each.minutes[-1] + _MARGIN_MINUTES:
                first = each.minutes[0]
        longest = (limits.DURATION_US - _AHEAD_US) // MINUTE_US
        minutes = range(history.minutes)[max(0, first - _MARGIN_MINUTES) : last]
        self._minutes = minutes = minutes[-longest:]
        self._now_us = len(minutes) * MINUTE_US if firsts else 0
        self._began = {name: each.began for name, each in fitted.backlogs.items()}
        points = _POINTS // (3 * len(history.table.resources))
        played = collected_scenario(history, fitted.settings, minutes=minutes, most_points=points)
        self.scenario: Scenario = replace(
            played,
            duration_us=played.duration_us + _AHEAD_US * bool(firsts),
            tables={history.table.name: _as_it_was(fitted, minutes.start)},
            actions=tuple(sorted(_updates(history, minutes), key=lambda each: each.at_us)),
        )

    def patch(self, changes: Sequence[ScenarioChange]) -> Json:
        """Capacity and keys change from the start. A deletion or a restore begins now."""
        after = self.scenario
        for change in changes:
            after = self._changed(after, change)
        return scenario_patch(self.scenario, after)

    def _changed(self, scenario: Scenario, change: ScenarioChange) -> Scenario:
        match change:
            case RemoveIndex(table=table, index=str(index)):
                return acted(scenario, IndexDeletion(self._now_us, table, index))
            case RestoreTable(table=table, index=str(index)):
                to_us = max(0, self._began[index] - self._minutes.start) * MINUTE_US
                return acted(scenario, Restore(self._now_us, table, to_us))
            case RelieveHottestKey() | LimitItemUnits():
                traffic = {name: _relieved(each, change) for name, each in scenario.traffic.items()}
                return replace(scenario, traffic=traffic)
            case SetCapacity():  # The owner's later updates would undo it.
                kept = (
                    each
                    for each in scenario.actions
                    if not isinstance(each, Change)
                    or each.index != change.index
                    or getattr(each, change.access) is None
                )
                scenario = replace(scenario, actions=tuple(kept))
        return change.apply(scenario)


def _relieved(traffic: Traffic, change: RelieveHottestKey | LimitItemUnits) -> Traffic:
    """A stream of a scenario file, after a change that is meant for a live table's traffic."""
    units = traffic.units or {}
    if change.index not in units or (traffic.operation in READS) == (change.access == WRITE):
        return traffic
    if isinstance(change, LimitItemUnits):
        return replace(traffic, units={n: min(e, change.units_each) for n, e in units.items()})
    if not any(isinstance(each, Weights) for each in traffic.values.values()):
        return traffic
    if change.access == WRITE:
        return replace(traffic, units=units | {change.index: units[change.index] * change.kept})
    return replace(traffic, rate=traffic.rate.times(change.kept))


def _as_it_was(fitted: FittedTable, minute: int) -> TableDescription:
    """The table with the capacity that it had in that minute."""
    history, resources = fitted.history, {}
    for index, resource in fitted.table.resources.items():
        throughput = resource.throughput
        for access in ACCESSES:
            lane = history.lanes[index, access]
            if throughput.on_demand:
                warm = (
                    grown_to(history, lane, minute, fitted.settings) / fitted.settings.limits_scale
                )
                throughput = throughput.changed(access, warm=round(warm))
            elif lane.least[minute] < inf:
                units, scaling = max(1, round(lane.least[minute])), lane.scaling
                if scaling:
                    units = min(max(units, scaling.minimum), scaling.maximum)
                throughput = throughput.changed(access, provisioned=units)
        resources[index] = replace(resource, throughput=throughput)
    return replace(fitted.table, resources=resources)


def _updates(history: TableHistory, minutes: range) -> Iterator[Change]:
    """The changes of provisioned capacity that auto scaling does not account for."""
    lanes = [] if history.table.on_demand else list(history.lanes.values())
    for lane in (each for each in lanes if not each.scaling):
        known = {m: round(lane.least[m]) for m in minutes if lane.most[m] - lane.least[m] < 0.5}
        steps = [(next(run), units) for units, run in groupby(known, known.__getitem__)]
        for minute, units in steps[1 : limits.ACTIONS // len(lanes)]:
            at_us = (minute - minutes.start) * MINUTE_US + lanes.index(lane) * MINUTE_US // 30
            yield replace(Change(at_us, history.table.name, lane.index), **{lane.access: units})
