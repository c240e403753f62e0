"""Simulates a stream's consumer record by record and invocation by invocation, for `--exact`."""

from collections.abc import Callable
from functools import partial
from zlib import crc32

from thermodynamo.capacity.partitions.partition_map import Partition, PartitionMap
from thermodynamo.forecast.consumers.reader import RETENTION_US, Reader
from thermodynamo.forecast.consumers.shards import RecordQueue, Shard
from thermodynamo.forecast.workload.scenario import Consumer, Scenario

RunAt = Callable[[int, Callable[[], None]], None]  # Has an action taken at a time.


class BatchReader(Reader):
    def __init__(self, consumer: Consumer, scenario: Scenario, at: RunAt) -> None:
        super().__init__(consumer, scenario)
        self._at = at
        self._next_us: dict[RecordQueue, int] = {}  # When each that has records is next polled.

    def _new_queues(self) -> list[RecordQueue]:
        return [RecordQueue(self.speed) for _ in range(self.consumer.parallelization)]

    def write(self, partitions: PartitionMap, row: bytes, now_us: int) -> None:
        """Adds the record of one change. An item's records share a queue, to stay in order."""
        self.follow(partitions)
        shard = self._shard_at(row)
        self._add(shard, shard.queues[crc32(row) % len(shard.queues)], 1, now_us)

    def write_many(
        self, partitions: PartitionMap, partition: Partition, count: int, now_us: int
    ) -> None:
        """Adds a record for each of `count` different items of one partition."""
        self.follow(partitions)
        shard = self._shard_at(partition.start)
        queues = sorted(shard.queues, key=lambda each: each.count)
        for n, queue in enumerate(queues[:count]):
            self._add(shard, queue, len(range(n, count, len(queues))), now_us)

    def _add(self, shard: Shard, queue: RecordQueue, count: int, now_us: int) -> None:
        before = queue.count
        queue.add(now_us, now_us, count)
        self.records += count
        if not before or before < self.batch <= queue.count:
            self._plan(shard, queue, now_us)

    def _plan(self, shard: Shard, queue: RecordQueue, earliest_us: int) -> None:
        """Schedules a queue's next invocation: at the next poll, or sooner for a full batch."""
        poll_us = 0 if queue.count >= self.batch else queue.polled_us + self._poll_us
        due_us = max(earliest_us, poll_us, round(queue.free_us), self._start_us)
        self._next_us[queue] = due_us
        self._at(due_us, partial(self._poll, shard, queue, due_us))

    def _poll(self, shard: Shard, queue: RecordQueue, now_us: int) -> None:
        if self._next_us.get(queue) != now_us:
            return
        del self._next_us[queue]
        self.lost += queue.trim(now_us - RETENTION_US)
        if not queue.parts:
            return
        readable_us = shard.readable_us()
        if readable_us is None or readable_us > now_us:
            self._plan(shard, queue, now_us + self._poll_us)
            return
        count = min(self.batch, round(queue.count))
        self.peak_age_us = max(self.peak_age_us, now_us - queue.parts[0][0])
        self.processed += sum(queue.take(1)[0] for _ in range(count))
        self.invocations += 1
        queue.polled_us, queue.free_us = now_us, now_us + self.consumer.invocation_us(count)
        if queue.parts:
            self._plan(shard, queue, now_us)
