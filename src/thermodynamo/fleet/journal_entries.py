"""What routers write in the journal. These records are part of the stored format.

A table is named by its space, which is never used again, and a partition by a key within it, which
stays true when it splits.
"""

from msgspec import Struct, msgpack

from thermodynamo.capacity.reasons import Cause
from thermodynamo.engine.metrics.names import Key
from thermodynamo.engine.requests.record import ReadKey

Stored = tuple[bytes, int]  # An item's body and size.
Limit = tuple[str | None, bytes, Cause]  # An index or the table, a key in it, and what was met.


class _Note(Struct, array_like=True, tag=True):
    time_us: int


class _OnTable(_Note):
    space: int


class Written(_OnTable):
    collection: bytes
    row: bytes
    units: int
    old: Stored | None
    new: Stored | None
    local_spaces: list[int]


class Unwritten(_OnTable):
    collection: bytes
    row: bytes
    units: int
    entries: list[tuple[str, bytes, bytes, int]]  # Index, collection, row and units.
    limits: list[Limit]


class ReadAsked(_OnTable):
    index: str | None
    start: bytes
    key: ReadKey
    units: float
    limits: list[Limit]


class ReadCharged(_OnTable):
    index: str | None
    start: bytes
    units: float
    consistent: bool


class Sample(_Note):
    key: Key
    value: float


Note = Written | Unwritten | ReadAsked | ReadCharged | Sample

encode = msgpack.Encoder().encode
decode = msgpack.Decoder(list[Note]).decode
