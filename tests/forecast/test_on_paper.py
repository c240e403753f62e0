"""Scenarios whose outcome can be worked out by hand, played both ways where that is quick."""

import pytest

from tests.support.scenarios import event_times, play, series_at

either_way = pytest.mark.parametrize("exact", [False, True], ids=["flow", "exact"])


def close_to(expected):
    return pytest.approx(expected, rel=0.02)


def puts(rate, **values):
    return {"table": "things", "operation": "put", "rate": rate, "values": values}


def scenario(duration, table, load=None, **more):
    traffic = {"traffic": {"load": load}} if load else {}
    return {"duration": duration, "tables": {"things": {"key": ["pk"], **table}}, **traffic, **more}


def first_time(result, path):
    return next(at for at, value in zip(result.seconds, result.series[path], strict=True) if value)


@either_way
def test_burst_runs_out(exact):
    # 1,500 units in hand go at 15 - 5 a second.
    document = scenario("10m", {"read": 1, "write": 5}, puts("15/s", pk="unique"))
    result = play(document, exact=exact)
    assert first_time(result, "traffic/load/throttled") == close_to(150)
    assert result.traffic["load"]["accepted"] == close_to(1500 + 5 * 600)
    assert result.traffic["load"]["failed"] == close_to(10 * 450)
    assert [each.code for each in result.findings] == ["table-capacity"]


@pytest.mark.parametrize(("size", "per_second"), [("1KB", 1000), ("4KB", 250)])
def test_a_hot_item_gets_one_partitions_worth(size, per_second):
    load = {**puts("5000/s", pk="constant"), "item_size": size}
    result = play(scenario("2h", {"read": 100, "write": 20000}, load))
    assert result.traffic["load"]["accepted"] == close_to(per_second * 7200)
    assert result.tables["things"]["items"] == 1
    assert result.findings[0].code == "hot-key"


@pytest.mark.parametrize(("consistent", "per_second"), [(True, 3000), (False, 9000)])
def test_a_hot_item_is_read_at_one_partitions_worth(consistent, per_second):
    """Replicas give eventually consistent reads 4,500 units, at half a unit each."""
    load = {**puts("20000/s", pk="constant"), "operation": "get", "consistent": consistent}
    result = play(scenario("1h", {"read": 20000, "write": 100}, load))
    assert result.traffic["load"]["accepted"] == close_to(per_second * 3600)


@either_way
def test_back_pressure_holds_a_table_to_its_indexs_rate(exact):
    table = {"read": 1, "write": 50, "indexes": {"slow": {"key": ["other"], "read": 1, "write": 2}}}
    load = puts("12/s", pk="unique", other="unique")
    result = play(scenario("10m", table, load, model={"index.buffer_units": 400}), exact=exact)
    # The index's 600 units of burst, then its buffer, fill at 12 - 2 a second.
    assert event_times(result, "back-pressure-on") == [close_to(100)]
    assert result.traffic["load"]["accepted"] == close_to(600 + 400 + 2 * 600)
    backlog = "tables/things/indexes/slow/backlog"
    assert series_at(result, f"{backlog}/entries", 500) == close_to(400)
    assert series_at(result, f"{backlog}/lag_seconds", 500) == close_to(200)
    assert series_at(result, f"{backlog}/eta_seconds", 500) == close_to(200)
    assert set(result.tables["things"]["throttles"]) == {"IndexWriteProvisionedThroughputExceeded"}


def test_provisioned_cost_is_by_the_hour():
    result = play(scenario("10d", {"read": 1000, "write": 500}))
    assert result.cost_usd["total"] == close_to(240 * (1000 * 0.00013 + 500 * 0.00065))


def test_on_demand_cost_is_by_the_unit_with_indexes():
    table = {"indexes": {"other": {"key": ["other"], "projection": "keys"}}}
    load = {**puts("100/s", pk="unique", other="unique"), "item_size": "3KB"}
    result = play(scenario("10h", table, load, prices={"on_demand_million_writes": 1.25}))
    assert result.cost_usd["total"] == close_to(3.6 * (3 + 1) * 1.25)


def function(**fields):
    return {"table": "things", "values": {"pk": "unique"}, "items": 25, **fields}


@either_way
def test_a_function_is_billed_for_its_requests_and_its_memory(exact):
    job = function(items=1000, items_per_invocation=100, memory="2048MB", timeout="60s")
    prices = {"lambda_gb_second": 1, "lambda_million_requests": 1e6}
    document = scenario("5m", {}, functions={"job": job}, prices=prices)
    result = play({**document, "model": {"client.latency": 1}}, exact=exact)
    # Ten invocations, each of four batches that take a second.
    assert result.functions["job"]["accepted"] == 1000
    assert result.cost_usd["lambda"] == close_to(10 + 10 * 4 * 2)


