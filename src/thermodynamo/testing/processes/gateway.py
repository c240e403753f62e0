"""The loopback port at which a test's child programs reach whichever database is intercepting.

It is opened when a test first starts a program, and stays open, since a pool may outlast the test.
"""

import asyncio
import os
import threading
from functools import cache

from thermodynamo.testing import routing
from thermodynamo.wire.access.browsers import BrowserPolicy
from thermodynamo.wire.messages import Reply, Request, SendReply
from thermodynamo.wire.transport import server

OTHER_SERVICES = "/other-services"


class _Gateway:
    def handle(self, request: Request, send: SendReply) -> None:
        service = routing.current()
        if service is None:
            reply = _refusal("This process belongs to a test that is over.")
        elif request.path.startswith(OTHER_SERVICES.encode()):
            reply = _refusal(
                "A program that a test starts reaches only DynamoDB. To reach moto, fork instead. "
                "To really call the service, give passthrough."
            )
        else:
            reply = service.call(request)
        send(request, reply)

    def commit(self) -> None:
        """A database in memory has nothing to commit."""


def _refusal(cause: str) -> Reply:
    # An SDK that expects JSON shows a body that it cannot parse as the error's message.
    body = (
        "<ErrorResponse><Error><Code>NotSentToAWS</Code><Message>"
        f"Thermodynamo did not send this call to AWS. {cause}</Message></Error></ErrorResponse>"
    )
    return Reply(400, body.encode(), content_type=b"text/xml")


@cache
def _open(_process_id: int) -> str:
    listener = server.listen("127.0.0.1", 0, loopback_only=True)
    work = server.serve_until(asyncio.Event(), listener, _Gateway(), BrowserPolicy())
    threading.Thread(target=asyncio.run, args=[work], name="thermodynamo", daemon=True).start()
    return server.url_of(listener)


def url() -> str:
    """The gateway's URL or, where sockets are forbidden, one at which nothing can listen."""
    try:
        with routing.lock:
            return _open(os.getpid())  # A forked child lacks its parent's thread.
    except Exception:  # pytest-socket and its like each raise their own.
        return "http://127.0.0.1:0"
