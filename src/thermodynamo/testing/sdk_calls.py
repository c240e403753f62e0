"""Hooks in botocore and aiobotocore that hand a request to a database in place of a socket.

They are set on the classes, so they catch clients that already exist. They stay once set, and pass
on whatever `routing` has no database for. All between a call and its socket runs as it always does:
validation, serializing, the user's event handlers, parsing and retries.
"""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from inspect import Signature, signature
from itertools import count
from math import inf
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from botocore.awsrequest import AWSResponse
from botocore.client import BaseClient
from botocore.config import Config
from botocore.endpoint import Endpoint
from botocore.exceptions import ReadTimeoutError
from botocore.session import Session

from thermodynamo.engine.arns import REGION
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.testing import routing
from thermodynamo.testing.local_service import LocalService
from thermodynamo.wire.messages import MAX_BODY_BYTES, Request, api_error, too_large

KEY = "thermodynamo"
# A name that can never resolve (RFC 6761), and that moto does not take for one of AWS's.
_HOST = "thermodynamo.invalid"
URL = f"http://{_HOST}"

_Method = Callable[..., Any]
_request_numbers = count()


def hook(owner: type, name: str) -> Callable[[_Method], None]:
    """Replaces a method with a function that is given the original as its first argument."""

    def replace(replacement: _Method) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, method)

    return replace


def optional(module: str) -> ModuleType | None:
    """Imported now if it is installed: a test may import it later, when it is too late to hook."""
    try:
        return import_module(module)
    except ImportError:
        return None


def install() -> None:
    @hook(Session, "create_client")
    def _create(original: _Method, *args: Any, **kwargs: Any) -> Any:
        arguments = _client_arguments(original, args, kwargs)
        if arguments is None:
            return original(*args, **kwargs)
        return _marked(original(**arguments), arguments)

    @hook(BaseClient, "_resolve_endpoint_ruleset")
    def _resolve(original: _Method, client: Any, *args: Any, **kwargs: Any) -> Any:
        return _our_address(client, *args, **kwargs) or original(client, *args, **kwargs)

    @hook(Endpoint, "_send")
    def _send(original: _Method, endpoint: Any, request: Any) -> Any:
        service = _service_for(endpoint, request)
        if service is None:
            return original(endpoint, request)
        return _respond(service, endpoint, request, AWSResponse)

    if optional("aiobotocore.session"):
        _install_async()


def _install_async() -> None:
    import asyncio

    from aiobotocore.awsrequest import AioAWSResponse
    from aiobotocore.client import AioBaseClient
    from aiobotocore.endpoint import AioEndpoint
    from aiobotocore.session import AioSession

    @hook(AioSession, "_create_client")
    async def _create(original: _Method, *args: Any, **kwargs: Any) -> Any:
        arguments = _client_arguments(original, args, kwargs)
        if arguments is None:
            return await original(*args, **kwargs)
        return _marked(await original(**arguments), arguments)

    @hook(AioBaseClient, "_resolve_endpoint_ruleset")
    async def _resolve(original: _Method, client: Any, *args: Any, **kwargs: Any) -> Any:
        return _our_address(client, *args, **kwargs) or await original(client, *args, **kwargs)

    @hook(AioEndpoint, "_send")
    async def _send(original: _Method, endpoint: Any, request: Any) -> Any:
        service = _service_for(endpoint, request)
        if service is None:
            return await original(endpoint, request)
        await asyncio.sleep(0)  # Other tasks run while a real request is under way.
        return _respond(service, endpoint, request, AioAWSResponse)


@cache
def _signature(create_client: _Method) -> Signature:
    return signature(create_client)


def _client_arguments(
    create_client: _Method, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any] | None:
    """For a client that we will answer, fills in all that the SDK would go looking for."""
    if not routing.intercepting:
        return None
    given = dict(_signature(create_client).bind(*args, **kwargs).arguments)
    if given["service_name"] not in routing.SERVICES:
        return None
    routing.answering.set(next(reversed(routing.intercepting), None))
    session = given["self"]
    config = given.get("config") or session.get_default_client_config()
    if given.get("aws_access_key_id") is None and session._credentials is None:
        given |= {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}
    if not session._resolve_region_name(given.get("region_name"), config):
        given["region_name"] = REGION
    mode = (config and config.defaults_mode) or session.get_config_variable("defaults_mode")
    if mode.lower() == "auto":  # It would ask the instance metadata service for a region.
        standard = Config(defaults_mode="standard")
        given["config"] = config.merge(standard) if config else standard
    return given


def _marked(client: Any, arguments: dict[str, Any]) -> Any:
    host = client._endpoint.host
    at_aws = ".amazonaws." in host or host.endswith(".aws")
    client._endpoint.made_for_tests = at_aws and arguments.get("aws_access_key_id") == KEY
    return client


def _our_address(
    client: Any, operation_model: Any, params: Any, request_context: Any, *_: Any, **__: Any
) -> tuple[str, dict[str, str], dict[str, str]] | None:
    """Both AWS's address, which may name the account, and a signature would need credentials."""
    if routing.route(client._endpoint) is None:
        return None
    if routing.is_for_moto(client._endpoint, operation_model.name, params):
        return None  # moto knows a call by AWS's address. If it lets one by, `_send` takes it.
    request_context["auth_type"] = "none"
    client._endpoint.read_timeout_s = client.meta.config.read_timeout or inf
    return URL, {}, {}


def _service_for(endpoint: Any, request: Any) -> LocalService | None:
    service = routing.route(endpoint)
    if service is None and (vars(endpoint).get("made_for_tests") or request.url.startswith(URL)):
        raise ThermodynamoError(
            "This client belongs to a test whose database is gone, so its call was not sent to "
            "AWS. Use it under the dynamo fixture or thermodynamo.intercept()."
        )
    return service


def _respond(service: LocalService, endpoint: Any, request: Any, response_class: type) -> Any:
    headers = {name.lower().encode(): _bytes(value) for name, value in request.headers.items()}
    headers[b"host"] = _HOST.encode()
    path = urlsplit(request.url).path or "/"
    body = _bytes(request.body or b"")
    if len(body) > MAX_BODY_BYTES:
        reply = api_error(too_large())
    else:
        reply = service.call(Request(request.method.encode(), path.encode(), headers, body))
    if delay_s := reply.delay_us / SECOND_US:
        timeout_s = vars(endpoint).get("read_timeout_s", inf)
        service.wait(min(delay_s, timeout_s))
        if delay_s >= timeout_s:
            raise ReadTimeoutError(endpoint_url=request.url)
    reply_headers = {
        "content-type": reply.content_type.decode(),
        "x-amzn-requestid": f"{next(_request_numbers):052X}",
    }
    for line in reply.headers.decode().splitlines():
        name, _, value = line.partition(": ")
        reply_headers[name.lower()] = value
    response = response_class(request.url, reply.status, reply_headers, None)
    response._content = reply.body
    return response


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)
