"""The ceiling from a recording with three users, against the engine with a million."""

import pytest

from tests.support import applications as apps
from tests.support.engine import Engine
from tests.support.load import play
from thermodynamo.capacity.settings import read_settings
from thermodynamo.forecast.run import forecast
from thermodynamo.profile.load import RecordedLoad
from thermodynamo.profile.scenario import scenario_file

RECORDED_RATE = 2
# Small partitions, early splits and little burst, so that a table soon is as it will stay.
SETTINGS = {"limits.scale": 0.01, "split.after": 12, "burst.seconds": 2, "index.buffer_units": 20}


def throttles_for_good(application, rate, settling_s):
    engine = Engine(SETTINGS)
    engine.call("CreateTable", **application.definition)
    running = application(engine, in_production=True)
    play(engine, settling_s, rate, running, step=0.1)
    before = engine.db.catalog.tables["orders"].model.throttles().total()
    play(engine, 30, rate, running, step=0.1)
    return engine.db.catalog.tables["orders"].model.throttles().total() > before


@pytest.mark.parametrize(
    ("application", "cause", "index", "settling_s"),
    [
        (apps.Shop, "one-item", None, 90),
        (apps.Tickets, "increasing-sort-key", "by_status", 90),
        (apps.Flags, "one-item", None, 90),
        (apps.Notes, "provisioned", "by_author", 60),
        (apps.Chat, "one-item-collection", None, 60),
        (apps.Leaderboard, "same-query", None, 120),
        (apps.Feed, "same-query", None, 90),
    ],
)
def test_the_engine_begins_to_throttle_for_good_within_a_tenth_of_the_ceiling(
    tmp_path, application, cause, index, settling_s
):
    path = application.record(tmp_path / "run", rate=RECORDED_RATE)
    ceiling = apps.profiled(path, settings=SETTINGS)["ceiling"]
    assert (ceiling["limited_by"]["cause"], ceiling["limited_by"]["index"]) == (cause, index)
    rate = ceiling["times"] * RECORDED_RATE
    assert not throttles_for_good(application, 0.91 * rate, settling_s)
    assert throttles_for_good(application, 1.09 * rate, settling_s)


@pytest.mark.parametrize("application", [apps.Shop, apps.Tickets, apps.Flags, apps.Chat, apps.Feed])
def test_the_forecast_has_the_same_ceiling(tmp_path, application):
    path = application.record(tmp_path / "run")
    times = apps.profiled(path)["ceiling"]["times"]
    for share in (0.95, 1.05):
        _, scenario = scenario_file(RecordedLoad(path, read_settings({})), share * times)
        failing = sum(each.failed for each in forecast(scenario).last_rates.values())
        assert (failing > 1) == (share > 1)
