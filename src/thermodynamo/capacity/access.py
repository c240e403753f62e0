"""Reads and writes, which have separate capacity."""

from typing import Final, Literal

Access = Literal["read", "write"]
READ: Final = "read"
WRITE: Final = "write"
ACCESSES: Final[tuple[Access, Access]] = (READ, WRITE)
