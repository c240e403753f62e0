"""An access pattern: the calls that do one thing to keys of one template."""

from collections import Counter

from msgspec import Struct, field

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.prices import Prices
from thermodynamo.capacity.units import READ_UNIT_BYTES, WRITE_UNIT_BYTES, read_units
from thermodynamo.engine.requests.logged import READ_KINDS, ItemAction
from thermodynamo.items.definitions import ScalarType
from thermodynamo.patterns.identity import PatternId
from thermodynamo.profile.key_tally import KeyTally

_MOST_CALL_SITES = 20
_LARGE_BYTES = 4 * WRITE_UNIT_BYTES
_SMALL_CHANGE = 0.1


class Rewrites(Struct):
    """Writes that changed a small part of a large item, or none of it."""

    count: int = 0
    units: float = 0
    item_bytes: int = 0
    changed_bytes: int = 0


class Pattern(Struct, eq=False):
    """Totals over a recording. A batch or a transaction is a call of each pattern that it has."""

    id: PatternId
    table: TableDescription
    calls: int = 0
    whole_calls: float = 0  # Its calls, with one that it shares among n patterns as 1/n.
    actions: int = 0  # Items that were read or written one by one, or else pages.
    items_read: int = 0
    items_returned: int = 0
    written_bytes: int = 0
    new_items: int = 0
    units: float = 0  # On the table, or the index that it reads.
    consistent_units: float = 0  # Those of them that strongly consistent reads took.
    index_units: dict[str, float] = {}  # What its writes took in each index.
    call_sites: Counter[str] = field(default_factory=Counter)
    keys: dict[str, dict[str, KeyTally]] = {}  # By attribute, and then by template.
    rewrites: Rewrites = field(default_factory=Rewrites)

    @property
    def access(self) -> Access:
        return READ if self.id.kind in READ_KINDS else WRITE

    @property
    def all_units(self) -> float:
        return self.units + sum(self.index_units.values())

    @property
    def is_consistent(self) -> bool:
        """Whether most of its units were for strongly consistent reads."""
        return 2 * self.consistent_units > self.units

    @property
    def read_bytes(self) -> float:
        """The most that its reads can have covered. A recording has only their units."""
        return READ_UNIT_BYTES * self.units / read_units(READ_UNIT_BYTES, self.is_consistent)

    @property
    def units_per_call(self) -> float:
        return self.all_units / self.calls

    @property
    def usd_per_million(self) -> float:
        """On demand, in the table's region and class. Each replica takes every write too."""
        copies = 1 + len(self.table.replicas) * (self.access == WRITE)
        units = 1e6 * copies * self.units_per_call
        return Prices().of(self.table).on_demand_usd(self.access, units)

    def add_call(self, share: float, call_site: str | None) -> None:
        self.calls += 1
        self.whole_calls += share
        if call_site and (call_site in self.call_sites or len(self.call_sites) < _MOST_CALL_SITES):
            self.call_sites[call_site] += 1

    def add_action(self, action: ItemAction, succeeded: bool) -> None:
        self.actions += 1
        self.units += action.units
        if action.shape.kind in READ_KINDS:
            self.items_read += action.items_read
            self.items_returned += action.items_returned
            self.consistent_units += action.units * action.shape.consistent
            return
        old, new = action.old_bytes, action.new_bytes
        self.written_bytes += max(old, new)
        self.new_items += bool(new and not old)
        for entry in action.index_writes:
            self.index_units[entry.index] = self.index_units.get(entry.index, 0) + entry.units
        wrote = succeeded and not action.condition_failed and action.shape.kind != "check"
        if wrote and min(old, new) >= _LARGE_BYTES and action.changed_bytes <= _SMALL_CHANGE * new:
            self.rewrites.count += 1
            self.rewrites.units += action.write_units
            self.rewrites.item_bytes += new
            self.rewrites.changed_bytes += action.changed_bytes

    def tally(self, attribute: str, template: str, kind: ScalarType) -> KeyTally:
        try:
            return self.keys[attribute][template]
        except KeyError:
            return self.keys.setdefault(attribute, {}).setdefault(template, KeyTally(kind))

    def sites(self) -> list[str]:
        """Where it is called from, the busiest first."""
        return sorted(self.call_sites, key=lambda site: (-self.call_sites[site], site))
