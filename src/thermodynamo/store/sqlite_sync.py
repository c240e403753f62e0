"""Syncs the store's files, apart from SQLite, so that any thread may do the waiting.

Also tells which rows a commit that is not yet synced has changed: a power cut could undo those.
"""

import os
import sys
from collections.abc import Iterable
from threading import Lock

_MAX_PLACES = 10_000  # Of a commit with more changes, only the spaces are kept.

if sys.platform == "darwin":
    import fcntl

    def _sync(descriptor: int) -> None:
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # A plain sync stops at the disk's cache.
        except OSError:  # As SQLite does, for file systems that lack it.
            os.fsync(descriptor)

else:
    _sync = getattr(os, "fdatasync", os.fsync)


class FileSync:
    """One sync of one file. It is made once, however many threads ask to wait for it."""

    def __init__(self, descriptor: int) -> None:
        self.error: OSError | None = None
        self._descriptor: int | None = descriptor
        self._lock = Lock()

    def wait(self) -> None:
        with self._lock:
            descriptor, self._descriptor = self._descriptor, None
            try:
                if descriptor is not None:
                    _sync(descriptor)
            except OSError as error:
                self.error = error


class ChangedRows:
    """The rows that one commit puts or deletes. It may name more than those, but never fewer."""

    def __init__(self) -> None:
        self.whole_spaces: set[int] = set()
        self._places: set[tuple[int, bytes]] = set()

    def add(self, places: Iterable[tuple[int, bytes]]) -> None:
        self._places.update(places)
        if len(self._places) > _MAX_PLACES:
            self.whole_spaces.update(space for space, _ in self._places)
            self._places.clear()

    def has(self, space: int, key: bytes) -> bool:
        return space in self.whole_spaces or (space, key) in self._places

    def has_any(self, space: int, start: bytes = b"", stop: bytes | None = None) -> bool:
        keys = (key for each, key in self._places if each == space and start <= key)
        return space in self.whole_spaces or any(stop is None or key < stop for key in keys)
