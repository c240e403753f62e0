"""Contributor Insights' history: each rule's top keys by the minute, within a limit of size."""

from collections import deque
from collections.abc import Iterator
from heapq import nlargest
from operator import itemgetter

from thermodynamo.quantities.durations import MINUTE_US

KeyValues = tuple[str, ...]  # A partition key, and perhaps a sort key.
KeyCounts = dict[KeyValues, float]

MOST_CONTRIBUTORS = 25  # Documented.
MAX_BYTES = 32 * 1024**2
_MOST_COUNTED = 1000  # Keys in a minute that is under way. Past that, the busiest quarter stays.
_ENTRY_BYTES = 200  # What Python adds to a key that it keeps.


class TopKeys:
    """Counts are exact up to 1,000 keys a minute. Past that, a rare key's may be too low."""

    def __init__(self) -> None:
        self.size_bytes = 0  # Of the minutes that have ended.
        self._open: dict[str, tuple[int, KeyCounts]] = {}  # Each rule's latest minute.
        self._ended: deque[tuple[str, int, KeyCounts]] = deque()  # Oldest first.

    def add(self, rule: str, key: KeyValues, value: float, now_us: int) -> None:
        minute = now_us // MINUTE_US
        if rule not in self._open or self._open[rule][0] < minute:
            self._end_before(minute)
            self._open[rule] = minute, {}
        counts = self._open[rule][1]
        counts[key] = counts.get(key, 0) + value
        if len(counts) > _MOST_COUNTED:
            self._open[rule] = minute, top(counts, _MOST_COUNTED // 4)

    def read(self, rule: str, start: int, stop: int) -> Iterator[tuple[int, KeyCounts]]:
        """Each minute that had any, with its top keys."""
        latest = [(rule, *self._open[rule])] if rule in self._open else []
        for name, minute, counts in (*self._ended, *latest):
            if name == rule and start <= minute < stop:
                yield minute, top(counts, MOST_CONTRIBUTORS)

    def forget(self, rule: str) -> None:
        self._open.pop(rule, None)
        self._ended = deque(each for each in self._ended if each[0] != rule)
        self.size_bytes = sum(_size_bytes(counts) for _, _, counts in self._ended)

    def _end_before(self, minute: int) -> None:
        for rule in [rule for rule, (latest, _) in self._open.items() if latest < minute]:
            ended, counts = self._open.pop(rule)
            self._ended.append((rule, ended, kept := top(counts, MOST_CONTRIBUTORS)))
            self.size_bytes += _size_bytes(kept)
        while self.size_bytes > MAX_BYTES:
            self.size_bytes -= _size_bytes(self._ended.popleft()[2])


def top(counts: KeyCounts, how_many: int) -> KeyCounts:
    return dict(nlargest(how_many, counts.items(), key=itemgetter(1)))


def _size_bytes(counts: KeyCounts) -> int:
    return sum(_ENTRY_BYTES + sum(map(len, key)) for key in counts) + _ENTRY_BYTES
