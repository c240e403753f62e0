"""When scheduled actions run."""

from datetime import UTC, datetime
from random import Random

import pytest
from dateutil import rrule

from thermodynamo.capacity.description import ScheduledAction
from thermodynamo.capacity.scaling.schedules import Schedule, check_action
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import NEVER_US, date_of, date_us


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def runs(expression, now="2026-03-01", count=3, **members):
    action = ScheduledAction(name="a", schedule=expression, minimum=1, **members)
    check_action(action)
    schedule, times = Schedule.of(action, date_us(moment(now))), []
    while schedule.next_us < NEVER_US and len(times) < count:
        times.append(date_of(schedule.next_us))
        schedule = schedule.after(schedule.next_us)
    return times


def short(times):
    return ", ".join(f"{each:%m-%d %H:%M}" for each in times)


# 1 March 2026 is a Sunday.
@pytest.mark.parametrize(("expression", "expected"), [
    ("at(2026-03-02T08:30:00)", "03-02 08:30"),
    ("at(2026-02-02T08:30:00)", ""),
    ("rate(5 hours)", "03-01 00:00, 03-01 05:00, 03-01 10:00"),
    ("cron(0 0 * * ? *)", "03-02 00:00, 03-03 00:00, 03-04 00:00"),
    ("cron(10/20 8-9 ? * 2 *)", "03-02 08:10, 03-02 08:30, 03-02 08:50"),
    ("cron(0 8 ? * fri-sun *)", "03-01 08:00, 03-06 08:00, 03-07 08:00"),
    ("cron(0 8 L * ? *)", "03-31 08:00, 04-30 08:00, 05-31 08:00"),
    ("cron(0 8 LW * ? *)", "03-31 08:00, 04-30 08:00, 05-29 08:00"),
    ("cron(0 8 L-2 * ? *)", "03-29 08:00, 04-28 08:00, 05-29 08:00"),
    ("cron(0 8 1W MAR,AUG,SEP ? *)", "03-02 08:00, 08-03 08:00, 09-01 08:00"),
    ("cron(0 8 4W 4 ? 2026)", "04-03 08:00"),
    ("cron(0 8 ? * 6L *)", "03-27 08:00, 04-24 08:00, 05-29 08:00"),
    ("cron(0 8 ? * L *)", "03-07 08:00, 03-14 08:00, 03-21 08:00"),
    ("cron(0 8 ? NOV THU#4 2026-2027)", "11-26 08:00, 11-25 08:00"),
    ("cron(0 8 ? * 1#5 *)", "03-29 08:00, 05-31 08:00, 08-30 08:00"),
    ("cron(0 8 30 FEB ? *)", ""),
])  # fmt: skip
def test_expressions(expression, expected):
    assert short(runs(expression)) == expected


def test_time_zones_and_changes_of_the_clocks():
    oslo = {"timezone": "Europe/Oslo"}
    assert short(runs("at(2026-07-01T08:00:00)", **oslo)) == "07-01 06:00"
    nightly = "cron(30 2 * * ? *)"
    assert short(runs(nightly, "2026-03-28", **oslo)) == "03-28 01:30, 03-30 00:30, 03-31 00:30"
    assert short(runs(nightly, "2026-10-24", **oslo)) == "10-24 00:30, 10-25 00:30, 10-26 01:30"


@pytest.mark.parametrize(("expression", "start", "expected"), [
    ("cron(0 8 * * ? *)", "2026-03-02T12:00", "03-02 12:00, 03-03 08:00, 03-04 08:00"),
    ("rate(1 day)", "2026-03-03T07:00", "03-03 07:00, 03-04 07:00"),
    ("rate(2 days)", "2026-02-28T07:00", "03-02 07:00, 03-04 07:00"),
    ("at(2026-03-03T09:00:00)", "2026-03-02", "03-03 09:00"),
])  # fmt: skip
def test_start_and_end(expression, start, expected):
    end = moment("2026-03-04T08:00")
    assert short(runs(expression, count=9, start=moment(start), end=end)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_cron_agrees_with_recurrence_rules(seed):
    random = Random(seed)
    minutes, hours, months = (random.sample(range(1, n), 2) for n in (60, 24, 13))
    day, nth = random.randrange(7), random.randint(1, 5)
    weekday, number = rrule.weekdays[day], (day + 1) % 7 + 1
    days, weekdays, rule = random.choice([
        ("?", f"{number}", {"byweekday": weekday}),
        ("?", f"{number}#{nth}", {"byweekday": weekday(nth)}),
        ("?", f"{number}L", {"byweekday": weekday(-1)}),
        (f"{nth}/7", "?", {"bymonthday": range(nth, 32, 7)}),
    ])  # fmt: skip
    fields = "{},{} {},{} {} {},{} {} *".format(*minutes, *hours, days, *months, weekdays)
    rule |= {"byminute": minutes, "byhour": hours, "bymonth": months}
    expected = rrule.rrule(rrule.MONTHLY, moment("2026-03-01"), count=30, **rule)
    assert runs(f"cron({fields})", count=30) == list(expected)


@pytest.mark.parametrize(("expression", "zone", "cause"), [
    ("cron(0 8 * * *)", None, "six fields"),
    ("cron(0 8 * * * *)", None, "must be `.`"),
    ("cron(0 24 * * ? *)", None, "hour must be from 0 to 23, not '24'"),
    ("cron(0 8 ? * 0 *)", None, "day of the week must be from 1 to 7"),
    ("cron(*/0 8 ? * 1 *)", None, "minute"),
    ("at(2026-02-30T08:00:00)", None, "not a real time"),
    ("rate(0 minutes)", None, "must be like"),
    ("rate(1 minute)", "Europe", "no time zone"),
    ("rate(1 minute)", "/UTC", "no time zone"),
])  # fmt: skip
def test_bad_schedules(expression, zone, cause):
    with pytest.raises(ThermodynamoError, match=cause):
        runs(expression, timezone=zone)
