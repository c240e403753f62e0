"""The virtual clock, the SDK's waits, capacity assertions and faults."""

import time
from datetime import timedelta

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, ReadTimeoutError

from tests.support.in_process import orders, put
from thermodynamo import Database, ThermodynamoError, intercept

NO_BURST = {"burst.seconds": 0}
ONCE = Config(retries={"total_max_attempts": 1})


def test_the_clock_starts_at_the_present_and_moves_by_calls_and_when_told(dynamo):
    began = dynamo.clock.time()
    assert began == pytest.approx(time.time(), abs=60)
    dynamo.client().list_tables()
    for by in (1, "1m", timedelta(hours=1)):
        dynamo.clock.advance(by)
    assert dynamo.clock.now().timestamp() - began == pytest.approx(3661.005, abs=1e-5)
    for by in (-1, float("nan"), "soon", 1e30, None):
        with pytest.raises(ThermodynamoError):
            dynamo.clock.advance(by)


@pytest.mark.parametrize("mode", ["legacy", "standard", "adaptive"])
def test_retries_take_virtual_time_and_repeat(mode, no_sleep):
    def run():
        with intercept(settings=NO_BURST) as db:
            config = Config(retries={"mode": mode, "total_max_attempts": 30})
            client = boto3.client("dynamodb", config=config)
            client.create_table(**orders(write=1))
            began = db.clock.time()
            answers = [put(client, n, note="x" * 30_000) for n in range(11)]
            retries = sum(answer["ResponseMetadata"]["RetryAttempts"] for answer in answers)
            assert db.state("orders")["write"]["throttled"] == retries >= 10
            return round(db.clock.time() - began, 3), retries

    first = run()
    assert first[0] > 290
    assert run() == first


@pytest.mark.parametrize("mode", ["standard", "adaptive"])
def test_a_client_that_outlives_a_test_starts_afresh_in_the_next(mode, no_sleep):
    config = Config(retries={"mode": mode, "total_max_attempts": 10})
    client = boto3.Session("any", "any").client(
        "dynamodb", "us-east-1", endpoint_url="http://127.0.0.1:1", config=config
    )

    def run():
        with intercept() as db:
            began, retries = db.clock.time(), []
            client.create_table(**orders())
            db.fail("ThrottlingException")
            for _ in range(15):
                with pytest.raises(ClientError) as raised:
                    put(client, "a")
                retries.append(raised.value.response["ResponseMetadata"]["RetryAttempts"])
            return round(db.clock.time() - began, 3), retries

    seconds, retries = run()
    assert (retries[0], retries[-1]) == (9, 0)
    assert seconds < 3600
    assert run() == (seconds, retries)


@pytest.mark.dynamo(settings={"control.delays": "real"})
def test_a_waiter_takes_virtual_time(dynamo, no_sleep):
    client, began = dynamo.client(), dynamo.clock.time()
    assert client.create_table(**orders())["TableDescription"]["TableStatus"] == "CREATING"
    client.get_waiter("table_exists").wait(TableName="orders")
    assert dynamo.clock.time() - began > 20


def test_1500_puts_that_share_an_index_key_are_all_found(dynamo):
    client = dynamo.client(config=ONCE)
    client.create_table(**orders(index=True))
    for n in range(1500):
        put(client, n, status="NEW")
    found = client.query(
        TableName="orders",
        IndexName="by_status",
        KeyConditions={
            "status": {"ComparisonOperator": "EQ", "AttributeValueList": [{"S": "NEW"}]}
        },
    )
    assert found["Count"] == 1500
    assert dynamo.report() == ""


def test_1000_transactions_on_one_item(dynamo):
    client, key = dynamo.client(config=ONCE), {"TableName": "orders", "Key": {"id": {"S": "a"}}}
    client.create_table(**orders())
    add = {"UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": {"N": "1"}}}
    for _ in range(1000):
        client.transact_write_items(TransactItems=[{"Update": key | add}])
    assert client.get_item(**key)["Item"]["n"] == {"N": "1000"}
    dynamo.assert_not_throttled()


def test_usage_counts_a_block_by_table_and_index(dynamo):
    client = dynamo.client()
    client.create_table(**orders(index=True))
    put(client, "before", status="NEW")
    with dynamo.usage() as used:
        put(client, "a", status="NEW", note="x" * 2500)
        client.get_item(TableName="orders", Key={"id": {"S": "a"}})
        client.create_table(**orders("scratch"))
        put(client, "a", "scratch")
        client.delete_table(TableName="scratch")
        with pytest.raises(ThermodynamoError, match="only after"):
            used["orders"]
    put(client, "after")
    assert (used["orders"].write, used["orders"].read) == (3, 0.5)
    assert (used["orders", "by_status"].write, used["scratch"].write) == (3, 1)
    assert (used.write, used.read, used.throttled) == (7, 0.5, 0)
    with pytest.raises(ThermodynamoError, match="There are: orders, orders/by_status, scratch"):
        used["order"]


