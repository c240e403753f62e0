import os
import random
import shutil
import sqlite3
import stat
from contextlib import closing, suppress
from itertools import count, pairwise

import pytest

from thermodynamo.errors import StoreError
from thermodynamo.store import sqlite, sqlite_cache, sqlite_log, sqlite_sync
from thermodynamo.store.memory import MemoryStore
from thermodynamo.store.protocol import FORMAT_VERSION
from thermodynamo.store.sqlite import FILE_NAME, SqliteStore


def test_only_what_was_committed_is_kept(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        store.run(lambda txn: txn.put(1, b"kept", b""))
        store.commit()
        store.run(lambda txn: txn.put(1, b"lost", b""))
        assert store.uncommitted
    with closing(SqliteStore(tmp_path)) as store:
        assert store.run(lambda txn: list(txn.scan(1))) == [(b"kept", b"", 0)]


@pytest.mark.parametrize("most_waiting", [0, 2000, 10**6])
def test_writes_that_wait_for_their_commit_read_like_any_other(tmp_path, monkeypatch, most_waiting):
    monkeypatch.setattr(sqlite, "_MAX_WAITING_BYTES", most_waiting)
    monkeypatch.setattr(sqlite_cache, "_MAX_BYTES", 4000)
    draw, expected = random.Random(most_waiting), MemoryStore()

    def step():
        place = draw.choice([1, 1, 1, 2]), bytes([draw.randrange(12)])
        content = draw.randbytes(3), draw.randrange(9)
        weights = {
            lambda txn: txn.put(*place, *content): 30,
            lambda txn: txn.delete(*place): 20,
            lambda txn: txn.get(*place): 20,
            lambda txn: list(txn.scan(*place)): 2,
            lambda txn: txn.measure(*place): 1,
            lambda txn: txn.delete_range(*place): 1,
            lambda txn: 1 / 0: 3,
        }
        return draw.choices(list(weights), weights.values())[0]

    def seen(store, todo):
        results = []
        with suppress(ZeroDivisionError):
            store.run(lambda txn: results.extend(step(txn) for step in todo))
        return results

    everything = [lambda txn: [*txn.scan(1), *txn.scan(2)]]
    with closing(SqliteStore(tmp_path, sync=False)) as store:
        for n in range(800):
            todo = [step() for _ in range(draw.randrange(1, 6))]
            assert seen(store, todo) == seen(expected, todo)
            if n % 8 == 7:
                store.commit()
    with closing(SqliteStore(tmp_path, sync=False)) as store:
        assert seen(store, everything) == seen(expected, everything)


@pytest.mark.parametrize("sync", [True, False])
def test_neither_file_is_written_over_until_the_other_is_synced(tmp_path, monkeypatch, sync):
    """What a power cut would find at each sync: the main file and the log's frames."""
    monkeypatch.setattr(sqlite_sync, "_LONG_LOG_PAGES", 20)
    main, log = tmp_path / "data" / FILE_NAME, tmp_path / "data" / f"{FILE_NAME}-wal"
    syncs = []

    def note(descriptor):
        is_log = os.path.samestat(os.fstat(descriptor), log.stat())
        syncs.append((is_log, os.pread(reader, 10**7, 0), sqlite_log.read_frames(log)))

    monkeypatch.setattr(sqlite_sync, "_sync", note)
    with closing(SqliteStore(main.parent, sync=sync)) as store:
        reader = os.open(main, os.O_RDONLY)
        for n in range(40):
            store.run(lambda txn, n=n: txn.put(1, bytes([n]), bytes(3000)))
            store.begin_commit()  # The next write must end it, if nobody has.
            if n % 3 == 0:
                store.resume_commit()
    os.close(reader)
    checkpoints = [n for n, (is_log, _, _) in enumerate(syncs) if not is_log]
    assert 5 < len(checkpoints) < 15
    assert len(syncs) - 2 * len(checkpoints) == (40 if sync else len(checkpoints))
    for n, (before, now) in enumerate(pairwise(syncs), 1):
        assert (now[1] != before[1]) == (n in checkpoints)  # Only then has the main file changed.
        if n in checkpoints:
            assert (before[0], now[2]) == (True, before[2])
        elif n - 1 in checkpoints:
            assert (now[0], now[2]) == (True, [])


def test_a_power_cut_while_the_log_is_written_over_brings_back_no_old_page(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_sync, "_LONG_LOG_PAGES", 40)
    folder, log = tmp_path / "data", tmp_path / "data" / f"{FILE_NAME}-wal"
    with closing(SqliteStore(folder)) as store:
        for n in count():
            store.run(lambda txn, n=n: txn.put(1, b"n", bytes([n])))
            store.commit()
            if n and not sqlite_log.read_frames(log):
                break
        synced, receipt = log.read_bytes(), (folder / f"{FILE_NAME}-receipt").read_bytes()
        store.run(lambda txn: [txn.put(2, bytes([each]), bytes(3000)) for each in range(9)])
        store.begin_commit()
        written = log.read_bytes()
        for blocks in (1, 2, 5, 8):  # The first of them did not reach the disk, and the rest did.
            cut = shutil.copytree(folder, tmp_path / str(blocks))
            (cut / log.name).write_bytes(synced[: blocks * 4096] + written[blocks * 4096 :])
            (cut / f"{FILE_NAME}-receipt").write_bytes(receipt * (blocks % 2))
            with closing(SqliteStore(cut)) as found:
                rows = found.run(lambda txn: [*txn.scan(1), *txn.scan(2)])
                assert rows == [(b"n", bytes([n]), 0)]


def test_its_files_are_private(tmp_path):
    folder = tmp_path / "data"
    with closing(SqliteStore(folder)):
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {0o700, 0o600}


def test_a_folder_has_one_user_at_a_time(tmp_path):
    SqliteStore(tmp_path).close()
    with closing(SqliteStore(tmp_path)), pytest.raises(StoreError, match="in use by another"):
        SqliteStore(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "Upgrade Thermodynamo"),
        ("PRAGMA application_id = 0", "is not a Thermodynamo store"),
        (None, "file is not a database"),
    ],
)
def test_a_file_that_it_cannot_read_is_named_and_left_untouched(tmp_path, change, message):
    SqliteStore(tmp_path).close()
    path = tmp_path / FILE_NAME
    if change:
        with closing(sqlite3.connect(path)) as db:
            db.execute(change)
    else:
        path.write_bytes(b"damaged" * 1000)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message) as refused:
        SqliteStore(tmp_path)
    assert str(path) in str(refused.value)
    assert path.read_bytes() == before
