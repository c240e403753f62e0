"""Adds up what a run would cost on AWS."""

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.prices import ROW_OVERHEAD_BYTES
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US


class Bill:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._prices = scenario.prices
        self._by_time = {"provisioned": 0.0, "storage": 0.0}
        self._restores = 0.0
        self._bytes_before = 0
        # On-demand requests to indexes that are gone, less those from before the forecast began.
        self._deleted = -self._all_requests()

    def begin_step(self, duration_us: int) -> None:
        """Call it before playing a step, as capacity may change at its end."""
        prices, seconds, tables = self._prices, duration_us / SECOND_US, self._scenario.tables
        self._by_time["provisioned"] += sum(
            prices.provisioned_usd(access, each.throughput.of(access).provisioned or 0, seconds)
            for name in tables
            for each in self._world.model(name).resources()
            for access in ACCESSES
        )
        self._bytes_before = sum(map(self._bytes, tables))

    def end_step(self, duration_us: int) -> None:
        mean_bytes = (self._bytes_before + sum(map(self._bytes, self._scenario.tables))) / 2
        self._by_time["storage"] += self._prices.storage_usd(mean_bytes, duration_us / SECOND_US)

    def add_restore(self, table: str) -> None:
        self._restores += self._prices.restore_usd(self._bytes(table))

    def keep_index(self, table: str, index: str) -> None:
        """Call it before the index is deleted."""
        self._deleted += self._requests(table, index)

    def _bytes(self, table: str) -> int:
        resources = self._world.model(table).resources()
        return sum(each.size_bytes + each.items * ROW_OVERHEAD_BYTES for each in resources)

    def _requests(self, table: str, index: str | None) -> float:
        resource, prices = self._world.model(table).governors[index].resource, self._prices
        if not resource.throughput.on_demand:
            return 0.0
        return sum(prices.on_demand_usd(a, lane.consumed) for a, lane in resource.lanes.items())

    def _all_requests(self) -> float:
        tables, model = self._scenario.tables, self._world.model
        return sum(self._requests(t, index) for t in tables for index in model(t).governors)

    def parts(self) -> dict[str, dict[str, float]]:
        world, prices, functions = self._world, self._prices, self._scenario.functions
        invocations = sum(world.tallies[name].invocations for name in functions)
        duration = sum(
            prices.duration_usd(world.tallies[name].busy_seconds, each.memory_bytes)
            for name, each in functions.items()
        )
        return {
            "dynamodb": {
                **self._by_time,
                "on_demand": self._all_requests() + self._deleted,
                "restore": self._restores,
            },
            "lambda": {"requests": prices.invocations_usd(invocations), "duration": duration},
        }

    def totals(self) -> dict[str, float]:
        by_service = {service: sum(parts.values()) for service, parts in self.parts().items()}
        return {"total": sum(by_service.values()), **by_service}
