"""Simulates a stream's consumer from counts of records, without making each one."""

from collections import defaultdict
from collections.abc import Iterable
from math import exp, prod

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.forecast.consumers.reader import Reader
from thermodynamo.forecast.consumers.shards import RecordQueue
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.scenario import Consumer, Scenario, Source
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

_STEPS_BEHIND = 30  # While it is behind, a step is one part in this many of the time it has been.


class FlowReader(Reader):
    def __init__(self, consumer: Consumer, scenario: Scenario) -> None:
        super().__init__(consumer, scenario)
        self._key = scenario.tables[consumer.table].key_names()
        self._current_us = scenario.start_us  # When it last had nothing waiting.
        # In the step under way, by where a partition starts: its records, and its hottest item's.
        self._written: dict[bytes, float] = defaultdict(float)
        self._hottest: dict[bytes, float] = defaultdict(float)

    def _new_queues(self) -> list[RecordQueue]:
        """Makes a shard's queues: one for the batches with its hottest item, and one for all the
        other parallel batches.
        """
        others = self.consumer.parallelization - 1
        return [RecordQueue(self.speed * count) for count in (1, others) if count]

    def step_end_us(self, now_us: int) -> int:
        end_us = self._start_us if now_us < self._start_us else NEVER_US
        stride_us = max(SECOND_US, (now_us - self._current_us) // _STEPS_BEHIND)
        return min(end_us, now_us + stride_us) if self.age_us else end_us

    def write(self, source: Source, items: Iterable[tuple[Partition, float]]) -> None:
        """Adds the stream records of one source's writes in this step, given as counts by
        partition.
        """
        counts = {partition.start: count for partition, count in items}
        for start, count in counts.items():
            self._written[start] += count
        if share := self._hottest_share(source):
            self._hottest[max(counts, key=counts.__getitem__)] += share * sum(counts.values())

    def expire(self, partitions: Iterable[Partition], count: float) -> None:
        """Adds the records of this step's TTL deletes, shared out by each partition's items."""
        weights = {each.start: max(1, each.items) for each in partitions}
        total = sum(weights.values())
        for start, weight in weights.items():
            self._written[start] += count * weight / total

    def _hottest_share(self, source: Source) -> float:
        """The share of a source's writes that go to its most written item."""
        pools = (pool_of(n, source.values[n]) if n in source.values else None for n in self._key)
        return prod(pool.named[0][1] if pool else 0.0 for pool in pools)

    def play(self, from_us: int, to_us: int) -> None:
        for start, count in self._written.items():
            # Documented: one item's records are processed in order, so never in parallel.
            hot = min(count, self._hottest[start])
            first = hot + (count - hot) / self.consumer.parallelization
            queues = self._shard_at(start).queues
            for queue, part in zip(queues, (first, count - first), strict=False):
                if part > 1e-9 * count:
                    queue.add(from_us, to_us, part)
            self.records += count
        self._written.clear()
        self._hottest.clear()
        for shard in self._shards:
            readable_us = shard.readable_us()
            for queue in shard.queues:
                if queue.parts and readable_us is not None:
                    queue.free_us = max(from_us, readable_us, self._start_us)
                    while queue.parts and queue.free_us < to_us - 1:
                        self._process(queue, to_us)
        self.end_step(to_us)
        if not self.age_us:
            self._current_us = to_us

    def _process(self, queue: RecordQueue, until_us: int) -> None:
        began_us, first_us = queue.free_us, queue.parts[0][0]
        count, last_us = queue.take(queue.speed * (until_us - began_us) / SECOND_US)
        queue.free_us = max(last_us, began_us + count / queue.speed * SECOND_US)
        self.peak_age_us = max(self.peak_age_us, began_us - first_us, queue.free_us - last_us)
        self.processed += count
        invocations = count / self.batch
        if queue.free_us == last_us > began_us:  # It keeps up, so its batches need not be full.
            parallel = queue.speed / self.speed
            gap_us = self._gap_us(count / parallel / (last_us - began_us))
            invocations = max(invocations, parallel * (last_us - began_us) / gap_us)
        self.invocations += invocations

    def _gap_us(self, records_per_us: float) -> float:
        """The time between invocations of a consumer that keeps up, and so takes all the waiting
        records each time.
        """
        idle = max(1e-9, 1 - records_per_us * self.consumer.record_us)
        cycle_us = max(self._poll_us, self.consumer.batch_us / idle)
        return cycle_us + exp(-records_per_us * cycle_us) / records_per_us  # If none has, it waits.
