"""Scheduled scaling in a scenario."""

from datetime import datetime, timedelta

import pytest

from tests.support.scenarios import event_times, play, read
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document

OPENING = {"schedule": "cron(0 9 ? * MON *)", "timezone": "Europe/Oslo", "min": 4}
CLOSING = {"schedule": "at(2026-11-09T08:05:00)", "min": 1, "max": 2, "end": "2027-01-01"}


def scenario(start="2026-11-09T07:58:00Z", **scheduled):
    write = {"min": 1, "max": 9, "scale_out": False, "scheduled": scheduled}
    puts = {"table": "things", "operation": "put", "values": {"id": "unique"}, "rate": "5/s"}
    return {
        "start": start,
        "duration": "10m",
        "model": {"burst.seconds": 0},
        "tables": {"things": {"key": ["id"], "read": 1, "write": write}},
        "traffic": {"puts": puts},
    }


@pytest.mark.parametrize("exact", [False, True])
def test_capacity_follows_each_action_by_30_seconds(exact):
    result = play(scenario(opening=OPENING, closing=CLOSING), exact=exact)
    assert event_times(result, "scheduled-action") == [120, 420]
    assert event_times(result, "scaling") == [150, 450]
    expected = 150 * 1 + 300 * 4 + 150 * 2
    assert result.traffic["puts"]["accepted"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("start", "times"), [("2026-11-09T08:00Z", [30]), ("2026-11-10T07:58Z", [])]
)
def test_actions_follow_the_runs_date(start, times):
    assert event_times(play(scenario(start, opening=OPENING)), "scaling") == times


def test_they_are_written_back():
    original = read(scenario(opening=OPENING, closing=CLOSING))
    copy = read(scenario_document(original))
    assert (copy.tables, copy.start_us) == (original.tables, original.start_us)


@pytest.mark.parametrize(("action", "cause"), [
    (OPENING | {"schedule": "cron(0 9 * * 1)"}, "six fields"),
    (OPENING | {"max": 3}, "less than minimum"),
    ({"min": 3}, "needs `schedule`"),
    (False, "must be like"),
])  # fmt: skip
def test_bad_actions(action, cause):
    with pytest.raises(ThermodynamoError, match=rf"yaml:\d+: .*{cause}"):
        read(scenario(opening=action))


@pytest.mark.parametrize(("start", "refused"), [("2026-11-09T12:00Z", 1), ("2026-11-09T23:55Z", 0)])
def test_the_budget_of_decreases_is_renewed_at_midnight_utc(start, refused):
    lower = {
        f"n{n}": {"schedule": "rate(1 day)", "start": start_plus(start, 2 * n), "max": 8 - n}
        for n in range(5)
    }
    document = scenario(start, **lower)
    document["tables"]["things"]["write"] |= {"start": 9, "scale_in": False}
    assert len(event_times(play(document), "scaling-refused")) == refused


def start_plus(start, minutes):
    return (datetime.fromisoformat(start) + timedelta(minutes=minutes)).isoformat()
