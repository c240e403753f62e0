"""A stream's shards, and the records in them that a consumer has yet to read."""

from collections import deque

from thermodynamo.quantities.durations import SECOND_US

_NONE_LEFT = 1e-6


class RecordQueue:
    """Records that must be processed in order."""

    def __init__(self, speed: float) -> None:
        self.speed = speed  # The records a second that its consumer can process.
        self.count = 0.0
        self.free_us = 0.0  # When the consumer is done with the records that it has taken.
        self.polled_us = 0  # When it last took some.
        # Oldest first: records that were written evenly between two times.
        self.parts: deque[tuple[float, float, float]] = deque()

    def add(self, from_us: float, to_us: float, count: float) -> None:
        self.parts.append((from_us, to_us, count))
        self.count += count

    def take(self, most: float) -> tuple[float, float]:
        """Takes records from the oldest part. Returns how many, and when the last was written."""
        from_us, to_us, count = self.parts.popleft()
        if most < count - _NONE_LEFT:
            until_us = from_us + (to_us - from_us) * most / count
            self.parts.appendleft((until_us, to_us, count - most))
            count, to_us = most, until_us
        self.count = self.count - count if self.parts else 0.0
        return count, to_us

    def trim(self, before_us: float) -> float:
        """Removes the records that were written before a time, and says how many."""
        removed = 0.0
        while self.parts and self.parts[0][0] < before_us:
            from_us, to_us, count = self.parts[0]
            if to_us > before_us:
                return removed + self.take(count * (before_us - from_us) / (to_us - from_us))[0]
            removed += self.take(count)[0]
        return removed


class Shard:
    """The records of one partition. When that splits, the shard closes and has children."""

    def __init__(
        self, stop: bytes | None, parent: "Shard | None", queues: list[RecordQueue]
    ) -> None:
        self.stop = stop  # Where its range of keys ends.
        self.parent = parent
        self.queues = queues

    def readable_us(self) -> float | None:
        """When the consumer can begin this shard, or None while an ancestor still has records.

        Documented: a shard is read only after its parent.
        """
        free_us, shard = 0.0, self.parent
        while shard:
            if any(each.parts for each in shard.queues):
                return None
            free_us, shard = max(free_us, *(each.free_us for each in shard.queues)), shard.parent
        return free_us

    def work_us(self) -> float:
        """How long its records and its ancestors' will take to process."""
        work_s, shard = 0.0, self
        while True:
            work_s += max(each.count / each.speed for each in shard.queues)
            if shard.parent is None:
                return work_s * SECOND_US
            shard = shard.parent
