"""What `recover` reports. This is the shape of its JSON."""

from msgspec import Struct

from thermodynamo.items.values import Item


class TableReport(Struct, kw_only=True):
    name: str
    items: int = 0  # In the new store.
    lost_items: int = 0  # At least so many.
    lost_keys: list[Item] = []  # Of those whose keys can still be read.
    older_keys: list[Item] = []  # Items whose latest version was lost, but an earlier one found.


class Report(Struct, kw_only=True):
    source: str
    to: str
    complete: bool = False  # Whether nothing is known or suspected to be lost.
    rows: int = 0  # Sound ones, of every kind.
    lost_rows: int = 0
    lost_commits: int | None = 0  # The latest ones. None if there is no telling how many.
    tables: list[TableReport] = []
    losses: list[str] = []  # Anything else that is lost or in doubt, in sentences.
