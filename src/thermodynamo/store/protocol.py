"""What the engine asks of a store.

A store holds numbered spaces, each a map from byte keys, in order, to rows. A row has a body, and
a size by DynamoDB's reckoning, so that a read can be charged without decoding the body.
"""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

FORMAT_VERSION = 2

Row = tuple[bytes, bytes, int]  # Key, body, size.
T = TypeVar("T")


class RowsChangedError(Exception):
    """A body raises it to be run again, having read rows that another router was changing."""


class Transaction(Protocol):
    """Reads and writes rows, which are ordered by key within a numbered space.

    A range runs from `start` up to but not including `stop`; None is the end of the space.
    """

    def get(self, space: int, key: bytes, lock: bool = False) -> Row | None:
        """A row, or None. Give `lock` for a row that the transaction may go on to change."""

    def put(self, space: int, key: bytes, body: bytes, size: int = 0) -> None: ...

    def delete(self, space: int, key: bytes) -> None: ...

    def scan(
        self,
        space: int,
        start: bytes = b"",
        stop: bytes | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        """Yields rows as they are asked for. Do not write to the space until you have done."""

    def measure(self, space: int, start: bytes = b"", stop: bytes | None = None) -> tuple[int, int]:
        """How many rows a range has, and the sum of their sizes."""

    def delete_range(self, space: int, start: bytes = b"", stop: bytes | None = None) -> None: ...


class Store(Protocol):
    @property
    def durable(self) -> bool:
        """Whether its rows outlast the process."""

    @property
    def uncommitted(self) -> bool:
        """Whether some transaction's writes would be lost if the process died now."""

    def run(self, body: Callable[[Transaction], T]) -> T:
        """Runs `body` as one transaction, which leaves no trace if it raises.

        A store may run `body` again after a conflict, so it must change nothing but the store.
        Later transactions see its writes at once, but they last only after `commit`.
        """

    def commit(self) -> None:
        """Makes all transactions since the last commit durable.

        If this or `run` raises StoreError, they are all undone, unless that is a SyncError.
        """

    def close(self) -> None:
        """Lets go of the store. What was not committed is lost."""
