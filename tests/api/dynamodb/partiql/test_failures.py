"""How a batch and a transaction answer for a bad statement, as ExtendDB measured it on AWS."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, read_all, table
from tests.support.server import Refused

STORED = item(id="a", sk="1", n=1, m={"k": 1})
AT_A = "WHERE id = 'a' AND sk = '1'"
READ, INSERT = f"SELECT n FROM orders {AT_A}", "INSERT INTO orders VALUE {'id': 'b', 'sk': '1'}"
ABSENT_READ, ABSENT_WRITE = f"SELECT * FROM absent {AT_A}", f"DELETE FROM absent {AT_A}"
PARTIAL_READ = "SELECT * FROM orders WHERE id = 'a'"
PARTIAL_WRITE = "DELETE FROM orders WHERE id = 'a'"
MISTYPED_READ = "SELECT * FROM orders WHERE id = 'a' AND sk = 1"
KEY_UPDATE = f"UPDATE orders SET sk = '2' {AT_A}"
RETURNING = f"DELETE FROM orders {AT_A} RETURNING ALL OLD *"

INVALID = "One or more parameter values were invalid: "
NOT_FOUND = {"Code": "ResourceNotFound", "Message": "Requested resource not found"}
NONE = {"Code": "None"}


def invalid(message):
    return {"Code": "ValidationError", "Message": message}


MISFIT = invalid("The provided key element does not match the schema")
KEY_UPDATED = invalid(INVALID + "Cannot update attribute sk. This attribute is part of the key")


@pytest.fixture
def engine():
    engine = Engine()
    engine.call("CreateTable", **table("id sk", gsi=[index("by_tag", "tag")]))
    engine.call("PutItem", TableName="orders", Item=STORED)
    return engine


def batch(engine, *texts, **members):
    statements = [{"Statement": text} for text in texts]
    return engine.call("BatchExecuteStatement", Statements=statements, **members)


def failed_transaction(engine, texts):
    with pytest.raises(Refused) as refused:
        engine.call("ExecuteTransaction", TransactStatements=[{"Statement": t} for t in texts])
    assert read_all(engine) == [STORED]
    return refused.value


# fmt: off
CANCELLATIONS = [
    ([INSERT, ABSENT_WRITE, PARTIAL_WRITE], [NONE, NOT_FOUND, MISFIT]),
    ([INSERT, INSERT, ABSENT_WRITE], [NONE, NONE, NOT_FOUND]),
    ([ABSENT_WRITE + " RETURNING ALL OLD *"], [NOT_FOUND]),
    ([f"DELETE FROM orders {AT_A} AND n = 2", PARTIAL_WRITE], [NONE, MISFIT]),
    (["DELETE FROM orders WHERE id = 'a' AND sk = 1"], [MISFIT]),
    ([KEY_UPDATE], [KEY_UPDATED]),
    (["INSERT INTO orders VALUE {'id': 'b'}"], [invalid(INVALID + "Missing the key sk in the item")]),
    (["INSERT INTO orders VALUE {'id': 'b', 'sk': 1}"], [invalid(INVALID + "Type mismatch for key sk expected: S actual: N")]),
    ([MISTYPED_READ, ABSENT_READ, READ], [MISFIT, NOT_FOUND, NONE]),
    ([f"SELECT * FROM absent.by_tag {AT_A}"], [NOT_FOUND]),
]
FIRST_ERRORS = [
    ([READ, INSERT, "nonsense"], "does not support both read and write"),
    ([INSERT, ABSENT_READ], "does not support both read and write"),
    ([RETURNING, "nonsense"], "[0]: RETURNING clause is not supported"),
    ([ABSENT_WRITE, RETURNING], "[1]: RETURNING clause is not supported"),
    ([INSERT, PARTIAL_READ], "[1]: Select statements within ExecuteTransaction must"),
    ([ABSENT_READ, PARTIAL_READ], "[1]: Select statements within ExecuteTransaction must"),
    ([f"EXISTS(SELECT * FROM orders {AT_A})", READ], "[0]: EXISTS() must contain"),
    ([f"EXISTS(SELECT * FROM absent.by_tag {AT_A})"], "[0]: Operations on indices are not supported"),
    ([f"SELECT m.k, m FROM absent {AT_A}"], "path one: [m], path two: [m, k]"),
]
# fmt: on


@pytest.mark.parametrize(("texts", "reasons"), CANCELLATIONS)
def test_each_statement_that_does_not_fit_its_table_is_a_reason(engine, texts, reasons):
    assert failed_transaction(engine, texts).body["CancellationReasons"] == reasons


@pytest.mark.parametrize(("texts", "message"), FIRST_ERRORS)
def test_the_first_malformed_statement_fails_a_transaction(engine, texts, message):
    refused = failed_transaction(engine, texts)
    assert refused.name == "ValidationException"
    assert message in refused.message


@pytest.mark.parametrize(
    ("bad", "good", "message"),
    [
        (ABSENT_READ, INSERT, "Requested resource not found"),
        (MISTYPED_READ, INSERT, "data type should match"),
        (f"SELECT m.k, m FROM orders {AT_A}", INSERT, "Two document paths overlap"),
        (ABSENT_WRITE, READ, "Requested resource not found"),
        (PARTIAL_WRITE, READ, "mandatory equality on all key attributes"),
        (f"UPDATE orders SET n = size(m) {AT_A}", READ, "not allowed in an update expression"),
    ],
)
def test_a_statement_that_fails_as_partiql_is_neither_read_nor_write(engine, bad, good, message):
    failed, done = batch(engine, bad, good)["Responses"]
    assert list(failed) == ["Error"]
    assert message in failed["Error"]["Message"]
    assert "Error" not in done


@pytest.mark.parametrize("texts", [(PARTIAL_READ, INSERT), (KEY_UPDATE, READ)])
def test_a_statement_that_fails_as_its_operation_still_mixes_a_batch(engine, texts):
    with pytest.raises(Refused, match="Read and write requests together"):
        batch(engine, *texts)


def test_a_write_that_fails_before_its_item_names_its_table_and_is_no_duplicate(engine):
    assert batch(engine, KEY_UPDATE, f"DELETE FROM orders {AT_A}")["Responses"] == [
        {"TableName": "orders", "Error": KEY_UPDATED},
        {"TableName": "orders"},
    ]


def test_a_failed_condition_counts_only_in_the_total_of_a_table_that_was_written(engine):
    failing, detail = f"DELETE FROM orders {AT_A} AND n = 2", {"ReturnConsumedCapacity": "INDEXES"}
    assert "ConsumedCapacity" not in batch(engine, failing, **detail)
    assert batch(engine, failing, INSERT, **detail)["ConsumedCapacity"] == [
        {"TableName": "orders", "CapacityUnits": 2, "Table": {"CapacityUnits": 1}}
    ]
