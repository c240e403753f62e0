"""The search for one fix: replay, repair what held the table back, and then trim the excess."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import sqrt

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.errors import ThermodynamoError
from thermodynamo.fixes.change import ScenarioChange, changed
from thermodynamo.fixes.search.provisioning import PreWarm, RaiseCapacity, SwitchToOnDemand, Window
from thermodynamo.fixes.search.repairs import HEADROOM, Kind, repairs, with_headroom
from thermodynamo.fixes.search.replay import Harm, Replay, only_table, replay
from thermodynamo.fixes.traffic_changes import ConfigureFunction
from thermodynamo.forecast.outcome.episodes import Episode, StopRule, on_first
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import MINUTE_US

Changes = tuple[ScenarioChange, ...]

_MOST_ROUNDS = 6  # Of repairs, each time that a further kind of change is allowed.
_MOST_TRIMS = 12  # Replays that look for less capacity. They stop sooner after this many steps:
_TRIMMING_STEPS = 40_000
_NEAR = 1.15  # The least capacity that works is needed only to within this factor.
# Burst hides the first minutes of a rush, and an update takes a while.
_AHEAD_US, _AFTER_US = 15 * MINUTE_US, 5 * MINUTE_US


class Plan(Struct, frozen=True):
    """What to try on one table."""

    table: str
    lead: Changes = ()  # What the fix is named for.
    kinds: tuple[Kind, ...] = ()  # Of further changes. Each is used only if items are still lost.
    scheduled: bool = False  # Whether capacity is raised only around the time of the trouble.
    is_part: bool = False  # Whether it is only for a remedy, which is played once it is whole.


def mend(scenario: Scenario, plan: Plan, seed: int = 0) -> tuple[Changes, Replay]:
    """The changes that leave the least harm, and the replay of the plan's table with them."""
    search = _Search(scenario, plan, seed)
    for position in range(len(plan.kinds)):
        if position and not search.harm.lost:
            break
        search.repair(plan.kinds[: position + 1])
    search.trim()
    return search.effective(), search.best


def trouble_window(played: Replay, table: str) -> Window | None:
    """From well before a table's first throttling or backlog to after its last, in minutes."""
    kinds, end_us = ("throttling", "behind"), played.scenario.duration_us
    episodes: list[Episode] = [
        each for each in played.outcome.episodes if each.table == table and each.kind in kinds
    ]
    if not episodes:
        return None
    from_us = max(0, episodes[0].start_us - _AHEAD_US)
    to_us = max(each.end_us or end_us for each in episodes) + _AFTER_US
    return from_us // MINUTE_US * MINUTE_US, to_us // MINUTE_US * MINUTE_US


