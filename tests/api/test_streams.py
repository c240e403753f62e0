from datetime import datetime, timedelta

import pytest

from tests.support.requests import item, table
from tests.support.server import Refused

HOUR = 3600
TABLES = "arn:aws:dynamodb:us-east-1:123456789012:table"


def streaming(view_type="NEW_AND_OLD_IMAGES"):
    return {"StreamSpecification": {"StreamEnabled": True, "StreamViewType": view_type}}


class Stream:
    """The latest stream of `orders`, through boto3."""

    def __init__(self, server):
        self.client = server.client("dynamodbstreams")
        self.arn = server.client().describe_table(TableName="orders")["Table"]["LatestStreamArn"]

    def describe(self):
        return self.client.describe_stream(StreamArn=self.arn)["StreamDescription"]

    def iterator(self, kind="TRIM_HORIZON", **position):
        (shard,) = self.describe()["Shards"]
        request = {"StreamArn": self.arn, "ShardId": shard["ShardId"], "ShardIteratorType": kind}
        return self.client.get_shard_iterator(**request, **position)["ShardIterator"]

    def records(self, *kind, **position):
        return self.client.get_records(ShardIterator=self.iterator(*kind, **position))["Records"]


def ids(records):
    return "".join(each["dynamodb"]["Keys"]["id"]["S"] for each in records)


def put(client, names):
    for name in names:
        client.put_item(TableName="orders", Item=item(id=name))


@pytest.mark.parametrize(
    ("view_type", "shown"),
    [("KEYS_ONLY", []), ("NEW_IMAGE", ["NewImage"]), ("OLD_IMAGE", ["OldImage"]), ("NEW_AND_OLD_IMAGES", ["NewImage", "OldImage"])],
)  # fmt: skip
def test_each_view_type_and_no_record_for_a_write_that_changes_nothing(
    server, client, view_type, shown
):
    client.create_table(**table(**streaming(view_type)))
    first, second = item(id="a", s={"x", "y"}), item(id="a", n=1)
    client.put_item(TableName="orders", Item=first)
    client.put_item(TableName="orders", Item={"s": {"SS": ["y", "x"]}, "id": {"S": "a"}})
    client.update_item(TableName="orders", Key=item(id="a"), UpdateExpression="REMOVE absent")
    client.transact_write_items(TransactItems=[{"Put": {"TableName": "orders", "Item": second}}])
    for _ in range(2):
        client.delete_item(TableName="orders", Key=item(id="a"))

    first["s"]["SS"].sort()
    images = [{"NewImage": first}, {"OldImage": first, "NewImage": second}, {"OldImage": second}]
    records = Stream(server).records()
    assert [each["eventName"] for each in records] == ["INSERT", "MODIFY", "REMOVE"]
    for record, expected in zip(records, images, strict=True):
        found = {
            name: value for name, value in record["dynamodb"].items() if name.endswith("Image")
        }
        assert found == {name: image for name, image in expected.items() if name in shown}
        assert (record["dynamodb"]["Keys"], record["dynamodb"]["StreamViewType"]) == (
            item(id="a"),
            view_type,
        )
        assert "userIdentity" not in record
    assert records[1]["dynamodb"]["SizeBytes"] == 3 + 6 * len(shown)


def test_every_way_to_begin_and_paging(server, client):
    client.create_table(**table(**streaming()))
    stream = Stream(server)
    put(client, "ab")
    later = datetime.fromisoformat(server.advance(10)["now"])
    put(client, "c")
    latest = stream.iterator("LATEST")
    put(client, "de")
    second = stream.records()[1]["dynamodb"]["SequenceNumber"]
    assert ids(stream.records("AT_SEQUENCE_NUMBER", SequenceNumber=second)) == "bcde"
    assert ids(stream.records("AFTER_SEQUENCE_NUMBER", SequenceNumber=second)) == "cde"
    assert ids(stream.records("AT_TIMESTAMP", Timestamp=later)) == "cde"
    assert ids(stream.client.get_records(ShardIterator=latest)["Records"]) == "de"

    iterator, pages = stream.iterator(), []
    for _ in range(4):
        page = stream.client.get_records(ShardIterator=iterator, Limit=2)
        iterator = page["NextShardIterator"]
        pages.append(ids(page["Records"]))
    assert pages == ["ab", "cd", "e", ""]


