"""Makes calls to an AWS account through boto3, with the user's usual profile and region."""

from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from thermodynamo.clock import real_time_s
from thermodynamo.collect.calls import SERVICES, AwsCall
from thermodynamo.engine.arns import REGION
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US, date_us
from thermodynamo.wire.messages import TIME_HEADER

try:
    import boto3
    import botocore.session
    from botocore import exceptions, xform_name
    from botocore.config import Config
except ImportError:
    raise ThermodynamoError(
        "collect needs boto3: pip install 'thermodynamo[aws]'. Or add --commands, to print the "
        "same calls for the AWS CLI."
    ) from None

_ATTEMPTS = 8  # When throttled, boto3 waits a random time, up to twice as long at each.
_ATTEMPTS_TO_CONNECT = 2
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class CallFailedError(ThermodynamoError):
    """A call that was denied, or failed even when tried again."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}" if code else message)
        self.code = code


class Account:
    """The clients of the three services, in one region."""

    def __init__(self, profile: str | None, region: str | None, endpoint: str | None) -> None:
        self._now_us: int | None = None
        config = Config(
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS}, connect_timeout=10
        )
        with _explained():
            core = botocore.session.Session(profile=profile)
            session = boto3.Session(botocore_session=core, region_name=region)
            self.region = session.region_name
            if endpoint and urlsplit(endpoint).hostname in _LOOPBACK:
                # A server on this machine needs neither a region nor the instance's role.
                self.region = self.region or REGION
                core.get_component("credential_provider").remove("iam-role")
                if session.get_credentials() is None:
                    core.set_credentials("local", "local")
            self._clients = {
                service: session.client(service, self.region, endpoint_url=endpoint, config=config)
                for service in set(SERVICES.values())
            }
        for client in self._clients.values():
            client.meta.events.register_first("needs-retry", _stop_if_unreachable)

    def pages(self, call: AwsCall) -> list[dict[str, Any]]:
        """All the pages of a call's reply, or CallFailedError."""
        send = getattr(self._clients[call.service], xform_name(call.operation))
        pages: list[dict[str, Any]] = []
        more: dict[str, str] = {}
        while True:
            with _explained():
                page = send(**call.parameters, **more)
            self._note_time(page.pop("ResponseMetadata")["HTTPHeaders"])
            pages.append(page)
            token = page.pop("NextToken", None)
            if not token or token == more.get("NextToken"):
                return pages
            more = {"NextToken": token}

    @property
    def now_us(self) -> int:
        """The time of the first reply on the service's own clock, or else this machine's time."""
        return self._now_us or int(real_time_s() * SECOND_US)

    def _note_time(self, headers: dict[str, str]) -> None:
        if self._now_us is None and (ours := headers.get(TIME_HEADER.decode())):
            self._now_us = int(ours)
        elif self._now_us is None and "date" in headers:
            self._now_us = date_us(parsedate_to_datetime(headers["date"]))

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


def _stop_if_unreachable(attempts: int, caught_exception: Exception | None, **_: object) -> None:
    """Backing off helps with throttles, but not with a wrong address."""
    if (
        isinstance(caught_exception, exceptions.ConnectionError)
        and attempts >= _ATTEMPTS_TO_CONNECT
    ):
        raise caught_exception


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        given = error.response.get("Error", {})
        raise CallFailedError(given.get("Code", ""), given.get("Message", "")) from None
    except exceptions.NoRegionError:
        raise CallFailedError("", "No region is set. Give --region, or set AWS_REGION.") from None
    except exceptions.NoCredentialsError:
        cause = "There are no AWS credentials. Give --profile, or sign in as for the AWS CLI."
        raise CallFailedError("", cause) from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise CallFailedError("", str(error)) from None
