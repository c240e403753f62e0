"""What happened in a run, in order: the model's events, and those of the sources and actions."""

from collections.abc import Callable

from msgspec import Struct

from thermodynamo.capacity.events import Event
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_MOST_OF_A_KIND = 500
_CALM_SAMPLES = 3  # A state is over once this many samples in a row have not shown it.


class Happening(Struct, frozen=True, omit_defaults=True):
    seconds: float
    kind: str
    subject: str  # The path of a table, an index or a source.
    cause: str
    skipped: int = 0  # Events of its kind and subject before it that are not listed.


class Story:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._happenings: list[Happening] = []
        self._counts: dict[tuple[str, str], int] = {}
        self._latest: dict[tuple[str, str], Happening] = {}  # Of those past the most that are kept.
        self._before: dict[tuple[str, str], float] = {}
        # Each state that is on: when it was last seen, and for how many samples it has not been.
        self._on: dict[tuple[str, str], tuple[int, int]] = {}
        self._sampled_us = self._scenario.start_us
        for table in scenario.tables:
            self.listen(table)

    def listen(self, table: str) -> None:
        """Call it again if the table is replaced."""
        self._world.model(table).outbox.take()

    def add(self, time_us: int, kind: str, subject: str, cause: str) -> None:
        count = self._counts[kind, subject] = self._counts.get((kind, subject), 0) + 1
        skipped = max(0, count - _MOST_OF_A_KIND - 1)
        happening = Happening(
            (time_us - self._scenario.start_us) / SECOND_US, kind, subject, cause, skipped
        )
        if count <= _MOST_OF_A_KIND:
            self._happenings.append(happening)
        else:
            self._latest[kind, subject] = happening

    def gather(self, on_event: Callable[[str, Event], None]) -> None:
        """Takes the models' new events."""
        for table in self._scenario.tables:
            for event in self._world.model(table).outbox.take():
                path = f"tables/{table}" + (f"/indexes/{event.index}" if event.index else "")
                self.add(event.time_us, event.kind, path, event.cause)
                on_event(table, event)

    def sample(self, now_us: int) -> None:
        tallies = self._world.tallies
        for name in self._scenario.traffic:
            tally, path = tallies[name], f"traffic/{name}"
            self._follow(path, "throttling", tally.throttled, "Its requests are refused.", now_us)
            self._follow(path, "failing", tally.failed, "It gives up on some of its items.", now_us)
        for name, function in self._scenario.functions.items():
            tally, path = tallies[name], f"functions/{name}"
            self._follow(
                path,
                "running",
                tally.invocations + tally.busy_seconds,
                "Lambda is running it.",
                now_us,
            )
            self._follow(path, "failing", tally.errors, "Invocations fail or time out.", now_us)
            full = f"All of its concurrency, {function.concurrency:,}, is in use, and events wait."
            self._follow(path, "saturated", tally.deferred, full, now_us)
        self._sampled_us = now_us

    def _follow(self, subject: str, state: str, total: float, cause: str, now_us: int) -> None:
        """A state is on while a total is growing."""
        key = (subject, state)
        growing, self._before[key] = round(total) > self._before.get(key, 0), round(total)
        if growing:
            if key not in self._on:
                self.add(self._sampled_us, f"{state}-on", subject, cause)
            self._on[key] = (now_us, 0)
        elif key in self._on:
            last_us, calm = self._on.pop(key)
            if calm + 1 < _CALM_SAMPLES:
                self._on[key] = (last_us, calm + 1)
            else:
                self.add(last_us, f"{state}-off", subject, f"It is no longer {state}.")

    def happenings(self) -> list[Happening]:
        return sorted([*self._happenings, *self._latest.values()], key=lambda each: each.seconds)
