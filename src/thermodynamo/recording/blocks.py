"""The format of a recording: one line that names it, and then blocks.

A block is its length in four bytes, most significant first, and then MessagePack compressed by
zlib. Each stands alone and is appended in one write, so several processes can share a file.
"""

import zlib

from msgspec import Struct, msgpack

from thermodynamo.capacity.description import TableDescription
from thermodynamo.engine.requests.logged import LoggedRequest

SIGNATURE = b"Thermodynamo recording "
FIRST_LINE = SIGNATURE + b"1\n"  # The number is the format's.
LENGTH_BYTES = 4


class CallOrigin(Struct, frozen=True, array_like=True):
    """Where requests came from."""

    database: int  # It tells one database from another: a server has one, and pytest one a test.
    test: str | None = None  # pytest's id of the test, without its parameters.
    in_fixture: bool = False  # Whether set-up or tear-down made them, and not the test itself.


class RecordedTable(Struct, tag="table"):
    """A table as it is from now on. It comes before the first request that reaches its items."""

    database: int
    time_us: int
    description: TableDescription


class RecordedRequests(Struct, tag="requests"):
    """Requests of one origin, in the order in which they ended."""

    origin: CallOrigin
    requests: list[LoggedRequest]


class RecordingEnd(Struct, tag="end"):
    """The last block of a recording from which nothing is missing."""


RecordingBlock = RecordedTable | RecordedRequests | RecordingEnd


def encode_block(block: RecordingBlock) -> bytes:
    packed = zlib.compress(msgpack.encode(block), 1)
    return len(packed).to_bytes(LENGTH_BYTES) + packed
