"""`--types`, and what happens without it."""

import json
import re
import shlex

import pytest

from tests.support.requests import table
from tests.support.server import run_command
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.column_types import ColumnTypes
from thermodynamo.files.items.reader import find_items

CONSOLE = '"id","price","live","ends","zip"\n"1","12.5","true","1893456000","02134"\n"2","null","FALSE","","10001"\n'
STRINGS = {"price": {"S": "12.5"}, "live": {"S": "true"}, "ends": {"S": "1893456000"}}
TYPED = {"price": {"N": "12.5"}, "live": {"BOOL": True}, "ends": {"N": "1893456000"}}
TEXT = {"id": {"S": "1"}, "zip": {"S": "02134"}}


@pytest.fixture
def read(tmp_path):
    def read(option, text=CONSOLE):
        (tmp_path / "items.csv").write_text(text, "utf-8")
        types = ColumnTypes.parse(option)
        found = list(find_items(tmp_path / "items.csv", {"id": "S"}, types=types))
        types.check_names()
        return [each.item for each in found], types.notes

    return read


def test_with_no_types_every_such_column_is_named_and_the_advice_works(read):
    said = "'price', 'ends' hold only numbers, and 'live' holds only true and false"
    with pytest.raises(ThermodynamoError, match=f"items.csv:1: .*{said}") as refusal:
        read(None)
    (advice,) = shlex.split(re.search(r"--types (\S+)", str(refusal.value))[1])
    second = {
        "id": {"S": "2"},
        "price": {"NULL": True},
        "live": {"BOOL": False},
        "zip": {"S": "10001"},
    }
    assert read(advice) == read("infer") == ([TEXT | TYPED, second], [])


@pytest.mark.parametrize(("option", "first", "noted"), [
    ("strings", STRINGS, False),
    ("infer, ends = s", TYPED | {"ends": STRINGS["ends"]}, False),
    ("price=N,strings", STRINGS | {"price": TYPED["price"]}, False),
    ("price=N", STRINGS | {"price": TYPED["price"]}, True),
])  # fmt: skip
def test_each_choice(read, option, first, noted):
    items, notes = read(option)
    assert items[0] == TEXT | first
    assert ["'ends' holds only numbers" in note for note in notes] == [True] * noted


@pytest.mark.parametrize("last", ["n/a", "#DIV/0!", "007", "+4420", "1" * 39])
def test_one_late_cell_of_text_makes_a_column_text(read, last):
    text = "id,n\n" + "".join(f"{n},{n}\n" for n in range(300)) + f"z,{last}\n"
    items, (note,) = read(None, text)
    assert (items, [note]) == read("infer", text)
    assert (items, []) == read("strings", text)
    assert f"items.csv:302: 'n' holds mostly numbers, but '{last}' here" in note


def test_a_decimal_comma_is_a_number_too(read):
    with pytest.raises(ThermodynamoError, match="'n' holds only numbers"):
        read(None, "id;n\na;1,5\n")
    assert read("infer", "id;n\na;1,5\n")[0] == [{"id": {"S": "a"}, "n": {"N": "1.5"}}]


@pytest.mark.parametrize(("option", "message"), [
    ("prise=N", "Did you mean price"),
    ("price=number", "not 'price=number'"),
    ("", "--types takes"),
    ("id=N", "'id' is a key of the type S"),
    ("live=N", "items.csv:2: DynamoDB refuses 'live'"),
])  # fmt: skip
def test_types_that_do_not_fit(read, option, message):
    with pytest.raises(ThermodynamoError, match=message):
        read(option)


def test_serve_and_import_stop_for_types_and_check_does_not(start_server, tmp_path):
    (tmp_path / "table.json").write_text(json.dumps(table("id")))
    (tmp_path / "items.csv").write_text(CONSOLE)

    def run(*arguments):
        return run_command(*arguments, cwd=tmp_path)

    def first():
        return server.client().get_item(TableName="orders", Key={"id": {"S": "1"}})["Item"]

    seeded = ["--tables", "table.json", "--seed-items", "orders=items.csv"]
    assert "No new table was kept" in run("serve", "--port", "0", *seeded).stderr
    server = start_server(*seeded, "--types", "infer", cwd=tmp_path)
    importing = ["import", "orders", "items.csv", "--endpoint", server.url]
    refused = run(*importing)
    assert (refused.returncode, "--types strings" in refused.stderr) == (2, True)
    assert first() == TEXT | TYPED
    assert run(*importing, "--types", "strings").returncode == 0
    assert first() == TEXT | STRINGS
    assert run("check", "table.json", "--items", "items.csv").returncode == 0
