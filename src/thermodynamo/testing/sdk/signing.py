"""Hooks that choose the keys which sign a call: fake ones, unless the call may leave the test."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from botocore import credentials
from botocore.session import Session
from botocore.signers import RequestSigner

from thermodynamo.testing import routing
from thermodynamo.testing.hooks import Method, hook, optional
from thermodynamo.testing.other_services import keys

# Sources that only a user's real credentials come from, and that may go out to refresh them.
_USERS_OWN = ("iam-role", "container-role", "custom-process", "sso", "login")


def install() -> None:
    @hook(Session, "get_credentials")
    def _get(original: Method, session: Any) -> Any:
        if _needs_fakes(session):
            return keys.fake_credentials(credentials.Credentials)
        return original(session)

    # A property, because a client that already exists has bound the signer's methods.
    RequestSigner._credentials = property(
        lambda signer: vars(signer).get("stand_in") or vars(signer)["_credentials"],
        lambda signer, value: vars(signer).update(_credentials=value),
    )

    if aio := optional("aiobotocore.session"):
        from aiobotocore.credentials import AioCredentials

        @hook(aio.AioSession, "get_credentials")
        async def _get_async(original: Method, session: Any) -> Any:
            if _needs_fakes(session):
                return keys.fake_credentials(AioCredentials)
            return await original(session)


def _needs_fakes(session: Any) -> bool:
    """Whether a session should get fake keys. They are not cached, so they end with the test."""
    if not is_for_test(session):
        return False
    if session._credentials is None or any(_is(session, each) for each in _USERS_OWN):
        return True
    return _is_default(session) and not _is(session, "explicit")


def is_for_test(session: Any) -> bool:
    """Whether a session is being used in a test, or was made in one.

    boto3's default session is the whole program's, even if a test was the first to need it.
    """
    return bool(routing.intercepting) or (
        "made_in_test" in vars(session) and not _is_default(session)
    )


def _is_default(session: Any) -> bool:
    default = getattr(sys.modules.get("boto3"), "DEFAULT_SESSION", None)
    return session is getattr(default, "_session", None)


def _is(owner: Any, method: str) -> bool:
    return getattr(vars(owner)["_credentials"], "method", None) == method


def sign_for_moto(client: Any, credentials_class: type) -> None:
    """Gives fake keys to a client from before the test, which might go out to refresh its own."""
    if "test_session" in vars(client) or _is(client._request_signer, "explicit"):
        client._request_signer.stand_in = None  # moto knows an assumed role by its key.
    else:
        sign_with_fakes(client, credentials_class)


def sign_with_fakes(client: Any, credentials_class: type) -> None:
    client._request_signer.stand_in = keys.fake_credentials(credentials_class)


def sign_for_outside(client: Any) -> None:
    client._request_signer.stand_in = vars(client).get("own_keys")


def lacks_own_keys(client: Any) -> bool:
    """Whether a client was made with fake keys, and the user's have yet to be looked up."""
    return _is(client._request_signer, keys.FAKE) and "own_keys" not in vars(client)


@contextmanager
def own_key_lookup(client: Any, credentials_module: ModuleType) -> Iterator[Any]:
    """Yields the SDK's credential resolver. Only a call to AWS may ask for an instance's role."""
    with keys.own_environment(metadata=not client._endpoint.aimed_elsewhere):
        yield credentials_module.create_credential_resolver(client.test_session)
