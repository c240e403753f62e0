from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given

from tests.support.strategies import number_spellings
from thermodynamo.items import numbers
from thermodynamo.items.errors import ValidationException


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("0042.1200", "42.12"),
        ("-0", "0"),
        ("0e125", "0"),
        ("+.5", "0.5"),
        ("5.", "5"),
        ("1.5E2", "150"),
        ("-12e-4", "-0.0012"),
        ("1E125", "1" + "0" * 125),
        ("1E-130", "0." + "0" * 129 + "1"),
        ("9" * 38 + "000", "9" * 38 + "000"),
    ],
)
def test_canonical_form(spelling, expected):
    assert numbers.canonical(spelling) == expected


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        *[
            (text, "cannot be converted to a numeric value")
            for text in ("", ".", " 1", "1\n", "1e", "NaN", "Infinity", "0x10", "1_000", "١٢", "²")
        ],
        ("1e" + "9" * 5000, "cannot be converted to a numeric value"),
        ("1e126", "Number overflow"),
        ("0e126", "Number overflow"),
        ("-1e99999999999", "Number overflow"),
        ("1e-131", "Number underflow"),
        ("1" * 39, "more than 38 significant digits"),
    ],
    ids=lambda value: value[:20],
)
def test_refused_numbers(spelling, message):
    with pytest.raises(ValidationException, match=message):
        numbers.canonical(spelling)


# Measured on AWS by the Parity Suite, each against the 400 KB limit.
@pytest.mark.parametrize(
    ("spelling", "size"),
    {
        "0": 1, "1": 2, "12": 2, "123": 3, "100": 2, "1010": 3, "0.0000001": 2, "1E125": 2,
        "1.5": 3, "1.234": 4, "3.14159": 5, "123456": 4, "100.5": 4, "0.15": 2, "-42": 3,
        "-0": 1, "9" * 38: 20,
    }.items(),
)  # fmt: skip
def test_size(spelling, size):
    assert numbers.checked(spelling)[1] == size


@given(number_spellings)
def test_canonical_form_keeps_the_value_and_is_stable(spelling):
    text = numbers.canonical(spelling)
    assert Decimal(text) == Decimal(spelling)
    assert numbers.canonical(text) == text


def storable(exact):
    digits = str(abs(exact) * 10**200).rstrip("0")
    in_range = Fraction(1, 10**130) <= abs(exact) < 10**126
    return exact == 0 or (in_range and len(digits) <= 38)


@given(number_spellings, number_spellings)
def test_arithmetic_is_exact_or_refused(left, right):
    a, b = Fraction(left), Fraction(right)
    for operation, exact in ((numbers.add, a + b), (numbers.subtract, a - b)):
        if storable(exact):
            assert Fraction(operation(left, right)) == exact
        else:
            with pytest.raises(ValidationException):
                operation(left, right)