def test_records_last_a_day_and_iterators_fifteen_minutes(server, client):
    client.create_table(**table(**streaming()))
    stream = Stream(server)
    put(client, "a")
    first = stream.records()[0]["dynamodb"]["SequenceNumber"]
    stale = stream.iterator()
    server.advance(24 * HOUR)
    put(client, "b")
    assert ids(stream.records()) == "ab"
    overtaken = stream.iterator()
    server.advance(1)
    assert ids(stream.records()) == "b"
    errors = stream.client.exceptions
    with pytest.raises(errors.ExpiredIteratorException):
        stream.client.get_records(ShardIterator=stale)
    with pytest.raises(errors.TrimmedDataAccessException):
        stream.client.get_records(ShardIterator=overtaken)
    with pytest.raises(errors.TrimmedDataAccessException):
        stream.iterator("AT_SEQUENCE_NUMBER", SequenceNumber=first)


@pytest.mark.parametrize("kind", ["AT_SEQUENCE_NUMBER", "AFTER_SEQUENCE_NUMBER"])
def test_the_starting_number_works_however_old_the_stream(server, client, kind):
    client.create_table(**table(**streaming()))
    stream = Stream(server)
    put(client, "a")
    start = stream.describe()["Shards"][0]["SequenceNumberRange"]["StartingSequenceNumber"]
    assert ids(stream.records(kind, SequenceNumber=start)) == "a"
    server.advance(24 * HOUR + 1)
    put(client, "b")
    assert stream.describe()["Shards"][0]["SequenceNumberRange"]["StartingSequenceNumber"] == start
    assert ids(stream.records(kind, SequenceNumber=start)) == "b"


def test_a_closed_stream_can_be_read_for_a_day_even_without_its_table(server, client):
    server.advance(25 * HOUR)  # Past the streams of other tests' tables.
    client.create_table(**table(**streaming()))
    put(client, "a")
    old = Stream(server)
    client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    put(client, "b")
    assert "StreamSpecification" not in client.describe_table(TableName="orders")["Table"]
    client.update_table(TableName="orders", **streaming("KEYS_ONLY"))
    put(client, "c")
    new = Stream(server)
    client.delete_table(TableName="orders")

    first_page = old.client.list_streams(TableName="orders", Limit=1)
    rest = old.client.list_streams(ExclusiveStartStreamArn=first_page["LastEvaluatedStreamArn"])
    assert [each["StreamArn"] for each in first_page["Streams"] + rest["Streams"]] == [
        new.arn,
        old.arn,
    ]
    for stream, written in ((old, "a"), (new, "c")):
        assert stream.describe()["StreamStatus"] == "DISABLED"
        page = stream.client.get_records(ShardIterator=stream.iterator())
        assert (ids(page["Records"]), "NextShardIterator" in page) == (written, False)
    server.advance(24 * HOUR + 1)
    assert old.client.list_streams()["Streams"] == []
    with pytest.raises(old.client.exceptions.ResourceNotFoundException):
        old.describe()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"StreamArn": "x" * 40}, "ValidationException: Invalid StreamArn"),
        (
            {"ShardId": "shardId-00000000000000000000-00000000"},
            "ResourceNotFoundException: .*Shard does not exist",
        ),
        ({"ShardIteratorType": "AT_SEQUENCE_NUMBER"}, "invalid: SequenceNumber cannot be null"),
        ({"ShardIteratorType": "AT_TIMESTAMP"}, "invalid: Valid timestamp must be provided"),
        ({"ShardIteratorType": "AT_TIMESTAMP", "SequenceNumber": "1" * 21}, "Valid timestamp must"),
        ({"SequenceNumber": "1" * 21, "Timestamp": 5}, "Timestamp should not be passed"),
        ({"SequenceNumber": "1" * 21, "ShardId": "s" * 30}, "Shard does not exist"),
        ({"ShardId": None}, "detected: Value at 'shardId' failed .* must not be null"),
        (
            {"ShardId": "s", "ShardIteratorType": "NOW", "SequenceNumber": "1"},
            "Value at 'sequenceNumber' .*; Value at 'shardIteratorType' .*; Value at 'shardId' ",
        ),
        ({"StreamArn": "short"}, "ValidationException: Invalid StreamArn"),
        ({"StreamArn": f"{TABLES}/orders/stream/never"}, "not found: Stream does not exist"),
        ({"SequenceNumber": "1" * 21}, "SequenceNumber should not be passed for this iterator"),
        (
            {"ShardIteratorType": "AT_SEQUENCE_NUMBER", "SequenceNumber": "9" * 40},
            "Invalid SequenceNumber for the shard$",
        ),
    ],
)
def test_bad_iterator_requests(server, change, message):
    server.call("CreateTable", **table(**streaming()))
    described = Stream(server).describe()
    good = {
        "StreamArn": described["StreamArn"],
        "ShardId": described["Shards"][0]["ShardId"],
        "ShardIteratorType": "LATEST",
    }
    with pytest.raises(Refused, match=message):
        server.call("GetShardIterator", **good | change)


