"""`explain` in a terminal."""

import json

import pytest

from tests.support.load import play, put
from tests.support.requests import index, table
from tests.support.server import run_command

AWKWARD = "<b>[red]{x}\"'\n\x1b[2J\x9b\u202e"


@pytest.fixture
def small(start_server):
    settings = ["--set", "limits.scale=0.01", "--set", "index.buffer_units=50"]
    return start_server("--in-memory", "--clock", "manual", *settings)


def words(printed):
    return " ".join(printed.split())


def test_a_healthy_table_and_a_missing_one(small):
    small.call("CreateTable", **table("id", (5, 8)))
    play(small, 5, 3, lambda n: put(small, id=f"{n}"))
    printed = small.command("explain", "orders")
    assert printed.startswith("orders is healthy.\n")
    assert "orders writes: 5 spare of 8\n" in printed
    done = run_command("explain", "order", "--endpoint", small.url)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: There is no table 'order'. The tables are orders.\n"


def test_the_cause_and_the_levers_with_a_key_that_stays_text(small):
    name = "\x1b[1m{0}"
    small.call("CreateTable", **table("id", gsi=[index("by_status", name)]))
    play(small, 10, 24, lambda n: put(small, id=f"{n}", **{name: AWKWARD}))
    printed = small.command("explain", "orders")
    assert printed.replace("\n", "").isprintable()
    said = words(printed)
    assert said.startswith("orders is throttling writes. error: index-hot-key by_status has")
    assert r"""\x1b[1m{0} "<b>[red]{x}\"'\n\u001b[2J\x9b\u202e".""" in said
    assert "1. Shard the key 3 ways: takes all 24 writes a second" in said
    assert "Delete by_status" not in said
    (first, _) = json.loads(small.command("explain", "orders", "--json"))["findings"]
    assert first["key"] == {name: {"S": AWKWARD}}
