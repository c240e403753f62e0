"""Tracks the items that are written more than once, because their keys are drawn from a limited
pool.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import partial
from math import exp, isclose
from typing import NamedTuple, Self

from thermodynamo.capacity.description import TableDescription
from thermodynamo.forecast.workload.expiry import Ageing, WriteCounts, as_deletes, deletes_to_leave
from thermodynamo.forecast.workload.footprint import Cost, DrawnBy, EntryWrites, Footprint
from thermodynamo.forecast.workload.item_states import Chances, ItemState, ItemView, after_writes
from thermodynamo.forecast.workload.key_groups import key_groups
from thermodynamo.forecast.workload.scenario import READS, Source, Weights, Zipf

# Items and their bytes, by global index (None is the table) and by whose values their keys have.
RowCounts = dict[tuple[str | None, DrawnBy], tuple[float, float]]
_States = list[list[Chances]]  # By view, then by group of keys.

_AHEAD = 0.1  # Of the writes so far in one mix, how many more may be worked out at once.
_SAME_MIX = 0.05


def add_rows(total: RowCounts, more: RowCounts, factor: float = 1) -> RowCounts:
    for key, (items, size) in more.items():
        before = total.get(key, (0.0, 0.0))
        total[key] = (before[0] + factor * items, before[1] + factor * size)
    return total


class Sharing:
    """Finds the sources whose writes can hit an item more than once, and groups their keys."""

    def __init__(self, table: TableDescription, sources: Iterable[Source]) -> None:
        key, items = table.key_names(), table.contents()[0]
        writers = [
            each
            for each in sources
            if each.table == table.name
            and each.operation not in READS
            and all(isinstance(each.values.get(name), Zipf | Weights) for name in key)
        ]
        groups = key_groups(key, [each.values for each in writers])
        makers = [n for n, each in enumerate(writers) if each.operation != "delete"]
        made = [each for each in groups if items or any(each.shares[n] for n in makers)]
        # A delete of keys that nothing writes is taken to find an item each time.
        self.writers = [w for n, w in enumerate(writers) if any(each.shares[n] for each in made)]
        self.groups = key_groups(key, [each.values for each in self.writers])
        keys = sum(each.size for each in self.groups)
        self.starting_items = min(items, keys)  # Those that these keys name.
        self.starting_chance = self.starting_items / (keys or 1)

    def giver(self, writer: str, attribute: str) -> str:
        """Names the source whose `values` a table's starting items are taken to have for an
        attribute.

        It is the first that shares keys with `writer` and sets that attribute, or "" if none does.
        """
        own = [each.name for each in self.writers].index(writer)
        givers = (
            each.name
            for n, each in enumerate(self.writers)
            if attribute in each.values and any(g.shares[n] and g.shares[own] for g in self.groups)
        )
        return next(givers, "")


class _Plan(NamedTuple):
    """The effect of a number of writes, worked out once and then shared out over the steps that
    make them.
    """

    counts: WriteCounts
    ageing: Ageing | None
    costs: dict[str, Cost]
    states: _States  # At their end.
    rows: tuple[RowCounts, RowCounts]  # At their start, and at their end.


class SharedItems:
    """Follows the chance of each state of an item, for each group of keys.

    Working that out is slow beside a step, so while the mix of writes holds it is done for many
    steps at once.
    """

    def __init__(self, table: TableDescription, sharing: Sharing) -> None:
        writers, self._groups = sharing.writers, sharing.groups
        self._chance = sharing.starting_chance
        self._footprints = {each.name: Footprint(each, table) for each in writers}
        self._views = [ItemView(table, each, writers) for each in (None, *table.indexes.values())]
        self._shares = [
            {each.name: share for each, share in zip(writers, group.shares, strict=True) if share}
            for group in self._groups
        ]
        self._busiest = [max(shares, key=shares.__getitem__) for shares in self._shares]
        self._states: _States = [
            [
                view.starting(self._chance, partial(sharing.giver, next(iter(shares))))
                for shares in self._shares
            ]
            for view in self._views
        ]
        self._plan = self._work_out({}, None)
        self._made: WriteCounts = {}  # The writes since `_states`.
        self._steady = 0.0  # The writes since their mix last changed.
        self._rows = self._plan.rows[0]  # As last reported.

    def fork(self) -> Self:
        return copy(self)  # Its members are replaced, never changed in place.

    @property
    def costs(self) -> dict[str, Cost]:
        """What one write of each source costs, in the step last given to `expect` or `record`."""
        return self._plan.costs

    def expect(self, counts: WriteCounts, ageing: Ageing | None) -> None:
        """Prepares `costs` for a coming step with these writes."""
        counts = {name: counts[name] for name in self._footprints if counts.get(name)}
        if ageing and not self._any_expire(ageing):
            ageing = None
        total, planned = sum(counts.values()), sum(self._plan.counts.values())
        if ageing or self._plan.ageing:
            if self._made or (counts, ageing) != self._plan[:2]:
                self._replan(counts, ageing)
            return
        if not total:
            return
        same_mix = planned and all(
            abs(counts.get(name, 0) / total - (share := self._plan.counts.get(name, 0) / planned))
            <= _SAME_MIX * share
            for name in self._footprints
        )
        self._steady *= bool(same_mix)
        ahead, made = max(total, _AHEAD * self._steady), sum(self._made.values())
        if not (same_mix and made + total <= 1.001 * planned <= 1.02 * ahead):
            self._replan({name: count * ahead / total for name, count in counts.items()}, None)

    def record(self, counts: WriteCounts, ageing: Ageing | None) -> RowCounts:
        """Applies a step's writes, and returns the change in the table's and indexes' rows."""
        self.expect(counts, ageing)
        plan, total = self._plan, sum(counts.get(name, 0) for name in self._footprints)
        if not (total or plan.ageing):
            return {}
        self._steady += total
        self._made = {n: self._made.get(n, 0) + counts.get(n, 0) for n in self._footprints}
        part = 1 if plan.ageing else sum(self._made.values()) / sum(plan.counts.values())
        before = self._rows
        self._rows = add_rows(add_rows({}, plan.rows[0], 1 - part), plan.rows[1], part)
        return add_rows(dict(self._rows), before, -1)

    def _any_expire(self, ageing: Ageing) -> bool:
        starting = self._chance and ageing.starting_left[0]
        return bool(starting) or any(ageing.reaching.get(name) for name in self._footprints)

    def _replan(self, counts: WriteCounts, ageing: Ageing | None) -> None:
        if self._made:
            planned = self._plan.counts
            whole = all(isclose(n, planned.get(name, 0)) for name, n in self._made.items())
            self._states = self._plan.states if whole else self._after(self._made, None)[1]
            self._made = {}
        self._plan = self._work_out(counts, ageing)

    def _work_out(self, counts: WriteCounts, ageing: Ageing | None) -> _Plan:
        mean, states = self._after(counts, ageing)
        costs = {name: self._cost(name, mean) for name in self._footprints}
        return _Plan(counts, ageing, costs, states, (self._held(self._states), self._held(states)))

    def _after(self, counts: WriteCounts, ageing: Ageing | None) -> tuple[_States, _States]:
        """The chances of each item state, on average during these writes and at their end."""
        mean: _States = [[] for _ in self._views]
        after: _States = [[] for _ in self._views]
        for number, (group, shares) in enumerate(zip(self._groups, self._shares, strict=True)):
            expiring = self._expiring(number, ageing) if ageing else 0.0
            for n, view in enumerate(self._views):
                writes = [
                    (view.sets[name], counts.get(name, 0) * share / group.size)
                    for name, share in shares.items()
                ]
                during, end = after_writes(
                    self._states[n][number], [*writes, (view.absent, expiring)]
                )
                mean[n].append(during)
                after[n].append(end)
        return mean, after

    def _expiring(self, number: int, ageing: Ageing) -> float:
        """The mean number of random deletes of one key in a group that has the same effect as TTL
        in this step.
        """
        size, shares = self._groups[number].size, self._shares[number]
        reaching, before, after = (
            sum(counts.get(name, 0) * share for name, share in shares.items()) / size
            for counts in ageing[:3]
        )
        deletes, (left_before, left_after) = (
            as_deletes(reaching, before, after),
            ageing.starting_left,
        )
        present = 1 - self._states[0][number].get(self._views[0].absent, 0.0)
        if self._chance and left_before and present > 1e-9:
            due = self._chance * (left_before - left_after) * exp(-(before + after) / 2)
            deletes += deletes_to_leave(1 - due / present)
        return deletes

    def _cost(self, writer: str, states: _States) -> Cost:
        footprint, units, new_share = self._footprints[writer], 0.0, 0.0
        entries: dict[tuple[str, DrawnBy, int], float] = defaultdict(float)
        for view, by_group in zip(self._views, states, strict=True):
            found: Chances = defaultdict(float)
            for shares, chances in zip(self._shares, by_group, strict=True):
                for state, chance in chances.items() if writer in shares else ():
                    found[state] += shares[writer] * chance
            if view.index is None:
                new_share = found.get(view.absent, 0.0)
            for state, chance in found.items():
                for drawn_by, each, writes in view.charges(state, writer) if chance > 1e-9 else ():
                    if view.index and not view.index.local:
                        entries[view.index.name, drawn_by, each] += chance * writes
                    else:
                        units += chance * writes * each * (1 if view.index else footprint.factor)
        if footprint.is_measured:
            return footprint.cost._replace(new_share=new_share)
        return Cost(units, tuple(EntryWrites(*key, n) for key, n in entries.items()), new_share)

    def _held(self, states: _States) -> RowCounts:
        rows: RowCounts = {}
        for view, by_group in zip(self._views, states, strict=True):
            if view.index and view.index.local:
                continue
            items: dict[tuple[ItemState, str], float] = defaultdict(float)
            for group, busiest, chances in zip(self._groups, self._busiest, by_group, strict=True):
                for state, chance in chances.items():
                    items[state, busiest] += group.size * chance
            for (state, busiest), count in items.items():
                if size := view.row_bytes(state):
                    add_rows(rows, {(view.name, view.drawn_by(state, busiest)): (1, size)}, count)
        return rows
