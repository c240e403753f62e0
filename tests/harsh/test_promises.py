"""What AWS promises still holds under `harsh`."""

import os
from random import Random

import pytest

from tests.harsh import programs
from tests.harsh.programs import ON, add_one, key, names, read_all, retried, table
from tests.support.in_process import put
from thermodynamo import Database
from thermodynamo.errors import ThermodynamoError


@pytest.fixture(params=range(int(os.environ.get("SEEDS", "2"))))
def db(request):
    with Database(harsh=True, seed=request.param) as db:
        yield db


def test_consistent_reads_are_current_and_others_at_most_a_second_old(db):
    client, random = table(db, index=True), Random(1)
    history = [(0, [])]  # When each state of the table began.
    for _ in range(20):
        name = random.choice("abcd")
        if random.random() < 0.7:
            put(client, name, status="open")
            now = sorted({*history[-1][1], name})
        else:
            client.delete_item(**ON, Key=key(name))
            now = sorted({*history[-1][1]} - {name})
        history.append((db.clock.time(), now))
        assert sorted(names(read_all(client.scan, **ON, ConsistentRead=True))) == now
        db.clock.advance(random.choice([0, 0.3, 1]))
        cutoff = db.clock.time() - 1
        ends = [began for began, _ in history[1:]] + [float("inf")]
        lately = [set(state) for (_, state), end in zip(history, ends, strict=True) if end > cutoff]
        for found in (read_all(client.scan, **ON), programs.open_orders(client)):
            assert set.intersection(*lately) <= set(names(found)) <= set.union(*lately)


def test_a_local_index_is_stale_only_for_eventually_consistent_reads(db):
    client = db.client()
    schema = [
        [{"AttributeName": "id", "KeyType": "HASH"}, {"AttributeName": each, "KeyType": "RANGE"}]
        for each in ("at", "rank")
    ]
    client.create_table(
        **ON,
        KeySchema=schema[0],
        AttributeDefinitions=[
            {"AttributeName": n, "AttributeType": "S"} for n in ("id", "at", "rank")
        ],
        BillingMode="PAY_PER_REQUEST",
        LocalSecondaryIndexes=[
            {
                "IndexName": "ranked",
                "KeySchema": schema[1],
                "Projection": {"ProjectionType": "KEYS_ONLY"},
            }
        ],
    )
    query = ON | {"IndexName": "ranked", "KeyConditionExpression": "id = :a"}
    query["ExpressionAttributeValues"] = {":a": {"S": "a"}}
    stale = 0
    for at in "12345":
        put(client, "a", at=at, rank=at)
        db.clock.advance(1)
        client.delete_item(**ON, Key=key("a") | {"at": {"S": at}})
        stale += len(read_all(client.query, **query))
        assert read_all(client.query, **query, Select="ALL_ATTRIBUTES") == []
        assert read_all(client.query, **query, ConsistentRead=True) == []
    assert stale


def test_a_page_with_no_filter_has_an_item_if_any_is_left(db):
    client = table(db, 5)
    for limit in (1, 1, 1, 2, 3, 100):
        counts = [page["Count"] for page in programs.pages(client.scan, **ON, Limit=limit)]
        assert sum(counts) == 5
        assert all(1 <= count <= limit for count in counts[:-1])


def test_ttl_deletes_after_an_item_expires_and_within_two_days(db):
    client = table(db)
    ttl = {"Enabled": True, "AttributeName": "ends"}
    client.update_time_to_live(**ON, TimeToLiveSpecification=ttl)
    for day in range(3):
        put(client, day, ends=int(db.clock.time()) + day * 86_400)
    for day in range(5):
        left = {int(name) for name in names(read_all(client.scan, **ON, ConsistentRead=True))}
        assert set(range(day, 3)) <= left <= set(range(day - 1, 3))
        db.clock.advance("1d")


def test_only_a_transactions_items_conflict_and_never_its_repeat(db):
    client = table(db)
    request = {"TransactItems": [{"Update": add_one("a")}], "ClientRequestToken": "once"}
    retried(client.transact_write_items, **request)
    for _ in range(10):
        client.transact_write_items(**request)
        client.update_item(**add_one("b"))
        assert client.get_item(**ON, Key=key("a"), ConsistentRead=True)["Item"]["n"] == {"N": "1"}
    for _ in range(10):
        one = {"orders": [{"PutRequest": {"Item": key("a")}}]}
        assert not client.batch_write_item(RequestItems=one)["UnprocessedItems"]


def test_shards_follow_partitions_and_keep_each_items_order(db):
    client, streams = table(db, write=100, stream=True), db.client("dynamodbstreams")
    arn, delivered = programs.stream_of(client), []
    db.on_stream("orders", lambda event, _: delivered.append(event["Records"]))
    for n, units in enumerate((1000, 2000, 8000)):
        capacity = {"ReadCapacityUnits": 100, "WriteCapacityUnits": units}
        client.update_table(**ON, ProvisionedThroughput=capacity)
        for name in "abcdefgh":
            put(client, name, n=n)
        shards = programs.list_shards(streams, arn)
        still_open = [s for s in shards if "EndingSequenceNumber" not in s["SequenceNumberRange"]]
        assert len(still_open) == units // 1000
    db.clock.advance()
    client.delete_table(**ON)

    expected = {name: [0, 1, 2] for name in "abcdefgh"}
    assert programs.versions(programs.follow_lineage(streams, arn)) == expected
    once = {record["eventID"]: record for batch in delivered for record in batch}
    assert programs.versions(once.values()) == expected
    shard_of, shards = {}, programs.list_shards(streams, arn, Limit=5)
    for shard in shards:
        records = programs.read_shard(streams, arn, shard)
        shard_of |= {record["eventID"]: shard["ShardId"] for record in records}
        if numbers := [record["dynamodb"]["SequenceNumber"] for record in records]:
            assert numbers[-1] == shard["SequenceNumberRange"]["EndingSequenceNumber"]
            after = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": numbers[0]}
            assert programs.read_shard(streams, arn, shard, **after) == records[1:]
    assert all(len({shard_of[record["eventID"]] for record in batch}) == 1 for batch in delivered)
    root = shards[0]["ShardId"]
    children = programs.list_shards(
        streams, arn, ShardFilter={"Type": "CHILD_SHARDS", "ShardId": root}
    )
    assert children == [shard for shard in shards if shard.get("ParentShardId") == root] != []


def test_a_seed_gives_the_same_run_again_after_a_reset_and_another_seed_does_not():
    def run(db):
        client = table(db, 9)
        return [client.scan(**ON)["Count"] for _ in range(15)], db.report().splitlines()[1:-1]

    with Database(harsh=True, seed=1) as db, Database(harsh=True, seed=2) as other:
        first = run(db)
        db.reset()
        assert run(db) == first != run(other)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"harsh": ["stale"]}, "There are: stale-reads"),
        ({"harsh": 7}, "harsh is True, False or a list"),
        ({"seed": 7}, "Give harsh=True as well"),
        ({"harsh": True, "seed": "x"}, "seed is a whole number"),
    ],
)
def test_wrong_options_are_named(options, cause):
    with pytest.raises(ThermodynamoError, match=cause):
        Database(**options)
