"""The experimenters' programs, on the engine's clock.

A thread is a generator that yields each time that it waits, with the seconds to wait.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice
from math import inf

from tests.support.engine import Engine
from tests.support.server import Refused
from thermodynamo.quantities.durations import SECOND_US

TABLE = "orders"
ROUND_TRIP_S = 0.0055  # Of one small request, as timed in AWS's workshop.
_BATCH_ITEMS = 25
_ATTEMPTS = 10
_FIRST_WAIT_S = 0.05
_THROTTLES = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
}
_POLL_S = 0.1
_PATIENCE_S = 1800

Thread = Iterator[float]


def create(request: dict, scale: float = 1) -> Engine:
    """A new engine whose one table is active. Every experiment has these settings and no others."""
    engine = Engine({"control.delays": "real", "limits.scale": scale})
    engine.call("CreateTable", **request)
    wait_until_active(engine)
    return engine


def describe(engine: Engine) -> dict:
    return engine.call("DescribeTable", TableName=TABLE)["Table"]


def wait_until(engine: Engine, is_done: Callable[[dict], bool]) -> float:
    """Polls the table's description. Returns the seconds that it took."""
    start_us = engine.now_us
    while not is_done(describe(engine)):
        if seconds_since(engine, start_us) > _PATIENCE_S:
            return inf
        engine.advance(_POLL_S)
    return seconds_since(engine, start_us)


def wait_until_active(engine: Engine) -> float:
    return wait_until(engine, lambda table: table["TableStatus"] == "ACTIVE")


def seconds_since(engine: Engine, start_us: int) -> float:
    return (engine.now_us - start_us) / SECOND_US


def throttles(engine: Engine, owner: str = "") -> int:
    """Refusals so far, by the limits of the "Table", of an "Index", or of either."""
    counts = engine.state(TABLE)["throttles"]
    return sum(count for reason, count in counts.items() if reason.startswith(owner))


def run(engine: Engine, *threads: Thread, seconds: float = inf) -> float:
    """Runs threads side by side until all end, or time is up. Returns the seconds that passed."""
    start_us = engine.now_us
    end_us = start_us + seconds * SECOND_US
    waiting = [(start_us, number) for number in range(len(threads))]
    while waiting:
        due_us, number = heappop(waiting)
        engine.advance((min(due_us, end_us) - engine.now_us) / SECOND_US)
        if due_us >= end_us:
            break
        if (wait_s := next(threads[number], None)) is not None:
            heappush(waiting, (due_us + round(wait_s * SECOND_US), number))
    return seconds_since(engine, start_us)


class Client:
    """Counts the items that it got through, by the second since it was made."""

    def __init__(self, engine: Engine, round_trip_s: float = ROUND_TRIP_S) -> None:
        self.engine = engine
        self.round_trip_s = round_trip_s
        self.refused = 0
        self.done: Counter[int] = Counter()
        self._start_us = engine.now_us

    def rate(self, from_s: int, to_s: int) -> float:
        return sum(self.done[second] for second in range(from_s, to_s)) / (to_s - from_s)

    def rates_by_minute(self, minutes: int) -> list[float]:
        return [self.rate(60 * minute, 60 * minute + 60) for minute in range(minutes)]

    def one_by_one(self, operation: str, requests: Iterable[dict]) -> Thread:
        """A boto3 thread that sends each request when the last is answered."""
        for request in requests:
            yield from self._call(operation, TableName=TABLE, **request)
            self._count(1)

    def batch_writer(self, items: Iterable[dict]) -> Thread:
        """boto3's: unprocessed items go in the next batch, with no wait, and new ones fill it."""
        writes = ({"PutRequest": {"Item": item}} for item in items)
        left: list[dict] = []
        while batch := [*left, *islice(writes, _BATCH_ITEMS - len(left))]:
            answer = yield from self._call("BatchWriteItem", RequestItems={TABLE: batch})
            left = answer["UnprocessedItems"].get(TABLE, [])
            self._count(len(batch) - len(left))

    def paced(self, operation: str, requests: Iterable[dict], per_s: float) -> Thread:
        """Many workers that together offer a steady rate, whatever is refused."""
        for request in requests:
            try:
                self.engine.call(operation, TableName=TABLE, **request)
            except Refused as error:
                self._note(error)
            else:
                self._count(1)
            yield 1 / per_s

    def _call(self, operation: str, **request: object) -> Generator[float, None, dict]:
        """boto3's legacy retries: ten attempts, with waits that double from 50 ms."""
        retries = 0
        while True:
            try:
                answer = self.engine.call(operation, **request)
            except Refused as error:
                self._note(error)
                if retries + 1 == _ATTEMPTS:
                    raise
                yield self.round_trip_s + _FIRST_WAIT_S * 2**retries
                retries += 1
            else:
                yield self.round_trip_s
                return answer

    def _note(self, error: Refused) -> None:
        if error.name not in _THROTTLES:
            raise error
        self.refused += 1

    def _count(self, items: int) -> None:
        self.done[int(seconds_since(self.engine, self._start_us))] += items
