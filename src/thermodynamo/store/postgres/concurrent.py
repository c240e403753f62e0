"""A store for many threads and routers at once. Each transaction is committed as it ends.

A transaction is first tried as one lone read, the cheapest kind. If it turns out to need a snapshot
or locks, it is run again with them.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum

from thermodynamo.store.postgres.link import ConflictError, Link, Record
from thermodynamo.store.postgres.rows import RowStatements, columns
from thermodynamo.store.protocol import Row, T, Transaction

_ATTEMPTS = 10
# Where there is no row, this makes one with no body, so that its absence can be locked too.
_LOCK = """
    INSERT INTO rows VALUES (%s::bigint, %b, %b, %b, 0, NULL)
    ON CONFLICT (space, head, digest) DO UPDATE SET size = rows.size RETURNING body, size
"""


class _Kind(IntEnum):
    LONE_READ = 0
    SNAPSHOT = 1
    LOCKING = 2


_BEGIN = {_Kind.SNAPSHOT: "BEGIN ISOLATION LEVEL REPEATABLE READ", _Kind.LOCKING: "BEGIN"}


class _NeedsMoreError(Exception):
    def __init__(self, kind: _Kind) -> None:
        self.kind = kind


class ConcurrentTransaction(RowStatements):
    def __init__(self, link: Link, kind: _Kind) -> None:
        super().__init__()
        self._link = link
        self._kind = kind
        self._has_read = self._begun = self._changed = False

    def read(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        if self._has_read and self._kind is _Kind.LONE_READ:
            raise _NeedsMoreError(_Kind.SNAPSHOT)
        return self._execute(statement, parameters)

    def write(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        self._changed = True
        return self._locking(statement, parameters)

    def _locking(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        if self._has_read and self._kind is not _Kind.LOCKING:
            raise _NeedsMoreError(_Kind.LOCKING)
        self._kind = _Kind.LOCKING
        return self._execute(statement, parameters)

    def _execute(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        if not self._begun and self._kind in _BEGIN:
            self._begun = True
            self._link.execute(_BEGIN[self._kind])
        self._has_read = True
        return self._link.execute(statement, parameters)

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        if not lock or (space, key) in self.held:
            return super().get(space, key)
        ((body, size),) = self._locking(_LOCK, columns(space, key))
        if body is None:
            self.held[space, key] = None
            return None
        return key, body, size

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        self._changed = True
        super().put(space, key, body, size)

    def delete(self, space: int, key: bytes) -> None:
        self._changed = True
        super().delete(space, key)

    def commit(self) -> None:
        if self._changed:
            self.flush()
            self._link.execute("COMMIT")
            self._begun = False

    def close(self) -> None:
        if self._begun:
            self._link.roll_back()


class ConcurrentStore:
    durable = True
    uncommitted = False

    def __init__(self, own_link: Callable[[], Link]) -> None:
        """`own_link` returns the calling thread's connection."""
        self._own_link = own_link

    def run(self, body: Callable[[Transaction], T]) -> T:
        kind, conflicts = _Kind.LONE_READ, 0
        while True:
            txn = ConcurrentTransaction(self._own_link(), kind)
            try:
                result = body(txn)
                txn.commit()
            except _NeedsMoreError as needed:
                kind = needed.kind
            except ConflictError:
                if (conflicts := conflicts + 1) == _ATTEMPTS:
                    raise
            else:
                return result
            finally:
                txn.close()

    def commit(self) -> None:
        pass

    def close(self) -> None:
        self._own_link().close()
