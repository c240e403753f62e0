"""A connection reads the same from any bytes, whether or not it knows their layout."""

from random import Random
from unittest.mock import Mock

import pytest

from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.messages import Reply
from thermodynamo.wire.transport import http, layouts
from thermodynamo.wire.transport.connections import Connections

PLAIN = (
    b"POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: A.B\r\nConnection: keep-alive\r\n"
    b"x-amz-date: 20260101T000000Z\r\nContent-Length: 7\r\n\r\n{'a':1}"
)
ODD = [b"", b" ", b"\t", b"\r", b"\n", b"\r\n", b"\0", b"\x7f", b"\xff", b":", b"0", b"9", b"+"]
CHANGES = [
    (b"keep-alive", b"close"),
    (b"keep-alive", b"upgrade"),
    (b"HTTP/1.1", b"HTTP/1.0"),
    (b"localhost", b"example.com"),
    (b"A.B", b""),
    (b"A.B", b"A.B\r\n more"),
    (b"x-amz-date", b"x-amz-target"),
    (b"x-amz-date", b"Transfer-Encoding"),
    (b"x-amz-date: 20260101T000000Z", b"Expect: 100-continue"),
    (b"x-amz-date: 20260101T000000Z", b"Proxy-Connection: close"),
    (b"7\r\n\r\n{'a':1}", b"%d\r\n\r\n" % len(PLAIN)),  # So the next request is its body.
]


def play(reads):
    """The requests that reach the backend, and the first line of each thing that is written."""
    seen, transport = [], Mock(is_closing=bool)

    def handle(request, send):
        seen.append(request)
        send(request, Reply(200, b""))

    transport.write = lambda data: seen.append(data.partition(b"\r")[0])
    transport.close = lambda: seen.append("closed")
    connection = http.Connection(Mock(handle=handle), BrowserPolicy(), Mock(Connections))
    connection.connection_made(transport)
    for data in reads:
        connection.data_received(data)
    return seen


def changed(draw):
    if draw.random() < 0.3:
        return PLAIN.replace(*draw.choice(CHANGES))
    at = draw.randrange(len(PLAIN) + 1)
    return PLAIN[:at] + draw.choice(ODD) + PLAIN[at + draw.randrange(2) :]


@pytest.mark.parametrize("seed", range(4))
def test_it_reads_what_the_parser_would(seed, monkeypatch):
    draw = Random(seed)
    for _ in range(250):
        odd, at = changed(draw), draw.randrange(1, len(PLAIN))
        ways = [odd], [odd], [PLAIN + odd], [odd[:at], odd[at:]], [PLAIN + odd[:at]]
        reads = [draw.choice([PLAIN, odd]), *draw.choice(ways), PLAIN, odd]
        with monkeypatch.context() as patch:
            patch.setattr(http, "layout_of", lambda data: None)
            expected = play(reads)
        assert play(reads) == expected, reads


def test_later_requests_need_no_parser(monkeypatch):
    monkeypatch.setattr(http.Connection, "on_url", on_url := Mock())
    other = PLAIN.replace(b"A.B", b"A.Other").replace(b"7\r\n\r\n", b"9\r\n\r\n  ")
    request = play([PLAIN, PLAIN, other])[-2]
    assert (request.headers[b"x-amz-target"], request.body) == (b"A.Other", b"  {'a':1}")
    assert on_url.call_count == 1


def test_a_head_without_a_length_has_no_layout():
    assert layouts.layout_of(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n") is None
