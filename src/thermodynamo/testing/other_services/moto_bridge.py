"""Hands a request to moto, which is imported and started only when a test first needs it."""

import os
import sys
from io import BytesIO
from typing import Any

from botocore.awsrequest import AWSResponse

from thermodynamo.engine.arns import ACCOUNT
from thermodynamo.errors import ThermodynamoError
from thermodynamo.testing import routing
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
    if service_name == "sts" and _asks_who_it_is(request):
        response = AWSResponse(request.url, 200, {}, BytesIO(_IDENTITY))
        response._content = _IDENTITY
        return response
    try:
        _start()
        return _ask(service_name, request)
    except ImportError as error:
        remedy = f"Run: pip install 'moto[{service_name.replace('lambda', 'awslambda')}]>=5'"
        raise _not_sent(service_name, f"moto could not be loaded ({error}). {remedy}") from error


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
        routing.cleanup.callback(mock.stop)
        # Its own hook in botocore would take the calls that are to pass through.
        botocore_stubber.enabled = False
        routing.cleanup.callback(setattr, botocore_stubber, "enabled", True)
        if mocked_by_test:  # moto's mock of `requests` would cover the test's, and outlast it.
            responses_mock.stop()
