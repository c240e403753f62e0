"""A store's pages, read from its file and its log without SQLite, which would change them."""

from collections import defaultdict
from typing import BinaryIO, NamedTuple

from thermodynamo.store.sqlite_log import PAGE_BYTES, Frame


class PageVersion(NamedTuple):
    """One version of a page."""

    age: int  # 0 in the main file, and lower for each later frame of the log.
    file: BinaryIO
    offset: int
    is_suspect: bool  # Its frame fails its checksum, so it may even be some other page.

    def read(self) -> bytes:
        self.file.seek(self.offset)
        return self.file.read(PAGE_BYTES).ljust(PAGE_BYTES, b"\x00")


class Pages:
    """Each page as the last commit left it. A bad frame is used too, as rows have own checksums."""

    def __init__(self, main: BinaryIO | None, log: BinaryIO | None, frames: list[Frame]) -> None:
        self._main = main
        self._main_pages = -(-main.seek(0, 2) // PAGE_BYTES) if main else 0
        self._logged: defaultdict[int, list[PageVersion]] = defaultdict(list)
        last = max((n for n, frame in enumerate(frames) if frame.ends_commit), default=-1)
        committed = frames[: last + 1]
        for n, frame in enumerate(committed, 1):
            if log and frame.page:
                self._logged[frame.page].append(
                    PageVersion(-n, log, frame.offset, not frame.is_sound)
                )
        self.unplaced_frames = sum(frame.page is None for frame in committed)
        self.numbers = sorted({*range(1, self._main_pages + 1), *self._logged})

    def versions(self, number: int) -> list[PageVersion]:
        """Every version of a page in the log and the file, the latest first."""
        versions = self._logged.get(number, [])[::-1]
        if self._main and 1 <= number <= self._main_pages:
            versions.append(PageVersion(0, self._main, (number - 1) * PAGE_BYTES, False))
        return versions

    def read(self, number: int) -> bytes:
        """A page's latest version, or zeros if it is in neither file."""
        versions = self.versions(number)
        return versions[0].read() if versions else bytes(PAGE_BYTES)

    def free(self) -> set[int]:
        """The pages on SQLite's free list, which may still hold rows that were deleted."""
        free: set[int] = set()
        trunk = number_at(self.read(1), 32)
        while trunk and trunk not in free:
            page = self.read(trunk)
            count = min(number_at(page, 4), PAGE_BYTES // 4 - 2)
            free |= {trunk, *(number_at(page, 8 + 4 * n) for n in range(count))}
            trunk = number_at(page, 0)
        return free


def number_at(page: bytes, offset: int, size: int = 4) -> int:
    return int.from_bytes(page[offset : offset + size])
