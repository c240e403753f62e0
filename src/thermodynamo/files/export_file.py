"""Writes items as DynamoDB exports them: `{"Item": {...}}`, one a line."""

import gzip
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from msgspec import json

from thermodynamo.errors import ThermodynamoError
from thermodynamo.items.values import Item


def _write(pages: Iterable[list[Item]], out: IO[bytes] | gzip.GzipFile) -> int:
    """Writes each page's items, and returns their number."""
    count, encoder = 0, json.Encoder()
    for items in pages:
        out.write(encoder.encode_lines([{"Item": item} for item in items]))
        count += len(items)
    return count


def print_pages(pages: Iterable[list[Item]]) -> None:
    try:
        _write(pages, sys.stdout.buffer)
        sys.stdout.flush()
    except BrokenPipeError:  # Whoever was reading has seen enough.
        raise
    except OSError as error:
        raise ThermodynamoError(f"Cannot write the items: {error.strerror}.") from None


def save_pages(pages: Iterable[list[Item]], path: Path) -> int:
    """Writes a whole file or none, gzipped if its name ends in .gz. Returns the number of items."""
    try:
        with _whole_or_not_at_all(path) as out:
            if path.suffix.lower() != ".gz":
                return _write(pages, out)
            with gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
                return _write(pages, packed)
    except OSError as error:
        raise ThermodynamoError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as out:
            yield out
        return
    path = Path(os.path.realpath(path))
    # A folder, since a temporary file would not get the permissions that a new file should.
    with TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:
        draft = Path(folder, "partial")
        with draft.open("wb") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
