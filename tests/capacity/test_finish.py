"""The time that a queue is foreseen to take, against the queue itself."""

import random

import pytest

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.bucket import NANO
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import read_settings
from thermodynamo.capacity.throughput import Allowance, Throughput


@pytest.mark.parametrize("seed", range(6))
def test_a_queue_empties_at_the_very_microsecond_foreseen(seed):
    draw = random.Random(seed)
    for _ in range(150):
        settings = {
            "adaptive.enabled": draw.random() < 0.8,
            "burst.seconds": draw.choice([0, 2, 300]),
            "index.delay": draw.choice([0, 0, 0, 1]),
            "limits.scale": draw.choice([1, 0.01]),
        }
        units, warm = draw.choice([1, 7, 25, 1000, 2500]), draw.choice([0, 4000])
        write = draw.choice([Allowance(units, None, warm), Allowance(), Allowance(None, units)])
        now_us = 10**9
        index = Resource("by_group", Throughput(write, write), read_settings(settings), now_us)
        backlog, partitions = Backlog(index, now_us), list(index.partitions)
        partitions = partitions[: draw.choice([1, 2, 4])]
        for partition in partitions:
            for bucket in partition.lanes[WRITE].limits:
                bucket.spend(draw.choice([0, bucket.depth, bucket.depth + 3 * NANO]), now_us)
        for _ in range(draw.choice([1, 3, 60])):
            now_us += draw.choice([0, 0, 700, 90_000])
            backlog.advance(now_us)
            cost, count = draw.choice([1, 1, 10, 400]), draw.choice([1, 1, 30])
            backlog.accept(draw.choice(partitions), cost, now_us, queued=True, count=count)
        if left_us := backlog.time_left_us(now_us):
            backlog.advance(now_us + left_us - 1)
            assert backlog.entries
        backlog.advance(now_us + left_us)
        assert not backlog.entries
