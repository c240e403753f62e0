"""Whatever is garbled, the store gives what was committed or an error. A crash is not damage."""

import os
import random
import re
import shutil
import tempfile
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import apsw
import pytest

from thermodynamo.errors import StoreError
from thermodynamo.store import sqlite_commits, sqlite_file, sqlite_scrub
from thermodynamo.store.sqlite import FILE_NAME, SqliteStore
from thermodynamo.store.sqlite_log import PAGE_BYTES

LOG, RECEIPT = f"{FILE_NAME}-wal", f"{FILE_NAME}-receipt"
WRITES = 20


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write(store, n):
    store.run(lambda txn: txn.put(1, b"%03d" % n, b"x" * 900))
    store.commit()


def killed(folder, sync=True):
    """The files as a kill leaves them, and what the next commit would add to the log."""
    with closing(SqliteStore(folder / "live", sync=sync)) as store:
        for n in range(WRITES):
            write(store, n)
        files = contents(folder / "live")
        write(store, WRITES)
        return files, contents(folder / "live")[LOG][len(files[LOG]) :]


def rows_in(folder, files):
    """How many rows a store of these files has. If it is refused, they must be as they were."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    try:
        with closing(SqliteStore(folder, sync=False)) as store:
            return store.run(lambda txn: txn.measure(1))[0]
    except StoreError:
        assert contents(folder) == files
        raise


def flipped(data, place, bit=0):
    return data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :]


def without(files, *names):
    return {name: data for name, data in files.items() if name not in names}


@pytest.fixture
def reboot(monkeypatch):
    return lambda: monkeypatch.setattr(sqlite_commits, "_boot_id", lambda: b"later")


@pytest.mark.parametrize("sync", [True, False])
def test_a_flipped_bit_anywhere_in_the_log_is_refused(tmp_path, sync):
    if not (sync or sqlite_commits._boot_id()):
        pytest.skip("Only Linux tells a kill from a power cut")
    files, _ = killed(tmp_path, sync)
    log, seeded = files[LOG], random.Random(1)
    for place in [*range(8, 60), *seeded.sample(range(len(log)), 40), len(log) - 1]:
        with pytest.raises(StoreError, match=r"is damaged.*-wal, is garbled.*recover"):
            rows_in(tmp_path, files | {LOG: flipped(log, place, seeded.randrange(8))})


@pytest.mark.parametrize("place", [12, 17, 33, 41, 50, 5000, 60_000])
def test_a_garbled_log_is_refused_without_the_receipt_too(tmp_path, place):
    files = without(killed(tmp_path)[0], RECEIPT)
    assert rows_in(tmp_path, files) == WRITES
    with pytest.raises(StoreError, match="commits after a bad frame"):
        rows_in(tmp_path, files | {LOG: flipped(files[LOG], place)})


@pytest.mark.parametrize("kept_bytes", [0, 20, 50_000, -1])
def test_a_log_that_is_cut_into_answered_writes_is_refused(tmp_path, reboot, kept_bytes):
    files, _ = killed(tmp_path)
    reboot()
    with pytest.raises(StoreError, match=r"cut short: the last \d+ of its commits"):
        rows_in(tmp_path, files | {LOG: files[LOG][:kept_bytes]})


@pytest.mark.parametrize("gone", [[LOG], [LOG, RECEIPT], [FILE_NAME], [FILE_NAME, LOG]])
def test_a_missing_file_is_refused(tmp_path, gone):
    with pytest.raises(StoreError, match=r"is damaged \(.* is missing"):
        rows_in(tmp_path, without(killed(tmp_path)[0], *gone))


@pytest.mark.parametrize("cause", ["kill", "power cut", "power cut that lost the receipt"])
def test_a_commit_that_was_torn_before_its_answer_is_no_damage(tmp_path, reboot, cause):
    files, tail = killed(tmp_path)
    if cause != "kill":
        reboot()
    if "receipt" in cause:
        files[RECEIPT] = bytes(len(files[RECEIPT]))
    hole = tail[:1024] + bytes(512) + tail[1536:]
    for torn in (tail[:10], tail[:5000], tail[:-1], flipped(hole, 3000), b"\xa5" * 9000):
        assert rows_in(tmp_path, files | {LOG: files[LOG] + torn}) == WRITES
    assert rows_in(tmp_path, files | {LOG: files[LOG] + tail}) == WRITES + 1


def test_without_syncs_a_power_cut_may_lose_the_latest_writes(tmp_path, reboot):
    files, _ = killed(tmp_path, sync=False)
    reboot()
    assert 0 < rows_in(tmp_path, files | {LOG: flipped(files[LOG], 60_000)}) < WRITES


def test_after_a_clean_stop_the_one_file_is_enough(tmp_path):
    killed(tmp_path)
    files = contents(tmp_path / "live")
    assert (list(files), rows_in(tmp_path, files)) == ([FILE_NAME], WRITES + 1)


def test_a_garbled_key_never_hides_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "CHECKED_WHOLE_BYTES", 0)
    keys = [b"key-%03d" % n + b"." * 60 for n in range(60)]
    with closing(SqliteStore(tmp_path / "sound")) as store:
        store.run(lambda txn: [txn.put(space, key, b"") for space in (64, 65) for key in keys])
        store.commit()
    data = (tmp_path / "sound" / FILE_NAME).read_bytes()
    with closing(apsw.Connection(str(tmp_path / "sound" / FILE_NAME))) as db:
        pages = db.execute("SELECT pageno FROM dbstat WHERE name LIKE '%autoindex%'").get
    places = [
        place
        for page in pages
        for place in range((page - 1) * PAGE_BYTES, page * PAGE_BYTES)
        if data.startswith(b"key-", place)
    ]
    assert len(places) >= 2 * len(keys)

    def read_back(store, space):
        def scanned(*how):
            return store.run(lambda txn: [row[0] for row in txn.scan(space, *how)])

        for n, key in enumerate(keys):
            with suppress(StoreError):
                assert store.run(lambda txn, key=key: txn.get(space, key))
            with suppress(StoreError):
                assert scanned(key, key[:7] + b"~") == [key]
            with suppress(StoreError):
                assert scanned(key, None, False, 3) == keys[n : n + 3]
            with suppress(StoreError):
                assert scanned(keys[max(0, n - 2)], key, True) == keys[max(0, n - 2) : n][::-1]

    seeded = random.Random(2)
    for place in places:
        garbled = flipped(data, place + seeded.randrange(-1, 8), seeded.randrange(7))  # -1: space.
        (tmp_path / FILE_NAME).write_bytes(garbled)
        with suppress(StoreError), closing(SqliteStore(tmp_path, sync=False)) as store:
            read_back(store, 64)
            read_back(store, 65)


@pytest.mark.parametrize("damage", [None, "key", "key in the index", "count of entries", "body"])
def test_a_large_store_is_checked_through_while_it_is_idle(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(sqlite_file, "CHECKED_WHOLE_BYTES", 0)
    monkeypatch.setattr(sqlite_scrub, "_STEP_ROWS", 1000)
    with closing(SqliteStore(tmp_path)) as store:
        store.run(lambda txn: [txn.put(64, b"key-%04d" % n, b"<%d>" % n) for n in range(3000)])
        store.commit()
    path = tmp_path / FILE_NAME
    data = path.read_bytes()
    body = data.rindex(b"<2500>")
    key = data.rindex(b"key-2500", 0, body)
    entry = re.search(rb"key-2500\x09\xc5", data).start()  # Its rowid follows it.
    count = entry // PAGE_BYTES * PAGE_BYTES + 4
    places = {"key": key, "key in the index": entry, "body": body}
    if damage in places:
        path.write_bytes(flipped(data, places[damage]))
    elif damage:
        path.write_bytes(data[:count] + bytes([data[count] - 1]) + data[count + 1 :])
    outcome = pytest.raises(StoreError, match="is damaged") if damage else nullcontext()
    with closing(SqliteStore(tmp_path)) as store, outcome:
        for _ in range(4):
            store.commit()


@pytest.mark.parametrize("what", ["a store", "an empty folder", "a new folder", "the file"])
def test_a_read_only_folder_says_so(what):
    folder = Path(tempfile.mkdtemp())  # Unlike pytest's, another user can reach it.
    if what in ("a store", "the file"):
        SqliteStore(folder).close()
        (folder / FILE_NAME).chmod(0o444)
    folder.chmod(0o777 if what == "the file" else 0o555)
    is_root = os.getuid() == 0
    try:
        if is_root:
            os.setresuid(65534, 65534, 0)  # Nothing is read-only to root.
        with pytest.raises(StoreError, match=r"Cannot keep data in .* is read-only"):
            SqliteStore(folder / "new" if what == "a new folder" else folder)
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        folder.chmod(0o700)
        shutil.rmtree(folder)
