"""Stops other sites' web pages from calling the server, which by default takes any signature.

A page reaches a local port either across origins, when its browser sends `Origin`, or under its
own name pointed at this machine, when its browser sends that name as `Host`.
"""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import structs

from thermodynamo.items.errors import AccessDeniedException
from thermodynamo.wire.messages import Reply, Request, api_error

_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")
_PRIVATE_ENDINGS = (".internal", ".local", ".svc")  # Nobody can register a name under these.


class BrowserPolicy:
    """Checks each request's Host and Origin, and answers CORS preflights."""

    def __init__(
        self, hosts: Iterable[str] = (), origins: Iterable[str] = (), *, private_names: bool = False
    ) -> None:
        """Names and origins to allow besides our own. `*` allows any. `private_names` allows
        those that only a private network can give out, as containers have."""
        self._private_names = private_names
        self._hosts = {*_LOCAL_NAMES, *(host.lower() for host in hosts)}
        self._origins = {origin.lower().rstrip("/").encode() for origin in origins}
        self._knows = lru_cache(maxsize=32)(self._is_known_host)

    def intercept(self, request: Request) -> Reply | None:
        """The reply that rejects a request or answers its preflight, or None to let it through."""
        host = request.headers.get(b"host", b"localhost")
        if not self._knows(host):
            return _refuse("Host", host, "--allow-host")
        origin = request.headers.get(b"origin")
        if origin is None or not is_from_another_site(request):
            return None
        if not self._lists(origin):
            return _refuse("Origin", origin, "--cors")
        if request.method != b"OPTIONS":
            return None
        return Reply(
            200,
            b"",
            headers=b"Access-Control-Allow-Methods: GET, POST, DELETE\r\n"
            b"Access-Control-Allow-Headers: %b\r\nAccess-Control-Max-Age: 600\r\n"
            % request.headers.get(b"access-control-request-headers", b"*"),
        )

    def share(self, origin: bytes, reply: Reply) -> Reply:
        """Adds the CORS headers that let a page read a reply, if its origin is allowed."""
        if not self._lists(origin):
            return reply
        # Not x-amz-crc32: a browser decompresses a reply before its page could check the sum.
        allowance = (
            b"Access-Control-Allow-Origin: %b\r\nVary: Origin\r\n"
            b"Access-Control-Expose-Headers: x-amzn-RequestId, Date\r\n" % origin
        )
        return structs.replace(reply, headers=reply.headers + allowance)

    def _lists(self, origin: bytes) -> bool:
        return b"*" in self._origins or origin.lower() in self._origins

    def _is_known_host(self, host: bytes) -> bool:
        try:
            name = (urlsplit(f"//{host.decode('latin-1')}").hostname or "").rstrip(".")
            if self._private_names and name.endswith(_PRIVATE_ENDINGS):
                return True
            if self._private_names and name and "." not in name:
                return True
            if not (name.endswith(".localhost") or self._hosts & {name, "*"}):
                ip_address(name)  # An address cannot be pointed elsewhere, as a name can.
        except ValueError:
            return False
        return True


def is_from_another_site(request: Request) -> bool:
    """Whether a request's Origin is not this server, by http or, behind a TLS proxy, by https."""
    host = request.headers.get(b"host", b"localhost")
    return request.headers.get(b"origin") not in (None, b"http://" + host, b"https://" + host)


def _refuse(header: str, value: bytes, option: str) -> Reply:
    shown = value[:200].decode("latin-1")
    error = AccessDeniedException(
        f"Requests with the {header} {shown!r} are refused. Serve with {option} to allow them."
    )
    return structs.replace(api_error(error), status=403)
