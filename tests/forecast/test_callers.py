"""SDK retries, unprocessed items and loads: against arithmetic, botocore and `--exact`."""

import os
from contextlib import suppress
from random import Random

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.support.scenarios import event_times, read
from thermodynamo import intercept
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload.sdks import BACKOFFS

either_way = pytest.mark.parametrize("exact", [False, True], ids=["flow", "exact"])
WRITES = {"table": "things", "values": {"pk": "unique"}}


def scenario(write=100, duration="1m", **load):
    return {
        "duration": duration,
        "model": {"burst.seconds": 0},
        "tables": {"things": {"key": ["pk"], "read": 5, "write": write}},
        "traffic": {"load": {**WRITES, "operation": "put", **load}},
    }


def totals(document, exact=False):
    return forecast(read(document), exact=exact).traffic["load"]


def about(expected):
    return pytest.approx(expected, rel=0.04)


def real_client(mode=None):
    client = boto3.client("dynamodb", config=Config(retries={"mode": mode}) if mode else None)
    client.create_table(
        TableName="things",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        ProvisionedThroughput={"ReadCapacityUnits": 5, "WriteCapacityUnits": 1},
    )
    return client


@pytest.mark.parametrize(("mode", "name"), [(None, "boto3"), ("legacy", "boto3-legacy")])
def test_botocore_makes_as_many_attempts_and_waits_as_long(mode, name):
    """One large item overdraws the table for 390 s, so every later call is throttled."""
    calls = 60 if name == "boto3" else 10
    with intercept(settings={"burst.seconds": 0}) as db:
        client = real_client(mode)
        client.put_item(TableName="things", Item={"pk": {"S": "a"}, "b": {"S": "x" * 400_000}})
        began = db.clock.time()
        for _ in range(calls):
            with suppress(ClientError):
                client.put_item(TableName="things", Item={"pk": {"S": "b"}})
        throttled, waited_s = db.state("things")["write"]["throttled"], db.clock.time() - began
    rate = {"0s": "0/s", "10s": "1/s", f"{10 + calls}s": "0/s"}
    document = scenario(1, "3m", rate=rate, retries=name)
    large = {"item_size": "391KB", "items": 1}
    document["traffic"]["large"] = {**WRITES, "operation": "put", **large}
    for exact in (False, True):
        seen = totals(document, exact)
        assert (seen["throttled"], seen["failed"]) == (about(throttled), about(calls))
    backoff = BACKOFFS[name]
    mean_s = sum(map(backoff.wait_us, range(backoff.attempts - 1))) / (backoff.attempts - 1) / 1e6
    assert waited_s / (throttled - calls) == pytest.approx(mean_s, rel=0.2)


def test_botocore_does_not_resend_unprocessed_items():
    with intercept(settings={"burst.seconds": 0}):
        puts = [{"PutRequest": {"Item": {"pk": {"S": str(n)}}}} for n in range(25)]
        answer = real_client().batch_write_item(RequestItems={"things": puts})
    assert answer["UnprocessedItems"]
    assert answer["ResponseMetadata"]["RetryAttempts"] == 0


@either_way
def test_the_retry_quota_belongs_to_a_client(exact, caplog):
    burst = {"rate": {"0s": "300/s", "10s": "0/s"}, "retries": "boto3"}
    one, many = (totals(scenario(**burst, clients=n), exact) for n in (1, 1000))
    assert one["failed"] == about(3000 - 1100)
    assert one["throttled"] < 2500 < 6000 < many["throttled"]
    assert many["failed"] < 0.85 * one["failed"]  # Its retries go on after the burst.
    assert not caplog.records  # A server's warnings are not for a simulation.


@either_way
def test_unprocessed_items_are_lost_unless_they_are_resent(exact):
    burst = {"operation": "batch-write", "rate": {"0s": "125/s", "10s": "0/s"}, "retries": "js-v2"}
    assert 140 <= totals(scenario(**burst), exact)["failed"] <= 190
    assert totals(scenario(**burst, unprocessed="resend"), exact)["failed"] <= 5


@either_way
@pytest.mark.parametrize("told", [{}, {"unprocessed": "drop"}], ids=["default", "drop"])
def test_a_function_resends_unless_told_not_to(exact, told):
    job = {**WRITES, "items": 2000, "timeout": "1m", "retries": "boto3", **told}
    document = {**scenario(1000), "traffic": {}, "functions": {"job": job}}
    seen = forecast(read(document), exact=exact).functions["job"]
    assert (seen["accepted"] + seen["failed"], seen["errors"]) == (2000, 0)
    assert (seen["failed"] > 0) == bool(told)


