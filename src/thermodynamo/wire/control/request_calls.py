"""The control API's call `GET /_thermo/requests`."""

import re
from urllib.parse import parse_qsl

from thermodynamo.api.control.requests import requests_page
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError


def answer(db: Engine, path: bytes) -> object:
    given = dict(parse_qsl(path.partition(b"?")[2].decode("latin-1")))
    table, after = given.pop("table", None), given.pop("after", None)
    if given:
        unknown = next(iter(given))[:100]
        raise ThermodynamoError(f"Requests are chosen by table and after, not by {unknown!r}.")
    if after is not None and not re.fullmatch("[0-9]{1,18}", after):
        raise ThermodynamoError(f"after is the id of a request, or 0, not {after[:100]!r}.")
    return requests_page(db.requests, table, None if after is None else int(after))
