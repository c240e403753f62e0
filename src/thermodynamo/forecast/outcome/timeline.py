"""Samples a forecast at even intervals, for charts. It only watches, and ends no step.

A sample within a step lies on a straight line between the step's two ends, except that requests
and consumed units follow any changes of rate that the step covered.
"""

from collections import deque

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.paths import resource_path, series_paths
from thermodynamo.forecast.outcome.peaks import Asked
from thermodynamo.forecast.outcome.series import DrainTimes, Numbers, read_numbers
from thermodynamo.forecast.outcome.swings import done_by, together, unmet
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_MOST_SAMPLES = 2000
_ALL_SAMPLES = 40_000  # Of all tables together.
_INTERVALS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400)
_HEAT_ROWS = 64
# These change only where a step ends.
_IN_JUMPS = ("/capacity", "/partitions", "/backfilling", "/blocking_writes", "/drain_per_second")


def sample_times_us(scenario: Scenario) -> list[int]:
    duration_us, most = (
        scenario.duration_us,
        min(_MOST_SAMPLES, _ALL_SAMPLES // len(scenario.tables)),
    )
    interval_us = SECOND_US * next(
        each for each in _INTERVALS_S if duration_us <= each * SECOND_US * (most - 1)
    )
    return [*range(0, duration_us, interval_us), duration_us]


class TimelineSampler:
    def __init__(self, scenario: Scenario, world: World, bill: Bill, times_us: list[int]) -> None:
        self._bill = bill
        self._drain_times = DrainTimes()
        self._scenario = scenario
        self._world = world
        self.seconds: list[float] = []
        self.series: dict[str, list[float]] = {path: [] for path in series_paths(scenario)}
        self.heat: dict[str, list[list[float]]] = {
            path.removesuffix("/partitions"): []
            for path in self.series
            if path.endswith("/partitions")
        }
        self._done: dict[Partition, tuple[float, float]] = {}  # Units read and written.

        self._times_us = deque(times_us)  # Those still to be taken.
        self._read_us = -SECOND_US
        self._rows: dict[str, list[float]] = {}  # The heat between the last two readings.
        self._before: Numbers | None = None

    def sample_if_due(self, now_us: int) -> None:
        self._before = None
        if self._times_us and self._times_us[0] == now_us:
            self._before = self._read(now_us)
            self._add_times([self._times_us.popleft()])
            for path, values in self.series.items():
                values.append(self._before.get(path, 0))

    def begin_step(self, from_us: int, to_us: int) -> None:
        if self._before is None and self._times_us[0] < to_us:
            self._before = self._read(from_us)

    def end_step(self, from_us: int, to_us: int, asked: Asked) -> None:
        """`asked` may be an earlier step's: it gives only the units of each request."""
        within_us = []
        while self._times_us and self._times_us[0] < to_us:
            within_us.append(self._times_us.popleft())
        if within_us and self._before:
            parts = [(each - from_us) / (to_us - from_us) for each in within_us]
            first, last = self._before, self._read(to_us)
            self._add(within_us, first, last, parts, self._curves(within_us, first, last, asked))

    def _curves(
        self, times_us: list[int], first: Numbers, last: Numbers, asked: Asked
    ) -> dict[str, list[float]]:
        """For the totals that did not grow evenly, the share of their growth by each time."""
        swings, times_s = self._world.swings, [each / SECOND_US for each in times_us]
        curves, accepted = {}, {}
        for name, swing in swings.items():
            path = f"traffic/{name}"
            offered, accepted[name] = (
                last.get(f"{path}/{each}", 0) - first.get(f"{path}/{each}", 0)
                for each in ("offered", "accepted")
            )
            curves[f"{path}/offered"] = done_by(swing.seconds, swing.offered, times_s)
            curves[f"{path}/accepted"] = (
                curves[f"{path}/offered"]
                if swing.accepted == swing.offered
                else done_by(swing.seconds, swing.accepted, times_s)
            )
            if offered > accepted[name] + 1:
                lost = done_by(swing.seconds, unmet(swing, offered, accepted[name]), times_s)
                curves |= {f"{path}/{each}": lost for each in ("throttled", "failed", "timed_out")}
        for (table, index, access), loads in asked.items() if swings else ():
            costs = [(each.source.name, each.units_each) for each in loads]
            if weighted := [(accepted[n] * units, swings[n]) for n, units in costs if n in swings]:
                swing, path = together(weighted), f"{resource_path(table, index)}/{access}"
                curves[f"{path}/consumed"] = done_by(swing.seconds, swing.accepted, times_s)
        return curves

    def _add(
        self,
        times_us: list[int],
        first: Numbers,
        last: Numbers,
        parts: list[float],
        curves: dict[str, list[float]],
    ) -> None:
        """Adds samples that lie `parts` of the way from one reading to the next, or as far as
        `curves` says for a path."""
        self._add_times(times_us)
        for path, values in self.series.items():
            low, high = first.get(path, 0), last.get(path, 0)
            if low == high or path.endswith(_IN_JUMPS):
                values += [low] * len(parts)
            else:
                digits = None if isinstance(low, int) and isinstance(high, int) else 6
                values += [
                    round(low + (high - low) * part, digits) for part in curves.get(path, parts)
                ]

    def _add_times(self, times_us: list[int]) -> None:
        self.seconds += [t / SECOND_US if t % SECOND_US else t // SECOND_US for t in times_us]
        for path, rows in self.heat.items():
            rows += [self._rows.get(path, [])] * len(times_us)

    def _read(self, elapsed_us: int) -> Numbers:
        scenario, world = self._scenario, self._world
        if elapsed_us > self._read_us:
            seconds, self._read_us = (elapsed_us - self._read_us) / SECOND_US, elapsed_us
            self._rows = {
                resource_path(table, index): self._heat(governor, seconds)
                for table in scenario.tables
                for index, governor in world.model(table).governors.items()
            }
        return read_numbers(
            scenario, world, self._bill, self._drain_times, scenario.start_us + elapsed_us
        )

    def _heat(self, governor: Governor, interval_s: float) -> list[float]:
        resource, queued = governor.resource, governor.backlog.units_in if governor.backlog else {}
        read_cap, write_cap = (resource.partition_cap(a) * interval_s for a in (READ, WRITE))
        reads, writes = [], []
        for partition in resource.partitions:
            read = partition.lanes[READ].consumed
            written = partition.lanes[WRITE].consumed - queued.get(partition, 0)
            before = self._done.get(partition, (0.0, 0.0))
            self._done[partition] = (read, written)
            reads.append((read - before[0]) / read_cap)
            writes.append((written - before[1]) / write_cap)
        # A split moves part of a queue, which looks like one partition's work, but not in the sum.
        if (most := sum(writes)) < max(writes):
            writes = [min(each, most) for each in writes]
        heats = [r if r > w else w for r, w in zip(reads, writes, strict=True)]
        if (group := -(-len(heats) // _HEAT_ROWS)) > 1:
            heats = [max(heats[n : n + group]) for n in range(0, len(heats), group)]
        return [round(each * 1000) / 1000 if each < 1 else 1.0 for each in heats]

    def kept_series(self) -> dict[str, list[float]]:
        """All but the throttling reasons that were never met."""
        return {
            p: values
            for p, values in self.series.items()
            if "/throttles/" not in p or values[-1] or any(values)
        }
