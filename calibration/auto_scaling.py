"""E9: auto scaling's alarms, found by trying loads, and the example in AWS's guide."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import count, repeat
from math import inf

from calibration.clients import TABLE, Client, create, run
from calibration.measures import Measure, between, exact
from tests.support.engine import Engine
from tests.support.requests import item, table, throughput
from tests.support.scaling import scale
from thermodynamo.capacity.settings import Settings
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US

_READ = {"Key": item(id="a"), "ConsistentRead": True}
_LONG_MINUTES = 20  # Longer than any alarm needs.
_SETTLE_MINUTES = 4  # Long enough for an alarm that went off to show as an activity.


def _scaled_table(access: str, units: int, low: int, high: int) -> Engine:
    """With a target of 50%, at the start of a minute."""
    engine = create(table("id", (units, units)))
    engine.advance(-engine.now_us % MINUTE_US / SECOND_US)
    scale(engine, low, high, access, table=TABLE)
    return engine


def _activities(engine: Engine) -> list[dict]:
    answer = engine.call("DescribeScalingActivities", ServiceNamespace="dynamodb")
    return answer["ScalingActivities"][::-1]


def _read(engine: Engine, units_a_minute: int, minutes: int) -> None:
    for _ in range(minutes):
        reads = Client(engine).paced("GetItem", repeat(_READ, units_a_minute), units_a_minute / 30)
        engine.advance(60 - run(engine, reads))


def _scales(units: int, units_a_minute: int, minutes: int) -> bool:
    """Whether a spell of this load, in a steady one of 40%, changes a table's read capacity."""
    engine = _scaled_table("Read", units, 1, 100)
    _read(engine, 24 * units, 1)
    _read(engine, units_a_minute, minutes)
    _read(engine, 24 * units, _SETTLE_MINUTES)
    return bool(_activities(engine))


def _minutes_outside_range() -> float:
    """How many the alarm needs, when the owner sets a busy table's capacity above the range."""
    engine = _scaled_table("Read", 4, 1, 4)
    _read(engine, 108, _LONG_MINUTES)  # Between the two thresholds, at either capacity.
    set_us = engine.now_us
    engine.call("UpdateTable", TableName=TABLE, ProvisionedThroughput=throughput(5, 4))
    _read(engine, 108, _LONG_MINUTES + _SETTLE_MINUTES)
    activities = _activities(engine)
    if not activities:
        return inf
    # The published figure is the alarm's periods, so it leaves out the delay in going off. A spell
    # can't be tried, as for the others: with capacity back in range, there is nothing to see.
    alarm_us = round(activities[0]["StartTime"] * SECOND_US)
    return (alarm_us - Settings().scaling_alarm_us - set_us) / MINUTE_US


def _least(holds: Callable[[int], bool], low: int, high: int) -> int:
    return bisect_left(range(high), True, low, key=holds)


def play() -> Iterator[Measure]:
    high = _least(lambda units: _scales(1, units, _LONG_MINUTES), 24, 60) - 1
    yield exact("a. Scales up above, units a minute for each RCU", 30, high)
    yield exact("a. For minutes", 2, _least(lambda n: _scales(1, 45, n), 1, _LONG_MINUTES))
    # A table of 1 RCU has nowhere to go, so this one has 5.
    low = _least(lambda units: not _scales(5, units, _LONG_MINUTES), 1, 120) / 5
    yield exact("a. Scales down below, units a minute for each RCU", 18, low)
    yield exact("a. For minutes", 15, _least(lambda n: _scales(5, 30, n), 1, _LONG_MINUTES))
    yield exact("a. Minutes outside the range", 15, _minutes_outside_range())

    # Assumed: the sustained writes come from one boto3 thread, as fast as it can.
    engine = _scaled_table("Write", 5, 5, 10)
    start_s = engine.now_us / SECOND_US
    writes = ({"Item": item(id=str(number))} for number in count())
    run(engine, Client(engine).one_by_one("PutItem", writes), seconds=60 * _LONG_MINUTES)
    activities = _activities(engine)
    steps = [each["Description"].split()[-1].rstrip(".") for each in activities]
    yield exact("b. Steps from 5 WCU", "10", ", ".join(steps))
    minutes = (activities[0]["EndTime"] - start_s) / 60 if activities else inf
    yield between("b. Minutes until then", "several", minutes, 2, 7)
