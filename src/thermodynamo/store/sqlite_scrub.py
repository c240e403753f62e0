"""Checks a store that was too large to check at the start, a little at a time."""

from contextlib import closing

import apsw

from thermodynamo.store.sqlite_rows import checked

# About 10 ms of work, which is as long as it holds up a request.
_STEP_ROWS = 4000
_STEP_BYTES = 8 * 1024 * 1024

# A row counts as sound only if a search for its key leads back to it.
_ROWS = """
    SELECT rowid, key, body, size, CASE rowid WHEN (
        SELECT rowid FROM rows AS entry WHERE entry.space = own.space AND entry.key = own.key
    ) THEN checksum END
    FROM rows AS own WHERE rowid > ? AND rowid <= ? ORDER BY rowid
"""


class Scrub:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._checked = 0
        self._last: int | None = None  # Rows after it were written since the start.

    def step(self) -> bool:
        """Checks some rows, and says whether more remain. Raises SQLite's error for damage."""
        if self._last is None:
            self._last = self._db.execute("SELECT max(rowid) FROM rows").get
        read_bytes = 0
        with closing(self._db.execute(_ROWS, (self._checked, self._last))) as rows:
            for count, (rowid, (_, body, _)) in enumerate(checked(rows), 1):
                self._checked, read_bytes = rowid, read_bytes + len(body)
                if count == _STEP_ROWS or read_bytes >= _STEP_BYTES:
                    return True
        return False
