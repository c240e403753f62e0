"""Reads one page of a table or an index, for a Query or a Scan, and charges for it."""

from __future__ import annotations  # Or inner functions would build theirs for each request.

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from operator import itemgetter, length_hint

from msgspec import Raw, Struct, json

from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.units import MAX_PAGE_BYTES, READ_UNIT_BYTES, read_units
from thermodynamo.engine.context import Context
from thermodynamo.engine.items.key_ranges import RowRange
from thermodynamo.engine.items.reads import charge_read, note_read, throttle_read
from thermodynamo.engine.requests.record import PartitionRead
from thermodynamo.engine.tables.table import GlobalIndex, Index, LocalIndex, Table
from thermodynamo.expressions import Condition, Projection
from thermodynamo.items.keys import encode_key
from thermodynamo.items.values import Item
from thermodynamo.store import Row, Transaction
from thermodynamo.store.protocol import RowsChangedError

_Cost = tuple[Partition, list[Row], float]  # A partition, the rows read from it, and its units.
_BODY, _SIZE = itemgetter(1), itemgetter(2)


class RangeRead(Struct):
    """What a Query, a Scan or one part of a SELECT asks to read."""

    table: Table
    index: Index | None
    range: RowRange
    consistent: bool = False
    reverse: bool = False
    limit: int | None = None
    filter: Condition | None = None
    projection: Projection | None = None
    whole_items: bool = False  # All attributes, even those that the index leaves out.


class Page(Struct):
    items: list[Item | Raw]
    scanned: int
    last_key: Item | None  # Set if the page stopped at a limit, even with nothing left after it.
    units: float


def read_page(db: Context, reading: RangeRead, now_us: int) -> Page:
    table, index, keys = reading.table, reading.index, reading.range
    resource = index.resource if isinstance(index, GlobalIndex) else table.resource
    consistent, reverse, limit = reading.consistent, reading.reverse, reading.limit
    stale = None if index or consistent else table.stale
    if db.harsh and not (consistent or stale or _needs_table(reading)):
        stale = db.harsh.lag.view(index or table, keys.start, keys.stop, now_us)

    def body(txn: Transaction) -> tuple[list[Row], int, list[Row] | None]:
        nonlocal limit
        if stale:
            found = stale.scan(txn, keys.start, keys.stop, reverse, limit, now_us)
        else:
            found = txn.scan((index or table).space, keys.start, keys.stop, reverse, limit)
        rows, size = fill_page(found)
        if db.harsh and rows and (length := _harsh_length(db, reading, rows)):
            limit = length
            rows, size = fill_page(iter(rows[:length]))
        if index and _needs_table(reading):
            return _fetch_items(txn, table, rows)
        return rows, size, None

    rows, size_bytes, fetched = db.store.run(body)
    page_bytes = size_bytes
    if fetched:
        page_bytes = _rounded(size_bytes) + sum(_rounded(row[2]) for row in fetched)
    is_full = len(rows) == limit or page_bytes >= MAX_PAGE_BYTES
    if keys.collection is None:
        stop = rows[-1][0] + b"\x00" if is_full else keys.stop
        costs = _scan_costs(resource, keys.start, stop, rows, consistent)
    else:
        costs = _query_costs(resource, keys, rows, size_bytes, consistent)
    # With no sort key, an index's entries for one key are not told apart: see `Resource.grain`.
    ordered = index is None or bool(index.definition.key.sort)
    if fetched:
        units = sum(read_units(row[2], consistent) for row in fetched)
        costs.append((resource.partitions.find(fetched[0][0]), [], units))
    reads, total = [], 0.0
    for partition, its_rows, units in costs:
        row = None
        if ordered and keys.collection:
            its_bytes = size_bytes if its_rows is rows else sum(map(_SIZE, its_rows))
            row = _paying_row(partition, its_rows, its_bytes) if its_rows else keys.start
        key, count = (keys.collection, row), len(its_rows)
        read = PartitionRead(table, index, resource, partition, key, consistent, count, units)
        if throttles := note_read(db, read, now_us):
            raise throttle_read(read, throttles, now_us)
        reads.append(read)
        total += units
    if fetched:
        reads[-1].index = None  # The items were read from the table.
    for read in reads:
        charge_read(read, now_us)

    last_key = None
    if is_full:
        last, names = json.decode(rows[-1][1]), (index or table).key_names
        last_key = {name: value for name, value in last.items() if name in names}
    return Page(_present(reading, fetched or rows, bool(fetched)), len(rows), last_key, total)


def fill_page(found: Iterator[Row]) -> tuple[list[Row], int]:
    """Takes rows up to and including the one that fills a page."""
    if length_hint(found):  # They are all in memory, so taking too many costs nothing.
        rows = list(found)
        if (size_bytes := sum(map(_SIZE, rows))) < MAX_PAGE_BYTES:
            return rows, size_bytes
        found = iter(rows)
    rows, size_bytes = [], 0
    for row in found:
        rows.append(row)
        size_bytes += row[2]
        if size_bytes >= MAX_PAGE_BYTES:
            break
    return rows, size_bytes


