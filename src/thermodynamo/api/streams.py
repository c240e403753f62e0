"""DynamoDB Streams. A stream has one shard, and a record's sequence number begins with its time."""

import re
from operator import attrgetter
from typing import Annotated, Literal

from msgspec import Meta, json
from xxhash import xxh3_128_hexdigest

from thermodynamo.api.dynamodb.tables.describe import key_schema
from thermodynamo.api.dynamodb.tables.resources import find_stream, invalid_stream_arn
from thermodynamo.api.dynamodb.tables.table_shapes import Arn, ParsedArn
from thermodynamo.api.shapes import VALUELESS, Name, Response, Shape
from thermodynamo.api.times import Timestamp, is_future, timestamp, to_us
from thermodynamo.engine import streams
from thermodynamo.engine.arns import REGION, stream_arn
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.items.pages import fill_page
from thermodynamo.engine.tables.records import STAMP_BYTES, StreamRecord, first_stamp, stamp_time_us
from thermodynamo.items.errors import (
    ExpiredIteratorException,
    ResourceNotFoundException,
    TrimmedDataAccessException,
    ValidationException,
    invalid_parameter,
)
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.store import Row

_MAX_LISTED = 100
_MAX_RECORDS = 1000
_NO_STREAM = "Stream does not exist"  # Observed: how the calls on iterators put it.
_ShardId = Annotated[str, Meta(min_length=28, max_length=65), VALUELESS]
_Limit = Annotated[int, Meta(ge=1, le=_MAX_LISTED), VALUELESS]
_STREAM_ARN = re.compile(r"arn(?::[^:]*){4}:table/([^/]+)/stream/([^/]+)")
# The stream, the first sequence number to read, and when the iterator was given out.
_ITERATOR = re.compile(r"([^|]+)\|([0-9]{1,38})\|([0-9]{1,20})")


class ListStreams(Shape, kw_only=True):
    table_name: Name | None = None
    limit: _Limit | None = None
    exclusive_start_stream_arn: Arn | None = None


class ShardFilter(Shape, kw_only=True):
    """Observed: both members are needed, though the service model marks neither."""

    type: Literal["CHILD_SHARDS"]
    shard_id: _ShardId


class DescribeStream(Shape, kw_only=True):
    stream_arn: ParsedArn
    limit: _Limit | None = None
    exclusive_start_shard_id: _ShardId | None = None
    shard_filter: ShardFilter | None = None


class GetShardIterator(Shape, kw_only=True):
    stream_arn: ParsedArn
    sequence_number: Annotated[str, Meta(min_length=21, max_length=40), VALUELESS] | None = None
    shard_iterator_type: Annotated[
        Literal[
            "AFTER_SEQUENCE_NUMBER", "LATEST", "AT_TIMESTAMP", "AT_SEQUENCE_NUMBER", "TRIM_HORIZON"
        ],
        VALUELESS,
    ]
    shard_id: _ShardId
    timestamp: Timestamp | None = None


class GetRecords(Shape, kw_only=True):
    shard_iterator: Annotated[str, Meta(min_length=1, max_length=2048), VALUELESS]
    limit: Annotated[int, Meta(ge=1), VALUELESS] | None = None


def list_streams(db: Engine, request: ListStreams, now_us: int) -> Response:
    """Observed: a table's newest stream comes first, an unknown table has none, and a full page
    names its last stream even if no more follow."""
    after_table, before_label = _start_of_listing(request)
    found = [
        stream
        for stream in db.catalog.streams.by_arn.values()
        if request.table_name in (None, stream.table_name)
        and (stream.table_name, before_label) > (after_table, stream.label)
        and not streams.is_gone(stream, now_us)
    ]
    found.sort(key=attrgetter("label"), reverse=True)
    found.sort(key=attrgetter("table_name"))
    limit = request.limit or _MAX_LISTED
    listed = [_identity(stream) for stream in found[:limit]]
    more = {"LastEvaluatedStreamArn": listed[-1]["StreamArn"]} if len(listed) == limit else {}
    return {"Streams": listed, **more}


def _start_of_listing(request: ListStreams) -> tuple[str, str]:
    """The table name and label in ExclusiveStartStreamArn, whose stream need not exist."""
    arn = request.exclusive_start_stream_arn
    if arn is None:
        return "", ""
    parts = _STREAM_ARN.fullmatch(arn)
    if parts is None:
        raise invalid_stream_arn()
    if request.table_name not in (None, parts[1]):
        raise invalid_parameter(f"ExclusiveStartStreamArn provided is invalid: {arn}")
    return parts[1], parts[2]


def describe_stream(db: Engine, request: DescribeStream, now_us: int) -> Response:
    stream = find_stream(db, request.stream_arn, now_us)
    numbers = {"StartingSequenceNumber": str(int.from_bytes(stream.opened))}
    if stream.closed is not None:
        # Observed: a shard ends at its last record, or with none where it starts.
        last = db.store.run(lambda txn: list(txn.scan(stream.space, reverse=True, limit=1)))
        numbers["EndingSequenceNumber"] = str(int.from_bytes(last[0][0] if last else stream.opened))
    shard_id = _shard_id(stream)
    # The only filter asks for a shard's children, and ours has none.
    listed = request.shard_filter is None and shard_id > (request.exclusive_start_shard_id or "")
    description = {
        **_identity(stream),
        "StreamStatus": "ENABLED" if stream.closed is None else "DISABLED",
        "StreamViewType": stream.view_type,
        "CreationRequestDateTime": timestamp(stamp_time_us(stream.opened)),
        "KeySchema": key_schema(stream.key),
        "Shards": [{"ShardId": shard_id, "SequenceNumberRange": numbers}] if listed else [],
    }
    return {"StreamDescription": description}


