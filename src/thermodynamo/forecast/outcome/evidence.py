"""What was seen of a table or an index, which is all that findings are drawn from.

A simulation gives each figure at its worst, and a live table as it is now.
"""

from collections import Counter
from itertools import islice

from msgspec import Struct, field

from thermodynamo.capacity.access import ACCESSES, WRITE, Access
from thermodynamo.capacity.bucket import NANO
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.indexes.finish import EntryBatch
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.partitions.split_points import Grain, Obstacle, alone
from thermodynamo.capacity.reasons import Reason
from thermodynamo.capacity.throughput import Allowance
from thermodynamo.items.values import Item

_RUNS_COUNTED = 500  # The rest of a longer queue is taken to be like them.

Places = tuple[tuple[float, float], ...]  # Keys: where each hashes, from 0 to 1, and its share.


class KeyLoad(Struct, frozen=True):
    key: Item
    units_per_s: float
    share: float  # Of all the demand at that time.
    partitions: int = 1  # That it is spread over.
    in_turn: bool = False  # Whether it is one of many keys that each have the traffic for a time.


class Crowding(Struct, frozen=True):
    """A live partition that is asked for more than its cap."""

    partition: str
    units_per_s: float
    obstacle: Obstacle | None
    relieved_in_s: float | None  # When splits will have made room, if they will.


class Load(Struct):
    """The reads or the writes. A simulation leaves retries out of demand; a server cannot."""

    units_per_s: float = 0
    shortfall: float = 0  # The most times its capacity that it was asked for.
    capacity: float = 0  # At that time.
    allowance: Allowance = Allowance()
    evenly_units_per_s: float = 0  # If every partition were asked as much as the busiest.
    units_each: float = 1
    consistent: bool = True
    hottest: KeyLoad | None = None
    scaling_maximum: int | None = None
    failed: bool = False  # Whether the application gave up on any, or is being refused now.
    # Known only of a simulation: the highest demand that was above the capacity of its time, and
    # for each source whose keys fall unevenly, its units a second and its commonest keys.
    pinch: "Load | None" = None
    places: list[tuple[float, Places]] = []
    # The rest is known only of a live table.
    current: bool = False  # Whether the demand goes on.
    since: str | None = None  # When the refusals began.
    crowding: Crowding | None = None
    over_caps_units_per_s: float = 0
    burst_lasts_s: float | None = None  # Where lasting demand is above capacity.
    overdrawn_s: float = 0  # If it has refused any, how long until no bucket is empty.
    scaled_in_s: float | None = None  # When auto scaling will have met the demand.


class Debt(Struct, frozen=True):
    """What one partition of an index owes, and what each of its buckets has in hand."""

    units: float
    balances: dict[str, float]
    last_units: int  # Of its last entry, which may overdraw them, and so is not waited for.
    asked_per_s: float = 0  # Known only of a live index.


class Arrears(Struct, frozen=True):
    """An index's queue."""

    entries: int
    units: int
    allowance: Allowance
    partitions: int
    debts: tuple[Debt, ...]
    balances: dict[str, float]  # Of the buckets that its partitions share.
    table_read_units: float | None  # Its share of them, if it lives on them.
    indexes: int  # That share those.
    paused: bool
    blocking: bool
    last_units: int

    @classmethod
    def of(
        cls,
        backlog: Backlog,
        indexes: int,
        now_us: int,
        asked: dict[Partition, float] | None = None,
    ) -> "Arrears":
        index, owed = backlog.index, {}
        for partition, queue in backlog.queues.items():
            counted = [run.units * run.entries for run in islice(queue, _RUNS_COUNTED)]
            owed[partition] = sum(counted) * len(queue) / len(counted)
        scale = backlog.units / (sum(owed.values()) or 1)
        shared, *own = (
            {name: b.balance(now_us) / NANO for name, b in lane.buckets.items()}
            for lane in (index.lanes[WRITE], *(each.lanes[WRITE] for each in owed))
        )
        return cls(
            backlog.entries,
            backlog.units,
            index.throughput.write,
            len(index.partitions),
            tuple(
                Debt(owed[p] * scale, b, backlog.queues[p][-1].units, (asked or {}).get(p, 0))
                for p, b in zip(owed, own, strict=True)
            ),
            shared,
            index.borrowed_units_per_s,
            indexes,
            backlog.paused,
            backlog.is_blocking(now_us),
            max(
                (queue[-1] for queue in backlog.queues.values()), default=EntryBatch(0, 0, 0)
            ).units,
        )


def indivisible(grain: Grain, has_sort_key: bool) -> Obstacle | None:
    return alone(grain) if grain == "item-collection" or not has_sort_key else None


class Evidence(Struct):
    index: str | None
    on_demand: bool
    partitions: int = 1  # In a simulation, at the start.
    live: bool = False
    loads: dict[Access, Load] = field(default_factory=lambda: {each: Load() for each in ACCESSES})
    throttles: Counter[Reason] = field(default_factory=Counter)
    lately: frozenset[Reason] = frozenset()  # The reasons of a live table's latest refusals.
    obstacle: Obstacle | None = None  # Why a hot partition was last left whole.
    indivisible: Obstacle | None = None  # Why no key of it could ever be split.
    heat_splits: int = 0
    keys_only: bool = False
    arrears: Arrears | None = None
    lag_seconds: float = 0
    behind_since: str | None = None
    restore_to: str | None = None  # A time before it fell behind, if one can be restored.
