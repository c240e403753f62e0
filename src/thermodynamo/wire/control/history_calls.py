"""The control API's call `GET /_thermo/tables/{table}/history`."""

import re

from thermodynamo.api.control.control import find_table
from thermodynamo.api.control.history import MOST_MINUTES, table_history
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import ThermodynamoError
from thermodynamo.wire.control.parameters import parameters


def answer(db: Engine, table_name: str, path: bytes, now_us: int) -> object:
    minutes = parameters(path, "minutes")[0] or "60"
    if not (re.fullmatch("[0-9]{1,4}", minutes) and 1 <= int(minutes) <= MOST_MINUTES):
        raise ThermodynamoError(f"minutes is from 1 to {MOST_MINUTES}, not {minutes[:100]!r}.")
    return table_history(db.history, find_table(db, table_name), int(minutes), now_us)
