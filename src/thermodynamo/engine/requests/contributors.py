"""Counts a request's keys for Contributor Insights, as AWS documents that it does."""

from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.requests.record import ReadKey, RequestRecord
from thermodynamo.engine.tables.insight_rules import key_schema, rules_of
from thermodynamo.engine.tables.table import Table
from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import KeyAttribute

_WRITE_WEIGHT = 3  # A partition takes a third as many write units as read units.


def add_contributors(history: MetricHistory, record: RequestRecord) -> None:
    """PartiQL is left out, and so is a write that an index throttled. A Scan has no key."""
    if "Execute" in record.operation:
        return

    def add(table: Table, index: str | None, key: ReadKey, value: float, throttled: bool) -> None:
        collection, row = key
        for rule in rules_of(table, index):
            if rule.throttled == throttled and collection and (row or not rule.with_sort_key):
                schema = key_schema(table, index)
                partition, end = _text(schema.partition, collection, key_bytes.HASH_BYTES)
                sort = _text(schema.sort, row, end)[:1] if row and rule.with_sort_key else ()
                history.add_key(rule.name, (partition, *sort), value, record.time_us)

    for read in record.reads:
        # A local index shares the table's partition key, but not its sort key.
        is_local = read.index is not None and read.index.definition.local
        # A Query that read no rows has only the start of its range, which need not be a key.
        is_empty = record.operation == "Query" and not read.items
        key = (read.key[0], None) if is_local or is_empty else read.key
        if read.throttles:
            add(read.table, read.resource.index_name, key, 1, True)
        elif read.charged:
            add(read.table, read.resource.index_name, key, read.units, False)
    for change in record.writes:
        table = change.table
        if not change.throttles:
            add(table, None, change.key, _WRITE_WEIGHT * change.units, False)
            for entry in change.entries:
                index = None if entry.index.definition.local else entry.index.name
                key = entry.key if index else change.key
                add(table, index, key, _WRITE_WEIGHT * entry.units, False)
        elif any(each.resource is table.resource for each in change.throttles):
            add(table, None, change.key, 1, True)


def _text(attributes: tuple[KeyAttribute, ...], data: bytes, start: int) -> tuple[str, int]:
    """A partition or sort key as text, and where its bytes end.

    Assumed: a number is its digits, binary is base64, and several attributes are joined by `+`.
    """
    values = []
    for attribute in attributes:
        value, start = key_bytes.decode(attribute.type, data, start)
        values.append(value)
    return "+".join(values), start
