"""Reads access keys from an AWS credentials file or the environment. No error quotes a value."""

import configparser
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import read_at_most

_MAX_FILE_BYTES = 1024 * 1024
_ID, _SECRET, _TOKEN = "aws_access_key_id", "aws_secret_access_key", "aws_session_token"


@dataclass(frozen=True)
class AccessKey:
    id: bytes
    secret: bytes = field(repr=False)
    token: bytes = field(default=b"", repr=False)


def read_keys(path: Path) -> dict[bytes, AccessKey]:
    """Every profile's key, by its id."""
    keys: dict[bytes, AccessKey] = {}
    for name, profile in _profiles(path).items():
        key = _key(profile, f"{path}: The profile {name!r}")
        if key and keys.setdefault(key.id, key) != key:
            raise ThermodynamoError(
                f"{path}: The profile {name!r} repeats a key id, with another secret or token."
            )
    if not keys:
        raise ThermodynamoError(f"{path}: No profile has an {_ID} and an {_SECRET}.")
    return keys


def own_key() -> AccessKey | None:
    """The key that an SDK would take from the environment, or else from the profile."""
    variables = {name: os.environ.get(name.upper(), "") for name in (_ID, _SECRET, _TOKEN)}
    if key := _key(variables, "The environment"):
        return key
    name = os.environ.get("AWS_PROFILE") or os.environ.get("AWS_DEFAULT_PROFILE") or "default"
    for variable, usual in (
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ("AWS_CONFIG_FILE", "~/.aws/config"),
    ):
        path = Path(os.path.expanduser(os.environ.get(variable, usual)))
        profiles = _profiles(path) if os.path.exists(path) else {}
        profile = profiles.get(name) or profiles.get(f"profile {name}", {})
        if key := _key(profile, f"{path}: The profile {name!r}"):
            return key
    return None


def _profiles(path: Path) -> dict[str, dict[str, str]]:
    data = read_at_most(path, _MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise ThermodynamoError(f"{path}: A credentials file may be at most 1 MB.")
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ThermodynamoError(f"{path}: This is not UTF-8 text. Save it as UTF-8.") from None
    # With no default section, a profile named DEFAULT lends nothing to the others.
    parser = configparser.RawConfigParser(
        strict=False, default_section="", inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_file(line.strip() for line in lines)  # An indent would continue a value.
    except configparser.MissingSectionHeaderError as error:
        raise ThermodynamoError(
            f"{path}, line {error.lineno}: Start with a profile's name, such as [default]."
        ) from None
    except configparser.ParsingError as error:
        raise ThermodynamoError(
            f"{path}, line {error.errors[0][0]}: Write a [profile], NAME = VALUE or a # comment."
        ) from None
    return {name.strip(): dict(parser[name]) for name in parser.sections()}


def _key(profile: dict[str, str], where: str) -> AccessKey | None:
    written_token = profile.get(_TOKEN) or profile.get("aws_security_token", "")
    key_id, secret, token = (
        value.strip().strip("\"'").encode(errors="replace")
        for value in (profile.get(_ID, ""), profile.get(_SECRET, ""), written_token)
    )
    if not (key_id or secret):
        return None
    if not (key_id and secret):
        raise ThermodynamoError(f"{where} has no {_SECRET if key_id else _ID}.")
    if not re.fullmatch(rb"[\w.@+-]{1,128}", key_id):
        raise ThermodynamoError(f"{where} has an {_ID} that is not letters, digits and _.@+-")
    if not re.fullmatch(rb"[!-~]*", token):
        raise ThermodynamoError(f"{where} has an {_TOKEN} with a space or a strange character.")
    return AccessKey(key_id, secret, token)
