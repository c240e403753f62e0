"""Runs the same load against Thermodynamo and dynalite, turn about, and prints the ratios."""

import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median

from bench import servers, workload

_CONNECTIONS = 16
_WARM_UP_S = 2  # For dynalite's compiler, above all.
_MOST_STOLEN_S = 0.04  # In a turn, which has two seconds of each processor.
_TRIES = 10
_seeds = count(1)  # With the same one again, a run would put the items that are already there.
STORAGES = {
    "memory": "In memory",
    "disk": "On disk, with --sync off (dynalite never syncs)",
    "synced": "On disk, syncing before each answer (dynalite never syncs)",
}


def run_wrk(
    port: int,
    operation: str,
    seconds: int,
    connections: int = _CONNECTIONS,
    customers: int = workload.CUSTOMERS,
    seed: int | None = None,
) -> tuple[int, int, int]:
    """The requests answered, those of them that failed, and the microseconds taken."""
    headers = {**servers.HEADERS, "X-Amz-Target": f"DynamoDB_20120810.{operation.split()[0]}"}
    command = [
        *("wrk", "-t1", f"-c{connections}", f"-d{seconds}s"),
        *("-s", Path(__file__).with_name("requests.lua")),
        *(part for name, value in headers.items() for part in ("-H", f"{name}: {value}")),
        *(f"http://127.0.0.1:{port}", "--", workload.template(operation)),
        *map(str, (customers, workload.ORDERS_EACH, workload.SHOPS, seed or next(_seeds))),
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answered, failed, duration_us = map(int, output.partition("RESULT")[2].split())
    return answered, failed, duration_us


def requests_per_s(port: int, operation: str, seconds: int, **options: int) -> float:
    """Only answers with status 200 count."""
    answered, failed, duration_us = run_wrk(port, operation, seconds, **options)
    if failed:
        print(f"{failed:,} of {answered:,} {operation} requests failed", file=sys.stderr)
    return (answered - failed) / duration_us * 1e6


def _turns(ports: list[int], operation: str, seconds: int) -> list[list[float]]:
    """Each server's rate in turns of a second, so that the machine's changes of speed hit both."""
    for port in ports:
        requests_per_s(port, operation, _WARM_UP_S)
    return [_undisturbed_turn(ports, operation) for _ in range(seconds)]


def _undisturbed_turn(ports: list[int], operation: str) -> list[float]:
    """A virtual machine's host may take its processors away. Such a turn is played again."""
    for _ in range(_TRIES):
        before_s = _stolen_s()
        rates = [requests_per_s(port, operation, 1) for port in ports]
        if _stolen_s() - before_s <= _MOST_STOLEN_S:
            return rates
    print(f"The host disturbed {_TRIES} turns of {operation}. The last counts.", file=sys.stderr)
    return rates


def _stolen_s() -> float:
    """Only Linux reports it."""
    stat = Path("/proc/stat")
    return int(stat.read_text().split()[8]) / os.sysconf("SC_CLK_TCK") if stat.exists() else 0


def compare(storage: str, seconds: int, rounds: int) -> None:
    """Each round has new servers, since one launch can be much slower than the next."""
    turns: dict[str, list[list[float]]] = {operation: [] for operation in workload.REQUESTS}
    for _ in range(rounds):
        with ExitStack() as stack:
            names = ("thermodynamo", "dynalite")
            ports = [stack.enter_context(servers.running(name, storage)).port for name in names]
            for port in ports:
                workload.load(port)
            for operation, rates in turns.items():
                rates += _turns(ports, operation, seconds)
    print(f"\n{STORAGES[storage]}\n")
    print("| Requests a second | Thermodynamo | dynalite | Ratio | Its quartiles |")
    print("| --- | ---: | ---: | ---: | ---: |")
    ratios = []
    for operation, rates in turns.items():
        ours, theirs = map(median, zip(*rates, strict=True))
        each = sorted(our / their for our, their in rates)
        ratios.append(median(each))
        spread = f"{each[len(each) // 4]:.1f} to {each[-1 - len(each) // 4]:.1f}"
        print(f"| {operation} | {ours:,.0f} | {theirs:,.0f} | {ratios[-1]:.1f} | {spread} |")
    print(f"| Geometric mean | | | {geometric_mean(ratios):.1f} | |", flush=True)


def run(storages: list[str], seconds: int, rounds: int) -> None:
    servers.install_tools()
    for storage in storages:
        compare(storage, seconds, rounds)
