"""The spans of time in which something was throttled, behind or failing."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from thermodynamo.capacity.reasons import Reason
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import MINUTE_US

EpisodeKind = Literal["throttling", "behind", "failing", "running", "saturated", "dropping"]
_Subject = tuple[EpisodeKind, str, str | None, Reason | None, str | None]

_LONGEST_LULL_US = MINUTE_US  # A shorter pause does not end an episode.


class Episode(Struct):
    """A period in which something was throttled, behind or failing.

    A pause of under a minute does not end it. Times are microseconds from the scenario's start.

    - `throttling` with a `reason`: a limit of the table, or of `index`, throttled requests.
    - `behind`: `index` had a backlog.
    - `throttling` with a `source`: that traffic's or function's attempts were throttled.
    - `failing`: traffic gave up on items, or a function's invocations failed.
    - `running`, `saturated`, `dropping`: a function ran, had no concurrency left, or lost events.
    """

    kind: EpisodeKind
    table: str
    index: str | None
    reason: Reason | None
    source: str | None
    start_us: int
    end_us: int | None = None  # None while it goes on.
    # For `behind`: the greatest age of the backlog's oldest entry, and when that was.
    worst_lag_us: int = 0
    worst_at_us: int = 0


# Given the time played and the episodes so far, whether a forecast may end there.
StopRule = Callable[[int, list[Episode]], bool]


def calm_for(calm_us: int) -> StopRule:
    """Stops a forecast once it has had episodes, and all have been over for `calm_us`."""
    return lambda elapsed_us, episodes: (
        bool(episodes)
        and all(e.end_us is not None and e.end_us + calm_us <= elapsed_us for e in episodes)
    )


def on_first(kind: EpisodeKind) -> StopRule:
    """Stops as soon as an episode of this kind has begun."""
    return lambda _elapsed_us, episodes: any(each.kind == kind for each in episodes)


class EpisodeLog:
    """Finds the episodes from what each step of a forecast has added to the totals."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self.episodes: list[Episode] = []  # In the order that they began.
        self._scenario = scenario
        self._world = world
        self._latest: dict[_Subject, Episode] = {}
        self._open: set[_Subject] = set()
        self._totals = dict(self._read_totals())
        self._behind = self._read_behind()

    def add_step(self, from_us: int, to_us: int) -> None:
        totals, behind = dict(self._read_totals()), self._read_behind()
        on = [each for each, total in totals.items() if total > self._totals.get(each, 0)]
        on += self._behind + behind  # A backlog that empties ends its step.
        self._totals, self._behind = totals, behind
        for subject in self._open.difference(on):
            self._latest[subject].end_us = from_us
        for subject in on:
            last = self._latest.get(subject)
            if last and (last.end_us is None or from_us - last.end_us < _LONGEST_LULL_US):
                last.end_us = None
            else:
                self._latest[subject] = Episode(*subject, from_us)
                self.episodes.append(self._latest[subject])
        self._open = {each for each in on if each[0] != "behind" or each in behind}
        for subject in set(on) - self._open:
            self._latest[subject].end_us = to_us
        for subject in behind:
            episode = self._latest[subject]
            backlog = self._world.model(episode.table).backlogs[episode.index or ""]
            if (lag_us := backlog.lag_us(self._scenario.start_us + to_us)) > episode.worst_lag_us:
                episode.worst_lag_us, episode.worst_at_us = lag_us, to_us

    def _read_behind(self) -> list[_Subject]:
        return [
            ("behind", table, index, None, None)
            for table in self._scenario.tables
            for index, backlog in self._world.model(table).backlogs.items()
            if backlog.entries
        ]

    def _read_totals(self) -> Iterator[tuple[_Subject, float]]:
        scenario, tallies = self._scenario, self._world.tallies
        for table in scenario.tables:
            for index, governor in self._world.model(table).governors.items():
                for reason, count in governor.resource.throttles.items():
                    if reason.of_index == (index is not None):  # Not those of a deleted index.
                        yield ("throttling", table, index, reason, None), count
        for name, source in scenario.sources.items():
            tally = tallies[name]
            if not (tally.throttled or tally.failed or name in scenario.functions):
                continue
            totals: dict[EpisodeKind, float] = {
                "throttling": round(tally.throttled),
                "failing": round(tally.failed + tally.errors),
                "running": tally.invocations + tally.busy_seconds,
                "saturated": round(tally.deferred),
                "dropping": round(tally.dropped),
            }
            for kind, total in totals.items():
                if total:
                    yield (kind, source.table, None, None, name), total
