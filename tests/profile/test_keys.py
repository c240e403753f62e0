"""Key templates, and what each key is taken to be in production."""

from random import Random
from uuid import UUID

import pytest

from tests.support.applications import Shop, Tickets, Uploads, profiled, recorded
from tests.support.load import play, put
from tests.support.requests import index, table
from thermodynamo.patterns.templates import common_name, template_of

ID = "3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b"


def uuid(n):
    return str(UUID(int=Random(n).getrandbits(128), version=4))


@pytest.mark.parametrize(
    ("text", "template"),
    [
        (f"ORDER#{ID}", "ORDER#<uuid>"),
        (f"order_{ID.upper()}", "order_<uuid>"),
        ("STATS", "STATS"),
        ("user-12", "user-<id>"),
        ("alice", "<id>"),
        ("USER#ann@example.com", "USER#<email>"),
        ("org#acme#user#bob", "org#<id>#user#<id>"),
        ("#METADATA#alice", "#METADATA#<id>"),
        ("alice#2026-01-01", "<id>#<date>"),
        ("AT#2026-01-01T10:00:00.123+01:00#7", "AT#<time>#<id>"),
        ("EVENT|01ARZ3NDEKTSV4RRFFQ69G5FAV", "EVENT|<ulid>"),
        ("###", "###"),
    ],
)
def test_a_template_keeps_labels_and_hides_values(text, template):
    assert template_of(text) == template


def test_tables_that_tests_name_at_random_have_one_name():
    assert {common_name(f"orders-{each}") for each in (ID, "3f9a01bc")} == {"orders-ID"}
    assert common_name("feedface-v2") == "feedface-v2"


@pytest.mark.parametrize(
    ("key_of", "shown", "hottest_share"),
    [
        (lambda n: "STATS", '"STATS"', 1),
        (lambda n: "COUNTER#orders", '"COUNTER#orders"', 1),
        (lambda n: "visits-1", '"visits-1"', 1),
        (lambda n: f"STATS#{Random(n).randrange(4)}", '"STATS#<number>"', 1 / 4),
        (lambda n: f"DAY#2026-01-{1 + n // 100:02}", '"DAY#<date>"', 1),
        (lambda n: f"SKU#{0 if n % 4 == 0 else n}", '"SKU#<number>"', 1 / 4),
        (lambda n: "USER#alice", '"USER#<id>"', None),
        (lambda n: f"USER#{n % 3}", '"USER#<number>"', None),
        (lambda n: ["ann", "bob", "cy"][n % 3], '"<id>"', None),
        (lambda n: f"ITEM#{uuid(n % 2)}", '"ITEM#<uuid>"', None),
        (lambda n: f"{1960 + n * 7 % 40}-03-04", '"<date>"', None),
        (lambda n: chr(65 + n % 26) + chr(65 + n // 26), '"<id>"', None),
    ],
)
def test_a_counter_stays_one_key_and_test_users_stand_for_many(
    tmp_path, key_of, shown, hottest_share
):
    with recorded(tmp_path / "run", table("pk")) as engine:
        play(engine, 10, 20, lambda n: put(engine, pk=key_of(n)))
    result = profiled(tmp_path / "run")
    assert [each["key"] for each in result["patterns"]] == [f"pk = {shown}"]
    most = 1000 / hottest_share if hottest_share else 40_000
    assert result["ceiling"]["times"] == pytest.approx(most / 20, rel=0.01)


@pytest.mark.parametrize(
    ("sort_key_of", "cause"),
    [
        (lambda n: n, "increasing-sort-key"),
        (lambda n: -n, "increasing-sort-key"),
        (lambda n: n % 30, "quota"),
        (lambda n: Random(n).randrange(10**6), "quota"),
    ],
)
def test_only_a_sort_key_that_keeps_its_direction_stops_splits(tmp_path, sort_key_of, cause):
    with recorded(tmp_path / "run", table("pk at:N")) as engine:
        play(engine, 10, 20, lambda n: put(engine, pk="LOG", at=sort_key_of(n)))
    assert profiled(tmp_path / "run")["ceiling"]["limited_by"]["cause"] == cause


@pytest.mark.parametrize(
    ("pk", "names", "hot_items"),
    [
        ("COUNTER", ["invoice"], 1),
        ("COUNTER", ["invoice", "receipt"], 2),
        ("IDS", ["invoice"], 1),
        ("PRODUCT", ["hat", "sock"], None),
        ("USERS", ["ann"], None),
        ("USER#ann", ["basket"], None),
    ],
)
def test_a_counter_is_found_among_other_sort_keys(tmp_path, pk, names, hot_items):
    with recorded(tmp_path / "run") as engine:
        for name in names * 3:
            put(engine, pk=pk, sk=name)
        put(engine, pk="TAG#1", sk="red")
    ceiling = profiled(tmp_path / "run", rates=["TAG=0/s", f"{pk.split('#')[0]}=1/s"])["ceiling"]
    assert ceiling["times"] == pytest.approx(1000 * hot_items if hot_items else 40_000)


def test_guesses_are_listed_before_constant_sort_keys(tmp_path):
    with recorded(tmp_path / "run") as engine:
        put(engine, pk="USER#ann", sk="PROFILE")
        put(engine, pk="STATS", sk="PROFILE")
    listed = [each["template"] for each in profiled(tmp_path / "run")["keys"]]
    assert listed == ["STATS", "USER#<id>", "PROFILE"]


def test_binary_keys_and_an_inverted_index(tmp_path):
    with recorded(tmp_path / "run", table("pk:B sk", gsi=[index("inverse", "sk")])) as engine:
        key = {"sk": {"S": "PROFILE"}}
        for text in ("YQ==", "Yg=="):
            engine.call("PutItem", TableName="orders", Item=key | {"pk": {"B": text}})
    result = profiled(tmp_path / "run")
    assert result["patterns"][0]["key"] == 'pk = <id> AND sk = "PROFILE"'
    assert result["ceiling"]["limited_by"]["cause"] == "one-index-key"


@pytest.mark.parametrize(
    ("application", "keys", "times"),
    [
        (Shop, [], 1000 / 2),
        (Shop, ["STATS=many"], 40_000 / 4),
        (Shop, ['pk = "STATS"=4'], 4000 / 2),
        (Shop, ["STATS=many", "USER#<id>=1", "ORDER#=rising"], 1000 / 2),
        (Uploads, [], 40_000 / 80),
        (Uploads, ["sk=rising"], 1000 / 80),
        (Tickets, [], 1000 / (4 * 0.8)),
        (Tickets, ["status=many"], 40_000 / 4),
        (Tickets, ["created=many"], 40_000 / 4),
    ],
)
def test_the_user_corrects_an_assumption(tmp_path, application, keys, times):
    result = profiled(application.record(tmp_path / "run"), keys=keys)
    assert result["ceiling"]["times"] == pytest.approx(times)
    assert sum(each["reason"] == "--keys says so" for each in result["keys"]) == len(keys)
