"""The quick screen against a forecast, and which surges are scheduled around."""

from math import pi, sin

import pytest

from tests.plan.weeks import week, written
from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.prices import MONTH_S
from thermodynamo.forecast.run import forecast
from thermodynamo.plan.choices import Choice, configured
from thermodynamo.plan.demand import demands
from thermodynamo.plan.screen import Task, screen
from thermodynamo.plan.search import Provision
from thermodynamo.plan.surges import Surges

MONDAY_US = 1_793_577_600_000_000


@pytest.mark.parametrize(("minimum", "holds"), [(1, False), (600, True)])
def test_the_screen_agrees_with_a_forecast(tmp_path, minimum, holds):
    rates = week(1, days=3, row_minutes=20)
    scenario = written(tmp_path, rates, 20)[1]
    units = demands(scenario, "orders")[None][WRITE].units
    windows = tuple(Surges(units, scenario.start_us).windows) if holds else ()
    assert bool(windows) == holds
    provisions = {(None, WRITE): Provision(minimum // 2 + 1, 5000, 60, rates[0], windows)}
    tried = configured(
        scenario, {"orders": Choice(provisions | {(None, READ): Provision(1, 1)}, None)}
    )
    resource, outcome = tried.tables["orders"].resources[None], forecast(tried)

    def screened(may_lose):
        return screen(resource, {WRITE: Task(units, 1, may_lose)}, tried.settings, tried.start_us)

    assert (outcome.failed == 0) == (screened(0) is not None) == holds
    usd = tried.prices.provisioned_usd(WRITE, screened(1.05 * outcome.failed)[WRITE], MONTH_S)
    assert usd == pytest.approx(outcome.costs.month_usd, rel=0.01)


@pytest.mark.parametrize(
    ("days", "starts", "schedules"),
    [
        (7, [day * 1440 + 120 + day % 2 * 6 for day in range(7)], ["50 1 * * ?", "26 2 * * ?"]),
        (
            7,
            [day * 1440 + 1445 for day in range(4)],
            ["55 23 ? * MON,TUE,WED,THU", "25 0 ? * TUE,WED,THU,FRI"],
        ),
        (14, [600, 7 * 1440 + 600], ["50 9 ? * MON", "20 10 ? * MON"]),
        (7, [600], []),
        (7, [600, 1440 + 600], []),
        (7, [600, 2000, 5000, 9000], []),
    ],
)
def test_only_what_recurs_is_scheduled(days, starts, schedules):
    units = [6000 + 3000 * sin(2 * pi * minute / 1440) for minute in range(days * 1440)]
    for minute in (start + each for start in starts for each in range(15)):
        units[minute] += 30_000
    surges = Surges(units, MONDAY_US)
    found = [each for window in surges.windows for each in (window.opens, window.closes)]
    assert found == [f"cron({each} *)" for each in schedules]
    assert (surges.at_any_hour() == units) == bool(schedules)
