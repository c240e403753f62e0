"""Adds up what a run would cost on AWS."""

from thermodynamo.capacity.access import ACCESSES, READ
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_GB = 1024**3
HOURS_IN_MONTH = 730
_ROW_OVERHEAD_BYTES = 100  # Documented, for each item and each index entry.


class Bill:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._prices = scenario.prices
        self._by_time = {"provisioned": 0.0, "storage": 0.0}
        self._restores = 0.0
        self._deleted = 0.0  # On-demand requests to indexes that are gone.

    def add_time(self, duration_us: int) -> None:
        """Call it before playing a time in which no table's capacity will change."""
        prices, hours, stored_gb = self._prices, duration_us / SECOND_US / 3600, 0.0
        for name in self._scenario.tables:
            stored_gb += self._size_gb(name)
            for resource in self._world.model(name).resources():
                read, write = (resource.throughput.of(a).provisioned or 0 for a in ACCESSES)
                hourly = read * prices.read_unit_hour + write * prices.write_unit_hour
                self._by_time["provisioned"] += hourly * hours
        paid_gb = max(0.0, stored_gb - prices.storage_free_gb)
        self._by_time["storage"] += paid_gb * prices.storage_gb_month * hours / HOURS_IN_MONTH

    def add_restore(self, table: str) -> None:
        self._restores += self._size_gb(table) * self._prices.restore_gb

    def keep_index(self, table: str, index: str) -> None:
        """Call it before the index is deleted."""
        self._deleted += self._requests(table, index)

    def _size_gb(self, table: str) -> float:
        resources = self._world.model(table).resources()
        return sum(each.size_bytes + each.items * _ROW_OVERHEAD_BYTES for each in resources) / _GB

    def _requests(self, table: str, index: str | None) -> float:
        resource, prices = self._world.model(table).governors[index].resource, self._prices
        if not resource.throughput.on_demand:
            return 0.0
        return sum(
            lane.consumed
            * (
                prices.on_demand_million_reads
                if access == READ
                else prices.on_demand_million_writes
            )
            / 1e6
            for access, lane in resource.lanes.items()
        )

    def parts(self) -> dict[str, dict[str, float]]:
        world, prices, functions = self._world, self._prices, self._scenario.functions
        requests = sum(
            self._requests(table, index)
            for table in self._scenario.tables
            for index in world.model(table).governors
        )
        invocations = sum(world.tallies[name].invocations for name in functions)
        gb_seconds = sum(
            world.tallies[n].busy_seconds * f.memory_bytes / _GB for n, f in functions.items()
        )
        return {
            "dynamodb": {
                **self._by_time,
                "on_demand": requests + self._deleted,
                "restore": self._restores,
            },
            "lambda": {
                "requests": invocations * prices.lambda_million_requests / 1e6,
                "duration": gb_seconds * prices.lambda_gb_second,
            },
        }

    def totals(self) -> dict[str, float]:
        by_service = {service: sum(parts.values()) for service, parts in self.parts().items()}
        return {"total": sum(by_service.values()), **by_service}
