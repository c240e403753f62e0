"""What a consumer has read and has yet to read, whether it is played as flows or batch by batch."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import deque

from thermodynamo.capacity.partitions.partition_map import PartitionMap
from thermodynamo.forecast.consumers.shards import RecordQueue, Shard
from thermodynamo.forecast.workload.scenario import READS, Consumer, Scenario
from thermodynamo.quantities.durations import DAY_US, MINUTE_US, SECOND_US

# All documented.
RETENTION_US = DAY_US
_POLL_US = SECOND_US // 4
_PAYLOAD_BYTES = 6 * 1024**2


class Reader(ABC):
    """The state of one stream consumer during a run. Times are microseconds since 1970."""

    def __init__(self, consumer: Consumer, scenario: Scenario) -> None:
        self.consumer = consumer
        sources = (each for each in scenario.sources.values() if each.table == consumer.table)
        largest = max((s.item_bytes for s in sources if s.operation not in READS), default=1)
        self.batch = min(consumer.batch_size, _PAYLOAD_BYTES // largest)
        # The records a second that invocations process, one after another.
        self.speed = self.batch * SECOND_US / consumer.invocation_us(self.batch)
        self._poll_us = max(_POLL_US, consumer.window_us)
        # An iterator age that batching alone does not explain.
        self.behind_us = MINUTE_US + self._poll_us + consumer.invocation_us(self.batch)
        self.records = self.processed = self.lost = self.invocations = 0.0
        self.age_us = self.peak_age_us = 0.0
        self._origin_us = scenario.start_us
        self._start_us = scenario.start_us + consumer.start_us
        self._open: dict[bytes, Shard] = {}  # By where their keys start.
        self._starts: list[bytes] = []
        self._shards: list[Shard] = []  # Those, and closed ones with work left. Parents first.
        # Over the last minute or so: times, and how long a record that was written then must wait.
        self._waits_us: deque[tuple[int, float]] = deque([(self._origin_us, consumer.start_us)])
        self._doomed_us: float | None = None  # When a record was first written that would be lost.

    @abstractmethod
    def _new_queues(self) -> list[RecordQueue]: ...

    @property
    def busy_seconds(self) -> float:
        """The total duration of its invocations, which Lambda bills for."""
        consumer = self.consumer
        busy_us = self.invocations * consumer.batch_us + self.processed * consumer.record_us
        return busy_us / SECOND_US

    def numbers(self) -> dict[str, int]:
        return {
            "records": round(self.records),
            "processed": round(self.processed),
            "waiting": max(0, round(self.records - self.processed - self.lost)),
            "lost": round(self.lost),
            "invocations": round(self.invocations),
            "shards": len(self._open),
            "iterator_age_seconds": round(self.age_us / SECOND_US),
            "peak_iterator_age_seconds": round(self.peak_age_us / SECOND_US),
        }

    def first_loss_s(self) -> int | None:
        """When a record is first lost, from the scenario's start, even if that is after its end.

        Writes are taken to go on as in the last minute. None if no record is ever lost.
        """
        doomed_us = self._doomed_us
        if doomed_us is None and self._waits_us[-1][1] > self.behind_us:
            doomed_us = _when_doomed_us(self._waits_us[0], self._waits_us[-1])
        if doomed_us is None:
            return None
        return round((doomed_us + RETENTION_US - self._origin_us) / SECOND_US)

    def follow(self, partitions: PartitionMap) -> None:
        """Opens new shards for partitions that have split. Observed: a stream has one open shard
        for each partition.
        """
        if len(partitions) == len(self._open):
            return
        following = {}
        for partition in partitions:
            start, stop = partition.start, partitions.stop(partition)
            shard = self._shard_at(start) if self._open else None
            if shard is None or start not in self._open or shard.stop != stop:
                shard = Shard(stop, shard, self._new_queues())
                self._shards.append(shard)
            following[start] = shard
        self._open, self._starts = following, list(following)

    def _shard_at(self, row: bytes) -> Shard:
        return self._open[self._starts[bisect_right(self._starts, row) - 1]]

    def end_step(self, now_us: int) -> None:
        """Drops the records that are past the stream's 24 hours, and updates the iterator age."""
        queues = [each for shard in self._shards for each in shard.queues if each.parts]
        self.lost += sum(each.trim(now_us - RETENTION_US) for each in queues)
        self.age_us = max((now_us - each.parts[0][0] for each in queues if each.parts), default=0)
        self.peak_age_us = min(RETENTION_US, max(self.peak_age_us, self.age_us))
        if len(self._shards) > len(self._open):
            self._forget_read_shards(now_us)
        wait_us = max(each.work_us() for each in self._open.values()) if queues else 0
        self._note_wait(now_us, wait_us + max(0, self._start_us - now_us))

    def _forget_read_shards(self, now_us: int) -> None:
        for shard in self._shards:
            if (readable_us := shard.readable_us()) is not None and readable_us <= now_us:
                shard.parent = None
        needed = {*self._open.values(), *(each.parent for each in self._shards)}
        self._shards = [each for each in self._shards if each in needed]

    def _note_wait(self, now_us: int, wait_us: float) -> None:
        waits = self._waits_us
        if self._doomed_us is None and self.records and (wait_us > RETENTION_US or self.lost >= 1):
            at_us = _when_doomed_us(waits[-1], (now_us, wait_us)) or 0
            latest_us = now_us - RETENTION_US * (self.lost >= 1)
            self._doomed_us = min(max(at_us, waits[-1][0]), latest_us)
        waits.append((now_us, wait_us))
        while waits[1][0] <= now_us - MINUTE_US:
            waits.popleft()


def _when_doomed_us(first: tuple[int, float], last: tuple[int, float]) -> float | None:
    """Estimates when a record is first written that will wait over 24 hours, and so be lost.

    Each argument is a time, and how long a record written then must wait. Returns None if the wait
    is not growing.
    """
    slope = (last[1] - first[1]) / (last[0] - first[0] or 1)
    return last[0] + (RETENTION_US - last[1]) / slope if slope > 1e-3 else None
