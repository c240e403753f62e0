"""Tracks how many items a simulated table has, and so what each source's next write costs."""

from copy import copy
from typing import Self

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.settings import Settings
from thermodynamo.forecast.workload.entries import entry_bytes
from thermodynamo.forecast.workload.expiry import Ageing, WriteCounts, WriteHistory
from thermodynamo.forecast.workload.footprint import Cost, Footprint
from thermodynamo.forecast.workload.scenario import Source, Traffic
from thermodynamo.forecast.workload.shared_items import RowCounts, SharedItems, Sharing, add_rows


class Population:
    """The items of one simulated table, kept as counts.

    Sources whose keys repeat are followed by `SharedItems`. Any other write is taken to add a new
    item, or to delete one that exists. Times are from the scenario's start.
    """

    def __init__(
        self, table: TableDescription, sources: list[Source], settings: Settings | None = None
    ) -> None:
        """Starts with the items that `table` already holds. With no `settings`, TTL deletes
        nothing.
        """
        sharing = Sharing(table, sources)
        self._shared = SharedItems(table, sharing)
        self._costs: dict[str, Cost] = {}
        # The items that each write adds to the table, for the sources that share none.
        self.adds: dict[str, float] = {}
        self._entries: dict[str, RowCounts] = {}  # And its entries in global indexes.
        self._expiring: dict[str, RowCounts] = {}  # And all that TTL removes with such an item.
        for source in sources:
            footprint = Footprint(source, table)
            self._costs[source.name] = footprint.cost
            if footprint.access == WRITE and source.name not in self._shared.costs:
                self._add_unshared(source, footprint, table)
        unnamed = 1 - sharing.starting_items / (table.contents()[0] or 1)
        starting: RowCounts = {
            (name, ("",) * len(table.key_names(name))): table.contents(name)
            for name in table.resources
            if table.contents(name)[0]
        }
        self._starting = add_rows({}, starting, unnamed)  # Those that no source writes again.
        self._has_items = table.contents()[0] > 0
        self._deleters = {each.name for each in sources if each.operation == "delete"}
        self.expired = 0.0  # The items that TTL deleted in the step that was last recorded.
        self._history = None
        if table.ttl_us and settings:  # On average, an item waits half a round of TTL deletes.
            self._history = WriteHistory(table.ttl_us + settings.ttl_sweep_us // 2)

    def _add_unshared(self, source: Source, footprint: Footprint, table: TableDescription) -> None:
        name, size = source.name, source.item_bytes
        observed = source.observed.get(None) if isinstance(source, Traffic) else None
        repeats = sum(each.share for each in observed.ranges if each.is_one_item) if observed else 0
        adds = self.adds[name] = -1 if source.operation == "delete" else max(0.0, 1 - repeats)
        entries: RowCounts = {
            (each.index_name, each.drawn_by): (
                1,
                entry_bytes(size, table, table.indexes[each.index_name]),
            )
            for each in footprint.cost.entries
        }
        self._entries[name] = add_rows({}, entries, adds)
        item: RowCounts = {(None, (name,) * len(table.key_names())): (1, size)}
        self._expiring[name] = add_rows({}, entries | item, adds)

    def fork(self) -> Self:
        forked = copy(self)
        forked._shared, forked._history = (
            self._shared.fork(),
            self._history and self._history.fork(),
        )
        return forked

    def without_ttl(self) -> Self:
        """A copy in which nothing expires. Documented: a restored table has TTL turned off."""
        forked = self.fork()
        forked._history = None
        return forked

    def changing(self, source: Source) -> float:
        """The share of a source's writes that change an item. A delete that finds none does not."""
        cost = self._shared.costs.get(source.name)
        return 1 - cost.new_share if cost and source.name in self._deleters else 1

    @property
    def life_us(self) -> int | None:
        """How long after its last write TTL deletes an item, if it does."""
        return self._history.life_us if self._history else None

    def cost(self, source: str) -> Cost:
        """What one of a source's items costs, in the step last given to `expect` or `record`."""
        return self._shared.costs.get(source) or self._costs[source]

    def expect(self, counts: WriteCounts, until_us: int) -> None:
        """Prepares `cost` for a coming step, in which each source writes about `counts` items."""
        self._shared.expect(counts, self._ageing(counts, until_us))

    def record(self, counts: WriteCounts, until_us: int) -> RowCounts:
        """Applies a step's writes and TTL deletes, and returns the change in the rows of the table
        and its indexes.

        The table's own rows from the sources in `adds` are left out, for the caller to count.
        """
        ageing = self._ageing(counts, until_us)
        rows = self._shared.record(counts, ageing)
        for name, entries in self._entries.items():
            add_rows(rows, entries, counts.get(name, 0))
        self.expired = 0.0
        if self._history and ageing:
            self._history.add(counts, until_us)
            add_rows(rows, self._starting, ageing.starting_left[1] - ageing.starting_left[0])
            # What a delete has removed is not there to expire.
            reaching = {n: ageing.reaching.get(n, 0) for n in self.adds}
            made = sum(count * max(0, self.adds[n]) for n, count in reaching.items())
            left = sum(count * self.adds[n] for n, count in reaching.items())
            for name, count in reaching.items():
                if left > 0 and self.adds[name] > 0:
                    add_rows(rows, self._expiring[name], -count * left / made)
            # Whatever the writes alone would have added to the table, and is not there, expired.
            added = sum(
                counts.get(name, 0) * (cost.new_share - (name in self._deleters))
                for name, cost in self._shared.costs.items()
            )
            grown = sum(items for (index, _), (items, _) in rows.items() if index is None)
            if (ageing.starting_left[0] and self._has_items) or any(ageing.reaching.values()):
                self.expired = max(0.0, added - grown)
        return rows

    def _ageing(self, counts: WriteCounts, until_us: int) -> Ageing | None:
        return self._history.ageing(counts, until_us) if self._history else None
