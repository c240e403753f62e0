"""DynamoDB's numbers: exact decimals of up to 38 digits, held as text in one canonical form.

The canonical form is the one that DynamoDB answers with: no exponent, no sign but a minus, and no
zero that could be left out. Two numbers are therefore equal exactly when their texts are.
"""

import re
from decimal import Context, Decimal

from thermodynamo.items.errors import BadValue

MAX_DIGITS = 38
MIN_EXPONENT = -130
MAX_EXPONENT = 125
UNCONVERTIBLE = "The parameter cannot be converted to a numeric value"

_SPELLING = re.compile(r"([+-]?)([0-9]*+)(?:\.([0-9]*+))?(?:[eE]([+-]?)([0-9]++))?")
_MAX_EXPONENT_DIGITS = 19  # AWS reads the exponent as a 64-bit integer (observed).
# Wide enough for the sum of the largest and the smallest number, so nothing is ever rounded.
_EXACT = Context(prec=MAX_EXPONENT - MIN_EXPONENT + MAX_DIGITS + 2)


def decompose(text: str) -> tuple[bool, str, int]:
    """Whether a number is negative, its significant digits, and the first one's power of ten.

    Zero has no digits. Raises if `text` is not a number that DynamoDB can store.
    """
    match = _SPELLING.fullmatch(text)
    sign, whole, fraction, power_sign, power = match.groups("") if match else ("",) * 5
    power = power.lstrip("0")
    if not (whole or fraction) or len(power) > _MAX_EXPONENT_DIGITS:
        raise BadValue(f"{UNCONVERTIBLE}: {text}", None if text else UNCONVERTIBLE)
    from_first = (whole + fraction).lstrip("0")
    digits = from_first.rstrip("0")
    exponent = int(power_sign + (power or "0"))  # Observed: even zero's must be in range.
    if digits:
        exponent += len(from_first) - len(fraction) - 1
    if exponent > MAX_EXPONENT:
        raise BadValue(
            "Number overflow. Attempting to store a number with magnitude larger than supported "
            "range"
        )
    if exponent < MIN_EXPONENT:
        raise BadValue(
            "Number underflow. Attempting to store a number with magnitude smaller than supported "
            "range"
        )
    if len(digits) > MAX_DIGITS:
        raise BadValue("Attempting to store more than 38 significant digits in a Number")
    return sign == "-", digits, exponent


def compose(negative: bool, digits: str, exponent: int) -> str:
    """The canonical text of what `decompose` returned."""
    if not digits:
        return "0"
    point = exponent + 1
    if point <= 0:
        text = f"0.{'0' * -point}{digits}"
    elif point < len(digits):
        text = f"{digits[:point]}.{digits[point:]}"
    else:
        text = digits.ljust(point, "0")
    return f"-{text}" if negative else text


def canonical(text: str) -> str:
    return checked(text)[0]


def checked(text: str) -> tuple[str, int]:
    """A number's canonical text, and what it adds to an item's size.

    Observed on AWS: one byte, another for a minus, and one for each pair of significant digits,
    which are paired separately on each side of the point.
    """
    if text.isdigit() and text.isascii() and text[0] != "0" and len(text) <= MAX_DIGITS:
        return text, (len(text.rstrip("0")) + 3) // 2
    number = compose(*decompose(text))
    whole, _, fraction = number.lstrip("-0").partition(".")
    if not fraction:
        whole = whole.rstrip("0")
    elif not whole:
        fraction = fraction.lstrip("0")
    return number, 1 + (number[0] == "-") + (len(whole) + 1) // 2 + (len(fraction) + 1) // 2


def add(left: str, right: str) -> str:
    digits = (left + right).replace("-", "")
    if len(digits) <= MAX_DIGITS and digits.isdigit():  # Counters, whose sum always fits.
        return str(int(left) + int(right))
    return canonical(str(_EXACT.add(Decimal(left), Decimal(right))))


def subtract(left: str, right: str) -> str:
    return canonical(str(_EXACT.subtract(Decimal(left), Decimal(right))))
