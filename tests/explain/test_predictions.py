"""What `explain` predicts, held against the engine itself. `make sweep` tries many more seeds."""

import os
from random import Random

import pytest

from tests.explain.test_live import created, explained, fixes
from tests.support.load import play, put
from tests.support.requests import index, set_index_units, throughput
from tests.support.scaling import scale

SEEDS = range(int(os.environ.get("SEEDS", "14")))
WITHIN = 0.05
KINDS = ["capacity", "scaling", "ramp", "maximum", "hot-key", "index-capacity", "index-hot-key"]


class Trouble:
    """A random table under steady writes that it cannot take. A partition gives 10 units."""

    def __init__(self, seed):
        draw, kind = Random(seed), KINDS[seed % len(KINDS)]
        self.kind, self.shards, self.scaled = kind, 1, kind == "scaling"
        self.rate = {"ramp": draw.randint(46, 60)}.get(kind, draw.randint(6, 9))
        self.order = draw.choice(["one", "rising", "random", "random"])
        settings = {
            "split.after": draw.choice([30, 60]),
            "burst.seconds": draw.choice([0, 5]),
            "index.buffer_units": draw.choice([20, 50]),
            "control.delays": draw.choice(["none", "real"]) if kind != "ramp" else "none",
            "control.split_takes": 30,
        }
        units, members = (5, draw.randint(2, 4)), {}
        if "hot" in kind:
            units, self.rate = (5, 900), draw.choice([14, 16, 24, 26])
        if kind == "ramp":
            units = None
        if kind == "maximum":
            units, members = None, {"OnDemandThroughput": {"MaxWriteRequestUnits": units[1]}}
        if kind.startswith("index"):
            members["gsi"] = [index("by_group", "group at:N", units)]
            units = (5, 16_000)
        self.engine = created("id at:N", units, settings=settings, **members)
        self.engine.advance(20 + draw.randrange(60))
        if self.scaled:
            scale(self.engine, units[1], 100, TargetValue=draw.choice([40.0, 50.0, 70.0]))
        play(self.engine, draw.randint(20, 45), self.rate, self.write)

    def write(self, n):
        at = {"one": 0, "rising": n}.get(self.order, Random(n).randrange(10**9))
        hot = f"hot{n % self.shards}"
        key = hot if self.kind == "hot-key" else f"id{n}"
        group = hot if self.kind == "index-hot-key" else f"group{n}"
        return put(self.engine, id=key, at=at, group=group)

    def follow(self, finding, fix):
        engine, units = self.engine, fix.get("write")
        self.shards = fix.get("shards", 1)
        if units and self.scaled:
            scale(engine, units, 100)
        if self.scaled or not units:
            return
        update = {
            "pre-warm": {"WarmThroughput": {"WriteUnitsPerSecond": units}},
            "raise-maximum": {"OnDemandThroughput": {"MaxWriteRequestUnits": units}},
        }.get(fix["action"], {"ProvisionedThroughput": throughput(5, units)})
        if finding["index"]:
            update = set_index_units("by_group", 5, units)
        engine.call("UpdateTable", TableName="orders", **update)

    def lasting_rate(self, seconds):
        """The writes a second that pass, less those that only lengthen a backlog."""
        backlogs = self.engine.db.catalog.tables["orders"].model.backlogs.values()
        before = sum(each.entries for each in backlogs)
        passed = play(self.engine, seconds, self.rate, self.write, step=0.1)
        return passed - max(0, sum(each.entries for each in backlogs) - before) / seconds


def holds(trouble, fix):
    seconds, rate, played = fix["seconds"], fix["per_second"], 0
    # A time for shards is for the worst way that they can hash, so the engine may be quicker.
    if seconds > 30 and fix["action"] != "shard-key":
        played = round((1 - WITHIN) * seconds)
        trouble.lasting_rate(played - 20)
        assert trouble.lasting_rate(20) < 0.99 * rate, fix
    # A split comes up to a sixth of `split.after` late, by a hash of keys that are yet to be seen.
    jitter_s = trouble.engine.settings["split.after"] // 6 if "hot" in trouble.kind else 0
    trouble.lasting_rate(seconds + max(2, round(WITHIN * seconds), jitter_s) - played)
    assert trouble.lasting_rate(30) == pytest.approx(rate, rel=WITHIN), fix


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_fix_gives_the_rate_that_it_says_when_it_says(seed):
    trouble = Trouble(seed)
    finding = explained(trouble.engine)["findings"][0]
    assert finding["severity"] == "error"
    trouble.follow(finding, finding["fixes"][0])
    holds(trouble, finding["fixes"][0])


@pytest.mark.parametrize("seed", SEEDS)
def test_waiting_helps_when_it_says_and_not_otherwise(seed):
    trouble = Trouble(seed)
    finding = explained(trouble.engine)["findings"][0]
    waits = [each for each in finding["fixes"] if each["action"] == "wait"]
    if waits:
        holds(trouble, waits[0])
    else:
        trouble.lasting_rate(130)
        assert trouble.lasting_rate(20) < (1 - WITHIN) * trouble.rate, finding["message"]


def test_auto_scaling_waits_for_the_splits_that_each_step_needs():
    settings = {"limits.scale": 1, "split.after": 600, "burst.seconds": 0}
    engine = created("id", (5, 500), settings=settings | {"control.delays": "real"})
    engine.advance(60)
    scale(engine, 500, 40_000)
    play(engine, 36, 100, lambda n: put(engine, id=f"{n}", pad="x" * 30_000))
    # The engine takes all 3,000 units a second from 1,350 s after they begin.
    assert fixes(engine, "autoscaling-lag")["wait"]["seconds"] == pytest.approx(1314, abs=5)
