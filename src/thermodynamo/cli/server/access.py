"""Chooses who may call the server, from `serve`'s options for keys, hosts and origins."""

from pathlib import Path

from thermodynamo.errors import ThermodynamoError
from thermodynamo.wire.access.browsers import BrowserPolicy


def choose_policy(
    credentials: Path | None, no_auth: bool, hosts: tuple[str, ...], cors: tuple[str, ...]
) -> BrowserPolicy:
    origins = [each.strip() for listed in cors for each in listed.split(",")]
    if credentials is None:
        # In a network of containers, clients use names that we cannot know.
        return BrowserPolicy(hosts, origins, private_names=no_auth)
    if no_auth:
        raise ThermodynamoError("Give either --credentials or --no-auth, not both.")
    from thermodynamo.wire.access.credentials import read_keys
    from thermodynamo.wire.access.key_policy import KeyPolicy

    return KeyPolicy(read_keys(credentials), hosts, origins)
