"""The store in memory, whose data is lost when the process ends.

Each space is a list of pages, which are copied on write. So an image of the store, and any number
of stores that start from it, share every page until one of them changes it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from operator import getitem

from thermodynamo.store.protocol import Row, T, Transaction

_PAGE_ROWS = 1024  # A page with more is cut in two.
_FEW_ROWS = 64  # So few are copied out at once, whether or not all are then read.
# Measured: what Python adds to a row's key and body, and how much of that is its place in a page.
_ROW_BYTES, _SLOT_BYTES = 180, 18


class _Page:
    """Neighboring rows, in order. Only the store that holds the token `owner` may change them."""

    __slots__ = ("keys", "owner", "rows")

    def __init__(self, owner: object, keys: list[bytes], rows: list[Row]) -> None:
        self.owner, self.keys, self.rows = owner, keys, rows


class _Space:
    """Pages in key order. `cuts[n]` is the least key that belongs after page `n`."""

    __slots__ = ("cuts", "owner", "pages", "size_bytes")

    def __init__(self) -> None:
        self.owner: object = None
        self.pages = [_Page(None, [], [])]
        self.cuts: list[bytes] = []
        self.size_bytes = 0

    def copy_for(self, owner: object) -> "_Space":
        copy = _Space()
        copy.owner, copy.size_bytes = owner, self.size_bytes
        copy.pages, copy.cuts = self.pages.copy(), self.cuts.copy()
        return copy

    def halve(self, number: int) -> None:
        page, half = self.pages[number], _PAGE_ROWS // 2
        self.pages.insert(number + 1, _Page(page.owner, page.keys[half:], page.rows[half:]))
        self.cuts.insert(number, page.keys[half])
        del page.keys[half:], page.rows[half:]

    def runs(self, start: bytes, stop: bytes | None, reverse: bool) -> Iterator[Iterator[Row]]:
        """A range's rows, a page at a time."""
        step = -1 if reverse else 1
        first = bisect_right(self.cuts, start)
        last = len(self.cuts) if stop is None else bisect_left(self.cuts, stop)
        for number in range(first, last + 1)[::step]:
            page = self.pages[number]
            keys = page.keys
            end = len(keys) if stop is None else bisect_left(keys, stop)
            yield map(getitem, repeat(page.rows), range(bisect_left(keys, start), end)[::step])

    def few_rows(self, start: bytes, stop: bytes) -> list[Row] | None:
        """A range's rows, if it is short and lies in one page, as most item collections do."""
        number = bisect_right(self.cuts, start)
        if number < len(self.cuts) and self.cuts[number] < stop:
            return None
        page = self.pages[number]
        first = bisect_left(page.keys, start)
        end = bisect_left(page.keys, stop, first, min(first + _FEW_ROWS, len(page.keys)))
        return page.rows[first:end] if end - first < _FEW_ROWS else None


class StoreImage:
    """A store's rows at one moment. It never changes."""

    def __init__(self, spaces: dict[int, _Space]) -> None:
        self.spaces = spaces
        self.size_bytes = sum(space.size_bytes for space in spaces.values())


class MemoryStore:
    """Both the store and its one running transaction. It keeps old rows to undo a failure."""

    durable = False
    uncommitted = False

    def __init__(self) -> None:
        self._undo: list[tuple[int, bytes, Row | _Space | None]] = []
        self.return_to(StoreImage({}))

    def image(self) -> StoreImage:
        """The rows as they are now. It copies none. Call it between transactions."""
        self.return_to(StoreImage({n: each for n, each in self._spaces.items() if each.size_bytes}))
        return self.base

    def return_to(self, image: StoreImage) -> None:
        """Replaces all rows with an image's. It copies none. Call it between transactions."""
        self.base = image
        self._spaces = defaultdict(_Space, image.spaces)
        self._token = object()
        self.written_bytes = 0  # Since then, with the rows that were replaced again.

    def size_bytes(self) -> int:
        """An estimate of the memory that its rows would take if it shared none."""
        return sum(space.size_bytes for space in self._spaces.values())

    def unshared_bytes(self) -> int:
        """An upper estimate of the memory that its rows take besides that of `base`."""
        return min(self.written_bytes, self.size_bytes())

    def run(self, body: Callable[[Transaction], T]) -> T:
        try:
            return body(self)
        except BaseException:
            for space, key, old in self._undo[::-1]:  # A copy, since undoing adds to the list.
                if isinstance(old, _Space):
                    self._spaces[space] = old
                elif old is None:
                    self.delete(space, key)
                else:
                    self.put(space, *old)
            raise
        finally:
            self._undo.clear()

    def commit(self) -> None:
        """Does nothing, as nothing here is durable."""

    def close(self) -> None:
        self.return_to(StoreImage({}))

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        held = self._spaces[space]
        page = held.pages[bisect_right(held.cuts, key)]
        place = bisect_right(page.keys, key) - 1
        return page.rows[place] if place >= 0 and page.keys[place] == key else None

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        held = self._spaces[space]
        number = bisect_right(held.cuts, key)
        if (page := held.pages[number]).owner is not self._token:
            held, page = self._own(space, number)
        keys = page.keys
        place = bisect_right(keys, key)
        size_bytes = _ROW_BYTES + len(key) + len(body)
        self.written_bytes += size_bytes
        if place and keys[place - 1] == key:
            old = page.rows[place - 1]
            page.rows[place - 1] = old[0], body, size
            self._undo.append((space, key, old))
            held.size_bytes += len(body) - len(old[1])
            return
        keys.insert(place, key)
        page.rows.insert(place, (key, body, size))
        self._undo.append((space, key, None))
        held.size_bytes += size_bytes
        if len(keys) > _PAGE_ROWS:
            held.halve(number)

    def delete(self, space: int, key: bytes) -> None:
        held = self._spaces[space]
        number = bisect_right(held.cuts, key)
        page = held.pages[number]
        place = bisect_right(page.keys, key) - 1
        if place < 0 or page.keys[place] != key:
            return
        if page.owner is not self._token:
            held, page = self._own(space, number)
        del page.keys[place]
        old = page.rows.pop(place)
        self._undo.append((space, key, old))
        held.size_bytes -= _ROW_BYTES + len(key) + len(old[1])
        if not page.keys and held.cuts:
            del held.pages[number], held.cuts[max(0, number - 1)]

    def _own(self, space: int, number: int) -> tuple[_Space, _Page]:
        """Copies a page that may be shared, and its space if that may be too, to change them."""
        held, token = self._spaces[space], self._token
        if held.owner is not token:
            held = self._spaces[space] = held.copy_for(token)
        shared = held.pages[number]
        page = held.pages[number] = _Page(token, shared.keys.copy(), shared.rows.copy())
        self.written_bytes += _SLOT_BYTES * len(page.keys)
        return held, page

    def scan(
        self,
        space: int,
        start: bytes = b"",
        stop: bytes | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        held = self._spaces[space]
        if stop is not None and (rows := held.few_rows(start, stop)) is not None:
            return iter((rows[::-1] if reverse else rows)[:limit])
        return islice(chain.from_iterable(held.runs(start, stop, reverse)), limit)

    def measure(self, space: int, start: bytes = b"", stop: bytes | None = None) -> tuple[int, int]:
        sizes = [size for _, _, size in self.scan(space, start, stop)]
        return len(sizes), sum(sizes)

    def delete_range(self, space: int, start: bytes = b"", stop: bytes | None = None) -> None:
        if not start and stop is None:
            self._undo.append((space, b"", self._spaces.pop(space, _Space())))
            return
        for key, _, _ in list(self.scan(space, start, stop)):
            self.delete(space, key)
