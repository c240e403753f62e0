"""Each stated limit. The server runs on a thread, where a test can make its seconds pass."""

import asyncio
import gzip
import json
import select
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import cbor2
import pytest
import uvloop
from hypothesis import given
from hypothesis import strategies as st

from tests.support.requests import table
from tests.support.server import target
from thermodynamo.capacity.settings import Settings
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.store.sqlite import SqliteStore
from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.messages import Reply, Request
from thermodynamo.wire.service import Service
from thermodynamo.wire.transport import bodies, http
from thermodynamo.wire.transport.connections import Connections

MB = 1024 * 1024
LIST = {"X-Amz-Target": target("ListTables")}


class Rig:
    """Answers `/N` with N bytes, and `/wait` when told to."""

    def __init__(self):
        self.loop, self.sockets = uvloop.new_event_loop(), ExitStack()
        self.connections = Connections(most=8, most_bytes=40 * MB)
        self.begun, self.waiting = [], []
        self.server = self.loop.run_until_complete(
            self.loop.create_server(
                lambda: http.Connection(self, BrowserPolicy(), self.connections), "127.0.0.1", 0
            )
        )
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()
        self.normal = self.connect()

    def handle(self, request, send):
        self.begun.append(request.path)
        if request.path == b"/wait":
            self.waiting.append(lambda: send(request, Reply(200, b"")))
        else:
            send(request, Reply(200, bytes(int(request.path[1:]))))

    def run(self, action):
        async def act():
            action()

        asyncio.run_coroutine_threadsafe(act(), self.loop).result()

    def connect(self, data=b""):
        address = self.server.sockets[0].getsockname()
        connection = self.sockets.enter_context(socket.create_connection(address, timeout=30))
        connection.sendall(data)
        return connection

    def serve_normal(self, turns=6):
        """Each takes a turn of the loop, so what was sent before has then been read."""
        for _ in range(turns):
            self.normal.sendall(head(2))
            assert answer(self.normal) == (200, b"\0\0")

    def pass_seconds(self, seconds):
        self.serve_normal()
        for _ in range(seconds):
            self.run(self.connections.tick)
            self.serve_normal(1)

    def close(self):
        self.sockets.close()
        self.run(self.server.close)
        self.run(lambda: [each.abort() for each in self.connections])
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


@pytest.fixture
def rig():
    with closing(Rig()) as made:
        yield made


def head(path, length=0):
    return f"POST /{path} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n".encode()


