"""The store in memory, whose data is lost when the process ends."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from sortedcontainers import SortedList

from thermodynamo.store.protocol import Row, T, Transaction


class _Space:
    __slots__ = ("keys", "rows")

    def __init__(self) -> None:
        self.rows: dict[bytes, Row] = {}
        self.keys: SortedList[bytes] = SortedList()

    def replace(self, key: bytes, row: Row | None) -> Row | None:
        """Stores a row, or removes it if None, and returns what was there."""
        old = self.rows.get(key)
        if row is not None:
            self.rows[key] = row
            if old is None:
                self.keys.add(key)
        elif old is not None:
            del self.rows[key]
            self.keys.remove(key)
        return old


class MemoryStore:
    """Both the store and its one running transaction. It keeps old rows to undo a failure."""

    durable = False
    uncommitted = False

    def __init__(self) -> None:
        self._spaces: defaultdict[int, _Space] = defaultdict(_Space)
        self._undo: list[tuple[int, bytes, Row | None]] = []

    def run(self, body: Callable[[Transaction], T]) -> T:
        try:
            return body(self)
        except BaseException:
            for space, key, row in reversed(self._undo):
                self._spaces[space].replace(key, row)
            raise
        finally:
            self._undo.clear()

    def commit(self) -> None:
        """Does nothing, as nothing here is durable."""

    def close(self) -> None:
        self._spaces.clear()

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        return self._spaces[space].rows.get(key)

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        self._undo.append((space, key, self._spaces[space].replace(key, (key, body, size))))

    def delete(self, space: int, key: bytes) -> None:
        self._undo.append((space, key, self._spaces[space].replace(key, None)))

    def scan(
        self,
        space: int,
        start: bytes = b"",
        stop: bytes | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        held = self._spaces[space]
        keys = held.keys.irange(start, stop, (True, False), reverse)
        return map(held.rows.__getitem__, islice(keys, limit))

    def measure(self, space: int, start: bytes = b"", stop: bytes | None = None) -> tuple[int, int]:
        sizes = [size for _, _, size in self.scan(space, start, stop)]
        return len(sizes), sum(sizes)

    def delete_range(self, space: int, start: bytes = b"", stop: bytes | None = None) -> None:
        if not start and stop is None:
            dropped = self._spaces.pop(space, _Space())
            self._undo.extend((space, key, row) for key, row in dropped.rows.items())
            return
        for key, _, _ in list(self.scan(space, start, stop)):
            self.delete(space, key)
