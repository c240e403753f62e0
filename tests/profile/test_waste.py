"""Each finding, beside the code that does the same job well."""

import pytest

from tests.support.applications import profiled, recorded
from tests.support.load import put
from tests.support.requests import index, item, table, values

DESIGN = table("pk sk", gsi=[index("by_owner", "owner sk", projection="KEYS_ONLY")])


def call(engine, operation, **request):
    return engine.call(operation, TableName="orders", **request)


def by_owner(engine):
    request = {"KeyConditionExpression": "#o = :o", "ExpressionAttributeNames": {"#o": "owner"}}
    found = call(
        engine, "Query", IndexName="by_owner", ExpressionAttributeValues=values(o="ann"), **request
    )
    return [{name: each[name] for name in ("pk", "sk")} for each in found["Items"]]


def filtered(engine, most):
    request = {"KeyConditionExpression": "pk = :p", "FilterExpression": "n < :n"}
    call(engine, "Query", ExpressionAttributeValues=values(p="CART#1", n=most), **request)


def get_each(engine, keys):
    for key in keys:
        call(engine, "GetItem", Key=key)


def rewrite(engine, size, changed):
    for letter in "abc":
        put(engine, pk="DOC#1", sk="BODY", kept="x" * (size - changed), new=letter * changed)


def select(engine, where):
    engine.call("ExecuteStatement", Statement=f"SELECT * FROM orders WHERE {where}")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (lambda e: call(e, "Scan"), ["scan"]),
        (lambda e: select(e, "n = 3"), ["scan"]),
        (lambda e: select(e, "pk = 'CART#1'"), []),
        (lambda e: select(e, "pk = 'CART#1' AND n = 3"), ["wasteful-filter"]),
        (lambda e: filtered(e, 2), ["wasteful-filter"]),
        (lambda e: filtered(e, 9), []),
        (lambda e: get_each(e, by_owner(e)), ["get-per-row"]),
        (lambda e: get_each(e, by_owner(e)[:3]), []),
        (lambda e: get_each(e, by_owner(e)[:1] * 12), []),
        (lambda e: e.call("BatchGetItem", RequestItems={"orders": {"Keys": by_owner(e)}}), []),
        (lambda e: rewrite(e, 30_000, 10), ["large-rewrite"]),
        (lambda e: rewrite(e, 30_000, 0), ["large-rewrite"]),
        (lambda e: rewrite(e, 30_000, 20_000), []),
        (lambda e: rewrite(e, 900, 10), []),
    ],
)
def test_waste_is_found_and_nothing_else(tmp_path, code, expected):
    with recorded(tmp_path / "run", DESIGN) as engine:
        for n in range(12):
            put(engine, pk="CART#1", sk=f"LINE#{n}", owner="ann", n=n)
        code(engine)
        by_owner(engine)  # Or the index would be unread.
    assert [each["code"] for each in profiled(tmp_path / "run")["findings"]] == expected


def test_writes_that_fail_and_checks_are_no_rewrites(tmp_path):
    large = item(pk="DOC#1", sk="BODY", text="x" * 30_000)
    exists = {"Key": item(pk="DOC#1", sk="BODY"), "ConditionExpression": "attribute_exists(pk)"}
    check = {"ConditionCheck": {"TableName": "orders", **exists}}
    write = {"Put": {"TableName": "orders", "Item": large}}
    fails = {"ConditionCheck": check["ConditionCheck"] | {"Key": item(pk="DOC#2", sk="BODY")}}
    with recorded(tmp_path / "run") as engine:
        call(engine, "PutItem", Item=large)
        engine.call("TransactWriteItems", TransactItems=[check])
        with pytest.raises(Exception, match="conditional request failed"):
            call(engine, "PutItem", Item=large, ConditionExpression="attribute_not_exists(pk)")
        with pytest.raises(Exception, match="Transaction cancelled"):
            engine.call("TransactWriteItems", TransactItems=[write, fails])
    assert profiled(tmp_path / "run")["findings"] == []


def test_gets_of_what_a_query_returned_need_no_batch(tmp_path):
    with recorded(tmp_path / "run") as engine:
        for n in range(6):
            put(engine, pk="CART#1", sk=f"LINE#{n}")
        asked = {"KeyConditionExpression": "pk = :p"}
        found = call(engine, "Query", ExpressionAttributeValues=values(p="CART#1"), **asked)
        get_each(engine, found["Items"])
    (finding,) = profiled(tmp_path / "run")["findings"]
    assert finding["message"].endswith("so use what it returns.")


def test_a_rate_is_for_whole_words(tmp_path):
    key = item(pk="CART#1", sk="LINE#1")
    with recorded(tmp_path / "run") as engine:
        get_each(engine, [key])
        engine.call("BatchGetItem", RequestItems={"orders": {"Keys": [key]}})
    patterns = profiled(tmp_path / "run", rates=["*=0/s", "getitem=8/s"])["patterns"]
    rates = {each["operation"]: each["calls_per_second"] for each in patterns}
    assert rates == {"GetItem": 8, "BatchGetItem": 0}


def test_an_index_that_nothing_reads_and_what_each_pattern_pays_for_it(tmp_path):
    with recorded(tmp_path / "run", DESIGN) as engine:
        for owner in ("ann", "bob"):  # The second moves the entry: a delete and a put.
            put(engine, pk="CART#1", sk="LINE#1", owner=owner, text="x" * 2500)
    result = profiled(tmp_path / "run")
    ((finding,), (pattern,)) = result["findings"], result["patterns"]
    assert (finding["code"], finding["index"]) == ("unread-index", "by_owner")
    assert (pattern["write_units"], pattern["index_write_units"]) == (9, {"by_owner": 3})
    assert pattern["usd_per_million_calls"] == 4.5 * 0.625


def test_a_transaction_is_one_call_and_its_parts_take_a_rate_together(tmp_path):
    with recorded(tmp_path / "run") as engine:
        for n in range(5):
            rows = [item(pk="STATS", sk="ALL"), *(item(pk=f"USER#{n}", sk=s) for s in "ab")]
            parts = [{"Put": {"TableName": "orders", "Item": each}} for each in rows]
            engine.call("TransactWriteItems", TransactItems=parts)
    result = profiled(tmp_path / "run", rates=["TransactWriteItems=100/s"])
    assert [(e["calls"], e["write_units"]) for e in result["patterns"]] == [(5, 20), (5, 10)]
    assert (result["ceiling"]["times"], result["ceiling"]["calls_per_second"]) == (5, 500)
