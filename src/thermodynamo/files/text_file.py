"""Reads a UTF-8 file, plain or gzipped, once from start to end, so that a pipe works too."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import mistake, unreadable

MAX_RECORD_CHARACTERS = 16 * 1024**2  # Room for the largest item, however it is spelled.
NOT_UTF8 = "This has a NUL or is not UTF-8. Save it as UTF-8."
NOT_TEXT = re.compile("[\0\ud800-\udfff]")

_GZIP = b"\x1f\x8b"
_CHUNK_CHARACTERS = 64 * 1024


class TextFile:
    """An open file's text, in chunks or lines. `head` is its start, to detect the format by."""

    def __init__(self, path: Path, raw: io.BufferedReader) -> None:
        self.path = path
        self._raw = raw
        self._size_bytes = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        unpacked = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        self._text = io.TextIOWrapper(unpacked, "utf-8-sig", "surrogateescape", newline="")
        self._line = 1
        self._unread = ""
        self.head = self._unread = self.read()

    def close(self) -> None:
        self._text.close()

    def mistake(self, line: int, cause: str) -> ThermodynamoError:
        return mistake(self.path, line, cause)

    def share_read(self) -> float:
        return min(1.0, self._raw.tell() / self._size_bytes) if self._size_bytes else 0.0

    def read(self, characters: int = _CHUNK_CHARACTERS) -> str:
        """The next chunk of text, or "" at the end. Bytes that are not UTF-8 match NOT_TEXT."""
        if self._unread:
            text, self._unread = self._unread, ""
            return text
        try:
            text = self._text.read(characters)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise self.mistake(
                self._line, "The gzip data is damaged or cut short, here or further on."
            ) from None
        self._line += text.count("\n")
        return text

    def lines(self) -> Iterator[str]:
        """Yields each line with its line ending. Bytes that are not UTF-8 are an error."""
        number, rest = 0, ""
        while True:
            piece = self.read(max(_CHUNK_CHARACTERS, len(rest)))
            text = rest + piece
            lines = io.StringIO(text, newline="").readlines()
            rest = lines.pop() if piece else ""
            if NOT_TEXT.search(text):
                bad = next(n for n, line in enumerate([*lines, rest], 1) if NOT_TEXT.search(line))
                raise self.mistake(number + bad, NOT_UTF8)
            yield from lines
            number += len(lines)
            if len(rest) > MAX_RECORD_CHARACTERS:
                raise self.mistake(number + 1, "This line is over the limit of 16MB.")
            if not piece:
                return


@contextmanager
def open_text(path: Path) -> Iterator[TextFile]:
    try:
        with path.open("rb") as raw:
            file = TextFile(path, raw)
            try:
                yield file
            finally:
                file.close()
    except OSError as error:
        raise unreadable(path, error) from None
