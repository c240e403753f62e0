"""Fills a new global index with counts of entries, at the pace that the server's backfill keeps."""

from math import ceil

from thermodynamo.capacity.indexes.backfill import BackfillProgress, entries_per_s
from thermodynamo.capacity.units import write_units
from thermodynamo.forecast.flows.unstored import Unstored, spread_of
from thermodynamo.forecast.outcome.backfills import BackfillOutcome
from thermodynamo.forecast.workload.entries import entry_bytes, indexes_of
from thermodynamo.forecast.workload.scenario import READS, IndexCreation, Scenario
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import SECOND_US

_STEP_SHARE = 0.02  # A step takes at most this share of the table, or of a full partition.


class CountedBackfill:
    """It reads the table from end to end, so it also meets what is written ahead of it.

    In an engine it adds only the entries of items that are not stored. The engine adds the rest.
    """

    def __init__(
        self,
        action: IndexCreation,
        scenario: Scenario,
        world: World,
        progress: BackfillProgress,
        starting: Unstored | None,
    ) -> None:
        """`starting` are the items that the table began with, if it had any."""
        self._starting = starting
        self._action, self._world, self._progress = action, world, progress
        self._scenario, self._table = scenario, scenario.tables[action.table]
        self._governor = world.model(action.table).governors[action.index]
        self._index = self._table.indexes[action.index]
        self._writers = [
            each
            for each in scenario.sources.values()
            if each.table == action.table and each.operation not in (*READS, "delete")
        ]
        self._feeders = [s for s in self._writers if self._index in indexes_of(s, self._table)]
        values = action.values or next((each.values for each in self._feeders), {})
        spread = spread_of(self._table.key_names(action.index), values)
        self._rows = Unstored(spread, scenario.start_us + action.at_us)
        world.count_unstored(action.table, action.index, self._rows)
        self._whole = self._table.contents(action.index) if world.stores_items else self._entries()
        self._done = 0.0 if self._whole[0] else 1.0  # The share of the table that has been read.
        self._share_per_us, self._since_us = 0.0, progress.started_us
        self._least_end_us = progress.earliest_end_us
        self.outcome = BackfillOutcome(action.table, action.index, action.at_us / SECOND_US)

    def _entries(self) -> tuple[float, float]:
        """The entries, and their bytes, that the table's items call for now."""
        table, tallies = self._table, self._world.tallies
        items, size = table.contents(self._action.index)
        before, now = table.contents()[0], self._world.model(table.name).base.items
        if now <= before:
            return items * now / (before or 1), size * now / (before or 1)
        written = sum(tallies[each.name].accepted for each in self._writers) or 1
        added = [
            (each, (now - before) * tallies[each.name].accepted / written) for each in self._feeders
        ]
        return (
            items + sum(count for _, count in added),
            size
            + sum(
                count * entry_bytes(each.item_bytes, table, self._index) for each, count in added
            ),
        )

    def advance(self, now_us: int) -> int | None:
        """Adds the entries up to now. Returns when to call it again, or None once it is over."""
        if self.outcome.finished_s is not None or self._is_deleted():
            return None
        if now_us == self._progress.started_us and not self._world.stores_items:
            # Writes and TTL have reached the index while it was being allocated.
            index, (entries, size) = self._governor.resource, self._entries()
            self._whole = max(0, entries - index.items), max(0, size - index.size_bytes)
        self._read_to(min(1.0, self._done + self._share_per_us * (now_us - self._since_us)), now_us)
        self._since_us = now_us
        if self._done < 1:
            next_us = now_us + self._step_us()
            self._progress.earliest_end_us = max(self._least_end_us, next_us + 1)
            return next_us
        if now_us < self._least_end_us:
            return self._least_end_us
        if self._world.stores_items and self._governor.building:
            return now_us + SECOND_US
        self.finish(now_us)
        return None

    def finish(self, now_us: int) -> None:
        """Ends it at once, as a restore does, which builds every index."""
        if self.outcome.finished_s is None and not self._is_deleted():
            self._read_to(1.0, now_us)
            self._governor.building = False
            self.outcome.finished_s = (now_us - self._scenario.start_us) / SECOND_US

    def _is_deleted(self) -> bool:
        governors = self._world.model(self._action.table).governors
        return governors.get(self._action.index) is not self._governor

    def _read_to(self, done: float, now_us: int) -> None:
        index, rows = self._governor.resource, self._rows
        ranges = [(each, index.partitions.stop(each)) for each in index.partitions]
        before = [rows.held(each.start, stop) for each, stop in ranges]
        share = done - self._done
        if self._world.stores_items and self._starting:  # Less those now stored, or expired.
            share *= self._starting.items / self._table.contents()[0]
        rows.items += share * self._whole[0]
        rows.size_bytes += share * self._whole[1]
        for (partition, stop), (items, size) in zip(ranges, before, strict=True):
            held = rows.held(partition.start, stop)
            index.count_rows(partition, held[0] - items, held[1] - size, now_us)
        self._done = done
        self.outcome.share_done = round(done, 4)

    def _step_us(self) -> int:
        """Sets the pace for the next step, and returns its length."""
        index, rows = self._governor.resource, self._rows
        partitions, (entries, size) = index.partitions, self._entries()
        largest = max(rows.spread.share(p.start, partitions.stop(p), rows.span) for p in partitions)
        rate = entries_per_s(index, largest, write_units(ceil(size / (entries or 1)) or 1))
        self._share_per_us = min(1.0, rate / max(1, entries) / SECOND_US)
        filling = index.settings.partition_max_bytes / max(1, self._whole[1] * largest)
        step_us = max(SECOND_US, _STEP_SHARE * min(1, filling) / self._share_per_us)
        return ceil(min(step_us, (1 - self._done) / self._share_per_us))
