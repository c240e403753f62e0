"""One connection to PostgreSQL, made when it is needed. It raises StoreError."""

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from thermodynamo.errors import StoreError, ThermodynamoError

Record = tuple[Any, ...]

_OLDEST_VERSION = 14
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected)
_DEFAULTS = {
    "application_name": "thermodynamo",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# Every read is a walk along the primary key, whatever the statistics of a young table suggest.
# A router that freezes in a transaction must not hold its locks for long.
_SESSION = """
    SET search_path = thermodynamo; SET jit = off; SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s'
"""


class ConflictError(StoreError):
    """The transaction conflicted with another, and may be tried again."""


class Address:
    def __init__(self, url: str, *, sync: bool = True) -> None:
        try:
            given = conninfo_to_dict(url) if url.startswith("postgres") else {}
        except (psycopg.Error, UnicodeError):  # Its message may quote the password.
            given = {}
        # An unescaped @ or / in a password leaves part of it in the host, the port or the name.
        places = [str(given.get(name, "")) for name in ("host", "port", "dbname")]
        if not given or "@" in "".join(places) or places[1].strip("0123456789,"):
            raise ThermodynamoError(
                "--store takes a URL like postgresql://user:password@host:5432/database, "
                "with only parameters that libpq knows, and any @, / or % in the password "
                "percent-encoded."
            )
        self.parameters: dict[str, Any] = {**_DEFAULTS, **given}
        self.sync = sync
        host, port, database = places
        self.name = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{database}"


class Link:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._connection: psycopg.Connection[Record] | None = None

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def execute(self, statement: str, parameters: Sequence[object] | None = None) -> list[Record]:
        try:
            cursor = self._connect().execute(
                statement.encode(), parameters, binary=bool(parameters)
            )
            return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            raise self._translated(error) from None

    def value(self, statement: str, parameters: Sequence[object] | None = None) -> Any:
        """The first column of the first row, if there is one."""
        rows = self.execute(statement, parameters)
        return rows[0][0] if rows else None

    def stream(self, query: str, batch: int) -> Iterator[Record]:
        """The rows of a query, within a transaction, in bounded memory."""
        self.execute(f"DECLARE streamed BINARY NO SCROLL CURSOR FOR {query}")
        try:
            while rows := self._fetch(batch):
                yield from rows
        except psycopg.Error as error:
            raise self._translated(error) from None
        self.execute("CLOSE streamed")

    def _fetch(self, count: int) -> list[Record]:
        statement = f"FETCH {count} FROM streamed".encode()
        return self._connect().execute(statement, binary=True, prepare=False).fetchall()

    def wait(self, seconds: float) -> None:
        """Waits for a NOTIFY on a channel that it listens to, for at most `seconds`."""
        try:
            for _ in self._connect().notifies(timeout=seconds, stop_after=1):
                pass
        except psycopg.Error as error:
            raise self._translated(error) from None

    def roll_back(self) -> None:
        if self._connection is not None:
            try:
                self._connection.execute("ROLLBACK", prepare=False)
            except psycopg.Error:
                self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> psycopg.Connection[Record]:
        if self._connection is None:
            self._connection = psycopg.connect(**self.address.parameters, autocommit=True)
            if self._connection.info.server_version < _OLDEST_VERSION * 10_000:
                self.close()
                raise StoreError(f"{self.address.name} must be version {_OLDEST_VERSION} or later.")
            commits = "on" if self.address.sync else "off"
            self._connection.execute(f"{_SESSION}; SET synchronous_commit = {commits}".encode())
        return self._connection

    def _translated(self, error: psycopg.Error) -> StoreError:
        if self._connection is not None and self._connection.closed:
            self.close()
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        kind = ConflictError if isinstance(error, _CONFLICTS) else StoreError
        return kind(f"Cannot use {self.address.name}: {reason}")
