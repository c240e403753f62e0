"""How a sample's writes and reads fall on the keys of a table, or of one index."""

from msgspec import Struct

from thermodynamo.capacity.units import read_units
from thermodynamo.check.sampling.history import Entry
from thermodynamo.check.sampling.sketches import Distinct, Heaviest, Reservoir, Tally
from thermodynamo.check.sampling.times import find_time
from thermodynamo.items.definitions import KeySchema
from thermodynamo.items.keys import RowKey
from thermodynamo.items.values import Item

TIME_MARK = "<now>"

Texts = tuple[str, ...]


class SampledKey(Struct, gc=False):
    """The key of an item or an index entry, encoded and as its attributes' texts."""

    key: RowKey
    partition: Texts
    sort: Texts
    moment: Texts  # `partition`, with any date masked.


class Profile:
    def __init__(self, key: KeySchema) -> None:
        self.key = key
        self._partition = [(each.name, each.type) for each in key.partition]
        self._sort = [(each.name, each.type) for each in key.sort]
        self.total = Tally()
        self.keys_only_units = 0  # What an index would take if it projected nothing.
        self.collections: Heaviest[bytes] = Heaviest()
        self.whole_keys: Heaviest[RowKey] = Heaviest()
        self.moments: Heaviest[Texts] = Heaviest()  # Partition keys, with their dates masked.
        self.distinct = Distinct()
        self.distinct_sorts = Distinct()
        self.rows: Reservoir[SampledKey] = Reservoir()
        self.runs = 0  # Of items in a row with one partition key.
        self._last = b""

    def row_of(self, item: Item, key: RowKey) -> SampledKey:
        partition = tuple([item[name][kind] for name, kind in self._partition])
        sort = tuple([item[name][kind] for name, kind in self._sort]) if self._sort else ()
        return SampledKey(key, partition, sort, masked(partition))

    def add(self, row: SampledKey, units: float, size_bytes: int, added_bytes: int) -> None:
        """Counts a write that leaves an item of this size, and grows its partition key's items."""
        key, reads = row.key, read_units(size_bytes, consistent=False)
        collection = key.collection
        self.total.add(units, reads, size_bytes)
        self.collections.add(collection, units, reads, added_bytes)
        self.distinct.add(collection)
        if row.sort:
            self.whole_keys.add(key, units, reads, size_bytes)
            self.distinct_sorts.add(key.row[len(collection) :])
        self.rows.add(row)
        if row.moment != row.partition:
            self.moments.add(row.moment, units, reads, size_bytes)
        self.runs += collection != self._last
        self._last = collection

    def delete(self, old: Entry, units: int) -> None:
        """Counts the write that removes an entry, against the key that the entry had."""
        self.total.write_units += units
        self.collections.add_units(old.collection, units)
        self.whole_keys.add_units(old.key, units)
        self.moments.add_units(old.moment, units)


def masked(texts: Texts) -> Texts:
    """A partition key as it is at any one moment: the same whichever date is in it."""
    if not any(map(find_time, texts)):
        return texts
    return tuple(
        [
            stamp.before + TIME_MARK + stamp.after
            if (stamp := find_time(text)) and stamp.period
            else text
            for text in texts
        ]
    )
