"""Reads SQLite's B-trees, trusting no byte of them.

The layout is documented in sections 1.6 and 2.1 of https://sqlite.org/fileformat.html.
"""

from collections.abc import Iterator
from typing import NamedTuple

from thermodynamo.recover.pages import Pages, number_at
from thermodynamo.store.sqlite_log import PAGE_BYTES

INDEX_BRANCH, TABLE_BRANCH, INDEX_LEAF, TABLE_LEAF = 2, 5, 10, 13
TABLE_ROOT, INDEX_ROOT = 2, 3  # Of `rows` and its index, which are the first things in a store.

_MAX_DEPTH = 20  # SQLite's own limit.
_MAX_RECORD_BYTES = 64 * 1024 * 1024  # Far more than any row of ours.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # By serial type.


class Cell(NamedTuple):
    rowid: int | None  # None in an index, or if the cell is garbled.
    values: list[int | bytes]  # Empty if the cell is garbled.


class Tree:
    def __init__(self, pages: Pages, root: int) -> None:
        self._pages = pages
        self._root = root
        self.visited: set[int] = set()
        self.is_whole = True  # Whether every page of it could be followed.

    def leaves(self) -> list[int]:
        """The pages that hold a table's rows."""
        return [number for number, _ in self._walk(self._root, TABLE_BRANCH, TABLE_LEAF)]

    def entries(self) -> Iterator[Cell]:
        """An index's entries, in order."""
        for number, offset in self._walk(self._root, INDEX_BRANCH, INDEX_LEAF):
            page = self._pages.read(number)
            if offset is None:
                yield from cells(self._pages, page)
            else:
                yield _cell(self._pages, page, offset, in_table=False)

    def _walk(
        self, number: int, branch: int, leaf: int, depth: int = 0
    ) -> Iterator[tuple[int, int | None]]:
        """Yields each leaf's number, and between them the place of each entry in a branch."""
        page = self._pages.read(number)
        if number in self.visited or depth > _MAX_DEPTH or page[0] not in (branch, leaf):
            self.is_whole = False
            return
        self.visited.add(number)
        if page[0] == leaf:
            yield number, None
            return
        for offset in _cell_offsets(page, 12):
            yield from self._walk(number_at(page, offset), branch, leaf, depth + 1)
            if branch == INDEX_BRANCH:
                yield number, offset + 4
        yield from self._walk(number_at(page, 8), branch, leaf, depth + 1)


def cells(pages: Pages, leaf: bytes) -> Iterator[Cell]:
    for offset in _cell_offsets(leaf, 8):
        yield _cell(pages, leaf, offset, in_table=leaf[0] != INDEX_LEAF)


def _cell_offsets(page: bytes, header_bytes: int) -> Iterator[int]:
    content = min(number_at(page, 5, 2) or PAGE_BYTES, PAGE_BYTES)
    end = min(header_bytes + 2 * number_at(page, 3, 2), max(content, PAGE_BYTES // 2))
    return (number_at(page, place, 2) for place in range(header_bytes, end, 2))


def _cell(pages: Pages, page: bytes, offset: int, *, in_table: bool) -> Cell:
    rowid = None
    try:
        size, offset = _varint(page, offset)
        if in_table:
            rowid, offset = _varint(page, offset)
        return Cell(rowid, _values(_payload(pages, page, offset, size, in_table)))
    except (IndexError, ValueError):
        return Cell(rowid, [])


def _payload(pages: Pages, page: bytes, offset: int, size: int, in_table: bool) -> bytes:
    """A record, of which all but the start may be on a chain of other pages."""
    most = PAGE_BYTES - 35 if in_table else (PAGE_BYTES - 12) * 64 // 255 - 23
    if size <= most:
        return page[offset : offset + size]
    if size > _MAX_RECORD_BYTES:
        raise ValueError("The size is garbled")
    least = (PAGE_BYTES - 12) * 32 // 255 - 23
    local = least + (size - least) % (PAGE_BYTES - 4)
    local = local if local <= most else least
    payload, following = bytearray(page[offset : offset + local]), number_at(page, offset + local)
    while len(payload) < size and following:
        page = pages.read(following)
        payload += page[4:]
        following = number_at(page, 0)
    return bytes(payload[:size])


def _values(record: bytes) -> list[int | bytes]:
    """Decodes a record's columns: only integers and blobs, which are all that we store."""
    values: list[int | bytes] = []
    header_end, place = _varint(record, 0)
    start = header_end
    while place < header_end:
        kind, place = _varint(record, place)
        if kind in (8, 9):
            size = 0
            values.append(kind - 8)
        elif size := _INTEGER_BYTES.get(kind, 0):
            values.append(int.from_bytes(record[start : start + size], signed=True))
        elif kind >= 12 and kind % 2 == 0:
            size = (kind - 12) // 2
            values.append(record[start : start + size])
        else:
            raise ValueError("The type is garbled")
        start += size
    return values


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A varint's value and end. None of ours needs the ninth byte that SQLite allows."""
    value = 0
    for place in range(start, start + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("The number is garbled")
