"""A stream's consumer: against arithmetic, and flows against `--exact`."""

import os
from random import Random

import pytest

from tests.support.scenarios import event_times, read
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast

either_way = pytest.mark.parametrize("exact", [False, True], ids=["flow", "exact"])
HOUR = 3600


def scenario(duration, rate, key="unique", partitions=1, **consumer):
    writes = {"table": "things", "operation": "put", "values": {"pk": key}, "rate": rate}
    return {
        "duration": duration,
        "tables": {"things": {"key": ["pk"], "read": 1, "write": 500, "partitions": partitions}},
        "traffic": {"writes": writes},
        "consumers": {"reader": {"table": "things", **consumer}},
    }


def reader(document, exact=False):
    return forecast(read(document), exact=exact).consumers["reader"]


def about(expected):
    return pytest.approx(expected, rel=0.03)


@either_way
def test_one_that_keeps_up_is_invoked_at_each_poll(exact):
    document = scenario("1m", "20/s", batch_time="50ms", record_time="2ms", memory="1GB")
    outcome = forecast(read(document), exact=exact)
    seen = outcome.consumers["reader"]
    assert (seen["processed"], seen["invocations"]) == (about(1200), about(240))
    assert (seen["peak_iterator_age_seconds"], seen["first_loss_seconds"]) == (0, None)
    usd = 240 * 0.2e-6 + (240 * 0.05 + 1200 * 0.002) * 0.0000166667
    assert seen["cost_usd"] == outcome.cost_usd["lambda"] == about(usd)


@either_way
def test_at_half_the_speed_it_ages_half_a_second_a_second(exact):
    seen = reader(scenario("5m", "4/s", batch_size=2, batch_time="1s"), exact)
    assert (seen["waiting"], seen["iterator_age_seconds"]) == (about(600), about(150))
    assert (seen["lost"], seen["first_loss_seconds"]) == (0, about(48 * HOUR))


def test_records_are_lost_once_they_are_a_day_old():
    document = scenario("3d", "400/s", record_time="10ms")
    document["traffic"]["writes"]["item_size"] = "20B"  # Too small to split the table.
    document["expect"] = [{"value": "consumers/reader/lost", "at": "31h", "max": 0}]
    outcome = forecast(read(document))
    seen = outcome.consumers["reader"]
    assert outcome.holds
    assert seen["peak_iterator_age_seconds"] == 24 * HOUR
    assert event_times(outcome, "records-lost") == [about(32 * HOUR)]
    assert (seen["lost"], seen["waiting"]) == (about(300 * 40 * HOUR), about(400 * 24 * HOUR))


@either_way
def test_one_that_starts_late_loses_what_is_too_old(exact):
    seen = reader(scenario("31h", "20/h", record_time="1ms", **{"from": "30h"}), exact)
    assert (seen["lost"], seen["processed"]) == (about(120), about(500))
    assert seen["first_loss_seconds"] == about(24 * HOUR)


def test_a_burst_that_it_will_get_through_is_no_loss():
    seen = reader(scenario("20m", {"0s": "400/s", "10m": "10/s"}, record_time="10ms"))
    assert (seen["iterator_age_seconds"], seen["first_loss_seconds"]) == (about(900), None)


@either_way
@pytest.mark.parametrize(("key", "processed"), [("unique", 960), ("constant", 240)])
def test_parallelization_does_not_help_one_item(exact, key, processed):
    document = scenario("2m", "12/s", key, batch_size=1, batch_time="500ms", parallelization=4)
    assert reader(document, exact)["processed"] == about(processed)


@either_way
def test_a_split_shard_is_read_before_its_children(exact):
    document = scenario("4m", "8/s", batch_size=1, batch_time="500ms")
    document["model"] = {"control.delays": "none"}
    document["actions"] = [{"at": "2m", "update": "things", "write": 4000}]
    seen = reader(document, exact)
    assert seen["shards"] > 1
    assert seen["processed"] == about(2 * 240)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "4"))))
def test_flow_and_exact_agree(seed):
    pick = Random(seed).choice
    document = scenario(
        "5m",
        pick(["9/s", {"0s": "14/s", "2m": "1/s"}, {"ramp": {"0s": "0/s", "4m": "14/s"}}]),
        pick(["unique", "constant", {"zipf": 1000}]),
        pick([1, 2, 4]),
        batch_size=pick([1, 5, 100]),
        batch_time=pick(["20ms", "700ms", "3s"]),
        record_time=pick(["0s", "30ms"]),
        parallelization=pick([1, 1, 3]),
    )
    flow, exact = reader(document), reader(document, exact=True)
    for count in ("records", "processed", "waiting"):
        assert flow[count] == pytest.approx(exact[count], abs=0.05 * exact["records"])
    # Chance decides which of several popular items are processed one after another.
    keys, consumer = document["traffic"]["writes"]["values"], document["consumers"]["reader"]
    if consumer["parallelization"] == 1 or keys["pk"] in ("unique", "constant"):
        peak = "peak_iterator_age_seconds"
        assert flow[peak] == pytest.approx(exact[peak], rel=0.05, abs=20)
    assert flow["invocations"] == pytest.approx(exact["invocations"], rel=0.15)


def test_it_is_written_as_it_was_read():
    keys = {"batch_size": 7, "batch_window": "2s", "record_time": "1.5ms", "parallelization": 3}
    document = scenario("1h", "1/s", batch_time="1s", memory="1GB", **keys, **{"from": "1m"})
    assert scenario_document(read(document))["consumers"] == document["consumers"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "Say how long reader takes"),
        ({"record_time": "10s"}, "A full batch would take 16m40s"),
        ({"batch_time": "1s", "parallelization": 11}, "1 to 10"),
        ({"batch_time": "1s", "table": "thing"}, "things"),
    ],
)
def test_a_mistake_is_named_with_its_line(keys, cause):
    with pytest.raises(ThermodynamoError, match=rf"scenario.yaml:\d+: .*{cause}"):
        read(scenario("1h", "1/s", **keys))


@either_way
@pytest.mark.parametrize(
    ("key", "items", "expiries"),
    [("unique", 0, 1800), ("unique", 900, 2700), ({"uniform": 600}, 0, 1800 / 2.718)],
)
def test_each_ttl_delete_is_a_record(key, items, expiries, exact):
    document = scenario("2m", "20/s", key, record_time="1ms", parallelization=3)
    document["tables"]["things"] |= {"ttl": "30s", "items": items}
    document["model"] = {"ttl.sweep_every": "1s"}
    seen = reader(document, exact)
    assert (seen["records"], seen["processed"]) == (about(2400 + expiries),) * 2


@either_way
def test_a_delete_that_finds_no_item_is_no_record(exact):
    document = scenario("1m", "20/s", {"uniform": 50}, record_time="1ms")
    document["tables"]["things"]["items"] = 50
    document["traffic"]["writes"]["operation"] = "delete"
    assert reader(document, exact)["records"] == about(50)


@either_way
def test_a_restored_table_has_no_ttl(exact):
    document = scenario("1h", "1/s", record_time="1ms")
    document["tables"]["things"] |= {"ttl": "50m", "items": 1000}
    document["traffic"]["writes"]["until"] = "1m"
    document["model"] = {"control.delays": "none"}
    document["actions"] = [{"at": "2m", "restore": "things", "to": "90s"}]
    outcome = forecast(read(document), exact=exact)
    assert outcome.tables["things"]["items"] == about(1030)
