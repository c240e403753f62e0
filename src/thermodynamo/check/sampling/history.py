"""What each item was before a write, which the write's cost depends on, in fixed memory.

The latest items are all kept, so one that is written often is always known. Of the others, those
whose keys hash lowest are kept, each for its whole history. Up to `KEPT_KEYS` that is all of them.
Past it they are a fair sample, and a write to an unknown item is taken to find what the last write
of its size to a sampled item found.
"""

from itertools import chain
from struct import Struct
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from thermodynamo.capacity.units import write_units

KEPT_KEYS = 32_768
_RECENT_KEYS = 8_192  # In each of two generations.
_KEPT_SHARE = 7 / 8  # Of a sample that has outgrown `KEPT_KEYS`.


class Entry(NamedTuple):
    """An item, or its entry in an index. Its size is 0 if there is none."""

    size_bytes: int = 0
    keys_bytes: int = 0  # Its size if the index projected only keys.
    # Hashes of: its attributes, its key, its partition key, and that with any date masked.
    content: int = 0
    key: int = 0
    collection: int = 0
    moment: int = 0


NO_ENTRY = Entry()
_FORMAT = "IIQqqq"
_PACKED = Struct(f"={_FORMAT}")


class Replaced(NamedTuple):
    """The entry that a write replaces, and how the new one differs."""

    old: Entry
    same_key: bool
    changed: bool


_NOTHING = Replaced(NO_ENTRY, same_key=False, changed=True)


class History:
    def __init__(self, places: int) -> None:
        """`places` counts the table and its indexes."""
        self._pack = Struct(f"={_FORMAT * places}").pack
        # Each holds an item's packed entries, by the hash of its key.
        self._latest: dict[int, bytes] = {}
        self._earlier: dict[int, bytes] = {}
        self._sampled: dict[int, bytes] = {}
        self._below = 2**64  # The hashes that are sampled.
        self._examples: list[dict[int, Replaced]] = [{} for _ in range(places)]
        self._new_item = [_NOTHING] * places

    @property
    def is_exact(self) -> bool:
        return self._below == 2**64

    def replace(self, row: bytes, entries: list[Entry]) -> list[Replaced]:
        """Notes a write of the item with this row key, and says what each entry replaces."""
        hashed = xxh3_64_intdigest(row)
        packed = self._latest.get(hashed) or self._earlier.pop(hashed, None)
        if packed:
            replaced = _compare(packed, entries)
        elif hashed < self._below:
            packed = self._sampled.pop(hashed, None)
            replaced = _compare(packed, entries) if packed else self._new_item
            for examples, new, each in zip(self._examples, entries, replaced, strict=True):
                examples[_units(new)] = each
        else:
            pairs = zip(self._examples, entries, strict=True)
            replaced = [examples.get(_units(new), _NOTHING) for examples, new in pairs]
        self._latest[hashed] = self._pack(*chain(*entries))
        if len(self._latest) == _RECENT_KEYS:
            self._age()
        return replaced

    def _age(self) -> None:
        self._sampled.update(each for each in self._earlier.items() if each[0] < self._below)
        self._earlier, self._latest = self._latest, {}
        while len(self._sampled) > KEPT_KEYS:
            self._below = int(self._below * _KEPT_SHARE)
            for hashed in [each for each in self._sampled if each >= self._below]:
                del self._sampled[hashed]


def _units(entry: Entry) -> int:
    return entry.size_bytes and write_units(entry.size_bytes)


def _compare(packed: bytes, entries: list[Entry]) -> list[Replaced]:
    pairs = zip(map(Entry._make, _PACKED.iter_unpack(packed)), entries, strict=True)
    return [Replaced(old, old.key == new.key, old.content != new.content) for old, new in pairs]