def starts(result, name="job"):
    counts = result.series[f"functions/{name}/invocations"]
    return [
        at for at, n, was in zip(result.seconds[1:], counts[1:], counts, strict=False) if n > was
    ]


@either_way
@pytest.mark.parametrize("failure", ["error", "time-out"])
def test_a_failed_event_runs_again_after_one_and_two_minutes(exact, failure):
    """Observed on AWS: attempts near 0, 60 and 180 seconds, within 15."""
    job = function(
        items=500, item_size="100KB", retries="boto3" if failure == "time-out" else "none"
    )
    result = play(scenario("10m", {"read": 1, "write": 1}, functions={"job": job}), exact=exact)
    assert starts(result) == pytest.approx([0, 60, 180], abs=15)
    assert (result.functions["job"]["errors"], result.functions["job"]["retries"]) == (3, 2)


@either_way
def test_an_event_waits_for_concurrency(exact):
    """Observed on AWS: behind a 60 s run, an event was refused 7 times and ran at about 117 s."""
    job = function(items=50, items_per_invocation=25, invoke_next="before-writes", concurrency=1)
    document = scenario("5m", {}, functions={"job": {**job, "timeout": "90s"}})
    result = play({**document, "model": {"client.latency": 60}}, exact=exact)
    assert 6 <= result.functions["job"]["deferred"] <= 8
    assert 60 <= starts(result)[1] <= 135


@either_way
def test_with_no_concurrency_an_event_is_dropped(exact):
    result = play(scenario("1m", {}, functions={"job": function(concurrency=0)}), exact=exact)
    assert (result.functions["job"]["invocations"], result.functions["job"]["dropped"]) == (0, 1)


@either_way
def test_loop_detection_ends_a_chain(exact):
    job = function(items=2500, items_per_invocation=25)
    result = play(scenario("1m", {}, functions={"job": job}), exact=exact)
    assert (result.functions["job"]["invocations"], result.functions["job"]["dropped"]) == (16, 1)


@either_way
def test_each_retry_of_a_link_that_had_invoked_starts_another_chain(exact):
    job = function(
        items=2000, items_per_invocation=500, item_size="100KB", invoke_next="before-writes"
    )
    result = play(scenario("30m", {"read": 1, "write": 1}, functions={"job": job}), exact=exact)
    assert result.functions["job"]["invocations"] == 3 + 9 + 27 + 81
    assert result.findings[0].code == "runaway-function"


@either_way
def test_actions(exact):
    table = {"read": 1, "write": 50, "indexes": {"slow": {"key": ["other"], "read": 1, "write": 1}}}
    model = {"index.buffer_units": 100, "burst.seconds": 0, "control.delays": "none"}
    actions = [
        {"at": "2m", "update": "things/slow", "write": 2},
        {"at": "4m", "delete": "things/slow"},
        {"at": "6m", "stop": "load"},
        {"at": "8m", "restore": "things", "to": "4m"},
    ]
    load = puts("10/s", pk="unique", other="unique")
    result = play(scenario("10m", table, load, model=model, actions=actions), exact=exact)
    accepted = [series_at(result, "traffic/load/accepted", at) for at in (120, 240, 360, 600)]
    assert accepted == close_to([220, 460, 1660, 1660])
    assert result.tables["things"]["items"] == close_to(460)


@either_way
def test_deleting_from_an_empty_table_leaves_it_empty(exact):
    load = {**puts("5/s", pk="unique", other="unique"), "operation": "delete"}
    result = play(scenario("60s", {"indexes": {"by_other": {"key": ["other"]}}}, load), exact=exact)
    counts = [v for path, v in result.series.items() if path.endswith(("/items", "/bytes"))]
    assert [set(each) for each in counts] == [{0}] * 4


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"at": "61s", "write": 30}, "the one before it takes another"),
        ({"at": "5m", "write": 101}, "quota.account_units is 100"),
        ({"at": "5m", "write": {"min": 101, "max": 200}}, "quota.account_units is 100"),
    ],
)
def test_an_update_that_aws_would_refuse_changes_nothing(second, cause):
    actions = [{"update": "things", **each} for each in ({"at": "1m", "write": 20}, second)]
    model = {"quota.account_units": 100}
    result = play(scenario("10m", {"read": 5, "write": 5}, actions=actions, model=model))
    assert cause in result.events[-1].cause
    assert result.series["tables/things/write/capacity"][-1] == 20