def _harsh_length(db: Context, reading: RangeRead, rows: list[Row]) -> int | None:
    """How many rows a page stops after under `--harsh`, if it stops as though at a limit.

    Documented: a page is empty if its filter drops all that it read, and a page may give a
    LastEvaluatedKey although nothing follows. One that reads nothing never gives one here.
    """
    harsh, name = db.harsh, reading.table.name
    assert harsh is not None
    dropped = 0
    while reading.filter and dropped < len(rows):
        if _present(reading, [rows[dropped]], False):
            break
        dropped += 1
    if 0 < dropped < len(rows) and harsh.empties_page(name):
        return dropped
    if (length := harsh.page_length(name, len(rows))) < len(rows):
        return length
    return length if length != reading.limit and harsh.empties_page(name) else None


def _needs_table(reading: RangeRead) -> bool:
    """Documented: a local index fetches what it lacks from its table; a global one cannot."""
    index = reading.index
    if not isinstance(index, LocalIndex) or index.projected is None:
        return False
    projection = reading.projection
    return reading.whole_items or bool(projection and projection.attributes - index.projected)


def _fetch_items(
    txn: Transaction, table: Table, entries: list[Row]
) -> tuple[list[Row], int, list[Row]]:
    """A local index's entries that fit a page with their items, their size, and those items.

    Documented: each item counts against the 1 MB rounded up to 4 KB, and so do the entries in all.
    """
    items: list[Row] = []
    entry_bytes = item_bytes = 0
    for _, body, size_bytes in entries:
        item = txn.get(table.space, encode_key(table.key, json.decode(body)).row)
        if item is None:
            raise RowsChangedError
        items.append(item)
        entry_bytes += size_bytes
        item_bytes += _rounded(item[2])
        if _rounded(entry_bytes) + item_bytes >= MAX_PAGE_BYTES:
            break
    return entries[: len(items)], entry_bytes, items


def _rounded(size_bytes: int) -> int:
    return size_bytes + -size_bytes % READ_UNIT_BYTES


def _scan_costs(
    resource: Resource, start: bytes, stop: bytes | None, rows: list[Row], consistent: bool
) -> list[_Cost]:
    """Observed: a Scan pays for each partition that it passes through, even an empty one.

    Assumed: that is because what it reads from each is rounded up separately.
    """
    read: dict[Partition, list[Row]] = {p: [] for p in resource.partitions.between(start, stop)}
    for row in rows:
        read[resource.partitions.find(row[0])].append(row)
    return [
        (partition, its_rows, read_units(sum(row[2] for row in its_rows), consistent))
        for partition, its_rows in read.items()
    ]


def _query_costs(
    resource: Resource, keys: RowRange, rows: list[Row], size: int, consistent: bool
) -> list[_Cost]:
    """Documented: a page is rounded up once, and an empty one costs each partition searched."""
    find = resource.partitions.find
    if rows and (partition := find(rows[0][0])) is find(rows[-1][0]):
        return [(partition, rows, read_units(size, consistent))]
    if not rows:
        searched = resource.partitions.between(keys.start, keys.stop)
        return [(partition, rows, read_units(size, consistent)) for partition in searched]
    costs: list[_Cost] = []
    size, paid = 0, 0.0
    for partition, group in groupby(rows, lambda row: find(row[0])):
        its_rows = list(group)
        size += sum(row[2] for row in its_rows)
        costs.append((partition, its_rows, read_units(size, consistent) - paid))
        paid = read_units(size, consistent)
    return costs


def _paying_row(partition: Partition, rows: list[Row], size_bytes: int) -> bytes:
    """Picks the row that a page's heat is counted on, with each 4 KB equally likely.

    Over many pages the heat is spread as the cost is, so a split among the rows divides it.
    """
    if len(rows) == 1:
        return rows[0][0]
    offset = partition.sample.draw(-(-size_bytes // READ_UNIT_BYTES)) * READ_UNIT_BYTES
    if offset == 0:
        return rows[0][0]
    return rows[bisect_right(list(accumulate(map(_SIZE, rows))), offset)][0]


def _present(reading: RangeRead, rows: list[Row], from_table: bool) -> list[Item | Raw]:
    keep, projection, index = reading.filter, reading.projection, reading.index
    if keep is None and projection is None:
        return list(map(Raw, map(_BODY, rows)))
    items: list[Item | Raw] = []
    for _, body, _ in rows:
        item = json.decode(body)
        # Observed: a filter sees the index's entry. Assumed: even when the item was fetched.
        if keep is None or keep.matches(index.project(item) if index and from_table else item):
            items.append(Raw(body) if projection is None else projection.apply(item))
    return items
