"""How requests are spread over row keys, where that was observed on a live table."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable

from thermodynamo.forecast.flows.spread import Span, Spread
from thermodynamo.forecast.workload.key_values import NAMELESS, text_at
from thermodynamo.forecast.workload.scenario import ObservedKeys, ObservedRange
from thermodynamo.items.key_bytes import HASH_BYTES

_EXTRA_BYTES = 6  # Keys are made this much longer than a range's ends, to lie between them.


class ObservedSpread(Spread):
    def __init__(self, observed: ObservedKeys) -> None:
        self._ranges = sorted(observed.ranges, key=lambda each: each.low)
        self._lows = [each.low for each in self._ranges]
        self._reach: list[bytes] = []  # The highest key of the ranges up to each.
        shares: Counter[bytes] = Counter()
        for each in self._ranges:
            self._reach.append(max([each.high + b"\xff", *self._reach[-1:]]))
            if each.collection:
                shares.update({each.collection: each.share})
        super().__init__(shares.items())

    def share(self, start: bytes, stop: bytes | None, span: Span) -> float:
        return sum(each.share * (high - low) for each, low, high in self._overlaps(start, stop))

    def keys(
        self, start: bytes, stop: bytes | None, fractions: Iterable[float], edges: Span, span: Span
    ) -> list[tuple[bytes, bytes, bytes]]:
        parts, total, found = self._overlaps(start, stop), self.share(start, stop, edges), []
        for fraction in fractions if parts else ():
            place = fraction * total
            for each, low, high in parts:
                if (within := low + place / each.share) < high:
                    break
                place -= each.share * (high - low)
            key = _key_at(each, min(within, high), span)
            if each.collection:
                found.append((each.collection, key[len(each.collection) :], b""))
            else:
                found.append((key[:HASH_BYTES] + NAMELESS, b"", b""))
        return found

    def _overlaps(
        self, start: bytes, stop: bytes | None
    ) -> list[tuple[ObservedRange, float, float]]:
        """The ranges with keys from `start` up to `stop`, each with the part of it that has."""
        last = None if stop is None else bisect_right(self._lows, stop)
        parts = (
            (each, _below(each, start), 1.0 if stop is None else _below(each, stop))
            for each in self._ranges[bisect_left(self._reach, start) : last]
        )
        return [(each, low, high) for each, low, high in parts if high > low and each.share]


def _numbers(keys: ObservedRange, *more: bytes) -> tuple[int, list[int]]:
    size = max(len(keys.low), len(keys.high)) + _EXTRA_BYTES
    return size, [int.from_bytes(k[:size].ljust(size, b"\0")) for k in (keys.low, keys.high, *more)]


def _below(keys: ObservedRange, key: bytes) -> float:
    """The share of a range's requests from now on that come before a key."""
    if keys.rising:
        return float(key > keys.low + b"\xff")
    if not keys.low < key < keys.high:
        return float(key > keys.low)
    _, (low, high, place) = _numbers(keys, key)
    return (place - low) / (high - low or 1)


def _key_at(keys: ObservedRange, fraction: float, span: Span) -> bytes:
    if keys.rising:
        return keys.low + text_at(span[0] + int(fraction * (span[1] - span[0]))).encode()
    if keys.low == keys.high:
        return keys.low
    size, (low, high) = _numbers(keys)
    return (low + ((high - low) * int(fraction * 2**52) >> 52)).to_bytes(size)
