"""Journal entries, by which routers report requests to the leader. They are stored.

A table is named by its space, which is never used again, and a partition by a key within it, which
stays true when it splits.
"""

from msgspec import Struct, msgpack

from thermodynamo.capacity.reasons import Cause
from thermodynamo.engine.metrics.names import MetricKey
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.engine.requests.record import ReadKey

Stored = tuple[bytes, int]  # An item's body and size.
LimitMet = tuple[str | None, bytes, Cause]  # An index or the table, a key in it, and what was met.


class _Entry(Struct, array_like=True, tag=True):
    time_us: int


class _OnTable(_Entry):
    space: int


class Written(_OnTable):
    """A write that changed an item."""

    collection: bytes
    row: bytes
    units: int
    old: Stored | None
    new: Stored | None
    local_spaces: list[int]


class Unwritten(_OnTable):
    """A write that changed nothing: it was throttled by `limits`, or else is charged for."""

    collection: bytes
    row: bytes
    units: int
    entries: list[tuple[str, bytes, bytes, int]]  # Index, collection, row and units.
    limits: list[LimitMet]


class ReadAsked(_OnTable):
    """A read's demand on a partition, and the `limits` that throttled it, if any did."""

    index: str | None
    start: bytes
    key: ReadKey
    units: float
    limits: list[LimitMet]


class ReadCharged(_OnTable):
    index: str | None
    start: bytes
    units: float
    consistent: bool


class MetricSample(_Entry, tag="Sample"):
    key: MetricKey
    value: float


class KeySample(_Entry):
    """A count of a key, for one of Contributor Insights' rules."""

    rule: str
    key: tuple[str, ...]
    value: float


class Answered(_Entry):
    """A request that a router answered, for the leader's log of requests."""

    router: int  # Drawn at random when it starts.
    number: int  # It counts its requests from 1.
    logged: LoggedRequest
    size_bytes: int


JournalEntry = Written | Unwritten | ReadAsked | ReadCharged | MetricSample | KeySample | Answered

encode = msgpack.Encoder().encode
decode = msgpack.Decoder(list[JournalEntry]).decode
