"""A scenario's tables as the model and the engine know them."""

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.partitions.partition_map import WRITE_CAP_UNITS
from thermodynamo.capacity.scaling.target_tracking import Policy, Scaler
from thermodynamo.capacity.throughput import Allowance, Throughput
from thermodynamo.forecast.workload.key_values import TEXT_BYTES
from thermodynamo.forecast.workload.scenario import Capacity, IndexSpec, Scaling, Source, TableSpec


def starting_throughputs(table: TableSpec) -> dict[str | None, Throughput]:
    indexes = {name: _throughput(index) for name, index in table.indexes.items() if not index.local}
    return {None: _throughput(table)} | dict(indexes)


def _throughput(spec: TableSpec | IndexSpec) -> Throughput:
    read, write = (
        c.starting_units if isinstance(c, Scaling) else c for c in (spec.read, spec.write)
    )
    # A table with a history has the partitions of the most that it ever had.
    warm = (spec.partitions or 0) * WRITE_CAP_UNITS
    return Throughput(Allowance(read), Allowance(write)).changed(WRITE, warm=warm)


def scaler_for(capacity: Capacity, now_us: int) -> Scaler | None:
    if not isinstance(capacity, Scaling):
        return None
    cooldowns_s = (capacity.out_cooldown_s, capacity.in_cooldown_s)
    policy = Policy("scenario", capacity.target_percent, now_us, *cooldowns_s, capacity.disable_in)
    return Scaler(capacity.minimum, capacity.maximum, now_us, policy, suspended=capacity.suspended)


def indexes_of(source: Source, table: TableSpec) -> list[IndexSpec]:
    """The indexes that a source's items are in."""
    return [index for index in table.indexes.values() if source.values.keys() >= set(index.key)]


def entry_bytes(source: Source, table: TableSpec, index: IndexSpec) -> int:
    if index.projection == "all":
        return source.item_bytes
    keys = sum(len(name) + TEXT_BYTES for name in {*table.key, *index.key})
    return min(source.item_bytes, keys if index.projection == "keys" else int(index.projection))
