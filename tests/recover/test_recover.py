"""`recover` saves what is sound, invents nothing, and owns up to whatever it loses."""

import json
import os
import random
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.durability.make_fixture import OPTIONS
from tests.durability.test_fixture import unpack
from tests.support.requests import index, item, plain, read_all, table
from tests.support.server import Server, run_command
from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.engine import Engine
from thermodynamo.recover.folder import recover
from thermodynamo.store.sqlite import FILE_NAME, SqliteStore
from thermodynamo.store.sqlite_file import CHECKED_WHOLE_BYTES
from thermodynamo.store.sqlite_log import PAGE_BYTES

LOG, RECEIPT = f"{FILE_NAME}-wal", f"{FILE_NAME}-receipt"
DELETED = range(20, 50)
ITEMS = {
    f"n{n}": {"id": f"n{n}", "at": n, "status": "paid" if n % 7 else "new", "pad": f"<{n}>" * size}
    for n in range(100)
    for size in [2000 if n % 25 == 3 else 60]
    if n not in DELETED
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The files of one store, as a kill and as a stop leave them. It has had deletes and updates."""
    folder = tmp_path_factory.mktemp("store")
    with closing(Server("--data", folder, "--clock", "manual", "--capacity", "off")) as server:
        indexes = {
            "gsi": [index("by-status", "status", projection="KEYS_ONLY")],
            "lsi": [index("local", "id status", projection="KEYS_ONLY")],
        }
        server.call(
            "CreateTable", **table("id at:N", **indexes, Tags=[{"Key": "k", "Value": "tag"}])
        )
        for n in range(100):
            first = {"id": f"n{n}", "at": n, "status": "new", "pad": "deleted" * 200}
            written = ITEMS.get(f"n{n}", first) | ({} if n % 9 else {"status": "old"})
            server.call("PutItem", TableName="orders", Item=item(**written))
        for n in range(0, 100, 9):
            if n not in DELETED:
                server.call("PutItem", TableName="orders", Item=item(**ITEMS[f"n{n}"]))
        for n in DELETED:
            server.call("DeleteItem", TableName="orders", Key=item(id=f"n{n}", at=n))
        killed = contents(folder)
    return {"killed": killed, "stopped": contents(folder)}


def laid_out(parent, files):
    folder = Path(tempfile.mkdtemp(dir=parent))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def recovered(parent, files):
    """The report, and the items of the new store, whose indexes and counts must agree with them."""
    source, to = laid_out(parent, files), laid_out(parent, {})
    report = recover(source, to, 0, lambda share: None)
    assert contents(source) == files
    items = {}
    with closing(Engine(SqliteStore(to), Settings())) as db:
        for each in db.catalog.tables.values():
            rows = db.store.run(lambda txn, space=each.space: list(txn.scan(space)))
            items |= {found["id"]: found for found in (plain(json.loads(row[1])) for row in rows)}
            assert each.resource.items == len(rows)
            for made in each.indexes.values():
                entries, _ = db.store.run(lambda txn, space=made.space: txn.measure(space))
                assert entries == made.items == len(rows)
    return report, items


def changed(files, name, old, new):
    assert old in files[name]
    return files | {name: files[name].replace(old, new)}


@pytest.mark.parametrize("ended", ["killed", "stopped"])
def test_a_sound_store_is_copied_whole(stores, tmp_path, ended):
    report, items = recovered(tmp_path, stores[ended])
    assert (items, report.complete, report.lost_rows) == (ITEMS, True, 0)


@pytest.mark.parametrize("damage", ["bit", "sector"])
@pytest.mark.parametrize(("ended", "name"), [("killed", LOG), ("stopped", FILE_NAME)])
def test_damage_anywhere_loses_little_and_nothing_in_silence(stores, tmp_path, ended, name, damage):
    seeded, sound = random.Random(3), stores[ended][name]
    for _ in range(int(os.environ.get("RECOVERIES", 8))):
        data = bytearray(sound)
        place = seeded.randrange(max(100, len(data) - 400_000), len(data))  # Pages still in use.
        if damage == "bit":
            data[place] ^= 1 << seeded.randrange(8)
        else:
            data[place // 512 * 512 : place // 512 * 512 + 512] = seeded.randbytes(512)
        report, items = recovered(tmp_path, stores[ended] | {name: bytes(data)})
        assert items == ITEMS or not report.complete, place
        assert len(items) >= len(ITEMS) - (1 if damage == "bit" else 12), place
        if not report.losses:
            [orders] = report.tables
            older = {key["id"]["S"] for key in orders.older_keys}
            assert {key for key in items if items[key] != ITEMS[key]} <= older, place
            assert {key["id"]["S"] for key in orders.lost_keys} == ITEMS.keys() - items, place


def test_commits_after_a_bad_frame_are_kept(stores, tmp_path):
    log = bytearray(stores["killed"][LOG])
    log[5000] ^= 1
    report, items = recovered(tmp_path, stores["killed"] | {LOG: bytes(log)})
    assert (items, report.complete) == (ITEMS, True)


@pytest.mark.parametrize("pages", [[1], [2], [3], [2, 3]])
def test_rows_are_found_without_the_roots_of_their_trees(stores, tmp_path, pages):
    data = bytearray(stores["stopped"][FILE_NAME])
    for page in pages:
        data[(page - 1) * PAGE_BYTES : page * PAGE_BYTES] = b"\xa5" * PAGE_BYTES
    assert recovered(tmp_path, {FILE_NAME: bytes(data)})[1] == ITEMS


def test_a_key_that_is_garbled_in_one_of_its_two_places_is_mended(stores, tmp_path):
    data, key = stores["stopped"][FILE_NAME], b"n77\x00\x01\x03"
    for place in (n for n in range(len(data)) if data.startswith(key, n)):
        report, items = recovered(tmp_path, {FILE_NAME: data[:place] + b"m" + data[place + 1 :]})
        assert (items, report.complete) == (ITEMS, True)


def test_items_outlive_their_tables_record(stores, tmp_path):
    report, items = recovered(tmp_path, changed(stores["stopped"], FILE_NAME, b'"tag"', b'"tug"'))
    assert (items, [each.name for each in report.tables]) == (ITEMS, ["orders"])
    assert "has their key, but no indexes" in report.losses[0]


@pytest.mark.parametrize(
    ("gone", "said"),
    [
        ([LOG], "commits are lost"),
        ([LOG, RECEIPT], "commits are lost"),
        ([FILE_NAME], "is missing"),
    ],
)
def test_a_missing_file_is_owned_up_to(stores, tmp_path, gone, said):
    files = {name: data for name, data in stores["killed"].items() if name not in gone}
    report, _ = recovered(tmp_path, files)
    assert (report.complete, said in report.losses[0]) == (False, True)


def test_the_command_names_what_is_lost_and_its_store_serves(stores, tmp_path, start_server):
    source = laid_out(tmp_path, changed(stores["stopped"], FILE_NAME, b"<77><77>", b"<77><78>"))
    done = run_command("recover", source, "--to", tmp_path / "new")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[:3] == [
        f"Recovered 69 items in 1 table to {tmp_path / 'new'}. Some data was lost.",
        "  orders: 69 items, 1 lost",
        '    lost: {"id": {"S": "n77"}, "at": {"N": "77"}}',
    ]
    done = run_command("recover", source, "--to", tmp_path / "other", "--json")
    assert json.loads(done.stdout)["tables"][0]["lost_keys"] == [item(id="n77", at=77)]

    server = start_server("--data", tmp_path / "new")
    server.call("PutItem", TableName="orders", Item=item(**ITEMS["n77"]))
    assert len(read_all(server, IndexName="by-status")) == server.state()["items"] == len(ITEMS)


def test_every_kind_of_record_of_format_1_is_carried_over(tmp_path, start_server):
    unpack("format-1-killed", tmp_path)
    assert recover(tmp_path, tmp_path / "new", 0, lambda share: None).complete
    old, new = (start_server("--data", each, *OPTIONS) for each in (tmp_path, tmp_path / "new"))
    old.control("POST", "tables/orders/indexes/by-status/drain")
    for server in (old, new):
        server.advance(3 * 3600)  # An item's TTL passes.
    for operation in ("Scan", "DescribeTable", "ListBackups", "DescribeContinuousBackups"):
        assert new.call(operation, TableName="orders") == old.call(operation, TableName="orders")
    assert read_all(new, IndexName="by-status") == read_all(old, IndexName="by-status")


def test_what_it_refuses(stores, tmp_path, start_server):
    def refusal(source, to):
        done = run_command("recover", source, "--to", to)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        return done.stderr

    source = laid_out(tmp_path, stores["stopped"])
    assert "is not empty" in refusal(source, source)
    assert "holds no store" in refusal(tmp_path / "absent", tmp_path / "new")
    assert "no sound row" in refusal(laid_out(tmp_path, {FILE_NAME: b"x" * 9000}), tmp_path / "new")
    start_server("--data", source)
    assert "Stop its server first" in refusal(source, tmp_path / "new")


def test_an_export_that_meets_damage_points_to_recover(tmp_path, start_server):
    options = ("--data", tmp_path / "data", "--capacity", "off", "--sync", "off")
    server = start_server(*options)
    server.call("CreateTable", **table())
    count = CHECKED_WHOLE_BYTES // 300_000 + 1
    for n in range(count):
        server.call("PutItem", TableName="orders", Item=item(id=f"n{n}", pad=f"<{n:03}>" * 60_000))
    server.stop()
    path = tmp_path / "data" / FILE_NAME
    path.write_bytes(path.read_bytes().replace(b"<007>", b"<008>"))
    server = start_server(*options)
    done = run_command("export", "orders", "-o", tmp_path / "out", "--endpoint", server.url)
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
    assert f"thermodynamo recover {path.parent} --to NEW_DIR" in done.stderr
    server.stop()
    [orders] = recover(path.parent, tmp_path / "new", 0, lambda share: None).tables
    assert (orders.items, orders.lost_keys) == (count - 1, [item(id="n7")])