@pytest.mark.dynamo(settings=NO_BURST)
def test_a_throttle_that_was_retried_away_still_counts(dynamo):
    client = dynamo.client()
    client.create_table(**orders(write=10))
    with dynamo.usage() as used:
        for n in range(20):
            put(client, n)
    assert used.throttled == used["orders"].throttles["TableWriteProvisionedThroughputExceeded"] > 0
    with pytest.raises(AssertionError, match=f"orders throttled: {used.throttled} TableWrite"):
        dynamo.assert_not_throttled()


def test_usage_counts_a_deleted_indexs_throttles_once():
    with intercept(settings=NO_BURST) as db:
        client = db.client(config=ONCE)
        client.create_table(**orders(write=10, index=True))
        throttled = 0
        with db.usage() as whole:
            for _ in range(300):
                try:
                    client.scan(TableName="orders", IndexName="by_status")
                    put(client, "a", status="NEW", note="x" * 40_000)
                except ClientError:
                    throttled += 1
            with db.usage() as deleting:
                deletion = [{"Delete": {"IndexName": "by_status"}}]
                client.update_table(TableName="orders", GlobalSecondaryIndexUpdates=deletion)
                db.clock.advance("1h")
        assert whole["orders", "by_status"].throttled > 0
        assert (whole.throttled, deleting.throttled) == (throttled, 0)


@pytest.mark.dynamo(settings=NO_BURST)
def test_the_log_suggests_what_a_test_can_do(dynamo, caplog):
    dynamo.client().create_table(**orders(write=10))
    for n in range(20):
        put(dynamo.client(), n)
    [line] = caplog.messages
    assert line.endswith('See `findings("orders")`, or give capacity="off" to turn this off.')


@pytest.mark.parametrize("end", ["close", "clear_faults", "reset"])
def test_a_fault_on_a_table_that_never_existed_is_reported(end):
    warning = "Fault 1 is never injected while there is no table ordres. Did you mean orders?"
    with Database() as db:
        db.fail("InternalServerError", table="ordres")
        db.fail("InternalServerError", table="orders")
        db.client().create_table(**orders())
        assert db.report() == warning
        listed = db._service.control("GET", "faults")["faults"]
        assert [fault.get("warning") for fault in listed] == [warning, None]
        db.client().delete_table(TableName="orders")
        with pytest.warns(UserWarning, match="ordres") as caught:
            getattr(db, end)()
    assert [str(each.message) for each in caught] == [warning]


def test_a_failure_under_intercept_says_that_an_index_was_behind():
    @intercept
    def test():
        with intercept() as db:
            db.client().create_table(**orders(index=True))
            db.pause_index("orders", "by_status")
            put(db.client(), "a", status="NEW")
            raise AssertionError

    with pytest.raises(AssertionError) as raised:
        test()
    assert raised.value.__notes__ == [
        "Thermodynamo:\norders/by_status is behind by 1 entry and 1s, and is paused"
    ]


def test_an_index_can_be_resumed_and_drained(dynamo):
    client = dynamo.client()
    client.create_table(**orders(index=True))
    for n, release in enumerate((dynamo.resume_index, dynamo.drain_index)):
        dynamo.pause_index("orders", "by_status")
        put(client, n, status="NEW")
        assert dynamo.state("orders")["indexes"]["by_status"]["items"] == n
        release("orders", "by_status")
        assert dynamo.state("orders")["indexes"]["by_status"]["items"] == n + 1


def test_faults(dynamo, no_sleep):
    client = dynamo.client()
    client.create_table(**orders())
    dynamo.fail("InternalServerError", table="orders", operation="PutItem", count=2)
    assert put(client, "a")["ResponseMetadata"]["RetryAttempts"] == 2
    dynamo.fail("InternalServerError", share=1)
    with pytest.raises(client.exceptions.InternalServerError):
        put(client, "b")
    dynamo.clear_faults()
    put(client, "c")
    assert dynamo.state("orders")["items"] == 2
    with pytest.raises(ThermodynamoError, match="Oops"):
        dynamo.fail("Oops", count=1)


def test_a_slow_answer_takes_virtual_time_and_may_time_out_after_the_write(dynamo, no_sleep):
    client = dynamo.client(config=ONCE.merge(Config(read_timeout=10)))
    client.create_table(**orders())
    began = dynamo.clock.time()
    dynamo.fail(latency="3s", count=1)
    put(client, "a")
    dynamo.fail(latency="1m", count=1)
    with pytest.raises(ReadTimeoutError):
        put(client, "b")
    assert dynamo.clock.time() - began == pytest.approx(13.01, abs=1e-3)
    assert dynamo.state("orders")["items"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"settings": {"limit.scale": 1}}, "Did you mean limits.scale"),
        ({"capacity": "none"}, "not 'none'"),
        ({"tables": "missing.yaml"}, "missing.yaml"),
        ({"table": "a"}, "no option 'table'. There are: settings, .*, passthrough, config"),
        ({"passthrough": ["S3"]}, "not 'S3'. Try 's3'"),
        ({"config": "fast"}, "config is a dict"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(ThermodynamoError, match=cause):
        intercept(**options).start()


def test_an_argument_of_the_wrong_kind_is_named(dynamo):
    with pytest.raises(ThermodynamoError, match="takes keywords"):
        intercept("template.yaml")
    with pytest.raises(ThermodynamoError, match="by its name"):
        dynamo.state(dynamo.resource().Table("orders"))
