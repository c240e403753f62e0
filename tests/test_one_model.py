"""Every command predicts with the rules in `capacity`, and has no copy of them."""

import re
from random import Random

import pytest

from tests.explain.test_live import created, fixes
from tests.support import designs, scenarios
from tests.support.load import play, put
from tests.support.requests import table
from thermodynamo.capacity.splits import Splitter
from thermodynamo.check.forecasts import Forecasts
from thermodynamo.quantities.durations import parse_duration_us


def by_simulate():
    load = {"table": "ttt", "operation": "put", "values": {"id": "unique"}, "rate": "7000/s"}
    document = {"duration": "1h", "tables": {"ttt": {"key": ["id"]}}, "traffic": {"w": load}}
    result = scenarios.play(document | {"model": {"split.after": 120}})
    return result.traffic["w"]["failed"] / 3000  # Four partitions take 4,000 of the 7,000.


def by_check():
    designs.FORECASTS = Forecasts()
    _, (finding,) = designs.checked(table(), write=7000, settings={"split.after": 120})
    return parse_duration_us(re.search(r"about (\w+)", finding["message"])[1]) / 1e6


def by_explain():
    engine = created("id at:N", (5, 100), settings={"split.after": 120})
    play(engine, 15, 16, lambda n: put(engine, id="hot", at=Random(n).randrange(10**9)))
    return fixes(engine, "hot-key")["wait"]["seconds"]


@pytest.mark.parametrize("seconds_until_split", [by_simulate, by_check, by_explain])
def test_a_change_to_when_partitions_split_changes_every_answer(seconds_until_split, monkeypatch):
    monkeypatch.setattr(designs, "FORECASTS", designs.FORECASTS)
    before, create = seconds_until_split(), Splitter.__init__

    def watching_twice_as_long(splitter, resource):
        create(splitter, resource)
        splitter.period_us *= 2

    monkeypatch.setattr(Splitter, "__init__", watching_twice_as_long)
    assert before == pytest.approx(190, abs=30)
    # Six reviews take 120 s longer, and each split falls somewhere within one more.
    assert 100 < seconds_until_split() - before < 180
