"""Which calls may leave an intercepted test: those passed through, or sent to a custom endpoint."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from thermodynamo.errors import ThermodynamoError

# The domains of every partition in botocore's partitions.json, and those of Amazon's own.
_AWS_HOST = re.compile(
    r"(^|\.)(amazonaws\.(com|com\.cn|eu)|amazonwebservices\.(com\.cn|eu)|amazon\.com|aws|"
    r"ic\.gov|sgov\.gov|aws\.scloud|adc-e\.uk)\.?$"
)


@dataclass(frozen=True, eq=False)
class Rules:
    """An interception's `passthrough` and `config`."""

    services: frozenset[str]
    urls: tuple[str, ...]  # Regular expressions.
    moto_config: Mapping[str, Any]

    @property
    def fake_keys(self) -> bool:
        return self.moto_config.get("core", {}).get("mock_credentials") is not False


in_force: list[Rules] = []


def read_rules(passthrough: Iterable[str], config: Mapping[str, Any] | None) -> Rules:
    if not isinstance(config, Mapping | None):
        raise ThermodynamoError(f"config is a dict, as moto takes it, not {config!r}.")
    services = {passthrough} if isinstance(passthrough, str) else set(passthrough)
    for name in services:
        if name not in _service_names():
            near = get_close_matches(str(name).lower(), _service_names(), 1, 0)
            raise ThermodynamoError(
                f"passthrough takes boto3's names of services, not {name!r}. Try {near[0]!r}."
            )
    # moto would keep its `passthrough` past the end of this interception, so we apply that.
    moto_config = dict(config or {})
    core = dict(moto_config.get("core", {}))
    passed = core.pop("passthrough", {})
    if "core" in moto_config:
        moto_config["core"] = core
    services.update(passed.get("services", ()))
    return Rules(frozenset(services), tuple(passed.get("urls", ())), moto_config)


@cache
def _service_names() -> list[str]:
    from botocore.session import Session

    return list(Session().get_available_services())


@contextmanager
def applied(rules: Rules) -> Iterator[None]:
    in_force.append(rules)
    try:
        yield
    finally:
        in_force.remove(rules)


def passes_through(service_name: str, url: str) -> bool:
    for rules in in_force:  # Every call comes here twice, and a loop is quicker than `any`.
        if service_name in rules.services:
            return True
        if rules.urls and any(re.match(each, url) for each in rules.urls):
            return True
    return False


def is_aws(url: str) -> bool:
    """Whether an address is AWS's, or one that moto has been told to take for S3's."""
    host = urlsplit(url).hostname or ""
    listed = os.environ.get("MOTO_S3_CUSTOM_ENDPOINTS", "").split(",")
    return bool(_AWS_HOST.search(host)) or any(
        each and url.startswith(each.strip()) for each in listed
    )


def aimed_elsewhere(client: Any) -> bool:
    """Whether the user gave a client an endpoint, and it is not AWS's."""
    resolver = client._ruleset_resolver
    chosen = resolver is None or resolver._builtins.get("SDK::Endpoint") is not None
    return chosen and not is_aws(client.meta.endpoint_url)
