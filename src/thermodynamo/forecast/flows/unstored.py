"""Rows that no source of a scenario wrote: a table's from before the run, and a backfill's."""

from collections.abc import Mapping

from thermodynamo.forecast.flows.spread import SortKeys, Span, Spread, ValueSpread
from thermodynamo.forecast.workload.scenario import ValueSpec
from thermodynamo.quantities.durations import DAY_US

_AGE_US = 365 * DAY_US  # Values that increase are taken to have done so for this long.


class Unstored:
    """So many items and bytes of one table or index, and how their keys are spread."""

    def __init__(
        self, spread: Spread, now_us: int, items: float = 0, size_bytes: float = 0
    ) -> None:
        self.spread, self.items, self.size_bytes = spread, items, size_bytes
        self.span: Span = (max(0, now_us - _AGE_US), now_us)

    def held(self, start: bytes, stop: bytes | None) -> tuple[int, int]:
        """Rounded so that neighbouring ranges add up to the whole."""
        low, high = (self.spread.share(b"", each, self.span) for each in (start, stop))
        items, size = (round(n * high) - round(n * low) for n in (self.items, self.size_bytes))
        return items, size

    def middle(self, start: bytes, stop: bytes | None) -> bytes | None:
        return self.spread.middle(start, stop, self.span, whole_collections=False)


def spread_of(key: tuple[str, ...], values: Mapping[str, ValueSpec]) -> Spread:
    """Of an index's entries. A key that has no `values` is evenly spread."""
    sort = key[1] if len(key) > 1 else None
    sort_keys = SortKeys(sort, values.get(sort or ""), in_index=True)
    return ValueSpread.of(key[0], values.get(key[0]), sort_keys, own_key=False)
