"""Assertions on requests, and pytest's options for a whole run."""

import multiprocessing
import re
import sys
from collections import deque

import pytest

from tests.support.every_request import create_orders, key
from thermodynamo import ThermodynamoError
from thermodynamo.recording.reader import Recording


@pytest.fixture
def client(dynamo):
    client = dynamo.client()
    create_orders(client)
    client.put_item(TableName="orders", Item=key("a", "b"))
    return client


def here():
    return f"tests/testing/test_requests.py:{sys._getframe(1).f_lineno}"


def test_a_scan_fails_with_its_file_and_line_though_the_log_has_dropped_it(
    dynamo, client, monkeypatch
):
    monkeypatch.setattr(dynamo._service.db.requests, "_kept", deque(maxlen=2))
    with dynamo.usage() as used:
        _, scan = client.scan(TableName="orders", IndexName="by_status"), here()
        for n in range(2):
            statement = f"SELECT * FROM orders WHERE n = {n}"
            _, select = client.execute_statement(Statement=statement), here()
        with dynamo.usage() as inner:
            client.execute_statement(Statement="SELECT * FROM orders WHERE pk = 'a'")
            client.get_item(TableName="orders", Key=key("a", "b"))
    inner.assert_no_scans()
    assert [each["id"] for each in used.requests] == [3, 4, 5, 6, 7]
    for scope in (used, dynamo):
        with pytest.raises(AssertionError) as failure:
            scope.assert_no_scans()
        assert str(failure.value).splitlines() == [
            "3 requests scanned:",
            f"  {select}: ExecuteStatement on orders (statement: SELECT * FROM orders WHERE n = ?): 2 calls, 2 items read, 4 RCU",
            f"  {scan}: Scan on orders/by_status: 1 call, 0 items read, 2 RCU",
        ]
    dynamo.reset()
    dynamo.assert_no_scans()


def test_a_budget_counts_indexes_and_lists_the_calls_that_spent_it(dynamo, client):
    item = key("a", "b") | {"status": {"S": "open"}}
    with dynamo.usage() as used:
        client.get_item(TableName="orders", Key=key("a", "b"))
        _, put = client.put_item(TableName="orders", Item=item), here()
        with pytest.raises(ThermodynamoError, match="only after"):
            used.assert_no_scans()
    used.assert_at_most(read=0.5, write=2)
    with pytest.raises(AssertionError) as failure:
        used.assert_at_most(read=1, write=0)
    assert str(failure.value).splitlines() == [
        "Consumed 2 write units, over the budget of 0:",
        f"  {put}: PutItem on orders: 1 call, 2 WCU",
    ]
    with pytest.raises(ThermodynamoError, match="read=, write="):
        used.assert_at_most()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_s_scan_is_seen_by_both(dynamo, client):
    def child():
        with dynamo.usage() as used:
            client.scan(TableName="orders")
        assert used.requests[0]["scan"]

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    with pytest.raises(AssertionError, match=r"test_requests\.py:\d+: Scan"):
        dynamo.assert_no_scans()


PROJECT = """
import os, unittest
import boto3, pytest
from tests.support.every_request import create_orders
from thermodynamo import mock_aws

def scan():
    boto3.client("dynamodb").scan(TableName="orders")

@pytest.fixture
def orders(dynamo):
    create_orders(boto3.client("dynamodb"))
    yield
    scan()

@pytest.mark.parametrize("value", ["private"])
def test_plain(orders, value):
    scan()

@mock_aws
class TestOld(unittest.TestCase):
    def setUp(self):
        create_orders(boto3.client("dynamodb"))

    def test_it(self):
        scan()

def test_options(dynamo):
    settings = dynamo._service.db.settings
    assert (settings.enforced, settings.client_latency_us, settings.quota_tables) == (False, 2000, 7)

@pytest.mark.dynamo(capacity="real", settings={"quota.tables": 8})
def test_marker_wins(dynamo):
    settings = dynamo._service.db.settings
    assert (settings.enforced, settings.client_latency_us, settings.quota_tables) == (True, 2000, 8)
"""
INI = """[pytest]
dynamo_capacity = off
dynamo_record = run.recording
dynamo_set =
    client.latency = 1ms
    quota.tables = 7
"""


def test_a_run_under_xdist_takes_its_options_and_makes_one_recording(run_pytest, tmp_path):
    files = {"test_shop.py": PROJECT, "pytest.ini": INI}
    output = run_pytest(files, "-p", "xdist", "-n2", "--dynamo-set", "client.latency=2ms")
    assert "4 passed" in output, output
    recording = Recording(tmp_path / "run.recording")
    found = [(origin.test, origin.in_fixture, each) for origin, each in recording.requests()]
    assert sorted((test, in_fixture, each.operation) for test, in_fixture, each in found) == [
        ("test_shop.py::TestOld::test_it", False, "Scan"),
        ("test_shop.py::TestOld::test_it", True, "CreateTable"),
        ("test_shop.py::test_plain", False, "Scan"),
        ("test_shop.py::test_plain", True, "CreateTable"),
        ("test_shop.py::test_plain", True, "Scan"),
    ]
    assert {each.call_site for *_, each in found if each.actions} == {"test_shop.py:8"}
    assert recording.warning is None
    assert recording.path.stat().st_mode & 0o777 == 0o600


def test_a_crashed_worker_leaves_the_recording_cut_off(run_pytest, tmp_path):
    files = {"test_crash.py": "import os\ndef test_it(): os._exit(1)"}
    output = run_pytest(
        files, "-p", "xdist", "-n1", "--max-worker-restart=0", "--dynamo-record=run"
    )
    recording = Recording(tmp_path / "run")
    assert list(recording.requests()) == []
    assert "cut off" in recording.warning
    assert "recorded some of the run" in output


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--dynamo-set=burst.second=0", "burst.seconds"),
        ("--dynamo-record=pytest.ini", "is not a recording"),
    ],
)
def test_a_bad_option_stops_the_run_and_names_its_cause(run_pytest, option, message):
    assert re.match(f"ERROR: .*{message}", run_pytest({}, option))
