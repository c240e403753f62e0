"""What a statement may say, as ExtendDB and the Parity Suite measured it on AWS."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import item, table
from tests.support.server import Refused

BAD = "Statement wasn't well formed, can't be processed: "
FROM = "SELECT * FROM orders WHERE "
AT_A = "WHERE id = 'a' AND sk = 'x'"
OVERLAP = "Overlapping conditions with range keys"
NAME_RULE = "Table name should be within the length [3, 255]"
WRONG_COUNT = "Number of parameters in request and statement don't match."
MISTYPED = "Key attribute's data type should match its data type in table's schema: Key "
IN_FILTER = "Filter Expression can only contain non-primary key attributes: Primary key attribute: "
NOT_SCALAR = "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: Key "  # fmt: skip
TOO_DEEP = "Nesting Levels have exceeded supported limits"


@pytest.fixture
def engine():
    engine = Engine({"limits.scale": 1000})
    engine.call("CreateTable", **table("id sk"))
    engine.call("PutItem", TableName="orders", Item=item(id="a", sk="x", n=1, s="x"))
    return engine


def run(engine, text, *parameters, **members):
    return engine.call("ExecuteStatement", Statement=text, Parameters=parameters or None, **members)


def refusal(call, *arguments, **members):
    with pytest.raises(Refused) as refused:
        call(*arguments, **members)
    return str(refused.value).partition(": ")[2]


def setting(value):
    return f"UPDATE orders SET v = {value} {AT_A}"


REFUSALS = [
    *((f"{FROM}m.{word} = 1", BAD + "Invalid path dot") for word in ("index", "new", "old", "offset", "modified", "bigint")),
    (FROM + "n IS INT", "Unsupported data type for IS operator: IntegerType. Supported data types are [MISSING, NULL, BOOLEAN, BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST] at 1:28:1"),
    (FROM + "n IS DECIMAL", "Unsupported data type for IS operator: DecimalType."),
    (FROM + "n IS BAG", "Unsupported data type for IS operator: BagType."),
    (FROM + "n IS TIMESTAMP", "Unsupported data type for IS operator: TimestampType."),
    (FROM + "s IS VARCHAR(3)", "Unsupported data type for IS operator: CharacterVaryingType."),
    (FROM + "n IS DOUBLE", BAD + "Expected type name"),
    (FROM + "? IS NULL", "The left hand side argument to IS must be"),
    ("n IS TIME WITH TIME ZONE", "Unsupported operation: IsType"),
    (setting("n IS NULL"), "IS operator is not supported in update expressions"),
    (setting("-n"), "Incorrect number of operands for operator or function; operator or function: -, number of operands: 1"),
    (setting("[1, ?]"), "Unsupported data type: Parameter under key root[1] at 1:27:1"),
    (setting("{'k': {'j': ?}}"), "Unsupported data type: Parameter under key root.k.j at"),
    (setting("<<?>>"), "Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags at 1:25:1"),
    (setting("<<1 2>>"), BAD + "Expected RIGHT_DOUBLE_ANGLE_BRACKET"),
    (setting("[{'k': 1, 'k': 2}]"), "Duplicate keys in tuple. Key: k under root[0] at 1:24:1"),
    (setting("[" * 32 + "1" + "]" * 32), f"{TOO_DEEP} under root{'[0]' * 32}"),
    (setting("(SELECT * FROM orders)"), "Unsupported token in expression: SELECT at 1:24:6"),
    ("INSERT INTO orders VALUE {'id': 'b', 'id': 'c', 'sk': 'x'}", "Duplicate keys in tuple. Key: id under root at 1:38:4"),
    ("INSERT INTO orders {'id': 'b'}", "Unsupported operation: Inserting multiple items"),
    ("INSERT INTO orders", BAD + "Unexpected term"),
    ("INSERT INTO \"\" VALUE {'id': 'b'}", NAME_RULE),
    ("SELECT * FROM orders.ab", NAME_RULE),
    ("DELETE FROM orders.ab", NAME_RULE),
    ("SELECT * FROM orders AT o", "Aliasing is not supported"),
    ("SELECT value FROM orders", BAD + "Expected data manipulation"),
    ("SELECT count(*) FROM orders WHERE n = 1e126", "Unexpected path component at 1:8:5"),
    (FROM + "n BETWEEN 1", BAD + "Expected AND keyword"),
    (FROM + "n BETWEEN 1 AND", BAD + "Expected expression after AND"),
    (FROM + "n = 1 AND;", BAD + "Unexpected term"),
    (FROM + "asc = 1", BAD + "Unexpected term"),
    (FROM + "s LIKE 'x'", "Unsupported operator in Condition Expression. Operator: like"),
    (FROM + "unknown_call(1e126)", "Number overflow"),
    (FROM + " AND ".join(["n = 1"] * 200), "The expression contains too many operators; operator count: 301"),
    (FROM + "id = 1 OR n = 1", MISTYPED + "id"),
    (FROM + "id = 1 AND sk = 1", MISTYPED + "sk"),
    (FROM + "id = 'a' AND sk > 1", MISTYPED + "sk"),
    (FROM + "id = 'a' AND (n = 1 OR sk = 1)", MISTYPED + "sk"),
    ("DELETE FROM orders WHERE id = 1 AND sk = 1", MISTYPED + "sk"),
    (FROM + "id IN ['a', 'a']", OVERLAP),
    (FROM + "id = 'a' AND NOT (sk = 'x' AND n = 1) OR id = 'a' AND sk = 'y'", OVERLAP),
    (FROM + "id = 'a' AND sk = s", IN_FILTER + "sk"),
    (FROM + "id = 'a' AND s = id", IN_FILTER + "id"),
    (FROM + "sk[0] = 1", NOT_SCALAR + "sk"),
    (FROM + "id = 'a' AND id.k = 1", NOT_SCALAR + "id"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "start"), REFUSALS, ids=lambda each: each[-50:])
def test_refusals(engine, text, start):
    assert refusal(run, engine, text, *[{"S": "v"}] * text.count("?")).startswith(start)


@pytest.mark.parametrize(
    ("condition", "start"),
    [("n = ? AND s = 1e126", WRONG_COUNT), ("s = 1e126 AND n = ?", "Number overflow")],
)
def test_a_missing_parameter_is_found_where_it_is_needed(engine, condition, start):
    assert refusal(run, engine, FROM + condition).startswith(start)


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("id = true AND sk >= 'a' AND sk <= 'z'", 0),
        ("id = 1 AND (sk >= 'a' AND sk <= 'b' OR sk >= 'c' AND sk <= 'z')", 0),
        ("id = 'a' AND sk = 'x' AND sk = 1", 0),
        ("id = 'a' AND sk = 1 AND sk IS NOT MISSING", 0),
        ("id = 'a' AND (id = 1 OR n = 2)", 0),
        ("id = 'a' OR n = 2 OR id = 1", 1),
        ("sk = s AND @n = 1", 1),
    ],
)
def test_a_scan_checks_no_key_and_pays_for_each_partition(engine, condition, count):
    page = run(engine, FROM + condition, ReturnConsumedCapacity="TOTAL")
    assert (len(page["Items"]), page["ConsumedCapacity"]["CapacityUnits"]) == (count, 2)


@pytest.mark.parametrize(
    ("limit", "sizes"), [(None, [10, 10, 3, 0]), (15, [10, 10, 3, 0]), (7, [7, 7, 7, 2])]
)
def test_a_page_reads_ten_keys_at_most_in_their_order(engine, limit, sizes):
    names = [f"k{n:02}" for n in range(31)]
    for name in names[:23]:
        engine.call("PutItem", TableName="orders", Item=item(id=name, sk="x"))
    text = f"{FROM}id IN {names[::-1]} AND sk = 'x'"
    pages = [run(engine, text, Limit=limit)]
    while token := pages[-1].get("NextToken"):
        pages.append(run(engine, text, Limit=limit, NextToken=token))
    assert [len(page["Items"]) for page in pages] == sizes
    assert [each["id"]["S"] for page in pages for each in page["Items"]] == names[:23]


def nested(levels):
    return {"L": [nested(levels - 1)]} if levels else {"N": "1"}


@pytest.mark.parametrize(
    "text", [setting("?"), "INSERT INTO orders VALUE {'id': 'b', 'sk': 'x', 'v': ?}"]
)
def test_a_parameter_may_nest_one_level_more_than_an_item(engine, text):
    assert refusal(run, engine, text, nested(32)) == TOO_DEEP
    assert refusal(run, engine, text, nested(33)).startswith(f"{TOO_DEEP}: Attributes")
    run(engine, text, nested(31))


def test_a_deep_parameter_counts_only_if_it_is_stored(engine):
    run(engine, setting("if_not_exists(n, ?)"), nested(32))
    missing = setting("?").replace("'a'", "'b'")
    assert refusal(run, engine, missing, nested(32)) == "The conditional request failed"


@pytest.mark.parametrize("condition", ["n = 2", "id = 'b'"])
def test_a_failed_exists_gives_no_item(engine, condition):
    check = {
        "Statement": f"EXISTS(SELECT * FROM orders {AT_A} AND {condition})",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    }
    with pytest.raises(Refused) as refused:
        engine.call("ExecuteTransaction", TransactStatements=[check])
    assert refused.value.body["CancellationReasons"] == [
        {"Code": "ConditionalCheckFailed", "Message": "The conditional request failed"}
    ]


def test_a_batch_names_the_table_of_a_key_that_is_too_long(engine):
    statement = {"Statement": f"{FROM}id = '{'a' * 2049}' AND sk = 'x'"}
    (response,) = engine.call("BatchExecuteStatement", Statements=[statement])["Responses"]
    assert (response["TableName"], response["Error"]["Code"]) == ("orders", "ValidationError")


@pytest.mark.parametrize(("change", "units"), [("v = s + 1", 2), ("n.k = 1", 2), ("sk = 'y'", 1)])
def test_a_batch_pays_for_an_update_that_fails_on_its_item(engine, change, units):
    texts = [f"UPDATE orders SET {change} {AT_A}", "DELETE FROM orders WHERE id = 'b' AND sk = 'x'"]
    reply = engine.call(
        "BatchExecuteStatement",
        Statements=[{"Statement": text} for text in texts],
        ReturnConsumedCapacity="TOTAL",
    )
    assert reply["Responses"][0]["Error"]["Code"] == "ValidationError"
    assert reply["ConsumedCapacity"][0]["CapacityUnits"] == units
