"""How the simulator's time follows traffic and duration, and what the incident takes."""

import subprocess
import sys
from math import cos, tau
from pathlib import Path
from random import Random
from statistics import median
from time import process_time

from tests.support.scenarios import play, read
from thermodynamo.forecast.run import forecast

_INCIDENT = Path(__file__).parents[1] / "examples" / "invisible-process.yaml"
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def run(rounds: int) -> None:
    print("\nSimulator\n\n| Seconds | Smaller | Larger | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, rate in (
        ("both within capacity", 5),
        ("from within to past it", 50),
        ("both past it", 5000),
    ):
        _compare(
            f"100 times the traffic, {name}", rounds, _shop(rate, "2h"), _shop(100 * rate, "2h")
        )
    _compare("10 times the duration", rounds, _shop(5000, "2h"), _shop(5000, "20h"))
    _compare("3 days of a ramp, and 30", rounds, _ramp("3d"), _ramp("30d"))
    _compare("A day's rates by the hour, and by the minute", rounds, _day(1, 60), _day(1, 1))
    _compare("A day's rates by the minute, and a week's", rounds, _day(1, 1), _day(7, 1))
    _compare("20 tables, and 200", rounds, _tables(20), _tables(200))

    print("\n| Half an hour, with no timeline | Milliseconds |\n| --- | ---: |")
    for name, rate in (("Within capacity", 500), ("Past it", 5000)):
        print(f"| {name} | {1000 * min(_replay_s(rate) for _ in range(5 * rounds)):.1f} |")

    print("\n| Requests a second | `--exact` | Flow | Ratio |\n| --- | ---: | ---: | ---: |")
    exact, flow = _speed(_shop(5000, "10s"), exact=True), _speed(_shop(5000, "2h"), exact=False)
    print(f"| The same traffic | {exact:,.0f} | {flow:,.0f} | {flow / exact:,.0f} |")

    command = [sys.executable, "-m", "thermodynamo", "simulate", "--no-fixes", str(_INCIDENT)]
    measured = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command], text=True)
    seconds, megabytes = map(float, measured.split())
    print(f"\nThe incident's 48 hours: {seconds:.1f} s and {megabytes:.0f} MB, for the command.")


def _shop(per_second: int, duration: str) -> dict:
    """At 5,000 a second it throttles, retries, scales, splits and falls behind."""
    scaled = {"min": 1000, "max": 20000}
    capacity = {"read": scaled, "write": scaled}
    by_status = {"key": ["status", "order"], **capacity}
    common = {"table": "orders", "rate": f"{per_second}/s", "retries": "boto3"}
    key = {"customer": {"zipf": 100000}, "order": "unique"}
    return {
        "duration": duration,
        "tables": {
            "orders": {"key": list(key), **capacity, "indexes": {"by_status": by_status}},
        },
        "traffic": {
            "writes": {**common, "operation": "put", "values": {**key, "status": {"uniform": 3}}},
            "reads": {**common, "operation": "get", "values": key},
        },
    }


def _ramp(duration: str) -> dict:
    """Auto scaling follows it all the way, and the index has a Zipf key."""
    scaled = {"read": 100, "write": {"min": 100, "max": 40000}}
    indexes = {"by_customer": {"key": ["customer", "order"], **scaled}}
    rate = {"ramp": {"0s": "100/s", duration: "2000/s"}}
    values = {"order": "unique", "customer": {"zipf": 100000}}
    return {
        "duration": duration,
        "tables": {"orders": {"key": ["order"], **scaled, "indexes": indexes}},
        "traffic": {
            "writes": {"table": "orders", "operation": "put", "rate": rate, "values": values}
        },
    }


def _day(days: int, every_minutes: int) -> dict:
    """On demand, with a daily wave and 5% of noise. At its crest, an index's hot key throttles."""
    random = Random(0)
    levels = {
        minute: (0.6 - 0.4 * cos(minute / 1440 * tau)) * random.uniform(0.95, 1.05)
        for minute in range(0, days * 1440, every_minutes)
    }
    keys = {"customer": {"uniform": 10**6}, "order": "unique"}
    placed = {**keys, "status": "constant", "placed": "increasing"}
    streams = {
        "writes": ("put", 1200, placed),
        "reads": ("get", 15000, keys),
        "lists": ("query", 3000, {"customer": {"zipf": 10**6}}),
    }
    return {
        "duration": f"{days}d",
        "tables": {
            "orders": {"key": list(keys), "indexes": {"by_status": {"key": ["status", "placed"]}}}
        },
        "traffic": {
            name: {
                "table": "orders",
                "operation": operation,
                "values": values,
                "rate": {f"{m}m": f"{peak * level:.1f}/s" for m, level in levels.items()},
            }
            for name, (operation, peak, values) in streams.items()
        },
    }


def _tables(count: int) -> dict:
    """Each is auto scaled, and its traffic begins at a time of its own."""
    table = {"key": ["id"], "read": 5, "write": {"min": 50, "max": 1000}}
    put = {"operation": "put", "rate": "200/s", "values": {"id": "unique"}}
    return {
        "duration": "2h",
        "tables": {f"table{n}": table for n in range(count)},
        "traffic": {f"w{n}": {**put, "table": f"table{n}", "from": f"{n}s"} for n in range(count)},
    }


def _timed(document: dict, exact: bool = False) -> tuple[float, int]:
    """The seconds that it takes, and the requests that it plays, retries included."""
    start = process_time()
    tallies = play(document, exact=exact).traffic.values()
    return process_time() - start, sum(each["accepted"] + each["throttled"] for each in tallies)


def _replay_s(per_second: int) -> float:
    scenario = read(_shop(per_second, "30m"))
    start = process_time()
    forecast(scenario)
    return process_time() - start


def _speed(document: dict, exact: bool) -> float:
    seconds, requests = _timed(document, exact)
    return requests / seconds


def _compare(name: str, rounds: int, *documents: dict) -> None:
    runs = [[_timed(each)[0] for each in documents] for _ in range(rounds)]
    small, large = (median(each) for each in zip(*runs, strict=True))
    print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.2f} |", flush=True)
