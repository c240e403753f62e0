"""Sizes as people write them: `200B`, `1KB`, `10GB`, or a number of bytes. A KB is 1,024."""

import re
from decimal import Decimal

from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.numbers import figure

_UNITS = ("B", "KB", "MB", "GB", "TB")
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?([KMGT]?B|)")


def parse_size_bytes(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().upper())
    if match is None:
        raise ThermodynamoError(f"{text!r} is not a size. Write it like 200B, 1KB or 10GB.")
    return int(Decimal(match[1]) * 1024 ** _UNITS.index(match[2] or "B"))


def format_size(size_bytes: int) -> str:
    """In the largest unit that is exact."""
    power = max(n for n in range(len(_UNITS)) if not size_bytes % 1024**n)
    return f"{size_bytes // 1024**power}{_UNITS[power]}"


def rough_size(size_bytes: float) -> str:
    """To three digits, for reading: `20.8 MB`."""
    power = max(n for n in range(len(_UNITS)) if not n or size_bytes >= 1024**n)
    return f"{figure(size_bytes / 1024**power)} {_UNITS[power]}"
