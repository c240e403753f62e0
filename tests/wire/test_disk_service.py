"""While the disk syncs a job's work, reads that show nothing unsynced are answered."""

import errno
import os
from contextlib import closing

import pytest
from msgspec import json

from tests.support.requests import item, table, values
from tests.support.server import target
from thermodynamo.capacity.settings import read_settings
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.store import sqlite_sync
from thermodynamo.store.sqlite import SqliteStore
from thermodynamo.wire.disk_service import DiskService
from thermodynamo.wire.messages import Request

ITEMS = 2000


class SlowDisk:
    """A service whose turns of jobs, and whose syncs on the other thread, wait for the test."""

    def __init__(self, db):
        self.db, self.turns, self.syncs = db, [], []
        self.service = DiskService(
            db,
            Clock(0, db.timeline),
            lambda commit: None,
            lambda seconds, work: self.turns.append(work),
            lambda work, then: self.syncs.append((work, then)),
        )

    def send(self, operation, **request):
        replies = []
        path = operation.encode() if "/" in operation else b"/"
        headers = {b"x-amz-target": target(operation).encode()}
        asked = Request(b"POST", path, headers, json.encode(request))
        self.service.handle(asked, lambda _, reply: replies.append(json.decode(reply.body)))
        return replies

    def get(self, key):
        return self.send("GetItem", TableName="orders", Key=item(id=key, n=0))

    def put(self, key):
        return self.send("PutItem", TableName="orders", Item=item(id=key, n=0, new=True))

    def query(self, key):
        asked = {"KeyConditionExpression": "id = :id", "ExpressionAttributeValues": values(id=key)}
        return self.send("Query", TableName="orders", **asked)

    def end_syncs(self):
        while self.syncs:
            for step in self.syncs.pop():
                step()

    def commit(self):
        self.service.commit()
        self.end_syncs()


@pytest.fixture
def disk(tmp_path):
    """With a backup under way."""
    with closing(SqliteStore(tmp_path)) as store:
        disk = SlowDisk(Engine(store, read_settings({"limits.scale": 1000})))
        disk.send("CreateTable", **table("id n:N"))
        for first in range(0, ITEMS, 500):
            items = [item(id=str(n), n=0) for n in range(first, first + 500)]
            disk.send("/_thermo/tables/orders/items", items=items)
        disk.service.commit()
        assert disk.syncs == []  # With no job, it syncs on its own thread.
        disk.send("CreateBackup", TableName="orders", BackupName="saved")
        disk.commit()
        yield disk


def test_reads_go_on_and_all_else_waits_in_order(disk):
    disk.turns.pop()()
    put, described = disk.put("1"), disk.send("DescribeTable", TableName="orders")
    assert disk.get("1") == [{"Item": item(id="1", n=0)}]
    assert (disk.query("2")[0]["Count"], put, described) == (1, [], [])
    disk.end_syncs()
    after = disk.get("1")
    assert (put, after) == ([], [])
    disk.commit()
    assert (put, len(described), after) == ([{}], 1, [{"Item": item(id="1", n=0, new=True)}])


def test_a_write_and_any_read_that_shows_it_wait_for_its_sync(disk):
    put = disk.put("1")
    deleted = disk.send("DeleteItem", TableName="orders", Key=item(id="2", n=0))
    disk.service.commit()
    scan = disk.send("Scan", TableName="orders", Select="COUNT")
    held = [put, deleted, disk.get("1"), disk.get("2"), disk.query("1"), disk.query("2"), scan]
    assert (held, len(disk.get("3")), len(disk.query("3"))) == ([[]] * 7, 1, 1)
    disk.end_syncs()
    assert [each[0] for each in held[2:4]] == [{"Item": item(id="1", n=0, new=True)}, {}]
    assert [each[0]["Count"] for each in held[4:]] == [1, 0, ITEMS - 1]


def test_a_read_that_comes_between_a_write_and_its_commit_need_not_wait_for_the_sync(disk):
    put, same, other = disk.put("1"), disk.get("1"), disk.get("2")
    disk.service.commit()
    assert (put, same, other) == ([], [], [{"Item": item(id="2", n=0)}])
    disk.end_syncs()
    assert (put, same) == ([{}], [{"Item": item(id="1", n=0, new=True)}])


def test_buckets_refill_during_a_sync_though_background_work_is_due(disk):
    disk.turns.pop()()
    disk.db.schedule.wake(disk.db.catalog.tables["orders"])
    disk.service.clock.advance(5_000_000, disk.db.timeline)
    assert (len(disk.get("1")), len(disk.syncs)) == (1, 1)
    assert disk.db.record.time_us == disk.service.clock.now_us()


def test_no_read_goes_ahead_of_a_change_to_the_tables(disk):
    disk.send("CreateTable", **table(name="other"))
    disk.service.commit()
    read = disk.send("GetItem", TableName="other", Key=item(id="1"))
    assert read == []
    disk.end_syncs()
    disk.commit()
    assert read == [{}]


def test_a_job_ends_with_every_sync_put_aside(disk):
    turns = 0
    while disk.turns:
        disk.turns.pop()()
        assert (len(disk.syncs), disk.turns) == (1, [])
        disk.end_syncs()
        turns += 1
    (backup,) = disk.send("ListBackups")[0]["BackupSummaries"]
    assert (backup["BackupStatus"], turns > 3) == ("AVAILABLE", True)


def test_what_must_follow_a_commit_comes_after_its_sync_and_before_other_writes(disk):
    events = []
    disk.put("1")
    disk.service.commit_then(lambda made: events.append((made, disk.db.store.uncommitted)))
    disk.put("2")
    assert events == []
    disk.end_syncs()
    assert events == [(True, False)]


def test_after_a_failed_sync_writes_fail_and_reads_go_on(disk, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    put = disk.put("1")
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_sync, "_sync", fail)
        disk.commit()
    assert put[0]["message"].startswith("The write may be lost. Cannot sync")
    put, read = disk.put("2"), disk.get("3")
    disk.commit()
    assert put[0]["message"].startswith("Nothing was written. Cannot sync")
    assert "Input/output error" in put[0]["message"]
    assert (read, disk.service.may_lose_writes) == ([{"Item": item(id="3", n=0)}], True)
