import pytest

from tests.expressions.shorthand import item, read, refusal
from thermodynamo.expressions import KeyComparison, read_expressions, request

X = {"S": "x"}
NAMES, VALUES = "ExpressionAttributeNames", "ExpressionAttributeValues"


# fmt: off
BAD_MAPS = [
    ({}, {}, f"{NAMES} must not be empty"),
    (None, {}, f"{VALUES} must not be empty"),
    ({"a": "a"}, {}, f'{NAMES} contains invalid key: Syntax error; key: "a"'),
    ({"#a": ""}, None, f"{NAMES} contains invalid value: Empty attribute name for key #a"),
    (None, {":a": {}, ":b-": X}, f'{VALUES} contains invalid key: Syntax error; key: ":b-"'),
    (None, {":" + "v" * 255: X}, f"{VALUES} contains invalid key: The expression attribute map contains a key that is too long; size of key: 256"),
    (None, {":a": {"N": "x"}}, "The parameter cannot be converted to a numeric value: x"),
    (None, {":a": {"S": "x" * 2**21}}, f"{VALUES} exceeds max size"),
    ({"#a": "a", "#b": "b"}, {":a": X}, f"Value provided in {NAMES} unused in expressions: keys: {{#a, #b}}"),
    (None, {":a": X}, f"Value provided in {VALUES} unused in expressions: keys: {{:a}}"),
]
# fmt: on


@pytest.mark.parametrize(("names", "values", "message"), BAD_MAPS)
def test_bad_placeholder_maps(names, values, message):
    read(condition="a = b")  # A plan for the same text must not let them by.
    assert refusal(read_expressions, names=names, values=values, condition="a = b") == message


def test_expressions_are_judged_in_order():
    keywords = ["condition", "update", "filter", "key_condition", "projection"]
    blamed = [refusal(read, **dict.fromkeys(keywords[n:], "")).split()[1] for n in range(5)]
    assert blamed == [f"{each.title().replace('_', '')}Expression:" for each in keywords]


def test_a_repeated_expression_takes_each_requests_names_and_values():
    def between(name, low, high):
        values = item({":low": low, ":high": high})
        text = "#n BETWEEN :low AND :high"
        return read_expressions(names={"#n": name}, values=values, filter=text).filter

    conditions = [between("a", 1, 3), between("a", 3, 5), between("b", 1, 3)]
    assert [each.matches(item({"a": 2})) for each in conditions] == [True, False, False]
    assert "Invalid FilterExpression: The BETWEEN" in refusal(between, "a", 3, 1)
    assert "operand type: BOOL" in refusal(between, "a", False, True)


def test_plans_are_bounded():
    for n in range(1100):
        read(projection=f"a{n}")
    assert len(request._plans.by_shape) <= 1024
    for n in range(100):
        read(projection=f"a{n}".ljust(4096))
    assert len(request._plans.by_shape) <= 64


def test_key_condition():
    values = {":p": {"N": "1.0"}, ":x": X}
    text = "(a = :p AND (:x <= b)) and begins_with(c, :x) AND d between :p AND :p"
    assert read_expressions(names=None, values=values, key_condition=text).key_condition == [
        KeyComparison("a", "=", ({"N": "1"},)),
        KeyComparison("b", ">=", (X,)),
        KeyComparison("c", "begins_with", (X,)),
        KeyComparison("d", "BETWEEN", ({"N": "1"}, {"N": "1"})),
    ]


def test_attributes():
    found = read(update="SET a.b = c REMOVE d", condition="size(e[0]) > f", projection="#dotted")
    assert (found.update.attributes, found.update.nested) == ({"a", "d"}, {"a"})
    assert (found.condition.attributes, found.condition.nested) == ({"e", "f"}, {"e"})
    assert (found.projection.attributes, found.projection.nested) == ({"a.b"}, set())