class _Search:
    def __init__(self, scenario: Scenario, plan: Plan, seed: int) -> None:
        self._whole, self._plan, self._seed = scenario, plan, seed
        self._scenario = only_table(scenario, plan.table)
        self._trims = self._trimming_steps = 0
        self._changes = _merged((), plan.lead)
        self.best = self._play(self._changes)
        raised = (each.window for each in plan.lead if isinstance(each, RaiseCapacity))
        self._window = next(raised, None)

    @property
    def harm(self) -> Harm:
        return self._harm_of(self.best)

    def _harm_of(self, played: Replay) -> Harm:
        harm = played.harm(self._plan.table)
        # A function asks as fast as it can, so its throttling is no reason for more capacity.
        return harm._replace(throttled=0, lag_s=0) if self._scenario.functions else harm

    def _play(self, changes: Changes, stop: StopRule | None = None) -> Replay:
        return replay(changed(self._scenario, changes)[0], self._seed, stop=stop)

    def repair(self, kinds: Sequence[Kind]) -> None:
        """Goes on through rounds that do not help, since one limit can hide the next."""
        changes, played = self._changes, self.best
        for _ in range(_MOST_ROUNDS):
            if not any(self._harm_of(played)):
                return
            if self._plan.scheduled:
                self._window = self._window or trouble_window(played, self._plan.table)
            runs_away = played.runaways(self._plan.table)  # More of anything would feed it.
            allowed = [each for each in kinds if each is Kind.FUNCTIONS or not runs_away]
            more = (each for kind in allowed for each in repairs(played, kind, self._whole))
            after = _merged(changes, map(self._timed, more))
            if changed(self._scenario, after)[0] == changed(self._scenario, changes)[0]:
                return
            try:
                changes, played = after, self._play(after)
            except ThermodynamoError:  # It would grow too many partitions to be played.
                return
            if self._harm_of(played).is_less_than(self.harm):
                self._changes, self.best = changes, played

    def _timed(self, change: ScenarioChange) -> ScenarioChange:
        return replace(change, window=self._window) if isinstance(change, RaiseCapacity) else change

    def trim(self) -> None:
        """Drops each raise that does nothing, and lowers each that burst or scaling can spare."""
        aim, leads = self.harm, {_key(each) for each in self._plan.lead}
        raises = [each for each in self._changes if isinstance(each, RaiseCapacity)]
        for each in raises if self._plan.kinds else ():
            others = tuple(other for other in self._changes if other is not each)
            needed = _key(each) in leads or (each.sustained and not any(aim))
            if not needed and (played := self._no_worse(others, aim)):
                self._changes, self.best = others, played
                continue
            units = with_headroom(self._least_units(each, others, aim))
            lowered = _merged(others, [replace(each, units=units)])
            if units < each.units and (played := self._no_worse(lowered, aim, last=True)):
                self._changes, self.best = lowered, played

    def _least_units(self, change: RaiseCapacity, others: Changes, aim: Harm) -> float:
        resource = self._scenario.tables[change.table].resources[change.index]
        # Demand that goes on when the scenario ends must not be left to live on burst.
        low = max(1.0, 0 if any(aim) else change.sustained)
        if not self._scenario.actions:
            low = max(low, (resource.throughput.of(change.access).provisioned or 0) / HEADROOM)
        high = change.units / HEADROOM
        units = high / _NEAR  # Most often nothing can be spared, which this shows at once.
        while high > low * _NEAR:
            if self._no_worse(_merged(others, [replace(change, units=round(units))]), aim):
                high = units
            else:
                low = units * 1.001
            units = sqrt(low * high)
        return high

    def _no_worse(self, changes: Changes, aim: Harm, *, last: bool = False) -> Replay | None:
        """The replay with these changes, unless it is worse than `aim` or trimming is over."""
        most = _MOST_TRIMS // 2 if aim.lost else _MOST_TRIMS  # Those can't be stopped early.
        if not last and (self._trims >= most or self._trimming_steps >= _TRIMMING_STEPS):
            return None
        stop = None
        if not (aim.lost or aim.throttled):
            stop = on_first("failing" if self._scenario.functions else "throttling")
        self._trims += 1
        with suppress(ThermodynamoError):
            played = self._play(changes, stop)
            self._trimming_steps += played.steps
            is_whole = played.outcome.played_us == self._scenario.duration_us
            if is_whole and not aim.is_less_than(self._harm_of(played)):
                return played
        return None

    def effective(self) -> Changes:
        """The best changes, without any that the others have made needless."""
        scenario, kept = self._scenario, []
        for each in self._changes:
            before, scenario = scenario, each.apply(scenario)
            if scenario != before:
                kept.append(each)
        return tuple(kept)


def _key(change: ScenarioChange) -> tuple[object, ...]:
    """Changes with the same key set the same thing."""
    access = None if isinstance(change, PreWarm) else getattr(change, "access", None)
    source = getattr(change, "source", None) or getattr(change, "function", None)
    return type(change), change.index, access, source


def _merged(changes: Changes, more: Iterable[ScenarioChange]) -> Changes:
    """One change for each thing that is set, in the order in which they must be made."""
    by_key = {_key(each): each for each in changes}
    for change in more:
        match by_key.get(_key(change)), change:
            case ConfigureFunction() as earlier, ConfigureFunction():
                change = replace(change, settings=earlier.settings | change.settings)
            case PreWarm() as earlier, PreWarm() if earlier.partitions > change.partitions:
                continue
            case RaiseCapacity() as earlier, RaiseCapacity() if earlier.units > change.units:
                continue
        by_key[_key(change)] = change
    order: dict[type, int] = {SwitchToOnDemand: -1, PreWarm: 1}
    return tuple(sorted(by_key.values(), key=lambda each: order.get(type(each), 0)))
