"""A store that is in use, newer or damaged is named, and left byte for byte as it was."""

import shutil
import stat
from contextlib import closing

import apsw
import pytest

from tests.support.requests import item, table
from tests.support.server import Refused, Server, run_command
from thermodynamo.store.protocol import FORMAT_VERSION
from thermodynamo.store.sqlite import FILE_NAME
from thermodynamo.store.sqlite_file import CHECKED_WHOLE_BYTES

PAGE = 4096


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(folder):
    before = contents(folder)
    done = run_command("serve", "--port", "0", "--data", folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert str(folder) in done.stderr
    assert contents(folder) == before
    return done.stderr


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """One store as a stop left it, and as a later kill did, with a commit still in its log."""
    root = tmp_path_factory.mktemp("stores")
    with closing(Server("--data", root / "killed")) as server:
        server.call("CreateTable", **table(name="ledger", Tags=[{"Key": "k", "Value": "a tag"}]))
        for n in range(60):
            server.call("PutItem", TableName="ledger", Item=item(id=f"n{n}", pad=f"<{n}>" * 200))
    shutil.copytree(root / "killed", root / "stopped")
    with closing(Server("--data", root / "killed")) as server:
        server.advance(1)
        server.stop(kill=True)
    return root


def overwrite(start, replacement):
    return lambda data: data[:start] + replacement + data[start + len(replacement) :]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut in half": lambda data: data[: len(data) // 2],
    "cut by a few bytes": lambda data: data[:-9],
    "garbage header": overwrite(0, b"garbage!" * 12),
    "garbled schema": lambda data: data.replace(b"CREATE TABLE", b"CREATE \xff\xfeBLE"),
    "garbled page": overwrite(8 * PAGE, b"\xa5" * PAGE),
    "garbled item": lambda data: data.replace(b"<30><30>", b"<31><30>", 1),
    "garbled table record": lambda data: data.replace(b"a tag", b"a tug"),
}


@pytest.mark.parametrize(
    ("ended", "damage"),
    [("stopped", name) for name in DAMAGE]
    + [("killed", name) for name in ("emptied", "garbage header", "garbled item")],
)
def test_a_damaged_store(stores, tmp_path, ended, damage):
    folder = shutil.copytree(stores / ended, tmp_path / "data")
    path = folder / FILE_NAME
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert f"{path} is damaged" in refusal(folder)


@pytest.mark.parametrize("killed", [False, True])
def test_a_newer_store(stores, tmp_path, killed):
    folder = shutil.copytree(stores / "stopped", tmp_path / "data")
    with closing(apsw.Connection(str(folder / FILE_NAME))) as db:
        db.pragma("locking_mode", "EXCLUSIVE")
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(killed))
        db.pragma("user_version", FORMAT_VERSION + 1)
    assert len(contents(folder)) == 1 + killed
    assert f"has format {FORMAT_VERSION + 1}" in refusal(folder)


def test_a_second_server(start_server, tmp_path):
    first = start_server("--data", tmp_path, "--clock", "manual")
    first.call("CreateTable", **table())
    first.advance(1)  # Nothing is left for it to write by itself.
    assert "in use by another server" in refusal(tmp_path)
    first.call("PutItem", TableName="orders", Item=item(id="a"))


def test_damage_that_is_met_in_a_large_store_ends_writes_but_not_reads(start_server, tmp_path):
    options = ("--data", tmp_path, "--capacity", "off", "--sync", "off", "--clock", "manual")
    server = start_server(*options)
    server.call("CreateTable", **table())
    for n in range(CHECKED_WHOLE_BYTES // 300_000 + 1):
        server.call("PutItem", TableName="orders", Item=item(id=f"n{n}", pad="x" * 300_000))
    server.call("PutItem", TableName="orders", Item=item(id="hit", balance=1234567))
    server.stop()
    path = tmp_path / FILE_NAME
    path.write_bytes(path.read_bytes().replace(b'"1234567"', b'"7234567"'))
    before = path.read_bytes()

    server = start_server(*options)
    for operation, request in [
        ("GetItem", {"Key": item(id="hit")}),
        ("PutItem", {"Item": item(id="new")}),
    ]:
        with pytest.raises(Refused, match=r"InternalServerError.* is damaged"):
            server.call(operation, TableName="orders", **request)
    assert "Item" in server.call("GetItem", TableName="orders", Key=item(id="n0"))
    assert f"{path} is damaged" in server.log()
    server.stop()
    assert path.read_bytes() == before


@pytest.mark.parametrize("copied", [False, True])
def test_the_file_and_its_log_are_private(stores, start_server, tmp_path, copied):
    folder = tmp_path / "data"
    if copied:
        for path in shutil.copytree(stores / "killed", folder).iterdir():
            path.chmod(0o666)
    start_server("--data", folder).call("CreateTable", **table())
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {"data": 0o700} | {FILE_NAME + end: 0o600 for end in ("", "-wal", "-receipt")}
