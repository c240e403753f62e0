import pytest

from thermodynamo.items.errors import SerializationException, ValidationException
from thermodynamo.items.values import check_item, check_value


@pytest.mark.parametrize(
    ("value", "size"),
    [
        ({"S": "ño🌵"}, 7),
        ({"B": "AAEC"}, 3),
        ({"BOOL": False}, 1),
        ({"NULL": True}, 1),
        ({"SS": ["a", "bc"]}, 3),
        ({"NS": ["1", "123"]}, 5),
        ({"BS": ["AA==", "AAE="]}, 3),
        ({"L": []}, 3),
        ({"L": [{"S": "ab"}, {"N": "1"}]}, 9),
        ({"M": {"é": {"S": "ab"}}}, 8),
    ],
)
def test_size(value, size):
    assert check_value(value) == size
    assert check_item({"name": value}) == size + 4


def test_values_are_made_canonical():
    item = {"a": {"L": [{"N": "1.0", "S": None}, {"NS": ["1e1"]}, {"B": "AA==", "X": 1}]}}
    check_item(item)
    assert item == {"a": {"L": [{"N": "1"}, {"NS": ["10"]}, {"B": "AA=="}]}}


def nested(wraps):
    value = {"S": "leaf"}
    for _ in range(wraps):
        value = {"L": [value]}
    return value


def test_nesting_stops_at_32_levels():
    assert check_value(nested(31)) == 4 + 31 * 4
    with pytest.raises(ValidationException, match="Nesting Levels have exceeded"):
        check_value(nested(32))


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ({}, ValidationException, "is empty"),
        (None, ValidationException, "is empty"),
        ({"S": "a", "N": "1"}, ValidationException, "more than one datatypes"),
        ({"NULL": False}, ValidationException, "must have the value of true"),
        ({"SS": []}, ValidationException, "string set  may not be empty"),
        ({"NS": ["1", "1.0"]}, ValidationException, "contains duplicates"),
        ({"M": {"": {"S": "a"}}}, ValidationException, "Empty attribute name"),
        ({"S": 1}, SerializationException, "NUMBER_VALUE cannot be converted to String"),
        ({"SS": [True]}, SerializationException, "TRUE_VALUE cannot be converted to String"),
        ({"B": "abc"}, SerializationException, "multiple of 4"),
        ({"B": "a"}, SerializationException, "too short"),
        ({"B": "é==="}, SerializationException, "but found: 5"),
        ({"B": "éé"}, SerializationException, "Invalid Base64"),
        ({"B": "AB=="}, SerializationException, "Invalid last non-pad"),
        ({"BS": ["AAB="]}, SerializationException, "Invalid last non-pad"),
        ("S", SerializationException, "Unexpected value type"),
        ([0], SerializationException, "Unexpected value type"),
    ],
)
def test_refused_values(value, error, message):
    with pytest.raises(error, match=message):
        check_value(value)


def test_sets_are_put_in_order_so_that_equal_values_compare_equal():
    value = {"L": [{"SS": ["y", "x"]}, {"NS": ["10", "9", "-1"]}, {"BS": ["/w==", "AA=="]}]}
    check_value(value)
    assert value == {"L": [{"SS": ["x", "y"]}, {"NS": ["-1", "9", "10"]}, {"BS": ["AA==", "/w=="]}]}
