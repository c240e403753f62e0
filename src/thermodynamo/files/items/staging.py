"""A file's items, checked against their table and set aside before any is written.

They wait in a temporary database, so memory stays level, a key that comes twice is found, and what
is written is what was checked, even if the file is a pipe or changes meanwhile.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw
from msgspec import json

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.column_types import ColumnTypes
from thermodynamo.files.items.reader import Found, Progress, find_items
from thermodynamo.items.definitions import TableDefinition
from thermodynamo.items.errors import ApiError
from thermodynamo.items.keys import check_index_key, key_of_item
from thermodynamo.items.values import Item

_BATCH_ITEMS = 1000
_BATCH_BYTES = 1024 * 1024
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE items (key BLOB UNIQUE, place TEXT, body BLOB);
    BEGIN;
"""


class StagedBatch(NamedTuple):
    place: str  # FILE:LINE of the first item.
    items: list[Item]


class Staged:
    """The checked items of a file, kept in a temporary SQLite database until they are written."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self.items = 0
        self.repeats = 0  # Exact copies of an earlier item, which are set aside only once.

    def add(self, key: bytes, found: Found) -> None:
        row = (key, f"{found.path}:{found.line}".encode(errors="replace"), json.encode(found.item))
        self._db.execute("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", row)
        if self._db.changes():
            self.items += 1
            return
        place, body = self._db.execute("SELECT place, body FROM items WHERE key = ?", (key,)).get
        if json.decode(body) != found.item:
            raise found.mistake(
                f"A different item at {place.decode()} has the same key, and a table holds only "
                "one. Remove one of them."
            )
        self.repeats += 1

    def batches(self) -> Iterator[StagedBatch]:
        """Yields the items in the file's order, in batches small enough for one request."""
        batch, batch_bytes = None, 0
        for place, body in self._db.execute("SELECT place, body FROM items ORDER BY rowid"):
            batch = batch or StagedBatch(place.decode(), [])
            batch.items.append(json.decode(body))
            batch_bytes += len(body)
            if len(batch.items) == _BATCH_ITEMS or batch_bytes >= _BATCH_BYTES:
                yield batch
                batch, batch_bytes = None, 0
        if batch:
            yield batch


@contextmanager
def stage(
    path: Path,
    table: TableDefinition,
    on_progress: Progress,
    check: Callable[[Found], None],
    types: ColumnTypes,
) -> Iterator[Staged]:
    """Reads and checks all of a file's items. `check` may raise for reasons of its own."""
    try:
        with closing(apsw.Connection("")) as db:
            db.execute(_SCHEMA).fetchall()
            staged = Staged(db)
            for found in find_items(path, table.attribute_types(), on_progress, table.name, types):
                try:
                    key = key_of_item(table.key, found.item).row
                    for index in table.indexes:
                        check_index_key(index, found.item, updating=False)
                    check(found)
                except ApiError as error:
                    cause = error.message.rstrip(".")
                    raise found.mistake(f"Table {table.name} refuses this. {cause}.") from None
                staged.add(key, found)
            yield staged
    except apsw.Error as error:
        raise ThermodynamoError(
            f"Cannot keep the items in a temporary file: {error}. Free some room, or set TMPDIR."
        ) from None
