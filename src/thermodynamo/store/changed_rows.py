"""Tells which rows a commit has changed, so that a read of others need not wait for its sync."""

from collections.abc import Iterable

_MAX_PLACES = 10_000  # Of a commit with more changes, only the spaces are kept.


class ChangedRows:
    """The rows that one commit puts or deletes. It may name more than those, but never fewer."""

    def __init__(self) -> None:
        self.whole_spaces: set[int] = set()
        self._places: set[tuple[int, bytes]] = set()

    def add(self, places: Iterable[tuple[int, bytes]]) -> None:
        self._places.update(places)
        if len(self._places) > _MAX_PLACES:
            self.whole_spaces.update(space for space, _ in self._places)
            self._places.clear()

    def has(self, space: int, key: bytes) -> bool:
        return space in self.whole_spaces or (space, key) in self._places

    def has_any(self, space: int, start: bytes = b"", stop: bytes | None = None) -> bool:
        keys = (key for each, key in self._places if each == space and start <= key)
        return space in self.whole_spaces or any(stop is None or key < stop for key in keys)
