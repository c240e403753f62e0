"""What faults do to a request that has passed validation. Call these only if any is active.

A fault leaves the capacity model alone, but shows in the metrics as the real failure would.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.engine.database import Database
from thermodynamo.engine.faults import rules
from thermodynamo.engine.faults.rules import Fault, Target
from thermodynamo.engine.metrics import names
from thermodynamo.engine.requests import throttles
from thermodynamo.engine.tables.table import GlobalIndex
from thermodynamo.items.errors import (
    ApiError,
    InternalServerError,
    LimitExceededException,
    ThrottlingException,
    TransactionConflictException,
)

_NAMING_MEMBERS = (
    "table_name",
    "source_table_name",
    "resource_arn",
    "stream_arn",
    "shard_iterator",
    "backup_arn",
    "source_table_arn",
)


def strike_items(
    db: Database, targets: Sequence[Target], access: Access, now_us: int
) -> dict[int, ApiError]:
    """The error of each target that fails, by position. A server error is raised."""
    meter = db.meter

    def aim(fault: Fault) -> list[int]:
        positions = [n for n, target in enumerate(targets) if fault.aims_at(target)]
        if fault.error == rules.UNPROCESSED and len(positions) == len(targets):
            # Documented: a batch that succeeds has processed at least one item.
            return positions[(len(positions) + 1) // 2 :]
        if fault.error == rules.CONFLICT:
            may_conflict = access == WRITE or meter.operation in rules.TRANSACTIONS
            return positions[: None if fault.key else 1] if may_conflict else []
        return positions

    error, positions = _choose(db, aim)
    tables = Counter(targets[position].table.name for position in positions)
    if error == rules.SERVER_ERROR:
        for table in tables:
            meter.count_for_operation(names.SYSTEM_ERRORS, table, 1, now_us)
        raise InternalServerError("Internal server error")
    if error == rules.CONFLICT:
        for table, count in tables.items():
            meter.count(names.CONFLICT, table, count, now_us)
        conflict = TransactionConflictException("Transaction is ongoing for the item")
        return dict.fromkeys(positions, conflict)
    return {position: _throttle(targets[position], error, access, now_us) for position in positions}


def strike_whole(db: Database, targets: Sequence[Target], access: Access, now_us: int) -> None:
    """For a request that passes or fails as one."""
    for error in strike_items(db, targets, access, now_us).values():
        raise error


def strike_other(db: Database, request: object, now_us: int) -> None:
    """For an operation that reads and writes no items."""
    named = next(filter(None, (getattr(request, each, None) for each in _NAMING_MEMBERS)), "")
    table = named.rpartition(":table/")[2].partition("/")[0]
    error, _ = _choose(db, lambda fault: [0] if fault.table in (None, table) else [])
    if error == rules.THROTTLING:
        raise ThrottlingException("Rate exceeded")
    if error == rules.LIMIT:
        raise LimitExceededException("Rate exceeded")
    if error == rules.SERVER_ERROR:
        if table in db.catalog.tables:
            db.meter.count_for_operation(names.SYSTEM_ERRORS, table, 1, now_us)
        raise InternalServerError("Internal server error")


def _choose(db: Database, aim: Callable[[Fault], list[int]]) -> tuple[str, list[int]]:
    """Latencies add up. Of the faults with an error, the oldest that strikes takes the request."""
    error, struck = "", []
    for fault in db.faults.active:
        if (error and fault.error) or not fault.covers(db.meter.operation):
            continue
        if (positions := aim(fault)) and fault.draw():
            db.meter.delay_us += fault.latency_us
            if fault.error:
                error, struck = fault.error, positions
    db.faults.retire_spent()
    return error, struck


def _throttle(target: Target, error: str, access: Access, now_us: int) -> ApiError:
    table, index = target.table, target.index
    index_name = index.name if isinstance(index, GlobalIndex) else None
    on_demand = error == rules.THROTTLING or (
        error == rules.UNPROCESSED and table.resource.throughput.on_demand
    )
    cause = Cause.KEY_RANGE if on_demand else Cause.PROVISIONED
    cause = Cause.ACCOUNT if error == rules.ACCOUNT_LIMIT else cause
    return throttles.report(table, [(index_name, cause)], access, on_demand, now_us)
