from decimal import Decimal

import pytest

from tests.expressions.shorthand import applied, item, read, refusal
from thermodynamo.expressions import read_expressions

# fmt: off
CONDITIONS = [
    ("a = :one", {"a": "1"}, False),
    ("a = b", {}, False),
    ("a <> :one", {}, True),
    ("a <> :one", {"a": "1"}, True),
    ("a = :null", {}, False),
    ("a < :ten", {"a": 9}, True),
    ("a < :high", {"a": b"\x00"}, True),
    ("a < b", {"a": "Ａ", "b": "🌵"}, True),
    ("a <= b", {"a": [1], "b": [1]}, False),
    ("a >= :one OR a < :one", {"a": "x"}, False),
    ("a between :one and :two", {"a": 2}, True),
    ("a BETWEEN b AND c", {"a": 2, "b": 1, "c": "x"}, False),
    ("a In (:x, :map)", {"a": {"k": 1}}, True),
    ("a IN (b)", {}, False),
    ("attribute_exists(a)", {"a": None}, True),
    ("attribute_not_exists(a[0].b)", {"a": {"b": 1}}, True),
    ("#dotted = :one", {"a": {"b": 1}}, False),
    ("#name.a[1] = :two", {"name": {"a": [1, 2]}}, True),
    ("attribute_type(a, :N)", {"a": 1}, True),
    ("attribute_type(a, :N)", {"a": {1}}, False),
    ("begins_with(a, :low)", {"a": b"\x00\xff"}, True),
    ("begins_with(a, :empty)", {"a": ""}, True),
    ("begins_with(a, :x)", {"a": b"x"}, False),
    ("begins_with(a, b)", {"a": 12, "b": 1}, False),
    ("contains(a, :high)", {"a": b"\x00\xff\x00"}, True),
    ("contains(a, :x)", {"a": {"xy"}}, False),
    ("contains(a, :one)", {"a": {"1"}}, False),
    ("contains(a, :one)", {"a": {1, 2}}, True),
    ("contains(a, :xy)", {"a": {"x", "y"}}, False),
    ("contains(a, :map)", {"a": [2, {"k": 1}]}, True),
    ("contains(a, :x)", {"a": {"x": 1}}, False),
    ("contains(:xy, a)", {"a": "x"}, True),
    *[("size(a) = :two", {"a": each}, True) for each in ("🌵", "éé", b"ab", {1, 2}, [1, 1], {"j": 1, "k": 1})],
    *[("size(a) >= :zero", {"a": each}, False) for each in (1, True, None)],
    ("size(a) = :zero", {}, False),
    ("size(a) = :zero", {"a": ""}, True),
    ("a = :one OR a = :two AND b = :two", {"a": 1}, True),
    ("(a = :one OR a = :two) AND b = :two", {"a": 1}, False),
    ("NOT a = :one AND b = :one", {"a": 2}, False),
    ("((a) = (:one))", {"a": 1}, True),
    ("NOT " * 299 + "a = :one", {}, True),
    ("(a=:one AND " * 149 + "a=:one" + ")" * 149, {"a": 1}, True),
]

UPDATES = [
    ("SET a = b, b = a", {"a": 1, "b": 2}, {"a": 2, "b": 1}),
    ("remove a set b = a", {"a": 1}, {"b": 1}),
    ("SET a = (a - :one)", {"a": Decimal("0.7")}, {"a": Decimal("-0.3")}),
    ("SET a = if_not_exists(a, :ten) + :one", {}, {"a": 11}),
    ("SET a = if_not_exists(a, b)", {"a": None}, {"a": None}),
    ("SET a = if_not_exists(b, if_not_exists(c, :x))", {"c": 1}, {"a": 1, "c": 1}),
    ("SET a = list_append(a, if_not_exists(b, :list))", {"a": [2]}, {"a": [2, 1]}),
    ("SET a[9] = :x, a[5] = :y", {"a": [1]}, {"a": [1, "y", "x"]}),
    ("REMOVE a[0], a[2], a[7]", {"a": [0, 1, 2, 3]}, {"a": [1, 3]}),
    ("REMOVE a[0] SET a[1] = :x", {"a": [0, 1, 2]}, {"a": ["x", 2]}),
    ("SET a[5] = :x REMOVE a[1]", {"a": [0]}, {"a": [0, "x"]}),
    ("REMOVE a.b, c", {"a": {}}, {"a": {}}),
    ("ADD a.b :one, c[3] :xy", {"a": {"b": 1}, "c": []}, {"a": {"b": 2}, "c": [{"x", "y"}]}),
    ("ADD a :xy", {"a": {"x"}}, {"a": {"x", "y"}}),
    ("DELETE a :xy, b :xy", {"a": {"x", "z"}}, {"a": {"z"}}),
    ("DELETE a.b :ones, c[0] :ones", {"a": {"b": {1}}, "c": [{1}, 2]}, {"a": {}, "c": [2]}),
]

