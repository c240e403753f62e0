"""Plays a configuration whole, as `simulate` would, at the planned traffic or a multiple of it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.reasons import Cause
from thermodynamo.certainty.guesses import End
from thermodynamo.certainty.hashings import Salts, extreme_hashings, salted
from thermodynamo.certainty.subjects import close_calls, subjects_of
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.findings.finding import Finding
from thermodynamo.findings.problems import IndexBacklog
from thermodynamo.fixes.advice import simulated_findings
from thermodynamo.fixes.search.replay import Replay
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.json_types import Json
from thermodynamo.plan.choices import Choice, Lane, capacity_patch, configured
from thermodynamo.plan.demand import scaled
from thermodynamo.plan.reserving import Reservation, reservations
from thermodynamo.plan.spikes import Spike

_POINTS_A_STEP = 20  # About this many of a rate's points take as long to pass as one step.


class Played(Struct, frozen=True, kw_only=True):
    """What one forecast of a configuration came to."""

    patch: Json
    tables: dict[str, TableDescription]
    outcome: dict[str, float]  # As a fix's.
    lost: int  # The items that traffic gave up on, functions left unwritten, or spikes throttled.
    behind: bool  # Whether an index fell far enough behind for a finding.
    monthly_usd: float
    once_usd: float  # For pre-warming.
    reserved: list[Reservation]
    findings: list[Finding]
    # The limits that failed requests or held an index back, but for those that one key met.
    shortages: set[tuple[str, Lane, Cause]]
    steps: int  # A measure of the work that it took, which is the same on any machine.
    subjects: frozenset[str]  # What it had in it, for the guesses that may matter.
    close_calls: frozenset[End]
    hashings: dict[str, Salts]  # The best and the worst for its keys.


class Goal(NamedTuple):
    max_failed: float = 0  # Items.
    headroom: float = 0.2

    def is_met_by(self, played: Played | str) -> bool:
        return isinstance(played, Played) and played.lost <= self.max_failed and not played.behind


class Player(NamedTuple):
    """It pickles, so that a worker process can have it."""

    scenario: Scenario
    file: ScenarioFile  # That the scenario was read from.
    scale: float
    spikes: tuple[Spike, ...] = ()  # Real throttling that the scenario's rates do not show.
    # Another model to play on, which no patch shows.
    settings: tuple[tuple[str, str], ...] = ()
    salts: tuple[tuple[tuple[str, str], int], ...] = ()

    def play(self, choices: dict[str, Choice] | None, times: float = 1) -> Played | str:
        """Plays some choices, or today's configuration. Returns why not, if that is refused."""
        try:
            return self._play(choices, times)
        except ThermodynamoError as error:
            return str(error)

    def _play(self, choices: dict[str, Choice] | None, times: float) -> Played:
        after = scaled(self.scenario, self.scale)
        after = after if choices is None else configured(after, choices)
        patch = capacity_patch(self.scenario, after, self.file.document)
        if patch or self.settings:
            after = self.file.with_settings(dict(self.settings)).read(patch)
        is_plain = times == 1 and not (self.settings or self.salts)
        reserves = is_plain and not all(each.on_demand for each in after.tables.values())
        played = salted(scaled(after, times), dict(self.salts))
        outcome = forecast(played, timeline=reserves, peaks=times == 1)
        replay = Replay(outcome)
        points = sum(len(each.rate.points) for each in after.traffic.values())
        unmet = [
            each
            for each in self.spikes
            if each.supply(after.tables[each.table], after.settings)
            < each.needs(self.scale * times)
        ]
        return Played(
            patch=patch,
            tables=after.tables,
            outcome=replay.totals(),
            lost=sum(replay.harm(name).lost for name in after.tables)
            + sum(each.throttled for each in unmet),
            behind=any(isinstance(each, IndexBacklog) for each in replay.problems),
            monthly_usd=outcome.costs.month_usd,
            once_usd=round(outcome.cost_parts_usd["dynamodb"].get("prewarming", 0), 2),
            reserved=reservations(outcome) if reserves else [],
            findings=[finding for _, finding in simulated_findings(replay)]
            + [each.finding for each in unmet],
            shortages=_shortages(replay) | {(e.table, e.lane, e.cause) for e in unmet if e.cause},
            steps=outcome.steps + points // _POINTS_A_STEP,
            subjects=subjects_of(outcome),
            close_calls=close_calls(outcome),
            hashings=extreme_hashings(outcome) if is_plain else {},
        )


def _shortages(replay: Replay) -> set[tuple[str, Lane, Cause]]:
    behind = {
        (each.table, each.index) for each in replay.problems if isinstance(each, IndexBacklog)
    }
    found, quota = set(), replay.scenario.settings.quota_table_units
    for table, evidence in replay.outcome.evidence.items():
        for seen in evidence:
            for access, load in seen.loads.items():
                causes = set(load.failing)
                if access == WRITE and (table, seen.index) in behind and not causes:
                    lacked_units = load.shortage and not load.peak.supply.on_demand
                    causes = {Cause.PROVISIONED if lacked_units else Cause.KEY_RANGE}
                if Cause.PROVISIONED in causes and load.peak.supply.capacity >= quota:
                    causes = causes - {Cause.PROVISIONED} | {Cause.ACCOUNT}
                if load.hottest:  # More partitions don't help one key.
                    causes.discard(Cause.KEY_RANGE)
                found |= {(table, (seen.index, access), cause) for cause in causes}
    return found


class Option(Struct):
    choices: dict[str, Choice] | None  # None is today's configuration.
    played: Played
    stressed: Played | str  # With the headroom's traffic as well, or why that can't be played.
    headroom: float | None = None  # The most that it was seen to bear. None if there is none.
    too_much: float | None = None  # The least that it was seen not to.

    def is_safe(self, goal: Goal) -> bool:
        """Whether it meets the goal, at the planned traffic and with the headroom."""
        return goal.is_met_by(self.played) and goal.is_met_by(self.stressed)

    def as_json(self) -> dict[str, Any]:
        played = self.played
        return {
            "patch": played.patch,
            "outcome": played.outcome,
            "lost": played.lost,
            "monthly_cost_usd": played.monthly_usd,
            "one_time_cost_usd": played.once_usd,
            "headroom": self.headroom,
            "headroom_below": self.too_much,
            "reserved": to_builtins(played.reserved),
        }


def plays(player: Player, goal: Goal, choices: dict[str, Choice] | None) -> list[Callable[[], Any]]:
    """The forecasts of a configuration: at the planned traffic, and with any headroom."""
    return [partial(player.play, choices, times) for times in dict.fromkeys([1, 1 + goal.headroom])]
