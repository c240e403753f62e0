"""Recovers one data folder into another. The first is only read."""

import fcntl
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import apsw

from thermodynamo.errors import ThermodynamoError
from thermodynamo.recover.pages import Pages, number_at
from thermodynamo.recover.repair import repair
from thermodynamo.recover.report import Report
from thermodynamo.recover.rows import RowCopier
from thermodynamo.store.sqlite import FILE_NAME, SqliteStore
from thermodynamo.store.sqlite_commits import read_receipt
from thermodynamo.store.sqlite_file import APPLICATION_ID, log_of, receipt_of, refuse_newer
from thermodynamo.store.sqlite_log import read_frames

_VERSION_OFFSET, _APPLICATION_OFFSET = 60, 68  # In SQLite's header.


def recover(source: Path, to: Path, now_us: int, show: Callable[[float], None]) -> Report:
    """Makes the new store, whole or not at all. `show` is given the progress, from 0 to 1."""
    try:
        if to.exists() and any(to.iterdir()):
            raise ThermodynamoError(f"{to} is not empty. Give --to a new folder.")
        with ExitStack() as stack:
            pages = _open_pages(source / FILE_NAME, stack)
            to.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = Path(stack.enter_context(TemporaryDirectory(prefix=".recover-", dir=to)))
            report = Report(source=str(source), to=str(to))
            with (
                closing(SqliteStore(draft)) as store,
                closing(apsw.Connection(str(draft / "scratch"))) as scratch,
            ):
                copier = RowCopier(pages, store, scratch)
                copier.copy(show)
                if not copier.copied:
                    raise ThermodynamoError(f"{source} holds no sound row of a store.")
                _report_files(source / FILE_NAME, pages, copier, report)
                repair(store, copier, report, now_us)
            if log_of(draft / FILE_NAME).exists():
                raise ThermodynamoError(f"Cannot finish the store in {to}. Is its disk full?")
            (draft / FILE_NAME).rename(to / FILE_NAME)
    except OSError as error:
        raise ThermodynamoError(f"Cannot use {error.filename or to}: {error.strerror}.") from None
    except apsw.Error as error:
        raise ThermodynamoError(f"Cannot write in {to}: {error}.") from None
    tables_lack = any(table.lost_items or table.older_keys for table in report.tables)
    report.complete = not (report.losses or tables_lack)
    return report


def _open_pages(path: Path, stack: ExitStack) -> Pages:
    def opened(each: Path) -> BinaryIO | None:
        return stack.enter_context(each.open("rb")) if each.exists() else None

    main, log = opened(path), opened(log_of(path))
    if not (main or log):
        raise ThermodynamoError(f"{path.parent} holds no store: there is no {path.name} or log.")
    if main:
        try:
            fcntl.lockf(main, fcntl.LOCK_SH | fcntl.LOCK_NB)  # SQLite takes this kind of lock.
        except (BlockingIOError, PermissionError):
            raise ThermodynamoError(f"{path.parent} is in use. Stop its server first.") from None
    pages = Pages(main, log, read_frames(log_of(path)))
    header = pages.read(1)
    if number_at(header, _APPLICATION_OFFSET) == APPLICATION_ID:
        refuse_newer(path, number_at(header, _VERSION_OFFSET))
    return pages


def _report_files(path: Path, pages: Pages, copier: RowCopier, report: Report) -> None:
    """Reports the losses that cannot be put down to any one row."""
    report.rows = copier.copied
    state, receipt = copier.state, read_receipt(receipt_of(path))
    if receipt and state:
        report.lost_commits = max(0, receipt.commits - state.commits)
    elif not log_of(path).exists() and (receipt or (state and state.needs_log)):
        report.lost_commits = None
    if report.lost_commits != 0:
        count = f"{report.lost_commits:,} " if report.lost_commits else ""
        report.losses.append(
            f"The last {count}commits are lost with the log. What they added is missing, and what "
            "they changed or deleted is as it was before."
        )
    if not path.exists():
        report.losses.append(f"{path.name} is missing, so there is only what its log holds.")
    if pages.unplaced_frames:
        report.losses.append(
            f"Frames of the log that cannot be read: {pages.unplaced_frames:,}. An item that they "
            "changed or deleted may be as it was before."
        )
    if copier.has_unknown_losses:
        report.losses.append("Some keys cannot be read, so more may be lost than is listed.")