BAD_PATH = "The document path provided in the update expression is invalid for update"
MISSING = "The provided expression refers to an attribute that does not exist in the item"
BAD_TYPE = "An operand in the update expression has an incorrect data type"
TOO_LARGE = "Item size to update has exceeded the maximum allowed size"
FAILING_UPDATES = [
    ("SET a.b = :x", {}, BAD_PATH),
    ("SET a[0] = :x", {"a": {}}, BAD_PATH),
    ("SET a[1].b = :x", {"a": [{}]}, BAD_PATH),
    ("REMOVE a.b", {}, BAD_PATH),
    ("DELETE a.b :xy", {"a": "x"}, BAD_PATH),
    ("SET a = b", {}, MISSING),
    ("SET a = a + :one", {}, MISSING),
    ("SET a = if_not_exists(a, b)", {}, MISSING),
    ("SET a = a + :one", {"a": "1"}, BAD_TYPE),
    ("SET a = list_append(a, :list)", {"a": {1}}, BAD_TYPE),
    ("ADD a :one", {"a": {1}}, BAD_TYPE),
    ("DELETE a :ones", {"a": {"1"}}, BAD_TYPE),
    ("ADD a :one", {"a": 10**38}, "Attempting to store more than 38 significant digits in a Number"),
]

DOCUMENT = {"a": [{"b": 0, "c": 0}, {"b": 1}, 2], "d": {"e": {}, "f": 1}}
PROJECTIONS = [
    ("d.e, z", {"d": {"e": {}}}),
    ("a[2], a[0].c, a[1].c, a[9]", {"a": [{"c": 0}, 2]}),
    ("a[0].b, a[0].c", {"a": [{"b": 0, "c": 0}]}),
    ("a.b, d[0]", {}),
    ("d.e.z, d.f.z", {}),
]
# fmt: on


def short(argument):
    return argument[:40] if isinstance(argument, str) else ""


@pytest.mark.parametrize(("text", "plain", "holds"), CONDITIONS, ids=short)
def test_condition(text, plain, holds):
    assert read(condition=text).condition.matches(item(plain)) is holds


@pytest.mark.parametrize(("text", "before", "after"), UPDATES, ids=short)
def test_update(text, before, after):
    assert applied(read(update=text).update, item(before)) == item(after)


@pytest.mark.parametrize(("text", "before", "message"), FAILING_UPDATES, ids=short)
def test_failing_update(text, before, message):
    assert refusal(read(update=text).update.apply, item(before)) == message


@pytest.mark.parametrize(("text", "picked"), PROJECTIONS, ids=short)
def test_projection(text, picked):
    assert read(projection=text).projection.apply(item(DOCUMENT)) == item(picked)


def test_touched():
    update = read(update="SET a[1] = :x, z = :y REMOVE d.f").update
    before = item(DOCUMENT)
    assert update.touched(before) == item({"a": [{"b": 1}], "d": {"f": 1}})
    assert update.touched(update.apply(before)) == item({"a": ["x"], "z": "y"})


def test_what_is_assigned_must_fit_in_an_item():
    def check(text, size_bytes):
        values = item({":v": "x" * size_bytes})
        read_expressions(names=None, values=values, update=text).update.check_size()

    check("SET c = if_not_exists(c, :v)", 409_599)
    assert refusal(check, "SET c = if_not_exists(c, :v)", 409_600) == TOO_LARGE
    assert refusal(check, "SET c = :v, d = :v", 204_800) == TOO_LARGE
