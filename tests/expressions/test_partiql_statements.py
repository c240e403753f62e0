"""What a statement means, and what is refused before any table is looked at."""

import pytest

from tests.support.requests import item
from thermodynamo.expressions import compile_condition
from thermodynamo.expressions.partiql import check_parameters, read_statement
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import check_item

BAD = "Statement wasn't well formed, can't be processed: "
WHERE = "SELECT * FROM orders WHERE "
ITEM = item(s="it's", n=5, no=None, yes=True, ss={"a", "b"}, l=[1, {"x": 2}], m={"a b": "c"})
check_item(ITEM)


def read(text, *parameters):
    check_parameters(parameters)
    return read_statement(text, parameters)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("s = 'it''s'", True),
        ('"n" = .5e1 AND 4 < n AND n != -5 AND n = - -5', True),
        ("n = 1 OR n = 5 AND s = 'x'", False),
        ("NOT n = 1 AND NOT (n = 2 OR n = 3)", True),
        ("n BETWEEN 1 AND 5 AND n NOT BETWEEN 6 AND 7", True),
        ("n IN [1, 5] AND n IN (5) AND n NOT IN (1, 2)", True),
        ('gone IS MISSING AND "no" IS NOT MISSING AND "no" IS NULL AND s IS NOT NULL', True),
        ("yes IS BOOL AND s IS STRING AND n IS NUMERIC AND m IS TUPLE", True),
        ("s IS LIST", False),
        ("ss = <<'b', 'a'>> AND l = [1, {'x': 2}] AND yes = TRUE AND \"no\" = null", True),
        ("l[1].x = 2 AND m['a b'] = 'c' AND m.\"a b\" = 'c'", True),
        ("BEGINS_WITH(s, 'it') AND contains(ss, 'a') AND attribute_type(n, 'N')", True),
        ("size(l) = 2 AND size(s) IN [4]", True),
        ("attribute_exists(s) = true AND false = attribute_exists(gone)", True),
        ("attribute_exists(s) <> true", False),
        ("n /* five */ = 5; -- done", True),
        ("(" * 100 + "n = 5" + " OR n = 1)" * 100, True),
    ],
)
def test_conditions(condition, holds):
    assert compile_condition(read(WHERE + condition).where).matches(ITEM) is holds


REFUSALS = [
    ("SLECT * FROM orders", BAD + "Expected data manipulation"),
    (WHERE, BAD + "Unexpected term"),
    (WHERE + "a = 1 b", BAD + "Unexpected token after expression"),
    (WHERE + "a = 1 AND", BAD + "Missing right-hand side expression of infix operator"),
    (WHERE + "ORDER BY a", BAD + "Unexpected keyword"),
    (WHERE + "a = LIKE", BAD + "Unexpected operator"),
    (WHERE + "a IS FOO", BAD + "Expected type name"),
    (WHERE + "m.inner = 1", BAD + "Invalid path dot component"),
    (WHERE + "a = 'open", BAD),
    (WHERE + "a = 1 /* open", BAD),
    (WHERE + "a = 1.5e-2147483647", BAD),
    (WHERE + "a = 1e" + "9" * 5000, BAD),
    ("DELETE FROM WHERE a = 1", BAD + "Expected identifier for simple path"),
    ("FROM orders SET a = 1 WHERE id = 1", BAD + "Unexpected token after expression"),
    ("a IS INT4", "Unsupported operation: IsType"),
    ("SELECT * FROM orders AS o", "Aliasing is not supported"),
    ('SELECT * FROM ""', "Path component cannot be an empty string"),
    ("SELECT * FROM orders.a.b", "A path may contain at most 2 components in the FROM clause"),
    ("SELECT size(a) FROM orders", "Unexpected path component at 1:8:4"),
    ("INSERT INTO orders.a VALUE {}", "FROM clause may only contain a single table name"),
    ("DELETE FROM orders.abc WHERE id = 1", "This operation is not supported on an index"),
    (WHERE + "a = ?", "Number of parameters in request and statement don't match."),
    (WHERE + "\n EXISTS(a)", "Unrecognized function: exists at 2:2:6"),
    (WHERE + "a < true", "Incorrect operand type for operator or function; operator or function: <, operand type: BOOL"),
    (WHERE + "attribute_exists('a')", "Operator or function requires a document path; operator or function: attribute_exists"),
    (WHERE + "a = <<>>", "Empty bags are not supported"),
    (WHERE + "a = <<'x', 'x'>>", "One or more parameter values were invalid: Input collection [x, x] contains duplicates."),
    ("INSERT INTO orders VALUE {'m': {'l': [1, 1e126]}}", "Number overflow. Attempting to store a number with magnitude larger than supported range under root.l[1]"),
    ("INSERT INTO orders VALUE {'a': f(1)}", "Unsupported data type: f under key root at 1:32:1"),
    ("UPDATE orders SET a = set_add(a)", "SET_ADD must have exactly two arguments at 1:23:7"),
    ("UPDATE orders SET a = set_add(b, <<1>>)", "The first argument to SET_ADD must equal the assignment value at 1:23:7"),
    ("UPDATE orders SET a = set_delete(a, 1)", "The second argument to SET_DELETE must be a value with type SET at 1:34:1"),
    ("DELETE FROM orders RETURNING ALL NEW *", "Invalid returning clause: RETURNING ALL NEW *. Only RETURNING ALL OLD * is allowed in DELETE statements."),
]  # fmt: skip


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=lambda each: each[:50])
def test_refusals(text, message):
    with pytest.raises(ValidationException) as refused:
        read(text)
    assert refused.value.message == message


@pytest.mark.parametrize("unit", ["(", "[", "<<", "{'a':", "NOT ", "- ", "f(", "1+", "a IN ("])
def test_nesting_is_bounded(unit):
    with pytest.raises(ValidationException, match="nested more than 128 levels"):
        read(WHERE + unit * 1000 + "1")


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ({"N": ""}, "numeric value$"),
        ({"L": [{"NS": ["1", "1e2147483648"]}]}, "numeric value: 1e2147483648"),
        ({"N": "1e2147483647"}, "Number underflow"),
        ({"N": "1e126"}, "Number overflow"),
        ({}, "Supplied AttributeValue is empty"),
    ],
)
def test_parameters_are_checked_first(parameter, message):
    with pytest.raises(ValidationException, match=message):
        read("nonsense ?", parameter)
