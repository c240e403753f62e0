"""Where a report or a mended scenario is written. A bad path is refused before the run."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from thermodynamo.errors import ThermodynamoError


def check_destination(report: Path, inputs: Iterable[Path], noun: str = "report") -> None:
    with _explained(report, noun):
        if report.exists():
            if not report.is_file():
                raise OSError(errno.EINVAL, "It is a folder or a device, not a file")
            if any(each.exists() and report.samefile(each) for each in inputs):
                raise OSError(errno.EEXIST, "That would overwrite the scenario or its data")
            if not os.access(report, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        with _draft(report) as (draft, _):
            draft.touch()


def save(report: Path, page: str, noun: str = "report", *, private: bool = False) -> None:
    """An earlier report stays whole until the new one is. Only its owner can read a private one."""
    with _explained(report, noun), _draft(report) as (draft, target):
        draft.write_text(page, "utf-8")
        if private:
            draft.chmod(0o600)
        elif target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


@contextmanager
def _draft(report: Path) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(report))
    with TemporaryDirectory(prefix=".report-", dir=target.parent) as folder:
        yield Path(folder, target.name), target


@contextmanager
def _explained(report: Path, noun: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ThermodynamoError(f"Cannot write the {noun} to {report}: {error.strerror}.") from None
