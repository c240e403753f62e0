"""Makes SQLite's commits durable, in steps whose waiting any thread may do.

The order is SQLite's own: sync the log and, if that is long, copy it into the main file and sync
that, which is called a checkpoint. Then change the log's header and sync that, or a power cut while
its frames are written over could bring back the first of them without the rest. SQLite must be
given nothing to write until the last step ends. After the first checkpoint it syncs nothing itself.
"""

import os
import sys
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from threading import Lock

import apsw

from thermodynamo.errors import SyncError
from thermodynamo.store import sqlite_file, sqlite_log
from thermodynamo.store.sqlite_commits import ReceiptWriter

_LOG_PAGES = 1000  # SQLite's default. To copy so many holds up every client for about 10 ms.
# A small file's log has the same pages again and again, and each is copied once. So it may be
# longer if a few large commits fill it. Many small ones would lose: a growing file syncs slowly.
_SMALL_FILE_PAGES, _LONG_LOG_PAGES, _FEW_COMMITS = 4000, 8000, 250

if sys.platform == "darwin":
    import fcntl

    def _sync(descriptor: int) -> None:
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # A plain sync stops at the disk's cache.
        except OSError:  # As SQLite does, for file systems that lack it.
            os.fsync(descriptor)

else:
    _sync = getattr(os, "fdatasync", os.fsync)


class DiskWait:
    """Work that waits for the disk. It is done once, however many threads ask to wait for it."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.error: OSError | None = None
        self._work: Callable[[], None] | None = work
        self._lock = Lock()

    def wait(self) -> None:
        with self._lock:
            work, self._work = self._work, None
            try:
                if work:
                    work()
            except OSError as error:
                self.error = error


class CommitSyncs:
    def __init__(self, db: apsw.Connection, path: Path, syncs_commits: bool) -> None:
        self.next: DiskWait | None = None  # What the commit under way waits for.
        self.failure: str | None = None  # The system may then have dropped what it could not write.
        self.may_checkpoint = True
        self._db = db
        self._path = path
        self.syncs_commits = syncs_commits
        self._receipt = ReceiptWriter(sqlite_file.receipt_of(path), syncs_commits)
        self._log = FileIO(sqlite_file.log_of(path), "r+")
        self._main = FileIO(path, "r+")
        self._commits = self._checkpointed = self._log_pages = 0
        self._most_log_pages = 0  # So at once, and the main file itself says that it needs its log.
        self._is_checkpointing = False
        db.set_wal_hook(self._note_log)  # In place of SQLite's own checkpoints.

    def _note_log(self, db: apsw.Connection, name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    def begin(self, commits: int) -> None:
        """Call it after each commit, with the store's count of them."""
        self._commits = commits
        if not self.syncs_commits:
            self._receipt.write(commits)
        if self.syncs_commits or self._needs_checkpoint():
            self.next = DiskWait(self._sync_log)

    def resume(self) -> None:
        """Waits for `next`, unless another thread already has, and takes the step after it."""
        sync, self.next = self.next, None
        if sync:
            sync.wait()
            if sync.error:
                self.failure = (
                    f"Cannot sync {self._path}: {sync.error.strerror}. Nothing more is written "
                    "until the server is started again."
                )
        if self.failure:
            raise SyncError(self.failure)
        if sync is None or self._is_checkpointing:
            self._is_checkpointing = False
            return
        if self.syncs_commits:
            self._receipt.write(self._commits)
        if self._needs_checkpoint() and self._checkpoint():
            self._is_checkpointing, self.next = True, DiskWait(self._end_checkpoint)

    def _needs_checkpoint(self) -> bool:
        is_slow = (
            self._log_pages >= _LOG_PAGES and self._commits > self._checkpointed + _FEW_COMMITS
        )
        return (is_slow or self._log_pages >= self._most_log_pages) and self.may_checkpoint

    def _checkpoint(self) -> bool:
        """Returns False if it failed, as on a full disk. The next commit then tries again."""
        self._db.pragma("synchronous", "OFF")
        try:
            is_small = self._db.pragma("page_count") <= _SMALL_FILE_PAGES
            frames, copied = self._db.wal_checkpoint()
        except apsw.Error:
            return False
        if copied < frames:  # A reader was in the way.
            return False
        self._checkpointed = self._commits
        self._most_log_pages = _LONG_LOG_PAGES if is_small else _LOG_PAGES
        return True

    def _sync_log(self) -> None:
        _sync(self._log.fileno())

    def _end_checkpoint(self) -> None:
        _sync(self._main.fileno())
        sqlite_log.disown_frames(self._log)  # SQLite's next commit begins the log again.
        self._sync_log()

    def close(self) -> None:
        """Closes SQLite's connection too, in the one order that is safe."""
        self._receipt.close()
        self._log.close()  # Or Windows would not let SQLite delete it.
        with self._main:  # Closing any descriptor of a file gives up the process's lock on it.
            self._db.close()
