"""What `check` says of random designs and logs of writes, against what the engine then does.

`make sweep` tries many more seeds.
"""

import os
from collections import Counter
from itertools import count, islice
from random import Random

import pytest

from tests.support.designs import assessed, checked, declared_table, timestamp, unique
from tests.support.engine import Engine
from tests.support.requests import index, item, table
from tests.support.server import Refused
from thermodynamo.capacity.description import Scaling
from thermodynamo.check.sampling.history import KEPT_KEYS
from thermodynamo.files.creation import create_if_missing

SWEEP = int(os.environ.get("SEEDS", "0"))
THROTTLES = (
    "ProvisionedThroughputExceededException",
    "ThrottlingException",
    "RequestLimitExceeded",
)
UNLIMITED = {"limits.scale": 1_000_000}


def seeds(quick):
    return pytest.mark.parametrize("seed", range(max(quick, SWEEP)))


def created(request, settings, scaling=None):
    engine = Engine({"control.delays": "real", **settings})
    declared = declared_table(request, scaling)
    create_if_missing(engine.db, declared, engine.now_us)
    return engine


def accepts(engine, row, operation="PutItem"):
    member = "Item" if operation == "PutItem" else "Key"
    try:
        engine.call(operation, TableName="orders", **{member: item(**row)})
    except Refused as refusal:
        if refusal.name not in THROTTLES:
            raise
        return False
    return True


def random_projection(random):
    return random.choice(["ALL", "KEYS_ONLY", ["note"], ["note", "body"]])


def random_design(random):
    keys = random.sample(["status", "status created", "shop sk", "sk pk"], random.randint(0, 3))
    gsi = [index(f"global{n}", k, None, random_projection(random)) for n, k in enumerate(keys)]
    keys = random.sample(["pk created", "pk shop"], random.randint(0, 2))
    lsi = [index(f"local{n}", k, None, random_projection(random)) for n, k in enumerate(keys)]
    return table("pk sk", gsi=gsi, lsi=lsi)


def random_log(random, keys, writes, sizes=(1, 10, 900, 1100, 9000)):
    """Items that grow and shrink, enter and leave indexes, move in them, or stay as they are."""
    choices = {
        "status": [None, None, "open", "paid"],
        "created": [None, "a", "b", "c"],
        "shop": [None, "x", "y"],
        "note": [None, *("n" * size for size in sizes), "m"],
        "body": [None, *("b" * size for size in sizes), {"a": 1, "b": 2}, {"b": 2, "a": 1}],
        "counter": range(100),
    }
    changing = {name: random.choice([0, 0.1, 0.5, 1]) for name in choices}
    key_of = random.choice(
        [
            lambda n: n % keys,
            lambda n: random.randrange(keys),
            lambda n: int(keys * random.random() ** 3),
            lambda n: random.randrange(20) if n % 2 else n // 2 % keys,
        ]
    )
    items = {}
    for key in map(key_of, range(writes)):
        old = items.get(key, {})
        items[key] = {
            name: old[name] if old and random.random() >= changing[name] else random.choice(values)
            for name, values in choices.items()
        }
        given = [pair for pair in items[key].items() if pair[1] is not None]
        random.shuffle(given)
        yield {"pk": f"p{key // 3}", "sk": f"s{key % 3}", **dict(given)}


def units_of(request, log):
    """The units of a whole log by index, as the engine charges them and as `check` has them."""
    engine, charged = created(request, UNLIMITED), Counter()

    def written():
        for row in log:
            put = {"TableName": "orders", "Item": item(**row), "ReturnConsumedCapacity": "INDEXES"}
            consumed = engine.call("PutItem", **put)["ConsumedCapacity"]
            local = consumed.get("LocalSecondaryIndexes", {})
            charged[None] += sum(e["CapacityUnits"] for e in (consumed["Table"], *local.values()))
            for name, each in (local | consumed.get("GlobalSecondaryIndexes", {})).items():
                charged[name] += each["CapacityUnits"]
            yield row

    sample = assessed(request, written()).sample
    found = {name: sample.units_each(name, "write") * sample.items for name in sample.profiles}
    return {name: charged[name] for name in found}, found, sample


@seeds(12)
def test_units_are_exactly_the_engines(seed):
    random = Random(seed)
    log = random_log(random, random.choice([1, 10, 100]), 300)
    charged, found, _ = units_of(random_design(random), log)
    assert found == pytest.approx(charged, rel=1e-12)


