"""HTTP/1.1 on one connection, straight on the parser: a framework would halve our speed.

A connection has one request under way at a time, and begins the next only when the client has
taken the answer. A small request that arrives whole, as most do, skips all counting of memory.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from msgspec import structs

from thermodynamo.items.errors import ApiError, SerializationException
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.messages import (
    MAX_BODY_BYTES,
    Backend,
    Reply,
    Request,
    SlowReply,
    api_error,
    too_large,
)
from thermodynamo.wire.transport.bodies import MIN_COMPRESSED_BYTES, compress, unpack
from thermodynamo.wire.transport.connections import MAX_WORKING_BYTES, Connections
from thermodynamo.wire.transport.layouts import HeadLayout, layout_of
from thermodynamo.wire.transport.responses import encode

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 100
# How long a connection may go without finishing a request or moving `_PROGRESS_BYTES`:
STALLED_S = 10  # in the middle of a request,
UNREAD_S = 60  # with an answer to take,
IDLE_S = 300  # and with nothing under way.
_PROGRESS_BYTES = 64 * 1024
_MAX_FRAMED_BYTES = MAX_BODY_BYTES + 2 * 1024 * 1024  # With the chunks' framing and trailers.
_SMALL_BYTES = 16 * 1024
_ENTRY_BYTES = 200  # What Python adds to a header that it keeps.
_LINGER_S = 5  # How long a refused client may go on sending before it is cut off.
_TIMER_GRAIN_S = 0.001  # The loop rounds its timers to this, and a latency must not fall short.


def _size(path: bytes, headers: dict[bytes, bytes], entry_bytes: int) -> int:
    texts = len(path) + sum(map(len, headers)) + sum(map(len, headers.values()))
    return texts + entry_bytes * (len(headers) + 4)


class RequestTimeoutException(ApiError):
    status = 408


class Connection(asyncio.Protocol):
    """One client's socket: parses its requests, and sends the backend's replies in order."""

    def __init__(self, backend: Backend, policy: BrowserPolicy, others: Connections) -> None:
        self._backend = backend
        self._policy = policy
        self._others = others
        self._parser: HttpRequestParser | None = HttpRequestParser(self)
        # What waits for the answer that is under way, each with the memory that it holds.
        self._queue: deque[tuple[Callable[[], None], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._next_step: asyncio.Handle | None = None
        self._is_answering = self._client_is_behind = self._is_leaving = self._is_counted = False
        self._last: Request | None = None
        self._layout: HeadLayout | None = None
        self._seeks_layout = True  # Only once, as each new layout takes a millisecond to prepare.
        self._received_bytes = 0  # Of the request that is arriving, from its first whole read.
        self._first_read_bytes = 0  # Of the read that it shared with the request before.
        self._queued_bytes = self._answer_bytes = self._working_bytes = 0
        self._progress: tuple[object, ...] = ()
        self.quiet_s = 0
        self._start_request()

    def _start_request(self) -> None:
        self._is_parsing = False  # Whether the parser has begun a request, and not ended it.
        self._path = b""
        self._headers: dict[bytes, bytes] = {}
        self._repeated_headers = 0
        self._body = bytearray()
        self._body_bytes: int | None = None  # As declared, once the head is over.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)  # So we learn of any answer that is left over.
        self._others.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._let_go()

    @property
    def in_flight(self) -> bool:
        """Whether a request has begun to arrive, and is not yet answered."""
        return bool(self._received_bytes or self._path or self._is_answering or self._queue)

    def close(self) -> None:
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()
        self._let_go()

    def _let_go(self) -> None:
        self._parser = None
        self._start_request()
        self._queue.clear()
        if self._timer:
            self._timer.cancel()
        self._others.remove(self)

    def give_way(self, error: ApiError) -> None:
        if self._is_answering or self._client_is_behind or self._queue:
            self.abort()
        else:
            self._refuse(error)

    def tick(self) -> None:
        unread_bytes = self._transport.get_write_buffer_size()
        progress = (
            self._headers,  # Each request has its own, so requests need not note the time.
            self._received_bytes // _PROGRESS_BYTES,
            unread_bytes // _PROGRESS_BYTES,
            bool(self._path),
        )
        before, self._progress = self._progress, progress
        is_same = before and before[0] is progress[0] and before[1:] == progress[1:]
        self.quiet_s = self.quiet_s + 1 if is_same and not self._is_answering else 0
        if unread_bytes or self._is_leaving:
            if self.quiet_s >= (_LINGER_S if self._is_leaving else UNREAD_S):
                self.abort()
        elif self._path and self.quiet_s >= STALLED_S:
            self._refuse(RequestTimeoutException(f"The request stalled for {STALLED_S} seconds"))
        elif self.quiet_s >= IDLE_S:
            self.close()

    def pause_writing(self) -> None:
        self._client_is_behind = True

    def resume_writing(self) -> None:
        self._client_is_behind = False
        self._answer_bytes = 0
        self._go_on_soon()

    def eof_received(self) -> bool:
        """A client may stop sending before it has its answers."""
        self._in_turn(self._transport.close)
        return True

    def data_received(self, data: bytes) -> None:
        if self._parser is None:
            return
        may_be_whole = not self._is_parsing and len(data) <= _SMALL_BYTES
        if may_be_whole and self._layout and (request := self._layout.read(data)):
            self._headers, self._received_bytes = {}, 0
            self._take(request)
            return
        arriving = self._headers
        self._received_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
            return
        except HttpParserError as error:
            cause = error.__context__
            self._refuse(
                cause
                if isinstance(cause, ApiError)
                else SerializationException(f"The request is not valid HTTP/1.1: {error}")
            )
            return
        if self._headers is not arriving:
            self._received_bytes = 0
            if may_be_whole and self._seeks_layout and data.startswith(b"POST / "):
                self._layout, self._seeks_layout = layout_of(data), False
            if self._path or self._is_counted:
                self._first_read_bytes = len(data) if self._path else 0
                self._count()
        elif self._body_bytes is None and self._received_bytes > MAX_HEAD_BYTES:
            self._refuse(_head_too_large())
        elif self._received_bytes > _MAX_FRAMED_BYTES:
            self._refuse(too_large())
        elif len(self._headers) > MAX_HEADERS:
            self._refuse(_head_too_large())
        elif self._received_bytes + (self._body_bytes or 0) > _SMALL_BYTES:
            self._count()

    def _count(self) -> None:
        """Reports the memory that is held. A declared body counts in full, to be rejected early."""
        if self._transport.is_closing():
            return
        held_bytes = self._queued_bytes + self._answer_bytes
        if self._path:
            held_bytes += self._first_read_bytes + _size(self._path, self._headers, _ENTRY_BYTES)
            held_bytes += max(self._body_bytes or 0, self._received_bytes)
        self._is_counted = held_bytes > 0
        self._others.hold(self, held_bytes)

    def _decline_upgrade(self, rest: bytes) -> None:
        """Ignores an Upgrade header, at which the parser stops, by parsing again without it."""
        if self._parser is None or self._headers.pop(b"upgrade", None) is None:
            self._refuse(SerializationException("Only HTTP/1.1 is served"))
            return
        self._headers.pop(b"expect", None)  # Already answered.
        head = b"%b %b HTTP/1.1\r\n" % (self._parser.get_method(), self._path)
        head += b"".join(b"%b: %b\r\n" % header for header in self._headers.items())
        self._parser = HttpRequestParser(self)
        self._start_request()
        self._received_bytes = 0
        self.data_received(head + b"\r\n" + rest)

    def on_message_begin(self) -> None:
        self._is_parsing = True

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in self._headers:  # HTTP and signatures both read a repeated header as one list.
            self._repeated_headers += 1
            if self._repeated_headers + len(self._headers) > MAX_HEADERS:
                raise _head_too_large()
            value = b"%b,%b" % (self._headers[name].rstrip(), value)
        self._headers[name] = value

    def on_headers_complete(self) -> None:
        headers = self._headers
        if len(headers) > MAX_HEADERS or (
            self._received_bytes > _SMALL_BYTES and _size(self._path, headers, 4) > MAX_HEAD_BYTES
        ):
            raise _head_too_large()
        self._body_bytes = int(headers.get(b"content-length", 0))
        if self._body_bytes > MAX_BODY_BYTES:
            raise too_large()
        if b"expect" in headers:
            self._in_turn(partial(self._transport.write, b"HTTP/1.1 100 Continue\r\n\r\n"))

    def on_body(self, part: bytes) -> None:
        self._body += part
        if len(self._body) > MAX_BODY_BYTES:
            raise too_large()

    def on_message_complete(self) -> None:
        parser = self._parser
        if parser is None or parser.should_upgrade():
            return
        if len(self._headers) > MAX_HEADERS:  # Trailers join them.
            raise _head_too_large()
        request = Request(parser.get_method(), self._path, self._headers, bytes(self._body))
        self._start_request()
        if not parser.should_keep_alive():
            self._last, self._parser = request, None
        self._take(request)

    def _take(self, request: Request) -> None:
        if self._is_answering or self._client_is_behind or self._queue:
            self._put_off(request)
        else:
            self._begin(request)

    def _begin(self, request: Request) -> None:
        self._is_answering = True
        if len(request.body) > _SMALL_BYTES or b"content-encoding" in request.headers:
            self._begin_large(request)
        elif (reply := self._policy.intercept(request)) is None:
            self._backend.handle(request, self._send)
        else:
            self._send(request, reply)

    def _begin_large(self, request: Request) -> None:
        if self._others.working_bytes > MAX_WORKING_BYTES:
            self._others.after_work(self._try_again)
            self._put_off(request, first=True)
            return
        try:
            if (reply := self._policy.intercept(request)) is None:
                self._working_bytes = unpack(request)
        except ApiError as error:
            reply = api_error(error)
        if reply is None:
            self._others.working_bytes += self._working_bytes
            self._backend.handle(request, self._end_large)
        else:
            self._send(request, reply)

    def _end_large(self, request: Request, reply: Reply) -> None:
        self._others.end_work(self._working_bytes)
        request.body = b""  # Or an answer that a fault holds back would keep it.
        self._send(request, reply)

    def _try_again(self) -> None:
        self._is_answering = False
        self._go_on_soon()

    def _send(self, request: Request, reply: Reply) -> None:
        if self._transport.is_closing():
            return
        if type(reply) is SlowReply:
            finished = asyncio.wrap_future(reply.start())
            finished.add_done_callback(lambda done: self._send(request, done.result()))
            return
        if reply.delay_us:
            self._send_late(request, reply)
            return
        if b"origin" in request.headers:
            reply = self._policy.share(request.headers[b"origin"], reply)
        if len(reply.body) >= MIN_COMPRESSED_BYTES and b"accept-encoding" in request.headers:
            reply = compress(reply, request.headers[b"accept-encoding"])
        is_last = request is self._last
        response = encode(reply, b"Connection: close\r\n" if is_last else b"")
        if request.method == b"HEAD":
            response = response.removesuffix(reply.body)
        self._transport.write(response)
        self._is_answering = False
        if len(response) > _SMALL_BYTES or self._is_counted:
            # The whole answer stays in memory until its last byte has gone.
            self._answer_bytes = len(response) if self._client_is_behind else 0
            self._count()
        if is_last:
            self._transport.close()
        elif self._queue:
            self._go_on_soon()

    def _send_late(self, request: Request, reply: Reply) -> None:
        delay_s, on_time = reply.delay_us / SECOND_US, structs.replace(reply, delay_us=0)
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(delay_s + 2 * _TIMER_GRAIN_S, self._send, request, on_time)
        self._answer_bytes = len(reply.body)
        self._count()

    def _put_off(self, request: Request, *, first: bool = False) -> None:
        size_bytes = len(request.body) + _size(request.path, request.headers, _ENTRY_BYTES)
        self._wait(partial(self._begin, request), size_bytes, first=first)

    def _in_turn(self, action: Callable[[], None]) -> None:
        if self._is_answering or self._client_is_behind or self._queue:
            self._wait(action, _ENTRY_BYTES)
        else:
            action()

    def _wait(self, action: Callable[[], None], size_bytes: int, *, first: bool = False) -> None:
        """Queues an action behind the current answer. Nothing is read until it is done."""
        if self._transport.is_closing():
            return
        self._transport.pause_reading()
        self._queue.insert(0 if first else len(self._queue), (action, size_bytes))
        self._queued_bytes += size_bytes
        self._count()

    def _go_on_soon(self) -> None:
        """Schedules the next queued action: one a turn, so that a pipeline can't hog the loop."""
        if self._next_step is None:
            self._next_step = asyncio.get_running_loop().call_soon(self._go_on)

    def _go_on(self) -> None:
        self._next_step = None
        if self._is_answering or self._client_is_behind or self._transport.is_closing():
            return
        if self._queue:
            action, size_bytes = self._queue.popleft()
            self._queued_bytes -= size_bytes
            action()
            self._go_on_soon()
        self._count()
        if not (self._queue or self._transport.is_closing()):
            self._transport.resume_reading()

    def _refuse(self, error: ApiError) -> None:
        """Sends an error and ends the connection, though not at once: a reset would lose it."""
        if self._parser is None:
            return
        self._parser = None
        self._start_request()
        self._received_bytes = 0
        self._in_turn(partial(self._leave, api_error(error)))
        self._count()

    def _leave(self, reply: Reply) -> None:
        self._is_leaving = True
        self._transport.write(encode(reply, b"Connection: close\r\n"))
        self._transport.write_eof()
        self._others.see_off(self)


def _head_too_large() -> ApiError:
    return SerializationException(
        f"The headers are over the limit of {MAX_HEAD_BYTES} bytes, or of {MAX_HEADERS} in number"
    )
