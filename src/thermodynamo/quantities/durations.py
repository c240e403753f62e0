"""Durations as people write them: `90s`, `10m`, `1h30m`, `3d`, or a number of seconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import ceil

from thermodynamo.errors import ThermodynamoError

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
DAY_US = 86_400 * SECOND_US
NEVER_US = 1 << 62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|[dhms]|$) ?")


def parse_duration_us(text: str) -> int:
    spelled = text.strip().lower()
    parts = list(_PART.finditer(spelled))
    bare_after_unit = len(parts) > 1 and not parts[-1][2]
    if not parts or bare_after_unit or "".join(part[0] for part in parts) != spelled:
        raise ThermodynamoError(
            f"{text!r} is not a duration. Write it like 90s, 10m, 2h, 3d or 1h30m."
        )
    return ceil(sum(Decimal(part[1]) * _unit_us(part[2]) for part in parts))


def _unit_us(unit: str) -> int:
    return SECOND_US // 1000 if unit == "ms" else _UNIT_SECONDS[unit or "s"] * SECOND_US


def format_duration(seconds: float) -> str:
    """Rounds up to a whole second, in a form that `parse_duration_us` reads."""
    rest, text = ceil(seconds), ""
    for unit, length in _UNIT_SECONDS.items():
        count, rest = divmod(rest, length)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def exact_duration(time_us: int) -> str:
    """A duration in microseconds, unrounded: `1m30s`, or `250ms` if it is not whole seconds."""
    if time_us % SECOND_US:
        return f"{time_us / 1000:.3f}".rstrip("0").rstrip(".") + "ms"
    return format_duration(time_us // SECOND_US)


def rough_duration(seconds: float) -> str:
    """In its two largest units, for reading rather than for reckoning with."""
    unit_s = next((each for each in (3_600, 60) if seconds >= each * (24 if each > 60 else 60)), 1)
    return format_duration(round(seconds / unit_s) * unit_s if unit_s > 1 else seconds)


def date_us(moment: datetime) -> int:
    """Microseconds since 1970. A moment that has no time zone is in UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def date_of(time_us: int) -> datetime:
    """The moment, in UTC, that is so many microseconds after 1970."""
    return _EPOCH + time_us * _MICROSECOND


def format_time(time_us: int) -> str:
    return f"{datetime.fromtimestamp(time_us // SECOND_US, UTC):%Y-%m-%dT%H:%M:%SZ}"
