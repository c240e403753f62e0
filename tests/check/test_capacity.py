"""Capacity, sizes and cost."""

import pytest
from msgspec.structs import replace

from tests.support.designs import checked, declared_table, one_of, padding, rows, unique, verdicts
from tests.support.engine import Engine
from tests.support.requests import index, item, table
from thermodynamo.capacity.description import Scaling, ScheduledAction
from thermodynamo.capacity.settings import read_settings
from thermodynamo.check.sampling.sample import Sample
from thermodynamo.check.sampling.sketches import HELD, Distinct, Heaviest, Reservoir

STARVED = table("id", (100, 1000), gsi=[index("by_shop", "shop", (5, 50))])
LOCAL = table("pk sk", lsi=[index("by_other", "pk other", projection="KEYS_ONLY")])


def test_an_index_with_less_than_its_table_is_found_from_the_definition_alone():
    figures, (finding,) = checked(STARVED, fixes=True)
    assert verdicts([finding]) == [("index-capacity", "error")]
    assert finding["fixes"][0]["write"] == 1200
    assert figures["max_writes_per_second"] == 50
    assert "A sample (--items) would add" in figures["notes"][0]


def test_it_is_only_a_warning_if_the_stated_rate_fits():
    assert verdicts(checked(STARVED, write=40)[1]) == [("index-capacity", "warning")]


def test_it_is_only_a_warning_if_its_auto_scaling_could_not_be_read():
    findings = checked(STARVED, declared={"gaps": ["That auto scaling is left out."]})[1]
    assert verdicts(findings) == [("index-capacity", "warning"), ("unresolved", "warning")]


def test_a_sparse_index_needs_less():
    items = rows(400, id=unique, shop=lambda n, r: None if n % 25 else unique(n, r))
    figures, findings = checked(STARVED, items)
    assert (findings, figures["max_writes_per_second"]) == ([], 1000)


def test_an_index_that_no_item_is_in_has_no_limit():
    figures, findings = checked(STARVED, rows(10, id=unique))
    assert (findings, figures["indexes"]["by_shop"]["max_writes_per_second"]) == ([], None)
    assert "No item has shop" in figures["notes"][-1]


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        (Scaling(1000, 5000, 70), []),
        (Scaling(1000, 2000, 70), [("index-capacity", "error")]),
        (Scaling(1000, 5000, None), [("index-capacity", "error")]),
        (Scaling(5, 5000, 70), [("autoscaling-lag", "warning")]),
    ],
)
def test_an_index_must_scale_as_its_table_does(scaling, expected):
    ranges = {(None, "write"): Scaling(1000, 5000, 70), ("by_shop", "write"): scaling}
    assert verdicts(checked(STARVED, declared={"scaling": ranges})[1]) == expected


def test_a_rate_past_the_capacity_the_maximum_or_the_quota_is_an_error():
    capped = table(OnDemandThroughput={"MaxWriteRequestUnits": 100})
    for request, rate, action in (
        (table("id", (5, 5)), 6, "raise-capacity"),
        (capped, 101, "raise-maximum"),
        (table(), 40_001, "raise-quota"),
    ):
        (finding,) = checked(request, write=rate, fixes=True)[1]
        assert (finding["severity"], finding["fixes"][0]["action"]) == ("error", action)
        assert verdicts(checked(request, write=rate - 1)[1]) == []


def test_write_units_are_what_the_engine_charges_overwrites_included():
    request = table(
        "pk sk",
        gsi=[index("whole", "shop"), index("keys", "shop sk", projection="KEYS_ONLY")],
        lsi=[index("some", "pk shop", projection=["note"])],
    )
    sizes = {"note": padding(10, 1500), "body": padding(10, 3000)}
    fresh = rows(100, pk=unique, sk="a", shop=one_of(9), **sizes)
    again = rows(100, pk=one_of(5), sk="a", shop=one_of(2), body=lambda n, _: str(n), note=unique)
    items, engine = [*fresh, *again], Engine()
    engine.call("CreateTable", **request)
    put = {"TableName": "orders", "ReturnConsumedCapacity": "TOTAL"}
    answers = [engine.call("PutItem", Item=item(**each), **put) for each in items]
    charged = sum(each["ConsumedCapacity"]["CapacityUnits"] for each in answers) / len(items)
    assert checked(request, items)[0]["write_units_per_item"] == pytest.approx(charged, abs=0.001)


