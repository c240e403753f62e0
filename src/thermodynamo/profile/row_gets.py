"""Notices a Query or a Scan that is followed by a get for each row that it returned."""

from collections import defaultdict

from msgspec import Struct

from thermodynamo.engine.requests.logged import ItemAction
from thermodynamo.profile.pattern import Pattern

_LEAST_ROWS = 3
_TELLING_ROWS = 5  # Fewer rows may match the number of gets by chance.
_TELLING_TIMES = 3
_MOST_ROWS = 20_000
_NEARLY_ALL = 0.8


class RowGets(Struct):
    """The times that one pattern's rows were each fetched by another."""

    times: int = 0
    gets: int = 0
    first_rows: int = 0
    is_linked: bool = False  # Whether a get was seen to fetch an item that had been listed.
    is_sure: bool = False  # Whether there is more evidence than one small count that matches.


class _Listing(Struct):
    """A Query or a Scan, and the gets since."""

    pattern: Pattern
    row: bytes  # One of those that it read, if the recording has one.
    rows: int
    gets: dict[tuple[Pattern, str | None], set[bytes]] = {}  # By pattern and call site.


class RowGetFinder:
    def __init__(self) -> None:
        self._open: dict[int, _Listing] = {}  # By database.
        self._listings: dict[Pattern, int] = defaultdict(int)
        self._found: dict[tuple[Pattern, Pattern], RowGets] = defaultdict(RowGets)

    def add_page(self, database: int, pattern: Pattern, action: ItemAction) -> None:
        listing = self._open.get(database)
        if listing and action.continued and listing.pattern is pattern and not listing.gets:
            listing.rows += action.items_returned
        elif action.items_returned and action.shape.select != "COUNT":
            self._close(database)
            self._open[database] = _Listing(pattern, action.row, action.items_returned)

    def add_get(self, database: int, pattern: Pattern, row: bytes, call_site: str | None) -> None:
        if (listing := self._open.get(database)) and listing.rows >= _LEAST_ROWS:
            rows = listing.gets.setdefault((pattern, call_site), set())
            if len(rows) <= min(listing.rows, _MOST_ROWS):
                rows.add(row)

    def _close(self, database: int) -> None:
        listing = self._open.pop(database, None)
        if listing is None or listing.rows < _LEAST_ROWS:
            return
        self._listings[listing.pattern] += 1
        for (pattern, _), rows in listing.gets.items():
            # An index's row key ends with its item's.
            is_linked = any(map(listing.row.endswith, rows))
            if len(rows) == listing.rows or (is_linked and len(rows) >= _NEARLY_ALL * listing.rows):
                found = self._found[listing.pattern, pattern]
                found.times += 1
                found.gets += min(len(rows), listing.rows)
                found.first_rows = found.first_rows or listing.rows
                varies = found.first_rows != listing.rows
                found.is_linked |= is_linked
                found.is_sure |= is_linked or varies or listing.rows >= _TELLING_ROWS

    def finish(self) -> dict[tuple[Pattern, Pattern], RowGets]:
        """By the pattern that lists and the one that gets, where that happened half the time."""
        for database in list(self._open):
            self._close(database)
        return {
            pair: found
            for pair, found in self._found.items()
            if (found.is_sure or found.times >= _TELLING_TIMES)
            and 2 * found.times >= self._listings[pair[0]]
        }
