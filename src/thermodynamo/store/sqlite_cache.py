"""The rows that were lately read by key, so that reading one again needs no statement or check."""

from thermodynamo.store.protocol import Row
from thermodynamo.store.sqlite_rows import ROW_BYTES, Changes

_MAX_BYTES = 12 * 1024 * 1024


class RowCache:
    """It has rows as SQLite has them, committed or not. When full, it starts again."""

    def __init__(self) -> None:
        self.rows: dict[tuple[int, bytes], Row] = {}
        self._size_bytes = 0

    def keep(self, space: int, row: Row) -> None:
        self.rows[space, row[0]] = row
        self._size_bytes += ROW_BYTES + len(row[0]) + len(row[1])
        if self._size_bytes > _MAX_BYTES:
            self.clear()

    def follow(self, changes: Changes) -> None:
        """Takes in the changes to rows that it has."""
        for place in self.rows.keys() & changes.keys():
            key, old_body, _ = self.rows[place]
            if row := changes[place]:
                self.rows[place] = key, row[1], row[2]
                self._size_bytes += len(row[1]) - len(old_body)
            else:
                del self.rows[place]
                self._size_bytes -= ROW_BYTES + len(key) + len(old_body)
        if self._size_bytes > _MAX_BYTES:
            self.clear()

    def clear(self) -> None:
        self.rows, self._size_bytes = {}, 0
