"""A table or an index as it was a moment ago, for reads under `reads.stale_for` or `--harsh`."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from heapq import merge
from itertools import islice

from thermodynamo.store import Row, Transaction


class StaleRows:
    """The rows that recent writes replaced. It is held only in memory, and only for that long."""

    def __init__(self, space: int, stale_us: int) -> None:
        self._space = space
        self._stale_us = stale_us
        self._writes: deque[tuple[int, bytes]] = deque()
        self._replaced: dict[bytes, deque[Row | None]] = {}
        self._keys: list[bytes] = []  # Of `_replaced`, in order.

    def note(self, key: bytes, old: Row | None, now_us: int, extra_us: int = 0) -> None:
        """Keeps the row that a write replaced: for `extra_us` longer, and behind earlier writes."""
        self._catch_up(now_us)
        self._writes.append((now_us + extra_us, key))
        if key not in self._replaced:
            self._replaced[key] = deque()
            insort(self._keys, key)
        self._replaced[key].append(old)

    def hides_writes(self, start: bytes, stop: bytes | None, now_us: int) -> bool:
        self._catch_up(now_us)
        first = bisect_left(self._keys, start)
        return first < len(self._keys) and (stop is None or self._keys[first] < stop)

    def get(self, txn: Transaction, key: bytes, now_us: int) -> Row | None:
        self._catch_up(now_us)
        return self._replaced[key][0] if key in self._replaced else txn.get(self._space, key)

    def scan(
        self,
        txn: Transaction,
        start: bytes,
        stop: bytes | None,
        reverse: bool,
        limit: int | None,
        now_us: int,
    ) -> Iterator[Row]:
        self._catch_up(now_us)
        keys, replaced = self._keys, self._replaced
        inside = keys[bisect_left(keys, start) : None if stop is None else bisect_left(keys, stop)]
        earlier = (
            row for key in (inside[::-1] if reverse else inside) if (row := replaced[key][0])
        )
        settled = (r for r in txn.scan(self._space, start, stop, reverse) if r[0] not in replaced)
        return islice(merge(earlier, settled, reverse=reverse), limit)

    def _catch_up(self, now_us: int) -> None:
        while self._writes and self._writes[0][0] + self._stale_us <= now_us:
            _, key = self._writes.popleft()
            self._replaced[key].popleft()
            if not self._replaced[key]:
                del self._replaced[key], self._keys[bisect_left(self._keys, key)]
