"""Works out the likely size and index keys of an item after random writes, and what the next costs.

An item's state is its size and, for each attribute of an index's key, which source drew the value.
A put or a delete sets all of that, and an update a part. So each part is what the last write to set
it left, and the chance of each state follows from how often each source writes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import expm1, prod
from typing import Any

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.units import entry_write_units, item_write_units
from thermodynamo.forecast.workload.entries import changes_entry, entry_bytes
from thermodynamo.forecast.workload.footprint import DrawnBy, Footprint
from thermodynamo.forecast.workload.key_groups import chance_of_same
from thermodynamo.forecast.workload.scenario import Runs, Source, Unique
from thermodynamo.items.definitions import IndexDefinition

# The size, then a source's name for each attribute. None is no item, or no such attribute. In what
# a write sets, `...` is a part that it leaves as it was.
ItemState = tuple[Any, ...]
Chances = dict[ItemState, float]
Charge = tuple[DrawnBy, int, float]  # Whose keys are written, the units of a write, and how many.


def after_writes(
    before: Chances, writes: Sequence[tuple[ItemState, float]]
) -> tuple[Chances, Chances]:
    """The chance of each state of an item, on average during some random writes and at their end.

    Each write is given as what it sets, and how many of it the item gets on average.
    """
    total = sum(count for _, count in writes)
    if total < 1e-12:
        return before, before
    # How far the mean lies from the start towards the end. It is exact for puts and deletes.
    lean = 0.5 + total / 12 if total < 1e-3 else -1 / expm1(-total) - 1 / total
    weights: Chances = defaultdict(float)
    for sets, count in writes:
        if count:
            weights[sets] += count * lean
    if any(... in sets for sets in weights):
        mean = _mean_with_updates(before, weights)
    else:  # The last write sets it all.
        share = 1 / (1 + total * lean)
        mean = {s: share * (before.get(s, 0.0) + weights.get(s, 0.0)) for s in before | weights}
    after = {s: before.get(s, 0.0) * (1 - 1 / lean) + share / lean for s, share in mean.items()}
    return mean, {state: share for state, share in after.items() if share > 1e-15}


def _mean_with_updates(before: Chances, weights: Chances) -> Chances:
    """Looking back, what later writes left unset comes from an earlier one, or from `before`."""
    parts = len(next(iter(weights)))
    by_unset: list[Chances] = [defaultdict(float) for _ in range(parts + 1)]
    by_unset[parts][(...,) * parts] = 1.0
    shown: dict[tuple[bool, ...], tuple[Chances, Chances]] = {}
    for unset in range(parts, 0, -1):
        for known, chance in by_unset[unset].items():
            if (gaps := tuple(part is ... for part in known)) not in shown:
                shown[gaps] = (_showing(before, gaps), _showing(weights, gaps))
            old, earlier = shown[gaps]
            share = chance / (1 + sum(earlier.values()))
            for state, weight in (*old.items(), *earlier.items()):
                filled = _over(known, state)
                by_unset[filled.count(...)][filled] += share * weight
    return by_unset[0]


def _showing(states: Chances, gaps: tuple[bool, ...]) -> Chances:
    """Adds up the chances of states that agree in the parts that `gaps` marks. States that set none
    of those parts are left out.
    """
    shown: Chances = defaultdict(float)
    for state, amount in states.items():
        shown[tuple([part if gap else ... for part, gap in zip(state, gaps, strict=True)])] += (
            amount
        )
    shown.pop((...,) * len(gaps), None)
    return shown


def _over(later: ItemState, earlier: ItemState) -> ItemState:
    return tuple([b if a is ... else a for a, b in zip(later, earlier, strict=True)])


class ItemView:
    """The states that an item can have in the table, or in one index, and what writes to them cost
    there.
    """

    def __init__(
        self, table: TableDescription, index: IndexDefinition | None, writers: Sequence[Source]
    ) -> None:
        self.index = index
        self.name = index.name if index else None
        self._table = table
        self._writers = {each.name: each for each in writers}
        self._key = table.key_names(self.name)
        self._attributes = [name for name in self._key if name not in table.key_names()]
        self.absent: ItemState = (None,) * (1 + len(self._attributes))
        self.sets = {each.name: self._set_by(each) for each in writers}
        self._charges: dict[tuple[ItemState, str], list[Charge]] = {}

    def _set_by(self, writer: Source) -> ItemState:
        if writer.operation == "delete":
            return self.absent
        footprint = Footprint(writer, self._table)
        given = self._key if self.index in footprint.indexes else ()
        if not footprint.is_measured:
            given = tuple(writer.values)
        otherwise = ... if writer.operation == "update" else None
        drawn = (self._alike(writer, n) if n in given else otherwise for n in self._attributes)
        return (writer.item_bytes, *drawn)

    def _alike(self, writer: Source, attribute: str) -> str:
        """The first source that draws an attribute as this one does, so that states are few."""
        spec = writer.values.get(attribute)
        if spec is None or any(isinstance(each, Runs) for each in writer.values.values()):
            return writer.name  # Where its keys are just now depends on how far it has got.
        return next(n for n, each in self._writers.items() if each.values.get(attribute) == spec)

    def starting(self, chance: float, giver: Callable[[str], str]) -> Chances:
        """The chance of each state of an item when the run begins, given the `chance` that it
        exists.

        `giver` names the source whose values such an item has for an attribute.
        """
        if not chance:
            return {self.absent: 1.0}
        items, size_bytes = self._table.contents()
        size = max(1, round(size_bytes / items))
        held = min(1.0, self._table.contents(self.name)[0] / items)
        states = {self.absent: 1 - chance, (size, *self.absent[1:]): chance * (1 - held)}
        state = (size, *map(giver, self._attributes))
        return states | {state: states.get(state, 0.0) + chance * held}

    def row_bytes(self, state: ItemState) -> int:
        """The size of the item, or of its entry. 0 if there is none."""
        if None in state:
            return 0
        size: int = state[0]
        return entry_bytes(size, self._table, self.index) if self.index else size

    def drawn_by(self, state: ItemState, writer: str) -> DrawnBy:
        """For each attribute of a row's key, the source whose `values` it came from.

        `writer` is any source that draws the item's own key.
        """
        holders = dict(zip(self._attributes, state[1:], strict=True))
        other = next(filter(None, state[1:]), writer)
        return tuple(holders.get(name, other) for name in self._key)

    def charges(self, old: ItemState, writer: str) -> list[Charge]:
        """What a write by that source costs here, if it finds an item in this state."""
        if (old, writer) not in self._charges:
            self._charges[old, writer] = self._work_out(old, self._writers[writer])
        return self._charges[old, writer]

    def _work_out(self, old: ItemState, writer: Source) -> list[Charge]:
        new = _over(self.sets[writer.name], old)
        sizes = self.row_bytes(old), self.row_bytes(new)
        if self.index is None:
            return [((), item_write_units(*sizes), 1.0)]
        same = self._chance_of_same_key(old, writer) if all(sizes) else 0.0
        changed = changes_entry(writer, self.index)
        return [
            (self.drawn_by(state, writer.name), units, chance)
            for same_key, chance in ((True, same), (False, 1 - same))
            for state, units in zip(
                (old, new),
                entry_write_units(*sizes, same_key=same_key, changed=changed),
                strict=True,
            )
            if units and chance > 1e-12
        ]

    def _chance_of_same_key(self, old: ItemState, writer: Source) -> float:
        parts = zip(self._attributes, old[1:], self.sets[writer.name][1:], strict=True)
        return prod(
            chance_of_same(
                name,
                self._writers[holder].values.get(name, Unique()) if holder else Unique(),
                writer.values.get(name, Unique()),
            )
            for name, holder, sets in parts
            if sets is not ... and name not in writer.per_item
        )
