"""Reads and writes rows. Writes are held back and sent together, to save round trips."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from hashlib import sha256

from thermodynamo.store.postgres.link import Record
from thermodynamo.store.protocol import Row

Writes = dict[tuple[int, bytes], Row | None]  # By space and key. None deletes.

_HEAD_BYTES = 2000  # An entry of a B-tree may have about 2,700.
_FIRST_BATCH, _LAST_BATCH = 32, 4096
_BATCH_BYTES = 1024 * 1024

AT_KEY = "space = %s::bigint AND head = %b AND digest = %b"
_PUT = """
    INSERT INTO rows SELECT * FROM unnest(
        %b::bigint[], %b::bytea[], %b::bytea[], %b::bytea[], %b::bigint[], %b::bytea[]
    )
    ON CONFLICT (space, head, digest) DO UPDATE SET size = excluded.size, body = excluded.body
"""
_DELETE = """
    DELETE FROM rows USING unnest(%b::bigint[], %b::bytea[], %b::bytea[]) AS gone (s, h, d)
    WHERE space = s AND head = h AND digest = d
"""


def columns(space: int, key: bytes) -> tuple[int, bytes, bytes, bytes]:
    """A key as its columns: space, head, and for a long key a digest and the tail."""
    tail = key[_HEAD_BYTES:]
    return space, key[:_HEAD_BYTES], sha256(tail).digest() if tail else b"", tail


def _range(space: int, start: bytes, stop: bytes | None) -> tuple[str, list[object]]:
    where = "FROM rows WHERE space = %s::bigint AND head >= %b AND (head, tail) >= (%b, %b)"
    values: list[object] = [space, start[:_HEAD_BYTES], start[:_HEAD_BYTES], start[_HEAD_BYTES:]]
    if stop is not None:
        where += " AND head <= %b AND (head, tail) < (%b, %b)"
        values += [stop[:_HEAD_BYTES], stop[:_HEAD_BYTES], stop[_HEAD_BYTES:]]
    return where, values


def statements_for(writes: Writes) -> Iterator[tuple[str, list[list[object]]]]:
    puts = [(*columns(*at), row[2], row[1]) for at, row in writes.items() if row]
    deletes = [columns(*at)[:3] for at, row in writes.items() if not row]
    for statement, records in ((_PUT, puts), (_DELETE, deletes)):
        if records:
            yield statement, [list(column) for column in zip(*records, strict=True)]


class RowStatements(ABC):
    """A `Transaction`'s reads and writes as SQL. A subclass begins and ends it."""

    def __init__(self) -> None:
        self.held: Writes = {}

    @abstractmethod
    def read(self, statement: str, parameters: Sequence[object]) -> list[Record]: ...

    @abstractmethod
    def write(self, statement: str, parameters: Sequence[object]) -> list[Record]: ...

    def flush(self) -> None:
        for statement, parameters in statements_for(self.held):
            self.write(statement, parameters)
        self.held = {}

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        if (space, key) in self.held:
            return self.held[space, key]
        found = self.read(f"SELECT body, size FROM rows WHERE {AT_KEY}", columns(space, key)[:3])
        return (key, found[0][0], found[0][1]) if found else None

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        self.held[space, key] = (key, body, size)

    def delete(self, space: int, key: bytes) -> None:
        self.held[space, key] = None

    def scan(
        self,
        space: int,
        start: bytes = b"",
        stop: bytes | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        self.flush()
        order = "head DESC, tail DESC" if reverse else "head, tail"
        batch = _FIRST_BATCH
        while limit is None or limit > 0:
            where, values = _range(space, start, stop)
            count = batch if limit is None else min(batch, limit)
            rows = self.read(
                f"SELECT head || tail, body, size {where} ORDER BY {order} LIMIT %s::bigint",
                [*values, count],
            )
            yield from rows
            if len(rows) < count:
                return
            limit = None if limit is None else limit - count
            start, stop = (start, rows[-1][0]) if reverse else (rows[-1][0] + b"\x00", stop)
            fitting = count * _BATCH_BYTES // (1 + sum(len(row[1]) for row in rows))
            batch = max(_FIRST_BATCH, min(8 * batch, fitting, _LAST_BATCH))

    def measure(self, space: int, start: bytes = b"", stop: bytes | None = None) -> tuple[int, int]:
        self.flush()
        where, values = _range(space, start, stop)
        ((count, size),) = self.read(f"SELECT count(*), sum(size)::bigint {where}", values)
        return count, size or 0

    def delete_range(self, space: int, start: bytes = b"", stop: bytes | None = None) -> None:
        self.flush()
        where, values = _range(space, start, stop)
        self.write(f"DELETE {where}", values)
