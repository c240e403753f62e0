"""Reads one page of a SELECT, which may span several key ranges, and makes its NextToken."""

from base64 import b64decode, b64encode

from msgspec import DecodeError, Raw, Struct, json, msgpack, structs
from xxhash import xxh3_128_digest

from thermodynamo.capacity.units import MAX_PAGE_BYTES, read_units
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.items.pages import RangeRead, read_page
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.key_bytes import after_prefix
from thermodynamo.items.keys import encode_key, key_in_index
from thermodynamo.items.values import Item

_INVALID_TOKEN = "Invalid NextToken"
_READINGS_PER_PAGE = 10  # Observed, whatever the Limit.


class Cursor(Struct, frozen=True, array_like=True):
    reading: int = 0
    after_row: bytes | None = None


class SelectPage(Struct):
    items: list[Item | Raw]
    cursor: Cursor | None = None
    last_key: Item | None = None


_TOKEN_DECODER: msgpack.Decoder[tuple[bytes, Cursor]] = msgpack.Decoder(tuple[bytes, Cursor])


def read_select_page(
    db: Engine, readings: list[RangeRead], cursor: Cursor | None, limit: int, now_us: int
) -> SelectPage:
    """Observed: each reading is paid for by itself, found or not, on the page that reaches it."""
    result, units = SelectPage([]), 0.0
    first = cursor.reading if cursor else 0
    for position in range(first, len(readings)):
        reading = structs.replace(readings[position], limit=limit)
        if cursor and cursor.after_row and position == cursor.reading:
            reading.range = reading.range.after(cursor.after_row, reading.reverse)
        page = read_page(db, reading, now_us)
        limit -= page.scanned
        result.items += page.items
        units += page.units

        is_last = position + 1 == len(readings)
        if page.last_key is not None:
            row = _row_of(reading, page.last_key)
            if not _is_finished(db, reading, row, is_last):
                return structs.replace(result, cursor=Cursor(position, row), last_key=page.last_key)
        is_full = units >= read_units(MAX_PAGE_BYTES, reading.consistent)
        is_full |= position + 1 - first == _READINGS_PER_PAGE
        if not is_last and (page.last_key or is_full):
            return structs.replace(result, cursor=Cursor(position + 1), last_key=page.last_key)
    return result


def _row_of(reading: RangeRead, key: Item) -> bytes:
    row = encode_key(reading.table.key, key).row
    if reading.index is None:
        return row
    entry = key_in_index(reading.index.definition, key, row)
    assert entry is not None
    return entry.row


def _is_finished(db: Engine, reading: RangeRead, row: bytes, is_last: bool) -> bool:
    """Observed: a page that ends on a closed bound ends its reading, with no empty page after."""
    keys, index = reading.range, reading.index
    if keys.stop is None:
        return False
    if index is None:
        return row <= keys.start if reading.reverse else after_prefix(row) >= keys.stop
    # Entries can share a key, so only a look tells. Observed: the next page does not pay for it.
    rest = keys.after(row, reading.reverse)
    return not is_last and not db.store.run(
        lambda txn: list(txn.scan(index.space, rest.start, rest.stop, limit=1))
    )


def request_digest(statement: str, parameters: object) -> bytes:
    """Observed: a token is good for the same text and parameters, with any other members."""
    return xxh3_128_digest(json.encode((statement, parameters), order="sorted"))


def write_token(digest: bytes, cursor: Cursor) -> str:
    return b64encode(msgpack.encode((digest, cursor))).decode()


def read_token(token: str, digest: bytes, readings: list[RangeRead]) -> Cursor:
    try:
        found, cursor = _TOKEN_DECODER.decode(b64decode(token, validate=True))
    except (ValueError, DecodeError, RecursionError):
        raise ValidationException(_INVALID_TOKEN) from None
    if found != digest:
        raise ValidationException("NextToken does not match request")
    # The table may have been made again since, with another key.
    keys = readings[cursor.reading].range if 0 <= cursor.reading < len(readings) else None
    if keys is None or (cursor.after_row and not keys.holds(cursor.after_row)):
        raise ValidationException(_INVALID_TOKEN)
    return cursor
