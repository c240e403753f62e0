"""Which indexes a source's items are in, and how large their entries are."""

from thermodynamo.capacity.description import TableDescription
from thermodynamo.forecast.workload.key_values import TEXT_BYTES
from thermodynamo.forecast.workload.scenario import Source
from thermodynamo.items.definitions import IndexDefinition


def indexes_of(source: Source, table: TableDescription) -> list[IndexDefinition]:
    indexes = table.definition.indexes
    return [each for each in indexes if source.values.keys() >= set(table.key_names(each.name))]


def projected_bytes(table: TableDescription, index: IndexDefinition) -> int:
    """The most that an entry holds. With no size given, an attribute counts as much as a key."""
    names = {*table.key_names(), *table.key_names(index.name), *index.included}
    return table.entry_bytes.get(index.name, sum(len(each.encode()) + TEXT_BYTES for each in names))


def entry_bytes(item_bytes: int, table: TableDescription, index: IndexDefinition) -> int:
    if index.projection == "ALL":
        return item_bytes
    return min(item_bytes, projected_bytes(table, index))


def changes_entry(source: Source, index: IndexDefinition) -> bool:
    """Whether a write changes anything, other than keys, that an index projects.

    Where the names of either side are not known, it is taken to.
    """
    if index.projection == "INCLUDE" and index.included and source.changes:
        return not set(source.changes).isdisjoint(index.included)
    return index.projection != "KEYS_ONLY"
