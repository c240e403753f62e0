"""The control API's calls on /_thermo/settings."""

from msgspec import DecodeError, json

from thermodynamo.api.control import settings
from thermodynamo.capacity.settings import describe_settings
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError


def answer(db: Engine, method: str, body: bytes) -> object:
    if method == "POST":
        settings.change(db, _values(body))
    elif method == "DELETE":
        settings.use(db, db.first_settings)
    return {"settings": describe_settings(db.settings)}


def _values(body: bytes) -> dict[str, str | float | bool]:
    try:
        return json.decode(body, type=dict[str, str | int | float | bool])
    except (DecodeError, UnicodeError) as error:
        raise ThermodynamoError(f'Send a body like {{"index.delay": "1s"}}: {error}') from None
