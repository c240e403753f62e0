"""An HTTP request and its reply as plain values, with no socket."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, json

from thermodynamo.engine.arns import REGION, REGION_NAME
from thermodynamo.items.errors import ApiError, RequestEntityTooLargeException

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

DYNAMODB_JSON = b"application/x-amz-json-1.0"
CONTROL_PREFIX = b"/_thermo/"
# On DescribeTable's reply: the database's own time, in microseconds since 1970. `Date` can't carry
# that, as SDKs sign by it.
TIME_HEADER = b"x-thermodynamo-time"
# Names the region of a request that has no signature, as the dashboard's and those in process.
REGION_HEADER = b"x-thermodynamo-region"
KMS_TARGET = b"TrentService."
MAX_BODY_BYTES = 16 * 1024 * 1024


class Request(Struct, gc=False):
    method: bytes
    path: bytes
    headers: dict[bytes, bytes]  # Names are in lower case.
    body: bytes


class Reply(Struct, gc=False):
    status: int
    body: bytes
    content_type: bytes = DYNAMODB_JSON
    headers: bytes = b""  # Any others, each ending in CRLF.
    delay_us: int = 0  # How long a fault holds it back.


class SlowReply(Reply, kw_only=True):
    """A reply that has yet to be worked out, which a server does on a thread of its own."""

    finish: Callable[[], Reply]  # It touches nothing that the database does, and raises nothing.

    def start(self) -> "Future[Reply]":
        return worker("forecasts").submit(self.finish)


class PendingReply(Reply, kw_only=True):
    """A reply that waits for jobs to end, while a server answers other requests."""

    is_ready: Callable[[], bool]
    finish: Callable[[], Reply]


@cache
def worker(name: str) -> "ThreadPoolExecutor":
    """One thread for each kind of slow work, so that much of it holds up requests no more."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, name)


SendReply = Callable[[Request, Reply], None]


class Backend(Protocol):
    """What a connection hands its requests to: a database's Service, or a fleet's router."""

    def handle(self, request: Request, send: SendReply) -> None:
        """Calls `send` once, now or later. A connection has one request here at a time."""

    def commit(self) -> None:
        """Called every second or so, whether or not there are requests."""


def is_for_sts(request: Request) -> bool:
    return b"x-amz-target" not in request.headers and b"Version=2011-06-15" in request.body


def region_of(request: Request) -> str:
    """The region in a request's signature, whose credential is key/day/region/service/..."""
    headers = request.headers
    if named := headers.get(REGION_HEADER):
        return _region_in(named + b"/")
    return _region_in(headers.get(b"authorization", b"").partition(b"/aws4_request")[0])


@lru_cache(maxsize=64)
def _region_in(scope: bytes) -> str:
    region = scope.rpartition(b"/")[0].rpartition(b"/")[2].decode("latin-1")
    return region if REGION_NAME.fullmatch(region) else REGION


def api_error(error: ApiError) -> Reply:
    return Reply(error.status, json.encode(error.body()))


def control_reply(content: object, status: int = 200) -> Reply:
    return Reply(status, json.encode(content), b"application/json")


def too_large() -> ApiError:
    return RequestEntityTooLargeException(
        f"The request is larger than the limit of {MAX_BODY_BYTES} bytes"
    )
