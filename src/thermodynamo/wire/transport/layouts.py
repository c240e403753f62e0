"""Reads a request that is laid out like one that the parser has already accepted.

An SDK sends the same headers in the same order, with other values. One pattern takes all of those
more quickly than the parser hands them over one by one. It accepts only the plainest requests, and
anything else goes to the parser.
"""

import re
from functools import lru_cache

from thermodynamo.wire.messages import Request

_FIRST_LINE = b"POST / HTTP/1.1"
_LENGTH = b"content-length"
_VALUES = {_LENGTH: rb"[0-9]{1,9}+", b"connection": rb"[Kk]eep-[Aa]live"}
_ANY_VALUE = rb"[!-~][ -~]*+"
# Each changes how the request is read, or what happens to its connection.
_FOR_THE_PARSER = {b"expect", b"proxy-connection", b"transfer-encoding", b"upgrade"}


class HeadLayout:
    def __init__(self, names: tuple[bytes, ...]) -> None:
        self._names = [name.lower() for name in names]
        lines = (
            b"%b: (%b)" % (re.escape(name), _VALUES.get(name.lower(), _ANY_VALUE)) for name in names
        )
        self._head = re.compile(b"\r\n".join((re.escape(_FIRST_LINE), *lines, b"", b"")))

    def read(self, data: bytes) -> Request | None:
        """The request, if `data` is one whole request with this layout, and nothing more."""
        if head := self._head.match(data):
            headers = dict(zip(self._names, head.groups()))  # noqa: B905 (It is slower if strict.)
            body = data[head.end() :]
            if len(body) == int(headers[_LENGTH]):
                return Request(b"POST", b"/", headers, body)
        return None


def layout_of(accepted: bytes) -> HeadLayout | None:
    """The layout of a request that the parser has accepted, unless only that can read its like."""
    first, *lines = accepted.partition(b"\r\n\r\n")[0].split(b"\r\n")
    names = tuple(line.partition(b":")[0] for line in lines)
    return _layout(names) if first == _FIRST_LINE else None


@lru_cache(maxsize=32)
def _layout(names: tuple[bytes, ...]) -> HeadLayout | None:
    distinct = {name.lower() for name in names}
    is_plain = len(distinct) == len(names) and distinct.isdisjoint(_FOR_THE_PARSER)
    is_named = all(re.fullmatch(rb"[\w-]{1,64}", name) for name in names)
    return HeadLayout(names) if is_plain and is_named and _LENGTH in distinct else None
