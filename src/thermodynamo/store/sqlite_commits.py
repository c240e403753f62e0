"""Counts commits twice, in the store and in a small file beside it, to tell when some are lost.

SQLite takes a garbled, shortened or missing log for one that a crash cut short, and drops its
commits without a word. The file, called the receipt, is written after each commit and before its
answers, so the store must have at least as many. It needs no sync of its own: a kill loses nothing
of it, and a power cut can only leave it behind. Both records are part of the stored format.
"""

import os
import struct
from contextlib import suppress
from functools import cache
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_digest

STATE_SPACE = -1  # Below the engine's spaces. Its one row has the empty key.

_STATE = struct.Struct(">Q?")
_RECEIPT = struct.Struct(">Q?36s")


class CommitState(NamedTuple):
    """The store's own count of commits, and whether it needs its write-ahead log."""

    commits: int = 0
    needs_log: bool = False  # From a server's first commit until it has stopped cleanly.

    def encode(self) -> bytes:
        return _STATE.pack(*self)

    @classmethod
    def decode(cls, body: bytes) -> "CommitState":
        return cls(*_STATE.unpack(body))


class Receipt(NamedTuple):
    commits: int
    synced: bool
    boot_id: bytes

    @property
    def is_exact(self) -> bool:
        """Whether the machine has run ever since, so that even unsynced writes must be there."""
        return self.boot_id == _boot_id()


@cache
def _boot_id() -> bytes:
    """An id that changes when the machine restarts. It is empty except on Linux."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    except OSError:
        return b""


def read_receipt(path: Path) -> Receipt | None:
    """The count of commits in the file beside the store. None if it is missing or garbled."""
    data = path.read_bytes() if path.exists() else b""
    record, digest = data[: _RECEIPT.size], data[_RECEIPT.size :]
    return Receipt(*_RECEIPT.unpack(record)) if xxh3_64_digest(record) == digest else None


class ReceiptWriter:
    def __init__(self, path: Path, synced: bool) -> None:
        self._path = path
        self._synced = synced
        self._file: FileIO | None = None

    def write(self, commits: int) -> None:
        record = _RECEIPT.pack(commits, self._synced, _boot_id())
        # The commit stands whatever happens here, and a receipt that is behind refuses nothing.
        with suppress(OSError):
            is_first = self._file is None
            if self._file is None:
                self._file = FileIO(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "w")
            self._file.seek(0)
            self._file.write(record + xxh3_64_digest(record))
            if is_first:
                os.fsync(self._file.fileno())  # After a power cut it must say whether we synced.

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
