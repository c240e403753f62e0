"""Dates that follow the clock make one hot key. Dates that are data do not."""

from datetime import timedelta
from random import Random

import pytest

from tests.support.designs import TODAY, checked, unique, verdicts
from tests.support.requests import index, table
from thermodynamo.check.sampling.times import find_time, start_s

DAY = timedelta(days=1)


def export(name, date_of, clock=None, spelling="%F", days_ago=(0, 200), count=1200):
    """Items in no order. `date_of` is given the time of writing, which `clock` also holds."""
    random = Random(0)
    for n in range(count):
        written = TODAY - random.uniform(*days_ago) * DAY
        row = {"id": unique(n, random), name: f"{date_of(written, random):{spelling}}"}
        yield row | {"hotel": "grand"} | ({clock: f"{written:%FT%T.%f}Z"} if clock else {})


def ahead(written, random):
    return written + random.randrange(365) * DAY


def judged(name, items, key="{} id"):
    return checked(table("id", gsi=[index("by_date", key.format(name))]), items, write=3000)


@pytest.mark.parametrize(
    ("name", "date_of", "options"),
    [
        ("day", ahead, {}),
        ("day", ahead, {"spelling": "%d/%m/%Y"}),
        ("day", ahead, {"spelling": "ROOM#%d %b %Y", "clock": "at"}),
        ("day", ahead, {"clock": "createdAt", "days_ago": (400, 600)}),
        ("due_date", ahead, {"days_ago": (400, 600)}),
        ("dateOfBirth", lambda written, random: written - random.randrange(4000) * DAY, {}),
    ],
)
def test_dates_that_are_data_are_as_spread_as_the_sample(name, date_of, options):
    figures, findings = judged(name, export(name, date_of, **options))
    assert (findings, figures["max_writes_per_second"]) == ([], 40_000)


def test_nor_do_they_make_a_sort_key_rise():
    figures, _ = judged("day", export("day", ahead), "hotel {}")
    assert figures["max_writes_per_second"] == 40_000


@pytest.mark.parametrize(
    ("name", "lead", "options"),
    [
        ("day", 0, {}),
        ("day", 0, {"spelling": "%d/%m/%Y", "clock": "created"}),
        ("day", -0.3, {"clock": "created"}),  # In another time zone.
        ("day", 0, {"clock": "created", "days_ago": (-100, 0)}),  # Made up for next year.
        ("due_date", 30, {"clock": "created"}),
        ("check_in", 0, {"days_ago": (0, 1)}),
    ],
)
def test_a_date_that_follows_the_clock_is_found_in_an_export(name, lead, options):
    figures, findings = judged(name, export(name, lambda at, _: at + lead * DAY, **options))
    assert verdicts(findings) == [("date-key", "error")]
    assert figures["max_writes_per_second"] == 1000


def test_two_terms_of_payment_are_two_hot_keys():
    items = export("due", lambda at, random: at + random.choice([30, 60]) * DAY, "created")
    assert judged("due", items)[0]["max_writes_per_second"] == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01",
        "x#20270301#1",
        "2027-3-1",
        "Mon Mar 01 2027",
        "1-MAR-27",
        "2027-Mar",
        "1803859200",
    ],
)
def test_every_spelling_gives_its_day(text):
    assert start_s(find_time(text)) == TODAY.timestamp()