def test_a_timestamp_may_be_old_but_not_in_the_future(server, client):
    client.create_table(**table(**streaming()))
    put(client, "a")
    stream, now = Stream(server), datetime.fromisoformat(server.advance(0)["now"])
    for time in (now - timedelta(days=9), now):
        assert ids(stream.records("AT_TIMESTAMP", Timestamp=time)) == "a"
    with pytest.raises(
        client.exceptions.ClientError, match=r"ValidationException.*be greater than"
    ):
        stream.iterator("AT_TIMESTAMP", Timestamp=now + timedelta(seconds=1))


@pytest.mark.parametrize("written", ["", "abc"])
def test_a_closed_shard_ends_at_its_last_record(server, client, written):
    client.create_table(**table(**streaming()))
    put(client, written)
    client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    stream = Stream(server)
    numbers = stream.describe()["Shards"][0]["SequenceNumberRange"]
    seen = [each["dynamodb"]["SequenceNumber"] for each in stream.records()]
    ending = numbers["EndingSequenceNumber"]
    assert ending == [numbers["StartingSequenceNumber"], *seen][-1]
    for kind, expected in (("AT_SEQUENCE_NUMBER", written[-1:]), ("AFTER_SEQUENCE_NUMBER", "")):
        page = stream.client.get_records(ShardIterator=stream.iterator(kind, SequenceNumber=ending))
        assert (ids(page["Records"]), "NextShardIterator" in page) == (expected, False)


def test_a_shard_filter_needs_both_members(server):
    server.call("CreateTable", **table(**streaming()))
    stream = Stream(server)
    whole = {"Type": "CHILD_SHARDS", "ShardId": stream.describe()["Shards"][0]["ShardId"]}
    described = server.call("DescribeStream", StreamArn=stream.arn, ShardFilter=whole)
    assert described["StreamDescription"]["Shards"] == []
    for part in ({}, *({name: value} for name, value in whole.items())):
        with pytest.raises(Refused, match=r"ValidationException.*must not be null"):
            server.call("DescribeStream", StreamArn=stream.arn, ShardFilter=part)


def test_streams_are_listed_by_table_and_newest_first(server):
    server.advance(25 * HOUR)  # Past the streams of other tests' tables.
    arns = []
    for name in ("bbb", "aaa", "bbb", "aaa"):
        created = server.call("CreateTable", **table(name=name, **streaming()))
        arns.append(created["TableDescription"]["LatestStreamArn"])
        server.call("DeleteTable", TableName=name)
    pages = [server.call("ListStreams", Limit=1)]
    while start := pages[-1].get("LastEvaluatedStreamArn"):
        pages.append(server.call("ListStreams", Limit=1, ExclusiveStartStreamArn=start))
    listed = [[each["StreamArn"] for each in page["Streams"]] for page in pages]
    assert listed == [[arns[3]], [arns[1]], [arns[2]], [arns[0]], []]
    foreign = arns[1].replace("us-east-1:123456789012", ":")
    assert len(server.call("ListStreams", ExclusiveStartStreamArn=foreign)["Streams"]) == 2


def test_a_table_that_never_was_has_no_streams(server):
    assert server.call("ListStreams", TableName="never") == {"Streams": []}


@pytest.mark.parametrize(
    ("operation", "members", "message"),
    [
        ("ListStreams", {"ExclusiveStartStreamArn": f"{TABLES}/orders"}, "Invalid StreamArn"),
        ("ListStreams", {"ExclusiveStartStreamArn": f"{TABLES}/orders/stream/x/"}, "Invalid StreamArn"),
        ("ListStreams", {"ExclusiveStartStreamArn": f"{TABLES}/other/stream/x", "TableName": "orders"}, "ExclusiveStartStreamArn provided is invalid: arn:"),
        ("DescribeStream", {"StreamArn": "short"}, "Invalid StreamArn"),
        ("GetRecords", {"ShardIterator": "x", "Limit": 1001}, "invalid: Limit should be less than or equal to 1000"),
    ],
)  # fmt: skip
def test_bad_arguments(server, operation, members, message):
    with pytest.raises(Refused, match=f"ValidationException: .*{message}"):
        server.call(operation, **members)


def test_a_swept_items_record_carries_the_services_identity(server, client):
    client.create_table(**table(**streaming()))
    client.update_time_to_live(
        TableName="orders", TimeToLiveSpecification={"Enabled": True, "AttributeName": "ends"}
    )
    expiring = item(id="a", ends=int(datetime.fromisoformat(server.advance(0)["now"]).timestamp()))
    client.put_item(TableName="orders", Item=expiring)
    server.advance(HOUR)
    _, removal = Stream(server).records()
    assert (removal["eventName"], removal["dynamodb"]["OldImage"]) == ("REMOVE", expiring)
    assert removal["userIdentity"] == {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