def answer(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.read()


def is_silent(connection):
    return not select.select([connection], [], [], 0)[0]


@pytest.mark.parametrize("start", [b"POST /0 HTTP/1.1\r\nX: ", head(0, 1000)], ids=["head", "body"])
def test_a_request_that_stalls_or_trickles_is_refused(rig, start):
    slow = rig.connect(start)
    for _ in range(http.STALLED_S):
        slow.sendall(b"x")
        rig.pass_seconds(1)
    assert is_silent(slow)
    rig.pass_seconds(1)
    assert answer(slow)[0] == 408


def test_a_slow_upload_or_a_slow_answer_is_not_a_stall(rig):
    waiting, uploading = rig.connect(head("wait")), rig.connect(head(0, 3 * 65536))
    for _ in range(3):
        rig.pass_seconds(http.STALLED_S - 1)
        uploading.sendall(bytes(65536))
    rig.pass_seconds(http.IDLE_S - 1)
    rig.run(rig.waiting.pop())
    assert (answer(waiting)[0], answer(uploading)[0]) == (200, 200)


def test_an_idle_connection_is_closed(rig):
    idle = rig.connect()
    rig.pass_seconds(http.IDLE_S)
    assert is_silent(idle)
    rig.pass_seconds(1)
    assert idle.recv(1) == b""


def test_past_the_limit_a_connection_is_refused_unless_another_is_idle(rig):
    others = [rig.connect() for _ in range(7)]
    assert answer(rig.connect(head(0)))[0] == 503
    rig.pass_seconds(3)
    assert answer(rig.connect(head(0)))[0] == 200
    assert sum(not is_silent(each) for each in others) == 1


def test_bodies_in_progress_share_a_limit_and_the_largest_gives_way(rig):
    large = []
    for size_mb in (16, 15, 16):
        large.append(rig.connect(head(0, size_mb * MB)))
        rig.serve_normal()
    assert answer(large[2])[0] == 503
    assert answer(rig.connect(head(0, 10 * MB) + bytes(10 * MB)))[0] == 200
    assert answer(large[0])[0] == 503
    large[1].sendall(bytes(15 * MB))
    assert answer(large[1])[0] == 200
    rig.serve_normal()
    assert rig.connections.held_bytes == 0


def test_unread_answers_stop_a_pipeline_share_the_limit_and_expire(rig):
    for _ in range(4):
        rig.connect(head(16 * MB) * 50)
        rig.serve_normal()
    assert rig.begun.count(b"/%d" % (16 * MB)) == 4
    assert 32 * MB < rig.connections.held_bytes < 33 * MB
    rig.pass_seconds(http.UNREAD_S + 2)
    assert rig.connections.held_bytes == 0


def test_a_pipeline_of_large_answers_goes_on_as_it_is_read(rig):
    reader = rig.connect(head(8 * MB) * 3)
    reader.shutdown(socket.SHUT_WR)
    assert b"".join(iter(lambda: reader.recv(MB), b"")).count(b"\0") == 24 * MB


def test_answers_do_not_pile_up_behind_a_commit(tmp_path, monkeypatch):
    with closing(Engine(SqliteStore(tmp_path, sync=False), Settings())) as db:
        service, sent = Service(db, Clock(0, db.timeline), lambda _commit: None), []
        headers = {b"x-amz-target": target("CreateTable").encode()}
        create = Request(b"POST", b"/", headers, json.dumps(table()).encode())
        service.handle(create, lambda *_: sent.append("created"))
        monkeypatch.setattr(service, "_attempt", lambda *_: Reply(200, bytes(9 * MB)))
        service.handle(create, lambda *_: sent.append("first"))
        assert sent == []
        service.handle(create, lambda *_: sent.append("second"))
        assert sent == ["created", "first", "second"]


def test_a_large_request_waits_while_others_fill_the_room_for_decoding(rig):
    swelling = head("wait", MB) + b"[" * MB
    first = rig.connect(swelling)
    rig.serve_normal(50)
    second = rig.connect(swelling)
    rig.serve_normal(50)
    for connection in (first, second):
        assert len(rig.waiting) == 1
        rig.run(rig.waiting.pop())
        assert answer(connection)[0] == 200
        rig.serve_normal()
    assert rig.connections.working_bytes == rig.connections.held_bytes == 0


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (b"X: " + b"x" * 65_000 + b"\r\n\r\n", 200),
        (b"X: " + b"x" * 66_000 + b"\r\n\r\n", 400),
        (b"".join(b"X%d: x\r\n" % n for n in range(100)) + b"\r\n", 200),
        (b"".join(b"X%d: x\r\n" % n for n in range(101)) + b"\r\n", 400),
        (b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"X: x\r\n" * 3_200_000, 400),
        (b"Transfer-Encoding: chunked\r\n\r\n0\r\nX: " + b"x" * 19_200_000, 413),
    ],
    ids=["long", "too long", "many", "too many", "endless trailers", "an endless trailer"],
)
def test_headers_are_limited(rig, rest, status):
    assert answer(rig.connect(b"POST /0 HTTP/1.1\r\n" + rest))[0] == status


def test_json_that_would_swell_is_refused_but_brackets_in_strings_are_text(server):
    lists = b'{"Unknown": [' + b"[]," * (bodies.MAX_VALUES // 2) + b"[]]}"
    zipped = LIST | {"Content-Encoding": "gzip"}
    assert server.http("POST", "/", lists, LIST)[0].status == 413
    assert server.http("POST", "/", gzip.compress(lists), zipped)[0].status == 413
    assert server.http("POST", "/_thermo/faults", lists)[0].status == 413
    assert server.http("POST", "/", json.dumps({"Unknown": lists.decode()}), LIST)[0].status == 200


TEXT = st.text('"\\[{,a')
VALUES = st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@given(VALUES, st.integers(1, 9))
def test_values_are_counted_as_a_parser_finds_them(value, step_bytes):
    def inside(each):
        parts = list(each.values()) if isinstance(each, dict) else each
        return 0 if isinstance(each, str) else max(len(parts), 1) + sum(map(inside, parts))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "_STEP_BYTES", step_bytes)
        assert bodies.count_values(json.dumps(value).encode()) == inside(value)


@pytest.mark.parametrize("depth", [40, 300, 480, 490, 5000, 200_000])
def test_deep_nesting_is_refused_in_every_protocol(server, depth):
    value = b'{"L":[' * depth + b"]}" * depth
    put = b'{"TableName":"orders","Item":{"id":%b}}' % value
    cbor = cbor2.dumps({"Dimensions": 0})[:-1] + b"\x81" * depth + b"\0"
    form = b"Action=ListMetrics&Version=2010-08-01&" + b"a." * depth + b"a=1"
    for path, body, headers, cause in (
        ("/", put, {"X-Amz-Target": target("PutItem")}, b"nest"),
        ("/service/GraniteServiceVersion20100801/operation/ListMetrics", cbor, {}, b"nest"),
        ("/", form, {}, b"nest"),
        ("/_thermo/faults", b'{"key":{"id":%b}}' % value, {}, b"error"),
        ("/_thermo/clock/advance", b'{"seconds":%b}' % value, {}, b"error"),
    ):
        response, text = server.http("POST", path, body, headers)
        assert (response.status, cause in text) == (400, True), text[:200]
