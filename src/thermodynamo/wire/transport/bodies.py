"""Compresses replies, decompresses requests, and bounds the memory that decoding one takes."""

import re
import zlib
from functools import lru_cache

from msgspec import structs

from thermodynamo.items.errors import RequestEntityTooLargeException, SerializationException
from thermodynamo.wire.messages import MAX_BODY_BYTES, Reply, Request, too_large

MAX_VALUES = 2_000_000
_VALUE_BYTES = 200  # What the largest of them, an object with one member, takes once decoded.
_NOT_MARKS = bytes(byte for byte in range(256) if byte not in b'"[{,')
_STEP_BYTES = 64 * 1024
# Observed: DynamoDB leaves small replies uncompressed. The size is assumed.
MIN_COMPRESSED_BYTES = 1024
_WINDOW_BITS = {b"gzip": zlib.MAX_WBITS | 16, b"deflate": zlib.MAX_WBITS}  # The first is preferred.
_ZERO_WEIGHT = re.compile(rb"q=0(\.0*)?")


def unpack(request: Request) -> int:
    """Decompresses a request's body in place. Returns about how many bytes decoding it takes."""
    if request.headers.pop(b"content-encoding", b"").lower() == b"gzip":
        request.body = _gunzip(request.body)
    return len(request.body) + _VALUE_BYTES * count_values(request.body)


def count_values(body: bytes) -> int:
    """Counts a body's JSON values without parsing it, and raises if there are too many."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = body.translate(None, _NOT_MARKS)
    values = in_string = 0
    for start in range(0, len(marks), _STEP_BYTES):
        pieces = marks[start : start + _STEP_BYTES].replace(b'""', b"").split(b'"')
        values += sum(map(len, pieces[in_string::2]))
        in_string = (in_string + len(pieces) - 1) % 2
        if values > MAX_VALUES:
            raise RequestEntityTooLargeException(
                f"The request holds more than the limit of {MAX_VALUES} JSON values"
            )
    return values


def _gunzip(body: bytes) -> bytes:
    unpacker = zlib.decompressobj(wbits=_WINDOW_BITS[b"gzip"])
    try:
        unpacked = unpacker.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise SerializationException(f"The request is not valid gzip: {error}") from None
    if len(unpacked) > MAX_BODY_BYTES:
        raise too_large()
    if not unpacker.eof or unpacker.unused_data:
        raise SerializationException("The request is not one whole gzip stream")
    return unpacked


def compress(reply: Reply, accept_encoding: bytes) -> Reply:
    """Compresses a reply, if the request's Accept-Encoding names a coding that we have."""
    coding = _choose_coding(accept_encoding)
    if coding is None:
        return reply
    return structs.replace(
        reply,
        body=zlib.compress(reply.body, zlib.Z_BEST_SPEED, _WINDOW_BITS[coding]),
        headers=b"%bContent-Encoding: %b\r\nVary: Accept-Encoding\r\n" % (reply.headers, coding),
    )


@lru_cache(maxsize=16)
def _choose_coding(accept_encoding: bytes) -> bytes | None:
    offers = (each.partition(b";") for each in accept_encoding.lower().split(b","))
    accepted = {name.strip() for name, _, q in offers if not _ZERO_WEIGHT.fullmatch(q.strip())}
    return next((coding for coding in _WINDOW_BITS if coding in accepted), None)
