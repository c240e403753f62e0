"""Partitions: ranges of row keys, each of which begins with the hash of a partition key."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.bucket import Bucket
from thermodynamo.capacity.partitions.heat import DemandMeter
from thermodynamo.capacity.partitions.traffic_sample import TrafficSample

# Documented: what one partition serves in a second, and what a new on-demand table has.
READ_CAP_UNITS = 3_000
WRITE_CAP_UNITS = 1_000
ON_DEMAND_PARTITIONS = 4

_HASH_BYTES = 8
_HASH_COUNT = 1 << 8 * _HASH_BYTES


def partitions_for(read_units: float, write_units: float) -> int:
    """How many partitions a capacity calls for. Assumed: the two caps are independent."""
    return int(max(1, -(-read_units // READ_CAP_UNITS), -(-write_units // WRITE_CAP_UNITS)))


def partitions_holding(size_bytes: float, count: int, max_bytes: int) -> int:
    """How many partitions `count` equal ones split into, as this much data fills them evenly."""
    while size_bytes / count > max_bytes:
        count *= 2
    return count


def slice_start(position: int, count: int) -> bytes:
    """The first key of one of `count` equal slices of the hashes."""
    return (_HASH_COUNT * position // count).to_bytes(_HASH_BYTES)


def _slice_width(count: int) -> int:
    return _HASH_COUNT // count + 2  # Equal slices differ by rounding.


class Lane:
    """The reads or the writes of one partition, or of a whole table or index."""

    __slots__ = ("buckets", "consumed", "throttled")

    def __init__(self) -> None:
        self.buckets: dict[str, Bucket] = {}
        self.consumed = 0.0
        self.throttled = 0


class PartitionLane(Lane):
    __slots__ = ("consistent_limits", "demand", "limits")

    def __init__(self) -> None:
        super().__init__()
        self.demand = DemandMeter()
        # Every bucket that a request must pass, the table's first.
        self.limits: tuple[Bucket, ...] = ()
        self.consistent_limits: tuple[Bucket, ...] = ()


class Partition:
    __slots__ = ("items", "lanes", "number", "sample", "size_bytes", "start", "uncut_bytes")

    def __init__(self, number: int, start: bytes) -> None:
        self.number = number
        self.start = start
        self.items = 0
        self.size_bytes = 0
        self.uncut_bytes = 0  # If it is too large but can't be split, the size to try again at.
        self.sample = TrafficSample()
        self.lanes: dict[Access, PartitionLane] = {READ: PartitionLane(), WRITE: PartitionLane()}

    @property
    def name(self) -> str:
        return f"p{self.number}"


class PartitionMap:
    """The request router. Partitions cover all keys exactly once; they split, and never merge."""

    def __init__(self, partitions: list[Partition]) -> None:
        self._partitions = sorted(partitions, key=lambda partition: partition.start)
        self._starts = [partition.start for partition in self._partitions]
        self._widest: int | None = None

    @classmethod
    def even(cls, count: int) -> "PartitionMap":
        return cls([Partition(number, slice_start(number, count)) for number in range(count)])

    def __len__(self) -> int:
        return len(self._partitions)

    def __iter__(self) -> Iterator[Partition]:
        return iter(self._partitions)

    def find(self, row_key: bytes) -> Partition:
        return self._partitions[bisect_right(self._starts, row_key) - 1]

    def between(self, start: bytes, stop: bytes | None) -> list[Partition]:
        """The partitions that hold the keys from `start` up to `stop`, or to the end."""
        first = max(0, bisect_right(self._starts, start) - 1)
        last = len(self._starts) if stop is None else bisect_left(self._starts, stop)
        return self._partitions[first : max(last, first + 1)]

    def stop(self, partition: Partition) -> bytes | None:
        """The first key after a partition's own, or None for the last partition."""
        following = bisect_right(self._starts, partition.start)
        return self._starts[following] if following < len(self._starts) else None

    def is_inside(self, partition: Partition, key: bytes) -> bool:
        """Whether a cut at this key would leave keys of the partition on both sides."""
        return key > partition.start and self.find(key) is partition

    def _hashes(self, partition: Partition) -> tuple[int, int]:
        """A partition's first hash, and how many it has."""
        stop = self.stop(partition)
        low = int.from_bytes(partition.start[:_HASH_BYTES])
        return low, (_HASH_COUNT if stop is None else int.from_bytes(stop[:_HASH_BYTES])) - low

    def fit(self, count: int) -> bool:
        """Whether no partition has more of the hashes than one of `count` equal ones would."""
        if self._widest is None:
            self._widest = max(self._hashes(each)[1] for each in self._partitions)
        return self._widest <= _slice_width(count)

    def halvings(self, partition: Partition, count: int) -> list[bytes]:
        """Where to cut a partition, in halves again and again, until no part has more of the
        hashes than one of `count` equal partitions would."""
        low, width = self._hashes(partition)
        parts = 1
        while width > parts * _slice_width(count):
            parts *= 2
        return [(low + width * n // parts).to_bytes(_HASH_BYTES) for n in range(1, parts)]

    def split(self, boundary: bytes) -> Partition:
        """Gives a new partition the keys from `boundary` to the end of the one that held them."""
        position = bisect_right(self._starts, boundary)
        assert self._starts[position - 1] != boundary
        created = Partition(len(self._partitions), boundary)
        self._partitions.insert(position, created)
        self._starts.insert(position, boundary)
        self._widest = None
        return created
