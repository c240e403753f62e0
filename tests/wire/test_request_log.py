import json
import tracemalloc

import pytest
from botocore.exceptions import ClientError

from tests.support.every_request import SECRET, create_orders, every_kind_of_request, key
from thermodynamo import Database
from thermodynamo.api.control.requests import requests_page
from thermodynamo.engine.requests import log
from thermodynamo.expressions.redaction import redact_statement


@pytest.fixture
def db():
    with Database() as db:
        create_orders(db.client())
        create_orders(db.client(), "archive")
        yield db


def logged(db, table=None, after=None):
    return requests_page(db._service.db.requests, table, after)


def test_a_query_shows_its_key_expressions_items_and_units(server, client):
    create_orders(client)
    for n in range(3):
        item = key("ann", f"o{n}") | {"status": {"S": "open"}, "total": {"N": str(n)}}
        client.put_item(TableName="orders", Item=item)
    start = server.control("GET", "requests")["next"]
    client.query(
        TableName="orders",
        IndexName="by_status",
        KeyConditionExpression="#s = :s AND begins_with(sk, :o)",
        FilterExpression="#t  >  :t",
        ExpressionAttributeNames={"#s": "status", "#t": "total"},
        ExpressionAttributeValues={":s": {"S": "open"}, ":o": {"S": "o"}, ":t": {"N": "1"}},
    )
    put, query = server.control("GET", f"requests?table=orders&after={start - 1}")["requests"]
    assert (put["key"], put["write_units"]) == (key("ann", "o2"), 2)
    assert put["actions"][0]["index_write_units"] == {"by_status": 1}
    assert (
        query.items()
        >= {
            "id": start + 1,
            "operation": "Query",
            "table": "orders",
            "index": "by_status",
            "key": {"status": {"S": "open"}},
            "expressions": {
                "key_condition": "status = ? AND begins_with(sk, ?)",
                "filter": "total > ?",
            },
            "read_units": 0.5,
            "write_units": 0,
            "items_read": 3,
            "items_returned": 1,
            "error": None,
            "call_site": None,
        }.items()
    )
    assert query["actions"][0]["sort_conditions"] == [
        {"name": "sk", "operator": "begins_with", "values": [{"S": "o"}]}
    ]


@pytest.mark.parametrize("query", ["after=x", "after=-1", "tabel=orders"])
def test_a_bad_query_is_named(db, query):
    from thermodynamo.wire.messages import Request

    reply = db._service.call(Request(b"GET", f"/_thermo/requests?{query}".encode(), {}, b""))
    assert reply.status == 400
    assert query.partition("=")[0] in reply.body.decode()


def test_every_operation_is_logged_with_its_units_and_no_values(db):
    start = logged(db)["next"]
    expected = every_kind_of_request(db.client())
    requests = logged(db, after=start)["requests"]
    found = [
        ([action["kind"] for action in each["actions"]], each["read_units"] + each["write_units"])
        for each in requests
    ]
    assert found == expected
    assert SECRET not in json.dumps(requests)
    assert SECRET not in repr(vars(db._service.db.requests._shapes))


@pytest.mark.parametrize(
    ("statement", "redacted"),
    [
        ("INSERT INTO t1 VALUE {'a': [1, {'b': <<'x', 'y'>>}], 'c': -1.5e3}", "INSERT INTO t1 VALUE ?"),
        ("SELECT a1 FROM \"it's\" WHERE b='it''s' -- 'x\n AND c=.5", 'SELECT a1 FROM "it\'s" WHERE b=? AND c=?'),
        ("UPDATE t SET a = true /* 1 */ WHERE b IS NOT NULL AND c IN [1, 2]", "UPDATE t SET a = ? WHERE b IS NOT NULL AND c IN [?]"),
    ],
)  # fmt: skip
def test_a_statement_loses_its_literals_and_comments(statement, redacted):
    assert redact_statement(statement) == redacted


def test_a_batch_on_two_tables_is_shown_whole_or_for_one(db):
    puts = [{"PutRequest": {"Item": key("a", sk)}} for sk in "xy"]
    db.client().batch_write_item(RequestItems={"orders": puts, "archive": puts[:1]})
    whole, part = (logged(db, table)["requests"][-1] for table in (None, "archive"))
    assert (whole["table"], whole["tables"], whole["write_units"]) == (
        None,
        ["orders", "archive"],
        3,
    )
    assert (part["table"], part["key"], part["write_units"]) == ("archive", key("a", "x"), 1)


def test_throttles_faults_and_errors_are_shown(db):
    client = db.client()
    db.fail("ProvisionedThroughputExceededException", count=1)
    client.scan(TableName="orders")
    with pytest.raises(ClientError):
        client.get_item(TableName="missing", Key=key("a", "b"))
    for _ in range(8):
        client.put_item(TableName="orders", Item=key("a", "b") | {"x": {"S": "x" * 390_000}})
    faulted, retried, missing, *puts = logged(db)["requests"][2:]
    assert (faulted["scan"], faulted["table"], faulted["read_units"]) == (True, "orders", 0)
    assert faulted["fault"] == {"ids": [1], "error": faulted["error"]}
    assert (retried["fault"], retried["error"]) == (None, None)
    assert (missing["table"], missing["error"]) == ("missing", "ResourceNotFoundException")
    throttled = next(each for each in puts if each["error"])
    assert throttled["throttle"] == "TableWriteKeyRangeThroughputExceeded"
    assert (throttled["key"], throttled["write_units"], throttled["fault"]) == (
        key("a", "b"),
        0,
        None,
    )


def get(db, pk, **members):
    from thermodynamo.api.operations import execute

    body = json.dumps({"TableName": "orders", "Key": key(pk, "b"), **members}).encode()
    execute(db._service.db, "DynamoDB_20120810.GetItem", body, db._service.now_us())


def test_following_the_log_gives_each_request_once_and_counts_those_missed(db):
    for n in range(2098):
        get(db, str(n))
    first = logged(db, after=0)
    second = logged(db, after=first["next"])
    assert (first["missed"], second["missed"], second["next"]) == (100, 0, 500)
    assert [each["id"] for each in first["requests"] + second["requests"]] == [*range(101, 501)]
    assert [each["id"] for each in logged(db)["requests"]] == [*range(1901, 2101)]
    assert logged(db, after=9999) == first


def test_the_log_is_bounded_in_bytes(db, monkeypatch):
    monkeypatch.setattr(log, "MAX_LARGE_BYTES", 100_000)
    get(db, "a", AttributesToGet=["a"])
    tracemalloc.start()
    for n in range(300):
        get(db, "k" * 2000, AttributesToGet=[f"{n}" + "n" * 50_000])
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 5 < len(logged(db)["requests"]) < 15
    assert held_bytes < 1_000_000
