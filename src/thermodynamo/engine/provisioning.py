"""Changes the capacity of a table and its indexes, within the account's limits."""

from collections.abc import Iterable
from datetime import UTC, datetime

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.throughput import (
    DECREASE_INTERVAL_US,
    FREE_DECREASES,
    Throughput,
    lowers,
)
from thermodynamo.engine.database import Database
from thermodynamo.engine.lifecycle import in_use
from thermodynamo.engine.records import Throughputs
from thermodynamo.engine.stored_rows import StoredRows
from thermodynamo.engine.table import Table
from thermodynamo.items.errors import LimitExceededException
from thermodynamo.quantities.durations import SECOND_US


def set_capacity(db: Database, table: Table, throughputs: Throughputs, now_us: int) -> None:
    for name, throughput in throughputs.items():
        governor = table.model.governors[name]
        if throughput != governor.resource.throughput:
            governor.request(throughput, now_us, StoredRows(db.store, table))


def check_change(db: Database, table: Table, throughputs: Throughputs, now_us: int) -> None:
    for name, governor in table.model.governors.items():
        after = throughputs.get(name, governor.resource.throughput)
        # Observed: warm throughput may be raised while another change is under way.
        if after.cold() != governor.resource.throughput.cold():
            if governor.agenda.change is not None:
                raise in_use(f"Index is being updated. Table: {table.name} Index: {name}")
            if db.settings.enforced:
                _check_budget(governor.resource, after, now_us)
    check_quota(db, table, throughputs)


def _check_budget(resource: Resource, after: Throughput, now_us: int) -> None:
    before, history = resource.throughput, resource.history
    if after.on_demand and not before.on_demand and not history.may_become_on_demand(now_us):
        raise LimitExceededException(
            "Subscriber limit exceeded: Update to PayPerRequest mode is limited to 4 times in 24 "
            "hours."
        )
    allowed_us = history.next_decrease_us(now_us)
    if lowers(before, after) and allowed_us > now_us:
        raise LimitExceededException(
            "Subscriber limit exceeded: Provisioned throughput decreases are limited within a "
            f"given UTC day. After the first {FREE_DECREASES} decreases, each subsequent decrease "
            "in the same UTC day can be performed at most once every "
            f"{DECREASE_INTERVAL_US // SECOND_US} seconds. Number of decreases today: "
            f"{history.decreases_today(now_us)}. Last decrease at "
            f"{_spelled_out(history.last_decrease_us or 0)}. Next decrease can be made at "
            f"{_spelled_out(allowed_us)}"
        )


def _spelled_out(time_us: int) -> str:
    time = datetime.fromtimestamp(time_us // SECOND_US, UTC)
    return (
        f"{time:%A, %B} {time.day}, {time.year} at {time.hour % 12 or 12}:{time:%M:%S %p} "
        "Coordinated Universal Time"
    )


def check_quota(db: Database, table: Table | None, throughputs: Throughputs) -> None:
    """Refuses capacity for a table, or for a new one, that the account's quota has no room for."""
    own = table.throughputs() if table else {}
    quota = db.settings.quota_account_units
    for access in ACCESSES:
        added = _provisioned([throughputs], access) - _provisioned([own], access)
        if added <= 0 or not db.settings.enforced:
            continue
        total = added + _provisioned((t.throughputs() for t in db.catalog.tables.values()), access)
        if total > quota:
            raise LimitExceededException(
                f"This request would have caused the {access.title()}CapacityUnits limit to be "
                f"exceeded for the account. It would be {total}, and the limit is {quota}. Serve "
                "with --set quota.account_units=N to raise it."
            )


def _provisioned(tables: Iterable[Throughputs], access: Access) -> int:
    return sum(each.of(access).provisioned or 0 for table in tables for each in table.values())
