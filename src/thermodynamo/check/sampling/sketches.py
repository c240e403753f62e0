"""Summaries of a stream, each of which takes the same memory however long the stream is."""

from heapq import heappush, heappushpop
from random import Random
from typing import Generic, TypeVar

from msgspec import Struct
from xxhash import xxh3_64_intdigest

HELD = 4096

_T = TypeVar("_T")


class Tally(Struct, gc=False):
    items: int = 0
    write_units: float = 0
    read_units: float = 0
    size_bytes: int = 0

    @property
    def mean_bytes(self) -> int:
        return round(self.size_bytes / (self.items or 1))

    def add(self, write_units: float, read_units: float, size_bytes: int) -> None:
        self.items += 1
        self.write_units += write_units
        self.read_units += read_units
        self.size_bytes += size_bytes


class _Held(Tally, Generic[_T], kw_only=True, gc=False):
    key: _T
    missed: float  # The most units that the key had before it was last taken in.


class Heaviest(Generic[_T]):
    """The keys that take the most write units, by lossy counting.

    A tally is never too high, and is too low by at most 2/`most` of all the units.
    """

    def __init__(self, most: int = HELD) -> None:
        self._most = most
        self._held: dict[int, _Held[_T]] = {}  # By the key's hash.
        self._floor = 0.0

    def add(self, key: _T, write_units: float, read_units: float, size_bytes: int) -> None:
        if tally := self._held.get(hashed := hash(key)):
            tally.add(write_units, read_units, size_bytes)
            return
        if len(self._held) >= self._most:
            self._drop_lighter_half()
        self._held[hashed] = _Held(
            1, write_units, read_units, size_bytes, key=key, missed=self._floor
        )

    def add_units(self, hashed: int, write_units: float) -> None:
        """Adds to the key with this `hash()`, if it is held."""
        if tally := self._held.get(hashed):
            tally.write_units += write_units

    def _drop_lighter_half(self) -> None:
        held = self._held
        weights = sorted([each.write_units + each.missed for each in held.values()])
        self._floor = floor = weights[self._most // 2]
        self._held = {h: each for h, each in held.items() if each.write_units + each.missed > floor}

    @property
    def has_dropped(self) -> bool:
        """Whether there were more keys than it holds."""
        return self._floor > 0

    def ranked(self) -> list[tuple[_T, Tally]]:
        return [(e.key, e) for e in sorted(self._held.values(), key=lambda e: -e.write_units)]


class Distinct:
    """Counts values by their least hashes: exactly up to HELD, and then to about 2%."""

    def __init__(self) -> None:
        self._negated: list[int] = []
        self._held: set[int] = set()

    def add(self, value: bytes) -> None:
        negated = -xxh3_64_intdigest(value)
        if len(self._negated) < HELD:
            if negated not in self._held:
                self._held.add(negated)
                heappush(self._negated, negated)
        elif negated > self._negated[0] and negated not in self._held:
            self._held.add(negated)
            self._held.remove(heappushpop(self._negated, negated))

    @property
    def count(self) -> int:
        if len(self._negated) < HELD:
            return len(self._negated)
        return round((HELD - 1) * 2**64 / -self._negated[0])


class Reservoir(Generic[_T]):
    """Some of the values, each as likely to be kept as any other. Every run keeps the same."""

    def __init__(self) -> None:
        self._kept: list[tuple[int, _T]] = []
        self._seen = 0
        self._random = Random(0).random

    def add(self, value: _T) -> None:
        self._seen += 1
        if self._seen <= HELD:
            self._kept.append((self._seen, value))
        elif (slot := int(self._random() * self._seen)) < HELD:
            self._kept[slot] = (self._seen, value)

    def in_order(self) -> list[_T]:
        return [value for _, value in sorted(self._kept, key=lambda each: each[0])]
