"""How the simulator's time follows traffic and duration, and what the incident takes."""

import subprocess
import sys
from pathlib import Path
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

    print("\n| Half an hour, with no timeline | Milliseconds |\n| --- | ---: |")
    for name, rate in (("Within capacity", 500), ("Past it", 5000)):
        print(f"| {name} | {1000 * min(_replay_s(rate) for _ in range(5 * rounds)):.1f} |")

    print("\n| Requests a second | `--exact` | Flow | Ratio |\n| --- | ---: | ---: | ---: |")
    exact, flow = _speed(_shop(5000, "10s"), exact=True), _speed(_shop(5000, "2h"), exact=False)
    print(f"| The same traffic | {exact:,.0f} | {flow:,.0f} | {flow / exact:,.0f} |")

    command = [sys.executable, "-m", "thermodynamo", "simulate", str(_INCIDENT)]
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
