"""The store on disk: one SQLite file in a folder, which one process has to itself.

Many requests share one SQLite transaction, and so one commit and one sync of the disk. Their writes
wait in memory, to be made together, until that commit or until a range is read. Only a transaction
of ours whose writes reach SQLite before it ends needs a savepoint.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from thermodynamo.errors import StoreError, SyncError
from thermodynamo.store import sqlite_file, sqlite_rows
from thermodynamo.store.changed_rows import ChangedRows
from thermodynamo.store.protocol import Row, T, Transaction
from thermodynamo.store.sqlite_cache import RowCache
from thermodynamo.store.sqlite_commits import STATE_SPACE, CommitState
from thermodynamo.store.sqlite_rows import FROM, ROW_BYTES, Changes, nearest
from thermodynamo.store.sqlite_scrub import Scrub
from thermodynamo.store.sqlite_sync import CommitSyncs

FILE_NAME = "thermodynamo.sqlite3"

_MAX_WAITING_BYTES = 1024 * 1024


class SqliteStore:
    """Both the store and its one running transaction. After finding damage, it only reads."""

    durable = True

    def __init__(self, folder: Path, *, sync: bool = True) -> None:
        self.path = folder / FILE_NAME
        self.uncommitted = False
        self.unsynced: ChangedRows | None = None  # The last commit's rows, until they are safe.
        self.has_read_unsynced = False  # Since whoever cares last cleared this.
        self._changed = ChangedRows()  # Since the last commit.
        self._own: Changes = {}  # The running transaction's writes that have yet to reach SQLite,
        self._earlier: Changes = {}  # and those of the transactions before it.
        self._waiting_bytes = 0
        self._cache = RowCache()
        self._has_savepoint = False
        self._damage: str | None = None
        self._scans: list[apsw.Cursor] = []
        self._db, self._state = sqlite_file.connect(self.path, sync)
        self.syncs = CommitSyncs(self._db, self.path, sync)
        self._cursor = self._db.cursor()
        self._scrub = Scrub(self._db) if sqlite_file.is_large(self._db) else None

    def run(self, body: Callable[[Transaction], T]) -> T:
        try:
            try:
                result = body(self)
            except BaseException:
                self._own.clear()
                if self._has_savepoint:
                    self._cache.clear()
                self._finish("ROLLBACK TO body; RELEASE body")
                raise
            if self._own:
                self._earlier.update(self._own)
                self._own.clear()
            if self._scans or self._has_savepoint:
                self._finish("RELEASE body")
        except apsw.Error as error:
            raise self._abandon(error) from error
        return result

    def _finish(self, statements: str) -> None:
        while self._scans:
            self._scans.pop().close()
        if self._has_savepoint:
            self._has_savepoint = False
            if self._db.in_transaction:  # SQLite ends it by itself on some errors.
                self._cursor.execute(statements)

    def commit(self) -> None:
        self.begin_commit()
        self._end_commit()

    def begin_commit(self) -> None:
        """Commits or, if there is nothing to commit, checks a few more rows for damage.

        The commit is durable only once `resume_commit` has left no `syncs.next`.
        """
        try:
            if self.uncommitted:
                self._commit()
            elif self._scrub and not self._scrub.step():
                self._scrub = None
        except apsw.Error as error:
            raise self._abandon(error) from error

    def _commit(self) -> None:
        state = CommitState(self._state.commits + 1, needs_log=True)
        self._earlier[STATE_SPACE, b""] = b"", state.encode(), 0
        self._flush()
        self._cursor.execute("COMMIT")
        self._state, self.uncommitted = state, False
        self.syncs.begin(state.commits)
        self.unsynced = self._changed if self.syncs.syncs_commits else None
        self._changed = ChangedRows()

    def resume_commit(self) -> None:
        try:
            self.syncs.resume()
        except SyncError:
            self._undo()
            raise
        finally:
            self.unsynced = None

    def _end_commit(self) -> None:
        while self.syncs.next:
            self.resume_commit()

    def _undo(self) -> None:
        self.uncommitted = False
        self._earlier.clear()
        self._cache.clear()
        if self._db.in_transaction:
            self._cursor.execute("ROLLBACK")

    def _abandon(self, error: apsw.Error) -> StoreError:
        reason = sqlite_file.explained(self._db, error)
        self._undo()
        if isinstance(error, sqlite_file.DAMAGE):
            self._damage, self._scrub, self.syncs.may_checkpoint = reason, None, False
            sqlite_file.leave_untouched(self._db, self.path)
            return sqlite_file.damaged(self.path, reason)
        return StoreError(f"Cannot use {self.path}: {reason}")

    def close(self) -> None:
        with closing(self.syncs):
            with suppress(SyncError):
                self._end_commit()
            if self._state.needs_log and not self._release_log():
                sqlite_file.keep_log(self._db)

    def _release_log(self) -> bool:
        """Moves the write-ahead log into the main file. Returns whether that could be done."""
        if self._damage or self.syncs.failure:
            return False
        self._state = self._state._replace(needs_log=False)
        try:
            if self._db.in_transaction:
                self._cursor.execute("ROLLBACK")
            self._db.pragma("synchronous", "NORMAL")  # SQLite syncs this checkpoint itself.
            sqlite_rows.write(self._cursor, {(STATE_SPACE, b""): (b"", self._state.encode(), 0)})
            self._db.wal_checkpoint()
            sqlite_file.receipt_of(self.path).unlink(missing_ok=True)
        except (apsw.Error, OSError):
            return False
        return True

    def spaces(self) -> list[int]:
        """The engine's spaces that have rows."""

        def find(_: Transaction) -> list[int]:
            self._flush()
            found = [STATE_SPACE]
            while after := nearest(self._cursor, FROM, found[-1] + 1, b""):
                found.append(after[0])
            return found[1:]

        return self.run(find)

    def size_bytes(self) -> int:
        """The size of the file's pages that are in use."""

        def measure(_: Transaction) -> int:
            self._flush()
            pragma = self._db.pragma
            return int((pragma("page_count") - pragma("freelist_count")) * pragma("page_size"))

        return self.run(measure)

    def _flush(self) -> None:
        """Makes the writes that wait. The running transaction's can still be undone."""
        if self._earlier:
            self._begin()
            self._write(self._earlier)
        if self._own:
            self._begin_own()
            self._write(self._own)
        self._waiting_bytes = 0

    def _write(self, changes: Changes) -> None:
        self._changed.add(changes)
        self._cache.follow(changes)
        sqlite_rows.write(self._cursor, changes)
        changes.clear()

    def _begin(self) -> None:
        if not self._db.in_transaction:
            self._end_commit()
            self._cursor.execute("BEGIN")

    def _begin_own(self) -> None:
        if not self._has_savepoint:
            self._begin()
            self._cursor.execute("SAVEPOINT body")
            self._has_savepoint = True

    def _note_write(self, size_bytes: int) -> None:
        if not self.uncommitted:  # A failure of either kind has cleared this.
            if self._damage:
                raise apsw.CorruptError(self._damage)
            if self.syncs.failure:
                raise StoreError(self.syncs.failure)
            self.uncommitted = True
        self._waiting_bytes += size_bytes + ROW_BYTES
        if self._waiting_bytes > _MAX_WAITING_BYTES:
            self._flush()

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        place = space, key
        if place in self._own:
            return self._own[place]
        if place in self._earlier:
            return self._earlier[place]
        if self.unsynced and self.unsynced.has(space, key):
            self.has_read_unsynced = True
        row = self._cache.rows.get(place)
        if row is None and (row := sqlite_rows.get(self._cursor, space, key)):
            self._cache.keep(space, row)
        return row

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None:
        self._own[space, key] = key, body, size
        self._note_write(len(key) + len(body))

    def delete(self, space: int, key: bytes) -> None:
        self._own[space, key] = None
        self._note_write(len(key))

    def scan(
        self,
        space: int,
        start: bytes = b"",
        stop: bytes | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        self._prepare_to_read(space, start, stop)
        self._scans.append(cursor := self._db.cursor())
        return islice(sqlite_rows.scan(cursor, space, start, stop, reverse), limit)

    def measure(self, space: int, start: bytes = b"", stop: bytes | None = None) -> tuple[int, int]:
        self._prepare_to_read(space, start, stop)
        where, bounds = _range(space, start, stop)
        count, size = self._cursor.execute(
            f"SELECT count(*), sum(size) FROM rows AS entry {where}", bounds
        ).get
        return count, size or 0

    def _prepare_to_read(self, space: int, start: bytes, stop: bytes | None) -> None:
        if self._waiting_bytes:
            self._flush()
        if self.unsynced and self.unsynced.has_any(space, start, stop):
            self.has_read_unsynced = True

    def delete_range(self, space: int, start: bytes = b"", stop: bytes | None = None) -> None:
        where, bounds = _range(space, start, stop)
        self._note_write(0)
        self._flush()
        self._begin_own()
        self._changed.whole_spaces.add(space)
        self._cache.clear()
        self._cursor.execute(f"DELETE FROM rows AS entry {where}", bounds)


def _range(space: int, start: bytes, stop: bytes | None) -> tuple[str, tuple[Any, ...]]:
    if stop is None:
        return "WHERE entry.space = ? AND entry.key >= ?", (space, start)
    return "WHERE entry.space = ? AND entry.key >= ? AND entry.key < ?", (space, start, stop)
