"""Opens the store's SQLite file, or says why not. A file that is refused is left as it was."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import apsw

from thermodynamo.errors import StoreError
from thermodynamo.store import sqlite_log, sqlite_rows
from thermodynamo.store.protocol import FORMAT_VERSION
from thermodynamo.store.sqlite_commits import STATE_SPACE, CommitState, read_receipt
from thermodynamo.store.sqlite_rows import SELECT, checked

# Reading a larger store through would slow the start, so it is checked while it serves.
CHECKED_WHOLE_BYTES = 8 * 1024 * 1024
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
APPLICATION_ID = int.from_bytes(b"ThDy")

_SMALLEST_PAGE_BYTES = 512
_CACHE_KIB = 16 * 1024
_IDLE_LOG_BYTES = 40 * 1024 * 1024  # What the log shrinks to after a large commit.

# Bodies stay out of the tree of keys, which then stays small however large the items are.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE rows (
        space INTEGER NOT NULL, key BLOB NOT NULL, size INTEGER NOT NULL,
        checksum INTEGER NOT NULL, body BLOB NOT NULL,
        UNIQUE (space, key)
    ) STRICT;
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


def connect(path: Path, sync: bool) -> tuple[apsw.Connection, CommitState]:
    is_new, had_log = not os.path.exists(path), os.path.exists(log_of(path))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_files(path, is_new)
        if is_new:
            path.touch(mode=0o600)
        db = apsw.Connection(str(path))
    except (OSError, apsw.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
            reason = f"it is read-only or closed to this user ({reason})"
        raise _unusable(path, reason) from None
    try:
        return db, _prepare(db, path, sync, had_log)
    except BaseException:
        if had_log:
            keep_log(db)
        leave_untouched(db, path)
        db.close()
        if is_new and _size_bytes(path) < _SMALLEST_PAGE_BYTES:
            # The next start would take them for a damaged store.
            for each in (path, log_of(path)):
                each.unlink(missing_ok=True)
        raise


def _check_files(path: Path, is_new: bool) -> None:
    """Refuses a missing or empty file that had data: SQLite would start anew, without its log."""
    present = [each for each in _files_of(path) if each.exists()]
    if is_new and present:
        raise damaged(path, f"it is missing, although {present[0].name} is there")
    if path.is_file() and _size_bytes(path) < _SMALLEST_PAGE_BYTES:
        raise damaged(path, "it is cut short")
    for each in (path.parent, *present):
        if not os.access(each, os.W_OK):
            raise _unusable(path, f"{each.name if each in present else 'the folder'} is read-only")


def _prepare(db: apsw.Connection, path: Path, sync: bool, had_log: bool) -> CommitState:
    state = CommitState()
    try:
        db.pragma("locking_mode", "EXCLUSIVE")
        is_blank = db.execute("SELECT count(*) FROM sqlite_schema").get == 0
        if not is_blank:
            _check_format(db, path)
            if row := sqlite_rows.get(db.cursor(), STATE_SPACE, b""):
                state = CommitState.decode(row[1])
        _check_log(path, state, had_log)
        if not is_blank:
            _check_contents(db, path)
        db.pragma("journal_mode", "WAL")
        db.pragma("fullfsync", sync)  # On macOS, a plain sync stops at the disk's cache.
        db.pragma("journal_size_limit", _IDLE_LOG_BYTES)
        db.pragma("temp_store", "MEMORY")
        db.pragma("cache_size", -_CACHE_KIB)
        db.execute(_SCHEMA if is_blank else "BEGIN IMMEDIATE; COMMIT")
        if db.pragma("user_version") < FORMAT_VERSION:
            db.pragma("user_version", FORMAT_VERSION)  # Format 2 only adds to format 1.
        # `CommitSyncs` syncs the commits. SQLite still syncs a new log's header, and its folder.
        db.pragma("synchronous", "NORMAL")
    except apsw.BusyError:
        raise StoreError(
            f"{path.parent} is in use by another server. Stop that one, or choose another "
            "--data folder."
        ) from None
    except (*DAMAGE, apsw.SQLError, UnicodeError) as error:  # The last two: a garbled schema.
        raise damaged(path, error) from None
    except apsw.Error as error:
        raise StoreError(
            f"Cannot open {path}: {explained(db, error)}. Choose another --data folder."
        ) from None
    except OSError as error:
        raise _unusable(path, error.strerror) from None
    for each in _files_of(path):  # A copy may have come with wider permissions.
        with suppress(OSError):
            each.chmod(0o600)
    return state


def _check_format(db: apsw.Connection, path: Path) -> None:
    if db.pragma("application_id") != APPLICATION_ID:
        raise StoreError(f"{path} is not a Thermodynamo store. Choose another --data folder.")
    refuse_newer(path, db.pragma("user_version"))


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, but this release reads up to {FORMAT_VERSION}. "
            "Upgrade Thermodynamo, or choose another --data folder."
        )


def _check_log(path: Path, state: CommitState, had_log: bool) -> None:
    """Refuses a store that has lost an acknowledged commit. Any other may be incomplete."""
    log, receipt = log_of(path), read_receipt(receipt_of(path))
    problem = f"its log, {log.name}, is {'garbled or cut short' if had_log else 'missing'}"
    if receipt and receipt.commits > state.commits and (receipt.synced or receipt.is_exact):
        lost = receipt.commits - state.commits
        raise damaged(path, f"{problem}: the last {lost:,} of its commits would be lost")
    if receipt and receipt.is_exact:
        return
    if state.needs_log and not had_log:
        raise damaged(path, f"{problem}, and the server did not stop cleanly")
    may_have_gaps = receipt and not receipt.synced  # A power cut, under --sync off.
    if not may_have_gaps and sqlite_log.has_damaged_commit(sqlite_log.read_frames(log)):
        raise damaged(path, f"{problem}: the commits after a bad frame would be lost")


def _check_contents(db: apsw.Connection, path: Path) -> None:
    # With a log, part of a page is only a checkpoint that ran out of room, and will be redone.
    if _size_bytes(path) % db.pragma("page_size") and not _size_bytes(log_of(path)):
        raise apsw.CorruptError("it is cut short")
    if not is_large(db):
        if db.execute("PRAGMA integrity_check(1)").get != "ok":
            raise apsw.CorruptError("it fails SQLite's integrity check")
        for _ in checked(db.execute(SELECT)):
            pass


def is_large(db: apsw.Connection) -> bool:
    """Whether it is too large to be checked whole as it is opened."""
    return bool(db.pragma("page_count") * db.pragma("page_size") > CHECKED_WHOLE_BYTES)


def leave_untouched(db: apsw.Connection, path: Path) -> None:
    """Makes closing leave the files as they were, but for an empty log that opening made."""
    if _size_bytes(log_of(path)):
        keep_log(db)


def keep_log(db: apsw.Connection) -> None:
    """Stops SQLite from moving the log into the file, and deleting it, on closing."""
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)


def damaged(path: Path, reason: object) -> StoreError:
    return StoreError(
        f"{path} is damaged ({reason}), and is left as it is. Put back a copy of the whole folder, "
        f"or, with the server stopped, save what is sound: thermodynamo recover {path.parent} "
        "--to NEW_DIR"
    )


def _unusable(path: Path, reason: object) -> StoreError:
    return StoreError(f"Cannot keep data in {path.parent}: {reason}. Choose another --data folder.")


def explained(db: apsw.Connection, error: apsw.Error) -> str:
    """An error with its likely cause, as SQLite calls even a spent quota a "disk I/O error"."""
    if isinstance(error, apsw.IOError) and db.system_errno:
        return f"{error} ({os.strerror(db.system_errno)})"
    return str(error)


def log_of(path: Path) -> Path:
    return Path(f"{os.path.realpath(path)}-wal")


def receipt_of(path: Path) -> Path:
    return Path(f"{os.path.realpath(path)}-receipt")


def _files_of(path: Path) -> list[Path]:
    return [path, log_of(path), receipt_of(path)]


def _size_bytes(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
