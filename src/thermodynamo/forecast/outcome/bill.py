"""Adds up what a run would cost on AWS, for each table and index."""

from collections import defaultdict

from msgspec import Struct

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.prices import MONTH_S, Prices, billed_bytes, price_notes, priced_region
from thermodynamo.capacity.resource import Resource
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_ALWAYS_LISTED = ("provisioned", "storage", "on_demand", "restore")
_CHARGED_ONCE = ("restore", "prewarming")
_POLLS_PER_S = 1  # Assumed of a stream's reader, for each shard, as the Kinesis adapter's default.


class ResourceCost(Struct, frozen=True):
    """What a table itself, or one of its global indexes, costs in all its regions."""

    run_usd: float
    month_usd: float  # For 730 hours that are like the run, without what is charged only once.
    parts_usd: dict[str, float]  # What the run's cost is made of.


class Costs(Struct, frozen=True):
    by_resource: dict[str, ResourceCost]  # By path, such as tables/orders/indexes/by_day.
    month_usd: float  # Of all the tables and indexes.
    price_regions: dict[str, str]  # By table: the region whose prices were used.
    notes: list[str]  # The same, in words.


class _Meter:
    """The charges of a table itself, or of one of its global indexes."""

    def __init__(self, table: TableDescription, index: str | None, prices: Prices) -> None:
        self.table, self.prices = table, prices
        self.usd: dict[str, float] = defaultdict(float)
        self.is_index = index is not None
        # The model does not count local indexes' entries, so they stay as they start.
        local = [] if self.is_index else table.local_contents.values()
        self._local = (sum(items for items, _ in local), sum(size for _, size in local))
        self._backup_bytes = table.contents()[1] + self._local[1]

    def begin_step(self, resource: Resource) -> None:
        self._resource, self._throughput = resource, resource.throughput
        self._consumed = (resource.lanes[READ].consumed, resource.lanes[WRITE].consumed)
        self._held, self._shards = (resource.items, resource.size_bytes), len(resource.partitions)

    def measure(self) -> float:
        """Returns the mean bytes that are billed as storage in the step that has been played."""
        items = (self._held[0] + self._resource.items) / 2 + self._local[0]
        self._size_bytes = (self._held[1] + self._resource.size_bytes) / 2 + self._local[1]
        self._billed_bytes = billed_bytes(items, self._size_bytes)
        return self._billed_bytes

    def end_step(self, seconds: float, region_bytes: float) -> None:
        usd, prices, table, lanes = self.usd, self.prices, self.table, self._resource.lanes
        read, write = self._throughput.read.provisioned, self._throughput.write.provisioned
        if read is None or write is None:
            replicated = prices.on_demand_usd(WRITE, lanes[WRITE].consumed - self._consumed[1])
            reads = prices.on_demand_usd(READ, lanes[READ].consumed - self._consumed[0])
            usd["on_demand"] += replicated + reads
        else:  # Documented: a replica has its table's read capacity too, unless it is overridden.
            replicated = prices.provisioned_usd(READ, read, seconds)
            replicated += prices.provisioned_usd(WRITE, write, seconds)
            usd["provisioned"] += replicated
        storage = prices.storage_usd(self._billed_bytes * prices.paid_share(region_bytes), seconds)
        usd["storage"] += storage
        if table.replicas:  # Documented: a replicated write costs what an ordinary one does.
            usd["replicas"] += len(table.replicas) * (replicated + storage)
        if self.is_index:
            return
        if table.recovery_days:
            usd["pitr"] += prices.pitr_usd(self._size_bytes, seconds)
        if table.backups:
            usd["backups"] += prices.backups_usd(table, self._backup_bytes, seconds)
        if table.stream_readers:  # Observed: a stream has an open shard for each partition.
            calls = table.stream_readers * self._shards * _POLLS_PER_S * seconds
            usd["stream_reads"] += prices.stream_reads_usd(calls)

    def cost(self, played_us: int) -> ResourceCost:
        recurring = sum(usd for part, usd in self.usd.items() if part not in _CHARGED_ONCE)
        return ResourceCost(
            round(sum(self.usd.values()), 6),
            round(recurring * MONTH_S * SECOND_US / (played_us or 1), 2),
            {part: round(usd, 6) for part, usd in self.usd.items() if usd},
        )


class Bill:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._meters: dict[tuple[str, str | None], _Meter] = {}
        self._running: list[_Meter] = []  # Of the tables and indexes that exist in this step.
        for name, table in scenario.tables.items():
            prices = scenario.prices.of(table)
            for index, described in table.resources.items():
                self._meters[name, index] = _Meter(table, index, prices)
                for access, units in described.prewarmed.items():
                    self.add_prewarming(name, index, access, units)

    def begin_step(self) -> None:
        """Call it before playing a step, as capacity and billing mode may change at its end."""
        self._running = []
        for name in self._scenario.tables:
            for index, governor in self._world.model(name).governors.items():
                self._running.append(self._meters[name, index])
                self._running[-1].begin_step(governor.resource)

    def end_step(self, duration_us: int) -> None:
        stored: dict[tuple[str, float], float] = defaultdict(float)  # Those that share free GBs.
        pools = [(priced_region(m.table), m.prices.storage_free_gb) for m in self._running]
        for meter, pool in zip(self._running, pools, strict=True):
            stored[pool] += meter.measure()
        for meter, pool in zip(self._running, pools, strict=True):
            meter.end_step(duration_us / SECOND_US, stored[pool])

    def add_restore(self, table: str) -> None:
        for each in self._world.model(table).resources():
            meter = self._meters[table, each.index_name]
            meter.usd["restore"] += meter.prices.restore_usd(
                billed_bytes(each.items, each.size_bytes)
            )

    def add_prewarming(self, table: str, index: str | None, access: Access, units: int) -> None:
        """Charges for units that are added to warm throughput, in every replica."""
        meter = self._meters[table, index]
        regions = 1 + len(meter.table.replicas)
        meter.usd["prewarming"] += regions * meter.prices.prewarming_usd(access, units)

    def parts(self) -> dict[str, dict[str, float]]:
        world, prices, functions = self._world, self._scenario.prices, self._scenario.functions
        dynamodb = dict.fromkeys(_ALWAYS_LISTED, 0.0)
        for meter in self._meters.values():
            for part, usd in meter.usd.items():
                dynamodb[part] = dynamodb.get(part, 0.0) + usd
        invocations = sum(world.tallies[name].invocations for name in functions)
        duration = sum(
            prices.duration_usd(world.tallies[name].busy_seconds, each.memory_bytes)
            for name, each in functions.items()
        )
        for reader in world.readers.values():  # Documented: Lambda reads a stream for nothing.
            invocations += reader.invocations
            duration += prices.duration_usd(reader.busy_seconds, reader.consumer.memory_bytes)
        return {
            "dynamodb": dynamodb,
            "lambda": {"requests": prices.invocations_usd(invocations), "duration": duration},
        }

    def totals(self) -> dict[str, float]:
        by_service = {service: sum(parts.values()) for service, parts in self.parts().items()}
        return {"total": sum(by_service.values()), **by_service}

    def costs(self, played_us: int) -> Costs:
        tables = self._scenario.tables
        costs = {resource_path(*key): each.cost(played_us) for key, each in self._meters.items()}
        return Costs(
            costs,
            round(sum(each.month_usd for each in costs.values()), 2),
            {name: priced_region(table) for name, table in tables.items()},
            price_notes(tables.values(), self._scenario.prices),
        )
