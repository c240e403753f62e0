"""Copies each row that matches its checksum and is still live.

SQLite keeps the rows in one tree, and an entry for each, with its space and key, in another. So
either can make up for the other: the entries name the rows that are lost, and tell a live row that
its tree no longer reaches from one that was deleted.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise

import apsw

from thermodynamo.recover.pages import Pages, PageVersion
from thermodynamo.recover.trees import INDEX_ROOT, TABLE_LEAF, TABLE_ROOT, Cell, Tree, cells
from thermodynamo.store import Store, Transaction
from thermodynamo.store.sqlite_commits import STATE_SPACE, CommitState
from thermodynamo.store.sqlite_rows import checksum

_SCRATCH = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE entries (id INTEGER, space INTEGER, key BLOB, in_order INTEGER);
    CREATE INDEX by_id ON entries (id);
    CREATE TABLE met (id INTEGER PRIMARY KEY, is_copied INTEGER);
"""
_PAGES_A_COMMIT = 1000


class RowCopier:
    def __init__(self, pages: Pages, target: Store, scratch: apsw.Connection) -> None:
        """`scratch` is an empty database, for lists that may be too long for memory."""
        self._pages = pages
        self._target = target
        self._scratch = scratch
        self._table, self._index = Tree(pages, TABLE_ROOT), Tree(pages, INDEX_ROOT)
        self.state: CommitState | None = None
        self.copied = 0
        self.spaces: set[int] = set()
        self.older: list[tuple[int, bytes]] = []  # Taken from an earlier version of their page.
        scratch.execute(_SCRATCH).fetchall()

    def copy(self, show: Callable[[float], None]) -> None:
        """Copies the sound rows. `show` is given the progress, from 0 to 1."""
        self._scratch.executemany("INSERT INTO entries VALUES (?, ?, ?, ?)", self._entries())
        leaves = self._table.leaves()
        self._copy_pages([self._pages.versions(number)[0] for number in leaves], show)
        if self._table.is_whole and not any(self.lost_keys()):
            return
        free = self._pages.free()
        strays, replaced = [], []
        for number in (number for number in self._pages.numbers if number not in free):
            latest, *earlier = self._pages.versions(number)
            if number not in self._table.visited and latest.read()[0] == TABLE_LEAF:
                strays.append(latest)
            if latest.is_suspect:
                replaced += [each for each in earlier[:1] if each.read()[0] == TABLE_LEAF]
        self._copy_pages(strays, show, needs_entry=self._index.is_whole)
        self._copy_pages(replaced, show, needs_entry=True, is_older=True)

    def lost_keys(self) -> Iterator[tuple[int, bytes]]:
        """The space and key of each entry whose row was not copied."""
        query = "SELECT space, key FROM entries LEFT JOIN met USING (id) WHERE is_copied IS NOT 1"
        for space, key in self._scratch.execute(query):
            if space != STATE_SPACE and not self._target.run(partial(_has, space, key)):
                yield space, key

    @property
    def has_unknown_losses(self) -> bool:
        """Whether both trees are damaged, so that rows may be lost which `lost_keys` lacks."""
        nameless = "SELECT 1 FROM met WHERE NOT is_copied AND id NOT IN (SELECT id FROM entries)"
        is_table_whole = self._table.is_whole and not self._scratch.execute(nameless).get
        return not (self._index.is_whole or is_table_whole)

    def _entries(self) -> Iterator[tuple[int, int, bytes, bool]]:
        """An entry's space is garbled if it is out of order with those beside it."""
        ends = [(0, STATE_SPACE, b"")], [(0, 1 << 63, b"")]
        was_in_order = True
        for entry, following in pairwise(chain(ends[0], self._readable_entries(), ends[1])):
            is_in_order = entry[1] <= following[1]
            if entry[0]:
                yield *entry, was_in_order and is_in_order
            was_in_order = is_in_order

    def _readable_entries(self) -> Iterator[tuple[int, int, bytes]]:
        for cell in self._index.entries():
            match cell.values:
                case [int(space), bytes(key), int(rowid)]:
                    yield rowid, space, key
                case _:
                    self._index.is_whole = False

    def _copy_pages(
        self,
        versions: list[PageVersion],
        show: Callable[[float], None],
        *,
        needs_entry: bool = False,
        is_older: bool = False,
    ) -> None:
        """The latest pages go first, so that of two copies of a row the later is kept."""

        def copy_page(version: PageVersion, txn: Transaction) -> None:
            for cell in cells(self._pages, version.read()):
                self._copy_cell(txn, cell, needs_entry, is_older)

        for done, version in enumerate(sorted(versions, key=lambda each: each.age), 1):
            self._target.run(partial(copy_page, version))
            if done % _PAGES_A_COMMIT == 0:
                self._target.commit()
                show(done / len(versions))

    def _copy_cell(self, txn: Transaction, cell: Cell, needs_entry: bool, is_older: bool) -> None:
        scratch = self._scratch
        if cell.rowid is None:
            self._table.is_whole = False
            return
        entries = scratch.execute("SELECT * FROM entries WHERE id = ?", (cell.rowid,)).fetchall()
        row = _sound_row(cell, [entry[1:] for entry in entries], needs_entry)
        scratch.execute(
            "INSERT INTO met VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET is_copied = max(is_copied, excluded.is_copied)",
            (cell.rowid, row is not None),
        )
        if row is None:
            return
        space, key, body, size = row
        if space == STATE_SPACE and not key:
            self.state = self.state or CommitState.decode(body)
        elif not txn.get(space, key):
            txn.put(space, key, body, size)
            self.copied += 1
            self.spaces.add(space)
            if is_older:
                self.older.append((space, key))


def _has(space: int, key: bytes, txn: Transaction) -> bool:
    return txn.get(space, key) is not None


def _sound_row(
    cell: Cell, entries: list[tuple[object, ...]], needs_entry: bool
) -> tuple[int, bytes, bytes, int] | None:
    """A row's space, key, body and size, if sound. SQLite's index may mend a garbled key."""
    match cell.values:
        case [int(space), bytes(key), int(size), int(expected), bytes(body)] if size >= 0:
            for entry in entries:
                match entry:
                    case (int(listed_space), bytes(listed), in_order):
                        if checksum(listed, body, size) == expected:
                            return listed_space if in_order else space, listed, body, size
            if not needs_entry and checksum(key, body, size) == expected:
                return space, key, body, size
    return None
