"""The control API's call `GET /_thermo/patterns`."""

from thermodynamo.capacity.prices import Prices
from thermodynamo.engine.engine import Engine
from thermodynamo.patterns.recent import recent_patterns
from thermodynamo.wire.control.parameters import parameters
from thermodynamo.wire.messages import Reply, SlowReply, control_reply


def answer(db: Engine, path: bytes) -> Reply:
    """The grouping is done on another thread, as a log of large batches takes a while."""
    (table,) = parameters(path, "table")
    requests = [logged for _, logged in db.requests.after(0)]
    prices = {
        name: Prices().of(each.description())
        for name, each in db.catalog.tables.items()
        if table in (None, name) and each.record.table_class
    }
    return SlowReply(0, b"", finish=lambda: control_reply(recent_patterns(requests, table, prices)))
