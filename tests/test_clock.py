import time

import pytest

from thermodynamo.clock import Clock, parse_speed
from thermodynamo.engine.tables.records import TimelineRecord


@pytest.fixture
def set_wall(monkeypatch):
    return lambda seconds: monkeypatch.setattr(time, "time_ns", lambda: seconds * 10**9)


@pytest.mark.parametrize(("mode", "passed"), [("real", 5), ("manual", 0), ("60x", 300)])
def test_it_runs_at_its_speed_and_never_backwards(set_wall, mode, passed):
    set_wall(1000)
    clock = Clock(parse_speed(mode), TimelineRecord())
    for wall in (1002, 500, 503):
        set_wall(wall)
        now_us = clock.now_us()
    assert (now_us, clock.mode) == ((1000 + passed) * 10**6, mode)


@pytest.mark.parametrize(
    ("mode", "wall", "start"), [("real", 5000, 5600), ("real", 10, 1600), ("manual", 5000, 1600)]
)
def test_it_carries_on_from_the_stored_timeline(set_wall, mode, wall, start):
    set_wall(wall)
    timeline = TimelineRecord(now_us=1600 * 10**6, ahead_us=600 * 10**6)
    assert Clock(parse_speed(mode), timeline).now_us() == start * 10**6
