"""Pages, batches and transactions, as flows and on the engine, and the keys that describe them."""

import pytest

from tests.forecast.test_shared_items import either_way, ended, near, only, scenario, stream
from tests.support.scenarios import read
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast

SMALL = {"limits.scale": 0.01}  # A partition gives 30 reads and 10 writes a second.
JOINED = {"indexes": {"by_place": {"key": [["land", "town"], ["status", "day"]]}}}


def tallies(played, exact):
    return list(forecast(played, exact=exact).tallies.values())


@either_way
def test_no_split_helps_a_query_that_always_reads_the_first_page(exact):
    front = stream("query", 45, {"id": "constant"}, consistent=True)
    model = SMALL | {"split.after": "10s", "control.delays": "none"}
    (tally,) = tallies(scenario("90s", {"key": ["id", "sk"]}, front, model=model), exact)
    assert tally.accepted == near(30 * 90)


@either_way
@pytest.mark.parametrize(
    ("operation", "table", "size", "units"),
    [
        ("query", {}, "1MB", 128),
        ("scan", {"read": 3000, "write": 5}, "1MB", 128),
        ("scan", {"partitions": 8}, "1KB", 8 * 0.5),  # One page is the whole table.
        ("scan", {"partitions": 8, "items": 10**6}, "1KB", 0.5),
    ],
)
def test_what_a_page_costs(operation, table, size, units, exact):
    values = {"id": "unique"} if operation == "query" else {}
    reads = scenario("20s", table, stream(operation, 1, values, item_size=size))
    assert ended(reads, exact)[None].lanes["read"].consumed == near(20 * units, 0.01)


@either_way
def test_a_batch_read_pays_for_each_item_and_gets_what_capacity_allows(exact):
    reads = stream("batch-get", 40, {"id": "unique"}, item_size="5KB", items_per_request=10)
    table = {"read": 20, "write": 1}
    (tally,) = tallies(scenario("60s", table, reads, model={"burst.seconds": 0}), exact)
    assert (tally.accepted, tally.failed) == near((1200, 1200))


@either_way
def test_transactions_on_one_item_take_turns(exact):
    hot = stream("transact-write", 200, {"id": "constant"}, items_per_request=1)
    (tally,) = tallies(scenario("10s", {}, hot, model={"transaction.holds_for": "100ms"}), exact)
    assert tally.accepted == near(100)
    assert tally.conflicts == tally.failed == near(1900)
    assert tally.throttled == 0


def test_transactions_conflict_with_each_other_and_with_updates_but_not_with_reads():
    ids = {"id": {"uniform": 300}}
    orders = stream("transact-write", 200, ids, items_per_request=5)
    others = (stream(each, 50, ids) for each in ("update", "get"))
    played = scenario("20s", {}, orders, *others, model={"transaction.holds_for": "200ms"})
    flow, exact = ([t.accepted for t in tallies(played, each)] for each in (False, True))
    assert flow == near(exact)
    assert flow[0] < 0.8 * 4000
    assert flow[1] < 0.95 * 1000
    assert flow[2] == pytest.approx(1000)


def test_a_hot_partition_cancels_whole_transactions():
    values = {"id": {"by_partition": [5, 1, 1, 1]}}
    orders = stream("transact-write", 16, values, items_per_request=4)
    flow, exact = (tallies(scenario("2m", {}, orders, model=SMALL), e)[0] for e in (False, True))
    assert flow.accepted == pytest.approx(exact.accepted, abs=0.05 * exact.offered)
    assert exact.accepted % 4 == 0


@either_way
def test_a_key_of_several_attributes_takes_values_by_their_own_names(exact):
    place = {"land": {"uniform": 2}, "town": {"uniform": 2}, "status": only("A"), "day": "constant"}
    puts = stream("put", 20, {"id": {"uniform": 5}, **place})
    index = ended(scenario("30s", JOINED, puts), exact)["by_place"]
    assert index.lanes["write"].consumed == near(600 * (0.25 + 0.75 * 2))


def test_what_a_stream_does_is_written_back():
    ids, table = {"id": "unique", "email": "unique"}, {"indexes": {"mail": {"key": ["email"]}}}
    update = stream("update", 1, ids, changes=["views"], per_item=["email"])
    played = scenario("1m", table, update, stream("batch-get", 1, ids, items_per_request=7))
    first, second = read(scenario_document(played)).traffic.values()
    assert (first.changes, first.per_item, second.batch_items) == (("views",), ("email",), 7)


@pytest.mark.parametrize(
    ("operation", "more", "cause"),
    [
        ("put", {"changes": ["a"]}, "Only an update"),
        ("update", {"changes": []}, "a list of attributes"),
        ("update", {"changes": ["id"]}, "can't change id"),
        ("update", {"changes": ["land"]}, "give its new `values`"),
        ("put", {"per_item": ["land"]}, "land"),
        ("get", {"per_item": ["land"]}, "Only a write"),
        ("put", {"items_per_request": 2}, "Only a batch or a transaction"),
        ("batch-write", {"items_per_request": 26}, "25"),
        ("transact-write", {"items_per_request": 50, "item_size": "100KB"}, "at most 4MB"),
        ("get", {"item_size": "1MB"}, "400KB"),
        ("query", {"item_size": "2MB"}, "1MB"),
        ("put", {"values": {"id": "unique", "land": "unique"}}, "`values` for town too"),
        ("put", {"values": {"id": {"uniform": 1, "shards": 0}}}, "shards"),
    ],
)
def test_a_mistake_names_its_line_and_cause(operation, more, cause):
    with pytest.raises(ThermodynamoError, match=rf"scenario.yaml:\d+: .*{cause}"):
        scenario("1m", JOINED, stream(operation, 1, {"id": "unique"}) | more)
