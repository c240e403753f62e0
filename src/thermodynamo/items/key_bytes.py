"""Key values as bytes that sort as the values do. This is part of the stored format.

No value's bytes are a prefix of another's, so values can be joined, and the joined bytes sort
by the first value, then by the second. A row's key begins with a hash of its partition key.
"""

from base64 import b64decode, b64encode

from xxhash import xxh3_64_digest

from thermodynamo.items import numbers

HASH_BYTES = 8
END = b"\x00\x01"  # Of a string or a binary.

_ESCAPED_ZERO = b"\x00\xff"
_NEGATIVE, _ZERO, _POSITIVE = b"\x01", b"\x02", b"\x03"
_INVERT = bytes(range(255, -1, -1))
_NEXT = [bytes([byte + 1]) for byte in range(255)]


def encode(kind: str, content: str) -> bytes:
    """The bytes of a checked S, N or B."""
    if kind != "N":
        return encode_prefix(kind, content) + END
    negative, digits, exponent = numbers.decompose(content)
    if not digits:
        return _ZERO
    magnitude = b"%c%b\x00" % (exponent - numbers.MIN_EXPONENT, digits.encode())
    return _NEGATIVE + magnitude.translate(_INVERT) if negative else _POSITIVE + magnitude


def encode_prefix(kind: str, content: str) -> bytes:
    """What the bytes of every S or B that begins with `content` begin with."""
    raw = content.encode() if kind == "S" else b64decode(content)
    return raw.replace(b"\x00", _ESCAPED_ZERO)


def decode(kind: str, data: bytes, start: int) -> tuple[str, int]:
    """The value whose bytes begin at `start`, and where they end."""
    if kind != "N":
        end = data.index(END, start)
        raw = data[start:end].replace(_ESCAPED_ZERO, b"\x00")
        return raw.decode() if kind == "S" else b64encode(raw).decode(), end + len(END)
    sign, rest = data[start : start + 1], data[start + 1 :]
    if sign == _ZERO:
        return "0", start + 1
    if sign == _NEGATIVE:
        rest = rest.translate(_INVERT)
    end = rest.index(0, 1)
    number = numbers.compose(
        sign == _NEGATIVE, rest[1:end].decode(), rest[0] + numbers.MIN_EXPONENT
    )
    return number, start + end + 2


def hashed(partition_key: bytes) -> bytes:
    """What the keys of all rows with this encoded partition key begin with."""
    return xxh3_64_digest(partition_key) + partition_key


def after_prefix(prefix: bytes) -> bytes:
    """The least key that sorts after every key that begins with `prefix`."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + _NEXT[kept[-1]]
