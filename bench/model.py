"""What the capacity model costs as partitions multiply and time passes, with no server."""

import gc
import random
from collections.abc import Callable
from functools import partial
from statistics import median
from time import perf_counter

from tests.support.engine import Engine
from tests.support.requests import index, item, table
from tests.support.scaling import scale
from thermodynamo.capacity.partitions.partition_map import WRITE_CAP_UNITS
from thermodynamo.items.keys import key_of_request

_FEW, _MANY = 4, 10_000
_KEYS = 20_000
_IDLE_TABLES = 100
_HOUR_S, _MONTH_S = 3600, 30 * 24 * 3600


def run(rounds: int) -> None:
    _compare_partition_counts(rounds)
    _compare_idle_spans(rounds)


def _seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = perf_counter()
    work()
    return perf_counter() - start


def _print_row(name: str, runs: list[list[float]], factor: float) -> None:
    """`runs` has the seconds of the small case and of the large, for each round."""
    small, large = (median(each) * factor for each in zip(*runs, strict=True))
    print(f"| {name} | {small:,.2f} | {large:,.2f} | {large / small:.2f} |", flush=True)


def _partitioned(partitions: int) -> Engine:
    engine = Engine({"quota.table_units": _MANY * WRITE_CAP_UNITS})
    warm = {"WriteUnitsPerSecond": partitions * WRITE_CAP_UNITS}
    engine.call("CreateTable", **table("customer order_id", WarmThroughput=warm))
    assert len(engine.state()["partitions"]) == partitions
    return engine


def _route(engine: Engine, keys: list[dict]) -> None:
    orders = engine.db.catalog.for_items("orders")
    for key in keys:
        orders.resource.partitions.find(key_of_request(orders.key, key).row)


def _send(operation: str, member: str, engine: Engine, keys: list[dict]) -> None:
    """Over a minute of the engine's clock, so that one review of every partition is paid for."""
    for key in keys:
        engine.call(operation, TableName="orders", **{member: key})
        engine.advance(60 / len(keys))


def _compare_partition_counts(rounds: int) -> None:
    print(f"\nPartitions\n\n| Microseconds each | {_FEW} | {_MANY:,} | Ratio |")
    print("| --- | ---: | ---: | ---: |")
    draw = random.Random(0).randrange
    keys = [item(customer=f"customer-{draw(10**9)}", order_id=f"order-{n}") for n in range(_KEYS)]
    engines = [_partitioned(_FEW), _partitioned(_MANY)]
    works = {
        "Routing a key": _route,
        "PutItem": partial(_send, "PutItem", "Item"),
        "GetItem": partial(_send, "GetItem", "Key"),
    }
    for name, work in works.items():
        for engine in engines:
            work(engine, keys)
        runs = [[_seconds(partial(work, each, keys)) for each in engines] for _ in range(rounds)]
        _print_row(name, runs, 1e6 / _KEYS)


def _just_used_tables() -> Engine:
    engine = Engine()
    for name in (f"table-{number}" for number in range(_IDLE_TABLES)):
        by_shop = index("by_shop", "shop", (5, 5))
        engine.call("CreateTable", **table("id", (5, 5), name=name, gsi=[by_shop]))
        for index_name in (None, "by_shop"):
            for access in ("Read", "Write"):
                scale(engine, 5, 100, access, index_name, name, TargetValue=70)
        for number in range(20):
            engine.call("PutItem", TableName=name, Item=item(id=str(number), shop="shop"))
            engine.call("GetItem", TableName=name, Key=item(id=str(number)))
    return engine


def _compare_idle_spans(rounds: int) -> None:
    print(f"\n{_IDLE_TABLES} idle tables\n\n| Microseconds to advance | 1 hour | 30 days | Ratio |")
    print("| --- | ---: | ---: | ---: |")

    def advance(rested_s: int, span_s: int) -> float:
        engine = _just_used_tables()
        engine.advance(rested_s)
        return _seconds(partial(engine.advance, span_s))

    for name, rested_s in (("From their last request", 0), ("From an hour after it", _HOUR_S)):
        runs = [[advance(rested_s, span) for span in (_HOUR_S, _MONTH_S)] for _ in range(rounds)]
        _print_row(name, runs, 1e6)
