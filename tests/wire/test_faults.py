"""Faults, as SDKs and the command meet them."""

import json
import select
import socket
from contextlib import closing

import pytest
from botocore.exceptions import ClientError
from botocore.session import get_session

from tests.support.requests import item, table
from tests.support.server import Server
from tests.wire.test_http import exchange, raw
from thermodynamo.api.operations import DYNAMODB_OPERATIONS
from thermodynamo.engine.faults.rules import LIMIT, OPERATIONS_WITH


@pytest.fixture(scope="module")
def _server():
    with closing(Server("--in-memory", "--clock", "manual")) as server:
        yield server


@pytest.fixture
def server(_server):
    _server.control("POST", "reset")
    assert _server.control("GET", "faults") == {"faults": []}
    _server.call("CreateTable", **table("id", (100, 100)))
    return _server


def put(client, key="a"):
    try:
        client.put_item(TableName="orders", Item=item(id=key))
    except ClientError as error:
        return error.response["Error"]["Code"]
    return "ok"


@pytest.mark.parametrize(
    "error",
    [
        "InternalServerError",
        "ProvisionedThroughputExceededException",
        "ThrottlingException",
        "RequestLimitExceeded",
        "TransactionConflictException",
    ],
)
def test_a_fault_is_injected_at_its_key_for_its_count_and_writes_nothing(server, client, error):
    server.control("POST", "faults", table="orders", key=item(id="a"), error=error, count=2)
    assert [put(client, key) for key in "aba"] == [error, "ok", error]
    assert server.state()["items"] == 1
    assert put(client) == "ok"


def test_a_seeded_share_repeats(server, client):
    def run(seed):
        server.control("DELETE", "faults")
        server.control("POST", "faults", error="InternalServerError", share=0.5, seed=seed)
        return [put(client) for _ in range(30)]

    first = run(1)
    assert first == run(1) != run(2)
    assert 7 < first.count("ok") < 23


def test_a_retry_loop_finishes_a_batch_left_unprocessed(server, client):
    server.control("POST", "faults", error="UnprocessedItems")
    left, sizes = {"orders": [{"PutRequest": {"Item": item(id=k)}} for k in "abcde"]}, []
    while left := client.batch_write_item(RequestItems=left)["UnprocessedItems"]:
        sizes.append(len(left["orders"]))
    assert (sizes, server.state()["items"]) == ([2, 1], 5)
    found = client.batch_get_item(RequestItems={"orders": {"Keys": [item(id=k) for k in "ab"]}})
    assert found["UnprocessedKeys"]["orders"]["Keys"] == [item(id="b")]


def test_a_conflict_cancels_a_transaction_and_spares_plain_reads(server, client):
    server.control("POST", "faults", table="orders", key={"id": "b"}, error="TransactionConflict")
    puts = [{"Put": {"TableName": "orders", "Item": item(id=key)}} for key in "ab"]
    with pytest.raises(ClientError, match=r"\[None, TransactionConflict\]"):
        client.transact_write_items(TransactItems=puts)
    assert client.scan(TableName="orders")["Count"] == 0


def test_other_operations_get_faults_only_by_name(server, client):
    server.control("POST", "faults", error="InternalServerError")
    server.control("POST", "faults", table="orders", operation="DescribeTable", error="Throttling")
    assert client.list_tables()["TableNames"] == ["orders"]
    with pytest.raises(ClientError, match="ThrottlingException"):
        client.describe_table(TableName="orders")


def test_the_operations_that_can_exceed_a_limit_are_those_of_the_service_models():
    models = map(get_session().get_service_model, ("dynamodb", "dynamodbstreams"))
    assert OPERATIONS_WITH[LIMIT] == {
        name
        for model in models
        for name in set(model.operation_names) & set(DYNAMODB_OPERATIONS)
        if LIMIT in (shape.name for shape in model.operation_model(name).error_shapes)
    }


def test_a_streams_reader_can_be_told_that_it_exceeds_a_limit(server, client):
    stream = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
    changed = client.update_table(TableName="orders", StreamSpecification=stream)
    arn, streams = changed["TableDescription"]["LatestStreamArn"], server.client("dynamodbstreams")
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    iterator = streams.get_shard_iterator(
        StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="LATEST"
    )["ShardIterator"]
    server.control("POST", "faults", table="orders", operation="GetRecords", error=LIMIT, count=1)
    with pytest.raises(streams.exceptions.LimitExceededException):
        streams.get_records(ShardIterator=iterator)
    assert streams.get_records(ShardIterator=iterator)["Records"] == []


def test_latency_keeps_order_and_stalls_no_other_connection(server, client):
    server.control("POST", "faults", operation="Scan", latency="50ms")
    said = exchange(server, raw("Scan", {"TableName": "orders"}) + raw("ListTables", {}))
    assert said.index(b"ScannedCount") < said.index(b"TableNames")
    server.control("POST", "faults", operation="Scan", latency="5m")
    with socket.create_connection(("127.0.0.1", server.port)) as held:
        held.sendall(raw("Scan", {"TableName": "orders"}))
        while not server.control("GET", "faults")["faults"][1]["struck"]:
            pass
        assert put(client) == "ok"
        assert select.select([held], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ({}, "needs an error"),
        ({"error": "Oops"}, "Try InternalServerError"),
        ({"latency": 1, "operation": "PutItme"}, "Try PutItem"),
        ({"error": "UnprocessedItems", "operation": "GetItem"}, "never gives"),
        ({"latency": 1, "table": "orders", "key": {"pk": "a"}}, "does not fit"),
        ({"latency": 1, "table": "orders", "operation": "ListTables"}, "names no table"),
        ({"latency": 1, "table": "orders", "operation": "DescribeLimits"}, "names no table"),
        ({"error": LIMIT, "table": "orders", "key": {"id": "a"}}, "names a key"),
        ({"latency": 1, "share": 2}, "share"),
    ],
)
def test_a_fault_that_could_never_be_injected_is_refused(server, fault, problem):
    response, body = server.http("POST", "/_thermo/faults", json.dumps(fault))
    assert response.status == 400
    assert problem in json.loads(body)["error"]


def test_the_command(server, client):
    key = "a=\x1b[2J\n"
    options = (
        "--table",
        "orders",
        "--key",
        f"id={key}",
        "--error",
        "throttling",
        "--share",
        "100%",
    )
    added = json.loads(server.command("fault", "add", *options, "--json"))
    assert put(client, key) == "ThrottlingException"
    listed = server.command("fault", "list")
    assert listed.rstrip().isprintable()
    assert "Injected 1 time so far" in listed
    assert server.command("fault", "clear", str(added["id"])) == "Cleared 1 fault.\n"
