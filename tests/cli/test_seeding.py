"""`serve --seed-items`."""

import os
import subprocess
from contextlib import closing

import pytest
from msgspec import json

from tests.support.designs import declared_table
from tests.support.requests import index, table
from tests.support.server import COMMAND
from thermodynamo.api.control import control
from thermodynamo.capacity.settings import Settings
from thermodynamo.cli.server import seeding
from thermodynamo.cli.server.seeding import create_and_seed
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError
from thermodynamo.store.sqlite import SqliteStore

NOW_US = 1_800_000_000_000_000
STREAM = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
ROWS = "id,status\n" + "".join(f"{n},NEW\n" for n in range(1200))


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts on one folder, creating the tables that are missing. Gives each table's state."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good").write_text(ROWS)
    (tmp_path / "bad").write_text(ROWS + ",NEW\n")

    def declared(name):
        gsi = [index("by_status", "status", (1, 1))]
        request = table("id", (1, 1), name=name, gsi=gsi, StreamSpecification=STREAM)
        return declared_table(request)

    def start(*seeds, tables=("orders", "users")):
        with closing(Engine(SqliteStore(tmp_path / "data", sync=False), Settings())) as db:
            create_and_seed(db, [*map(declared, tables)], seeds, db.catch_up(NOW_US), None)
            assert len(db.catalog.streams.by_arn) == len(db.catalog.tables)
            return {name: control.state(db, name, NOW_US) for name in db.catalog.tables}

    return start


def test_a_new_table_is_filled_once_and_free_of_charge(start):
    for file in ("good", "absent"):
        orders = start(f"orders={file}")["orders"]
        for each in (orders, orders["indexes"]["by_status"]):
            assert (each["items"], each["write"]["consumed"]) == (1200, 0)


@pytest.mark.parametrize(("seed", "message"), [
    ("users=bad", "bad:1202: .*Missing the key id.*No new table was kept"),
    ("users=absent", "absent: Cannot read it"),
    ("user=good", "Did you mean users"),
    ("orders=good", "names orders twice"),
    ("good", "takes TABLE=FILE"),
])  # fmt: skip
def test_a_failed_seed_leaves_no_table(start, seed, message):
    with pytest.raises(ThermodynamoError, match=message):
        start("orders=good", seed)
    assert start(tables=()) == {}
    assert start("users=good")["users"]["items"] == 1200


def test_an_interrupted_seed_leaves_no_table(start, monkeypatch):
    def load_and_stop(*arguments, load=seeding.perform_free):
        load(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(seeding, "perform_free", load_and_stop)
    with pytest.raises(KeyboardInterrupt):
        start("orders=good")
    assert start(tables=()) == {}


def test_a_server_that_is_killed_while_seeding_begins_again(start_server, tmp_path):
    (tmp_path / "table.json").write_bytes(json.encode(table()))
    (tmp_path / "good").write_text(ROWS)
    os.mkfifo(tmp_path / "pipe")
    options = ["--tables", "table.json", "--seed-items", "orders=good"]
    stalling = [*COMMAND, "serve", "--port", "0", *options[:-1], "orders=pipe"]
    with subprocess.Popen(stalling, cwd=tmp_path) as process, (tmp_path / "pipe").open("w"):
        process.kill()  # The pipe opens only once the table is made and its seed is being read.
    assert start_server(*options, cwd=tmp_path).state()["items"] == 1200
