"""Hands a request to moto, which is imported and started only when a test first needs it."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

from botocore.awsrequest import AWSPreparedRequest, AWSResponse, HeadersDict

from thermodynamo.engine.arns import ACCOUNT
from thermodynamo.errors import ThermodynamoError
from thermodynamo.testing import routing
from thermodynamo.testing.local_service import Parent
from thermodynamo.testing.other_services import rules

# The same user as moto's, so that the answer does not change once moto has started.
_IDENTITY = f"""<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
<GetCallerIdentityResult><Account>{ACCOUNT}</Account><UserId>AKIAIOSFODNN7EXAMPLE</UserId>
<Arn>arn:aws:sts::{ACCOUNT}:user/moto</Arn></GetCallerIdentityResult>
</GetCallerIdentityResponse>""".encode()


def is_running() -> bool:
    """Whether moto is on, be it started by us or by the test."""
    mock = getattr(sys.modules.get("moto.core.models"), "MockAWS", None)
    return bool(mock and mock._nested_count)


def reset() -> None:
    """Empties moto's services, if it has been imported."""
    if backends := getattr(sys.modules.get("moto.core.base_backend"), "BackendDict", None):
        backends.reset()


def answer(service_name: str, request: Any) -> Any:
    """moto's response, or None if the test's own moto was told to pass this request through."""
    if (service := routing.current()) and service.parent:
        return _ask_parent(service.parent, service_name, request)
    if service_name == "sts" and _asks_who_it_is(request):
        response = AWSResponse(request.url, 200, {}, BytesIO(_IDENTITY))
        response._content = _IDENTITY
        return response
    try:
        if service_name in ("cloudformation", "lambda"):
            from thermodynamo.testing.other_services import moto_resources

            moto_resources.install()
        _start()
        return _ask(service_name, request)
    except ImportError as error:
        remedy = f"Run: pip install 'moto[{service_name.replace('lambda', 'awslambda')}]>=5'"
        raise _not_sent(service_name, f"moto could not be loaded ({error}). {remedy}") from error


def start_if_installed() -> None:
    with suppress(ImportError):
        _start()


class _Body(BytesIO):
    """A response's body, with the method that botocore reads it by."""

    def stream(self) -> Iterator[bytes]:
        yield self.read()


def _ask_parent(parent: Parent, service_name: str, request: Any) -> Any:
    """In a forked child, has the parent's moto answer, since writes to this copy would be lost."""
    if hasattr(request.body, "read"):
        request.body = request.body.read()
    parts = request.method, request.url, dict(request.headers), request.body
    if reply := parent(_answer_child, (service_name, *parts)):
        status, headers, body = reply
        return AWSResponse(request.url, status, headers, _Body(body))
    return None


def _answer_child(
    service_name: str, method: str, url: str, headers: dict[str, Any], body: Any
) -> tuple[int, dict[str, Any], bytes] | None:
    if not routing.intercepting:
        raise ThermodynamoError("This process's test is over, so its call was not sent to AWS.")
    reply = answer(service_name, AWSPreparedRequest(method, url, HeadersDict(headers), body, False))
    return (reply.status_code, dict(reply.headers), reply.content) if reply else None


def _asks_who_it_is(request: Any) -> bool:
    # A running moto knows of assumed roles, and the variable gives it another account.
    if is_running() or "MOTO_ACCOUNT_ID" in os.environ:
        return False
    return "Action=GetCallerIdentity" in str(request.body)


def _ask(service_name: str, request: Any) -> Any:
    from moto.backends import get_service_from_url
    from moto.core import config
    from moto.core.botocore_stubber import BotocoreStubber

    for each in rules.in_force:  # moto puts its defaults back when it stops.
        config.default_user_config.update(each.moto_config)  # type: ignore[typeddict-item]
    stubber = BotocoreStubber()
    stubber.enabled = True
    response = stubber("before-send", request)
    if response is None and not (
        config.passthrough_url(request.url)
        or config.passthrough_service(get_service_from_url(request.url) or "")
    ):
        raise _not_sent(service_name, f"moto does not know {request.url.partition('?')[0]}")
    return response


def _not_sent(service_name: str, cause: str) -> ThermodynamoError:
    return ThermodynamoError(
        f"This call to {service_name} was not sent to AWS. Thermodynamo hands other services to "
        f'moto, but {cause}. To really call the service, give passthrough=["{service_name}"].'
    )


def _start() -> None:
    with routing.lock:
        if is_running():
            return
        from moto.core.models import MockAWS, botocore_stubber, responses_mock
        from requests.adapters import HTTPAdapter

        mocked_by_test = getattr(HTTPAdapter.send, "__module__", "") != HTTPAdapter.__module__
        # We are in the middle of a test, which has its keys and session already.
        mock = MockAWS({"core": {"mock_credentials": False, "reset_boto3_session": False}})
        mock.start(reset=False)
        routing.cleanup.callback(lambda: mock.stop(remove_data=not routing.keeping_data.get()))
        # Its own hook in botocore would take the calls that are to pass through.
        botocore_stubber.enabled = False
        routing.cleanup.callback(setattr, botocore_stubber, "enabled", True)
        if mocked_by_test:  # moto's mock of `requests` would cover the test's, and outlast it.
            responses_mock.stop()
