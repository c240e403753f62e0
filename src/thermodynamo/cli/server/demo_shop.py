"""The demo's database and its one client: a shop whose orders nearly all share an index key."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from msgspec import json

from thermodynamo.api.operations import execute
from thermodynamo.capacity.settings import read_settings
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.items.errors import ApiError
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.store.memory import MemoryStore

SPEED = 30
ORDERS = 5_000  # They are written over and over, so the table stops growing.
# Steps of the golden ratio spread each second's orders evenly. With caps this low, random ones
# would overfill a partition now and then, and a cured index would not look it.
_STRIDE = 3_091
_WRITES_PER_S = 16
_WRITES_PER_READ = 4
_TICK_S = 0.05
_LONGEST_TICK_S = 0.5  # After a longer stall, the lost time is not made up.
_SETTINGS = {"limits.scale": "0.01", "index.buffer_units": "1500"}
_STATUSES = (*["NEW"] * 18, "PAID", "SHIPPED")

# The index has a sort key that lets its hot key be split, and then too little capacity.
_TABLE = {
    "AttributeDefinitions": [{"AttributeName": n, "AttributeType": "S"} for n in ("id", "status")],
    "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
    "ProvisionedThroughput": {"ReadCapacityUnits": 10, "WriteCapacityUnits": 40},
    "WarmThroughput": {"ReadUnitsPerSecond": 12_000, "WriteUnitsPerSecond": 8_000},
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by_status",
            "KeySchema": [
                {"AttributeName": "status", "KeyType": "HASH"},
                {"AttributeName": "id", "KeyType": "RANGE"},
            ],
            "Projection": {"ProjectionType": "ALL"},
            "ProvisionedThroughput": {"ReadCapacityUnits": 10, "WriteCapacityUnits": 12},
        }
    ],
}


class _ShopClock(Clock):
    """A clock that only the shop moves, so that its requests are evenly spaced on any machine."""

    @property
    def mode(self) -> str:
        return f"{SPEED}x"


class Shop:
    """A database in memory, and a client that keeps writing and reading its orders."""

    def __init__(self) -> None:
        self.db = Engine(MemoryStore(), read_settings(_SETTINGS))
        self.clock = _ShopClock(0, self.db.timeline)
        self._writes = 0
        self._call("CreateTable", _TABLE)

    def play(self, seconds: float) -> None:
        """Moves the clock on, and makes the requests that fall in that time."""
        for _ in range(round(seconds * _WRITES_PER_S)):
            self.clock.advance(SECOND_US // _WRITES_PER_S, self.db.timeline)
            self._writes += 1
            number = self._writes * _STRIDE % ORDERS
            key = {"id": {"S": f"order-{number:04}"}}
            status = _STATUSES[number % len(_STATUSES)]
            order = {**key, "status": {"S": status}, "version": {"N": str(self._writes)}}
            with suppress(ApiError):  # Throttles are what the demo is there to show.
                self._call("PutItem", {"Item": order})
            if self._writes % _WRITES_PER_READ == 0:
                with suppress(ApiError):
                    self._call("GetItem", {"Key": key})
        self.db.commit()

    def keep_playing(self) -> None:
        """Plays between the server's requests, for as long as its loop runs."""
        loop = asyncio.get_running_loop()

        def tick(last_s: float) -> None:
            now_s = loop.time()
            self.play(min(now_s - last_s, _LONGEST_TICK_S) * SPEED)
            loop.call_later(_TICK_S, tick, now_s)

        tick(loop.time())

    def _call(self, operation: str, request: Mapping[str, object]) -> None:
        body = json.encode({"TableName": "orders", **request})
        now_us = self.db.catch_up(self.clock.now_us())
        execute(self.db, f"DynamoDB_20120810.{operation}", body, now_us).result()
