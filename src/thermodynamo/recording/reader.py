"""Reads a recording as a stream, a block at a time."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from msgspec import DecodeError, msgpack

from thermodynamo.capacity.description import TableDescription
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.errors import ThermodynamoError
from thermodynamo.recording.blocks import (
    FIRST_LINE,
    LENGTH_BYTES,
    SIGNATURE,
    CallOrigin,
    RecordedRequests,
    RecordedTable,
    RecordingBlock,
    RecordingEnd,
)

_MAX_BLOCK_BYTES = 256 * 1024 * 1024  # More than the largest that the recorder can write.
_DECODER: msgpack.Decoder[RecordingBlock] = msgpack.Decoder(RecordingBlock)


def is_recording(path: Path) -> bool:
    """Whether a file begins as a recording does. It raises OSError if it cannot be read."""
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


class Recording:
    """A file of `serve --record` or `pytest --dynamo-record`. It can be read more than once.

    One database's requests are in order. Under xdist, those of different databases are interleaved.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tables: dict[str, TableDescription] = {}  # The latest so far of each name.
        self.warning: str | None = None  # Once all is read: a sentence, if it was cut off.

    def requests(self) -> Iterator[tuple[CallOrigin, LoggedRequest]]:
        for block in self.blocks():
            if isinstance(block, RecordedRequests):
                for request in block.requests:
                    yield block.origin, request

    def blocks(self) -> Iterator[RecordedTable | RecordedRequests]:
        """The requests, and between them each table as it is first seen and as it changes."""
        self.tables, self.warning = {}, None
        count, has_ended = 0, False
        try:
            with self.path.open("rb") as file:
                self._check_first_line(file.readline(100))
                for block in self._read_blocks(file):
                    if isinstance(block, RecordingEnd):
                        has_ended = True
                        if file.read(1):
                            raise ThermodynamoError(
                                f"{self.path} goes on after its recording's end. Recordings "
                                "cannot be joined."
                            )
                        break
                    if isinstance(block, RecordedTable):
                        self.tables[block.description.name] = block.description
                    else:
                        count += len(block.requests)
                    yield block
        except OSError as error:
            raise ThermodynamoError(f"Cannot read {self.path}: {error.strerror}.") from None
        if not has_ended:
            self.warning = (
                f"{self.path} is cut off, or is still being written. It was read as far as it "
                f"goes: {count:,} request{'' if count == 1 else 's'}."
            )

    def _check_first_line(self, line: bytes) -> None:
        if line == FIRST_LINE or (line and FIRST_LINE.startswith(line)):
            return
        if not line:
            problem = "is empty"
        elif not line.startswith(SIGNATURE):
            problem = "is not a recording"
        elif line.endswith(b"\r\n"):
            problem = "was copied as text, which has changed its line ends"
        else:
            raise ThermodynamoError(
                f"{self.path} was recorded by a newer Thermodynamo. Upgrade to read it."
            )
        raise ThermodynamoError(
            f"{self.path} {problem}. Make one with `thermodynamo serve --record FILE` or "
            "`pytest --dynamo-record FILE`."
        )

    def _read_blocks(self, file: BinaryIO) -> Iterator[RecordingBlock]:
        offset = len(FIRST_LINE)
        # A length of 0 is the end of the file, or the zeros that a power cut leaves there.
        while length := int.from_bytes(file.read(LENGTH_BYTES)):
            packed, unpacker = file.read(min(length, _MAX_BLOCK_BYTES)), zlib.decompressobj()
            try:
                body = unpacker.decompress(packed, _MAX_BLOCK_BYTES)
                if len(packed) < length and not (unpacker.eof or unpacker.unconsumed_tail):
                    return  # The file ends within this block.
                if not unpacker.eof or unpacker.unused_data or len(packed) < length:
                    raise zlib.error("a block has the wrong length")
                block = _DECODER.decode(body)
            except (zlib.error, DecodeError, RecursionError) as error:
                raise ThermodynamoError(
                    f"{self.path} is damaged at byte {offset:,} ({error}). Record it again."
                ) from None
            yield block
            offset += LENGTH_BYTES + length
