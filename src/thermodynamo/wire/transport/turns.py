"""Has a busy server parse all its requests, then handle them all, then send all the answers.

That is quicker than taking each request through, since a step's code stays in the processor's
cache, and the system calls come together.
"""

import asyncio
import logging
from functools import partial

from thermodynamo.items.errors import InternalServerError
from thermodynamo.wire.messages import Backend, Reply, Request, SendReply, api_error

_MAX_HELD_BYTES = 16 * 1024  # A larger reply goes at once, as only then is its memory counted.


class InTurns:
    """A backend that hands on its requests once the event loop has read all that has arrived."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._arrived: list[tuple[Request, SendReply]] = []
        self._answered: list[tuple[SendReply, Request, Reply]] | None = None  # During a turn.

    def handle(self, request: Request, send: SendReply) -> None:
        if not self._arrived:
            loop = asyncio.get_running_loop()
            loop.call_soon(loop.call_soon, self._take_turn)  # After one more look at the sockets.
        self._arrived.append((request, send))

    def commit(self) -> None:
        self._backend.commit()

    def _take_turn(self) -> None:
        arrived, self._arrived = self._arrived, []
        self._answered = []
        handle, answer = self._backend.handle, self._answer
        for request, send in arrived:
            try:
                handle(request, partial(answer, send))
            except Exception:  # It must not cost the others their answers.
                logging.getLogger("thermodynamo").exception("A request failed because of a bug.")
                answer(send, request, api_error(InternalServerError("Internal server error")))
        answered, self._answered = self._answered, None
        for send, request, reply in answered:
            send(request, reply)

    def _answer(self, send: SendReply, request: Request, reply: Reply) -> None:
        if self._answered is None or len(reply.body) > _MAX_HELD_BYTES:
            send(request, reply)
        else:
            self._answered.append((send, request, reply))
