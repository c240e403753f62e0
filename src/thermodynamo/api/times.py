"""Times as the API sends and takes them: seconds since 1970, most to the millisecond."""

from typing import Annotated

from msgspec import Meta

from thermodynamo.quantities.durations import SECOND_US

Timestamp = Annotated[float, Meta(ge=0, le=10**11)]


def to_us(seconds: float) -> int:
    return round(seconds * SECOND_US)


def is_future(time_us: int, now_us: int) -> bool:
    """Whether a time is after now, allowing for SDKs that round up to a millisecond."""
    return time_us >= now_us + 1000


def timestamp(time_us: int) -> float:
    return time_us // 1000 / 1000


def exact_timestamp(time_us: int) -> float:
    """A timestamp to the microsecond, for a time that clients restore to."""
    return time_us / SECOND_US


def last_us_of(time_us: int) -> int:
    """The end of the whole second or millisecond that a time names, or else the time itself.

    SDKs cut the times that we give them to one or the other, so it may stand for any part of it.
    """
    unit_us = next(unit_us for unit_us in (SECOND_US, 1000, 1) if time_us % unit_us == 0)
    return time_us + unit_us - 1


def timestamps(**times_us: int | None) -> dict[str, float]:
    """Response members for these times, leaving out any that is None."""
    return {name: timestamp(time_us) for name, time_us in times_us.items() if time_us is not None}
