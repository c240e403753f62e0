"""Reads or writes of several items, all or nothing. A transaction is admitted whole.

An action that was found not to fit its table is passed as that error, to become its reason.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

from msgspec import structs

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.table import Throttle, read_throttles
from thermodynamo.capacity.units import TRANSACTION_FACTOR, read_units
from thermodynamo.engine.database import Database
from thermodynamo.engine.faults import rules
from thermodynamo.engine.faults.injection import strike_items
from thermodynamo.engine.items import tokens, writes
from thermodynamo.engine.items.reads import admit_read, charge_read
from thermodynamo.engine.items.writes import Change, Write
from thermodynamo.engine.tables.table import Table
from thermodynamo.items.errors import (
    ApiError,
    ItemCollectionSizeLimitExceededException,
    KeyMismatch,
    ProvisionedThroughputExceededException,
    ResourceNotFoundException,
    Throttled,
    TransactionCanceledException,
    ValidationException,
)
from thermodynamo.items.keys import RowKey
from thermodynamo.store import Row, Transaction

MAX_ACTIONS = 100
_MAX_BYTES = 4 * 1024 * 1024

Reason = dict[str, Any]
Target = tuple[Table, RowKey]
_NO_REASON: Reason = {"Code": "None"}
_ERROR_CODES: dict[type[ApiError], str] = {
    ItemCollectionSizeLimitExceededException: "ItemCollectionSizeLimitExceeded",
    ResourceNotFoundException: "ResourceNotFound",
}
_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Plan(NamedTuple):
    outcome: Change | ApiError
    refusals: list[Throttle]

    @property
    def may_apply(self) -> bool:
        change = self.outcome
        return (
            isinstance(change, Change)
            and change.condition_held
            and not (change.failure or self.refusals)
        )


def or_mismatch(make: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | KeyMismatch:
    try:
        return make(*args, **kwargs)
    except KeyMismatch as error:
        return error


def check_size(size_bytes: int) -> None:
    if size_bytes > _MAX_BYTES:
        raise ValidationException(
            f"Transaction payload size cannot exceed 4MB. Payload Size: {size_bytes}"
        )


def check_response_size(size_bytes: int) -> None:
    if size_bytes > _MAX_BYTES:
        raise ValidationException("Payload in response is too large.")


def write_all(
    db: Database,
    actions: Sequence[Write | ApiError],
    token: tokens.Token | None,
    condition_reason: Callable[[int, Change], Reason],
    now_us: int,
    *,
    first_error_only: bool = False,
) -> list[Change] | None:
    """Returns None, having done nothing, if the token shows that it was done before.

    Such a repeat is never cancelled, or its caller would apply it again under a new token.
    `condition_reason` words a failed condition, given the action's position.
    """
    sound = [each for each in actions if isinstance(each, Write)]
    if token and (len(sound) < len(actions) or db.faults.active):
        # Either could cancel it before the token is looked up with the writes, below.
        is_repeat = db.store.run(lambda txn: tokens.was_applied(txn, token, now_us))
        if is_repeat:
            return None
    _cancel_for_errors(actions, first_error_only)
    _check_distinct([(each.table, each.key) for each in sound])
    # Transactions that all lock their items in one order cannot deadlock.
    locking_order = sorted(range(len(sound)), key=lambda n: (sound[n].table.space, sound[n].key))
    if db.faults.active:
        _strike(db, [(each.table, each.key) for each in sound], WRITE, now_us)

    def body(txn: Transaction) -> list[_Plan] | None:
        if token and tokens.was_applied(txn, token, now_us):
            return None
        by_position: dict[int, _Plan] = {}
        planned: list[Change] = []
        for position in locking_order:
            by_position[position] = _plan(txn, sound[position], planned, now_us)
            planned += _changes([by_position[position]])
        plans = [by_position[position] for position in range(len(sound))]
        if all(plan.may_apply for plan in plans):
            for change in _changes(plans):
                writes.apply(db, txn, change, now_us)
            if token:
                tokens.remember(txn, token, now_us)
        return plans

    plans = db.store.run(body)
    if plans is None:
        return None
    changes = _changes(plans)
    if all(plan.may_apply for plan in plans):
        for change in changes:
            writes.charge(db, change, now_us)
        return changes

    throttled = any(plan.refusals for plan in plans)
    reasons = []
    for position, (outcome, refusals) in enumerate(plans):
        if isinstance(outcome, ApiError):
            reasons.append(_invalid_reason(outcome))
        elif refusals:
            reasons.append(_throttle_reason(writes.refuse(outcome, refusals, now_us)))
        elif outcome.failure:
            reasons.append(_invalid_reason(outcome.failure))
        elif throttled or outcome.condition_held:
            reasons.append(_NO_REASON)
        else:
            reasons.append(condition_reason(position, outcome))
    if not throttled:  # Assumed: a cancelled transaction pays for its items all the same.
        for change in changes:
            writes.charge(db, structs.replace(change, new=change.old, entries=[]), now_us)
    raise cancellation(reasons)


def _strike(db: Database, targets: list[Target], access: Access, now_us: int) -> None:
    errors = strike_items(db, [rules.Target(*each) for each in targets], access, now_us)
    if errors:
        reasons = [_NO_REASON] * len(targets)
        for position, error in errors.items():
            conflict = {"Code": "TransactionConflict", "Message": f"{error.message}."}
            reasons[position] = (
                _throttle_reason(error) if isinstance(error, Throttled) else conflict
            )
        raise cancellation(reasons)


def _cancel_for_errors(actions: Sequence[object], first_only: bool = False) -> None:
    """Observed: an action that does not fit its table cancels before any item is read."""
    errors = [(n, each) for n, each in enumerate(actions) if isinstance(each, ApiError)]
    if errors:
        reasons = [_NO_REASON] * len(actions)
        for position, error in errors[: 1 if first_only else None]:
            reasons[position] = _invalid_reason(error)
        raise cancellation(reasons)


def _plan(txn: Transaction, action: Write, planned: list[Change], now_us: int) -> _Plan:
    try:
        change = writes.plan(txn, action, planned)
    except ItemCollectionSizeLimitExceededException as error:
        return _Plan(error, [])
    change.units *= TRANSACTION_FACTOR
    return _Plan(change, action.table.model.write_throttles(change.partition, now_us))


def _changes(plans: list[_Plan]) -> list[Change]:
    return [plan.outcome for plan in plans if isinstance(plan.outcome, Change)]


def read_all(
    db: Database, actions: Sequence[Target | ApiError], now_us: int
) -> list[tuple[Row | None, float]]:
    """Each item's row, if it has one, and what reading it cost."""
    _cancel_for_errors(actions)
    targets = [action for action in actions if not isinstance(action, ApiError)]
    _check_distinct(targets)
    if db.faults.active:
        _strike(db, targets, READ, now_us)
    results = _fetch(db, targets)
    priced = [(*target, units) for target, (_, units) in zip(targets, results, strict=True)]
    reasons = [_read_reason(table, key, units, now_us) for table, key, units in priced]
    if any(reason is not _NO_REASON for reason in reasons):
        raise cancellation(reasons)
    for table, key, units in priced:
        charge_read(
            table, table.resource, table.resource.partitions.find(key.row), units, True, now_us
        )
    return results


