"""UpdateTimeToLive and DescribeTimeToLive."""

from typing import Annotated

from msgspec import Meta

from thermodynamo.api.dynamodb.tables.tables import OneTable
from thermodynamo.api.shapes import Response, Shape, TableName
from thermodynamo.engine import ttl as expiry
from thermodynamo.engine.catalog import lifecycle
from thermodynamo.engine.catalog.catalog import no_such_table
from thermodynamo.engine.database import Database
from thermodynamo.engine.tables.records import ExpiryRecord, TableRecord
from thermodynamo.items.errors import ValidationException
from thermodynamo.quantities.durations import SECOND_US

_CHANGE_INTERVAL_US = 3600 * SECOND_US  # Documented.


class TimeToLiveSpecification(Shape, kw_only=True):
    enabled: bool
    attribute_name: Annotated[str, Meta(min_length=1, max_length=255)]


class UpdateTimeToLive(Shape, kw_only=True):
    table_name: TableName
    time_to_live_specification: TimeToLiveSpecification


def update_time_to_live(db: Database, request: UpdateTimeToLive, now_us: int) -> Response:
    table = lifecycle.require_restored(db.catalog, request.table_name, now_us)
    if lifecycle.table_status(table, now_us) == "CREATING":  # Observed.
        raise no_such_table(table.name)
    given = request.time_to_live_specification
    record, current = table.record, table.record.expiry
    if current is not None and current.attribute != given.attribute_name:
        raise ValidationException(
            "TimeToLive is active on a different AttributeName: current AttributeName is "
            f"{current.attribute}"
        )
    if given.enabled == (current is not None):
        raise ValidationException(f"TimeToLive is already {'enabled' if current else 'disabled'}")
    changed_us = record.expiry_changed_us
    if changed_us is not None and now_us - changed_us < _CHANGE_INTERVAL_US:
        raise ValidationException(
            "Time to live has been modified multiple times within a fixed interval"
        )

    record.expiry_changed_us = now_us
    if current is None:
        record.expiry = ExpiryRecord(given.attribute_name, db.timeline.new_space(), now_us)
        expiry.file_all(db.store, table, record.expiry)
    else:
        record.expiry = None
        db.store.run(lambda txn: txn.delete_range(current.space))
    db.store.run(lambda txn: expiry.plan_sweep(txn, table, now_us))
    db.catalog.save(table)
    db.schedule.wake(table)
    return {"TimeToLiveSpecification": given}


def describe_time_to_live(db: Database, request: OneTable, now_us: int) -> Response:
    table = lifecycle.require_restored(db.catalog, request.table_name, now_us)
    if (status := lifecycle.table_status(table, now_us)) in ("CREATING", "DELETING"):
        raise ValidationException(
            f"Cannot describe time to live while table is in {status} state: Current table state "
            f"is {status}"
        )
    return expiry_description(table.record)


def expiry_description(record: TableRecord) -> Response:
    described = {"TimeToLiveStatus": "DISABLED"}
    if record.expiry is not None:
        described = {"TimeToLiveStatus": "ENABLED", "AttributeName": record.expiry.attribute}
    return {"TimeToLiveDescription": described}
