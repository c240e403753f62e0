"""What the log of requests and a recording cost a server, and how fast a recording is read.

A few microseconds are lost in the noise between two servers. So their cost is taken within one
engine, in many short turns with and without them, and set against a real server's processor time.
"""

import gc
import random
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import process_time

from bench import servers, workload
from bench.throughput import run_wrk
from thermodynamo import Database
from thermodynamo.api.operations import execute
from thermodynamo.engine.engine import Engine
from thermodynamo.recording.blocks import RecordedRequests, encode_block
from thermodynamo.recording.reader import Recording
from thermodynamo.recording.recorder import Recorder, create_recording

_TURNS_A_ROUND = 15
_TURN_REQUESTS = 500
_READ_REQUESTS = 1_000_000
_READ = """
import sys, pathlib
from thermodynamo.recording.reader import Recording
for _, request in Recording(pathlib.Path(sys.argv[1])).requests():
    for action in request.actions:
        action.key()
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def _server_us(server: servers.Server, operation: str, seconds: int) -> float:
    """The processor time of one request, HTTP and the log included."""
    schedule = Path(f"/proc/{server.pid}/schedstat")
    before_ns = int(schedule.read_text().split()[0])
    answered = run_wrk(server.port, operation, seconds)[0]
    return (int(schedule.read_text().split()[0]) - before_ns) / answered / 1000


def _added_us(db: Engine, recorder: Recorder, operation: str, rounds: int) -> list[float]:
    """What the log adds to a request, and what the log and a recording add."""
    template, draw = workload.template(operation), random.Random(0).randrange
    limits = {
        "customer": workload.CUSTOMERS,
        "order": workload.ORDERS_EACH,
        "shop": workload.SHOPS,
        "total": 10**6,
    }
    target, log = f"DynamoDB_20120810.{operation}", db.requests
    log.followers.clear()
    recorder.follow(db)
    modes = [([], []), ([log.add], []), ([log.add], log.followers)]

    def turn_us() -> float:
        bodies = [
            re.sub(r"@(\w+)@", lambda found: str(draw(limits[found[1]])), template).encode()
            for _ in range(_TURN_REQUESTS)
        ]
        start = process_time()
        for body in bodies:
            execute(db, target, body, db.catch_up(db.timeline.now_us + 100)).result()
        recorder.flush()
        return (process_time() - start) / _TURN_REQUESTS * 1e6

    turns = []
    for _ in range(rounds * _TURNS_A_ROUND):
        turns.append([])
        for db.listeners, log.followers in modes:
            turns[-1].append(turn_us())
    return [median(turn[mode] - turn[0] for turn in turns) for mode in (1, 2)]


def _read_a_million(path: Path) -> None:
    """Repeats the recording's requests until there are enough, and reads them with their keys."""
    blocks = [each for each in Recording(path).blocks() if isinstance(each, RecordedRequests)]
    count, packed = sum(len(each.requests) for each in blocks), b"".join(map(encode_block, blocks))
    copies = -(-_READ_REQUESTS // count)
    with path.open("ab") as file:
        file.writelines([packed] * (copies - 1))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak_kb = int(subprocess.check_output([sys.executable, "-c", _READ, path]))
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(
        f"\n{count * copies:,} requests take {path.stat().st_size / 1e6:,.0f} MB, and are read "
        f"in {seconds:.1f} s of processor time and {peak_kb / 1024:.0f} MB."
    )


def run(seconds: int, rounds: int) -> None:
    print("\n| Processor time | A request, µs | The log | The log and a recording |")
    print("| --- | ---: | ---: | ---: |")
    with (
        servers.running("thermodynamo", "memory") as server,
        Database(settings={"limits.scale": 1000}) as database,
        tempfile.TemporaryDirectory() as folder,
    ):
        workload.load(server.port)
        workload.load(int(database.serve().rpartition(":")[2]))
        gc.freeze()  # As the server does.
        gc.set_threshold(50_000)
        create_recording(path := Path(folder, "bench.recording"))
        recorder = Recorder(path)
        for operation in workload.REQUESTS:
            whole_us = _server_us(server, operation, seconds)
            with database._service.lock:
                added = _added_us(database._service.db, recorder, operation, rounds)
            lost = (f"{each / (whole_us - added[0] + each):.1%}" for each in added)
            print(f"| {operation} | {whole_us:.0f} | {' | '.join(lost)} |", flush=True)
        recorder.close(end=False)
        _read_a_million(path)
