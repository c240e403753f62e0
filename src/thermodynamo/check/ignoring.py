"""`--ignore`: findings that the owner has accepted."""

from collections.abc import Sequence

from msgspec import Struct

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import unknown
from thermodynamo.findings.finding import CODES, Finding


class Ignored(Struct, frozen=True):
    """A finding's code, on any table, on one table and its indexes, or on one index."""

    text: str
    code: str
    table: str
    index: str

    def matches(self, finding: Finding) -> bool:
        on_table = self.table in ("", finding.table) and self.index in ("", finding.index)
        return on_table and self.code == finding.code


def read_ignored(texts: Sequence[str]) -> list[Ignored]:
    ignored = []
    for text in texts:
        code, colon, place = text.partition(":")
        table, slash, index = place.partition("/")
        if (colon and not table) or (slash and not index):
            raise ThermodynamoError(f"--ignore takes CODE[:TABLE[/INDEX]], not {text!r}.")
        if code not in CODES:
            raise ThermodynamoError(unknown("finding", code, CODES))
        ignored.append(Ignored(text, code, table, index))
    return ignored
