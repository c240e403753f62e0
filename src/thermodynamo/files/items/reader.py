"""The items in a file, or in an export's folder, one at a time."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.column_types import ColumnTypes
from thermodynamo.files.items.csv_items import csv_items
from thermodynamo.files.items.export_folders import data_files_of
from thermodynamo.files.items.json_items import json_items
from thermodynamo.files.mistakes import mistake, quoted, unreadable
from thermodynamo.files.text_file import NOT_UTF8, TextFile, open_text
from thermodynamo.items.errors import ApiError
from thermodynamo.items.values import MAX_ITEM_BYTES, Item, check_item

Progress = Callable[[float], None]

_ITEMS_PER_REPORT = 1000
_MESSAGE_CHARACTERS = 300


class Found(Struct, gc=False):
    """An item that was read from a file, with its size and where it stood."""

    path: Path  # In a folder, the data file.
    line: int
    item: Item
    size_bytes: int

    def mistake(self, cause: str) -> ThermodynamoError:
        return mistake(self.path, self.line, cause)


def read_items(
    path: Path,
    key_types: Mapping[str, str] = {},
    on_progress: Progress = lambda share: None,
    table: str | None = None,
) -> Iterator[tuple[int, Item]]:
    """Each item, checked and canonical, with its line. Whether it suits a table is not checked.

    `key_types` gives S, N or B for key attributes, where the format has no types. `on_progress`
    gets the share that has been read, from 0 to 1. `table` chooses among a Workbench model's.
    """
    return ((found.line, found.item) for found in find_items(path, key_types, on_progress, table))


def find_items(
    path: Path,
    key_types: Mapping[str, str] = {},
    on_progress: Progress = lambda share: None,
    table: str | None = None,
    types: ColumnTypes | None = None,
) -> Iterator[Found]:
    """Yields each valid item, with its file, line and size. With no `types`, CSV holds strings."""
    try:
        parts = data_files_of(path)
        sizes = [part.path.stat().st_size or 1 for part in parts]
    except OSError as error:
        raise unreadable(path, error) from None
    total, done = sum(sizes), 0
    for part, size in zip(parts, sizes, strict=True):
        count, line = 0, 1
        with open_text(part.path) as file:
            items = _unchecked(file, key_types, table, types or ColumnTypes())
            for count, (line, item) in enumerate(items, 1):
                yield Found(part.path, line, item, _size_bytes(file, line, item))
                if not count % _ITEMS_PER_REPORT:
                    on_progress((done + size * file.share_read()) / total)
        if part.items not in (None, count):
            cause = f"The manifest says that this file has {part.items:,} items, not {count:,}."
            raise mistake(part.path, line, cause)
        done += size
    on_progress(1.0)


def _unchecked(
    file: TextFile, key_types: Mapping[str, str], table: str | None, types: ColumnTypes
) -> Iterator[tuple[int, Item]]:
    start = file.head.lstrip()
    suffix = Path(file.path.name.lower().removesuffix(".gz")).suffix
    if start.startswith("$ion_1_0") or suffix == ".ion":
        from thermodynamo.files.items.ion_items import ion_items  # Its library loads slowly.

        return ion_items(file)
    if not start or "json" in suffix or (start[0] in "{[" and suffix not in (".csv", ".tsv")):
        return json_items(file, key_types, table)
    return csv_items(file, key_types, types)


def _size_bytes(file: TextFile, line: int, item: Item) -> int:
    try:
        size_bytes = check_item(item)
    except ApiError as error:
        raise file.mistake(line, _invalid_attribute(item, error)) from None
    except UnicodeError:
        raise file.mistake(line, NOT_UTF8) from None
    if size_bytes > MAX_ITEM_BYTES:
        raise file.mistake(line, f"This item has {size_bytes:,} bytes, and the limit is 400KB.")
    return size_bytes


def _invalid_attribute(item: Item, error: ApiError) -> str:
    for name, value in item.items():
        try:
            check_item({name: value})
        except ApiError as invalid:
            cause = invalid.message[:_MESSAGE_CHARACTERS].rstrip(".")
            return f"DynamoDB refuses {quoted(name)}. {cause}."
    return error.message.rstrip(".") + "."
