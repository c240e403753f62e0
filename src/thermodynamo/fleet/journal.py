"""The journal, which routers add entries to and the leader empties."""

from collections.abc import Iterator

from thermodynamo.fleet import journal_entries
from thermodynamo.store.postgres.link import Link

ADD = "INSERT INTO journal (body) VALUES (%b)"
_ROWS_AT_ONCE = 100


def has_entries(link: Link) -> bool:
    return bool(link.value("SELECT true FROM journal LIMIT 1"))


def take(link: Link) -> Iterator[journal_entries.JournalEntry]:
    """Every entry that the transaction sees, in order. Once all are read, they are deleted."""
    for (body,) in link.stream("SELECT body FROM journal ORDER BY position", _ROWS_AT_ONCE):
        yield from journal_entries.decode(body)
    link.execute("DELETE FROM journal")
