"""The control API's calls under /_thermo/faults."""

from thermodynamo.engine.database import Database
from thermodynamo.engine.faults.rules import Fault, never_strikes
from thermodynamo.errors import NotFoundError


def answer(db: Database, method: str, steps: list[str], body: bytes) -> object:
    match method, steps:
        case "GET", []:
            return {"faults": [_described(db, fault) for fault in db.faults.active]}
        case "POST", []:
            from thermodynamo.api.control.faults import add_fault  # It would slow the start.

            return _described(db, add_fault(db, body))
        case "DELETE", []:
            return {"cleared": db.faults.clear()}
        case "DELETE", [fault_id]:
            db.faults.remove(fault_id)
            return {"cleared": 1}
    raise NotFoundError("Faults take GET, POST and DELETE, and one fault takes DELETE.")


def _described(db: Database, fault: Fault) -> dict[str, object]:
    warning = never_strikes(fault, db.catalog.tables)
    return fault.describe() | ({"warning": warning} if warning else {})
