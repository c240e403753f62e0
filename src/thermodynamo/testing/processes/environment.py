"""The environment variables that point another process's SDK at a database, with fake keys."""

import atexit
import os
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from thermodynamo.engine.arns import REGION
from thermodynamo.testing.local_service import open_services
from thermodynamo.testing.other_services import keys, rules

_ENDPOINT = "AWS_ENDPOINT_URL"
_ENDPOINTS = {
    "dynamodb": f"{_ENDPOINT}_DYNAMODB",
    "dynamodbstreams": f"{_ENDPOINT}_DYNAMODB_STREAMS",
    "cloudwatch": f"{_ENDPOINT}_CLOUDWATCH",
    "application-autoscaling": f"{_ENDPOINT}_APPLICATION_AUTO_SCALING",
}


def endpoint_variables(url: str, others_url: str) -> dict[str, str]:
    """Sends DynamoDB's calls to `url`, and other services' to `others_url` if bound for AWS."""
    variables = {
        name: url for service, name in _ENDPOINTS.items() if not rules.passes_through(service, "")
    }
    if not _has_passthrough():  # No variable exempts one service from the general endpoint.
        own = {name: each for name, each in os.environ.items() if name.startswith(_ENDPOINT)}
        for name in {_ENDPOINT, *own} - variables.keys():
            if not own.get(name) or rules.is_aws(own[name]):
                variables[name] = others_url
    return variables | {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false"}


def for_child(given: Mapping[str, str]) -> dict[str, str]:
    """What to add to `given`, the environment of a program that a test is about to start."""
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    from thermodynamo.testing.processes import gateway

    url = gateway.url()
    variables = endpoint_variables(url, url + gateway.OTHER_SERVICES)
    try:
        profiles = Session().full_config["profiles"]
    except BotoCoreError:  # A file that cannot be parsed is no reason not to start the program.
        profiles = {}
    if all(each.fake_keys for each in rules.in_force) and not _has_passthrough():
        regions = {name: each.get("region") for name, each in profiles.items()}
        variables |= {
            "AWS_CONFIG_FILE": _fake_profiles(tuple(({"default": None} | regions).items())),
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    served = {each.url for each in open_services()}

    def is_chosen(name: str) -> bool:
        """Whether the test set a variable for this child, itself or through `dynamo_endpoint`."""
        return name in given and (given[name] != os.environ.get(name) or given[name] in served)

    return {name: value for name, value in variables.items() if not is_chosen(name)}


def _has_passthrough() -> bool:
    return any(each.services or each.urls for each in rules.in_force)


@cache
def _fake_profiles(regions: tuple[tuple[str, str | None], ...]) -> str:
    """The path of a config file with the user's profiles' names and regions, and fake keys."""
    with tempfile.NamedTemporaryFile("w", prefix="thermodynamo-", delete=False) as file:
        for name, region in regions:
            quoted = f'"{name}"' if " " in name else name
            heading = name if name == "default" else f"profile {quoted}"
            file.write(
                f"[{heading}]\nregion = {region or REGION}\n"
                f"aws_access_key_id = {keys.KEY}\naws_secret_access_key = {keys.KEY}\n"
            )
    atexit.register(_remove, file.name, os.getpid())
    return file.name


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child inherits what is to be done at exit.
        Path(path).unlink(missing_ok=True)
