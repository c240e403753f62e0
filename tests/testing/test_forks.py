"""A forked child uses the test's database."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO

import boto3
import pytest
from botocore.awsrequest import AWSResponse

from tests.support.in_process import orders, put
from thermodynamo import Database, ThermodynamoError, intercept

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def write(key):
    put(boto3.client("dynamodb"), key)


def in_child(work):
    child = FORK.Process(target=work)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("fixture", ["dynamo", "dynamo_endpoint"])
def test_a_pools_writes_reach_the_database(dynamo, fixture, request):
    request.getfixturevalue(fixture)
    boto3.client("dynamodb").create_table(**orders())
    with dynamo.usage() as used, FORK.Pool(2) as pool:
        pool.map(write, range(10))
    assert dynamo.state("orders")["items"] == used.write == 10


def test_a_child_does_not_hang_if_another_thread_was_in_a_call(dynamo):
    client = boto3.client("dynamodb")
    client.create_table(**orders())
    in_call, forked = threading.Event(), FORK.Event()

    def hold():
        with dynamo._service.lock:
            in_call.set()
            forked.wait(30)

    threading.Thread(target=hold).start()
    in_call.wait()
    in_child(lambda: (forked.set(), put(client, "a")))
    assert dynamo.state("orders")["items"] == 1


def test_a_child_and_a_grandchild_share_the_clock_and_all_else():
    def work():
        with db.usage() as used:
            in_child(lambda: put(client, "a"))
        assert used.write == db.state("orders")["items"] == 1
        time.sleep(0.01)
        db.clock.advance(1)
        with pytest.raises(ThermodynamoError, match="not a forked child"):
            db.on_stream("orders", print)
        db.close()

    with Database() as db:
        client, began = db.client(), db.clock.time()
        client.create_table(**orders())
        in_child(work)
        assert round(db.clock.time() - began, 4) == 1.02  # With two calls.


def test_a_pool_that_outlives_a_test_uses_the_next_ones_database_or_none():
    with ProcessPoolExecutor(1, FORK) as pool:
        for _ in range(2):
            with intercept() as db:
                db.client().create_table(**orders())
                pool.submit(write, "a").result()
                assert db.state("orders")["items"] == 1
        with pytest.raises(ThermodynamoError, match="closed"):
            pool.submit(write, "a").result()


def test_a_pool_forked_before_a_test_is_refused_during_it_only():
    with ProcessPoolExecutor(1, FORK) as pool:
        pool.submit(int).result()
        with intercept(), pytest.raises(ThermodynamoError, match="forked before the test"):
            pool.submit(count_tables).result()
        assert pool.submit(count_tables).result() == 0


def count_tables():
    """Calls DynamoDB at AWS's address, with a handler that answers in place of the network."""
    client = boto3.Session("own", "own").client("dynamodb", "us-east-1")
    reply = AWSResponse("", 200, {}, None)
    reply._content = b'{"TableNames": []}'
    client.meta.events.register("before-send", lambda **_: reply)
    return len(client.list_tables()["TableNames"])


def test_a_childs_calls_to_other_services_reach_the_parents_moto(dynamo):
    import requests

    def work():
        s3.create_bucket(Bucket="files")
        s3.upload_fileobj(BytesIO(b"text"), "files", "a")
        assert s3.get_object(Bucket="files", Key="a")["Body"].read() == b"text"
        with pytest.raises(ThermodynamoError, match="private copy"):
            requests.put(s3.generate_presigned_url("put_object", {"Bucket": "files", "Key": "b"}))

    s3 = boto3.client("s3")
    in_child(work)
    assert s3.get_object(Bucket="files", Key="a")["Body"].read() == b"text"
