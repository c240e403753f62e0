"""What happened in a run, in order: the model's events, and those of the sources and actions."""

from collections.abc import Callable

from msgspec import Struct

from thermodynamo.capacity.events import Event
from thermodynamo.forecast.outcome.episodes import Episode
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_MOST_OF_A_KIND = 500
_OF_TRAFFIC = {
    "throttling": "Its requests are throttled.",
    "failing": "It gives up on some of its items.",
}
_OF_FUNCTIONS = {
    "running": "Lambda is running it.",
    "failing": "Invocations fail or time out.",
    "saturated": "All of its concurrency, {function.concurrency:,}, is in use, and events wait.",
}


class ScenarioEvent(Struct, frozen=True, omit_defaults=True):
    """One entry of a result's `events`."""

    seconds: float
    kind: str
    subject: str  # The path of a table, an index or a source.
    cause: str
    skipped: int = 0  # Events of its kind and subject before it that are not listed.


class EventLog:
    """Collects a forecast's events, and keeps only so many of one kind and subject."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._events: list[ScenarioEvent] = []
        self._counts: dict[tuple[str, str], int] = {}
        self._latest: dict[
            tuple[str, str], ScenarioEvent
        ] = {}  # Of those past the most that are kept.
        for table in scenario.tables:
            self.listen(table)

    def listen(self, table: str) -> None:
        """Begins to collect a table's events. Call it again if the table is replaced."""
        self._world.model(table).outbox.take()

    def add(self, time_us: int, kind: str, subject: str, cause: str) -> None:
        count = self._counts[kind, subject] = self._counts.get((kind, subject), 0) + 1
        skipped = max(0, count - _MOST_OF_A_KIND - 1)
        event = ScenarioEvent(
            (time_us - self._scenario.start_us) / SECOND_US, kind, subject, cause, skipped
        )
        if count <= _MOST_OF_A_KIND:
            self._events.append(event)
        else:
            self._latest[kind, subject] = event

    def gather(self, on_event: Callable[[str, Event], None]) -> None:
        """Collects the events that the tables' models have had since the last call, and passes each
        to `on_event`.
        """
        for table in self._scenario.tables:
            for event in self._world.model(table).outbox.take():
                self.add(event.time_us, event.kind, resource_path(table, event.index), event.cause)
                on_event(table, event)

    def add_episodes(self, episodes: list[Episode]) -> None:
        """Lists the start and the end of each source's episodes."""
        scenario = self._scenario
        for each in episodes:
            function = scenario.functions.get(each.source or "")
            cause = (_OF_FUNCTIONS if function else _OF_TRAFFIC).get(each.kind)
            if each.source is None or cause is None:
                continue
            path = f"{'functions' if function else 'traffic'}/{each.source}"
            cause = cause.format(function=function)
            self.add(scenario.start_us + each.start_us, f"{each.kind}-on", path, cause)
            if each.end_us is not None:
                cause = (
                    f"It is no longer {'throttled' if each.kind == 'throttling' else each.kind}."
                )
                self.add(scenario.start_us + each.end_us, f"{each.kind}-off", path, cause)

    def add_milestones(self) -> None:
        """Lists the end of each load that has finished, and each consumer's first lost record."""
        for name, reader in self._world.readers.items():
            if reader.lost >= 1 and (loss_s := reader.first_loss_s()):
                at_us = self._scenario.start_us + loss_s * SECOND_US
                cause = "Records leave the stream after 24 hours, before it has read them."
                self.add(at_us, "records-lost", f"consumers/{name}", cause)
        for name, load in self._scenario.traffic.items():
            if finished_us := round(self._world.tallies[name].finished_us):
                cause = f"It is through all of its {load.total_items:,} items."
                self.add(
                    self._scenario.start_us + finished_us, "finished", f"traffic/{name}", cause
                )

    def in_order(self) -> list[ScenarioEvent]:
        return sorted([*self._events, *self._latest.values()], key=lambda each: each.seconds)
