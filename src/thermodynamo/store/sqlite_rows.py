"""Checks rows as SQLite hands them over, and that a row which it does not find is really absent."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apsw
from xxhash import xxh3_64_intdigest

from thermodynamo.store.protocol import Row

Changes = dict[tuple[int, bytes], Row | None]  # By space and key. None deletes the row.
ROW_BYTES = 300  # About what Python adds to the key and the body of a row in such a dictionary.

# A row is read through its entry in SQLite's index, which has its own copy of the key and the
# space. The checksum covers that key. It does not cover the space, so the two copies must agree.
_ROW = (
    "entry.key, own.body, own.size, CASE own.space WHEN entry.space THEN own.checksum END "
    "FROM rows AS entry LEFT JOIN rows AS own ON own.rowid = entry.rowid"
)
SELECT = f"SELECT entry.space, {_ROW}"
_NEAREST = "WHERE (entry.space, entry.key) {0} (?, ?) ORDER BY entry.space {1}, entry.key {1}"
BEFORE = f"{SELECT} {_NEAREST.format('<', 'DESC')} LIMIT 1"
FROM = f"{SELECT} {_NEAREST.format('>=', 'ASC')} LIMIT 1"
# Not like the two above: where pairs are compared, SQLite may skip a row with a garbled key.
_IN_SPACE = f"SELECT {_ROW} WHERE entry.space = ?"
_UP_FROM = f"{_IN_SPACE} AND entry.key >= ? ORDER BY entry.key"
_DOWN_FROM = f"{_IN_SPACE} AND entry.key < ? ORDER BY entry.key DESC"
_DOWN = f"{_IN_SPACE} ORDER BY entry.key DESC"
_PUT = (
    "INSERT INTO rows (space, key, body, size, checksum) VALUES (?, ?, ?, ?, ?) ON CONFLICT "
    "DO UPDATE SET body = excluded.body, size = excluded.size, checksum = excluded.checksum"
)
_DELETE = "DELETE FROM rows WHERE space = ? AND key = ?"
_MOVE = (
    "UPDATE OR IGNORE rows SET key = ?2, body = ?3, size = ?4, checksum = ?5 "
    "WHERE space = ?1 AND key = ?6"
)
_MISMATCH = "a row does not match its checksum"
_WRONG_TYPE = "a row has a value of the wrong type"


def checksum(key: bytes, body: bytes, size: int) -> int:
    """A row's checksum. SQLite notices a broken tree, but not a garbled value."""
    return xxh3_64_intdigest(body, xxh3_64_intdigest(key, size)) >> 33


def checked(stored: Iterable[Any]) -> Iterator[tuple[int, Row]]:
    """The rows of a `SELECT`, each after its first column, which is usually its space."""
    try:
        for space, key, body, size, expected in stored:
            if checksum(key, body, size) != expected:
                raise apsw.CorruptError(_MISMATCH)
            yield space, (key, body, size)
    except (TypeError, UnicodeError):
        raise apsw.CorruptError(_WRONG_TYPE) from None


def nearest(cursor: apsw.Cursor, side: str, space: int, key: bytes) -> tuple[int, Row] | None:
    """The last row `BEFORE` a key, or the first `FROM` it, checked, in whatever space that is.

    A search that a garbled key has misled ends next to that key. So if the rows on both sides of
    a gap are sound, no row belongs in it.
    """
    found = None
    for each in checked(cursor.execute(side, (space, key))):
        found = each  # Leaving the loop early would leave the statement open.
    return found


def get(cursor: apsw.Cursor, space: int, key: bytes) -> Row | None:
    found = nearest(cursor, FROM, space, key)
    if found and found[0] == space and found[1][0] == key:
        return found[1]
    nearest(cursor, BEFORE, space, key)
    return None


def scan(
    cursor: apsw.Cursor, space: int, start: bytes, stop: bytes | None, reverse: bool
) -> Iterator[Row]:
    """Also checks the row just past each end, as a garbled key can make a range seem short."""
    end = (space + 1, b"") if stop is None else (space, stop)
    behind, ahead, place = (FROM, BEFORE, end) if reverse else (BEFORE, FROM, (space, start))
    nearest(cursor, behind, *place)
    key = None
    try:
        if reverse and stop is None:
            cursor.execute(_DOWN, (space,))
        else:
            cursor.execute(_DOWN_FROM if reverse else _UP_FROM, place)
        for key, body, size, expected in cursor:
            if checksum(key, body, size) != expected:
                raise apsw.CorruptError(_MISMATCH)
            if key < start or (stop is not None and key >= stop):
                return
            yield key, body, size
    except (TypeError, UnicodeError):
        raise apsw.CorruptError(_WRONG_TYPE) from None
    if key is not None:
        place = space, key if reverse else key + b"\x00"
    nearest(cursor, ahead, *place)


def write(cursor: apsw.Cursor, changes: Changes) -> None:
    """A row that is put just after one of its space is deleted takes that one's place in the file.

    So an index entry whose key changes costs one page less.
    """
    deletes: list[tuple[int, bytes]] = []
    puts, moves, vacated = [], [], None
    for place, row in changes.items():
        if row is None:
            deletes.append(place)
            vacated = place[0]
            continue
        key, body, size = row
        if place[0] == vacated:
            moves.append((vacated, key, body, size, checksum(key, body, size), deletes.pop()[1]))
        else:
            puts.append((place[0], key, body, size, checksum(key, body, size)))
        vacated = None
    if moves and not _move_all(cursor, moves):
        deletes += [(each[0], each[5]) for each in moves]
        puts += [each[:5] for each in moves]
    if deletes:
        cursor.executemany(_DELETE, deletes)
    if puts:
        cursor.executemany(_PUT, puts)


def _move_all(cursor: apsw.Cursor, moves: Sequence[tuple[Any, ...]]) -> bool:
    """Returns False if some old key had no row, or some new key had one."""
    before = cursor.connection.total_changes()
    cursor.executemany(_MOVE, moves)
    return cursor.connection.total_changes() - before == len(moves)
