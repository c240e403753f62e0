"""Admitting and charging reads, and reading one item."""

from msgspec import Raw, json

from thermodynamo.capacity.access import READ
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import read_limits, read_throttles
from thermodynamo.capacity.units import read_units
from thermodynamo.engine.database import Database
from thermodynamo.engine.requests import throttles
from thermodynamo.engine.tables.table import Table
from thermodynamo.expressions import Condition, Projection
from thermodynamo.items.keys import RowKey, check_scalar_keys
from thermodynamo.items.values import Item
from thermodynamo.store import Row


def check_paths(table: Table, expression: Projection | Condition | None) -> None:
    if expression and expression.nested:
        check_scalar_keys(table.definition, expression.nested)


def admit_read(
    table: Table,
    resource: Resource,
    partition: Partition,
    place: tuple[bytes | None, bytes | None],
    units: float,
    consistent: bool,
    now_us: int,
) -> None:
    """Counts a read as demand, and raises if it may not pass. `place` is its collection and row."""
    resource.note_demand(partition, READ, *place, units, now_us)
    refusals = read_throttles(resource, partition, consistent, now_us)
    if table.relay:
        table.relay.read_asked(resource, partition, place, units, refusals, now_us)
    if refusals:
        raise throttles.refuse(table, resource, partition, refusals, now_us)


def charge_read(
    table: Table,
    resource: Resource,
    partition: Partition,
    units: float,
    consistent: bool,
    now_us: int,
) -> None:
    resource.charge(partition, READ, units, now_us, read_limits(partition, consistent))
    table.meter.consume(table.name, resource.index_name or "", READ, units)
    if table.relay:
        table.relay.read_charged(resource, partition, units, consistent, now_us)


def read_item(
    db: Database, table: Table, key: RowKey, consistent: bool, now_us: int
) -> tuple[Row | None, float]:
    """An item's row, if it has one, and what reading it cost."""
    resource, stale = table.resource, None if consistent else table.stale
    row = db.store.run(
        lambda txn: stale.get(txn, key.row, now_us) if stale else txn.get(table.space, key.row)
    )
    partition, units = (
        resource.partitions.find(key.row),
        read_units(row[2] if row else 0, consistent),
    )
    admit_read(table, resource, partition, key, units, consistent, now_us)
    charge_read(table, resource, partition, units, consistent, now_us)
    return row, units


def present(row: Row, projection: Projection | None) -> Item | Raw:
    """A row as a response holds it. A whole item is passed on without being decoded."""
    return Raw(row[1]) if projection is None else projection.apply(json.decode(row[1]))
