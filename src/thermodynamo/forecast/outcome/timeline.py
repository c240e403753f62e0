"""Samples a run at even intervals."""

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.forecast.outcome.paths import series_paths
from thermodynamo.forecast.outcome.series import Numbers
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_MOST_SAMPLES = 2000
_INTERVALS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)
_HEAT_ROWS = 64


def sample_times_us(duration_us: int) -> list[int]:
    interval_us = SECOND_US * next(
        each for each in _INTERVALS_S if duration_us <= each * SECOND_US * (_MOST_SAMPLES - 1)
    )
    return [*range(0, duration_us, interval_us), duration_us]


class Timeline:
    def __init__(self, scenario: Scenario, world: World) -> None:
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

    def add(self, elapsed_us: int, numbers: Numbers) -> None:
        seconds = elapsed_us / SECOND_US
        interval_s = seconds - self.seconds[-1] if self.seconds else 1
        self.seconds.append(int(seconds) if seconds.is_integer() else seconds)
        for path, values in self.series.items():
            values.append(numbers.get(path, 0))
        resources = {
            f"tables/{table}" + (f"/indexes/{name}" if name else ""): each
            for table in self._scenario.tables
            for name, each in self._world.model(table).governors.items()
        }
        for path, rows in self.heat.items():
            rows.append(self._heat(resources[path], interval_s) if path in resources else [])

    def _heat(self, governor: Governor, interval_s: float) -> list[float]:
        resource, owed = governor.resource, governor.backlog.units_in if governor.backlog else {}
        read_cap, write_cap = (resource.partition_cap(a) * interval_s for a in (READ, WRITE))
        steps = []
        for partition in resource.partitions:
            read = partition.lanes[READ].consumed
            written = partition.lanes[WRITE].consumed - owed.get(partition, 0)
            before = self._done.get(partition, (0.0, 0.0))
            self._done[partition] = (read, written)
            steps.append((read - before[0], written - before[1]))
        # A split moves part of a queue, which looks like one partition's work, but not in the sum.
        most = sum(written for _, written in steps)
        heats = [min(1.0, max(r / read_cap, min(w, most) / write_cap)) for r, w in steps]
        group = -(-len(heats) // _HEAT_ROWS)
        return [round(max(heats[n : n + group]), 3) for n in range(0, len(heats), group)]

    def kept_series(self) -> dict[str, list[float]]:
        """All but the throttling reasons that were never met."""
        return {
            p: values
            for p, values in self.series.items()
            if "/throttles/" not in p or values[-1] or any(values)
        }