@pytest.mark.skipif(not SWEEP, reason="It takes minutes. test_history.py is its quick form.")
@pytest.mark.parametrize("seed", range(1 + SWEEP // 30))
def test_units_are_within_two_percent_past_the_keys_that_are_kept(seed):
    random = Random(seed)
    log = random_log(random, 3 * KEPT_KEYS, 8 * KEPT_KEYS, (1, 1100, 2500))
    charged, found, sample = units_of(random_design(random), log)
    assert not sample.history.is_exact
    assert found == pytest.approx(charged, rel=0.02)


def test_items_that_enter_and_leave_a_sparse_index_are_throttled_as_check_says():
    request = table("id", (5, 100), gsi=[index("open", "status", (5, 60), "KEYS_ONLY")])
    log = [{"id": str(n // 2), **({} if n % 2 else {"status": f"open-{n}"})} for n in range(2000)]
    figures, findings = checked(request, log, write=100)
    assert (figures["max_writes_per_second"], findings[0]["code"]) == (60, "index-capacity")
    engine = created(request, {"burst.seconds": 0, "index.buffer_units": 10})
    assert in_order(engine, iter(log), 100, 10, 10) == pytest.approx(60, rel=0.05)


def test_a_removed_entry_counts_against_the_key_that_it_had():
    request = table("id", gsi=[index("by_status", "status")])
    log = [{"id": str(n // 2), "status": "done" if n % 2 else "new"} for n in range(600)]
    figures, _ = checked(request, log)
    assert figures["limited_by"]["key"] == {"status": {"S": "new"}}
    assert figures["max_writes_per_second"] == 1000  # Each write puts or deletes a "new" entry.


def in_order(engine, log, offered, settling_s, measured_s, operation="PutItem"):
    """The items a second that pass, if a throttled one is sent again before the next."""
    row, passed = next(log), 0
    for n in range(round(offered * (settling_s + measured_s))):
        engine.advance(1 / offered)
        if accepts(engine, row, operation):
            row, passed = next(log), passed + (n >= offered * settling_s)
    return passed / measured_s


def random_load(random):
    """A design, its settings, and an endless log whose mix is the same in any stretch of it."""
    on_demand = random.random() < 0.5
    units, index_units = (None if on_demand else (5, random.randint(15, 60)) for _ in range(2))
    index_key = random.choice(["status", "status created", "shop"])
    gsi = [index("global", index_key, index_units, random_projection(random))]
    lsi = [index("local", "pk created", None, random_projection(random))] * (random.random() < 0.3)
    maximum = {"MaxWriteRequestUnits": random.randint(15, 60)}
    members = {"OnDemandThroughput": maximum} if on_demand and random.random() < 0.3 else {}
    settings = {
        "limits.scale": 0.02,
        "quota.table_units": 3000,
        "burst.seconds": 0,
        "split.after": "10s",
        "index.buffer_units": 50,
    }
    lives = random.choice([["open"], ["open", None], ["open", "paid"], [None, None, "open"]])
    whale_every, sizes = random.choice([0, 0, 1, 2]), random.choice([[10], [10, 1500], [1500, 10]])

    def log():
        for n in count():
            pk = "whale" if whale_every and n % whale_every == 0 else unique(n, random)
            row = {"pk": pk, "sk": timestamp(n, random), "created": timestamp(n, random)}
            shop = unique(n, random)
            for step, status in enumerate(lives):
                open_ = {"status": status, "shop": shop} if status else {}
                yield row | open_ | {"note": "n" * sizes[step % len(sizes)]}

    return table("pk sk", units, gsi=gsi, lsi=lsi, **members), settings, log()


@seeds(3)
def test_writes_are_sustained_at_the_limit(seed):
    request, settings, log = random_load(Random(seed))
    figures, _ = checked(request, [next(log) for _ in range(1200)], settings=settings)
    limit = figures["max_writes_per_second"]
    sustained = in_order(created(request, settings), log, 1.5 * limit, 70, 40)
    assert limit == pytest.approx(sustained, rel=0.05), figures["limited_by"]


@pytest.mark.parametrize(
    ("units", "settings", "cause"),
    [
        ((5, 3000), {"split.enabled": False, "limits.scale": 0.01}, "partitions"),
        ((20, 50), {"index.reads_base_table": True}, "table-reads"),
        ((9000, 60), {"adaptive.enabled": False}, "key"),
    ],
)
def test_the_limits_that_settings_bring(units, settings, cause):
    request = table("id", units, gsi=[index("by_shop", "shop", units)])
    settings, random = settings | {"burst.seconds": 0, "index.buffer_units": 50}, Random(0)
    shop = (lambda *_: "one") if cause == "key" else unique
    log = ({"id": unique(n, random), "shop": shop(n, random)} for n in count())
    figures, _ = checked(request, [next(log) for _ in range(500)], settings=settings)
    limit, engine = figures["max_writes_per_second"], created(request, settings)
    passed = [engine.advance(0.5 / limit) or accepts(engine, next(log)) for _ in range(3000)]
    assert figures["limited_by"]["cause"] == cause
    assert sum(passed[1000:]) == pytest.approx(1000, rel=0.05)


def test_a_hot_key_shares_its_partition_if_splits_are_off():
    request, random = table("id", (5, 4000)), Random(0)
    settings = {"split.enabled": False, "limits.scale": 0.02}
    log = ({"id": "whale" if n % 5 < 2 else unique(n, random)} for n in count())
    figures, _ = checked(request, [next(log) for _ in range(500)], settings=settings)
    limit = figures["max_writes_per_second"]
    assert in_order(created(request, settings), log, 2 * limit, 5, 30) == pytest.approx(limit, 0.05)


def test_the_shards_that_it_asks_for_take_the_rate():
    request, random = table("id", gsi=[index("by_status", "status created")]), Random(0)
    settings = {"limits.scale": 0.02, "split.after": "10s", "index.buffer_units": 20}

    def log(shards):
        for n in count():
            status = f"NEW#{n % shards}"
            yield {"id": unique(n, random), "status": status, "created": timestamp(n, random)}

    (finding,) = checked(request, islice(log(1), 100), settings=settings, write=55, fixes=True)[1]
    fix = finding["fixes"][0]
    assert fix["effect"].startswith("takes 55 writes a second, for $")
    warm = fix["patch"]["tables"]["orders"]["indexes"]["by_status"]["prewarm"]["write"]
    request["GlobalSecondaryIndexes"][0]["WarmThroughput"] = {"WriteUnitsPerSecond": warm}
    engine = created(request, settings)
    assert in_order(engine, log(fix["shards"]), 55, 0, 30) == pytest.approx(55, 0.002)


@pytest.mark.parametrize(("units", "size"), [(None, 10), (None, 9000), ((10, 5), 5000)])
def test_reads_are_sustained_at_the_limit(units, size):
    request, settings = table("id", units), {"limits.scale": 0.01, "burst.seconds": 0}
    row = {"id": "settings", "body": "x" * size}
    limit = checked(request, [row] * 20, settings=settings)[0]["max_reads_per_second"]
    engine, keys = created(request, settings), ({"id": "settings"} for _ in count())
    assert accepts(engine, row)
    assert limit == pytest.approx(in_order(engine, keys, 2 * limit, 5, 10, "GetItem"), rel=0.05)


def waits(request, settings, scaling, attributes):
    """The seconds that `check` says a new table throttles for at its limit, and the engine's."""
    random = Random(0)
    log = ({name: each(n, random) for name, each in attributes.items()} for n in count())
    sample = [next(log) for _ in range(500)]
    figures, _ = checked(request, sample, settings=settings, declared={"scaling": scaling})
    said = figures["seconds_to_scale"]["write"] + figures["seconds_to_split"]["write"]
    rate, engine = 0.999 * figures["max_writes_per_second"], created(request, settings, scaling)
    engine.advance(300)  # Capacity that was raised to its minimum earns the burst for that.
    throttled = Counter()  # By second.
    for n in range(round(rate * (1.2 * said + 10))):
        engine.advance(1 / rate)
        throttled[int(n / rate) + 1] += not accepts(engine, next(log))
    return said, throttled, rate


@seeds(3)
def test_the_wait_for_auto_scaling(seed):
    random = Random(seed)
    most = random.randint(3, 12)
    scaled = random.choice([[None], ["by_shop"], [None, "by_shop"]])
    scaling = {
        (name, "write"): Scaling(random.randint(1, 3), most, random.choice([20, 45, 70]))
        for name in scaled
    }
    units = {name: (5, 1 if name in scaled else most) for name in (None, "by_shop")}
    request = table("id", units[None], gsi=[index("by_shop", "shop", units["by_shop"])])
    settings = {"burst.seconds": random.choice([0, 60, 300]), "index.buffer_units": 100}
    said, throttled, _ = waits(request, settings, scaling, {"id": unique, "shop": unique})
    assert said == pytest.approx(max(+throttled, default=0), rel=0.05)


@seeds(2)
def test_the_wait_for_splits(seed):
    random = Random(seed)
    key, quota = random.choice([(unique, 6000), (lambda *_: "all", 1500), (lambda *_: "all", 2500)])
    settings = {"limits.scale": 0.03, "quota.table_units": quota}
    settings["split.after"] = random.randint(20, 40)
    said, throttled, rate = waits(table("pk sk"), settings, {}, {"pk": key, "sk": unique})
    # Keys fall at random, so a partition that is within its cap still throttles now and then.
    last = max(second for second, n in throttled.items() if n > 0.03 * rate)
    # A second round waits up to a sixth of `split.after` more, by the hash of where the first cut.
    chance_s = settings["split.after"] / 6 * (quota == 2500)
    assert abs(said - last) <= 0.05 * last + chance_s
