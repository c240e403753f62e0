"""A store whose transactions run one at a time, and share one snapshot until they are committed.

It takes no locks to read. If another has changed a row since the snapshot, writing it raises
ConflictError, which undoes everything, as any StoreError does.
"""

from collections.abc import Callable, Sequence

from thermodynamo.errors import StoreError
from thermodynamo.store.postgres.link import Link, Record
from thermodynamo.store.postgres.rows import RowStatements, Writes, statements_for
from thermodynamo.store.protocol import Row, T, Transaction

_MOST_HELD = 200


class SerialStore(RowStatements):
    durable = True

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.uncommitted = False
        self.written_spaces: set[int] = set()  # Since the last commit, by `put` or `delete`.
        self._link = link
        self._begun = False
        self._has_savepoint = False
        self._earlier: Writes = {}  # Held back from transactions that have succeeded.

    def begin(self, *, alone: bool = False) -> None:
        """Takes a snapshot. With `alone` it locks out other writers, so it cannot conflict."""
        if not self._begun:
            self._begun = True
            lock = "; LOCK rows IN EXCLUSIVE MODE" if alone else ""
            self._link.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ{lock}")

    def run(self, body: Callable[[Transaction], T]) -> T:
        try:
            try:
                result = body(self)
            except StoreError:
                raise
            except BaseException:
                self.held = {}
                self._finish("ROLLBACK TO body; RELEASE body")
                raise
            self.uncommitted |= bool(self.held) or self._has_savepoint
            self._earlier |= self.held
            self.held = {}
            self._finish("RELEASE body")
            if len(self._earlier) > _MOST_HELD:
                self._send_earlier()
        except StoreError:
            self.abandon()
            raise
        return result

    def _finish(self, statements: str) -> None:
        if self._has_savepoint:
            self._has_savepoint = False
            self._link.execute(statements)

    def commit(self) -> None:
        try:
            self._send_earlier()
            if self._begun:
                self._link.execute("COMMIT")
        except StoreError:
            self.abandon()
            raise
        self._begun = self.uncommitted = False
        self.written_spaces.clear()

    def abandon(self) -> None:
        if self._begun:
            self._link.roll_back()
        self._begun = self._has_savepoint = self.uncommitted = False
        self.held, self._earlier = {}, {}

    def close(self) -> None:
        self._link.close()

    def read(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        self.begin()
        return self._link.execute(statement, parameters)

    def write(self, statement: str, parameters: Sequence[object]) -> list[Record]:
        self.begin()
        if not self._has_savepoint:
            self._has_savepoint = True
            self._link.execute("SAVEPOINT body")
        return self._link.execute(statement, parameters)

    def flush(self) -> None:
        self._send_earlier()
        super().flush()

    def _send_earlier(self) -> None:
        for statement, parameters in statements_for(self._earlier):
            self.begin()
            self._link.execute(statement, parameters)
        self._earlier = {}

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        if (space, key) in self._earlier and (space, key) not in self.held:
            return self._earlier[space, key]
        return super().get(space, key)

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        self.written_spaces.add(space)
        super().put(space, key, body, size)

    def delete(self, space: int, key: bytes) -> None:
        self.written_spaces.add(space)
        super().delete(space, key)
