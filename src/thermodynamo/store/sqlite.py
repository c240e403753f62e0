"""The store on disk: one SQLite file in a folder, which one process has to itself.

Many requests share one SQLite transaction, and so one commit and one sync of the disk. Their writes
wait in memory, to be made together, until that commit or until a range is read. Only a transaction
of ours whose writes reach SQLite before it ends needs a savepoint.

We sync the files ourselves, so that a server need not stand still meanwhile. The order is SQLite's:
sync the log, and if that is long, copy it into the main file and sync that. Until the last of these
steps is done, SQLite is given nothing to write.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from thermodynamo.errors import StoreError, SyncError
from thermodynamo.store import sqlite_file, sqlite_rows
from thermodynamo.store.protocol import Row, T, Transaction
from thermodynamo.store.sqlite_cache import RowCache
from thermodynamo.store.sqlite_commits import STATE_SPACE, CommitState, ReceiptWriter
from thermodynamo.store.sqlite_rows import FROM, ROW_BYTES, Changes, nearest
from thermodynamo.store.sqlite_scrub import Scrub
from thermodynamo.store.sqlite_sync import ChangedRows, FileSync

FILE_NAME = "thermodynamo.sqlite3"

_MAX_WAITING_BYTES = 1024 * 1024


class SqliteStore:
    """Both the store and its one running transaction. After finding damage, it only reads."""

    durable = True

    def __init__(self, folder: Path, *, sync: bool = True) -> None:
        self.path = folder / FILE_NAME
        self.uncommitted = False
        self.next_sync: FileSync | None = None  # What the commit under way waits for.
        self.unsynced: ChangedRows | None = None  # That commit's rows, until they are safe.
        self.has_read_unsynced = False  # Since whoever cares last cleared this.
        self._changed = ChangedRows()  # Since the last commit.
        self._own: Changes = {}  # The running transaction's writes that have yet to reach SQLite,
        self._earlier: Changes = {}  # and those of the transactions before it.
        self._waiting_bytes = 0
        self._cache = RowCache()
        self._has_savepoint = False
        self._damage: str | None = None
        self._sync_failure: str | None = None
        self._syncs_commits = sync
        self._descriptors: dict[Path, int] = {}
        self._log_pages = 0
        self._is_checkpointing = False
        self._scans: list[apsw.Cursor] = []
        self._db, self._state = sqlite_file.connect(self.path, sync)
        self._receipt = ReceiptWriter(sqlite_file.receipt_of(self.path), sync)
        self._is_marked = False  # Whether the main file itself says that it needs its log.
        self._cursor = self._db.cursor()
        self._db.set_wal_hook(self._note_log)  # In place of SQLite's own checkpoints.
        self._log = sqlite_file.log_of(self.path)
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

        The commit is durable only once `resume_commit` has left no `next_sync`.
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
        if self._syncs_commits:
            self.unsynced = self._changed
        else:
            self._receipt.write(state.commits)
        self._changed = ChangedRows()
        if self._syncs_commits or self._needs_checkpoint:
            self._plan_sync(self._log)

    def _note_log(self, db: apsw.Connection, name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    @property
    def _needs_checkpoint(self) -> bool:
        is_due = self._log_pages >= sqlite_file.CHECKPOINT_PAGES or not self._is_marked
        return is_due and not self._damage

    def _plan_sync(self, path: Path) -> None:
        try:
            if path not in self._descriptors:
                self._descriptors[path] = os.open(path, os.O_RDWR)
        except OSError as error:
            raise self._fail_to_sync(error) from error
        self.next_sync = FileSync(self._descriptors[path])

    def resume_commit(self) -> None:
        """Waits for `next_sync`, unless another thread already has, and takes the step after it."""
        sync, self.next_sync = self.next_sync, None
        if sync is None:
            if self._sync_failure:
                raise SyncError(self._sync_failure)
            return
        sync.wait()
        if sync.error:
            raise self._fail_to_sync(sync.error) from sync.error
        if self._is_checkpointing:
            self._is_checkpointing, self._is_marked = False, True
            return
        if self._syncs_commits:
            self.unsynced = None
            self._receipt.write(self._state.commits)
        if self._needs_checkpoint and sqlite_file.checkpoint_without_sync(self._db):
            self._is_checkpointing = True
            self._plan_sync(self.path)

    def _end_commit(self) -> None:
        while self.next_sync:
            self.resume_commit()

    def _fail_to_sync(self, error: OSError) -> SyncError:
        """The system may have dropped what it could not write, so trying again proves nothing."""
        self._sync_failure = (
            f"Cannot sync {self.path}: {error.strerror}. Nothing more is written until the server "
            "is started again."
        )
        self.unsynced, self.uncommitted = None, False
        self._earlier.clear()
        return SyncError(self._sync_failure)

    def _abandon(self, error: apsw.Error) -> StoreError:
        reason = sqlite_file.explained(self._db, error)
        self.uncommitted = False
        self._earlier.clear()
        self._cache.clear()
        if self._db.in_transaction:
            self._cursor.execute("ROLLBACK")
        if isinstance(error, sqlite_file.DAMAGE):
            self._damage, self._scrub = reason, None
            sqlite_file.leave_untouched(self._db, self.path)
            return sqlite_file.damaged(self.path, reason)
        return StoreError(f"Cannot use {self.path}: {reason}")

    def close(self) -> None:
        with ExitStack() as stack:
            # These last: closing any descriptor of a file gives up the process's lock on it.
            stack.callback(self._close_descriptors)
            stack.enter_context(closing(self._db))
            stack.enter_context(closing(self._receipt))
            with suppress(SyncError):
                self._end_commit()
            if self._log in self._descriptors:  # Windows would not let SQLite delete it.
                os.close(self._descriptors.pop(self._log))
            if self._state.needs_log and not self._release_log():
                sqlite_file.keep_log(self._db)

    def _close_descriptors(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _release_log(self) -> bool:
        """Moves the write-ahead log into the main file. Returns whether that could be done."""
        if self._damage or self._sync_failure:
            return False
        self._state = self._state._replace(needs_log=False)
        try:
            if self._db.in_transaction:
                self._cursor.execute("ROLLBACK")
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
            if self._sync_failure:
                raise StoreError(self._sync_failure)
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
