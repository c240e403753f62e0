"""The control API's call `GET /_thermo/requests`."""

import re

from thermodynamo.api.control.requests import KINDS, requests_page
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError
from thermodynamo.wire.control.parameters import parameters


def answer(db: Engine, path: bytes) -> object:
    table, after, only, text = parameters(path, "table", "after", "only", "contains")
    if after is not None and not re.fullmatch("[0-9]{1,18}", after):
        raise ThermodynamoError(f"after is the id of a request, or 0, not {after[:100]!r}.")
    if only is not None and only not in KINDS:
        raise ThermodynamoError(f"only is one of {', '.join(KINDS)}, not {only[:100]!r}.")
    start = None if after is None else int(after)
    return requests_page(db.requests, table, start, only, text or "")
