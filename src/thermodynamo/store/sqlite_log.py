"""Reads SQLite's write-ahead log, past the first bad frame, where SQLite itself stops, or ends it.

The layout is documented in section 4 of https://sqlite.org/fileformat.html. Each frame holds one
page, and a checksum that goes on from the checksum of the frame before it.
"""

import struct
from collections.abc import Iterator
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

PAGE_BYTES = 4096  # SQLite's default, which every store has.

_HEADER = struct.Struct(">4s12x8sII")  # Magic number, salt, checksum.
_FRAME = struct.Struct(">II8sII")  # Page number, pages after a commit or else 0, salt, checksum.
_BIG_ENDIAN_MAGIC = bytes.fromhex("377f0683")
_MASK = 0xFFFFFFFF


class Frame(NamedTuple):
    page: int | None  # None if the frame is garbled past telling.
    offset: int  # Of the page's bytes in the log.
    ends_commit: bool
    is_sound: bool


def read_frames(log: Path) -> list[Frame]:
    """The frames written since SQLite last began the log again, sound or not."""
    frames = list(_all_frames(log)) if log.exists() else []
    while frames and frames[-1].page is None:
        frames.pop()
    return frames


def _all_frames(log: Path) -> Iterator[Frame]:
    with log.open("rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            return
        magic, salt, *before = _HEADER.unpack(header)
        order = _byte_order(magic)
        has_header = _checksum(header[:-8], [0, 0], order) == before
        follows_ours = True
        while len(data := file.read(_FRAME.size + PAGE_BYTES)) == _FRAME.size + PAGE_BYTES:
            page, size, own_salt, *stored = _FRAME.unpack_from(data)
            is_chained = _checksum(data[:8] + data[_FRAME.size :], before, order) == stored
            is_sound = has_header and is_chained and own_salt == salt
            if not has_header:
                salt, has_header = own_salt, True
            # Frames that are left from an earlier use of the file have another salt.
            is_ours = page > 0 and (own_salt == salt or (is_chained and follows_ours))
            offset = file.tell() - PAGE_BYTES
            yield Frame(page if is_ours else None, offset, is_ours and size > 0, is_sound)
            before, follows_ours = stored, is_ours


def disown_frames(log: FileIO) -> None:
    """Gives the header another salt, so that no frame counts. One sector is written."""
    log.seek(0)
    header = log.read(_HEADER.size)
    magic, salt, *_ = _HEADER.unpack(header)
    start = header[:-16] + bytes(byte ^ 0xFF for byte in salt)
    log.seek(0)
    log.write(start + struct.pack(">II", *_checksum(start, [0, 0], _byte_order(magic))))


def _byte_order(magic: bytes) -> str:
    return ">" if magic == _BIG_ENDIAN_MAGIC else "<"


def _checksum(data: bytes, before: list[int], order: str) -> list[int]:
    first, second = before
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & _MASK
        second = (second + odd + first) & _MASK
    return [first, second]


def has_damaged_commit(frames: list[Frame]) -> bool:
    """Whether a bad frame is in a commit that another followed, so that no crash can explain it."""
    is_damaged = False
    for frame, following in pairwise(frames):
        is_damaged |= not frame.is_sound
        if is_damaged and frame.ends_commit and following.is_sound:
            return True
    return False