def get_shard_iterator(db: Engine, request: GetShardIterator, now_us: int) -> Response:
    kind = request.shard_iterator_type
    _check_position(request, now_us)
    stream = find_stream(db, request.stream_arn, now_us, _NO_STREAM)
    if request.shard_id != _shard_id(stream):
        raise ResourceNotFoundException("Requested resource not found: Shard does not exist")
    if request.sequence_number is not None and not kind.endswith("SEQUENCE_NUMBER"):
        raise _not_for_this_type("SequenceNumber")

    horizon = int.from_bytes(_horizon(now_us))
    latest = now_us << 64 | db.timeline.sequence + 1
    if request.sequence_number is not None:
        position = _sequence_number(stream, request.sequence_number, latest)
        # Our shard never rolls over, so its starting number stands for the oldest that is left.
        if position < horizon and position != int.from_bytes(stream.opened):
            raise _trimmed()
        position = max(horizon, position + (kind == "AFTER_SEQUENCE_NUMBER"))
    elif request.timestamp is not None:
        position = max(horizon, to_us(request.timestamp) << 64)
    else:
        position = latest if kind == "LATEST" else horizon
    return {"ShardIterator": _iterator(stream, position, now_us)}


def _check_position(request: GetShardIterator, now_us: int) -> None:
    """Observed: what is refused, and in which order, before the shard is looked up."""
    kind, sequence_number = request.shard_iterator_type, request.sequence_number
    if kind.endswith("SEQUENCE_NUMBER") and sequence_number is None:
        raise invalid_parameter("SequenceNumber cannot be null")
    if kind != "AT_TIMESTAMP":
        if request.timestamp is not None:
            raise _not_for_this_type("Timestamp")
    elif not request.timestamp:
        raise invalid_parameter(
            "Valid timestamp must be provided when the iterator type is AT_TIMESTAMP"
        )
    elif sequence_number is not None:
        raise _not_for_this_type("SequenceNumber")
    elif is_future(to_us(request.timestamp), now_us):
        raise invalid_parameter("Timestamp parameter cannot be greater than the current timestamp")


def _not_for_this_type(member: str) -> ValidationException:
    return invalid_parameter(f"{member} should not be passed for this iterator type")


def _sequence_number(stream: StreamRecord, text: str, latest: int) -> int:
    last = latest if stream.closed is None else int.from_bytes(stream.closed)
    if not (
        text.isascii() and text.isdigit() and int.from_bytes(stream.opened) <= int(text) <= last
    ):
        raise ValidationException("Invalid SequenceNumber for the shard")
    return int(text)


def get_records(db: Engine, request: GetRecords, now_us: int) -> Response:
    limit = request.limit or _MAX_RECORDS
    if limit > _MAX_RECORDS:
        raise invalid_parameter(f"Limit should be less than or equal to {_MAX_RECORDS}")
    parts = _ITERATOR.fullmatch(request.shard_iterator)
    if parts is None:
        raise ValidationException("Invalid ShardIterator")
    stream, position = find_stream(db, parts[1], now_us, _NO_STREAM), int(parts[2])
    if now_us - int(parts[3]) > streams.ITERATOR_LIFE_US:
        raise ExpiredIteratorException(
            "Iterator expired. The iterator was created further in the past than the tolerated "
            f"delay of {streams.ITERATOR_LIFE_US // 1000} milliseconds."
        )
    start = position.to_bytes(STAMP_BYTES)
    rows, _ = db.store.run(lambda txn: fill_page(txn.scan(stream.space, start, limit=limit)))
    if rows and rows[0][0] < _horizon(now_us):
        raise _trimmed()
    response: Response = {"Records": [stream_record(stream, row) for row in rows]}
    position = int.from_bytes(rows[-1][0]) + 1 if rows else position
    after = position.to_bytes(STAMP_BYTES)
    if stream.closed is None or db.store.run(
        lambda txn: any(txn.scan(stream.space, after, limit=1))
    ):
        response["NextShardIterator"] = _iterator(stream, position, now_us)
    return response


def stream_record(stream: StreamRecord, row: Row) -> Response:
    stamp, body, size_bytes = row
    event = json.decode(body, type=streams.StreamEvent)
    record: Response = {
        "eventID": xxh3_128_hexdigest(stamp),
        "eventName": event.name,
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": REGION,
        "dynamodb": {
            "ApproximateCreationDateTime": stamp_time_us(stamp) // SECOND_US,
            "Keys": event.keys,
            **streams.images(event),
            "SequenceNumber": str(int.from_bytes(stamp)),
            "SizeBytes": size_bytes,
            "StreamViewType": stream.view_type,
        },
    }
    if event.by_ttl:
        record["userIdentity"] = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
    return record


def _identity(stream: StreamRecord) -> Response:
    arn = stream_arn(stream.table_name, stream.label)
    return {"StreamArn": arn, "StreamLabel": stream.label, "TableName": stream.table_name}


def _shard_id(stream: StreamRecord) -> str:
    return f"shardId-{stamp_time_us(stream.opened) // 1000:020}-{stream.space:08x}"


def _iterator(stream: StreamRecord, position: int, now_us: int) -> str:
    return f"{stream_arn(stream.table_name, stream.label)}|{position}|{now_us}"


def _horizon(now_us: int) -> bytes:
    return first_stamp(now_us - streams.RETENTION_US)


def _trimmed() -> TrimmedDataAccessException:
    return TrimmedDataAccessException(
        "The operation attempted to read past the oldest stream record in a shard."
    )
