"""How long each job makes a reader and a writer wait, and the server's peak memory, on SQLite.

Each job gets a copy of a large store, and a synced server of its own.
"""

import json
import os
import shutil
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from bench import servers, stalls_store
from bench.stalls_store import INDEX, LIVES_S, TABLE

_SERVE = ("--clock", "manual", "--set", "index.buffer_units=unlimited")
_POLL_S = 0.25
# The member that holds its key, that key, and the pause after each answer.
_PROBES = {"GetItem": ("Key", "read", 0.001), "PutItem": ("Item", "written", 0.02)}


def _control(port: int, method: str, path: str, body: dict | None = None) -> dict:
    with closing(HTTPConnection("127.0.0.1", port, timeout=3600)) as connection:
        connection.request(method, f"/_thermo/{path}", json.dumps(body) if body else None)
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        raise SystemExit(f"{path} failed: {answer}")
    return answer


def _on_table(operation: str, **members: object) -> Callable[[int], object]:
    return lambda port: servers.call(port, operation, {"TableName": TABLE, **members})


def _advance(seconds: int) -> Callable[[int], object]:
    return lambda port: _control(port, "POST", "clock/advance", {"seconds": seconds})


def _in_turn(*steps: Callable[[int], object]) -> Callable[[int], object]:
    return lambda port: [step(port) for step in steps]


def _on_index(verb: str) -> Callable[[int], object]:
    return lambda port: _control(port, "POST", f"tables/{TABLE}/indexes/{INDEX}/{verb}")


def _ttl(enabled: bool) -> Callable[[int], object]:
    return _on_table("UpdateTimeToLive", **stalls_store.ttl(enabled))


def _update_indexes(verb: str, **members: object) -> Callable[[int], object]:
    defined = [{"AttributeName": "note", "AttributeType": "S"}] if verb == "Create" else None
    updates = [{verb: members}]
    return _on_table(
        "UpdateTable", GlobalSecondaryIndexUpdates=updates, AttributeDefinitions=defined
    )


def _backup_arn(port: int) -> str:
    return servers.call(port, "ListBackups", {})["BackupSummaries"][0]["BackupArn"]


def _restore_backup(port: int) -> None:
    request = {"TargetTableName": "restored", "BackupArn": _backup_arn(port)}
    servers.call(port, "RestoreTableFromBackup", request)


def _restore_to_time(port: int) -> None:
    """Half the writes are undone."""
    request = {"SourceTableName": TABLE, "TargetTableName": "restored"}
    servers.call(
        port, "RestoreTableToPointInTime", {**request, "RestoreDateTime": stalls_store.HALFWAY_S}
    )


def _delete_backup(port: int) -> None:
    servers.call(port, "DeleteBackup", {"BackupArn": _backup_arn(port)})


_WARM = {"WriteUnitsPerSecond": 8000}
_ON_FULL_STORE = {
    "Delete expired items": _advance(LIVES_S),
    "Backfill an index": _in_turn(
        _update_indexes("Create", **stalls_store.index("by_note", "note")), _advance(60)
    ),
    "Split the table": _on_table("UpdateTable", WarmThroughput=_WARM),
    "Back up": _on_table("CreateBackup", BackupName="again"),
    "Restore a backup": _restore_backup,
    "Restore to a point in time": _restore_to_time,
    "Disable TTL; trim the stream and restore history": _in_turn(_ttl(False), _advance(2 * 86_400)),
    "Delete the index": _update_indexes("Delete", IndexName=INDEX),
    "Delete a backup": _delete_backup,
    "Delete the table": _on_table("DeleteTable"),
}
# Each of these comes after the job that counts the queue at a start, whose waits are included.
_ON_QUEUED_STORE = {
    "Enable TTL": _ttl(True),
    "Drain an index by time": _in_turn(_on_index("resume"), _advance(60)),
    "`index drain`": _on_index("drain"),
    "Split the index and its queue": _update_indexes(
        "Update", IndexName=INDEX, WarmThroughput=_WARM
    ),
}


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _wait_for_jobs(port: int) -> None:
    while _control(port, "GET", "jobs")["jobs"]:
        time.sleep(_POLL_S)


def _waits(port: int, operation: str, is_over: Callable[[], bool]) -> list[float]:
    """How long each request on another table took, when they are sent one after another."""
    member, key, pause_s = _PROBES[operation]
    headers = {**servers.HEADERS, "X-Amz-Target": f"DynamoDB_20120810.{operation}"}
    body = json.dumps({"TableName": stalls_store.OTHER, member: {"id": {"S": key}}})
    waits: list[float] = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        while not waits or not is_over():
            sent = time.perf_counter()
            client.request("POST", "/", body, headers)
            response = client.getresponse()
            answer = response.read()
            waits.append(time.perf_counter() - sent)
            if response.status != 200:
                raise SystemExit(f"{operation} failed: {answer!r}")
            time.sleep(pause_s)
    return waits


def _p99_and_longest_ms(waits: list[float]) -> str:
    return f"{sorted(waits)[len(waits) * 99 // 100] * 1000:.0f} | {max(waits) * 1000:.0f}"


def _measure(folder: str, start: Callable[[int], object], seconds: float) -> str:
    with ThreadPoolExecutor(2) as pool:
        with servers.running("thermodynamo", "synced", *_SERVE, folder=folder) as server:
            port = server.port
            _control(port, "GET", "jobs")  # Its first control call imports their code.
            reads = _waits(port, "GetItem", pool.submit(_wait_for_jobs, port).done)
            job, began = pool.submit(_in_turn(start, _wait_for_jobs), port), time.perf_counter()

            def is_over() -> bool:
                return job.done() or time.perf_counter() > began + seconds

            writing = pool.submit(_waits, port, "PutItem", is_over)
            reads += _waits(port, "GetItem", is_over)
            took, writes, peak = time.perf_counter() - began, writing.result(), _peak_mb(server.pid)
            left = _control(port, "GET", "jobs")["jobs"]
            if job.done():
                job.result()
            os.kill(server.pid, signal.SIGKILL)  # A stop would wait for the job's own request.
        with suppress(OSError, HTTPException):
            job.result()
    rest = ", ".join(f"{each['kind']} at {each['done']:,}" for each in left) or "finished"
    waits = " | ".join(map(_p99_and_longest_ms, (reads, writes)))
    return f"{waits} | {peak:.0f} | {took:.1f} | {rest}"


def run(items: int, seconds: float) -> None:
    print(f"\nJobs on {items:,} items, on disk and synced\n")
    waits = " | ".join(f"{operation} p99 (ms) | Longest (ms)" for operation in _PROBES)
    print(f"| Job | {waits} | Peak memory (MB) | Watched (s) | By then |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |", flush=True)
    with servers.data_folder() as full, servers.data_folder() as queued:
        with ProcessPoolExecutor(2) as builders:
            list(builders.map(stalls_store.build, (full, queued), (items, items), (False, True)))
        for built, jobs in ((full, _ON_FULL_STORE), (queued, _ON_QUEUED_STORE)):
            for name, start in jobs.items():
                with servers.data_folder() as folder:
                    shutil.copytree(built, folder, dirs_exist_ok=True)
                    os.sync()  # Or the server's first sync would wait for the copy.
                    print(f"| {name} | {_measure(folder, start, seconds)} |", flush=True)
