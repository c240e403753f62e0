"""Sleeps move the clock. They are what is tested here, so these tests do sleep, briefly."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.in_process import orders, put, run_guarded
from thermodynamo import Database, intercept


def moved_by(db, work):
    began = db.clock.time()
    work()
    return round(db.clock.time() - began, 4)


def test_a_sleep_waits_and_moves_the_clock_by_as_much(dynamo):
    began = time.monotonic()
    assert moved_by(dynamo, lambda: time.sleep(0.02)) == 0.02
    assert moved_by(dynamo, lambda: asyncio.run(asyncio.sleep(0.03))) == 0.03
    assert time.monotonic() - began >= 0.045
    with pytest.raises(ValueError, match="non-negative"):
        time.sleep(-1)


@pytest.mark.parametrize("early", ["import asyncio", ""])
def test_however_sleep_was_imported(early):
    run_guarded(f"""
{early}
import functools, pickle, time, thermodynamo
from time import sleep as nap

def by_default(seconds, wait=time.sleep): wait(seconds)
def by_keyword(seconds, *, wait=time.sleep): wait(seconds)
def closure(wait): return lambda seconds: wait(seconds)
class Retry:
    wait = time.sleep
    static = staticmethod(time.sleep)
    def __init__(self): self.own = time.sleep
retry, enclosed, bound = Retry(), closure(time.sleep), functools.partial(time.sleep)
late = sys.modules.get("asyncio") and sys.modules["asyncio"].sleep

with thermodynamo.Database() as db:
    import asyncio
    began = db.clock.time()
    for wait in nap, by_default, by_keyword, enclosed, bound, retry.wait, retry.static, retry.own:
        wait(0.001)
    assert asyncio.run((late or asyncio.sleep)(0.001, result="done")) == "done"
    pickle.loads(pickle.dumps(nap))(0.001)
    assert round(db.clock.time() - began, 4) == 0.01
""")


def test_a_patch_of_sleep_around_the_first_database_does_no_harm():
    run_guarded("""
import asyncio, time, thermodynamo
from unittest.mock import patch
with patch("time.sleep"), patch("asyncio.sleep"):
    db = thermodynamo.Database()
    began = db.clock.time()
    time.sleep(100)
time.sleep(0.001)
asyncio.run(asyncio.sleep(0.001))
assert round(db.clock.time() - began, 4) == 0.002
""")


def test_a_monkeypatch_of_sleep_around_the_first_database_does_no_harm_to_the_next():
    run_guarded("""
import pytest, time, thermodynamo
with pytest.MonkeyPatch.context() as patch:
    patch.setattr(time, "sleep", print)
    thermodynamo.Database().close()
db = thermodynamo.Database()
began = db.clock.time()
time.sleep(0.001)
assert round(db.clock.time() - began, 4) == 0.001
""")


def test_sleeps_at_the_same_time_overlap(dynamo):
    async def tasks():
        await asyncio.gather(*(asyncio.sleep(n / 100) for n in (1, 2, 3)))

    def threads():
        together = threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: (together.wait(), time.sleep(0.3)), range(4)))

    assert moved_by(dynamo, lambda: asyncio.run(tasks())) == 0.03
    assert moved_by(dynamo, threads) == 0.3


def test_waits_that_depend_on_the_machine_move_nothing():
    async def cancelled():
        task = asyncio.create_task(asyncio.sleep(60))
        await asyncio.sleep(0)
        task.cancel()

    with ThreadPoolExecutor(1) as older:
        older.submit(int).result()
        with Database() as db:
            assert moved_by(db, lambda: older.submit(time.sleep, 0.01).result()) == 0
            assert moved_by(db, lambda: subprocess.run([sys.executable, "-V"], timeout=60)) == 0
            assert moved_by(db, lambda: asyncio.run(cancelled())) == 0
            older.submit(db.client().list_tables).result()
            assert moved_by(db, lambda: older.submit(time.sleep, 0.01).result()) == 0.01


def test_back_off_ends_and_repeats_and_fires_no_trigger():
    def run():
        with intercept(settings={"burst.seconds": 0}) as db:
            client, events, rounds = db.client(), [], 0
            client.create_table(**orders(write=100, stream=True))
            db.on_stream("orders", lambda event, _: events.append(event))
            put(client, "first")
            item = {"note": {"S": "x" * 4500}}
            puts = [{"PutRequest": {"Item": {"id": {"S": str(n)}, **item}}} for n in range(25)]
            left = {"orders": puts}
            while left := client.batch_write_item(RequestItems=left)["UnprocessedItems"]:
                time.sleep(0.06)
                rounds += 1
            assert (db.state("orders")["items"], events) == (26, [])
            db.clock.advance()
            assert events
            return rounds

    assert run() == run() > 0


def test_an_events_wait_that_times_out_after_a_call_is_a_sleep(dynamo):
    event = threading.Event()
    dynamo.client().list_tables()
    began = dynamo.clock.time()
    heartbeat = threading.Thread(target=event.wait, args=[0.02])
    heartbeat.start()
    heartbeat.join()
    assert not event.wait(0.01)
    event.set()
    assert event.wait(5)
    assert round(dynamo.clock.time() - began, 4) == 0.01