def test_monthly_cost():
    figures, _ = checked(table("id", gsi=[index("by_shop", "shop")]), write=100, read=1000)
    assert figures["monthly_cost_usd"] == {
        "on_demand": pytest.approx((200 * 0.625 + 500 * 0.125) * 3600 * 730 / 1e6),
        "provisioned": pytest.approx((200 * 0.00065 + 500 * 0.00013) * 730),
    }


def test_projections_that_multiply_cost():
    request = table("id", gsi=[index("by_shop", "shop"), index("by_user", "user")])
    items = rows(50, id=unique, shop=unique, user=unique, body="x" * 8000)
    figures, findings = checked(request, items, write=100, fixes=True)
    assert figures["write_units_per_item"] == 24
    assert verdicts(findings) == [("projection-cost", "warning")] * 2
    assert findings[0]["fixes"][0]["write_units"] == 17
    assert findings[0]["fixes"][0]["extra_monthly_cost_usd"] == pytest.approx(-1149.75, rel=0.01)


@pytest.mark.parametrize(
    ("most", "expected"),
    [("1MB", []), ("150KB", [("lsi-size", "warning")]), ("90KB", [("lsi-size", "error")])],
)
def test_a_collection_that_nears_the_limit_of_a_local_index(most, expected):
    items = rows(1000, pk=lambda n, _: f"k{n % 10}", sk=unique, other=unique, body="x" * 800)
    assert verdicts(checked(LOCAL, items, settings={"partition.max_bytes": most})[1]) == expected


def test_a_collection_that_fills_at_the_stated_rate():
    items = rows(1000, pk=one_of(4), sk=unique, other=unique, body="x" * 800)
    (finding,) = [
        each for each in checked(LOCAL, items, write=100)[1] if each["code"] == "lsi-size"
    ]
    assert "it is full in 4d" in finding["message"]


def test_sketches_stay_bounded_and_find_a_key_that_comes_late():
    heaviest, distinct, reservoir = Heaviest(), Distinct(), Reservoir()
    for n in range(50_000):
        key = b"late" if n > 40_000 and n % 4 == 0 else b"%d" % n
        heaviest.add(key, 1, 1, 1)
        distinct.add(key)
        reservoir.add(n)
    key, tally = heaviest.ranked()[0]
    assert (key, tally.items) == (b"late", pytest.approx(2500, abs=25))
    assert distinct.count == pytest.approx(47_500, rel=0.05)
    assert len(heaviest.ranked()) <= len(reservoir.in_order()) == HELD
    assert reservoir.in_order()[HELD // 2] == pytest.approx(25_000, rel=0.05)


@pytest.mark.parametrize(
    ("target", "schedule", "most"),
    [
        (70, "cron(0 8 * * ? *)", 900),
        (None, "rate(1 day)", 600),
        (70, "at(2020-01-01T00:00:00)", 200),
    ],
)
def test_a_scheduled_action_that_is_still_to_run_raises_the_ceiling(target, schedule, most):
    action = ScheduledAction(name="morning", schedule=schedule, minimum=600, maximum=900)
    scaling = {(None, "write"): Scaling(100, 200, target, scheduled=(action,))}
    figures, _ = checked(table("id", (5, 100)), declared={"scaling": scaling})
    assert figures["max_writes_per_second"] == most
    assert (f"count on the {most} write units" in figures["notes"][0]) == (most > 200)


def test_with_no_sample_items_have_the_tables_mean_size():
    declared = declared_table(STARVED)
    resources = declared.description.resources
    own = replace(resources[None], items=1000, size_bytes=4_500_000)
    declared.describe_as(resources=resources | {None: own})
    sample = Sample(declared, read_settings({}), 0)
    assert [sample.units_each(each, "write") for each in (None, "by_shop")] == [5, 5]
    assert sample.units_each(None, "read") == 1
