"""Turns the changes that a search found into a patch, and plays the file with that patch."""

from collections import Counter
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.patches import ScenarioFile, scenario_patch
from thermodynamo.findings.problems import FunctionProblem, Problem
from thermodynamo.fixes.change import Changes, changed
from thermodynamo.fixes.search.mending import Plan, mend
from thermodynamo.fixes.search.provisioning import PreWarm, RaiseCapacity
from thermodynamo.fixes.search.replay import Harm, Replay, replay
from thermodynamo.forecast.workload.key_values import with_hashing
from thermodynamo.forecast.workload.scenario import READS, Scenario
from thermodynamo.quantities.durations import SECOND_US

_Lane = tuple[str, str | None, Access]  # A table, perhaps an index, and its reads or writes.


class Tried(Struct, frozen=True):
    """Some changes, and what `simulate` gives for the file with their patch."""

    changes: Changes
    patch: dict[str, Any]
    totals: dict[str, float]
    harms: dict[str, Harm]  # By table.
    trouble_s: dict[str, int]  # By table: from its first throttling or backlog to its last.
    taken: dict[_Lane, float]  # Items a second: its peak, times the share that was not lost.
    table_usd: float = 0  # What its own table costs alone, for comparing the fixes for that table.

    def figures(
        self, action: str, problem: Problem | FunctionProblem, scenario: Scenario
    ) -> dict[str, Any]:
        """The settings for a finding's own function, table or index, and the rate they give."""
        figures: dict[str, Any] = {}
        if isinstance(problem, FunctionProblem):
            for change in self.changes:
                if getattr(change, "function", None) == problem.function.name:
                    figures |= change.members()
            return figures
        for change in self.changes:
            lane = (change.index, getattr(change, "access", problem.access))
            if lane == (problem.index, problem.access):
                figures |= change.members()
                if action == "pre-warm" and isinstance(change, PreWarm):
                    figures.setdefault(*change.warm(scenario))
            elif problem.index and lane == (None, READ) and isinstance(change, RaiseCapacity):
                figures["table_read"] = change.units
        per_second = self.taken.get((problem.table, problem.index, problem.access), 0)
        return figures | {"seconds": self.trouble_s[problem.table], "per_second": per_second}


class Trier(NamedTuple):
    """Tries plans on one scenario file. It pickles, so that a worker process can have it."""

    file: ScenarioFile
    scenario: Scenario
    seed: int
    exact: bool

    def plan(self, plan: Plan) -> Tried | None:
        """Runs a plan's search, and plays the file with what it found.

        Returns None if it finds nothing to change, or if the patched file would be refused.
        """
        try:
            changes, alone = mend(self.scenario, plan, self.seed)
            if plan.is_part and changes:
                tried: Tried | None = _tried(changes, self.patched(changes)[0], alone)
            else:
                tried = self.changes(changes, alone)
        except ThermodynamoError:
            return None
        return tried and replace(tried, table_usd=alone.outcome.cost_usd["total"])

    def patched(self, changes: Changes) -> tuple[dict[str, Any], Scenario]:
        after = changed(self.scenario, changes)[0]
        patch = scenario_patch(self.scenario, after, self.file.document)
        return patch, self.file.read(patch)

    def changes(self, changes: Changes, played: Replay | None = None) -> Tried | None:
        """Plays the file with these changes. Returns None if they change nothing.

        `played` is reused if it is a replay as flows of the very same scenario.
        """
        patch, scenario = self.patched(changes)
        if not patch:
            return None
        if self.exact or played is None or played.scenario != with_hashing(scenario, self.seed):
            played = replay(scenario, self.seed, exact=self.exact)
        return _tried(changes, patch, played)


def _tried(changes: Changes, patch: dict[str, Any], played: Replay) -> Tried:
    harms = {name: played.harm(name) for name in played.scenario.tables}
    trouble_s = {name: _trouble_s(played, name) for name in played.scenario.tables}
    return Tried(changes, patch, played.totals(), harms, trouble_s, _taken(played))


def _trouble_s(played: Replay, table: str) -> int:
    outcome, kinds = played.outcome, ("throttling", "behind")
    episodes = [each for each in outcome.episodes if each.table == table and each.kind in kinds]
    end_us = max((each.end_us or outcome.played_us for each in episodes), default=0)
    return -((episodes[0].start_us - end_us) // SECOND_US) if episodes else 0


def _taken(played: Replay) -> dict[_Lane, float]:
    failed: Counter[tuple[str, Access]] = Counter()
    offered = failed.copy()
    for name, source in played.scenario.sources.items():
        access: Access = READ if source.operation in READS else WRITE
        key, tally = (source.table, access), played.outcome.tallies[name]
        failed[key] += round(tally.failed)
        offered[key] += round(tally.offered)
    return {
        (table, seen.index, access): round(
            load.peak.units_per_s
            / load.peak.units_each
            * (1 - failed[table, access] / (offered[table, access] or 1)),
            3,
        )
        for table, evidence in played.outcome.evidence.items()
        for seen in evidence
        for access, load in seen.loads.items()
    }
