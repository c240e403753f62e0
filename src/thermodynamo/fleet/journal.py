"""The journal, which routers add notes to and the keeper empties."""

from collections.abc import Iterator

from thermodynamo.fleet import journal_entries as notes
from thermodynamo.store.postgres.link import Link

ADD = "INSERT INTO journal (body) VALUES (%b)"
_ROWS_AT_ONCE = 100


def has_notes(link: Link) -> bool:
    return bool(link.value("SELECT true FROM journal LIMIT 1"))


def take(link: Link) -> Iterator[notes.Note]:
    """All that the transaction sees, in order. They are deleted once the last has been read."""
    for (body,) in link.stream("SELECT body FROM journal ORDER BY position", _ROWS_AT_ONCE):
        yield from notes.decode(body)
    link.execute("DELETE FROM journal")