def test_invocations_that_compete_run_out_of_retries():
    chain = {"items": 1500, "items_per_invocation": 150, "invoke_next": "before-writes"}
    job = {**WRITES, **chain, "concurrency": 5, "timeout": "2m", "retries": "boto3"}
    played = read({**scenario(10, "3m"), "traffic": {}, "functions": {"job": job}})
    flow, exact = (forecast(played, exact=each).functions["job"] for each in (False, True))
    assert flow["errors"] == pytest.approx(exact["errors"], rel=0.5)
    assert exact["errors"] > 5


@either_way
@pytest.mark.parametrize(
    ("load", "write", "seconds"),
    [
        ({"items": 2000, "workers": 1}, 900, 10),  # A call takes 5 ms.
        ({"items": 1020, "workers": 4, "operation": "batch-write"}, 20, 50),
        ({"items": 1020, "workers": 8, "retries": "boto3"}, 20, 50),
        ({"items": 1000, "rate": "25/s", "from": "5s"}, 100, 45),
    ],
)
def test_a_load_finishes_as_fast_as_it_is_let(exact, load, write, seconds):
    outcome = forecast(read(scenario(write, **load)), exact=exact)
    seen = outcome.traffic["load"]
    assert (seen["accepted"], seen["failed"], seen["remaining"]) == (load["items"], 0, 0)
    assert seen["finish_seconds"] == pytest.approx(seconds, rel=0.04, abs=1)
    assert event_times(outcome, "finished") == [pytest.approx(seen["finish_seconds"], abs=0.5)]


@pytest.mark.parametrize(("duration", "is_done"), [("1h", False), ("1d", True)])
def test_a_large_load_has_a_finishing_time_even_past_the_end(duration, is_done):
    load = {"operation": "batch-write", "items": 500_000_000, "workers": 64, "item_size": "500B"}
    document = scenario(10_000, duration, **load)
    document["expect"] = [{"value": "traffic/load/finish_seconds", "min": 49_000, "max": 51_000}]
    outcome = forecast(read(document))
    assert outcome.holds
    assert (outcome.traffic["load"]["remaining"] == 0) == is_done


def test_a_load_that_is_stopped_stays_unfinished():
    document = {**scenario(items=9000, workers=4), "actions": [{"at": "29s", "stop": "load"}]}
    assert totals(document)["remaining"] == about(6000)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_flow_and_exact_agree(seed):
    pick = Random(seed).choice
    sdks = list(BACKOFFS)

    def operation():
        told = {"operation": "batch-write", "unprocessed": pick(["resend", "resend", "drop"])}
        return pick([{}, told])

    rate = {"0s": "5/s", "20s": pick(["15/s", "30/s", "60/s"]), "50s": "5/s"}
    app = {"rate": rate, "retries": pick(sdks), "clients": pick([1, 20]), **operation()}
    document = scenario(pick([20, 40]), "2m", **app)
    if pick([True, False]):
        load = {"items": 1500, "workers": pick([1, 4]), "retries": pick(sdks), **operation()}
        document["traffic"]["backfill"] = {**WRITES, "operation": "put", **load}
    flow, exact = (forecast(read(document), exact=each).traffic for each in (False, True))
    offered = sum(each["offered"] for each in exact.values())
    for count in ("accepted", "failed"):
        errors = (abs(flow[name][count] - exact[name][count]) for name in exact)
        assert sum(errors) <= 0.05 * offered, (document["traffic"], flow, exact)


@pytest.mark.parametrize(
    "keys",
    [
        {"operation": "batch-write", "rate": "5/s", "unprocessed": "resend", "clients": 3},
        {"operation": "batch-write", "items": 9, "workers": 2, "unprocessed": "drop"},
        {"items": 9, "workers": 2, "rate": "5/s", "retries": "boto3-legacy"},
    ],
)
def test_it_is_written_as_it_was_read(keys):
    document = scenario(**keys)
    written = scenario_document(read(document))["traffic"]["load"]
    assert written.items() >= document["traffic"]["load"].items()
    assert ("rate" in written) == ("rate" in keys)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rate": "5/s", "workers": 2}, "Only a load has `workers`"),
        ({"rate": "5/s", "unprocessed": "resend"}, "Only a batch"),
        ({"items": 5, "timeout": "1s"}, "takes no `timeout`"),
        ({"items": 5, "workers": 0}, "1 to 100,000"),
    ],
)
def test_a_mistake_is_named_with_its_line(keys, cause):
    with pytest.raises(ThermodynamoError, match=rf"scenario.yaml:\d+: .*{cause}"):
        read(scenario(**keys))
