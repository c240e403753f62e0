"""Which scheduled actions are valid, and when each runs: by `at()`, `rate()` or `cron()`."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial

from msgspec import Struct

from thermodynamo.capacity.description import ScheduledAction
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import (
    DAY_US,
    MINUTE_US,
    NEVER_US,
    SECOND_US,
    date_of,
    date_us,
)

MAX_SCHEDULED_ACTIONS = 200  # Documented, for each scalable target.
_NAME = re.compile(r"(?! )[^\x00-\x1f\x7f-\x9f:/|]{1,256}(?<! )")
_AT = re.compile(r"at\(([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2})\)")
_RATE = re.compile(r"rate\(([1-9][0-9]{0,8}) +(minute|hour|day)s?\)")
_CRON = re.compile(r"cron\((.{1,1594})\)")
_UNIT_US = {"minute": MINUTE_US, "hour": 60 * MINUTE_US, "day": DAY_US}


class Schedule(Struct, frozen=True):
    """A scheduled action that is in force. Part of the stored format."""

    action: ScheduledAction
    created_us: int
    put_us: int  # When it was created or last changed.
    next_us: int  # When it next runs.

    @classmethod
    def of(cls, action: ScheduledAction, now_us: int, created_us: int | None = None) -> "Schedule":
        """It first runs after now."""
        created_us = now_us if created_us is None else created_us
        return cls(action, created_us, now_us, _next_run_us(action, now_us, now_us))

    def after(self, time_us: int) -> "Schedule":
        """Itself, once its runs up to a time are done."""
        next_us = _next_run_us(self.action, self.put_us, time_us)
        return Schedule(self.action, self.created_us, self.put_us, next_us)


def check_action(action: ScheduledAction) -> None:
    """Raises ThermodynamoError, with the cause, if Application Auto Scaling would refuse it."""
    if not _NAME.fullmatch(action.name):
        raise ThermodynamoError(
            "A scheduled action's name has 1 to 256 characters, with no `:`, `/`, `|` or control "
            "character, and no space at either end."
        )
    _parsed(action.schedule, action.timezone)
    limits = [each for each in (action.minimum, action.maximum) if each is not None]
    if not limits:
        raise ThermodynamoError("A scheduled action needs a minimum capacity, a maximum, or both.")
    if min(limits) < 1:
        raise ThermodynamoError("A scheduled action's capacity cannot be less than 1.")
    if limits[-1] < limits[0]:
        raise ThermodynamoError("Maximum capacity cannot be less than minimum capacity.")
    if action.start and action.end and action.end <= action.start:
        raise ThermodynamoError("A scheduled action's end time must be after its start time.")


def _next_run_us(action: ScheduledAction, put_us: int, after_us: int) -> int:
    """Documented: a recurring action runs at its start time, and then as its schedule says.

    Assumed: a rate with no start time begins at the next whole second, and a time that was already
    past when the action was put is not made up for.
    """
    start_us = date_us(action.start) if action.start else None
    next_after = _parsed(action.schedule, action.timezone)
    if start_us is not None and after_us < start_us:
        once = action.schedule.startswith("at(")
        next_us = next_after(start_us, start_us - 1) if once else start_us
    else:
        origin_us = (put_us // SECOND_US + 1) * SECOND_US if start_us is None else start_us
        next_us = next_after(origin_us, after_us)
    return NEVER_US if action.end and next_us > date_us(action.end) else min(next_us, NEVER_US)


@lru_cache(1024)
def _parsed(expression: str, timezone: str | None) -> Callable[[int, int], int]:
    """A function from the time that a rate counts from, and any time, to the next run after it."""
    zone = _zone(timezone)
    if match := _RATE.fullmatch(expression):
        period_us = int(match[1]) * _UNIT_US[match[2]]
        return lambda origin_us, after_us: after_us + 1 + (origin_us - after_us - 1) % period_us
    if match := _AT.fullmatch(expression):
        try:
            at_us = date_us(datetime.fromisoformat(match[1]).replace(tzinfo=zone))
        except ValueError as error:
            raise ThermodynamoError(f"{expression} is not a real time: {error}.") from None
        return lambda _, after_us: at_us if at_us > after_us else NEVER_US
    if match := _CRON.fullmatch(expression):
        from thermodynamo.capacity.scaling.cron import Cron

        return partial(_next_local_us, Cron(match[1]).times_after, zone)
    raise ThermodynamoError(
        "A schedule must be like at(2026-11-27T08:00:00), rate(5 minutes) or cron(0 8 * * ? *)."
    )


def _next_local_us(
    times_after: Callable[[datetime], Iterator[datetime]], zone: tzinfo, _: int, after_us: int
) -> int:
    """Assumed, as in EventBridge Scheduler: when the clocks change, a time that is skipped does not
    run, and one that is repeated runs once."""
    for local in times_after(_local(after_us, zone)):
        time_us = date_us(local.replace(tzinfo=zone))
        if time_us > after_us and _local(time_us, zone) == local:
            return time_us
    return NEVER_US


def _local(time_us: int, zone: tzinfo) -> datetime:
    return date_of(time_us).astimezone(zone).replace(tzinfo=None)


def _zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ThermodynamoError(
            f"There is no time zone {name[:100]!r}. Give an IANA name, such as Europe/Oslo."
        ) from None
