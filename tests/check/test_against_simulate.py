"""The limits that `check` reckons, against what `simulate` makes of the scenario that it writes."""

import pytest
import yaml

from tests.support.designs import assessed, day, one_of, padding, rows, skewed, timestamp, unique
from tests.support.requests import index, table
from tests.support.scenarios import play
from thermodynamo.capacity.description import Scaling
from thermodynamo.check.scenario_file import scenario_text


def by_status(key="status created", units=None, index_units=None, **options):
    return table("id", units, gsi=[index("by_status", key, index_units, **options)])


def sometimes(n, random):
    return None if n % 4 else "OPEN"


def two_kinds(n, random):
    return f"ORDER#{timestamp(n, random)}" if n % 5 < 2 else f"USER#{unique(n, random)}"


ORDERS = {"id": unique, "status": "NEW", "created": timestamp}
SCALED = {"declared": {"scaling": {(None, "write"): Scaling(200, 3000, 70)}}}
QUOTA = {"settings": {"quota.table_units": 12_000}}
LOCAL = table("pk sk", lsi=[index("by_other", "pk other")])
DESIGNS = {
    "one index key": (by_status("status"), ORDERS, {}),
    "one index key that rises": (by_status(), ORDERS, {}),
    "five shards": (by_status(), ORDERS | {"status": one_of(5)}, {}),
    "a sparse index": (by_status(), ORDERS | {"status": sometimes}, {}),
    "mixed sizes": (by_status(), ORDERS | {"body": padding(100, 100, 4000)}, {}),
    "keys only": (by_status(projection="KEYS_ONLY"), ORDERS | {"body": "x" * 2500}, {}),
    "a starved index": (by_status("status", (5, 900), (5, 200)), ORDERS | {"status": unique}, {}),
    "a date": (table("pk sk"), {"pk": day, "sk": unique}, {}),
    "a local index": (LOCAL, {"pk": "all", "sk": unique, "other": unique}, {}),
    "one item": (table("id"), {"id": "counter"}, {}),
    "three items": (
        table("pk sk"),
        {"pk": " ", "sk": lambda n, _: ["007", "null", "a: b\n"][n % 3]},
        {},
    ),
    "provisioned": (table("id", (5, 2500)), {"id": unique}, {}),
    "auto scaling": (table("id", (5, 200)), {"id": unique}, SCALED),
    "well spread": (table("id"), {"id": unique}, QUOTA),
    "one key that splits": (table("pk sk"), {"pk": "all", "sk": unique}, QUOTA),
}
SKEWED = {
    "two kinds of item": (table("pk sk"), {"pk": "all", "sk": two_kinds}, {}),
    "in a table": (table("pk sk"), {"pk": skewed(0.3), "sk": timestamp}, {}),
    "in an index": (by_status(), ORDERS | {"status": skewed(0.4)}, {}),
}


def played(it, options):
    document = yaml.safe_load(scenario_text([it], options.get("settings", {})))
    return play(document | {"duration": "1h"})


def settled(design, factor, access="write"):
    """The limit, and the items a second that pass at the end when `factor` times it is offered."""
    request, attributes, options = design
    it = assessed(request, rows(600, **attributes), **options)
    limit = it.tightest[access].rate
    it.stated |= {"write": 0, access: factor * limit}
    it = type(it)(it.sample, it.stated)
    result = played(it, options)
    start = len(result.seconds) * 9 // 10
    accepted = (series for path, series in result.series.items() if path.endswith("/accepted"))
    items = sum(series[-1] - series[start] for series in accepted)
    return limit, items / (result.seconds[-1] - result.seconds[start])


@pytest.mark.parametrize("name", DESIGNS)
def test_writes_settle_at_the_limit(name):
    limit, rate = settled(DESIGNS[name], 1.5)
    assert limit == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("name", ["one item", "provisioned", "a local index"])
def test_reads_settle_at_the_limit(name):
    limit, rate = settled(DESIGNS[name], 1.5, "read")
    assert limit == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("name", SKEWED)
def test_refusals_begin_at_the_limit_of_a_skewed_key(name):
    """Past the limit the other keys may still pass, so the whole rate has no ceiling to settle at."""
    limit, below = settled(SKEWED[name], 0.95)
    assert below == pytest.approx(0.95 * limit, rel=0.001)
    assert settled(SKEWED[name], 1.05)[1] < 0.995 * 1.05 * limit


@pytest.mark.parametrize("name", ["well spread", "one key that splits", "auto scaling"])
def test_the_time_to_get_there(name):
    request, attributes, options = DESIGNS[name]
    limit = assessed(request, rows(600, **attributes), **options).tightest["write"].rate
    it = assessed(request, rows(600, **attributes), write=limit, **options)
    result = played(it, options)
    failed = result.series["traffic/orders-writes-1/failed"]
    seconds = next(
        at for at, n in zip(result.seconds, failed, strict=True) if n >= 0.995 * failed[-1]
    )
    assert sum(it.seconds_to("write", limit)) == pytest.approx(seconds, rel=0.3)