def charge_repeat(db: Database, actions: Sequence[Write | ApiError], now_us: int) -> list[float]:
    """Each action's read units, which are what the repeat of a committed transaction costs.

    That is documented. A repeat is never throttled, so a partition that has no capacity left is
    not charged, where repeats could otherwise run up a debt without limit.
    """
    sound = {n: (each.table, each.key) for n, each in enumerate(actions) if isinstance(each, Write)}
    costs = [0.0] * len(actions)
    results = _fetch(db, list(sound.values()))
    for (position, (table, key)), (_, units) in zip(sound.items(), results, strict=True):
        costs[position] = units
        resource, partition = table.resource, table.resource.partitions.find(key.row)
        if not read_throttles(resource, partition, True, now_us):
            admit_read(table, resource, partition, key, units, True, now_us)
            charge_read(table, resource, partition, units, True, now_us)
    return costs


def _fetch(db: Database, targets: list[Target]) -> list[tuple[Row | None, float]]:
    rows = db.store.run(lambda txn: [txn.get(table.space, key.row) for table, key in targets])
    return [(row, TRANSACTION_FACTOR * read_units(row[2] if row else 0, True)) for row in rows]


def _read_reason(table: Table, key: RowKey, units: float, now_us: int) -> Reason:
    partition = table.resource.partitions.find(key.row)
    try:
        admit_read(table, table.resource, partition, key, units, True, now_us)
    except Throttled as error:
        return _throttle_reason(error)
    return _NO_REASON


def _check_distinct(targets: list[Target]) -> None:
    if len(set(targets)) < len(targets):
        raise ValidationException(
            "Transaction request cannot include multiple operations on one item"
        )


def _invalid_reason(error: ApiError) -> Reason:
    return {"Code": _ERROR_CODES.get(type(error), "ValidationError"), "Message": error.message}


def _throttle_reason(error: Throttled) -> Reason:
    if isinstance(error, ProvisionedThroughputExceededException):
        return {"Code": "ProvisionedThroughputExceeded", "Message": error.message}
    return {"Code": "ThrottlingError", "Message": f"{error.message.removesuffix('.')}."}


def cancellation(reasons: list[Reason]) -> TransactionCanceledException:
    codes = ", ".join(reason["Code"] for reason in reasons)
    return TransactionCanceledException(
        f"Transaction cancelled, please refer cancellation reasons for specific reasons [{codes}]",
        CancellationReasons=reasons,
    )
