"""Computes AWS Signature Version 4, which the server checks and our commands send."""

import hmac
import posixpath
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from time import gmtime, strftime
from urllib.parse import quote, unquote_to_bytes

from thermodynamo.wire.access.credentials import AccessKey
from thermodynamo.wire.messages import Request

ALGORITHM = b"AWS4-HMAC-SHA256"
TERMINATOR = b"aws4_request"


def stamp(time_s: float) -> str:
    return strftime("%Y%m%dT%H%M%SZ", gmtime(time_s))


def normalized(target: bytes) -> bytes:
    """A path, with any query after it, as it is signed: with no empty, `.` or `..` segments."""
    path, mark, query = target.partition(b"?")
    short = posixpath.normpath(b"/" + path.lstrip(b"/"))
    ending = b"/" if path.endswith(b"/") and short != b"/" else b""
    return short + ending + mark + query


def signature(
    request: Request, names: Iterable[bytes], time: bytes, scope: bytes, secret: bytes
) -> bytes:
    """A request's signature, in hex.

    `names` are the headers that are signed, `time` is the `stamp` of the signing, and `scope` is
    day/region/service/aws4_request.
    """
    path, _, query = normalized(request.path).partition(b"?")
    headers, names = request.headers, sorted(names)
    canonical = (
        request.method,
        quote(path).encode(),  # AWS escapes the escaped path again.
        _canonical_query(query) if query else b"",
        *(b"%b:%b" % (name, b" ".join(headers[name].split())) for name in names),
        b"",
        b";".join(names),
        sha256(request.body).hexdigest().encode(),
    )
    digest = sha256(b"\n".join(canonical)).hexdigest().encode()
    text = b"\n".join((ALGORITHM, time, scope, digest))
    return hmac.digest(_signing_key(secret, scope), text, "sha256").hex().encode()


def sign(request: Request, key: AccessKey, service: bytes, now_s: float) -> None:
    """Adds X-Amz-Date and Authorization to a request. All the headers that it has are signed."""
    headers = request.headers
    headers[b"x-amz-date"] = time = stamp(now_s).encode()
    if key.token:
        headers[b"x-amz-security-token"] = key.token
    scope = b"/".join((time[:8], b"us-east-1", service, TERMINATOR))
    headers[b"authorization"] = b"%b Credential=%b/%b, SignedHeaders=%b, Signature=%b" % (
        ALGORITHM,
        key.id,
        scope,
        b";".join(sorted(headers)),
        signature(request, headers, time, scope, key.secret),
    )


def _canonical_query(query: bytes) -> bytes:
    pairs = sorted(
        [quote(unquote_to_bytes(part), "") for part in field.partition(b"=")[::2]]
        for field in query.split(b"&")
    )
    return "&".join(map("=".join, pairs)).encode()


@lru_cache(maxsize=256)
def _signing_key(secret: bytes, scope: bytes) -> bytes:
    key = b"AWS4" + secret
    for step in scope.split(b"/"):
        key = hmac.digest(key, step, "sha256")
    return key
