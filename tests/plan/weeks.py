"""Seeded weeks of writes, and an exhaustive grid to compare a plan for one with."""

from math import ceil, inf, pi, sin
from random import Random

import yaml

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.prices import MONTH_S
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.forecast.run import forecast
from thermodynamo.plan.choices import Choice, configured
from thermodynamo.plan.demand import demands
from thermodynamo.plan.screen import Task, screen
from thermodynamo.plan.search import Provision


def week(seed, number=0, days=7, row_minutes=5):
    """Writes a second, by row. The seed gives the shape, and each week has its own chance.

    It has a daily wave, quieter weekends and noise. Half have a nightly job, and a third a spike.
    """
    shape, chance = Random(seed), Random(f"{seed} {number}")
    base, swing, phase = shape.uniform(100, 600), shape.uniform(0.2, 0.8), shape.random()
    weekend, noise = shape.uniform(0.6, 1), shape.uniform(0.02, 0.07)
    job_at, job_minutes = shape.randrange(0, 1440, 5), shape.randrange(20, 90, 5)
    job, spike = shape.uniform(1, 3) * (seed % 2), shape.uniform(0.8, 2) * (seed % 3 == 0)
    spike_at, level = chance.randrange(60, days * 1440 - 60), chance.uniform(0.95, 1.05)
    rates = []
    for minute in range(0, days * 1440, row_minutes):
        rate = 1 + swing * sin(2 * pi * (minute / 1440 + phase))
        rate *= weekend if minute // 1440 % 7 >= 5 else 1
        rate += job * ((minute - job_at) % 1440 < job_minutes)
        rate += spike * (0 <= minute - spike_at < 20)
        rates.append(base * level * rate * chance.gauss(1, noise))
    return rates


def written(folder, rates, row_minutes=5):
    """An on-demand table with these writes from a Monday, as `ScenarioFile.open` gives it."""
    folder.mkdir(exist_ok=True)
    rows = (f"{n * row_minutes * 60},{rate:.2f}\n" for n, rate in enumerate(rates))
    (folder / "rates.csv").write_text("seconds,writes\n" + "".join(rows))
    rate = {"csv": "rates.csv", "values": "rate"}
    traffic = {"table": "orders", "operation": "put", "values": {"id": "unique"}, "rate": rate}
    document = {
        "start": "2026-11-02T00:00:00Z",
        "duration": f"{len(rates) * row_minutes}m",
        "prices": {"storage_gb_month": 0, "ia_storage_gb_month": 0},  # It would hide a difference.
        "tables": {"orders": {"key": ["id"]}},
        "traffic": {"writes": traffic | {"item_size": "20B"}},
    }
    (folder / "week.yaml").write_text(yaml.safe_dump(document))
    return ScenarioFile.open(folder / "week.yaml")


class UntilLoss:
    times_us = ()

    def look(self, elapsed_us, world):
        return any(round(each.failed) for each in world.tallies.values())


def grid(peak, first):
    """Each twentieth of the peak as a minimum, with each target in fives, and with a maximum of
    the peak or of five times that. Then each fiftieth of the peak as fixed capacity."""
    for part in range(1, 21):
        for target in range(20, 91, 5):
            for most in (peak, 5 * peak):
                yield Provision(ceil(peak * part / 20), most, target, first)
    for part in range(1, 51):
        yield Provision(ceil(peak * part / 50), ceil(peak * part / 50))


def cheaper_in_grid(scenario, usd):
    """The month's cost of each point of the grid that loses nothing and costs less than this.

    A point is played unless the screen puts it 3% over that cost, or has it lose more than a
    minute of the peak.
    """
    units = demands(scenario, "orders")[None][WRITE].units
    for provision in grid(ceil(max(units) / 60), units[0] / 60):
        choice = Choice({(None, READ): Provision(1, 1), (None, WRITE): provision}, None)
        tried = configured(scenario, {"orders": choice})
        resource, tasks = (
            tried.tables["orders"].resources[None],
            {WRITE: Task(units, 1, max(units))},
        )
        means = screen(resource, tasks, tried.settings, tried.start_us) or {WRITE: inf}
        if tried.prices.provisioned_usd(WRITE, means[WRITE], MONTH_S) < usd * 1.03:
            outcome = forecast(tried, probe=UntilLoss())
            if not outcome.failed and outcome.costs.month_usd < usd:
                yield provision, outcome.costs.month_usd
