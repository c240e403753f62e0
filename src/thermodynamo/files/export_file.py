"""Writes items as DynamoDB exports them: `{"Item": {...}}`, one a line."""

import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from msgspec import json

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.whole_file import whole_file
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
    with whole_file(path) as out:
        if path.suffix.lower() != ".gz":
            return _write(pages, out)
        with gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
            return _write(pages, packed)
